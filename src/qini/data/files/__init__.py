"""Columns of a file, as people really save them."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from qini.core.errors import InputError
from qini.core.progress import announce
from qini.data import File
from qini.data.files.formats import unpacked
from qini.data.files.request import Found, Large, Request
from qini.data.options import check_choice


@contextmanager
def open_file(file: File, named: list[tuple[str, Any]], by_place: bool) -> Iterator[Found]:
    """Yield the columns of these roles and names. The arguments are as in `Request`."""
    check_choice("decimal", file.decimal, [None, ".", ","])
    check_choice("dates", file.dates, [None, "dmy", "mdy"])
    source = "standard input" if file.path == "-" else Path(file.path).name
    announce(f"Reading {source}")
    try:
        request = Request(file, source, named, by_place)
        with connected(str(request.scratch.new_file())) as database:
            found = _read(database, request)
            if isinstance(found, Large):
                _limit_memory(database)
                yield found
                return
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    except duckdb.OutOfMemoryException:
        raise InputError(
            f"DuckDB ran out of memory or temporary disk space on {source}. Name fewer columns or groups, or "
            "give evaluate a DuckDB relation with limits of your own."
        ) from None
    except duckdb.Error as error:
        raise InputError(f"Cannot read {source}: {_cause(error)}") from None
    yield found


@contextmanager
def connected(spill: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a DuckDB connection. `spill` is a folder for what does not fit in memory."""
    try:
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        ) as database:
            database.execute("SET enable_progress_bar = false")  # It would print into the JSON.
            yield database
    except (RuntimeError, duckdb.InterruptException) as error:
        # DuckDB catches Ctrl-C, and raises an error of its own.
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def _limit_memory(database: duckdb.DuckDBPyConnection) -> None:
    """Set the memory beyond which DuckDB works on disk."""
    ((threads,),) = database.sql("SELECT current_setting('threads')").fetchall()
    database.execute(f"SET memory_limit = '{max(800, 200 * threads)}MB'")


def _read(database: duckdb.DuckDBPyConnection, request: Request) -> Found:
    """Read the file by its format. Only that reader is imported, to keep a short command quick."""
    path = Path(request.file.path).expanduser()
    if request.file.path == "-" or path.is_fifo():  # These can be read only once.
        copy = request.scratch.new_file()
        with (
            sys.stdin.buffer if request.file.path == "-" else path.open("rb") as stream,
            copy.open("wb") as target,
        ):
            shutil.copyfileobj(stream, target)
        path = copy
    path, kind = unpacked(path, request) if path.is_file() else (path, "parts")
    if kind == "text":
        from qini.data.files.delimited import read_delimited

        return read_delimited(database, path, request)
    if kind in ("parquet", "parts"):
        from qini.data.files.parquet import parts_of, read_parquet

        return read_parquet(database, parts_of(path) if kind == "parts" else {path: {}}, request)
    if kind == "workbook":
        from qini.data.files.workbooks import read_workbook

        return read_workbook(path, request)
    from qini.data.files import exports

    if kind == "feather":
        return exports.read_feather(database, path, request)
    if kind == "jsonl":
        return exports.read_json_lines(path, request)
    return exports.read_statistics_file(path, kind, request)


def _cause(error: Exception) -> str:
    """Return DuckDB's complaint, without its advice on options that only its own users have."""
    complaint = " ".join(str(error).split("Possible")[0].split("\n")[:3]).split("Error: ", 1)[-1]
    return f"{complaint[:300].strip(' .')}. Mend the file, or save it again."
