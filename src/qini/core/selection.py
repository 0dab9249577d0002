"""Allowing for having picked the best of many estimates, by seeded draws of their errors."""

import numpy as np

from qini.core.arrays import Floats
from qini.core.inference import ALPHA, Z

_DRAWS = 3000
_ROUNDING = 1e-9  # of an eigenvalue, which a square root would magnify


def draw_errors(covariance: Floats) -> Floats:
    """Return Gaussian errors of this covariance, as (estimate, draw)."""
    scale = np.sqrt(covariance.diagonal().clip(0))
    divisor = np.where(scale > 0, scale, 1)
    # The symmetric root, unlike eigenvectors, does not jump with rounding, so row order cannot matter.
    strengths, directions = np.linalg.eigh(covariance / divisor / divisor[:, None])
    root = directions * np.sqrt((strengths - _ROUNDING).clip(0)) @ directions.T * scale[:, None]
    return root @ np.random.default_rng(0).standard_normal((len(scale), _DRAWS))


def critical_value(errors: Floats) -> float:
    """Return the multiple of its standard error by which some estimate is too high, with chance ALPHA/2.

    This is the one-sided sup-t band of Montiel Olea and Plagborg-Møller (2019).
    """
    scale = np.sqrt(np.einsum("ij,ij->i", errors, errors) / errors.shape[1])
    if np.count_nonzero(scale) < 2:
        return Z
    standard = errors / np.where(scale > 0, scale, 1)[:, None]
    largest = np.concatenate([standard.max(axis=0), -standard.min(axis=0)])  # a draw's negative is as likely
    place = round((1 - ALPHA / 2) * len(largest))
    return max(Z, float(np.partition(largest, place)[place]))
