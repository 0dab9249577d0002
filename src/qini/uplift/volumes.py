"""The volumes at which a model is tried, and what treating each would gain."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic, unit_powers
from qini.core.cuts import rises
from qini.core.design import FEWEST_UNITS
from qini.core.outline import Outline
from qini.core.tally import Order, Tally
from qini.uplift.heights import UPLIFT
from qini.uplift.shift import PERCENTS

# Nothing is read off less of an arm than this many equally weighted rows.
FEWEST_ROWS = 10
TOO_THIN = f"an arm has fewer than {FEWEST_ROWS} rows' or {FEWEST_UNITS} clusters' worth of weight"

GRID = np.array([1, 2, *range(5, 100, 5)]) / 100
_LARGE_GROUP = 0.01
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Volumes:
    """By rising share. The last is always everyone."""

    shares: Array
    cut_offs: list[tuple[float, float, float, float]]  # as in a `Plan`, from its share on
    gains: Statistic  # extra outcomes per member of the audience
    usable: Array

    @classmethod
    def of(cls, order: Order, widths: Array | None, merged: Outline, fine: Tally, shares: Array) -> "Volumes":
        gains = rises(merged, fine, UPLIFT, np.zeros(len(shares)), shares)
        x = merged.tally.x
        group, part = merged.tally.locate(shares)
        keys = order.keys(merged.last_places[group])
        tied = (x[group + 1] - x[group]) / x[-1]
        if widths is not None:  # a bin's scores are taken to be evenly spread, and none to tie
            width = widths[order.rows[merged.last_places[group]]]
            keys, tied, part = keys + width * (1 - part), tied * (width == 0), np.where(width > 0, 1, part)
        thresholds = (keys.astype(float if keys.dtype.kind in "bf" else keys.dtype) + 0).tolist()
        cut_offs = list(zip(shares.tolist(), thresholds, tied.tolist(), part.tolist(), strict=True))
        return cls(shares, cut_offs, gains, has_both_arms(gains, shares))


def has_both_arms(gains: Statistic, sizes: Array) -> Array:
    """Whether each stretch, of these shares of the weight, holds enough of either arm."""
    leverage, clusters = gains.gradient[1], gains.cells.clusters

    def enough(squares: Array, fewest: int) -> Array:
        # An arm's leverages add up to the stretch's size, so their squares tell how many carry it.
        return np.logical_and(*((squares > 0) & (sizes**2 > squares * (fewest - 1e-6))))

    usable = enough(np.einsum("ag,ags->as", gains.cells.squares.sums[0], leverage**2), FEWEST_ROWS)
    if clusters is not None and clusters.are_few:
        alone = [unit_powers(gains.cells, leverage * arm[:, None, None])[0] for arm in np.eye(2)]
        usable &= enough(np.array(alone), FEWEST_UNITS)
    return usable


def cuts_to_expect(share: float | None) -> Array:
    """Where the volumes and the bands may end."""
    return np.append(GRID, share or [])


def shares_to_try(tally: Tally, share: float | None) -> Array:
    """A grid, with any share asked for; then everyone."""
    # Where the grid would divide a large tie group, its ends stand in: profit peaks at one of them.
    group = tally.locate(GRID)[0]
    start, end = tally.x[group] / tally.x[-1], tally.x[group + 1] / tally.x[-1]
    large = end - start >= _LARGE_GROUP
    return with_shares(np.concatenate([GRID[~large], start[large], end[large]]), np.array([share or 1.0]))


def with_shares(grid: Array, wanted: Array) -> Array:
    """Rising shares up to 1, which include those `wanted` and none that differs from them by rounding."""
    wanted = np.append(wanted, 1.0)
    is_apart = np.abs(grid[:, None] - np.append(wanted, 0)).min(axis=1) > _ROUNDING
    return np.union1d(grid[is_apart], wanted)


def score_percentiles(order: Order, outline: Outline) -> list[float]:
    """By weight, from the least score to the greatest."""
    places = outline.last_places[outline.tally.locate(PERCENTS[:0:-1])[0]]
    return order.keys(np.append(places, 0)).astype(float).tolist()
