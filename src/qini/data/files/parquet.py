"""A Parquet file, or all those in a folder or of a pattern, as one table."""

import glob
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from duckdb import DuckDBPyConnection

from qini.core.errors import InputError
from qini.data.files.formats import FORMATS
from qini.data.files.relations import numbered, read_typed, sql_path, sql_text
from qini.data.files.request import Found, Request
from qini.data.roles import fold

_NAMED_AS_PARQUET = re.compile(
    r"[^.]*|.*\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|lz4|br))?", re.IGNORECASE
)
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_FILE = "qini_part"

Parts = dict[Path, dict[str, str]]  # Each file has the columns that its folders give it.


def parts_of(path: Path) -> Parts:
    """List the files of a folder or a pattern, but for notes and drafts, which start with _ or a dot."""
    if path.is_dir():
        root, matches = path, [path]
    else:
        root = Path(*takewhile(lambda name: not re.search(r"[*?[]", name), path.parts))
        matches = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    named = {match for match in matches if match.is_file()}
    inside = {part for match in matches if match.is_dir() for part in match.rglob("*") if part.is_file()}
    files = sorted(file for file in named | inside if not any(map(_is_hidden, file.relative_to(root).parts)))
    for folder in {root, *(folder for file in files for folder in file.absolute().parents)}:
        if (
            (folder / "_delta_log").exists()
            or (folder / ".hoodie").exists()
            or any(folder.glob("metadata/*.avro"))
        ):
            raise InputError(
                f"{folder.name} is a versioned table, whose files hold deleted rows too. Read it with Spark, "
                "DuckDB or Polars, and give that frame to evaluate."
            )
    parts: Parts = {}
    for file in files:
        with file.open("rb") as stream:
            if stream.read(4) == b"PAR1":
                pairs = (folder.partition("=") for folder in file.relative_to(root).parts[:-1])
                parts[file] = {unquote(key): unquote(value) for key, sign, value in pairs if sign}
            elif file in named or _NAMED_AS_PARQUET.fullmatch(file.name):
                raise InputError(f"{file} is not a Parquet file. Of other kinds, give one file at a time.")
    if not parts:
        raise InputError(
            f"There is no {'Parquet file in' if path.is_dir() else 'file'} {str(path)!r}. Give the path of "
            f"a {FORMATS} file, or a folder or pattern of Parquet files."
        )
    return parts


def read_parquet(database: DuckDBPyConnection, parts: Parts, request: Request) -> Found:
    files = f"[{', '.join(map(sql_path, parts))}]"
    # By name, or else the first file's types would round the numbers of the others.
    table = database.sql(
        f"FROM read_parquet({files}, union_by_name = true, hive_partitioning = false, filename = '{_FILE}')"
    )
    names = _names_as_written(database, files, table.columns[:-1], request.source)
    keys = dict.fromkeys(key for folders in parts.values() for key in folders)
    keys = {key: None for key in keys if fold(key) not in map(fold, names)}
    cells = [f"#{place + 1}" for place in range(len(names))] + [_from_folders(parts, key) for key in keys]
    return read_typed(
        numbered(table, [cells[place] for place in request.places_in([*names, *keys])]), request
    )


def _names_as_written(database: DuckDBPyConnection, files: str, shown: list[str], source: str) -> list[str]:
    """Undo DuckDB's renaming, as Score_1, of a column whose name differs from another's only in case."""
    if not any(
        re.sub(r"[_:]\d+$", "", name).lower() in map(str.lower, shown[:i]) for i, name in enumerate(shown)
    ):
        return shown
    headers: dict[str, list[str]] = {}
    nested = 0  # The schema lists a root, and then each column followed by its fields.
    for file, name, children in database.sql(
        f"SELECT file_name, name, num_children FROM parquet_schema({files})"
    ).fetchall():
        if file not in headers:
            headers[file] = []
            continue
        headers[file] += [] if nested else [name]
        nested += (children or 0) - bool(nested)
    first, *others = headers.values()
    if all(header == first for header in others):
        return first
    if any(len(set(map(str.lower, header))) < len(header) for header in headers.values()):
        raise InputError(
            f"The files of {source} differ, and have names that differ only in case. Rename one."
        )
    return shown


def _from_folders(parts: Parts, key: str) -> str:
    values = {
        str(file.absolute()): folders[key]
        for file, folders in parts.items()
        if folders.get(key, _NULL_FOLDER) != _NULL_FOLDER
    }
    files, texts = (f"[{', '.join(map(sql_text, items))}]::VARCHAR[]" for items in (values, values.values()))
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values.values())
    return f"list_extract({texts}, list_position({files}, {_FILE})){'::BIGINT' * are_integers}"


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name and name != ".."
