"""Building blocks of queries."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Floats, Ints, Mask
from qini.data.lazy.engine import Frame, Table

# What is summed for each row. None stands for 1, as the weight does where there is none.
Term = Expr | None


def times(*factors: Term) -> Term:
    given = [factor for factor in factors if factor is not None]
    return reduce(mul, given) if given else None


def as_number(flag: Expr) -> Expr:
    return flag.cast(nw.Float64)


def among(column: Expr, labels: list[Any]) -> Expr:
    return column == nw.lit(labels[0]) if len(labels) == 1 else column.is_in(labels)


class Terms:
    """Terms by the names of their columns. One that is asked for twice is summed once."""

    def __init__(self, prefix: str, terms: Iterable[Term] = ()) -> None:
        self._prefix = prefix
        self._names: dict[str, str] = {}
        self.columns: dict[str, Expr] = {}
        for term in terms:
            self.name(term)

    def name(self, term: Term) -> str:
        if term is None:
            return "count"
        name = self._names.setdefault(repr(term), f"{self._prefix}{len(self._names)}")
        self.columns[name] = term
        return name

    def summed_as(self, term: Term) -> str:
        """Return the name of a term that was asked for before."""
        return "count" if term is None else self._names[repr(term)]

    def added_to(self, frame: Frame) -> Frame:
        return frame.with_columns(**self.columns) if self.columns else frame

    def sums(self) -> list[Expr]:
        return [nw.len().alias("count"), *(nw.col(name).sum() for name in self.columns)]

    def read(self, table: Table, term: Term) -> Floats:
        return table[self.summed_as(term)].astype(float)


def stacked(frame: Frame, columns: Mapping[int, Expr], beside: Sequence[str]) -> Frame:
    """Each row once for each column, as `entry` at that `place`, so that one pass groups by them all."""
    if len(columns) == 1:
        ((place, column),) = columns.items()
        return frame.select(*beside, place=nw.lit(place, nw.Int64), entry=column)
    named = {str(place): column for place, column in columns.items()}
    long = frame.select(*beside, **named).unpivot(
        on=list(named), index=list(beside), variable_name="place", value_name="entry"
    )
    return long.with_columns(nw.col("place").cast(nw.Int64))


def select_rows(table: Table, which: Ints | Mask) -> Table:
    return {name: column[which] for name, column in table.items()}


def in_order(table: Table, *keys: str) -> Table:
    """Engines return groups in any order, and rounding would follow it."""
    return select_rows(table, np.lexsort([table[key] for key in reversed(keys)]))
