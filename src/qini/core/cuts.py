"""A curve's heights at a few shares, and their joint noise within and between rankings.

The groups between two cuts act alike, so they merge into a few dozen cells, and every variance and
covariance comes from small tables of sums over those cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.curve import Height, height_gradient, steepness
from qini.core.influence import Statistic, cells_of, covariance
from qini.core.tally import Rows, Tally


@dataclass(frozen=True)
class Cuts:
    heights: Array  # over the whole weight, by share
    gradient: Array  # (weight or total, cell, share)
    cells: Array  # of each row
    weight_powers: Array  # sums of w², w³ and w⁴, by cell

    @classmethod
    def of(cls, tally: Tally, group: Array, rows: Rows, height: Height, shares: Array) -> "Cuts":
        divided = tally.locate(shares)[0]
        points = np.array(sorted({0, tally.groups, *divided.tolist(), *(divided + 1).tolist()}))
        merged = tally.points(points)
        heights, gradient = height_gradient(merged, height, shares, steepness(tally, height, shares))
        merged_group = np.repeat(np.arange(merged.groups, dtype=np.uint16), np.diff(points))
        cells = cells_of(rows, merged_group.take(group), merged.groups)
        size = rows.arms * merged.groups
        if rows.weight is None:
            weight_powers = np.tile(np.diff(merged.weight).ravel(), (3, 1))
        else:
            squares = rows.weight**2
            weight_powers = np.array(
                [np.bincount(cells, squares * w, size) for w in (1, rows.weight, squares)]
            )
        return cls(heights, gradient.reshape(2, size, -1), cells.astype(np.uint16), weight_powers)

    def leverage_powers(self, leverage: Array) -> Array:
        """Sums of squares, cubes and fourth powers over the rows, given (cell, share) leverages."""
        squares = leverage * leverage
        return np.einsum("pc,pcs->ps", self.weight_powers, [squares, squares * leverage, squares * squares])

    def statistic(self, share: int, rows: Rows) -> Statistic:
        return Statistic.of(float(self.heights[share]), self.gradient[..., share], rows, self.cells)


def joint_covariance(rankings: Sequence[Cuts], rows: Rows) -> Array:
    """Between all heights of all rankings, in that order."""
    # Values are measured from their mean, so that a large offset costs no precision.
    centre = 0.0 if rows.is_binary else float(rows.value.mean())
    gradients = [
        np.array([cuts.gradient[0] + centre * cuts.gradient[1], cuts.gradient[1]]) for cuts in rankings
    ]
    terms = None if rows.flags is not None else _square_terms(rows, centre)
    table: list[list[Array]] = []
    for i, first in enumerate(rankings):
        table.append([table[j][i].T for j in range(i)])
        for second, gradient in zip(rankings[i:], gradients[i:], strict=True):
            table[i].append(covariance(gradients[i], gradient, _squares(first, second, rows, terms)))
    return np.block(table)


def large_influences(rankings: Sequence[Cuts], rows: Rows) -> Array:
    """As (height, row), for the rows that each hold over 1% of the variance of the curve's last height."""
    whole = rankings[0].statistic(-1, rows)
    large = np.flatnonzero(np.abs(whole.influence) > 0.1001 * whole.covariance(whole) ** 0.5)
    weight = np.ones(len(large)) if rows.weight is None else rows.weight[large]
    # In an order of their own, so that seeded draws meet the same rows however the input was ordered.
    order = np.lexsort([weight, rows.value[large], *(cuts.cells[large] for cuts in rankings)])
    large, weight = large[order], weight[order]
    gradient = np.concatenate([cuts.gradient[:, cuts.cells[large]] for cuts in rankings], axis=2)
    return (gradient[0].T + gradient[1].T * rows.value[large]) * weight


def _square_terms(rows: Rows, centre: float) -> list[Array | None]:
    value = rows.value - centre
    if rows.weight is None:
        return [None, value, value**2]
    value *= rows.weight
    return [rows.weight**2, value * rows.weight, value**2]


def _squares(first: Cuts, second: Cuts, rows: Rows, terms: list[Array | None] | None) -> Array:
    shape = first.gradient.shape[1], second.gradient.shape[1]
    pair = first.cells * np.intp(shape[1])
    pair += second.cells
    size = shape[0] * shape[1]
    if terms is not None:
        return np.array([np.bincount(pair, term, size) for term in terms]).reshape(3, *shape)
    responders = np.bincount(pair[rows.value], minlength=size)  # 0 and 1 are their own squares
    return np.array([np.bincount(pair, minlength=size), responders, responders], float).reshape(3, *shape)
