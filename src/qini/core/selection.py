"""Allowing for having picked the best of many estimates, by Gaussian draws of their errors."""

from collections.abc import Callable

import numpy as np

from qini.core.arrays import Array
from qini.core.intervals import ALPHA, Z

_DRAWS = 3000
_NUDGE = 0.4  # smaller leaves less bias in `optimism`, and makes it noisier


def draw_errors(covariance: Array) -> Array:
    """Seeded draws, as (estimate, draw). Their negatives are as likely, and users count both."""
    scale = np.sqrt(covariance.diagonal().clip(0))
    divisor = np.where(scale > 0, scale, 1)
    correlation = covariance / divisor / divisor[:, None]
    # The symmetric root, unlike eigenvectors, does not jump with rounding, so row order cannot matter.
    strengths, directions = np.linalg.eigh(correlation)
    root = directions * np.sqrt(strengths.clip(0)) @ directions.T
    return (root * scale[:, None]) @ np.random.default_rng(0).standard_normal((len(scale), _DRAWS))


def critical_value(errors: Array) -> float:
    """The multiple of its standard error by which some estimate is too high, with chance ALPHA/2."""
    scale = np.sqrt((errors**2).mean(axis=1))
    if np.count_nonzero(scale) < 2:
        return Z
    standard = errors[scale > 0] / scale[scale > 0, None]
    largest = np.concatenate([standard.max(axis=0), -standard.min(axis=0)])
    place = round((1 - ALPHA / 2) * len(largest))
    return max(Z, float(np.partition(largest, place)[place]))


def optimism(values: Array, errors: Array, choose: Callable[[Array], Array]) -> float:
    """By how much the estimate that `choose` picks is expected to be too high.

    By Stein's lemma that is how strongly the choice follows small added errors. `choose` maps values,
    as (estimate, draw), to the one picked in each draw.
    """
    draws = np.arange(errors.shape[1])
    up, down = (errors[choose(values[:, None] + nudge * errors), draws] for nudge in (_NUDGE, -_NUDGE))
    return max(0.0, float((up - down).mean()) / (2 * _NUDGE))
