"""Text with a separator between its cells.

DuckDB reads the rows, and is told their layout, since its own guesses can drop or split some. A file that
it cannot take as it lies is first written again by Python, which also names the line of any fault.
"""

import csv
import shutil
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from qini.core.errors import InputError
from qini.data.columns import Origin
from qini.data.files.dialects import Heading
from qini.data.files.layout import HEADER_WITHIN, Body, Row
from qini.data.files.relations import numbered, sql_path, sql_text
from qini.data.files.request import Found, Request
from qini.data.files.summaries import labelled_summary, refusal, refuse_unlabelled_total
from qini.data.files.text_columns import EmptyRow, TextColumns

MAX_BYTES = 2 * 10**9  # No larger text is converted from another encoding.
_END_BYTES = 1 << 16  # Python looks at this much of each end of a file.
_END_ROWS = 1000
# Left to choose among all it knows, charset-normalizer misreads these.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]


def read_delimited(database: DuckDBPyConnection, path: Path, request: Request) -> Found:
    if request.file.encoding is None:
        try:
            return _Text.of(path, request, request.origin).read(database)
        except UnicodeError:
            pass
    copy, encoding = _as_utf8(path, request)
    is_guess = request.file.encoding is None and not encoding.startswith("utf")
    origin = replace(request.origin, guessed_encoding=encoding if is_guess else None)
    return _Text.of(copy, request, origin).read(database)


def _as_utf8(path: Path, request: Request) -> tuple[Path, str]:
    from charset_normalizer import from_bytes

    source, encoding = request.source, request.file.encoding
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{source} is not UTF-8, and too large to convert. Save it as CSV UTF-8 or Parquet.")
    content = path.read_bytes()
    if encoding is None and (guess := from_bytes(content, cp_isolation=_ENCODINGS).best()):
        encoding = guess.encoding
    try:
        text = None if encoding is None else content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {source}: {error}. Check the file, and any --encoding.") from None
    if encoding is None or text is None or "\0" in text:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16, Windows-1252 or Shift-JIS. Name its encoding with "
            "--encoding, or qini.File(path, encoding=...)."
        )
    (copy := request.scratch.new_file()).write_bytes(text.encode())
    return copy, encoding


def _opened(path: Path, errors: str = "strict") -> TextIO:
    return path.open(encoding="utf-8-sig", errors=errors, newline="")


@dataclass(frozen=True)
class _Text:
    """A file of UTF-8."""

    path: Path
    request: Request
    origin: Origin
    heading: Heading
    places: list[int]
    first_lines: list[str]

    @classmethod
    def of(cls, path: Path, request: Request, origin: Origin) -> "_Text":
        with _opened(path) as stream:
            lines = list(islice(stream, HEADER_WITHIN + 10))
            lines += stream.readlines(_END_BYTES if path.stat().st_size > 3 * _END_BYTES else -1)
        if "\0" in "".join(lines[:2]):
            raise UnicodeError  # UTF-16 of plain letters is valid UTF-8 too.
        heading = Heading.of(lines, request)
        return cls(path, request, origin, heading, request.places_in(heading.names), lines)

    def read(self, database: DuckDBPyConnection) -> Found:
        found = self._read_as_it_lies(database) or self._read_rewritten(database)
        if isinstance(found, list) and not self.request.file.all_rows:
            refuse_unlabelled_total([found[place] for place in self.request.numeric], self.request.source)
        return found

    def _read_as_it_lies(self, database: DuckDBPyConnection) -> Found | None:
        """Read the file without rewriting it, or return None if the table is not tidy."""
        heading, width, last_lines = self.heading, len(self.heading.names), self._last_lines()
        first = heading.dialect.readable_rows(self.first_lines[heading.lines :], heading.lines + 1)
        texts = [line.decode(errors="replace") for line in last_lines]
        last = heading.dialect.readable_rows(texts, -len(texts))  # Their numbers count back from the end.
        rows = [row for row in (*first, *last) if row[1] or width == 1]
        ends = list(self._body().rows(rows))
        footer = rows[len(ends) :]
        if not ends or ends != rows[: len(ends)] or any(len(cells) != width for _, cells in ends):
            return None
        # A footer is cut off only if the last rows were read up to it, and it to the very end.
        if footer and (ends[-1][0] > 0 or "".join(texts[footer[-1][0] :][1:]).strip()):
            return None
        self._refuse_summary(ends)
        # Some versions of DuckDB miscount the lines that they are told to skip.
        is_whole = heading.lines == 1 and not footer
        path = self.path if is_whole else self._rows_alone(last_lines[footer[0][0] :] if footer else [])
        table = _scan(database, path, heading.dialect.separator, width, has_header=is_whole)
        try:
            return self._columns(
                database, numbered(table, [f"c{place}" for place in self.places]), ends, None
            )
        except (duckdb.InvalidInputException, EmptyRow):
            return None

    def _read_rewritten(self, database: DuckDBPyConnection) -> Found:
        body, path = self._body(), self.request.scratch.new_file()
        first: list[Row] = []
        last: deque[Row] = deque(maxlen=_END_ROWS)
        with path.open("w", encoding="utf-8", newline="") as copy:
            writer = csv.writer(copy, quoting=csv.QUOTE_ALL, lineterminator="\n")
            writer.writerow(self.places)
            for row in self._rows(body):
                (first if len(first) < _END_ROWS else last).append(row)
                writer.writerow(map(row[1].__getitem__, self.places))
        self._refuse_summary(ends := [*first, *last])
        table = _scan(database, path, ",", len(self.places), has_header=True)
        return self._columns(database, table, ends, body.empty_rows)

    def _columns(
        self, database: DuckDBPyConnection, table: DuckDBPyRelation, sample: list[Row], empty_rows: int | None
    ) -> Found:
        """Read the table's text as columns. `empty_rows` is None if they have not been looked for."""
        has_one_column = len(self.heading.names) == 1
        origin = replace(
            self.origin,
            # Where commas part the cells, or nothing does, a file seldom has decimal commas.
            trusts_points=self.heading.dialect.separator == "," or has_one_column,
            line_of=self._line_as_it_lies if empty_rows is None else self._line_as_rewritten,
            empty_rows=empty_rows or 0,
        )
        line = sum(map(len, self.first_lines)) / len(self.first_lines)
        return TextColumns(
            database,
            table,
            self.request,
            origin,
            samples=[{cells[place] for _, cells in sample} for place in self.places],
            is_large=self.request.is_too_large(self.path.stat().st_size / line),
            may_hide_empty_rows=empty_rows is None and not has_one_column,
        ).read()

    def _body(self) -> Body:
        return Body(len(self.heading.names), self.request)

    def _rows(self, body: Body) -> Iterator[Row]:
        heading, source, width = self.heading, self.request.source, body.width
        with _opened(self.path) as stream:
            below = heading.dialect.rows(islice(stream, heading.lines, None), source, heading.lines + 1)
            for line, cells in body.rows(below):
                if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                    raise InputError(
                        f"Cannot read {source}: line {line:,} has {len(cells):,} "
                        f"cell{'s' * (len(cells) > 1)}, but the header has {width:,}. Mend the line, and put "
                        f"quotes around any cell that holds {heading.dialect.separator!r}."
                    )
                yield line, cells

    def _line_as_it_lies(self, place: int) -> int:
        heading = self.heading
        with _opened(self.path, "replace") as stream:
            rows = heading.dialect.rows(
                islice(stream, heading.lines, None), self.request.source, heading.lines + 1
            )
            return next(
                islice((line for line, cells in rows if cells or len(heading.names) == 1), place, None)
            )

    def _line_as_rewritten(self, place: int) -> int:
        return next(islice(self._rows(self._body()), place, None))[0]

    def _last_lines(self) -> list[bytes]:
        """Return the last whole lines, but none of the `first_lines`."""
        with self.path.open("rb") as stream:
            stream.seek(max(self._offset(len(self.first_lines)), self.path.stat().st_size - _END_BYTES))
            return stream.read().splitlines(keepends=True)[1:]

    def _rows_alone(self, footer: list[bytes]) -> Path:
        """Return a copy without the heading or the footer."""
        with self.path.open("rb") as stream, (path := self.request.scratch.new_file()).open("wb") as copy:
            stream.seek(self._offset(self.heading.lines))
            shutil.copyfileobj(stream, copy)
            copy.truncate(copy.tell() - sum(map(len, footer)))
        return path

    def _offset(self, lines: int) -> int:
        """Return the offset in bytes of the end of so many of the `first_lines`."""
        with self.path.open("rb") as stream:
            mark = len(BOM_UTF8) * (stream.read(len(BOM_UTF8)) == BOM_UTF8)
        return mark + len("".join(self.first_lines[:lines]).encode())

    def _refuse_summary(self, rows: list[Row]) -> None:
        numeric = [self.places[place] for place in self.request.numeric]
        if not self.request.file.all_rows and (summary := labelled_summary(rows, numeric)):
            line, cause = summary
            with _opened(self.path, "replace") as stream:
                raise refusal(
                    self.request.source, line if line > 0 else line + 1 + sum(1 for _ in stream), cause
                )


def _scan(
    database: DuckDBPyConnection, path: Path, separator: str, width: int, *, has_header: bool
) -> DuckDBPyRelation:
    columns = {f"c{place}": "VARCHAR" for place in range(width)}
    return database.sql(
        f"FROM read_csv({sql_path(path)}, auto_detect = false, columns = {columns}, header = {has_header}, "
        f"""sep = {sql_text(separator)}, quote = '"', escape = '"', comment = '', strict_mode = true, """
        "compression = 'none', hive_partitioning = false)"
    )
