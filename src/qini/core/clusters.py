"""Noise when whole clusters were assigned: influences add within each before they are squared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.intervals import Noise
from qini.core.tally import Rows

# A union of independent clusters is a cluster too. For families of statistics they are pooled at
# random into this many, which leaves a variance unbiased and blurs a standard error by under 1%.
_MOST_POOLS = 8192
# Clusters that each hold less of the weight than this are too many for their number to matter.
_NEGLIGIBLE = 1 / 4000


@dataclass(frozen=True)
class Clusters:
    unit: Array  # of each row, numbered from 0 without gaps
    count: int
    are_few: bool

    @classmethod
    def of(cls, unit: Array, weight: Array | None) -> "Clusters":
        sizes = np.bincount(unit, weight)
        return cls(unit, len(sizes), bool(sizes.max() > _NEGLIGIBLE * sizes.sum()))

    @cached_property
    def _pool(self) -> Array:
        if self.count <= _MOST_POOLS:
            return self.unit
        return (
            np.random.default_rng(0).integers(_MOST_POOLS, size=self.count, dtype=np.uint16).take(self.unit)
        )

    def totals(self, of_rows: Callable[[slice], Array]) -> Array:
        totals = np.zeros(self.count)
        for block in blocks(len(self.unit)):
            np.add.at(totals, self.unit[block], of_rows(block))
        return totals

    def tally(self, rows: Rows, centre: float, cell: Array, cells: int) -> Array:
        """As (weight or total about the centre, pool, cell)."""
        sums = np.zeros((2, min(self.count, _MOST_POOLS) * cells))
        for block in blocks(len(rows)):
            part, place = rows[block], self._pool[block] * np.intp(cells) + cell[block]
            weight = np.ones(len(part)) if part.weight is None else part.weight
            np.add.at(sums[0], place, weight)
            counted = np.flatnonzero(part.value != centre)
            np.add.at(sums[1], place[counted], weight[counted] * (part.value[counted] - centre))
        return sums.reshape(2, -1, cells)

    def covariances(self, first: Array, second: Array) -> Array:
        """Of totals by cluster, along the first axis."""
        return first.T @ second * (len(first) / (len(first) - 1))

    def noise(self, by_rows: Noise, totals: Array, leverages: Array | None) -> Noise:
        """The rows' allowance for few responses stands. Given `leverages`, so does one for few clusters."""
        variance = np.einsum("c...,c...->...", totals, totals) * (len(totals) / (len(totals) - 1))
        if leverages is None:
            return Noise(variance, by_rows.padding, by_rows.drift)
        # Satterthwaite's count of the clusters that carry the statistic, less the two arms' means.
        second, fourth = (leverages**2).sum(axis=0), ((leverages**2) ** 2).sum(axis=0)
        carrying = np.where(fourth > 0, second**2 / np.where(fourth > 0, fourth, 1), len(totals))
        freedom = np.maximum(carrying - 2, 1)
        return Noise(variance, by_rows.padding + variance / freedom, by_rows.drift, freedom)
