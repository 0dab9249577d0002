"""The volumes at which a model is tried, and what treating each would gain."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.cuts import Cuts
from qini.core.outline import Outline
from qini.core.tally import Ranking, Tally
from qini.uplift.heights import UPLIFT

# No money is read off fewer (equally weighted) rows of an arm than this.
FEWEST_ROWS = 10

_GRID = np.array([1, 2, *range(5, 100, 5)]) / 100
_LARGE_GROUP = 0.01


@dataclass(frozen=True)
class Volumes:
    """By rising share. The last is always everyone."""

    shares: Array
    cut_offs: list[tuple[float, float, float, float]]  # as in a `Plan`, from its share on
    gains: Cuts  # extra outcomes per member of the audience
    usable: Array

    @classmethod
    def of(cls, ranking: Ranking, outline: Outline, shares: Array) -> "Volumes":
        gains = Cuts.of(outline, UPLIFT, shares)
        last_group, part = ranking.tally.locate(shares)
        keys = ranking.keys(last_group)
        thresholds = (keys.astype(float if keys.dtype.kind in "bf" else keys.dtype) + 0).tolist()
        tied = (ranking.tally.x[last_group + 1] - ranking.tally.x[last_group]) / ranking.tally.x[-1]
        cut_offs = list(zip(shares.tolist(), thresholds, tied.tolist(), part.tolist(), strict=True))
        # An arm's leverages add up to the share, so their squares tell how many rows carry it.
        by_arm = np.einsum("ag,ags->as", gains.cells.squares.sums[0], gains.gradient[1] ** 2)
        usable = ((by_arm > 0) & (shares**2 > by_arm * (FEWEST_ROWS - 1e-6))).all(axis=0)
        return cls(shares, cut_offs, gains, usable)


def shares_to_try(tally: Tally, share: float | None) -> Array:
    """The share asked for, or else a grid; then everyone."""
    if share is not None:
        return np.array([share, 1.0])
    # Where the grid would divide a large tie group, its ends stand in: profit peaks at one of them.
    group = tally.locate(_GRID)[0]
    start, end = tally.x[group] / tally.x[-1], tally.x[group + 1] / tally.x[-1]
    large = end - start >= _LARGE_GROUP
    return np.array(sorted({*_GRID[~large], *start[large], *end[large], 1.0} - {0.0}))
