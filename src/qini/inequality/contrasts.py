"""Differences between groups or columns, and the order of their Lorenz curves."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from statistics import NormalDist

import numpy as np

from qini.core.arrays import Array
from qini.core.compare import Test, judge_gap
from qini.core.errors import Undefined
from qini.core.gaps import Gap, Totals
from qini.core.intervals import ALPHA, Noise, holm
from qini.core.linearized import Linearized
from qini.core.results import Curve, Estimate
from qini.inequality.domain import CAUTION, DECILES, Domain, Measured
from qini.inequality.report import Contrast, Difference, Dominance

MOST_COMPARED = 60  # groups: enough for the states of a federation

# In less than this, every measure is too low by so much that a small group would seem the more equal.
_FEWEST_ROWS, _FEWEST_UNITS = 40, 10
_ROUNDING = 1e-12
# Bonferroni's, for looking at both sides of every decile.
_Z_DECILES = NormalDist().inv_cdf(1 - ALPHA / 2 / len(DECILES))
# The share of people at each end of a sample's curve that rests on too few rows to contradict the rest.
_TAIL = 0.01
# None of these is higher under a higher Lorenz curve.
_LORENZ_CONSISTENT = ("gini", "theil", "mean_log_deviation", "generalized_entropy", "atkinson", "hoover")


@dataclass(frozen=True)
class Contestant:
    domain: Domain
    measures: dict[str, Measured]

    @cached_property
    def totals(self) -> dict[str, Totals]:
        return {
            name: Totals(self.domain.holding(name).part, own.influence)
            for name, own in self.measures.items()
            if isinstance(own, Linearized)
        }

    @cached_property
    def curve(self) -> Curve | None:
        try:
            return self.domain.lorenz.curve()
        except Undefined:
            return None

    @cached_property
    def can_be_tested(self) -> bool:
        domain = self.domain
        is_large = domain.part.count >= _FEWEST_UNITS and domain.lineup.rows.count() >= _FEWEST_ROWS
        return domain.has_sure_mean and domain.has_intervals and is_large


def contrast(contestants: dict[str, Contestant]) -> list[Contrast]:
    """Every pair. Each measure's p-values are Holm-adjusted across the pairs."""
    measures = next(iter(contestants.values())).measures
    names = [name for name in measures if name != "mean" and not name.startswith("bottom")]
    tests, orders = {}, {}
    for a, b in combinations(contestants, 2):
        pair = _Pair(contestants[a], contestants[b])
        tests[a, b] = {name: pair.test(name) for name in names}
        orders[a, b] = pair.dominance(), _order_of(_heights_above(pair.a.curve, pair.b.curve))
    adjusted = {name: holm([own[name][1] for own in tests.values()]) for name in names}

    contrasts = []
    for place, ((a, b), own) in enumerate(tests.items()):
        others = {name.replace(" ", "_"): Difference(own[name][0], adjusted[name][place]) for name in names}
        gini = others.pop("gini")
        contrasts.append(Contrast(a, b, gini.difference, gini.p_value, others, *orders[a, b]))
    return contrasts


class _Pair:
    def __init__(self, a: Contestant, b: Contestant) -> None:
        self.a, self.b = a, b
        self._can_be_tested = a.can_be_tested and b.can_be_tested
        # Groups may share clusters, and columns share every row.
        self._gaps = cache(lambda first, second: Gap(first.part, second.part))

    def gap(self, name: str) -> tuple[float, Noise] | None:
        a, b = self.a.measures[name], self.b.measures[name]
        if not isinstance(a, Linearized) or not isinstance(b, Linearized):
            return None
        if min(self.a.domain.part.count, self.b.domain.part.count) < 2:
            return None
        gap = self._gaps(self.a.domain.holding(name), self.b.domain.holding(name))
        with np.errstate(all="ignore"):
            noise = gap.noise(self.a.totals[name], self.b.totals[name], CAUTION)
        return (a.value - b.value, noise) if noise.is_moderate else None

    def test(self, name: str) -> Test:
        if gap := self.gap(name):
            difference, p = judge_gap(*gap, variance_of_one=_ROUNDING**0.5)
            return (difference, p) if self._can_be_tested else (difference.without_interval(), 1.0)
        return Estimate.undefined("one of the two has no standard error"), 1.0

    def dominance(self) -> Dominance:
        """What the deciles show, unless the sample contradicts it: the curves may cross between them."""
        shown = self._order_at_deciles()
        if shown in ("a", "b") and self._order_of_estimates() != shown:
            return "neither"
        return shown

    def _order_of_estimates(self) -> Dominance:
        """By the curves outside their tails, and by every index and top share, with no test."""
        names = [name for name in self.a.measures if name in _LORENZ_CONSISTENT or name.startswith("top ")]
        leads = np.array([self.b.measures[name].value - self.a.measures[name].value for name in names])
        return _order_of(np.append(leads, _heights_above(self.a.curve, self.b.curve, _TAIL)))

    def _order_at_deciles(self) -> Dominance:
        gaps = [gap for cut in DECILES if (gap := self.gap(f"bottom {cut:g}"))]
        if not self._can_be_tested:  # only now, so that an engine is asked everything at once
            return "neither"
        return _order(
            any(gap > noise.below(_Z_DECILES) + _ROUNDING for gap, noise in gaps),
            any(gap < -noise.above(_Z_DECILES) - _ROUNDING for gap, noise in gaps),
        )


def _heights_above(first: Curve | None, second: Curve | None, tail: float = 0.0) -> Array:
    """Of one curve above the other at the corners of both, where two polygons are furthest apart."""
    if first is None or second is None:
        return np.empty(0)
    corners = np.append(first.x, second.x).clip(tail, 1 - tail)
    return np.interp(corners, *first) - np.interp(corners, *second)


def _order_of(leads_of_a: Array) -> Dominance:
    return _order(bool((leads_of_a > _ROUNDING).any()), bool((leads_of_a < -_ROUNDING).any()))


def _order(a_above: bool, b_above: bool) -> Dominance:
    if a_above:
        return "cross" if b_above else "a"
    return "b" if b_above else "neither"
