"""A curve's rise over a few stretches of a ranking, and their joint noise within and between rankings.

The groups between two cuts act alike, so they merge into a few dozen cells.
"""

from collections.abc import Sequence

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic
from qini.core.curve import Height, height_gradient, steepness
from qini.core.outline import Outline
from qini.core.tally import Tally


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
