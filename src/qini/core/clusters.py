"""Noise when whole clusters were assigned: influences add within each before they are squared."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.intervals import Noise
from qini.core.tally import Rows

# A union of independent clusters is a cluster too. For families of statistics they are pooled at
# random into this many, which leaves a variance unbiased and blurs a standard error by about 1%.
MOST_POOLS = 5000
# Clusters that each hold less of the weight than this are too many for their number to matter.
_NEGLIGIBLE = 1 / 4000


def are_few(largest: float, whole: float) -> bool:
    return bool(largest > _NEGLIGIBLE * whole)


@dataclass(frozen=True)
class Clusters:
    unit: Array  # of each row, numbered from 0 without gaps
    count: int
    are_few: bool

    @classmethod
    def of(cls, unit: Array, weight: Array | None) -> "Clusters":
        sizes = np.bincount(unit, weight)
        return cls(unit, len(sizes), are_few(sizes.max(), sizes.sum()))

    @cached_property
    def _pool(self) -> Array:
        if self.count <= MOST_POOLS:
            return self.unit
        return np.random.default_rng(0).integers(MOST_POOLS, size=self.count, dtype=np.uint16).take(self.unit)

    def totals(self, rows: Rows, centre: float, cell: Array, gradients: Array) -> Array:
        """As (cluster, statistic), given gradients as (weight or total about the centre, cell, statistic)."""
        count = gradients.shape[2]
        # Two statistics, as the halves of a complex number, are added in the time of one.
        pairs = np.pad(gradients, [(0, 0), (0, 0), (0, count % 2)]).view(complex).transpose(2, 0, 1).copy()
        if rows.is_binary:
            pairs[:, 1] += pairs[:, 0]  # then a table by value and cell holds each row's derivative
        totals = np.zeros((len(pairs), self.count), complex)
        for block in blocks(len(rows)):
            part, place = rows[block], cell[block].astype(np.intp)
            if rows.is_binary:
                place += part.value * pairs.shape[2]
            for table, sums in zip(pairs, totals, strict=True):
                terms = table.take(place)
                if not rows.is_binary:
                    terms += table[1].take(place) * (part.value - centre)
                np.add.at(sums, self.unit[block], terms if part.weight is None else terms * part.weight)
        by_statistic = np.empty((count, self.count))
        by_statistic[0::2], by_statistic[1::2] = totals.real, totals.imag[: count // 2]
        return by_statistic.T

    def tally(self, rows: Rows, centre: float, cell: Array, cells: int) -> Array:
        """For each pool: each cell's weight, then its total about the centre."""
        sums = np.zeros(min(self.count, MOST_POOLS) * cells, complex)
        for block in blocks(len(rows)):
            part = rows[block]
            terms = np.ones(len(part), complex)
            terms.imag = part.value - centre
            place = self._pool[block] * np.intp(cells) + cell[block]
            np.add.at(sums, place, terms if part.weight is None else terms * part.weight)
        return sums.view(float).reshape(-1, 2 * cells)

    def covariances(self, first: Array, second: Array) -> Array:
        """Of totals by cluster, along the first axis."""
        count = self._number(first)
        return (first.T @ second if first.ndim > 1 else self._products(first, second)) * (count / (count - 1))

    def noise(self, by_rows: Noise, totals: Array, pulls: Array | None, is_steady: bool) -> Noise:
        """The rows' allowance for few responses stands.

        Given `pulls`, each cluster's sum of absolute leverages, there is one for few clusters too.
        """
        count = self._number(totals)
        variance = self._products(totals, totals) * (count / (count - 1))
        if pulls is None:
            return Noise(variance, by_rows.padding, by_rows.drift)
        # Satterthwaite's count of the clusters that carry the statistic, less the two arms' means.
        second, fourth = self._products(pulls, pulls), self._products(pulls * pulls, pulls * pulls)
        carrying = np.where(fourth > 0, second**2 / np.where(fourth > 0, fourth, 1), count)
        freedom = np.maximum(carrying - 2, 1)
        if is_steady:  # fitted by simulation: the tails are light unless a handful of clusters make an arm
            freedom = freedom * (1 + freedom / 20)
        # Residuals are too small where a few clusters set an arm's mean, beyond what m/(m - 1) mends.
        shortfall = variance * np.maximum(1 / freedom - 1 / max(count - 2, 1), 0)
        return Noise(variance, np.maximum(by_rows.padding, shortfall), by_rows.drift, freedom)

    def _products(self, first: Array, second: Array) -> Any:
        return np.einsum("c...,c...->...", first, second)

    def _number(self, totals: Array) -> int:
        return len(totals)
