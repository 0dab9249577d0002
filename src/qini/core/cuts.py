"""A curve's rise over a few stretches of a ranking, and their joint noise within and between rankings.

The groups between two cuts act alike, so they merge into a few dozen cells.
"""

from collections.abc import Sequence

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.cells import Statistic
from qini.core.curve import Height, height_gradient, steepness
from qini.core.outline import Outline
from qini.core.tally import Tally

_MOST_LARGE = 100
_LEAST_LARGE = 0.01001  # of a standard error


def rises(merged: Outline, fine: Tally, height: Height, starts: Array, stops: Array) -> Statistic:
    """The height of each stretch taken by itself, over the whole weight. `merged` is cut at their ends."""
    slopes = steepness(fine, height, starts), steepness(fine, height, stops)
    return Statistic.of(*height_gradient(merged.tally, height, (starts, stops), slopes), merged.cells)


def joint_covariance(families: Sequence[Statistic]) -> Array:
    """Between all members of all families, in that order."""
    table: list[list[Array]] = []
    for i, first in enumerate(families):
        table.append(
            [table[j][i].T for j in range(i)] + [first.covariances(second) for second in families[i:]]
        )
    return np.block(table)


def large_influences(families: Sequence[Statistic]) -> Array:
    """As (member, row or cluster), for those of most influence on the last member, if that is large."""
    cells, last = families[0].cells, families[0][-1]
    least = _LEAST_LARGE * families[0].noise.variance[-1] ** 0.5
    if cells.clusters is not None:
        large = _largest(np.abs(families[0].by_cluster[:, -1]), least)
        return np.hstack([family.by_cluster[large] for family in families]).T

    if cells.flags_bound_influence() and np.abs(last.gradient).sum(axis=0).max() < least:
        return np.empty((sum(len(family.value) for family in families), 0))
    families = cells.on_leading_rows(families, least, _MOST_LARGE + 1)
    rows, last = families[0].cells.rows, families[0][-1]
    sizes = [np.abs(last.of_rows(block)[0]) for block in blocks(len(rows))]
    large = _largest(np.concatenate([*sizes, []]), least)
    # In an order of their own, so that seeded draws meet the same rows however the input was ordered.
    keys = [rows.shares[large], rows.value[large], *(family.cells.index[large] for family in families)]
    return np.vstack([family.of_rows(large[np.lexsort(keys)])[0] for family in families])


def _largest(sizes: Array, least: float) -> Array:
    large = np.flatnonzero(sizes > least)
    if len(large) > _MOST_LARGE:  # those of one size are all taken, or none
        large = large[sizes[large] > 1.001 * np.partition(sizes[large], -_MOST_LARGE - 1)[-_MOST_LARGE - 1]]
    return large
