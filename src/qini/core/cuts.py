"""A curve's heights at a few shares, and their joint noise within and between rankings.

The groups between two cuts act alike, so they merge into a few dozen cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.curve import Height, height_gradient, steepness
from qini.core.influence import Cells, Statistic
from qini.core.outline import Outline

_MOST_LARGE = 100


@dataclass(frozen=True)
class Cuts:
    heights: Array  # over the whole weight, by share
    gradient: Array  # (weight or total, arm, group, share)
    cells: Cells

    @classmethod
    def of(cls, outline: Outline, height: Height, shares: Array) -> "Cuts":
        merged = outline.merged_around(shares)
        slopes = steepness(outline.tally, height, shares)
        return cls(*height_gradient(merged.tally, height, shares, slopes), merged.cells)

    def statistic(self, share: int) -> Statistic:
        return self.cells.statistic(float(self.heights[share]), self.gradient[..., share])


def joint_covariance(rankings: Sequence[Cuts]) -> Array:
    """Between all heights of all rankings, in that order."""
    table: list[list[Array]] = []
    for i, first in enumerate(rankings):
        known = [table[j][i].T for j in range(i)]
        table.append(
            known + [first.cells.covariances(first.gradient, b.cells, b.gradient) for b in rankings[i:]]
        )
    return np.block(table)


def large_influences(rankings: Sequence[Cuts]) -> Array:
    """As (height, row), for the rows of most influence on the last height, if that is worth noting."""
    rows, influence = rankings[0].cells.rows, rankings[0].statistic(-1).influence
    size = np.abs(influence, out=influence)
    large = np.flatnonzero(size > 0.01001 * dot(size, size) ** 0.5)
    if len(large) > _MOST_LARGE:  # rows of one size are all taken, or none
        large = large[size[large] > 1.001 * np.partition(size[large], -_MOST_LARGE - 1)[-_MOST_LARGE - 1]]
    weight = np.ones(len(large)) if rows.weight is None else rows.weight[large]
    # In an order of their own, so that seeded draws meet the same rows however the input was ordered.
    order = np.lexsort([weight, rows.value[large], *(cuts.cells.index[large] for cuts in rankings)])
    large, weight = large[order], weight[order]
    by_cell = [
        cuts.gradient.reshape(2, -1, len(cuts.heights))[:, cuts.cells.index[large]] for cuts in rankings
    ]
    by_weight, by_total = np.concatenate(by_cell, axis=2)
    return (by_weight.T + by_total.T * rows.value[large]) * weight
