"""A Parquet file, or all those in a folder or of a pattern, as one table."""

import glob
from pathlib import Path

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from qini.core.errors import InputError
from qini.data.files.delimited import Found, Wanted, fetch, numbered, sql_path
from qini.data.names import find_columns

_SUFFIXES = {".parquet", ".parq", ".pq", ""}


def is_parquet(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def parts_of(path: Path) -> list[Path]:
    """Of a folder or a pattern. Writers start the names of their own notes and drafts with _ or a dot."""
    if (path / "_delta_log").exists() or (path / ".hoodie").exists() or any(path.glob("metadata/*.avro")):
        raise InputError(
            f"{path.name} is a versioned table, whose files hold deleted rows too. Read it with Spark, "
            "DuckDB or Polars, and give that frame to evaluate."
        )
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    parts = set()
    for match in matches:
        if match.is_dir():
            inside = (part for part in match.rglob("*") if part.suffix.lower() in _SUFFIXES)
            parts |= {part for part in inside if not any(map(_is_hidden, part.relative_to(match).parts))}
        elif not _is_hidden(match.name):
            parts.add(match)
    files = sorted(filter(Path.is_file, parts))
    if not files:
        raise InputError(
            f"There is no {'Parquet file in' if path.is_dir() else 'file'} {str(path)!r}. Give the path of "
            "a CSV, Parquet or Excel file, or a folder or pattern of Parquet files."
        )
    if other := next((file for file in files if not is_parquet(file)), None):
        raise InputError(f"{other} is not a Parquet file. Of other kinds, give one file at a time.")
    return files


def read_parquet(database: DuckDBPyConnection, files: list[Path], wanted: Wanted) -> Found:
    # By name, or else the first file's types would round the numbers of the others.
    table = database.sql(f"FROM read_parquet([{', '.join(map(sql_path, files))}], union_by_name = true)")
    cells = [f"#{place + 1}" for place in find_columns(wanted.names, table.columns, wanted.source)]
    return numbered(table, cells) if wanted.is_too_large(_rows(table)) else fetch(table, cells)


def _rows(table: DuckDBPyRelation) -> int:
    return int(table.aggregate("count(*)").fetchall()[0][0])


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name
