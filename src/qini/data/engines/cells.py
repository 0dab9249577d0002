"""`Sampling` and `Cells` whose rows are a tally's cells, and that ask the engine what only real rows show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.cells import Cells, Sampling, Statistic
from qini.core.clusters import Clusters, are_few
from qini.core.influence import Spread, Squares
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.sums import Term, product


@dataclass(frozen=True)
class View:
    """As `Rows`, but of the rows in the engine."""

    value: Expr
    weight: Term
    centre: float
    is_binary: bool

    @cached_property
    def deviation(self) -> Expr:
        return self.value - self.centre if self.centre else self.value

    @cached_property
    def squares(self) -> list[Term]:
        """The terms of `Squares`."""
        square = product(self.weight, self.weight)
        once = product(square, self.deviation)
        twice = once if self.is_binary else product(once, self.deviation)
        return [square, once, twice, product(square, self.weight), product(square, square)]

    @property
    def terms(self) -> list[Term]:
        return [self.weight, product(self.weight, self.value), self.value, *self.squares]

    def spread(self, inquiry: Inquiry, mean: float) -> Spread:
        if self.is_binary:
            return Spread.of_events(mean)
        deviation = self.value - mean
        powers = deviation.abs(), deviation * deviation, deviation * deviation * deviation
        return replace(Spread.of_powers(mean, *map(inquiry.total, powers)), centre=self.centre)


@dataclass(frozen=True)
class Source:
    """Where a tally's cells came from."""

    inquiry: Inquiry
    view: View
    key: str  # the column that tells each row's cell
    keys: Array

    def look_up(self, values: Array) -> Expr:
        return self.inquiry.look_up(self.key, self.keys, values.astype(float))


@dataclass(frozen=True)
class EngineSampling(Sampling):
    source: Source
    squares: Array  # as (sum, row)
    known_spread: Spread

    def cells(self, group: Array, groups: int) -> Cells:
        arms, index = self.rows.arms, self.rows.arm * np.intp(groups) + group
        sums = np.array([np.bincount(index, own, arms * groups) for own in self.squares])
        squares = Squares(sums.reshape(-1, arms, groups), self.known_spread)
        return EngineCells(self.rows, index, squares, self.clusters, source=self.source)


@dataclass(frozen=True, kw_only=True)
class EngineCells(Cells):
    source: Source

    def pooled(self, terms: Sequence[Term]) -> Array:
        """Sums as (pooled cluster, cell, term)."""
        sums = self.source.inquiry.tally(self.source.look_up(self.index), self.size, terms)
        if sums is None:  # made up so that every volume is usable, and all that follows is asked too
            sizes = np.bincount(self.index, self.rows.weight, self.size)[:, None]
            return np.random.default_rng(0).random((200, self.size, len(terms))) * sizes / 100
        return sums

    def joint_squares(self, other: Cells) -> Array:
        assert isinstance(other, EngineCells)
        pair = self.source.look_up(self.index) * other.size + other.source.look_up(other.index)
        sums = self.source.inquiry.tally(pair, self.size * other.size, self.source.view.squares[:3])
        return np.zeros((3, self.size * other.size)) if sums is None else sums[0].T

    def gap_powers(self, statistics: Mapping[str, Statistic]) -> dict[tuple[str, str], Array]:
        inquiry, powers = self.source.inquiry, {}
        rows = {name: _of_rows(own.cells, own.gradient) for name, own in statistics.items()}
        for a, b in combinations(statistics, 2):
            gap, leverage = rows[a][0] - rows[b][0], rows[a][1] - rows[b][1]
            square = leverage * leverage
            terms = gap * gap, square, square * leverage, square * square
            powers[a, b] = np.array([inquiry.total(term) for term in terms])
        return powers

    def _totals(self, gradient: Array) -> Array:
        """Not the clusters' totals, but one expression for those of each statistic."""
        gradients = gradient.reshape(*gradient.shape[:3], -1)
        totals = np.empty((1, gradients.shape[3]), object)
        for place in range(gradients.shape[3]):
            totals[0, place] = self.source.inquiry.by_unit(_of_rows(self, gradients[..., place])[0])
        return totals

    @cached_property
    def _pooled(self) -> Array:
        view = self.source.view
        return self.pooled([view.weight, product(view.weight, view.deviation)]).reshape(-1, 2 * self.size)


@dataclass(frozen=True)
class EngineClusters(Clusters):
    inquiry: Inquiry

    @classmethod
    def asking(cls, inquiry: Inquiry, weight: Term, whole: float) -> "EngineClusters":
        count, largest = inquiry.over_units(None).sum(), inquiry.greatest(inquiry.by_unit(weight))
        return cls(np.empty(0), int(count), are_few(largest, whole), inquiry)

    def _products(self, first: Array, second: Array) -> Any:
        if first.dtype != object:
            return super()._products(first, second)
        return self.inquiry.over_units(first.item() * second.item()).sum()

    def _number(self, totals: Array) -> int:
        return self.count if totals.dtype == object else len(totals)


def _of_rows(cells: Cells, gradient: Array) -> tuple[Expr, Expr]:
    """Each row's influence and leverage."""
    assert isinstance(cells, EngineCells)
    source, view = cells.source, cells.source.view
    by_weight, by_total = map(source.look_up, cells.squares.centred(gradient).reshape(2, -1)[:, cells.index])
    terms = by_weight + by_total * view.deviation, by_total
    influence, leverage = (term if view.weight is None else term * view.weight for term in terms)
    return influence, leverage
