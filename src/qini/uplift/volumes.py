"""The volumes at which a model is tried, and what treating each would gain."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.cuts import Cuts
from qini.core.tally import Ranking, Rows, Tally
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
    def of(cls, ranking: Ranking, group: Array, rows: Rows, share: float | None) -> "Volumes":
        shares = np.append(_grid(ranking.tally) if share is None else share, 1.0)
        gains = Cuts.of(ranking.tally, group, rows, UPLIFT, shares)
        last_group, part = ranking.tally.locate(shares)
        keys = ranking.keys(last_group)
        thresholds = (keys.astype(float if keys.dtype.kind in "bf" else keys.dtype) + 0).tolist()
        tied = (ranking.tally.x[last_group + 1] - ranking.tally.x[last_group]) / ranking.tally.x[-1]
        cut_offs = list(zip(shares.tolist(), thresholds, tied.tolist(), part.tolist(), strict=True))
        # An arm's leverages add up to the share, so their squares tell how many rows carry it.
        squares = gains.weight_powers[0][:, None] * gains.gradient[1] ** 2
        by_arm = squares.reshape(rows.arms, -1, len(shares)).sum(axis=1)
        usable = ((by_arm > 0) & (shares**2 > by_arm * (FEWEST_ROWS - 1e-6))).all(axis=0)
        return cls(shares, cut_offs, gains, usable)


def _grid(tally: Tally) -> Array:
    """Fixed shares, but the ends of any large tie group they would divide: profit peaks at an end."""
    group = tally.locate(_GRID)[0]
    start, end = tally.x[group] / tally.x[-1], tally.x[group + 1] / tally.x[-1]
    large = end - start >= _LARGE_GROUP
    shares = {*_GRID[~large].tolist(), *start[large].tolist(), *end[large].tolist()}
    return np.array(sorted(shares - {0.0, 1.0}))
