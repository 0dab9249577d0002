"""Paired differences between statistics computed on the same rows."""

from collections.abc import Mapping
from itertools import combinations

from qini.core.influence import Spread, Statistic
from qini.core.intervals import holm, interval, p_value
from qini.core.results import Comparison


def compare_pairs(statistics: Mapping[str, Statistic], spread: Spread, unit: float) -> list[Comparison]:
    """Every pair, in the order given, with differences multiplied by `unit`."""
    pairs = list(combinations(statistics, 2))
    differences, p_values = [], []
    for a, b in pairs:
        gap = statistics[a] - statistics[b]
        noise = gap.noise(spread)
        differences.append(interval(gap.value, noise).times(unit))
        p_values.append(p_value(gap.value, noise))
    return [
        Comparison(a, b, difference, p)
        for (a, b), difference, p in zip(pairs, differences, holm(p_values), strict=True)
    ]
