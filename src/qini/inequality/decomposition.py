"""Inequality split by group, and the Gini split by source of income."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qini.core.arrays import Floats, dot, extent
from qini.core.curves import CUMULATIVE, area_gradient, half_mean_difference
from qini.core.errors import Undefined
from qini.core.inference import Z
from qini.core.linearized import Linearized, mean
from qini.core.moments import Moments
from qini.core.ranked import Ranked
from qini.core.results import Estimate
from qini.core.tally import SortOrder, rows_of
from qini.inequality.domain import Domain, DomainStatistics, Family, Inference
from qini.inequality.indexes import Incomes, entropy_slopes, entropy_terms
from qini.inequality.report import Source, Split


class GroupSplit:
    """Inequality within groups and between them.

    The Gini has a third part, from their overlap (Lambert and Aronson 1993). The generalized entropies
    have none (Shorrocks 1980).
    """

    def __init__(
        self, whole: DomainStatistics, groups: Sequence[Domain], by_group: Ranked, alpha: float
    ) -> None:
        """`by_group` is a tally of the groups' codes, and so holds the last group first."""
        self._whole, self._by_group = whole.domain, by_group
        weights = np.array([group.lorenz.tally.x[-1] for group in groups])
        self._groups = rows_of(np.array([group.mean.value for group in groups]), weights)
        self._shares = weights / weights.sum()
        within, between = self._difference_within(groups), self._difference_between()
        overlap = self._whole.half_mean_difference - within - between
        parts = {"within": within, "between": between, "overlap": overlap}
        makers: dict[str, Callable[[], Linearized | float]] = {
            f"gini {part}": partial(self._whole.over_mean, difference) for part, difference in parts.items()
        }
        for name, order in {"theil": 1, "mean_log_deviation": 0, "generalized_entropy": alpha}.items():
            makers[f"{name} within"] = partial(self._entropy_within, whole.measures[name], order)
            makers[f"{name} between"] = partial(self._entropy_between, order)
        self.family = self._whole.family(makers)

    def splits(self, inference: Inference, group_means: Sequence[Estimate]) -> dict[str, Split]:
        """Groups that are alike still have different means in a sample, so "between" is too high."""
        estimates, chance = inference.estimates(self.family), self._part_due_to_chance(group_means)
        within, between, overlap = (
            estimates.pop(f"gini {part}") for part in ("within", "between", "overlap")
        )
        excess = between.value * (1 - math.sqrt(1 - chance))
        splits = {"gini": Split(within, _reaching(between, -excess), _reaching(overlap, excess))}
        for name in dict.fromkeys(part.split()[0] for part in estimates):
            within, between = estimates[f"{name} within"], estimates[f"{name} between"]
            excess = between.value * chance
            splits[name] = Split(_reaching(within, excess), _reaching(between, -excess))
        return splits

    def _part_due_to_chance(self, group_means: Sequence[Estimate]) -> float:
        """Return how much of the variance between the groups' means their own errors could explain."""
        groups, incomes = self._groups, self._whole.lorenz.incomes
        overall = groups.average(groups.y)
        of_one_row = (
            dot(np.diff(self._whole.lorenz.tally.x), (incomes - overall) ** 2)
            / self._whole.lorenz.tally.x[-1]
        )
        # A group of one unit shows no error of its own.
        errors = np.array([of_one_row if average.se is None else average.se**2 for average in group_means])
        chance, seen = groups.average(errors * (1 - self._shares)), groups.average((groups.y - overall) ** 2)
        chance *= 1 + Z * math.sqrt(2 / groups.size())  # This is as high as chance may well have made it.
        return chance / seen if chance < seen else 1.0

    def _of_groups(self, value: float, by_weight: Floats, by_total: Floats | None = None) -> Linearized:
        table = np.array([by_weight] if by_total is None else [by_weight, by_total])[:, None, ::-1]
        return Linearized.of(self._by_group, value, table, ("n", "y")[: len(table)])

    def _difference_within(self, groups: Sequence[Domain]) -> Linearized:
        """Return the sum of each group's half mean difference times its squared share of people."""
        differences = [group.half_mean_difference for group in groups]
        within = Linearized.sum(map(Linearized.__mul__, differences, (self._shares**2).tolist()))
        by_share = self._shares * [difference.value for difference in differences] - within.value
        return within + self._of_groups(0.0, 2 * by_share / self._whole.lorenz.tally.x[-1])

    def _difference_between(self) -> Linearized:
        """Return the half mean difference there would be if everyone had their group's mean."""
        order = SortOrder.of(self._groups.y)
        area, gradient = area_gradient(order.tally(self._groups), CUMULATIVE)
        tie_group = np.empty_like(order.rows)
        tie_group[order.rows] = order.ends.cumsum() - order.ends
        return self._of_groups(area, *gradient[:, 0, tie_group]) * 2

    def _entropy_between(self, alpha: float) -> Linearized:
        weight, groups = self._whole.lorenz.tally.x[-1], Incomes.of(self._groups, *extent(self._groups.y))
        self._whole.over_mean(self._whole.mean)
        terms = entropy_terms(groups, alpha)
        if math.isinf(value := self._groups.average(terms)):
            raise Undefined("it is infinite, because some values are zero or its powers overflow")
        # A group whose mean is zero has an infinite slope, but nobody in it differs from that mean.
        slopes = np.nan_to_num(entropy_slopes(groups, alpha), neginf=0)
        by_weight = terms - slopes * groups.relative + (alpha - 1) * value
        return self._of_groups(value, by_weight / weight, (slopes - alpha * value) / groups.mean / weight)

    def _entropy_within(self, whole: Linearized | float | Undefined, alpha: float) -> Linearized:
        if isinstance(whole, Undefined):
            raise whole
        return -self._entropy_between(alpha) + whole


@dataclass(frozen=True)
class SourceSplit:
    """A source adds to the Gini its share times its concentration by total (Lerman and Yitzhaki 1985)."""

    alone: Domain  # The source, ranked by itself.
    by_total: Ranked
    gini: Family
    effects: Family

    @classmethod
    def of(cls, whole: Domain, alone: Domain, by_total: Ranked) -> "SourceSplit":
        average, difference = mean(by_total), half_mean_difference(by_total)

        def concentration() -> Linearized:
            if abs(average.value) <= 1e-14 * np.abs(alone.lorenz.incomes[[0, -1]]).max():
                raise Undefined("the source adds up to zero")  # A negative total, as of a tax, will do.
            return difference / average

        effects = {
            "share": lambda: whole.over_mean(average),
            "concentration": concentration,
            "contribution": lambda: whole.over_mean(difference),
            "marginal_effect": lambda: whole.over_mean(difference - average * whole.gini()),
        }
        gini = alone.family({"mean": lambda: alone.mean, "gini": alone.gini})
        return cls(alone, by_total, gini, whole.family(dict(effects)))

    def source(self, of_whole: Inference, moments: Moments) -> Source:
        gini = Inference(self.alone, self.gini, moments).estimates(self.gini)["gini"]
        return Source(gini=gini, **of_whole.estimates(self.effects))


def _reaching(part: Estimate, bias: float) -> Estimate:
    """Stretch its interval by `bias` on that side, but never below zero."""
    if part.low is None or part.high is None or math.isnan(bias):
        return part
    return part.covering(part.low + bias, part.high + bias).within(0, math.inf)
