"""The cells of tallies, laid end to end as the rows of one design."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import narwhals as nw
import numpy as np

from qini.core.arrays import Array
from qini.core.tally import Rows
from qini.data.engines.design import Block
from qini.data.engines.sums import Term, as_number, product


@dataclass(frozen=True)
class Piece:
    """A row for each cell of one ranked column. A real row gives `term` of its weight to its own."""

    key: str  # the column that holds the `keys`
    term: Term
    keys: Array
    weight: Array
    value: Array
    group: Array | None = None  # as in the column "by"

    def blocks(self, cells: Array, start: int) -> Iterator[Block]:
        """One for each group among these cells, whose rows are numbered from `start`."""
        keys, places = np.unique(self.keys, return_inverse=True)
        group = np.zeros(len(cells), np.intp) if self.group is None else self.group[cells]
        order = np.argsort(group, kind="stable")
        for rows in filter(len, np.split(order, np.flatnonzero(np.diff(group[order])) + 1)):
            inside = None if self.group is None else as_number(nw.col("by") == int(group[rows[0]]))
            own = cells[rows]
            yield Block(
                start + rows, self.weight[own], self.key, keys, places[own], product(self.term, inside)
            )


class Layout:
    """Cells without weight are left out."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._cells = [np.flatnonzero(piece.weight > 0) for piece in pieces]
        self._starts = np.cumsum([0, *map(len, self._cells)])
        self.blocks = [
            block
            for piece, cells, start in zip(pieces, self._cells, self._starts[:-1], strict=True)
            for block in piece.blocks(cells, start)
        ]
        value, weight = self.of_rows(own.value for own in pieces), self.of_rows(own.weight for own in pieces)
        self.rows = Rows(value, weight, np.zeros(len(value), np.uint8), arms=1)

    def members(self, place: int, pieces_each: int = 1) -> Array:
        """The rows of one piece, or of one run of them."""
        return np.arange(self._starts[place * pieces_each], self._starts[(place + 1) * pieces_each])

    def of_rows(self, of_cells: Iterable[Array]) -> Array:
        """From a figure for each cell of each piece."""
        return np.concatenate([own[cells] for own, cells in zip(of_cells, self._cells, strict=True)])
