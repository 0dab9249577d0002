"""UTF-8 text with a separator between its cells."""

import glob
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from duckdb import ConstantExpression, DuckDBPyConnection, DuckDBPyRelation

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.columns import MISSING_WORDS
from qini.data.files.marks import as_plain_numbers
from qini.data.files.totals import refuse_totals
from qini.data.names import find_columns, fold

MOST_COLUMNS = 20_000
MOST_IN_MEMORY = 60_000_000  # values in the named columns: under 2 GB while they are measured
HEADER_WITHIN = 30  # rows, to allow for a title above it

# All as text, header included: guessed types can round numbers, and DuckDB renames doubled names.
# Without `comment`, it may take rows that start with # for comments and drop them.
_FIXED = """header = false, all_varchar = true, comment = '', quote = '"', escape = '"', sample_size = 2048"""
_GZIP_RATIO = 3
_LONGEST_READ_TWICE = 5000  # rows: the last one's labels are fetched only where that costs nothing


# The wanted columns; or, if they are too large for memory, a table of just them.
Found = list[Array] | DuckDBPyRelation


class NotATable(Exception):
    pass


@dataclass(frozen=True)
class Wanted:
    names: list[str]
    verbatim: list[bool]
    source: str
    decimal: str | None
    in_memory: bool | None
    scratch: Path  # a folder

    def is_too_large(self, rows: float) -> bool:
        return rows * len(self.names) > MOST_IN_MEMORY if self.in_memory is None else not self.in_memory

    def count_in(self, row: list[str]) -> int:
        return len(set(map(fold, self.names)).intersection(map(fold, row)))


def sql_path(path: Path) -> str:
    """As an SQL string, and safe from DuckDB's expanding of * and [ in a name."""
    return str(ConstantExpression(glob.escape(str(path.absolute()))))


def numbered(table: DuckDBPyRelation, expressions: list[str]) -> DuckDBPyRelation:
    return table.select(
        ", ".join(f"{expression} AS c{place}" for place, expression in enumerate(expressions))
    )


def fetch(table: DuckDBPyRelation, expressions: list[str]) -> list[Array]:
    return list(numbered(table, expressions).fetchnumpy().values())


def read_delimited(
    database: DuckDBPyConnection,
    path: Path,
    wanted: Wanted,
    *,
    is_gzipped: bool = False,
    is_known_utf8: bool = True,
) -> Found:
    table, separator, skipped = _open(database, path, is_gzipped, wanted.source)
    top = _text_rows(table.limit(HEADER_WITHIN))
    if skipped and not is_known_utf8 and not any(map(wanted.count_in, top)):
        raise NotATable  # DuckDB takes a header in another encoding for a title
    if not top:
        raise InputError(f"{wanted.source} is empty. Give a file with a header and rows.")
    header = max(top, key=wanted.count_in)
    if len(header) == 1 and not wanted.count_in(header) and any(set(row[0]) & set(",;\t\0") for row in top):
        raise NotATable
    if not wanted.count_in(header):
        header = max(top, key=lambda row: sum(map(bool, row)))  # to suggest names from, not from a title
    start = top.index(header) + 1
    cells = [table.columns[place] for place in find_columns(wanted.names, header, wanted.source)]
    numeric = [place for place, as_is in enumerate(wanted.verbatim) if not as_is]
    reads_as_it_stands = separator == "," and wanted.decimal != ","  # if at all: it then has a decimal point
    line = sum(len(cell) + 1 for cell in top[-1]) / (_GZIP_RATIO if is_gzipped else 1)
    if wanted.is_too_large(path.stat().st_size / line):
        copy = wanted.scratch / "columns.parquet"  # far quicker to read again
        numbered(table, cells).limit(1 << 61, offset=start).write_parquet(str(copy))
        return _typed(
            database.sql(f"FROM read_parquet({sql_path(copy)})"), numeric, wanted, reads_as_it_stands
        )

    def read(expressions: list[str]) -> tuple[list[Array], list[int]]:
        """The columns, and which of the numeric ones hold something else too."""
        found = [values[start:] for values in fetch(table, expressions)]
        return found, [place for place in numeric if np.any(getattr(found[place], "mask", False))]

    def as_expected(cell: str) -> str:
        """Columns of words, such as arms, need no search for decimal marks."""
        seen = {fold(row[table.columns.index(cell)]) for row in top[start:]} - MISSING_WORDS
        return _as_word(cell) if seen and min(seen) >= "a" else _as_number(cell)

    found: list[Array] = []
    doubtful = numeric
    if reads_as_it_stands:
        found, doubtful = read([as_expected(cell) if i in numeric else cell for i, cell in enumerate(cells)])
    if doubtful or not found:
        plain = as_plain_numbers(table, {cells[i]: wanted.names[i] for i in numeric}, wanted.decimal)
        cells = [plain[cell] if i in numeric else cell for i, cell in enumerate(cells)]
        found, doubtful = read([_as_number(cell) if i in numeric else cell for i, cell in enumerate(cells)])
    rows = _text_rows(table)[start:] if len(found[0]) <= _LONGEST_READ_TWICE else []
    refuse_totals(
        {wanted.names[i]: found[i] for i in numeric if found[i].dtype == float}, rows, wanted.source
    )
    if doubtful:
        for place, text in zip(doubtful, fetch(table, [cells[place] for place in doubtful]), strict=True):
            found[place] = text[start:]
    return found


def _as_word(cell: str) -> str:
    """Null if it starts as a number might."""
    return f"CASE WHEN {cell} >= 'A' THEN {cell} WHEN {cell} IS NULL THEN '' END"


def _as_number(cell: str) -> str:
    """NaN if it is missing, and null if it is other text."""
    # Not by IN: DuckDB makes a join of a long one, after which rows can come in any order.
    is_missing = f"list_contains({sorted(MISSING_WORDS)}, lower(trim(coalesce({cell}, ''))))"
    return f"coalesce(try_cast({cell} AS DOUBLE), CASE WHEN {is_missing} THEN 'NaN'::DOUBLE END)"


def _typed(
    table: DuckDBPyRelation, numeric: list[int], wanted: Wanted, reads_as_it_stands: bool
) -> DuckDBPyRelation:
    """With numbers in place of text, in the columns that hold nothing else."""

    def clean(cells: list[str]) -> list[int]:
        counts = [f"count({cells[i]}) = count(try_cast({cells[i]} AS DOUBLE))" for i in numeric]
        return list(compress(numeric, table.aggregate(", ".join(counts)).fetchall()[0]))

    cells = table.columns
    if not reads_as_it_stands or (numbers := clean(cells)) != numeric:
        plain = as_plain_numbers(table, {cells[i]: wanted.names[i] for i in numeric}, wanted.decimal)
        cells = [plain.get(cell, cell) for cell in cells]
        numbers = clean(cells)
    return numbered(table, [f"({cell})::DOUBLE" if i in numbers else cell for i, cell in enumerate(cells)])


def _open(
    database: DuckDBPyConnection, path: Path, is_gzipped: bool, source: str
) -> tuple[DuckDBPyRelation, str, int]:
    arguments = f"{sql_path(path)}, {_FIXED}, compression = '{'gzip' if is_gzipped else 'none'}'"
    sniffed = database.sql(f"SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv({arguments})")
    ((separator, skipped, width),) = sniffed.fetchall()
    if width > MOST_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns. Keep at most {MOST_COLUMNS:,}, with people in the rows."
        )
    if skipped >= HEADER_WITHIN:
        raise NotATable
    columns = {f"column{place}": "VARCHAR" for place in range(width)}
    table = database.sql(
        f"FROM read_csv({arguments}, auto_detect = false, hive_partitioning = false, "
        f"sep = {ConstantExpression(separator)}, skip = {skipped}, columns = {columns}) "
        f"WHERE coalesce({', '.join(columns)}) IS NOT NULL"  # a line of empty cells is no row
    )
    return table, separator, skipped


def _text_rows(table: DuckDBPyRelation) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in table.fetchall()]
