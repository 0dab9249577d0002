"""Columns of a file, as people really save them. DuckDB does the reading."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from qini.core.errors import InputError
from qini.core.progress import announce
from qini.data.file import File
from qini.data.files.delimited import Found, NotATable, Wanted, read_delimited
from qini.data.files.parquet import is_parquet, parts_of, read_parquet
from qini.data.files.rewriting import is_workbook, rewrite_text, rewrite_workbook
from qini.data.options import check_choice


@contextmanager
def open_file(file: File, names: list[str], verbatim: list[bool]) -> Iterator[Found]:
    """Columns marked `verbatim` are not read as numbers."""
    check_choice("decimal", file.decimal, [None, ".", ","])
    path = Path(file.path).expanduser()
    source = "standard input" if file.path == "-" else path.name
    announce(f"Reading {source}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            if file.path == "-" or path.is_fifo():  # which can be read only once
                with sys.stdin.buffer if file.path == "-" else path.open("rb") as stream:
                    path = Path(folder, "piped")
                    with path.open("wb") as copy:
                        shutil.copyfileobj(stream, copy)
            settings: dict[str, str | bool | int | float | list[str]] = {
                "autoinstall_known_extensions": False,
                "temp_directory": str(Path(folder, "spill")),
            }
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")  # it would print into the JSON
                found = _read(
                    database,
                    path,
                    file,
                    Wanted(names, verbatim, source, file.decimal, file.in_memory, Path(folder)),
                )
                if not isinstance(found, list):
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
    except (duckdb.Error, NotATable) as error:
        raise InputError(f"Cannot read {source}: {_cause(error)}") from None
    yield found


def _limit_memory(database: duckdb.DuckDBPyConnection) -> None:
    """Beyond it, DuckDB works on disk."""
    ((threads,),) = database.sql("SELECT current_setting('threads')").fetchall()
    database.execute(f"SET memory_limit = '{max(800, 200 * threads)}MB'")


def _read(database: duckdb.DuckDBPyConnection, path: Path, file: File, wanted: Wanted) -> Found:
    if not path.is_file() or is_parquet(path):
        return read_parquet(database, [path] if path.is_file() else parts_of(path), wanted)
    with path.open("rb") as stream:
        start = stream.read(4)
    if not start:
        raise InputError(f"{wanted.source} is empty. Give a file with a header and rows.")
    plain = wanted.scratch / "plain.csv"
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
