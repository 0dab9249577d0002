"""Inequality split by group, and the Gini split by source of income.

Influences here are of the whole domain's rows, in its order.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from qini.core.arrays import Array, dot, extent
from qini.core.concentration import Lineup
from qini.core.errors import Undefined
from qini.core.intervals import Z
from qini.core.linearized import Linearized
from qini.core.results import Estimate
from qini.core.tally import Rows
from qini.inequality.domain import Domain, attempt
from qini.inequality.indexes import Incomes, check_mean, entropy_slopes, entropy_terms
from qini.inequality.report import Source, Split
from qini.inequality.survey import Portion


class GroupSplit:
    """Shown each group in turn, it splits the whole's inequality into within and between them."""

    def __init__(self, whole: Domain, group: Array) -> None:
        self._whole, self._group = whole, group.take(whole.members)
        rows = whole.lineup.rows
        self._shares = rows.shares
        sizes = np.bincount(self._group, self._shares)
        means = np.bincount(self._group, self._shares * rows.value) / sizes
        self._means = Rows(means, sizes, np.zeros(len(sizes), np.uint8), arms=1)
        self._differences = np.empty(len(sizes))  # each group's half mean difference
        self._errors = np.empty(len(sizes))  # the standard error of its mean
        self._influence = np.empty(len(rows))  # on its own group's, in the input's order

    def add(self, place: int, group: Domain, mean: Estimate) -> None:
        self._errors[place] = np.nan if mean.se is None else mean.se
        difference = group.lorenz.half_mean_difference
        self._differences[place], self._influence[group.members] = difference.value, difference.influence

    def splits(self, alpha: float) -> dict[str, Split]:
        whole, estimate = self._whole, partial(_estimate, self._whole, self._whole)
        within, between = self._difference_within(), self._difference_between()
        overlap = whole.lorenz.half_mean_difference - within - between
        inside, apart, mixed = (
            estimate(partial(_over_mean, whole, own)) for own in (within, between, overlap)
        )
        # Groups that are alike still have different means in a sample, so "between" is too high.
        noise = self._part_that_is_noise()
        excess = apart.value * (1 - math.sqrt(1 - noise))
        splits = {"gini": Split(inside, _reaching(apart, -excess), _reaching(mixed, excess))}
        for name, own in {"theil": 1, "mean_log_deviation": 0, "generalized_entropy": alpha}.items():
            inside, apart = (
                estimate(partial(part, own)) for part in (self._entropy_within, self._entropy_between)
            )
            excess = apart.value * noise
            splits[name] = Split(_reaching(inside, excess), _reaching(apart, -excess))
        return splits

    def _part_that_is_noise(self) -> float:
        """Of the variance between the groups' means."""
        groups, people = self._means, self._whole.lineup.rows
        mean = groups.average(groups.value)
        # A group of one unit shows no error of its own.
        errors = np.where(np.isnan(self._errors), people.average((people.value - mean) ** 2), self._errors**2)
        noise, seen = groups.average(errors * (1 - groups.shares)), groups.average((groups.value - mean) ** 2)
        noise *= 1 + Z * math.sqrt(2 / len(groups))  # as high as chance may well have made it
        return noise / seen if noise < seen else 1.0

    def _difference_within(self) -> Linearized:
        """The sum of each group's half mean difference times its squared share of people."""
        sizes = np.asarray(self._means.weight)
        value = dot(sizes**2, self._differences)
        through_differences = (sizes**2).take(self._group) * self._influence.take(self._whole.members)
        through_sizes = 2 * self._shares * ((sizes * self._differences).take(self._group) - value)
        return Linearized(value, through_differences + through_sizes)

    def _difference_between(self) -> Linearized:
        lineup = Lineup.of(self._means.value, self._means)
        value, by_weight, by_total = lineup.lead_gradient()
        place = np.empty_like(lineup.order)
        place[lineup.order] = np.arange(len(place))
        own = place.take(self._group)
        return Linearized(
            value, self._shares * (by_weight[own] + by_total[own] * self._whole.lineup.rows.value)
        )

    def _entropy_between(self, alpha: float) -> Linearized:
        people, groups = self._whole.incomes, Incomes.of(self._means, *extent(self._means.value))
        terms = entropy_terms(groups, alpha)
        # A group whose mean is zero has an infinite slope, but nobody in it differs from that mean.
        slopes = np.nan_to_num(entropy_slopes(groups, alpha), neginf=0).take(self._group)
        value = _finite(groups.rows.average(terms))
        own = terms.take(self._group) + slopes * (people.relative - groups.relative.take(self._group))
        return self._entropy(value, own, alpha)

    def _entropy_within(self, alpha: float) -> Linearized:
        people = self._whole.incomes
        terms = entropy_terms(people, alpha)
        return self._entropy(_finite(people.rows.average(terms)), terms, alpha) - self._entropy_between(alpha)

    def _entropy(self, value: float, terms: Array, alpha: float) -> Linearized:
        return Linearized(value, self._shares * (terms - value - alpha * value * self._whole.incomes.excess))


def split_source(whole: Domain, source: Portion) -> Source:
    """Lerman and Yitzhaki's: a source adds its share times its concentration among people ranked by total."""
    twin, alone = whole if source.totals is None else Domain(*source.totals), Domain(*source.alone)
    rows = replace(twin.lineup.rows, value=source.amounts.take(twin.members))
    by_total = Lineup.of(twin.lineup.rows.value, rows)
    mean, lead = by_total.unsorted(by_total.mean), by_total.unsorted(by_total.lead())

    def concentration() -> Linearized:
        if abs(mean.value) <= 1e-14 * np.abs(rows.value).max():  # a negative total, as of a tax, will do
            raise Undefined("the source adds up to zero")
        return lead / mean

    def marginal_effect() -> Linearized:
        return _over_mean(twin, lead) - _over_mean(twin, mean) * twin.lorenz.gini

    estimate = partial(_estimate, whole, twin)
    return Source(
        share=estimate(partial(_over_mean, twin, mean)),
        gini=alone.estimate(attempt(alone.gini)),
        concentration=estimate(concentration),
        contribution=estimate(partial(_over_mean, twin, lead)),
        marginal_effect=estimate(marginal_effect),
    )


def _over_mean(whole: Domain, amount: Linearized) -> Linearized:
    check_mean(whole.lineup.mean.value, whole.lineup.rows.value[0])
    return amount / whole.lineup.mean


def _estimate(whole: Domain, twin: Domain, make: Callable[[], Linearized]) -> Estimate:
    return whole.estimate(attempt(lambda: twin.part.summed(make())), twin=twin)


def _reaching(part: Estimate, bias: float) -> Estimate:
    """With its interval stretched by `bias` on that side, and never below zero."""
    if part.low is None or part.high is None or math.isnan(bias):
        return part
    return part.covering(part.low + bias, part.high + bias).within(0, math.inf)


def _finite(entropy: float) -> float:
    if math.isinf(entropy):
        raise Undefined("it is infinite, because some values are zero or its powers overflow")
    return entropy
