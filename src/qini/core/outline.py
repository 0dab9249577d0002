"""One pass along a ranking that keeps exact sums, but only the points that uncertainty needs.

Influence changes smoothly along a ranking, so rows a few ten-thousandths apart can share a gradient.
That moves a standard error in about its fifth digit. Values always come from the whole tally.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Cells, Sampling
from qini.core.tally import Order, Tally

SLICES = 4000

# Adds up to an exact sum, given each piece of a tally and the place where each of its points' groups ends.
Summand = Callable[[Tally, Array], Any]


@dataclass(frozen=True)
class Outline:
    tally: Tally
    last_places: Array  # of each of its groups among the sorted rows
    cells: Cells
    sums: dict[str, Any]

    @classmethod
    def of(
        cls, order: Order, sampling: Sampling, summands: Mapping[str, Summand], exact_at: Array
    ) -> "Outline":
        """Groups in which the shares `exact_at` run out stay as they are."""
        rows = sampling.rows
        shares = np.append(np.arange(1, SLICES + 1) / SLICES, exact_at)
        whole = len(rows) if rows.weight is None else rows.weight.sum()
        # Rounding leaves it open on which side of a group's end a share falls, so both are kept.
        marks = np.sort(np.outer([1 - 1e-11, 1 + 1e-11], shares * whole), axis=None)
        sums: dict[str, Any] = dict.fromkeys(summands, 0.0)
        points, places = [np.zeros((2, rows.arms, 1))], [np.array([-1])]
        counted = None if rows.counts is None else np.append(rows.counts.take(order.rows).cumsum(), 0) - 1
        for piece, ends in order.pieces(rows):
            for name, summand in summands.items():
                sums[name] = sums[name] + summand(piece, ends if counted is None else counted[ends])
            kept = np.full(piece.groups + 1, order.groups <= 2 * SLICES)
            after = np.searchsorted(
                piece.x, marks[slice(*np.searchsorted(marks, piece.x[[0, -1]], side="right"))]
            )
            kept[after] = kept[after - 1] = True
            kept[-1] |= ends[-1] == len(rows) - 1
            kept[0] &= ends[0] > places[-1][-1]  # it may have been kept as the last of the piece before
            if len(chosen := np.flatnonzero(kept)):
                points.append(piece.sums[..., chosen])
                places.append(ends[chosen])
        last_places = np.concatenate(places)[1:]
        cells = sampling.cells(order.group_of_rows(last_places), len(last_places))
        return cls(Tally(np.concatenate(points, axis=2)), last_places, cells, sums)

    def merged_around(self, shares: Array) -> "Outline":
        points = self.tally.points_around(shares)
        last_places = self.last_places[points[1:] - 1]
        return Outline(self.tally.points(points), last_places, self.cells.merged(points), self.sums)
