"""Rows placed in the cells of a ranking, and the noise of statistics whose gradients are by cell.

A gradient is (weight or total, arm, group), with one more axis for a family of statistics.
"""

from collections.abc import Mapping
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
class Cells:
    rows: Rows
    index: Array  # each row's place in a gradient whose arm and group axes are flattened
    squares: Squares
    clusters: Clusters | None

    @classmethod
    def of_arms(cls, rows: Rows, clusters: Clusters | None = None) -> "Cells":
        """All rows in one group."""
        return cls._of(rows, rows.arm, 1, Spread.of(rows), clusters)

    def divided(self, group: Array, groups: int) -> "Cells":
        """The same rows in these groups."""
        index = self.rows.arm * np.min_scalar_type(self.rows.arms * groups).type(groups) + group
        return self._of(self.rows, index, groups, self.squares.spread, self.clusters)

    @classmethod
    def _of(cls, rows: Rows, index: Array, groups: int, spread: Spread, clusters: Clusters | None) -> "Cells":
        sums = sum_squares(rows, spread.centre, index, rows.arms * groups, 5)
        return cls(rows, index, Squares(sums.reshape(-1, rows.arms, groups), spread), clusters)

    def merged(self, points: Array) -> "Cells":
        """With the groups between these points of the tally made one."""
        sizes = np.tile(np.diff(points), self.rows.arms)
        new_index = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        index = np.empty(len(self.index), new_index.dtype)
        for block in blocks(len(index)):
            index[block] = new_index.take(self.index[block])
        return Cells(self.rows, index, self.squares.merged(points), self.clusters)

    @cached_property
    def by_cluster(self) -> Array:
        """Weights and centred totals, as (weight or total, pooled cluster, cell). For few cells."""
        assert self.clusters is not None
        return self.clusters.tally(
            self.rows, self.squares.spread.centre, self.index, self.squares.sums[0].size
        )


@dataclass(frozen=True)
class Statistic:
    """One, or a family of them along the last axis."""

    value: Any
    gradient: Array
    cells: Cells

    def __getitem__(self, which: Any) -> "Statistic":
        return Statistic(self.value[which], self.gradient[..., which], self.cells)

    def combined(self, coefficients: Array) -> "Statistic":
        """Linear combinations of the family: one for each column."""
        return Statistic(self.value @ coefficients, self.gradient @ coefficients, self.cells)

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
        return clusters.noise(
            by_rows, self.by_cluster, self._leverage_by_cluster if clusters.are_few else None
        )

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
            pair = cells.index * np.min_scalar_type(here * there).type(there) + other.cells.index
            joint = sum_squares(cells.rows, cells.squares.spread.centre, pair, here * there, 3)
        joint = joint.reshape(3, here, there)
        return np.sum([a[i].T @ joint[i + j] @ b[j] for i in (0, 1) for j in (0, 1)], axis=0)

    def leverage_powers(self) -> Array:
        """Sums of the squares, cubes and fourth powers of the leverages of rows, or else of clusters."""
        if self.cells.clusters is None:
            return self.cells.squares.leverage_powers(self.gradient)
        squares = self._leverage_by_cluster**2
        return np.array([squares.sum(0), (squares * self._leverage_by_cluster).sum(0), (squares**2).sum(0)])

    @cached_property
    def by_cluster(self) -> Array:
        """Influences summed within each cluster or, for a family, each pooled cluster."""
        if self.gradient.ndim == 3:
            return self._summed_by_cluster(0)
        by_weight, by_total = self._centred_tables()
        return self.cells.by_cluster[0] @ by_weight + self.cells.by_cluster[1] @ by_total

    @cached_property
    def _leverage_by_cluster(self) -> Array:
        return (
            self._summed_by_cluster(1)
            if self.gradient.ndim == 3
            else self.cells.by_cluster[0] @ self._tables[1]
        )

    def _summed_by_cluster(self, kind: int) -> Array:
        assert self.cells.clusters is not None
        return self.cells.clusters.totals(lambda block: self.of_rows(block)[kind])

    @cached_property
    def _tables(self) -> Array:
        return np.ascontiguousarray(self.gradient).reshape(2, -1, *self.gradient.shape[3:])

    def _centred_tables(self) -> Array:
        return self.cells.squares.centred(self._tables)

    def with_leverage(self, leverage: Array) -> "Statistic":
        """A stand-in whose `leverage_powers` are those of any quantity given by cell."""
        return replace(self, gradient=np.array([np.zeros_like(leverage), leverage]))


def compare_statistics(statistics: Mapping[str, Statistic], unit: float) -> list[Comparison]:
    """Paired differences of single statistics on the same rows: influences are subtracted row by row."""
    if len(statistics) < 2:
        return []
    cells = next(iter(statistics.values())).cells
    sums = {pair: np.zeros(4) for pair in combinations(statistics, 2)}
    for block in blocks(len(cells.rows)):
        rows = {name: statistic.of_rows(block) for name, statistic in statistics.items()}
        for (a, b), own in sums.items():
            gaps = rows[a][0] - rows[b][0]
            own[0] += dot(gaps, gaps)
            own[1:] += power_sums(rows[a][1] - rows[b][1])

    def test(a: str, b: str) -> Test:
        first, second = statistics[a], statistics[b]
        noise = cells.squares.spread.noise(sums[a, b][0], sums[a, b][1:])
        if (clusters := cells.clusters) is not None:
            leverage = first._leverage_by_cluster - second._leverage_by_cluster if clusters.are_few else None
            noise = clusters.noise(noise, first.by_cluster - second.by_cluster, leverage)
        return judge_gap(float(first.value - second.value), noise, first.noise.variance)

    return compare_pairs(statistics, test, unit)
