"""A ranking cut into tenths, and the uplift in each."""

from dataclasses import dataclass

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
STARTS = np.arange(BANDS) / BANDS


@dataclass(frozen=True)
class Bands:
    uplifts: Statistic
    usable: Array
    mean_scores: Array
    treated_shares: Array

    @classmethod
    def of(cls, score: Array, merged: Outline, fine: Tally) -> "Bands":
        gains = rises(merged, fine, UPLIFT, STARTS, STOPS)
        taken = merged.tally.taken(STOPS) - merged.tally.taken(STARTS)
        weight = np.diff(merged.tally.weight) / merged.tally.x[-1]
        return cls(
            gains.combined(BANDS * np.eye(BANDS)),
            has_both_arms(gains, STOPS - STARTS),
            _score_sums(score, merged) @ taken * BANDS,
            weight[1] @ taken * BANDS,
        )

    def listed(self, unit: float) -> list[Band]:
        def uplift(band: int) -> Estimate:
            if not self.usable[band]:
                return Estimate.undefined(TOO_THIN)
            return interval(self.uplifts.value[band], self.uplifts.noise[band]).times(unit)

        figures = np.column_stack([STARTS, STOPS, self.mean_scores, self.treated_shares]).tolist()
        return [
            Band(start, stop, score, treated, uplift(band))
            for band, (start, stop, score, treated) in enumerate(figures)
        ]


def _score_sums(score: Array, merged: Outline) -> Array:
    """Each group's part of the mean score."""
    cells = merged.cells
    sums = np.zeros(cells.squares.sums[0].size)
    for block in blocks(len(score)):
        sums += np.bincount(
            cells.index[block], score[block].astype(float) * cells.rows.shares[block], len(sums)
        )
    return sums.reshape(cells.rows.arms, -1).sum(axis=0)
