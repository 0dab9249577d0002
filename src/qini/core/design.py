"""Noise under a sampling design: influences add within each unit, and are centred within strata.

A unit is a cluster, or else a row. With t the units' totals, and m the number of units in a stratum,
the variance is the sum over strata of m / (m - 1) times the sum of squares of t about its mean.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qini.core.arrays import Array, dot, power_sums
from qini.core.intervals import Noise
from qini.core.linearized import Linearized
from qini.core.sort import number_values, sort_rows

# A unit that holds much of a total drags the estimate to itself, and so shows almost no influence.
# No interval or test rests on fewer effective units than this.
FEWEST_UNITS = 4


@dataclass(frozen=True)
class Caution:
    """Skewed data hide their largest units from most samples, and with them much of the variance.

    These multiples of the units' own higher moments make up for it. The simulation study checks them.
    """

    padding: float
    drift: float

    def noise(self, variance: float, powers: Array) -> Noise:
        second, third, fourth = powers.tolist()
        second = second or 1.0
        return Noise(variance, self.padding * fourth / second, self.drift * third / second)


@dataclass(frozen=True)
class Design:
    """Units are numbered stratum by stratum."""

    rows: int
    unit: Array | None  # of each row; None if it is the row's own number
    sizes: Array  # units in each stratum
    are_units_real: ClassVar = True  # not so in an engine, whose rows stand for many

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

    @cached_property
    def ends(self) -> Array:
        """Of each stratum among the units."""
        return self.sizes.cumsum()

    def subpopulation(self, rows: Array) -> "Design":
        """The design of some rows. Units that they leave empty stay in it, with totals of zero.

        How many units hold such rows varies from sample to sample, and that is part of the variance: R's
        survey package subsets a design in the same way. A stratum with none of them adds nothing, and goes.
        """
        unit = rows if self.unit is None else self.unit.take(rows)
        stratum = np.searchsorted(self.ends, unit, "right")
        is_met = np.bincount(stratum, minlength=len(self.sizes)) > 0
        units_gone = np.cumsum(self.sizes * ~is_met)
        return Design(len(rows), unit - units_gone.take(stratum), self.sizes[is_met])

    @cached_property
    def _has_empty_units(self) -> bool:
        return self.unit is not None and bool(np.count_nonzero(np.bincount(self.unit)) < self.sizes.sum())

    def part(self, rows: Array | None = None) -> "Part":
        """For influences of these distinct rows, in this order; by default all, as they stand."""
        if self.unit is None:
            return Part(self, np.arange(self.rows) if rows is None else rows, None)
        unit = self.unit if rows is None else self.unit.take(rows)
        if len(unit) == self.rows and not self._has_empty_units:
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

    def variance(self, totals: Array) -> float:
        sizes, sums, squares = self._by_stratum(totals)
        parts = (sizes * squares - sums * sums) / (sizes - 1)
        return max(float(parts if isinstance(parts, float) else parts.sum()), 0.0)

    def noise(self, totals: Array, caution: Caution) -> Noise:
        return caution.noise(self.variance(totals), self.powers(totals))

    def effective_count(self, totals: Array) -> float:
        """How many equal units would be worth as much as these, which hold no less than nothing."""
        squares = float(np.sum(self._by_stratum(totals)[2]))
        return (1 + 1e-9) * float(totals.sum()) ** 2 / squares if squares else 0.0

    def _by_stratum(self, totals: Array) -> tuple[Any, Any, Any]:
        """Each stratum's size, and its sums of the totals and of their squares."""
        if len(self.design.sizes) == 1:
            return int(self.design.sizes[0]), float(totals.sum()), dot(totals, totals)
        met, starts = self._strata
        return (
            self.design.sizes[met],
            np.add.reduceat(totals, starts),
            np.add.reduceat(totals * totals, starts),
        )

    def powers(self, totals: Array) -> Array:
        """The sums of their squares, cubes and fourth powers."""
        return power_sums(totals)

    def moments(self, totals: Array) -> Array:
        """Sums that add across parts: three powers, the squares times m / (m - 1), and each stratum's sum."""
        sizes, sums, squares = self._by_stratum(totals)
        moments = np.zeros(4 + len(self.design.sizes))
        moments[:3], moments[3] = self.powers(totals), np.sum(squares * sizes / (sizes - 1))
        moments[4:][0 if len(self.design.sizes) == 1 else self._strata[0]] = sums
        return moments

    @cached_property
    def _strata(self) -> tuple[Array, Array]:
        """The strata met here, and where the units of each start."""
        stratum = np.searchsorted(self.design.ends, self.units, "right")
        starts = np.flatnonzero(np.diff(stratum, prepend=-1))
        return stratum[starts], starts
