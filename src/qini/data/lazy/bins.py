"""Bins that stand in for tie groups.

The first are 128 to each doubling, which needs no knowledge of the values. Each later pass cuts a bin
evenly between its own least and greatest value, and gives those two a bin each. So scale, offset and
outliers do not matter, and a bin whose ends are equal is a true tie group.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Floats, Ints, Mask, Vector
from qini.core.errors import InputError
from qini.data.lazy.engine import Engine, Frame, Table
from qini.data.lazy.sums import Term, Terms, as_number, in_order, select_rows, stacked

FEW = 4096  # with fewer distinct values than this, each gets its own bin
MAX_SLOTS = 5_000_000

_KEYS_OF_A_COLUMN = 1 << 20
_MAX_ROUNDS = 8


def rough_key(value: Expr) -> Expr:
    size = ((value.abs() + 1e-300).log(2) * 128 + 130_000).floor()
    return size * (as_number(value > 0) - as_number(value < 0))


@dataclass(frozen=True)
class KeyBins:
    """The bins of one key, rising."""

    key: Ints
    low: Floats
    high: Floats
    count: Floats
    share: Floats

    @classmethod
    def of(cls, cells: Table, weight: Floats) -> "KeyBins":
        """From cells in order of key."""
        key, starts = np.unique(cells["key"], return_index=True)
        low = np.minimum.reduceat(cells["low_entry"].astype(float), starts)
        high = np.maximum.reduceat(cells["high_entry"].astype(float), starts)
        count, weight = (np.add.reduceat(sums, starts) for sums in (cells["count"].astype(float), weight))
        return cls(key.astype(np.int64), low, high, count, weight / weight.sum())

    @property
    def is_mixed(self) -> Mask:
        return self.low < self.high

    def are_fine(self) -> bool:
        too_large = self.share > np.clip(self._from_an_end() / 10, 1e-4, 1e-3)
        return not (self.is_mixed & (too_large | (len(self.key) < FEW))).any()

    def parts(self, cuts: Floats, is_rough: bool) -> Floats:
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

    def _from_an_end(self) -> Floats:
        through = self.share.cumsum()
        return np.minimum(through - self.share, 1 - through)


@dataclass(frozen=True)
class Binning:
    """The rounds of cutting that lead from a value to its bin's key."""

    engine: Engine
    rounds: tuple[Table, ...] = ()

    def keyed(self, frame: Frame, value: Expr, place: Expr | int, name: str) -> Frame:
        """With the key in column `name`. `place` is the column's among the profile's keys."""
        frame = frame.with_columns((rough_key(value) + place * _KEYS_OF_A_COLUMN).cast(nw.Int64).alias(name))
        for cuts in self.rounds:
            used = cuts if isinstance(place, Expr) else select_rows(cuts, cuts["of"] == place)
            table = {name if column == "key" else column: used[column] for column in used if column != "of"}
            part = ((value - nw.col("low")) / nw.col("width") * nw.col("parts")).ceil()
            key = nw.col("first") + part + as_number(value >= nw.col("high"))
            joined = frame.join(self.engine.table(table), on=name, how="left")
            frame = joined.with_columns(key.cast(nw.Int64).alias(name)).select(*frame.collect_schema())
        return frame

    def finer(self, columns: dict[int, KeyBins], cuts: Floats) -> "Binning":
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
class Request:
    rows: Frame
    count: int  # The profile found this many.
    keys: dict[int, Expr]  # These are by their places in the profile.
    divisions: Terms  # These are codes from 0, by which each bin is divided.
    terms: Terms
    weight: Term
    cuts: Floats  # Bins are finest where these top shares run out.


class Slots:
    """The sums of one key's bins, each divided by every code."""

    def __init__(self, name: str, table: Table, request: Request, ranges: list[int]) -> None:
        """The rows hold their slot's number in the column `name`. Each code is below its range."""
        self.name, self._table, self._request = name, table, request
        self.low, self.high = table["low_entry"].astype(float), table["high_entry"].astype(float)
        self.bins = KeyBins.of(table, request.terms.read(table, request.weight))
        self.bin, self.everywhere = self.bins.key.searchsorted(table["key"]), np.arange(len(self.low))
        self.numbers = _slot_number(table["key"], map(table.__getitem__, request.divisions.columns), ranges)
        self.domain = nw.lit(0)  # This is the column that tells a row's domain, once some are asked for.
        self._sums: dict[str, Floats] = {}

    def read(self, term: Term) -> Floats:
        if (name := self._request.terms.summed_as(term)) not in self._sums:
            self._sums[name] = self._table[name].astype(float)
        return self._sums[name]

    def codes(self, code: Expr) -> Ints:
        return self._table[self._request.divisions.summed_as(code)].astype(np.int64)

    def members_by(self, code: Expr) -> list[Ints]:
        """Return the slots of each domain."""
        self.domain, codes = code, self.codes(code)
        return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def sum_by_slot(engine: Engine, rough: Table, request: Request) -> tuple[Frame, dict[int, Slots]]:
    """Sum for all the keys in one pass, and again only while some bin is too coarse.

    Also return the rows, with their slot's number for each key.
    """
    rough = in_order(rough, "key")
    rough["key"] = rough["key"] + rough["place"] * _KEYS_OF_A_COLUMN
    tables = {place: select_rows(rough, rough["place"] == place) for place in request.keys}
    bins = {place: KeyBins.of(table, table["count"].astype(float)) for place, table in tables.items()}
    codes = {name: code.cast(nw.Int64) for name, code in request.divisions.columns.items()}
    binning, rows = Binning(engine), request.rows.with_columns(**codes) if codes else request.rows
    for _ in range(_MAX_ROUNDS):
        binning = binning.finer(bins, request.cuts)
        table = _sum(binning, rows, request)
        ranges = [int(table[name].max()) + 1 for name in codes]
        if len(table["key"]) == MAX_SLOTS or math.prod(ranges) * int(np.abs(table["key"]).max() + 1) >= 2**63:
            raise InputError(
                f"The groups and their bins come to over {MAX_SLOTS:,} sums. Merge the groups into fewer, or "
                "measure some at a time."
            )
        if table["count"].sum() != request.count * len(request.keys):
            raise changed()
        slots = {
            place: Slots(f"slot{place}", select_rows(table, table["place"] == place), request, ranges)
            for place in request.keys
        }
        bins = {place: found.bins for place, found in slots.items()}
        if all(found.are_fine() for found in bins.values()):
            break
    for place, key in request.keys.items():
        name = slots[place].name
        rows = binning.keyed(rows, key, place, name)
        rows = rows.with_columns(_slot_number(nw.col(name), map(nw.col, codes), ranges).alias(name))
    return rows, slots


def changed() -> InputError:
    return InputError(
        "data gave other rows when it was read again, as a random sample or a changing table does. "
        "Write it to a table or file first."
    )


def _slot_number(key: Vector, codes: Iterable[Vector], ranges: list[int]) -> Vector:
    for code, size in zip(codes, ranges, strict=True):
        key = key * size + code
    return key


def _sum(binning: Binning, rows: Frame, request: Request) -> Table:
    terms, entry, codes = request.terms, nw.col("entry"), list(request.divisions.columns)
    long = stacked(terms.added_to(rows), request.keys, [*codes, *terms.columns])
    query = (
        binning.keyed(long, entry, nw.col("place"), "key")
        .group_by("place", "key", *codes)
        .agg(*terms.sums(), entry.min().alias("low_entry"), entry.max().alias("high_entry"))
    )
    table = binning.engine.fetch(query.head(MAX_SLOTS))
    if not len(table["key"]) or any(column.dtype == object for column in table.values()):
        raise changed()
    return in_order(table, "key", *codes)
