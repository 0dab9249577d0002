"""From gradients to noise.

A row's influence is its weight times a statistic's derivative by that weight, and the variance is the
sum of their squares. Its leverage is the derivative by its value. Rows of one arm in one group, a
cell, share a gradient: so sums of squares by cell give a statistic's noise, and the rows themselves
are needed only to pair statistics of different rankings.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import BLOCK, Array, blocks, dot, power_sums
from qini.core.compare import Test, compare_pairs, judge_gap
from qini.core.intervals import Noise
from qini.core.results import Comparison
from qini.core.tally import Rows

# How many responses, not seen but possible, each variance allows for.
_UNSEEN_RESPONSES = 0.5


@dataclass(frozen=True)
class Spread:
    """How values scatter, all rows pooled. It shows what a thin arm may be hiding."""

    centre: float  # squares are taken about it, so that a large offset costs no precision
    skew: float  # how fast the variance grows with the mean: 1 - 2p for a 0/1 outcome
    step: float  # the size of a response, large ones counting for more: 1 for a 0/1 outcome

    @classmethod
    def of(cls, rows: Rows) -> "Spread":
        if rows.is_binary:
            return cls(0.0, 1 - 2 * int(np.count_nonzero(rows.value)) / len(rows), 1.0)
        mean = float(rows.value.mean())
        if rows.value.min() == rows.value.max():
            return cls(mean, 0.0, abs(mean))
        deviation = rows.value - mean
        second, third, _ = power_sums(deviation)
        step = float(2 * second / np.abs(deviation, out=deviation).sum())
        # Beyond one step, the third moment speaks of a few giant values and not of the bulk.
        return cls(mean, float(np.clip(third / second, -step, step)), step)

    def noise(self, variance: Any, leverage_powers: Array) -> Noise:
        """`leverage_powers` holds the sums of the leverages' squares, cubes and fourth powers."""
        second, third, fourth = leverage_powers
        second = np.where(second > 0, second, 1)
        padding = _UNSEEN_RESPONSES * self.step**2 * fourth / second
        return Noise(np.maximum(variance, 0), padding, self.skew * third / second)


@dataclass(frozen=True)
class Squares:
    """With d the value less the centre: sums of w², w²d, w²d², w³ and w⁴, as (sum, arm, group)."""

    sums: Array
    spread: Spread

    def merged(self, points: Array) -> "Squares":
        return Squares(np.add.reduceat(self.sums, points[:-1], axis=2), self.spread)

    def centred(self, gradient: Array) -> Array:
        """The gradient by weight and by total about the centre."""
        return np.array([gradient[0] + self.spread.centre * gradient[1], gradient[1]])

    def covariance(self, first: Array, second: Array) -> Any:
        """Of two statistics, or of each pair along any axes that follow the group's."""
        a, b = self.centred(first), self.centred(second)
        products = [a[0] * b[0], a[0] * b[1] + a[1] * b[0], a[1] * b[1]]
        return np.einsum("pag,pag...->...", self.sums[:3], products)

    def leverage_powers(self, gradient: Array) -> Array:
        square = gradient[1] ** 2
        return np.einsum("pag,pag...->p...", self.sums[[0, 3, 4]], [square, square * gradient[1], square**2])

    def noise(self, gradient: Array) -> Noise:
        return self.spread.noise(self.covariance(gradient, gradient), self.leverage_powers(gradient))


@dataclass(frozen=True)
class Statistic:
    """A value with its influences and leverages, in the rows' own order so that two can be paired."""

    value: float
    influence: Array
    leverage: Array

    def test_against(self, other: "Statistic", spread: Spread) -> Test:
        """With influences subtracted row by row."""
        variance, powers = 0.0, np.zeros(3)
        for block in blocks(len(self.influence)):
            gaps = self.influence[block] - other.influence[block]
            variance += dot(gaps, gaps)
            powers += power_sums(self.leverage[block] - other.leverage[block])
        return judge_gap(
            self.value - other.value, spread.noise(variance, powers), dot(self.influence, self.influence)
        )


def compare_statistics(statistics: Mapping[str, Statistic], spread: Spread, unit: float) -> list[Comparison]:
    return compare_pairs(statistics, lambda a, b: statistics[a].test_against(statistics[b], spread), unit)


@dataclass(frozen=True)
class Cells:
    """Rows, each with its place in a gradient whose arm and group axes are flattened."""

    rows: Rows
    index: Array
    squares: Squares

    @classmethod
    def of(cls, rows: Rows, group: Array, groups: int, spread: Spread) -> "Cells":
        size = rows.arms * groups
        index = rows.arm * np.min_scalar_type(size).type(groups) + group
        sums = _sum_squares(rows, spread.centre, index, size, 5)
        return cls(rows, index, Squares(sums.reshape(-1, rows.arms, groups), spread))

    def merged(self, points: Array) -> "Cells":
        """With the groups between these points of the tally made one."""
        sizes = np.tile(np.diff(points), self.rows.arms)
        new_index = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        return Cells(self.rows, new_index[self.index], self.squares.merged(points))

    def statistic(self, value: float, gradient: Array) -> Statistic:
        by_weight, by_total = gradient.reshape(2, -1)
        influence, leverage = np.empty(len(self.rows)), np.empty(len(self.rows))
        for block in blocks(len(self.rows)):
            rows, index = self.rows[block], self.index[block].astype(np.intp)
            influence[block], leverage[block] = by_weight.take(index), by_total.take(index)
            if rows.weight is not None:
                influence[block] *= rows.weight
                leverage[block] *= rows.weight
            influence[block] += leverage[block] * rows.value
        return Statistic(value, influence, leverage)

    def covariances(self, gradients: Array, other: "Cells", other_gradients: Array) -> Array:
        """Between each statistic here and each there, along the gradients' last axes. For few cells."""
        a, b = (
            self.squares.centred(family).reshape(2, -1, family.shape[-1])
            for family in (gradients, other_gradients)
        )
        here, there = a.shape[1], b.shape[1]
        if other is self:
            joint = self.squares.sums[:3].reshape(3, here, 1) * np.eye(here)
        else:
            pair = self.index * np.min_scalar_type(here * there).type(there) + other.index
            joint = _sum_squares(self.rows, self.squares.spread.centre, pair, here * there, 3)
        joint = joint.reshape(3, here, there)
        return np.sum([a[i].T @ joint[i + j] @ b[j] for i in (0, 1) for j in (0, 1)], axis=0)


def _sum_squares(rows: Rows, centre: float, index: Array, size: int, count: int) -> Array:
    """The first `count` sums of `Squares`, for each index."""
    sums = np.zeros((count, size))
    for block in blocks(len(rows), max(4 * BLOCK, size)):
        part, places = rows[block], index[block].astype(np.intp)
        if rows.flags is not None:  # counts will do: 0 and 1 are their own squares
            places <<= 1
            places += part.value
            zeros, ones = np.bincount(places, minlength=2 * size).reshape(size, 2).T
            sums += ones
            sums[0] += zeros
            continue
        weight = np.ones(len(part)) if part.weight is None else part.weight
        square, scaled = weight**2, weight * (part.value - centre)
        terms = [square, weight * scaled, scaled**2]
        if count > 3 and part.weight is not None:
            terms += [square * weight, square**2]
        sums[: len(terms)] += [np.bincount(places, term, size) for term in terms]
    if rows.weight is None:
        sums[3:] = sums[0]
    return sums
