"""Paired differences between statistics computed on the same rows."""

from collections.abc import Mapping
from itertools import combinations

from qini.core.arrays import dot
from qini.core.influence import Spread, Statistic
from qini.core.intervals import Noise, holm, interval, p_value
from qini.core.results import Comparison

# A gap with less than this part of one statistic's variance is rounding error: the two are alike.
_ROUNDING = 1e-20


def compare_pairs(statistics: Mapping[str, Statistic], spread: Spread, unit: float) -> list[Comparison]:
    """Every pair, in the order given, with differences multiplied by `unit`."""
    variances = {name: dot(own.influence, own.influence) for name, own in statistics.items()}
    pairs = list(combinations(statistics, 2))
    differences, p_values = [], []
    for a, b in pairs:
        gap, noise = statistics[a].minus(statistics[b], spread)
        alike = noise.variance + noise.padding <= _ROUNDING * variances[a]
        differences.append(interval(gap, Noise(0.0, gap**2, 0.0) if alike else noise).times(unit))
        p_values.append(1.0 if alike else p_value(gap, noise))
    return [
        Comparison(a, b, difference, p)
        for (a, b), difference, p in zip(pairs, differences, holm(p_values), strict=True)
    ]
