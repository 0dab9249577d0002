"""Lists that commands write, and reports that they read back."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qini.core.arrays import Array, Numbers, blocks
from qini.core.errors import InputError
from qini.data.cells import PLAIN_NUMBER, as_name
from qini.data.columns import Column, Origin
from qini.render.numbers import counted

PARQUET_ENDINGS = {".parquet", ".parq", ".pq"}

# A spreadsheet would run a cell that starts so, unless it is just a number or a telephone number.
_FORMULA_STARTS = frozenset("-+=@\t\r")
_HARMLESS = re.compile(rf"[-+][0-9 ().-]*|{PLAIN_NUMBER}")


def write_table(
    draft: Path, out: str, columns: Sequence[tuple[str, Array]], ids: Column | None = None
) -> list[str]:
    """Write CSV, or Parquet if `out` ends so, and return what the user should be told of it.

    Any `ids` are those from which the first column's entries were taken.
    """
    origin = Origin() if ids is None else ids.origin
    if ids is not None and origin.guessed_encoding and not "".join(map(str, columns[0][1])).isascii():
        example = next(text for text in columns[0][1] if not text.isascii())
        raise InputError(
            f"{ids.name} holds {example!r} if the file is in {origin.guessed_encoding}, which is only a "
            f"guess. Name its encoding with --encoding: {origin.guessed_encoding} if that name looks right."
        )
    if Path(out).suffix.lower() in PARQUET_ENDINGS:
        _write_parquet(draft, columns, origin.sql_type)
        return []
    if not (escaped := _write_csv(draft, columns)):
        return []
    return [
        f"Put ' before {counted(escaped, 'cell')} that a spreadsheet would run as a formula. To keep every "
        "cell as it is, end --out in .parquet."
    ]


def _write_csv(path: Path, columns: Sequence[tuple[str, Array]]) -> int:
    """Write the columns, and return how many cells were escaped."""
    escaped = 0

    def safe(texts: list[str]) -> list[str]:
        nonlocal escaped
        for place in [place for place, text in enumerate(texts) if text[:1] in _FORMULA_STARTS]:
            if not _HARMLESS.fullmatch(texts[place]):
                texts[place] = f"'{texts[place]}"
                escaped += 1
        return texts

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(safe([name for name, _ in columns]))
        for block in blocks(len(columns[0][1])):
            first, *others = (values[block] for _, values in columns)
            cells = [first.tolist() if first.dtype.kind in "iu" else safe(_as_text(first))]
            cells += [part.tolist() if part.dtype.kind in "biuf" else safe(part.tolist()) for part in others]
            writer.writerows(zip(*cells, strict=True))
    return escaped


def _as_text(ids: Array) -> list[str]:
    return [item if type(item) is str else str(as_name(item)) for item in ids.tolist()]


def _write_parquet(path: Path, columns: Sequence[tuple[str, Array]], id_type: str | None) -> None:
    import duckdb
    import pyarrow

    from qini.data.files import connected

    (id_name, ids), *others = columns
    if id_type is None and ids.dtype.kind == "f" and _are_whole(ids):
        id_type = "BIGINT"  # Workbooks and statistics packages hold every number as a float.
    first = pyarrow.array(ids) if ids.dtype.kind in "iu" else pyarrow.array(_as_text(ids), pyarrow.string())
    table = pyarrow.table(
        [first, *(pyarrow.array(values) for _, values in others)], [name for name, _ in columns]
    )
    quoted = '"' + id_name.replace('"', '""') + '"'
    # DuckDB named the type when it read the identifiers, and gives it back from their text.
    typed = "*" if id_type is None else f"* REPLACE ({quoted}::{id_type} AS {quoted})"
    try:
        with connected() as database:
            database.from_arrow(table).select(typed).write_parquet(str(path), use_tmp_file=False)
    except duckdb.IOException as error:
        raise OSError(str(error).rpartition(": ")[2]) from None


def _are_whole(ids: Numbers) -> bool:
    return bool((ids % 1 == 0).all() and (abs(ids) < 2**63).all())


def read_report(path: str) -> Any:
    try:
        return json.loads(Path(path).expanduser().read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the report {path}: {error}. Save one with --json.") from None
