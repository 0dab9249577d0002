"""How a text file separates its cells, and its rows as Python reads them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from qini.core.errors import InputError
from qini.data.files.layout import HEADER_WITHIN, Row, filled, header_place
from qini.data.files.request import Request

MAX_COLUMNS = 20_000
_SEPARATORS = ",;\t| "
_ROWS_COMPARED = 100


@dataclass(frozen=True)
class Dialect:
    separator: str
    pads_quotes: bool  # This says whether a space may stand between a separator and a quote.

    def rows(self, lines: Iterable[str], source: str, first_line: int = 1) -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.pads_quotes, strict=True)
        line = first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"Cannot read {source}: a quote in line {line:,} is not closed where its cell ends "
                f"({error}). Mend the line."
            ) from None

    def readable_rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Row]:
        """Yield the rows of a part of a file, which may end inside a cell."""
        with suppress(InputError):
            yield from self.rows(lines, "", first_line)


@dataclass(frozen=True)
class Heading:
    dialect: Dialect
    names: list[str]  # There is one for each cell of a row.
    lines: int  # It takes this many, with any title.
    fit: tuple[int, bool, float, int]  # This is greater for a likelier dialect.

    @classmethod
    def of(cls, lines: list[str], request: Request) -> "Heading":
        """Find the likeliest dialect and header from the file's first lines."""
        start = "".join(lines[: HEADER_WITHIN + _ROWS_COMPARED])
        dialects = (Dialect(mark, mark != " " and f'{mark} "' in start) for mark in _SEPARATORS)
        headings = list(filter(None, (cls._under(dialect, lines, request) for dialect in dialects)))
        if not headings:
            list(Dialect(",", False).rows(lines, request.source))
            raise InputError(f"{request.source} is empty. Give a file with a header and rows.")
        best = max(headings, key=lambda heading: heading.fit)
        if len(best.names) > MAX_COLUMNS:
            raise InputError(
                f"{request.source} has {len(best.names):,} columns. Keep at most {MAX_COLUMNS:,}, with "
                "people in the rows."
            )
        return best

    @classmethod
    def _under(cls, dialect: Dialect, lines: list[str], request: Request) -> "Heading | None":
        top = list(islice(dialect.readable_rows(lines), HEADER_WITHIN + _ROWS_COMPARED))
        if not any(filled(cells) for _, cells in top[:HEADER_WITHIN]):
            return None
        place = header_place(top, request)
        line, names = top[place]
        end = line + len(re.findall(r"\r\n?|\n", "".join(names)))
        below = [cells for _, cells in top[place + 1 :] if filled(cells)]
        widths = Counter(map(len, below))
        width = widths.most_common(1)[0][0] if below else len(names)
        count, header_width = request.count_in(names), len(names)
        if width == len(names) + 1 and _has_row_names(below, lines[end:], dialect, request):
            names = ["", *names]
        elif not filled(names[width:]) and not any(filled(cells[len(names) :]) for cells in below):
            names = (names + [""] * width)[:width]  # Either may end in a separator that the other lacks.
        share = widths[len(names)] / len(below) if below else 0
        if dialect.separator == " " and (share < 0.9 or len(names) == 1):
            return None  # Spaces part words more often than cells.
        # Without any wanted name, the dialect that splits the lines gives the best names to suggest.
        return cls(dialect, names, end, (count, not count and header_width > 1, share, header_width))


def _has_row_names(below: list[list[str]], lines: list[str], dialect: Dialect, request: Request) -> bool:
    """Tell whether each row starts with its name.

    R leaves their column without a name. A decimal comma between commas would add a cell too.
    """
    width = len(below[0])
    rows = [cells for cells in below if len(cells) == width]
    if len({cells[0] for cells in rows}) < len(rows) or not any(cells[-1].strip() for cells in rows):
        return False
    if dialect.separator != "," or request.file.decimal == "." or re.match(r'"\d+",', lines[0]):
        return True
    pairs = ("\n".join(cells) for cells in rows)
    if not all(re.search(r"(?m)^[^.\n]*\d\n\d[^.\n]*$", text) for text in pairs):
        return True
    return width > 2 and any(re.fullmatch(r"-?\d+\.\d+", cell) for cells in rows for cell in cells)
