"""The entrance: files and frames become columns, and columns are checked, once."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class File:
    """A file, with what its reader cannot know.

    Give one as `data`, in place of a bare path, where an error asks for one of these.

    Attributes:
        path: Of a CSV, TSV, JSON Lines, Parquet, Feather, Excel, Stata, SPSS or SAS file, which may be
            compressed; or "-" for standard input. Parquet may be a folder, or a pattern such as
            "2026-*/*.parquet".
        decimal: The decimal mark. The other mark then separates thousands.
        dates: Whether 01/02/2024 has the day first ("dmy") or the month ("mdy").
        encoding: Of text, by Python's name for it, such as "cp1251".
        sheet: The name of a workbook's sheet.
        all_rows: Whether to read as people even the rows that look like totals or averages.
        in_memory: Whether to bring the rows into memory, or leave DuckDB to sum them. By default, the size
            decides.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    all_rows: bool = False
    in_memory: bool | None = None
