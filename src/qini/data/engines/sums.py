"""Building blocks of queries."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import mul

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.data.engines.engine import Frame, Table

# What is summed for each row. None stands for 1, as the weight does where there is none.
Term = Expr | None


def product(*factors: Term) -> Term:
    given = [factor for factor in factors if factor is not None]
    return reduce(mul, given) if given else None


def or_one(term: Term) -> Expr:
    return nw.lit(1.0, nw.Float64) if term is None else term


def as_number(flag: Expr) -> Expr:
    return flag.cast(nw.Float64)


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

    def added_to(self, frame: Frame) -> Frame:
        return frame.with_columns(**self.columns) if self.columns else frame

    def sums(self) -> list[Expr]:
        return [nw.len().alias("count"), *(nw.col(name).sum() for name in self.columns)]

    def read(self, table: Table, term: Term) -> Array:
        return table[self.name(term)].astype(float)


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


def rows_of(table: Table, which: Array) -> Table:
    return {name: column[which] for name, column in table.items()}


def in_order(table: Table, *keys: str) -> Table:
    """Engines return groups in any order, and rounding would follow it."""
    return rows_of(table, np.lexsort([table[key] for key in reversed(keys)]))
