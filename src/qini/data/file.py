"""A file, with what its reader cannot know."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class File:
    """Give one as `data`, in place of a bare path, where an error asks for one of these.

    Attributes:
        path: Of a CSV, TSV, Parquet or Excel file, or "-" for standard input. Text may be gzipped.
            Parquet may be a folder, or a pattern such as "2026-*/*.parquet".
        decimal: The decimal mark. The other mark then separates thousands.
        encoding: Of text, by Python's name for it, such as "cp1251".
        sheet: The name of a workbook's sheet.
        in_memory: Whether to bring the rows into memory, or leave DuckDB to sum them. By default, the size
            decides.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    in_memory: bool | None = None
