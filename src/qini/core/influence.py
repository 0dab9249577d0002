"""From gradients to noise.

A row's influence is its weight times a statistic's derivative by that weight, and the variance is the
sum of their squares. Its leverage is the derivative by its value. Rows of one arm in one group, a
cell, share a gradient: so sums of squares by cell give a statistic's noise, and the rows themselves
are needed only to pair statistics of different rankings.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import BLOCK, Array, blocks, power_sums
from qini.core.intervals import Noise
from qini.core.tally import Rows

# How many responses, not seen but possible, each variance allows for.
_UNSEEN_RESPONSES = 0.5
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Spread:
    """How values scatter, all rows pooled. It shows what a thin arm may be hiding."""

    centre: float  # squares are taken about it, so that a large offset costs no precision
    skew: float  # how fast the variance grows with the mean: 1 - 2p for a 0/1 outcome
    step: float  # the size of a response, large ones counting for more: 1 for a 0/1 outcome

    @classmethod
    def of(cls, rows: Rows) -> "Spread":
        if rows.is_binary:
            return cls.of_events(int(np.count_nonzero(rows.value)) / len(rows))
        mean = float(rows.value.mean())
        deviation = rows.value - mean
        second, third, _ = power_sums(deviation)
        return cls.of_powers(mean, np.abs(deviation, out=deviation).sum(), second, third)

    @classmethod
    def of_events(cls, rate: float) -> "Spread":
        return cls(0.0, 1 - 2 * rate, 1.0)

    @classmethod
    def of_powers(cls, mean: float, first: float, second: float, third: float) -> "Spread":
        """From the sums of the deviations' sizes, squares and cubes."""
        if second <= _ROUNDING * abs(mean) * first:  # all values are equal
            return cls(mean, 0.0, abs(mean))
        step = float(2 * second / first)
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


def sum_squares(rows: Rows, centre: float, index: Array, size: int, count: int) -> Array:
    """The first `count` sums of `Squares`, for each index."""
    sums = np.zeros((count, size))
    for block in blocks(len(rows), max(4 * BLOCK, size)):
        part, places = rows[block], index[block].astype(np.intp)
        square = None if part.weight is None else part.weight**2
        if rows.is_binary:  # 0 and 1 are their own squares
            zeros, ones = np.bincount(2 * places + part.value, square, 2 * size).reshape(size, 2).T
            sums[:3] += ones
            sums[0] += zeros
        else:
            deviation = part.value - centre
            scaled = deviation if square is None else deviation * square
            sums[:3] += [np.bincount(places, term, size) for term in (square, scaled, scaled * deviation)]
        if count > 3 and square is not None:
            sums[3:] += [np.bincount(places, term, size) for term in (square * part.weight, square**2)]
    if rows.weight is None:
        sums[3:] = sums[0]
    return sums
