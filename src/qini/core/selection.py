"""Allowing for having picked the best of many estimates, by seeded draws of their errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.intervals import ALPHA, Z

_DRAWS = 3000
_ROUNDING = 1e-9  # of an eigenvalue, which a square root would magnify
# Optimism is read from the effect of withholding this part of the evidence. Less leaves less bias, and
# makes the correction noisier.
_WITHHELD = 0.12
_NUDGE = (_WITHHELD / (1 - _WITHHELD)) ** 0.5


@dataclass(frozen=True)
class Errors:
    """Draws of the estimates' errors, as (estimate, draw)."""

    gaussian: Array
    lumpy: Array  # the same, but a row of large influence is either there or not

    @classmethod
    def draw(cls, covariance: Array, large: Array) -> "Errors":
        """`large` holds the influences, as (estimate, row), of the rows too large to pass for Gaussian."""
        rng = np.random.default_rng(0)
        scale = np.sqrt(covariance.diagonal().clip(0))
        divisor = np.where(scale > 0, scale, 1)
        # The symmetric root, unlike eigenvectors, does not jump with rounding, so row order cannot matter.
        strengths, directions = np.linalg.eigh((covariance - large @ large.T) / divisor / divisor[:, None])
        root = directions * np.sqrt((strengths - _ROUNDING).clip(0)) @ directions.T * scale[:, None]
        rest = root @ rng.standard_normal((len(scale), _DRAWS))
        if not large.size:
            return cls(rest, rest)
        shape = large.shape[1], _DRAWS
        # Of mean 0 and variance 1, and such that a nudge takes a withheld row away whole.
        presence = np.where(rng.random(shape) < _WITHHELD, -1 / _NUDGE, _NUDGE)
        return cls(rest + large @ rng.standard_normal(shape), rest + large @ presence)


def critical_value(errors: Array) -> float:
    """The multiple of its standard error by which some estimate is too high, with chance ALPHA/2."""
    scale = np.sqrt(np.einsum("ij,ij->i", errors, errors) / errors.shape[1])
    if np.count_nonzero(scale) < 2:
        return Z
    standard = errors / np.where(scale > 0, scale, 1)[:, None]
    largest = np.concatenate([standard.max(axis=0), -standard.min(axis=0)])  # a draw's negative is as likely
    place = round((1 - ALPHA / 2) * len(largest))
    return max(Z, float(np.partition(largest, place)[place]))


def optimism(values: Array, errors: Errors, choose: Callable[[Array], Array]) -> float:
    """By how much the estimate that `choose` picks is expected to be too high.

    That is how strongly the choice follows small added errors: Stein's lemma for the Gaussian part,
    and leaving one out for a large row. `choose` maps (estimate, draw) values to each draw's pick.
    """
    picks = choose(values[:, None] + _NUDGE * errors.lumpy)
    # The actual pick's error has mean zero. Subtracting it removes most of the simulation's noise.
    gains = errors.lumpy[picks, np.arange(len(picks))] - errors.lumpy[choose(values[:, None])[0]]
    return max(0.0, float(gains.mean()) / _NUDGE)
