"""Bins that stand in for tie groups.

The first are 128 to each doubling, which needs no knowledge of the values. Each later pass cuts a bin
evenly between its own least and greatest value, and gives those two a bin each. So scale, offset and
outliers do not matter, and a bin whose ends are equal is a true tie group.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.engines.engine import Engine, Frame, Table
from qini.data.engines.sums import Term, Terms, as_number, in_order, rows_of, stacked

FEW = 4096  # with fewer distinct values than this, each gets its own bin
MOST_CELLS = 5_000_000

_KEYS_OF_A_COLUMN = 1 << 20
_MOST_ROUNDS = 8
_NO_CUTS = np.empty(0)


def rough_key(value: Expr) -> Expr:
    size = ((value.abs() + 1e-300).log(2) * 128 + 130_000).floor()
    return size * (as_number(value > 0) - as_number(value < 0))


@dataclass(frozen=True)
class Bins:
    """Of one column, rising."""

    key: Array
    low: Array
    high: Array
    count: Array
    share: Array

    @classmethod
    def of(cls, cells: Table, weight: Array) -> "Bins":
        """From cells in order of key."""
        key, starts = np.unique(cells["key"], return_index=True)
        low = np.minimum.reduceat(cells["low_entry"].astype(float), starts)
        high = np.maximum.reduceat(cells["high_entry"].astype(float), starts)
        count, weight = (np.add.reduceat(sums, starts) for sums in (cells["count"].astype(float), weight))
        return cls(key.astype(np.int64), low, high, count, weight / weight.sum())

    @property
    def is_mixed(self) -> Array:
        return self.low < self.high

    def are_fine(self) -> bool:
        too_large = self.share > np.clip(self._from_an_end() / 10, 1e-4, 1e-3)
        return not (self.is_mixed & (too_large | (len(self.key) < FEW))).any()

    def parts(self, cuts: Array, is_rough: bool) -> Array:
        """Into how many to cut each: finely near the ends, and where the top shares `cuts` run out."""
        # A trend within bins errs by their squared size, which must shrink as the standard error does.
        usual = 1 / max(FEW, 32 * self.count.sum() ** 0.25)
        wanted = np.clip(self._from_an_end() / 150, 1e-6, usual)
        at_cut = np.searchsorted(self.share.cumsum(), 1 - cuts).clip(0, len(wanted) - 1)
        np.minimum.at(wanted, at_cut, 5e-5 * cuts)
        parts = np.minimum(np.ceil(self.share / wanted), np.maximum(2048, 32_768 * self.share).round())
        if is_rough:  # even where rows are rare, since an entropy feels a bin's width
            parts = np.maximum(parts, 4)
        elif len(self.key) < FEW:
            parts = np.maximum(parts, 4 * FEW // max(int(self.is_mixed.sum()), 4))
        # An empty bin costs nothing, so a few rows may as well be told apart.
        return np.where(self.count <= parts, 1 << 24, parts) * (self.is_mixed & (parts >= 4))

    def order_error(self, squares: Array) -> float:
        """How far the order within bins can move a curve's area.

        `squares` are each bin's sums of its rows' squared steps in height, over the squared weight. A
        row may lie anywhere in its bin, which gives four standard deviations, and the steps may drift.
        """
        share = self.share * self.is_mixed
        drift = share**2 @ np.sqrt(squares * self.count)
        return float(4 * np.sqrt(share**2 @ squares / 12) + drift)

    def lead_error(self) -> float:
        """The most that the bins hide of the column's own half mean difference."""
        return float(self.share**2 @ (self.high - self.low) / 4)

    def _from_an_end(self) -> Array:
        through = self.share.cumsum()
        return np.minimum(through - self.share, 1 - through)


@dataclass(frozen=True)
class Binning:
    """The rounds of cutting that lead from a value to its bin's key."""

    engine: Engine
    rounds: tuple[Table, ...] = ()

    def keyed(self, frame: Frame, value: Expr, place: Expr | int, name: str) -> Frame:
        """With the key in column `name`. `place` is the column's among those of the census."""
        frame = frame.with_columns((rough_key(value) + place * _KEYS_OF_A_COLUMN).cast(nw.Int64).alias(name))
        for cuts in self.rounds:
            own = cuts if isinstance(place, Expr) else rows_of(cuts, cuts["of"] == place)
            table = {name if column == "key" else column: own[column] for column in own if column != "of"}
            part = ((value - nw.col("low")) / nw.col("width") * nw.col("parts")).ceil()
            key = nw.col("first") + part + as_number(value >= nw.col("high"))
            joined = frame.join(self.engine.table(table), on=name, how="left")
            frame = joined.with_columns(key.cast(nw.Int64).alias(name)).select(*frame.collect_schema())
        return frame

    def finer(self, columns: dict[int, Bins], cuts: Array) -> "Binning":
        each = [
            (np.full(len(bins.key), place), bins.key, bins.low, bins.high, bins.parts(cuts, not self.rounds))
            for place, bins in columns.items()
        ]
        place, key, low, high, parts = map(np.concatenate, zip(*each, strict=True))
        if not parts.any():
            return self
        table = {"of": place, "key": key, "low": low, "parts": parts, "first": (parts + 3).cumsum() - parts}
        table |= {"width": np.where(parts, high - low, 1), "high": np.where(parts, high, np.inf)}
        return replace(self, rounds=(*self.rounds, table))


@dataclass(frozen=True)
class Tallied:
    """One column's cells: its bins, divided by any other keys."""

    bins: Bins
    cells: Table
    bin: Array  # of each cell


@dataclass(frozen=True)
class Request:
    rows: Frame
    count: int  # of them, by the census
    columns: dict[int, Expr]  # to rank by, at their places in the census
    keys: Sequence[str]  # other columns, of whole numbers, to group by
    terms: Terms
    weight: Term


def tally(
    engine: Engine, rough: Table, request: Request, cuts: Array = _NO_CUTS
) -> tuple[Frame, dict[int, Tallied]]:
    """Sums by bin, in one pass for all columns; again only while some bin is too coarse.

    Also the rows, with the key of each column's bin in `key<place>`.
    """
    rough = in_order(rough, "key")
    rough["key"] = rough["key"] + rough["place"] * _KEYS_OF_A_COLUMN
    each = {place: rows_of(rough, rough["place"] == place) for place in request.columns}
    bins = {place: Bins.of(cells, cells["count"].astype(float)) for place, cells in each.items()}
    binning = Binning(engine)
    for _ in range(_MOST_ROUNDS):
        binning = binning.finer(bins, cuts)
        tallied = _tally(binning, request)
        bins = {place: own.bins for place, own in tallied.items()}
        if all(own.are_fine() for own in bins.values()):
            break
    rows = request.rows
    for place, column in request.columns.items():
        rows = binning.keyed(rows, column, place, f"key{place}")
    return rows, tallied


def changed() -> InputError:
    return InputError(
        "data gave other rows when it was read again, as a random sample or a changing table does. "
        "Write it to a table or file first."
    )


def _tally(binning: Binning, request: Request) -> dict[int, Tallied]:
    terms, entry, places = request.terms, nw.col("entry"), list(request.columns)
    terms.name(request.weight)
    long = stacked(terms.added_to(request.rows), request.columns, [*request.keys, *terms.columns])
    query = (
        binning.keyed(long, entry, nw.col("place"), "key")
        .group_by("place", "key", *request.keys)
        .agg(*terms.sums(), entry.min().alias("low_entry"), entry.max().alias("high_entry"))
    )
    table = binning.engine.fetch(query.head(MOST_CELLS))
    if len(table["key"]) == MOST_CELLS:
        raise InputError(
            f"The groups and their bins come to over {MOST_CELLS:,} sums. Merge the groups into fewer, or "
            "measure some at a time."
        )
    if any(column.dtype == object for column in table.values()):
        raise changed()
    if table["count"].sum() != request.count * len(places):
        raise changed()
    table, tallied = in_order(table, "key", *request.keys), {}
    for place in places:
        cells = rows_of(table, table["place"] == place)
        bins = Bins.of(cells, terms.read(cells, request.weight))
        tallied[place] = Tallied(bins, cells, np.searchsorted(bins.key, cells["key"]))
    return tallied
