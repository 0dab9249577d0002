"""Columns of a CSV or Parquet file, read by DuckDB."""

import glob
from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.names import find_columns, fold

_HEADER_WITHIN = 20  # rows, to allow for a title above it


def read_file(path: Path, names: Sequence[str]) -> list[Array]:
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Give the path of a CSV or Parquet file.")
    pattern = glob.escape(str(path.absolute()))  # DuckDB would expand * and [ in a name
    read = _read_parquet if path.suffix.lower() == ".parquet" else _read_csv
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")  # it would print into the JSON
            return read(database, pattern, names, path.name)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path.name}: {_cause(str(error))}") from None


def _read_parquet(
    database: duckdb.DuckDBPyConnection, pattern: str, names: Sequence[str], source: str
) -> list[Array]:
    table = database.read_parquet(pattern)
    return _fetch(table, [f"#{place + 1}" for place in find_columns(names, table.columns, source)])


def _read_csv(
    database: duckdb.DuckDBPyConnection, pattern: str, names: Sequence[str], source: str
) -> list[Array]:
    # All as text, header included: guessed types can round numbers, and DuckDB renames doubled names.
    # Without `comment`, it may take rows that start with # for comments and drop them.
    table = database.read_csv(
        pattern,
        header=False,
        all_varchar=True,
        comment="",
        quotechar='"',
        escapechar='"',
        sample_size=2048,
        hive_partitioning=False,
    )
    table = table.filter(f"coalesce({', '.join(table.columns)}) IS NOT NULL")  # an empty line is no row
    top = [[cell or "" for cell in row] for row in table.limit(_HEADER_WITHIN).fetchall()]
    if not top:
        raise InputError(f"{source} is empty. Give a file with a header and rows.")
    wanted = set(map(fold, names))
    header = max(top, key=lambda row: len(wanted.intersection(map(fold, row))))
    start = top.index(header) + 1
    cells = [table.columns[place] for place in find_columns(names, header, source)]

    columns = [
        numbers[start:] for numbers in _fetch(table, [f"try_cast({cell} AS DOUBLE)" for cell in cells])
    ]
    with_text = [place for place, numbers in enumerate(columns) if np.any(getattr(numbers, "mask", False))]
    if with_text:
        for place, text in zip(with_text, _fetch(table, [cells[place] for place in with_text]), strict=True):
            columns[place] = text[start:]
    return columns


def _fetch(table: duckdb.DuckDBPyRelation, expressions: list[str]) -> list[Array]:
    selection = ", ".join(f"{expression} AS c{place}" for place, expression in enumerate(expressions))
    return list(table.select(selection).fetchnumpy().values())


def _cause(message: str) -> str:
    """DuckDB's complaint, without its advice on options that only its own users have."""
    if "utf-8" in message.lower() and "unicode" in message.lower():
        return "it is not UTF-8 text. Save it as CSV UTF-8, or as Parquet."
    if "Error when sniffing file" in message:
        return (
            "its lines do not split into the same number of fields. Mend them, or save it again as CSV UTF-8."
        )
    complaint = " ".join(message.split("Possible")[0].split("\n")[:3]).split("Error: ", 1)[-1].strip(" .")
    return f"{complaint}. Mend the file, or save it again as CSV UTF-8."
