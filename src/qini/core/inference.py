"""Intervals and tests that survive few responses and skewed amounts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qini.core.arrays import Floats, Ints
from qini.core.results import ALPHA as ALPHA
from qini.core.results import Comparison, Estimate

Z = 1.959963984540054  # The standard normal's 1 - ALPHA/2 quantile.

# A gap with less than this part of one statistic's variance is rounding error: the two are alike.
_ROUNDING = 1e-20

Test = tuple[Estimate, float]  # A difference, and its p-value.


@dataclass(frozen=True)
class VarianceFunction:
    """The variance that each statistic of a family would have if its truth were some candidate.

    As in Wilson's (1927) score interval, a candidate is judged by the variance that it would imply:
    `variance + offset + slope * (candidate - estimate)`. The slope may widen an interval, but never narrows
    it. `corrections` says where the offset and the slope come from.
    """

    variance: Floats
    offset: Floats
    slope: Floats
    df: Floats  # Degrees of freedom. They are finite where few units make the variance itself uncertain.

    @classmethod
    def of(
        cls,
        variance: Floats,
        offset: Floats | float = 0.0,
        slope: Floats | float = 0.0,
        df: Floats | float = math.inf,
    ) -> "VarianceFunction":
        zeros = np.zeros(len(variance))
        return cls(variance, offset + zeros, slope + zeros, df + zeros)

    @classmethod
    def joined(cls, families: Sequence["VarianceFunction"]) -> "VarianceFunction":
        return cls(*np.hstack([list(vars(family).values()) for family in families]))

    def __getitem__(self, which: Ints | slice | list[int]) -> "VarianceFunction":
        return VarianceFunction(self.variance[which], self.offset[which], self.slope[which], self.df[which])

    def quantiles(self, z: Floats | float = Z) -> Floats | float:
        """Return Student's quantiles in place of normal ones."""
        if not len(self.df) or self.df.min() == math.inf:
            return z
        from scipy.special import ndtr, stdtrit  # It is slow to import, and most reports do without it.

        return np.where(self.df < math.inf, -stdtrit(np.minimum(self.df, 1e9), ndtr(-z)), z)

    def below(self, z: Floats | float = Z) -> Floats:
        """Return how far under the estimates the truths may lie."""
        return self._reach(z, -self.slope)

    def above(self, z: Floats | float = Z) -> Floats:
        return self._reach(z, self.slope)

    def intervals(self, values: Floats, z_below: Floats | float = Z, z_above: float = Z) -> list[Estimate]:
        ends = values - self.below(z_below), values + self.above(z_above)
        return [Estimate(*row) for row in np.array([values, np.sqrt(self.variance), *ends]).T.tolist()]

    def p_values(self, values: Floats) -> list[float]:
        """Return two-sided p-values against zero: under ALPHA just where an interval leaves out zero."""
        variance = self.variance + self.offset + np.maximum(-self.slope * values, 0)
        statistics = np.abs(values) / np.sqrt(np.where(variance > 0, variance, math.inf))
        if self.df.min() == math.inf:
            return [math.erfc(z / math.sqrt(2)) for z in statistics.tolist()]
        from scipy.special import stdtr

        return (2 * stdtr(np.minimum(self.df, 1e9), -statistics)).tolist()

    def tests(self, gaps: Floats, variance_of_one: Floats | float, rivals: int = 1) -> list[Test]:
        """Test differences between statistics that each have about the variance given.

        A lead over the best of several `rivals` is too low if that one was lucky. So its upper end, and the
        evidence that it is negative, allow for their number.
        """
        p_values = np.minimum(np.where(gaps < 0, rivals, 1) * self.p_values(gaps), 1).tolist()
        tests = list(zip(self.intervals(gaps, z_above=bonferroni(rivals)), p_values, strict=True))
        for place in np.flatnonzero(self.variance + self.offset <= _ROUNDING * variance_of_one).tolist():
            gap = float(gaps[place])
            tests[place] = Estimate(gap, 0.0, gap - Z * abs(gap), gap + Z * abs(gap)), 1.0
        return tests

    def _reach(self, z: Floats | float, slope: Floats) -> Floats:
        """Solve d² = z² (variance + offset + slope d) for the distance d."""
        square = self.quantiles(z) ** 2
        shift = square / 2 * np.maximum(slope, 0)
        return shift + np.sqrt(square * (self.variance + self.offset) + shift * shift)


def bonferroni(count: int) -> float:
    """Return the normal quantile at which so many bounds all hold, but for a chance of ALPHA/2."""
    return Z if count == 1 else NormalDist().inv_cdf(1 - ALPHA / 2 / count)


def fieller_interval(
    top: float, of_top: VarianceFunction, bottom: float, of_bottom: VarianceFunction, covariance: float
) -> Estimate:
    """Return the ratios r for which `top - r * bottom` could be zero (Fieller 1954). `bottom` is positive."""
    ratio, z = top / bottom, float(np.max(of_top.quantiles()))
    top_variance, top_offset, top_slope, _ = (field.item() for field in vars(of_top).values())
    bottom_variance, bottom_offset = of_bottom.variance.item(), of_bottom.offset.item()
    # These are in terms of d = r - ratio, for the statistic `top - ratio * bottom`.
    variance = max(top_variance - 2 * ratio * covariance + ratio**2 * bottom_variance, 0.0)
    se = math.sqrt(variance) / bottom
    curvature = bottom**2 - z**2 * (bottom_variance + bottom_offset)
    if curvature <= 0:
        return Estimate(ratio, se, None, None)
    at_estimate = variance + top_offset + ratio**2 * bottom_offset

    def reach(side: int) -> float:
        growth = 2 * side * (ratio * (bottom_variance + bottom_offset) - covariance)
        shift = z**2 * (growth + max(side * top_slope, 0) * bottom) / (2 * curvature)
        return shift + math.sqrt(shift**2 + z**2 * at_estimate / curvature)

    return Estimate(ratio, se, ratio - reach(-1), ratio + reach(1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them is held (Holm 1979)."""
    adjusted = [1.0] * len(p_values)
    largest = 0.0
    for passed, test in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - passed) * p_values[test])
        adjusted[test] = min(largest, 1.0)
    return adjusted


def comparisons(tests: Mapping[tuple[str, str], Test]) -> list[Comparison]:
    """Return the tests of pairs, adjusted for their number."""
    adjusted = holm([p_value for _, p_value in tests.values()])
    return [
        Comparison(a, b, difference, p_value)
        for ((a, b), (difference, _)), p_value in zip(tests.items(), adjusted, strict=True)
    ]
