"""A long tally thinned to the points that uncertainty needs.

Influence changes smoothly along a ranking, so rows a few ten-thousandths apart can share a gradient.
That moves a standard error in about its fifth digit. Values always come from the whole tally.
"""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.influence import Cells, Spread
from qini.core.tally import Ranking, Rows, Tally

_SLICES = 4000


@dataclass(frozen=True)
class Outline:
    tally: Tally
    cells: Cells

    @classmethod
    def of(cls, ranking: Ranking, rows: Rows, spread: Spread, exact_at: Array) -> "Outline":
        """Groups that the shares `exact_at` end in stay as they are."""
        tally = ranking.tally
        if tally.groups <= 2 * _SLICES:
            points = np.arange(tally.groups + 1)
        else:
            points = tally.points_around(np.append(np.arange(1, _SLICES) / _SLICES, exact_at))
        return cls(
            tally.points(points), Cells.of(rows, ranking.group_of_rows(points), len(points) - 1, spread)
        )

    def merged_around(self, shares: Array) -> "Outline":
        points = self.tally.points_around(shares)
        return Outline(self.tally.points(points), self.cells.merged(points))
