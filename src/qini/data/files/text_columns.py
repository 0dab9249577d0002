"""Columns of text in DuckDB, turned into numbers there wherever that is all they hold.

A sample of a column suggests a quick expression for it, which is null wherever the sample misled. The
file is then read again. Either way, each cell gets the meaning that `cells` and `notation` give it.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from qini.data.cells import MISSING_WORDS, is_plain_number
from qini.data.columns import Origin
from qini.data.files.relations import as_column, has_nulls, numbered, sql_text, stored
from qini.data.files.request import Found, Large, Request

_MAX_LISTED = 12
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SHOWS_A_POINT = re.compile(r"[-+]?(0?\.\d+|\d{4,}\.\d+|\d+\.(\d\d?|\d{4,}))")


class EmptyRow(Exception):
    """A row lacks every wanted cell, and only its other cells can tell whether it is a person."""


@dataclass(frozen=True)
class TextColumns:
    database: DuckDBPyConnection
    table: DuckDBPyRelation  # Its columns are numbered.
    request: Request
    origin: Origin
    samples: list[set[str]]
    is_large: bool
    may_hide_empty_rows: bool

    def read(self) -> Found:
        if self._plain_mark is None:
            return self._read_in_full()
        listed = {
            place: sorted(sample) for place, sample in enumerate(self.samples) if self._is_listed(place)
        }
        quick = [self._quick(place, listed.get(place)) for place in range(len(self.samples))]
        guessed = [place for place, sql in enumerate(quick) if sql != f"c{place}"]
        found, misled = self._take(self.table, quick, guessed)
        if misled.intersection(self._numbers):
            return self._read_in_full()
        # A sample that starts inside a quoted cell can list a label that no row has.
        misled |= {
            place
            for place in listed.keys() - misled
            if np.count_nonzero(np.bincount(found[place])) < len(listed[place])
        }
        if misled:
            found, _ = self._take(
                self.table, [f"c{i}" if i in misled else sql for i, sql in enumerate(quick)]
            )
        origin = replace(self.origin, decimal=",") if self._plain_mark == "," else self.origin
        return self._found(found, origin, {place: listed[place] for place in listed.keys() - misled})

    @cached_property
    def _numbers(self) -> dict[int, list[str]]:
        """The numbers that are not plain, for each column whose sample holds only numbers."""
        found = {}
        for place in self.request.numeric:
            cells = map(str.strip, self.samples[place])
            others = [
                cell for cell in cells if not is_plain_number(cell) and cell.lower() not in MISSING_WORDS
            ]
            if not others or _are_numbers(others):
                found[place] = others
        return found

    @cached_property
    def _plain_mark(self) -> str | None:
        """The decimal mark, if the samples show it, and have no other mark, separator or unit."""
        cells, given = [cell for place in self._numbers for cell in self.samples[place]], self.origin.decimal
        if others := [cell for texts in self._numbers.values() for cell in texts]:
            have_commas = "." not in "".join(cells) and all(
                is_plain_number(cell.replace(",", ".")) for cell in others
            )
            is_shown = given or any(_SHOWS_A_POINT.fullmatch(cell.replace(",", ".")) for cell in others)
            return "," if have_commas and is_shown and given != "." else None
        if given or self.origin.trusts_points or not self._numbers:
            return given or "."
        return "." if any(map(_SHOWS_A_POINT.fullmatch, cells)) else None

    def _is_listed(self, place: int) -> bool:
        """Tell whether it has just a few labels, whose places are far quicker to fetch than their text."""
        if self.is_large or place in self._numbers or self.request.roles[place] == "id":
            return False
        return 0 < len(self.samples[place]) <= _MAX_LISTED and not self._holds_integers(place)

    def _holds_integers(self, place: int) -> bool:
        return place not in self.request.numeric and all(map(_INTEGER.fullmatch, self.samples[place]))

    def _quick(self, place: int, labels: list[str] | None) -> str:
        cell = f"c{place}"
        if labels:
            cases = " ".join(f"WHEN {sql_text(label)} THEN {code}" for code, label in enumerate(labels))
            return f"(CASE coalesce({cell}, '') {cases} END)::UTINYINT"
        if self._holds_integers(place):
            return (
                f"CASE WHEN try_cast({cell} AS BIGINT)::VARCHAR = {cell} THEN try_cast({cell} AS BIGINT) END"
            )
        if place not in self._numbers:
            return cell
        # Avoid IN: DuckDB makes a join of a long one, after which rows can come in any order.
        words = ", ".join(map(sql_text, sorted(MISSING_WORDS)))
        is_missing = f"list_contains([{words}], lower(trim(coalesce({cell}, ''))))"
        with_point = f"CASE WHEN NOT contains({cell}, '.') THEN replace({cell}, ',', '.') END"
        number = with_point if self._plain_mark == "," else cell
        return f"coalesce(try_cast({number} AS DOUBLE), CASE WHEN {is_missing} THEN 'NaN'::DOUBLE END)"

    def _read_in_full(self) -> Found:
        import narwhals as nw

        from qini.data.lazy import text

        cells = self.table.columns
        numeric = {f"text{place}": place for place in self._numbers}
        frame = nw.from_native(self._copy(self.table, cells)[0])
        frame = frame.with_columns(
            **{name: text.trimmed(nw.col(cells[place])) for name, place in numeric.items()}
        )
        names = {name: self.request.title(place) for name, place in numeric.items()}
        mark = text.settle_mark(frame, names, lambda query: query.to_native().fetchnumpy(), self.origin)

        def number(cell: nw.Expr) -> nw.Expr:
            is_missing = cell.is_null() | text.is_missing_word(cell)
            return (
                nw.when(is_missing).then(nw.lit(math.nan, nw.Float64)).otherwise(text.as_number(cell, mark))
            )

        both = frame.with_columns(**{f"n{place}": number(nw.col(name)) for name, place in numeric.items()})

        def take(numbers: Collection[int]) -> tuple[Any, set[int]]:
            chosen = [f"n{place}" if place in numbers else name for place, name in enumerate(cells)]
            return self._take(both.to_native(), chosen, numbers)

        found, have_words = take(self._numbers)
        if have_words:
            found, _ = take(self._numbers.keys() - have_words)
        return self._found(found, replace(self.origin, decimal=mark), {})

    def _take(
        self, table: DuckDBPyRelation, expressions: list[str], guessed: Collection[int] = ()
    ) -> tuple[Any, set[int]]:
        """Return the columns, as arrays or as a copy, and which of those `guessed` have a null."""
        if self.is_large:
            return self._copy(table, expressions, guessed)
        *found, is_empty = numbered(table, [*expressions, self._is_empty]).fetchnumpy().values()
        if is_empty.any():
            raise EmptyRow
        return found, {place for place in guessed if has_nulls(found[place])}

    def _copy(
        self, table: DuckDBPyRelation, expressions: list[str], guessed: Collection[int] = ()
    ) -> tuple[DuckDBPyRelation, set[int]]:
        copy = stored(self.database, numbered(table, [*expressions, self._is_empty]), self.request)
        *cells, is_empty = copy.columns
        tests = [f"bool_or({is_empty})", *(f"count(*) > count(c{place})" for place in guessed)]
        has_empty_row, *have_nulls = copy.aggregate(", ".join(tests)).fetchall()[0]
        if has_empty_row:
            raise EmptyRow
        return copy.select(*cells), {place for place, has in zip(guessed, have_nulls, strict=True) if has}

    @property
    def _is_empty(self) -> str:
        return f"coalesce({', '.join(self.table.columns)}) IS NULL" if self.may_hide_empty_rows else "false"

    def _found(self, found: Any, origin: Origin, listed: dict[int, list[str]]) -> Found:
        if self.is_large:
            return Large(found, origin)
        origin = replace(origin, sql_type="VARCHAR")
        columns = [as_column(self.request, place, values, origin) for place, values in enumerate(found)]
        return [
            replace(column, items=listed[i]) if i in listed else column for i, column in enumerate(columns)
        ]


def _are_numbers(texts: list[str]) -> bool:
    if not all(any(map(str.isdigit, text)) for text in texts):
        return False  # The patterns of `notation` are slow to compile.
    from qini.data.notation import is_number

    return all(map(is_number, texts))
