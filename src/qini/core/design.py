"""Noise under a sampling design: influences add within each unit, and are centred within strata.

A unit is a cluster, or else a row. With t the units' totals, and m the number of units in a stratum,
the variance is the sum over strata of m / (m - 1) times the sum of squares of t about its mean.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qini.core.arrays import Array, dot, power_sums
from qini.core.intervals import Noise
from qini.core.linearized import Linearized
from qini.core.sort import number_values, sort_rows


@dataclass(frozen=True)
class Caution:
    """Skewed data hide their largest units from most samples, and with them much of the variance.

    These multiples of the units' own higher moments make up for it. The simulation study checks them.
    """

    padding: float
    drift: float


@dataclass(frozen=True)
class Design:
    """Units are numbered stratum by stratum."""

    rows: int
    unit: Array | None  # of each row; None if it is the row's own number
    sizes: Array  # units in each stratum

    @classmethod
    def of(cls, rows: int, *, strata: Array | None = None, cluster: Array | None = None) -> "Design":
        """Both are numbered from 0 without gaps. A cluster's number need only be its own within a stratum."""
        if strata is None:
            return cls(rows, cluster, np.array([rows if cluster is None else cluster.max() + 1]))
        cluster = np.arange(rows) if cluster is None else cluster
        clusters = int(cluster.max()) + 1
        stratum = np.empty(clusters, np.intp)
        stratum[cluster] = strata
        if not np.array_equal(stratum.take(cluster), strata):
            pairs, unit = number_values(strata * clusters + cluster)
            return cls(rows, unit, np.bincount(pairs // clusters))
        renumbered = np.empty(clusters, np.intp)
        renumbered[sort_rows(-stratum)[0]] = np.arange(clusters)
        return cls(rows, renumbered.take(cluster), np.bincount(stratum))

    def part(self, rows: Array | None = None) -> "Part":
        """For influences of these distinct rows, in this order; by default all, as they stand."""
        if self.unit is None:
            return Part(self, np.arange(self.rows) if rows is None else rows, None)
        unit = self.unit if rows is None else self.unit.take(rows)
        if len(unit) == self.rows:
            return Part(self, np.arange(self.sizes.sum()), unit)
        return Part(self, *number_values(unit))

    def by_class(self, events: Array) -> "Design":
        """Of single rows, with the two classes for strata."""
        return Design.of(self.rows, strata=events.astype(np.intp))


@dataclass(frozen=True)
class Part:
    """Some of the rows. The rest have no influence, but their units still count in the design."""

    design: Design
    units: Array  # those that the rows fall in; rising if there are strata
    places: Array | None  # of each row in `units`; None if they are one to one

    @property
    def count(self) -> int:
        """Of the units."""
        return len(self.units)

    def totals(self, influence: Array, rows: slice = slice(None)) -> Array:
        """By unit, given the influences of a stretch of the rows."""
        if self.places is not None:
            return np.bincount(self.places[rows], influence, len(self.units)).astype(float, copy=False)
        if len(influence) == len(self.units):
            return influence
        totals = np.zeros(len(self.units))
        totals[rows] = influence
        return totals

    def summed(self, statistic: Linearized) -> Linearized:
        return Linearized(statistic.value, self.totals(statistic.influence))

    def joined(self, other: "Part") -> "Part":
        """For this part's totals followed by the other's."""
        units, places = number_values(np.concatenate([self.units, other.units]))
        return replace(self, units=units, places=places)

    def variance(self, totals: Array) -> float:
        sizes, sums, squares = self._by_stratum(totals)
        return max(float(((sizes * squares - sums**2) / (sizes - 1)).sum()), 0.0)

    def noise(self, totals: Array, caution: Caution) -> Noise:
        second, third, fourth = self.powers(totals)
        second = second or 1.0
        return Noise(self.variance(totals), caution.padding * fourth / second, caution.drift * third / second)

    def _by_stratum(self, totals: Array) -> tuple[Array, Any, Any]:
        """Each stratum's size, and its sums of the totals and of their squares."""
        sizes, starts = self._strata
        squares = dot(totals, totals) if len(sizes) == 1 else np.add.reduceat(totals * totals, starts)
        return sizes, np.add.reduceat(totals, starts), squares

    def powers(self, totals: Array) -> Array:
        """The sums of their squares, cubes and fourth powers."""
        return power_sums(totals)

    @cached_property
    def _strata(self) -> tuple[Array, Array]:
        """The size of each stratum met here, and where its units start."""
        sizes = self.design.sizes
        if len(sizes) == 1:
            return sizes, np.zeros(1, np.intp)
        bounds = np.searchsorted(self.units, np.append(0, sizes.cumsum()))
        met = bounds[1:] > bounds[:-1]
        return sizes[met], bounds[:-1][met]
