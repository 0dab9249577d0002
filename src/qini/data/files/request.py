"""What is asked of a file, and what comes back."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyRelation

from qini.data import File
from qini.data.columns import Column, Origin
from qini.data.roles import find_columns, fold, role_of, title

MAX_IN_MEMORY = 60_000_000  # This many values in the named columns take under 2 GB to measure.


@dataclass(frozen=True)
class Large:
    """The wanted columns, left in DuckDB."""

    rows: DuckDBPyRelation
    origin: Origin


Found = list[Column] | Large


class Scratch:
    """A temporary folder. It lasts while anything refers to it, since an error may have a line to look up."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="qini-"))
        self._files = 0
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def new_file(self) -> Path:
        self._files += 1
        return self.folder / str(self._files)


@dataclass(frozen=True)
class Request:
    file: File
    source: str  # Errors call the file this.
    named: list[tuple[str, Any]]  # Each pair is a role and the name of its column.
    by_place: bool  # This says whether people are known by their rows' numbers.
    scratch: Scratch = field(default_factory=Scratch)

    @cached_property
    def names(self) -> list[str]:
        return [name for _, name in self.named]

    @cached_property
    def roles(self) -> list[str]:
        return [role for role, _ in self.named]

    @cached_property
    def numeric(self) -> list[int]:
        """The places of the columns that should hold numbers."""
        return [place for place, role in enumerate(self.roles) if role_of(role).is_numeric]

    @property
    def origin(self) -> Origin:
        return Origin(self.file.decimal, self.file.dates)

    def is_too_large(self, rows: float) -> bool:
        in_memory = self.file.in_memory
        return rows * len(self.names) > MAX_IN_MEMORY if in_memory is None else not in_memory

    def count_in(self, header: Iterable[object]) -> int:
        return len(set(map(fold, self.names)).intersection(map(fold, header)))

    def places_in(self, header: list[Any]) -> list[int]:
        return find_columns(self.names, header, self.source)

    def title(self, place: int) -> str:
        return title(*self.named[place])

    def column(self, place: int, values: Any, origin: Origin) -> Column:
        column = Column.of(self.title(place), values, verbatim=role_of(self.roles[place]).holds == "names")
        return replace(column, origin=origin)
