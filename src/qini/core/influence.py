"""From gradients to each row's influence, and from influences to noise.

A row's influence is its weight times the statistic's derivative by that weight; the variance is the
sum of their squares. Its leverage is the derivative by its value. A cell is an arm within a group.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array, blocks, dot
from qini.core.intervals import Noise
from qini.core.tally import Rows

# How many large responses, not seen but possible, each variance allows for.
_UNSEEN_RESPONSES = 0.5


@dataclass(frozen=True)
class Spread:
    """How values scatter about their mean, all rows pooled. It shows what a thin arm may be hiding."""

    skew: float  # how fast the variance grows with the mean: 1 - 2p for a 0/1 outcome
    step: float  # the size of a response, large ones counting for more: 1 for a 0/1 outcome

    @classmethod
    def of(cls, rows: Rows) -> "Spread":
        if rows.is_binary:
            return cls(1 - 2 * int(np.count_nonzero(rows.value)) / len(rows), 1.0)
        if rows.value.min() == rows.value.max():
            return cls(0.0, abs(float(rows.value[0])))
        deviation = rows.value - rows.value.mean()
        second, third, _ = _power_sums(deviation)
        step = 2 * second / np.abs(deviation, out=deviation).sum()
        # Beyond that, the third moment speaks of a few giant values and not of the bulk.
        return cls(float(np.clip(third / second, -step, step)), float(step))

    def noise(self, variance: Any, leverage_powers: Array) -> Noise:
        """`leverage_powers` holds the sums of the leverages' squares, cubes and fourth powers."""
        second, third, fourth = leverage_powers
        second = np.where(second > 0, second, 1)
        return Noise(variance, _UNSEEN_RESPONSES * self.step**2 * fourth / second, self.skew * third / second)


@dataclass(frozen=True)
class Statistic:
    """A value with its influences and leverages, in the rows' own order so that two can be paired."""

    value: float
    influence: Array
    leverage: Array

    @classmethod
    def of(cls, value: float, gradient: Array, rows: Rows, cells: Array) -> "Statistic":
        by_weight, by_total = gradient.reshape(2, -1)
        influence, leverage = by_weight.take(cells), by_total.take(cells)
        for block in blocks(len(rows)):
            if rows.weight is not None:
                influence[block] *= rows.weight[block]
                leverage[block] *= rows.weight[block]
            influence[block] += leverage[block] * rows.value[block]
        return cls(value, influence, leverage)

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(
            self.value - other.value, self.influence - other.influence, self.leverage - other.leverage
        )

    def covariance(self, other: "Statistic") -> float:
        return dot(self.influence, other.influence)

    def noise(self, spread: Spread) -> Noise:
        return spread.noise(self.covariance(self), _power_sums(self.leverage))


def cells_of(rows: Rows, group: Array, groups: int) -> Array:
    """Each row's place in a gradient whose arm and group axes are flattened."""
    return rows.arm * np.intp(groups) + group


def covariance(first: Array, second: Array, squares: Array) -> Array:
    """Covariances between two families of statistics, from a tally of squares and no rows.

    Gradients are (weight or total, cell, statistic). `squares` holds the sums of w², w²y and w²y² for
    each pair of a cell of the first and a cell of the second.
    """
    return sum((first[i].T @ squares[i + j] @ second[j] for i in (0, 1) for j in (0, 1)), np.zeros(()))


def _power_sums(values: Array) -> Array:
    sums = np.zeros(3)
    for block in blocks(len(values)):
        squares = values[block] ** 2
        sums += squares.sum(), dot(squares, values[block]), dot(squares, squares)
    return sums
