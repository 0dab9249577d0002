"""Paired differences between statistics computed on the same rows."""

from collections.abc import Callable, Iterable
from itertools import combinations

from qini.core.intervals import Noise, holm, interval, p_value
from qini.core.results import Comparison, Estimate

# A gap with less than this part of one statistic's variance is rounding error: the two are alike.
_ROUNDING = 1e-20

Test = tuple[Estimate, float]  # a difference, and its p-value


def judge_gap(gap: float, noise: Noise, variance_of_one: float) -> Test:
    if noise.variance + noise.padding <= _ROUNDING * variance_of_one:
        return interval(gap, Noise(0.0, gap**2, 0.0)), 1.0
    return interval(gap, noise), p_value(gap, noise)


def compare_pairs(
    names: Iterable[str], test: Callable[[str, str], Test], unit: float = 1.0
) -> list[Comparison]:
    """Every pair, in the order given, with differences multiplied by `unit`."""
    tests = {(a, b): test(a, b) for a, b in combinations(names, 2)}
    adjusted = holm([p for _, p in tests.values()])
    return [
        Comparison(a, b, difference.times(unit), p)
        for ((a, b), (difference, _)), p in zip(tests.items(), adjusted, strict=True)
    ]
