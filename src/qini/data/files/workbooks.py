"""A sheet of a workbook. Its numbers and dates keep their types."""

import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from qini.core.errors import InputError
from qini.data.cells import as_name
from qini.data.columns import Column
from qini.data.files.layout import HEADER_WITHIN, Body, filled, header_place
from qini.data.files.request import Request
from qini.data.files.summaries import labelled_summary, refusal, refuse_unlabelled_total

MAX_BYTES = 2 * 10**9  # This limits a workbook once it is unpacked.
MAX_CELLS = 10**8  # This limits the rectangle that a sheet's values span.


def read_workbook(path: Path, request: Request) -> list[Column]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path, request.source)
        with path.open("rb") as stream:
            sheet = _sheet(CalamineWorkbook.from_filelike(stream), request)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {request.source} as a workbook: {error}. Save it again.") from None
    if sheet.start is None:
        raise InputError(f"{request.source} is empty. Give a file with a header and rows.")
    rows: list[Any] = list(enumerate(sheet.to_python(preserve_errors=True), sheet.start[0] + 1))
    start = header_place(rows, request)
    header = [str(as_name(cell)) if filled([cell]) else "" for cell in rows[start][1]]
    places, body = request.places_in(header), Body(len(header), request)
    rows = list(body.rows(rows[start + 1 :]))
    origin = replace(
        request.origin, line_of=[line for line, _ in rows].__getitem__, empty_rows=body.empty_rows
    )
    columns = [
        request.column(number, _typed([cells[place] for _, cells in rows]), origin)
        for number, place in enumerate(places)
    ]
    if not request.file.all_rows:
        if summary := labelled_summary(rows, [places[number] for number in request.numeric]):
            raise refusal(request.source, *summary)
        refuse_unlabelled_total([columns[number] for number in request.numeric], request.source)
    return columns


def _typed(cells: list[Any]) -> Any:
    cells = [None if cell == "" or isinstance(cell, CellError) else cell for cell in cells]
    return np.array(cells, float if set(map(type, cells)) <= {float, type(None)} else object)


def _sheet(book: CalamineWorkbook, request: Request) -> CalamineSheet:
    """Return the sheet that is named, or else the visible one that has the most wanted columns."""
    source, named = request.source, request.file.sheet
    if named is not None and named not in book.sheet_names:
        raise InputError(f"{source} has no sheet {named!r}. Name one of {book.sheet_names}.")
    names = book.sheet_names if named is None else [named]
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    matches = {
        name: max(map(request.count_in, sheet.to_python(nrows=HEADER_WITHIN)), default=-1)
        for name, sheet in sheets.items()
    }
    hidden = {tab.name for tab in book.sheets_metadata if tab.visible != SheetVisibleEnum.Visible} - {named}
    most = max((count for name, count in matches.items() if name not in hidden), default=-1)
    best = [name for name, count in matches.items() if count == most and name not in hidden]
    way_out = "with --sheet, or qini.File(path, sheet=...)."
    if better := [name for name, count in matches.items() if count > max(most, 0)]:
        raise InputError(
            f"Only the hidden sheet {better[0]!r} of {source} has those columns. Name it {way_out}"
        )
    if not best or (len(best) > 1 and most > 0):
        raise InputError(f"Sheets {best or names} of {source} could each be meant. Name one {way_out}")
    return sheets[best[0]]


def _check_size(path: Path, source: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise InputError(
                f"{source} unpacks to over {MAX_BYTES // 10**9} GB. Save its table as CSV or Parquet."
            )
        for part in archive.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                # A stray value in a far corner would have the whole rectangle up to it laid out in memory.
                cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', archive.read(part))
                widest = max(
                    {column for column, _ in cells}, key=lambda column: (len(column), column), default=b""
                )
                columns = sum(26**power * (letter - 64) for power, letter in enumerate(reversed(widest)))
                if cells and columns * int(cells[-1][1]) > MAX_CELLS:
                    raise InputError(
                        f"A sheet of {source} spans over {MAX_CELLS:,} cells. Clear any stray ones."
                    )
