"""How the rows came to be, and the variance that follows from that.

A *unit* is what was drawn or assigned independently: a cluster, or else a row. Influences add within a unit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qini.core.arrays import Floats, Ints

# A union of independent clusters is a cluster too. For large families of statistics they are pooled at
# random into this many, which leaves a variance unbiased and blurs a standard error by about 1%.
MAX_POOLS = 5000
_MAX_DUMMIES = 32  # With up to so many strata, a product with their indicators is the quickest sum.
ONE_STRATUM = np.zeros(1, np.int64)

# These are the strata that some units meet, and each unit's place among them unless there is just one.
Strata = tuple[Ints, Ints | None]


@dataclass(frozen=True)
class UnitSums:
    """Sums over units of their total influences t, for each statistic of a family along the last axis."""

    strata: Ints  # The strata in which t is not always zero.
    by_stratum: Floats  # Σt and Σt², as (power, stratum, statistic).
    higher: Floats  # Σt³ and Σt⁴.

    @classmethod
    def of(cls, totals: Floats, strata: Strata = (ONE_STRATUM, None), *, higher: bool = True) -> Self:
        """`totals` is (statistic, unit). Without `higher`, cubes and fourth powers come back as zero."""
        met, places = strata
        squares = totals * totals if higher or places is not None else totals
        sums = np.zeros((4, len(totals)))
        if higher:
            sums[2], sums[3] = np.vecdot(squares, totals), np.vecdot(squares, squares)
        if places is None:
            sums[0], sums[1] = np.einsum("su->s", totals), np.vecdot(totals, totals)
            return cls(met, sums[:2, None], sums[2:])
        if len(met) <= _MAX_DUMMIES:
            dummies = np.eye(len(met)).take(places, axis=0)
            return cls(met, np.array([(totals @ dummies).T, (squares @ dummies).T]), sums[2:])
        by_stratum = [[np.bincount(places, row, len(met)) for row in power] for power in (totals, squares)]
        return cls(met, np.array(by_stratum, float).transpose(0, 2, 1), sums[2:])

    @property
    def powers(self) -> Floats:
        """Σt², Σt³ and Σt⁴."""
        return np.concatenate([self.by_stratum[1].sum(axis=0, keepdims=True), self.higher])

    def __add__(self, other: "UnitSums") -> "UnitSums":
        """Return the sums over both sets of units."""
        if self.strata is other.strata or np.array_equal(self.strata, other.strata):
            return UnitSums(self.strata, self.by_stratum + other.by_stratum, self.higher + other.higher)
        strata = np.union1d(self.strata, other.strata)
        by_stratum = np.zeros((2, len(strata), self.higher.shape[1]))
        for part in (self, other):
            by_stratum[:, strata.searchsorted(part.strata)] += part.by_stratum
        return UnitSums(strata, by_stratum, self.higher + other.higher)

    def __sub__(self, other: "UnitSums") -> "UnitSums":
        """Return the sums without the other's units."""
        return self + UnitSums(other.strata, -other.by_stratum, -other.higher)

    def of_negatives(self) -> "UnitSums":
        """Return the sums of -t."""
        signs = np.array([-1.0, 1.0])
        return UnitSums(self.strata, self.by_stratum * signs[:, None, None], self.higher * signs[:, None])

    def __getitem__(self, statistics: slice) -> "UnitSums":
        return UnitSums(self.strata, self.by_stratum[..., statistics], self.higher[:, statistics])


@dataclass(frozen=True)
class UnitSizes:
    """How a total is shared among the units, for each statistic of a family."""

    count: Floats  # of the units that hold any
    absolute: Floats  # Σ|t|
    squares: Floats
    greatest: Floats

    @classmethod
    def of(cls, totals: Floats) -> Self:
        sizes = np.abs(totals)
        return cls((sizes > 0).sum(axis=1), sizes.sum(axis=1), np.vecdot(sizes, sizes), sizes.max(axis=1))

    def __add__(self, other: "UnitSizes") -> "UnitSizes":
        return UnitSizes(
            self.count + other.count,
            self.absolute + other.absolute,
            self.squares + other.squares,
            np.maximum(self.greatest, other.greatest),
        )

    @property
    def effective(self) -> Floats:
        """Kish's effective size, (Σ|t|)² / Σt²: how many equal units these are worth. See Kish (1965)."""
        # Equal units must come to their whole number in spite of rounding.
        return (1 + 1e-9) * self.absolute**2 / np.where(self.squares > 0, self.squares, 1)


@dataclass(frozen=True)
class Design:
    """Units that were drawn with replacement within strata. Those left with no rows still count."""

    sizes: Floats  # The number of units in each stratum.
    has_clusters: bool = False
    is_experiment: bool = False

    @property
    def units(self) -> int:
        return int(self.sizes.sum())

    def variance(self, sums: UnitSums) -> Floats:
        """Sum over strata: m / (m - 1) times the squares of the m units' totals about their mean.

        This is the linearization variance of a survey (Wolter 2007, chapter 6). With one stratum it is the
        cluster-robust variance CR1 (Cameron and Miller 2015). The single rows of an experiment do without
        the factor, as HC0 does, since their own small-sample correction outweighs it.
        """
        totals, squares = sums.by_stratum
        if self.is_experiment and not self.has_clusters:
            return squares.sum(axis=0)
        sizes = self.sizes[sums.strata, None]
        return np.maximum(((sizes * squares - totals * totals) / np.maximum(sizes - 1, 1)).sum(axis=0), 0)

    def variance_without_strata(self, sums: UnitSums) -> Floats:
        pooled = UnitSums(ONE_STRATUM, sums.by_stratum.sum(axis=1, keepdims=True), sums.higher)
        return Design(self.sizes.sum(keepdims=True), self.has_clusters).variance(pooled)
