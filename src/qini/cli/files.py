"""Files that commands write, and reports that they read back."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from qini.core.arrays import Array, blocks
from qini.core.errors import InputError

# A spreadsheet would run a cell that starts so, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+][\d.]+$)[-+=@\t\r]")


def write_csv(path: Path, columns: Sequence[tuple[str, Array]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_as_text(name) for name, _ in columns)
        for block in blocks(len(columns[0][1])):
            writer.writerows(zip(*(_cells(values[block]) for _, values in columns), strict=True))


def _cells(values: Array) -> Iterable[object]:
    return values.tolist() if values.dtype.kind in "biuf" else map(_as_text, values.tolist())


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read_report(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the report {path}: {error}. Save one with --json.") from None
