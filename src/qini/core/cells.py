"""Rows placed in the cells of a ranking, and the noise of statistics whose gradients are by cell.

A gradient is (weight or total, arm, group), with one more axis for a family of statistics.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from qini.core.arrays import Array, blocks, dot, power_sums
from qini.core.clusters import Clusters
from qini.core.compare import Test, compare_pairs, judge_gap
from qini.core.influence import Spread, Squares, sum_squares
from qini.core.intervals import Noise
from qini.core.results import Comparison
from qini.core.tally import Rows


@dataclass(frozen=True)
class Sampling:
    """Rows, and how they came to be."""

    rows: Rows
    clusters: Clusters | None

    @cached_property
    def spread(self) -> Spread:
        return Spread.of(self.rows)

    def cells(self, group: Array, groups: int) -> "Cells":
        rows = self.rows
        index = rows.arm * np.min_scalar_type(rows.arms * groups).type(groups) + group
        sums = sum_squares(rows, self.spread.centre, index, rows.arms * groups, 5)
        return Cells(rows, index, Squares(sums.reshape(-1, rows.arms, groups), self.spread), self.clusters)


@dataclass(frozen=True)
class Cells:
    rows: Rows
    index: Array  # each row's place in a gradient whose arm and group axes are flattened
    squares: Squares
    clusters: Clusters | None
    are_few: bool = False  # few enough to tally by pooled cluster

    @property
    def size(self) -> int:
        return int(self.squares.sums[0].size)

    def merged(self, points: Array) -> "Cells":
        """With the groups between these points of the tally made one."""
        sizes = np.tile(np.diff(points), self.rows.arms)
        new_index = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        index = np.empty(len(self.index), new_index.dtype)
        for block in blocks(len(index)):
            index[block] = new_index.take(self.index[block])
        return replace(self, index=index, squares=self.squares.merged(points), are_few=True)

    def arms(self) -> "Cells":
        """With all groups made one."""
        return replace(
            self, index=self.rows.arm, squares=self.squares.merged(np.array([0, -1])), are_few=False
        )

    def by_cluster(self, gradient: Array) -> Array:
        """The sums of influences within each cluster, or pooled cluster, along a new first axis."""
        totals = (
            self._pooled @ self._tables(gradient).swapaxes(0, 1).reshape(2 * self.size, -1)
            if self.are_few
            else self._totals(gradient)
        )
        return totals.reshape(-1, *gradient.shape[3:])

    def joint_squares(self, other: "Cells") -> Array:
        """The first three sums of `Squares`, for each pair of a cell here and one there."""
        pair = self.index * np.min_scalar_type(self.size * other.size).type(other.size) + other.index
        return sum_squares(self.rows, self.squares.spread.centre, pair, self.size * other.size, 3)

    def gap_powers(self, statistics: Mapping[str, "Statistic"]) -> dict[tuple[str, str], Array]:
        """For each pair: sums of the squared gaps in influence, then of the powers of those in leverage."""
        sums = {pair: np.zeros(4) for pair in combinations(statistics, 2)}
        for block in blocks(len(self.rows)):
            rows = {name: statistic.of_rows(block) for name, statistic in statistics.items()}
            for (a, b), own in sums.items():
                gaps = rows[a][0] - rows[b][0]
                own[0] += dot(gaps, gaps)
                own[1:] += power_sums(rows[a][1] - rows[b][1])
        return sums

    def _tables(self, gradient: Array) -> Array:
        return self.squares.centred(gradient).reshape(2, self.size, -1)

    def _totals(self, gradient: Array) -> Array:
        assert self.clusters is not None
        return self.clusters.totals(self.rows, self.squares.spread.centre, self.index, self._tables(gradient))

    @cached_property
    def _pooled(self) -> Array:
        assert self.clusters is not None
        return self.clusters.tally(self.rows, self.squares.spread.centre, self.index, self.size)


@dataclass(frozen=True)
class Statistic:
    """One, or a family of them along the last axis."""

    value: Any
    gradient: Array
    cells: Cells
    by_cluster: Any  # its influences, summed; None without clusters
    is_steady: bool = False  # its variance grows with its error, so few clusters widen it less

    @classmethod
    def of(cls, value: Any, gradient: Array, cells: Cells) -> "Statistic":
        return cls(value, gradient, cells, None if cells.clusters is None else cells.by_cluster(gradient))

    @classmethod
    def several(cls, each: Sequence[tuple[float, Array]], cells: Cells) -> list["Statistic"]:
        """From values and gradients, with one pass over the rows for all."""
        values, gradients = zip(*each, strict=True)
        family = cls.of(np.array(values), np.stack(gradients, axis=-1), cells)
        return [family[place] for place in range(len(each))]

    def __getitem__(self, which: Any) -> "Statistic":
        return self._each(lambda array: array[..., which])

    def combined(self, coefficients: Array) -> "Statistic":
        """Linear combinations of the family: one for each column."""
        return self._each(lambda array: array @ coefficients)

    def _each(self, change: Callable[[Array], Array]) -> "Statistic":
        by_cluster = None if self.by_cluster is None else change(self.by_cluster)
        return replace(
            self, value=change(self.value)[()], gradient=change(self.gradient), by_cluster=by_cluster
        )

    def of_rows(self, rows: slice | Array) -> tuple[Array, Array]:
        """Their influences and leverages."""
        all_rows, index = self.cells.rows, self.cells.index[rows].astype(np.intp)
        influence, leverage = (table.take(index, axis=0).T for table in self._tables)
        if all_rows.weight is not None:
            influence *= all_rows.weight[rows]
            leverage *= all_rows.weight[rows]
        influence += leverage * all_rows.value[rows]
        return influence, leverage

    @cached_property
    def noise(self) -> Noise:
        by_rows, clusters = self.cells.squares.noise(self.gradient), self.cells.clusters
        if clusters is None:
            return by_rows
        pull = self._pull_by_cluster if clusters.are_few else None
        return clusters.noise(by_rows, self.by_cluster, pull, self.is_steady)

    def covariance(self, other: "Statistic") -> float:
        """Of two single statistics. The other's cells are these, or the arms."""
        if self.cells.clusters is not None:
            return float(self.cells.clusters.covariances(self.by_cluster, other.by_cluster))
        return self.cells.squares.covariance(
            self.gradient, np.broadcast_to(other.gradient, self.gradient.shape)
        )

    def covariances(self, other: "Statistic") -> Array:
        """Between two families on the same rows, each with few cells."""
        cells = self.cells
        if cells.clusters is not None:
            return cells.clusters.covariances(self.by_cluster, other.by_cluster)
        a, b = self._centred_tables(), other._centred_tables()
        here, there = a.shape[1], b.shape[1]
        if other.cells is cells:
            joint = cells.squares.sums[:3].reshape(3, here, 1) * np.eye(here)
        else:
            joint = cells.joint_squares(other.cells)
        joint = joint.reshape(3, here, there)
        return np.sum([a[i].T @ joint[i + j] @ b[j] for i in (0, 1) for j in (0, 1)], axis=0)

    @cached_property
    def _pull_by_cluster(self) -> Array:
        return _by_cluster(self.cells, np.abs(self.gradient[1]))

    @cached_property
    def _tables(self) -> Array:
        return np.ascontiguousarray(self.gradient).reshape(2, -1, *self.gradient.shape[3:])

    def _centred_tables(self) -> Array:
        return self.cells.squares.centred(self._tables)


def unit_powers(cells: Cells, quantity: Array) -> tuple[Array, Array]:
    """Sums of squares and fourth powers of weight times a quantity by cell, added within any clusters."""
    if cells.clusters is None:
        second, _, fourth = cells.squares.leverage_powers(np.array([quantity, quantity]))
        return second, fourth
    squares = _by_cluster(cells, quantity) ** 2
    return squares.sum(axis=0), np.einsum("c...,c...->...", squares, squares)


def _by_cluster(cells: Cells, quantity: Array) -> Array:
    return cells.by_cluster(np.array([quantity, np.zeros_like(quantity)]))


def compare_statistics(statistics: Mapping[str, Statistic], unit: float) -> list[Comparison]:
    """Paired differences of single statistics on the same rows: influences are subtracted row by row."""
    if len(statistics) < 2:
        return []
    cells = next(iter(statistics.values())).cells
    sums = cells.gap_powers(statistics)

    def test(a: str, b: str) -> Test:
        first, second = statistics[a], statistics[b]
        noise = cells.squares.spread.noise(sums[a, b][0], sums[a, b][1:])
        if (clusters := cells.clusters) is not None:
            pull = first._pull_by_cluster + second._pull_by_cluster if clusters.are_few else None
            noise = clusters.noise(noise, first.by_cluster - second.by_cluster, pull, first.is_steady)
        return judge_gap(float(first.value - second.value), noise, first.noise.variance)

    return compare_pairs(statistics, test, unit)
