"""Files that commands write, and reports that they read back."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qini.core.errors import InputError

# A spreadsheet would run a cell that starts so, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+][\d.]+$)[-+=@\t\r]")


@contextmanager
def replacing(target: str, *sources: str) -> Iterator[Path]:
    """A path to write to. It takes the target's place only once it is whole."""
    path = Path(target)
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in sources):
        raise InputError(f"{target} is an input, and would be lost. Write to another file.")
    draft = path.parent / f".{path.name}.{os.getpid()}{path.suffix}"
    try:
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read_report(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the report {path}: {error}. Save one with --json.") from None
