"""Whether the treated share varies along a ranking by more than assignment by lot would make it."""

from statistics import NormalDist

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Sampling, unit_powers
from qini.core.outline import Outline
from qini.core.tally import Order
from qini.uplift.bands import BANDS, STARTS, STOPS

_FALSE_ALARM = 1 / 2000  # the chance of refusing an experiment that was properly randomized


def is_unbalanced(merged: Outline, scores: int) -> bool:
    """By the excess of treated weight in each band, and its trend down the ranking.

    `merged` is cut at the bands, and `scores` is how many rankings are checked in all.
    """
    tally = merged.tally
    weight = np.diff(tally.weight) / tally.x[-1]
    both, treated_share = weight.sum(axis=0), weight[1].sum()
    in_band = tally.taken(STOPS) - tally.taken(STARTS)
    contrasts = np.column_stack([in_band - 1 / BANDS, both.cumsum() - both / 2 - 0.5])
    excess = np.abs((weight[1] - treated_share * both) @ contrasts)
    second, fourth = unit_powers(merged.cells, np.array([contrasts, contrasts]) / tally.x[-1])
    # Bernstein's term: with uneven arms, the count of the rarer has a long tail.
    lumps = abs(1 - 2 * treated_share) * np.sqrt(fourth / np.where(second > 0, second, 1)) * excess / 3
    noise = np.sqrt(treated_share * (1 - treated_share) * second + lumps)
    z = NormalDist().inv_cdf(1 - _FALSE_ALARM / 2 / (BANDS + 1) / scores)
    return bool((excess > z * noise + 1e-12).any())


def score_is_unbalanced(score: Array, sampling: Sampling, scores: int) -> bool:
    return is_unbalanced(Outline.of(Order.of(score), sampling, {}, STOPS).merged_around(STOPS), scores)
