"""Columns of a file, as people really save them. DuckDB does the reading."""

import shutil
import sys
import tempfile
from pathlib import Path

import duckdb

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.progress import announce
from qini.data.file import File
from qini.data.files.delimited import NotATable, Wanted, fetch, read_delimited, sql_path
from qini.data.files.rewriting import is_workbook, rewrite_text, rewrite_workbook
from qini.data.names import find_columns
from qini.data.options import check_choice


def read_file(file: File, names: list[str], verbatim: list[bool]) -> list[Array]:
    """Columns marked `verbatim` are not read as numbers."""
    check_choice("decimal", file.decimal, [None, ".", ","])
    path = Path(file.path).expanduser()
    wanted = Wanted(names, verbatim, "standard input" if file.path == "-" else path.name, file.decimal)
    announce(f"Reading {wanted.source}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            if file.path == "-" or path.is_fifo():  # which can be read only once
                with sys.stdin.buffer if file.path == "-" else path.open("rb") as stream:
                    path = Path(folder, "piped")
                    with path.open("wb") as copy:
                        shutil.copyfileobj(stream, copy)
            if not path.is_file():
                raise InputError(
                    f"There is no file {str(path)!r}. Give the path of a CSV, Parquet or Excel file."
                )
            settings: dict[str, str | bool | int | float | list[str]] = {
                "autoinstall_known_extensions": False
            }
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")  # it would print into the JSON
                return _read(database, path, file, wanted, Path(folder, "plain.csv"))
    except OSError as error:
        raise InputError(f"Cannot read {wanted.source}: {error.strerror or error}.") from None
    except (duckdb.Error, NotATable) as error:
        raise InputError(f"Cannot read {wanted.source}: {_cause(error)}") from None


def _read(
    database: duckdb.DuckDBPyConnection, path: Path, file: File, wanted: Wanted, plain: Path
) -> list[Array]:
    with path.open("rb") as stream:
        start = stream.read(4)
    if not start:
        raise InputError(f"{wanted.source} is empty. Give a file with a header and rows.")
    if start == b"PAR1":
        table = database.sql(f"FROM read_parquet({sql_path(path)})")
        return fetch(
            table, [f"#{place + 1}" for place in find_columns(wanted.names, table.columns, wanted.source)]
        )
    if is_workbook(start):
        rewrite_workbook(path, plain, file.sheet, wanted)
        return read_delimited(database, plain, wanted)
    is_gzipped = start.startswith(b"\x1f\x8b")
    if file.encoding is None:
        # Tidy UTF-8, which large files nearly always are, is read where it lies.
        try:
            return read_delimited(database, path, wanted, is_gzipped=is_gzipped, is_known_utf8=False)
        except (duckdb.Error, NotATable):
            pass
    rewrite_text(path, plain, file.encoding, is_gzipped, wanted.source)
    return read_delimited(database, plain, wanted)


def _cause(error: Exception) -> str:
    """DuckDB's complaint, without its advice on options that only its own users have."""
    if isinstance(error, NotATable) or "Error when sniffing file" in str(error):
        return "its lines do not all split into the same columns. Mend them, or remove any that are notes."
    complaint = " ".join(str(error).split("Possible")[0].split("\n")[:3]).split("Error: ", 1)[-1]
    return f"{complaint[:300].strip(' .')}. Mend the file, or save it again."
