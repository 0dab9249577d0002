"""Columns of a CSV or Parquet file, read by DuckDB."""

import glob
from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np
from duckdb import ConstantExpression, DuckDBPyConnection, DuckDBPyRelation

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.names import find_columns, fold

_HEADER_WITHIN = 20  # rows, to allow for a title above it
# All as text, header included: guessed types can round numbers, and DuckDB renames doubled names.
# Without `comment`, it may take rows that start with # for comments and drop them.
_FIXED = """header = false, all_varchar = true, comment = '', quote = '"', escape = '"', sample_size = 2048"""
_RAGGED = "its lines do not all split into the same columns. Mend them, or save it again as CSV UTF-8."

_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_WITH_POINT = r"[-+]?\d*\.\d+([eE][-+]?\d+)?"
_WITH_COMMA = r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?"


def read_file(path: Path, names: Sequence[str], verbatim: Sequence[bool]) -> list[Array]:
    """Columns marked `verbatim` are not read as numbers."""
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Give the path of a CSV or Parquet file.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Give a file with a header and rows.")
    # As an SQL string, and safe from DuckDB's expanding of * and [ in a name.
    pattern = str(ConstantExpression(glob.escape(str(path.absolute()))))
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")  # it would print into the JSON
            if path.suffix.lower() == ".parquet":
                return _read_parquet(database, pattern, names, path.name)
            return _read_csv(database, pattern, names, verbatim, path.name)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path.name}: {_cause(str(error))}") from None


def _read_parquet(
    database: DuckDBPyConnection, pattern: str, names: Sequence[str], source: str
) -> list[Array]:
    table = database.sql(f"FROM read_parquet({pattern})")
    return _fetch(table, [f"#{place + 1}" for place in find_columns(names, table.columns, source)])


def _read_csv(
    database: DuckDBPyConnection, pattern: str, names: Sequence[str], verbatim: Sequence[bool], source: str
) -> list[Array]:
    sniffed = database.sql(f"SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv({pattern}, {_FIXED})")
    ((separator, skipped, width),) = sniffed.fetchall()
    columns = {f"column{place}": "VARCHAR" for place in range(width)}
    table = database.sql(
        f"FROM read_csv({pattern}, {_FIXED}, auto_detect = false, hive_partitioning = false, "
        f"sep = {ConstantExpression(separator)}, skip = {skipped}, columns = {columns}) "
        f"WHERE coalesce({', '.join(columns)}) IS NOT NULL"  # a line of empty cells is no row
    )
    top = [[cell or "" for cell in row] for row in table.limit(_HEADER_WITHIN).fetchall()]
    if not top:
        raise InputError(f"{source} is empty. Give a file with a header and rows.")
    wanted = set(map(fold, names))
    header = max(top, key=lambda row: len(wanted.intersection(map(fold, row))))
    if width == 1 and fold(header[0]) not in wanted and any(set(row[0]) & set(",;\t") for row in top):
        raise InputError(f"Cannot read {source}: {_RAGGED}")
    start = top.index(header) + 1
    cells = [f"column{place}" for place in find_columns(names, header, source)]

    numeric = [place for place, as_is in enumerate(verbatim) if not as_is]
    if separator != "," and numeric:
        marked = _with_decimal_points(table, [cells[i] for i in numeric], [names[i] for i in numeric])
        for place, cell in zip(numeric, marked, strict=True):
            cells[place] = cell
    casts = [
        cell if as_is else f"try_cast({cell} AS DOUBLE)" for cell, as_is in zip(cells, verbatim, strict=True)
    ]
    found = [values[start:] for values in _fetch(table, casts)]
    if with_text := [place for place in numeric if np.any(getattr(found[place], "mask", False))]:
        for place, text in zip(with_text, _fetch(table, [cells[place] for place in with_text]), strict=True):
            found[place] = text[start:]
    elif numeric and all(_ends_in_its_total(found[place]) for place in numeric):
        raise InputError(
            f"The last row of {source} holds the total of {names[numeric[0]]!r}. Remove it; or, if it is an "
            "ordinary row, move it up."
        )
    return found


def _ends_in_its_total(numbers: Array) -> bool:
    if len(numbers) < 4 or not numbers[-1] > numbers[:-1].max():
        return False
    with np.errstate(all="ignore"):
        return bool(abs(numbers[:-1].sum() / numbers[-1] - 1) < 0.003)  # the rows may have been rounded


def _with_decimal_points(table: DuckDBPyRelation, cells: list[str], names: Sequence[str]) -> list[str]:
    """Where commas do not separate the cells, they may mark decimals, and points thousands."""

    def matches(cell: str, regex: str) -> str:
        return f"regexp_full_match(trim({cell}), '{regex}')"

    def examples(regex: str, unless: str = "") -> dict[str, str]:
        picks = (f"min({c}) FILTER ({matches(c, regex)} AND NOT {matches(c, unless)})" for c in cells)
        found = table.aggregate(", ".join(picks)).fetchall()[0]
        return {name: example for name, example in zip(names, found, strict=True) if example}

    if examples(_WITH_POINT, unless=_EITHER_WAY):
        return cells
    if examples(_WITH_COMMA, unless=_EITHER_WAY):
        return [
            f"CASE WHEN {matches(cell, f'{_WITH_COMMA}|{_EITHER_WAY}')} "
            f"THEN replace(replace({cell}, '.', ''), ',', '.') ELSE {cell} END"
            for cell in cells
        ]
    for name, example in examples(_EITHER_WAY).items():
        raise InputError(
            f"Column {name!r} holds {example!r}, where the mark could be a decimal mark or a thousands "
            "separator. Save the file with commas between cells, and no thousands separators."
        )
    return cells


def _fetch(table: DuckDBPyRelation, expressions: list[str]) -> list[Array]:
    selection = ", ".join(f"{expression} AS c{place}" for place, expression in enumerate(expressions))
    return list(table.select(selection).fetchnumpy().values())


def _cause(message: str) -> str:
    """DuckDB's complaint, without its advice on options that only its own users have."""
    if "utf-8" in message.lower() and "unicode" in message.lower():
        return "it is not UTF-8 text. Save it as CSV UTF-8, or as Parquet."
    if "Error when sniffing file" in message:
        return _RAGGED
    complaint = " ".join(message.split("Possible")[0].split("\n")[:3]).split("Error: ", 1)[-1].strip(" .")
    return f"{complaint}. Mend the file, or save it again as CSV UTF-8."
