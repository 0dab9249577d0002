"""Workbooks, and text in other encodings, written again as plain UTF-8 for the one reader."""

import csv
import gzip
import re
import zipfile
import zlib
from pathlib import Path

from qini.core.errors import InputError
from qini.data.files.delimited import HEADER_WITHIN, Wanted

MOST_BYTES = 2 * 10**9  # once unpacked
MOST_CELLS = 10**8  # in the rectangle that a sheet's values span

# Left to choose among all it knows, charset-normalizer misreads these.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]


def is_workbook(start: bytes) -> bool:
    return start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def rewrite_text(path: Path, plain: Path, encoding: str | None, is_gzipped: bool, source: str) -> None:
    from charset_normalizer import from_bytes

    try:
        with gzip.open(path) if is_gzipped else path.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(
                f"{source} is not tidy UTF-8, and too large to mend. Save it as CSV UTF-8 or Parquet."
            )
        text = content.decode(encoding) if encoding else from_bytes(content, cp_isolation=_ENCODINGS).best()
    except (EOFError, LookupError, UnicodeError, zlib.error) as error:
        raise InputError(f"Cannot read {source}: {error}. Check the file, and any --encoding.") from None
    if text is None or "\0" in str(text):
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16, Windows-1252 or Shift-JIS. Name its encoding with "
            "--encoding, or qini.File(path, encoding=...)."
        )
    # One kind of line end, and nothing on lines that look empty.
    lines = re.sub(r"\r\n?", "\n", str(text).removeprefix("\ufeff"))
    plain.write_text(re.sub(r"(?m)^[ \t]+$", "", lines), encoding="utf-8", newline="")


def rewrite_workbook(path: Path, plain: Path, sheet: str | None, wanted: Wanted) -> None:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _check_size(path, wanted.source)
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{wanted.source} has no sheet {sheet!r}. Name one of {book.sheet_names}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {wanted.source} as a workbook: {error}. Save it again.") from None

    matches = {
        name: max(
            (wanted.count_in(list(map(str, row))) for row in own.to_python(nrows=HEADER_WITHIN)), default=-1
        )
        for name, own in sheets.items()
    }
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) != 1 and max(matches.values(), default=1) > 0:
        raise InputError(
            f"Sheets {best} of {wanted.source} could each be meant. Name one with --sheet, or "
            "qini.File(path, sheet=...)."
        )
    with plain.open("w", newline="", encoding="utf-8") as file:
        # Numbers are quoted too, so that nothing inside a cell can pass for the separator.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerows(map(_as_typed, row) for row in sheets[best[0]].to_python())


def _as_typed(cell: object) -> object:
    """A workbook holds every number as a float, identifiers too."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _check_size(path: Path, source: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
            raise InputError(
                f"{source} unpacks to over {MOST_BYTES // 10**9} GB. Save its table as CSV or Parquet."
            )
        for part in archive.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                # A stray value in a far corner would have the whole rectangle up to it laid out in memory.
                cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', archive.read(part))
                widest = max(
                    {column for column, _ in cells}, key=lambda column: (len(column), column), default=b""
                )
                columns = sum(26**power * (letter - 64) for power, letter in enumerate(reversed(widest)))
                if cells and columns * int(cells[-1][1]) > MOST_CELLS:
                    raise InputError(
                        f"A sheet of {source} spans over {MOST_CELLS:,} cells. Clear any stray ones."
                    )
