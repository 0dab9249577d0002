"""A ranking cut into tenths: the uplift in each, and whether treatment was spread evenly over them."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.cells import Statistic
from qini.core.cuts import rises
from qini.core.intervals import interval
from qini.core.outline import Outline
from qini.core.results import Estimate
from qini.core.tally import Tally
from qini.uplift.heights import UPLIFT
from qini.uplift.report import Band
from qini.uplift.volumes import TOO_THIN, has_both_arms

BANDS = 10
STOPS = np.arange(1, BANDS + 1) / BANDS
_STARTS = np.arange(BANDS) / BANDS

_FALSE_ALARM = 1 / 2000  # the chance of refusing an experiment that was properly randomized


@dataclass(frozen=True)
class Bands:
    uplifts: Statistic
    usable: Array
    mean_scores: Array
    treated_shares: Array
    imbalance: float  # of treatment along the ranking, in standard errors

    @classmethod
    def of(cls, score: Array, merged: Outline, fine: Tally) -> "Bands":
        gains = rises(merged, fine, UPLIFT, _STARTS, STOPS)
        taken = merged.tally.taken(STOPS) - merged.tally.taken(_STARTS)
        weight = np.diff(merged.tally.weight) / merged.tally.x[-1]
        return cls(
            gains.combined(BANDS * np.eye(BANDS)),
            has_both_arms(gains, STOPS - _STARTS),
            _score_sums(score, merged) @ taken * BANDS,
            weight[1] @ taken * BANDS,
            _imbalance(gains, weight, taken, merged.tally.x[-1]),
        )

    def is_unbalanced(self, models: int) -> bool:
        return self.imbalance > NormalDist().inv_cdf(1 - _FALSE_ALARM / 2 / (BANDS + 1) / models)

    def listed(self, unit: float) -> list[Band]:
        def uplift(band: int) -> Estimate:
            if not self.usable[band]:
                return Estimate.undefined(TOO_THIN)
            return interval(self.uplifts.value[band], self.uplifts.noise[band]).times(unit)

        columns = zip(_STARTS, STOPS, self.mean_scores, self.treated_shares, strict=True)
        return [Band(*map(float, figures), uplift(band)) for band, figures in enumerate(columns)]


def _score_sums(score: Array, merged: Outline) -> Array:
    """Each group's part of the mean score."""
    cells = merged.cells
    sums = np.zeros(cells.squares.sums[0].size)
    for block in blocks(len(score)):
        sums += np.bincount(
            cells.index[block], score[block].astype(float) * cells.rows.shares[block], len(sums)
        )
    return sums.reshape(cells.rows.arms, -1).sum(axis=0)


def _imbalance(family: Statistic, weight: Array, taken: Array, whole: float) -> float:
    """The largest of the excesses of treated weight in each band, and of its trend down the ranking.

    Each is judged by the noise that assigning rows or clusters by lot would give it.
    """
    both, treated_share = weight.sum(axis=0), weight[1].sum()
    contrasts = np.column_stack([taken - 1 / BANDS, both.cumsum() - both / 2 - 0.5])
    excess = np.abs((weight[1] - treated_share * both) @ contrasts)
    second, _, fourth = family.with_leverage(np.array([contrasts, contrasts]) / whole).leverage_powers()
    varies = np.abs(contrasts).max(axis=0) > 1e-9
    # Bernstein's term: with uneven arms, the count of the rarer has a long tail.
    lumps = abs(1 - 2 * treated_share) * np.sqrt(fourth / np.where(second > 0, second, 1)) * excess / 3
    variance = treated_share * (1 - treated_share) * second + lumps
    testable = varies & (variance > 0)
    return float((excess[testable] / np.sqrt(variance[testable])).max(initial=0))
