"""Where the table lies in a text file or a sheet: below any title, and above any notes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from qini.data.files.request import Request

HEADER_WITHIN = 30  # The header is within this many rows, to allow for a title above it.

Row = tuple[int, list[Any]]  # A row is its first line's number and its cells. A blank line has none.

NOTE = re.compile(
    r"(sources?|notes?|quellen?|fuentes?|fonte)\b|[^\W\d][\w ]*: |[*†©※]|# |\(\d+ rows?\b|\(?(出典|資料|注)",
    re.IGNORECASE,
)


def filled(cells: list[Any]) -> list[Any]:
    return [cell for cell in cells if not isinstance(cell, str) or cell.strip()]


def header_place(top: Sequence[Row], request: Request) -> int:
    """Find the first row with the most wanted names, or else the fullest, to suggest names from."""
    counts = [request.count_in(cells) for _, cells in top[:HEADER_WITHIN]]
    if not any(counts):
        counts = [len(filled(cells)) for _, cells in top[:HEADER_WITHIN]]
    return counts.index(max(counts))


@dataclass
class Body:
    """The rows below a header that stand for people.

    An empty row between them is counted and passed over, unless it can be a person of whom nothing is known:
    in a table of one column, or where people are known by their places.
    """

    width: int
    request: Request
    empty_rows: int = 0

    def rows(self, below: Iterable[Row]) -> Iterator[Row]:
        held: list[Row] = []  # Only what comes next shows whether these end the table.
        for row in below:
            if self._may_be_footer(row[1]):
                held.append(row)
                continue
            if held:
                yield from self._people(held)
                held = []
            yield row
        yield from self._people(held[: self._end(held)])

    def _may_be_footer(self, cells: list[Any]) -> bool:
        content = filled(cells)
        if len(content) > 1:
            return len(cells) != self.width and _is_note(content[0])
        return self.width > 1 or not content or _is_note(content[0])

    def _people(self, rows: list[Row]) -> Iterator[Row]:
        for line, cells in rows:
            if filled(cells):
                yield line, cells
            elif self.width == 1 or (self.request.by_place and len(cells) > 1):
                yield line, [""] * self.width
            else:
                self.empty_rows += len(cells) > 1

    def _end(self, last: list[Row]) -> int:
        """Return how many of the last rows belong to the table."""
        end, follows_gap = 0, False
        # Spreadsheets pad a table with empty rows, but not one that has no other columns to pad for.
        keeps_empty = self.width == 1 or (self.request.by_place and self.width == len(self.request.names))
        for place, (_, cells) in enumerate(last):
            content = filled(cells)
            if content and isinstance(text := content[0], str):
                is_sentence = len(text.split()) > 2 and (follows_gap or text.rstrip().endswith("."))
                if _is_note(text) or is_sentence:
                    return max((row + 1 for row in range(end) if filled(last[row][1])), default=0)
            follows_gap = not content
            if content or (keeps_empty and cells == [""] * self.width):
                end = place + 1
        return end


def _is_note(cell: object) -> bool:
    return isinstance(cell, str) and NOTE.match(cell.lstrip()) is not None
