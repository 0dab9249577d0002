"""Differences between groups or columns, and the order of their Lorenz curves."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats
from qini.core.errors import Undefined, attempt
from qini.core.inference import Test, VarianceFunction, bonferroni, holm
from qini.core.linearized import Linearized
from qini.core.moments import Moments
from qini.core.results import Estimate
from qini.inequality.domain import DECILES, DomainStatistics, Inference
from qini.inequality.report import Contrast, Difference, Dominance

MAX_COMPARED = 60  # So many groups are enough for the states of a federation.

_ROUNDING = 1e-12
_Z_DECILES = bonferroni(len(DECILES))
# None of these is higher under a higher Lorenz curve.
_LORENZ_CONSISTENT = ("gini", "theil", "mean_log_deviation", "generalized_entropy", "atkinson", "hoover")
_UNTESTED = Estimate.undefined("one of the two has no standard error"), 1.0


@dataclass(frozen=True)
class Compared:
    statistics: DomainStatistics
    inference: Inference

    @cached_property
    def names(self) -> list[str]:
        return [name for family in self.statistics.families for name in family.names]

    @cached_property
    def without_gradient(self) -> dict[str, float | Undefined]:
        return dict(item for family in self.statistics.families for item in family.without_gradient.items())

    @cached_property
    def values(self) -> Floats:
        return np.concatenate([family.statistics.values for family in self.statistics.families])

    @cached_property
    def curve(self) -> tuple[Floats, Floats] | Undefined:
        return attempt(self.statistics.domain.lorenz.points)

    @cached_property
    def can_be_tested(self) -> bool:
        inference, rows = self.inference, self.statistics.domain.rows
        is_large = inference.units >= tuned.MIN_UNITS_TO_COMPARE and rows >= tuned.MIN_ROWS_TO_COMPARE
        return inference.has_sure_mean and inference.has_intervals and is_large


def paired(domains: list[DomainStatistics]) -> list[list[Linearized]]:
    """Return the statistics to compare: for each kind of family, that of every domain."""
    kinds = zip(*(domain.families for domain in domains), strict=True)
    return [[family.statistics for family in kind] for kind in kinds]


def contrasts(compared: dict[str, Compared], moments: Moments) -> list[Contrast]:
    """Compare every pair. Each measure's p-values are Holm-adjusted across the pairs."""
    first = next(iter(compared.values()))
    names = [name for name in first.names if name != "mean" and not name.startswith("bottom")]
    names += [] if first.statistics.entropy is None else ["entropy", "normalized_entropy"]
    tests, orders = {}, {}
    kinds = paired([side.statistics for side in compared.values()])
    functions = [(moments.gaps(families, tuned.INEQUALITY), len(families[0])) for families in kinds]
    for place, (a, b) in enumerate(combinations(compared, 2)):
        of_kinds = [function[place * size : (place + 1) * size] for function, size in functions]
        pair = _Pair(compared[a], compared[b], VarianceFunction.joined(of_kinds))
        tests[a, b] = {name: pair.tests.get(name, _UNTESTED) for name in names}
        orders[a, b] = pair.dominance(), _order_of(pair.heights_above())
    adjusted = {name: holm([found[name][1] for found in tests.values()]) for name in names}

    results = []
    for place, ((a, b), found) in enumerate(tests.items()):
        others = {name.replace(" ", "_"): Difference(found[name][0], adjusted[name][place]) for name in names}
        gini = others.pop("gini")
        results.append(Contrast(a, b, gini.difference, gini.p_value, others, *orders[a, b]))
    return results


class _Pair:
    def __init__(self, a: Compared, b: Compared, function: VarianceFunction) -> None:
        self._a, self._b, self._function, self._gaps = a, b, function, a.values - b.values
        self._can_be_tested = a.can_be_tested and b.can_be_tested
        self.tests: dict[str, Test] = {}
        if min(a.inference.units, b.inference.units) < 2:
            return
        for name, (gap, p_value) in zip(a.names, function.tests(self._gaps, _ROUNDING**0.5), strict=True):
            if gap.is_finite and name not in a.without_gradient and name not in b.without_gradient:
                self.tests[name] = (gap, p_value) if self._can_be_tested else (gap.without_interval(), 1.0)

    def dominance(self) -> Dominance:
        """Return what the deciles show (Bishop, Formby and Smith 1991), unless the sample contradicts it."""
        if not self._can_be_tested:
            return "neither"
        at_deciles = [name.startswith("bottom") and name in self.tests for name in self._a.names]
        shown = _order(
            bool((self._gaps > self._function.below(_Z_DECILES) + _ROUNDING)[at_deciles].any()),
            bool((self._gaps < -self._function.above(_Z_DECILES) - _ROUNDING)[at_deciles].any()),
        )
        # The curves may cross between the deciles. So they must agree, as must every index and top share.
        is_consistent = [
            (name in _LORENZ_CONSISTENT or name.startswith("top "))
            and not any(isinstance(side.without_gradient.get(name), Undefined) for side in (self._a, self._b))
            for name in self._a.names
        ]
        if shown not in ("a", "b"):
            return shown
        leads = np.append(-self._gaps[is_consistent], self.heights_above(tuned.LORENZ_TAIL))
        return shown if _order_of(leads) == shown else "neither"

    def heights_above(self, tail: float = 0.0) -> Floats:
        """Return a's curve less b's at the corners of both, where two polygons are furthest apart."""
        first, second = self._a.curve, self._b.curve
        if isinstance(first, Undefined) or isinstance(second, Undefined):
            return np.empty(0)
        ends, gaps = np.array([tail, 1 - tail]), []
        for sign, (x, y), other in ((1, first, second), (-1, second, first)):
            inside = slice(*x.searchsorted(ends))
            gaps.append(sign * (y[inside] - np.interp(x[inside], *other)))
        return np.concatenate([*gaps, np.interp(ends, *first) - np.interp(ends, *second)])


def _order_of(leads_of_a: Floats) -> Dominance:
    return _order(bool((leads_of_a > _ROUNDING).any()), bool((leads_of_a < -_ROUNDING).any()))


def _order(a_above: bool, b_above: bool) -> Dominance:
    if a_above:
        return "cross" if b_above else "a"
    return "b" if b_above else "neither"
