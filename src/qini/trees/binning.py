"""Each feature is cut once into a few bins. Trees see only the bins."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from qini.core.arrays import BLOCK, Floats, Mask, in_threads
from qini.data.cells import MISSING_WORDS, YES_NO, YES_NO_PAIRS, Label, as_label, as_name
from qini.data.columns import Column
from qini.data.dates import days_of, is_date
from qini.data.features import FeatureTable
from qini.data.options import check_whole
from qini.data.roles import find_columns
from qini.trees.compiled import compiled
from qini.uplift.shift import percentiles, percentiles_from_inner, refuse_shift

Bins = NDArray[np.uint8]

MISSING = 0  # This is the first bin of every feature.
OTHER = 1  # This bin holds rare and new categories.
MAX_BINS = 64  # A split holds one bit for each.

_QUANTILES = 32
_MIN_ROWS_IN_CATEGORY = 10
_MAX_NUMBERED_CATEGORIES = 20
# Stored models whose categories are matched by value took just these for missing.
_MISSING_BY_VALUE = {"", "nan", "na", "<na>", "nat", "n/a", "#n/a", "null"}


@dataclass(frozen=True)
class Feature:
    """Of numbers, bin b holds those above `edges[b - 2]` and at most `edges[b - 1]`."""

    name: str
    edges: list[float] | None
    categories: list[str] | None  # They take the bins from 2 on.
    flag_words: list[str] | None  # If it held only 0 and 1, this is how they were written.
    rows_missing: int
    rows_pooled: int  # These are the rows of rare categories.
    is_date: bool = False  # Its numbers are days since the start of 1970.
    # This is how a cell finds its category. By "value", 1.10 is 1.1 and NA is missing. By "text" neither is
    # so. By "text or code" it is the same, but a code that lost its zeros still finds 007.
    matched_by: Literal["value", "text", "text or code"] = "value"
    percentiles: list[float] | None = None  # They show a later change of unit.

    @property
    def bins(self) -> int:
        return 2 + len(self.edges or self.categories or ())

    @classmethod
    def of(cls, name: str, column: Column, is_category: bool) -> "Feature":
        if is_category or _is_all_labelled(column):
            return cls._of_categories(name, column)
        column = column if column.items is None else column.coded()
        words = column.words()
        is_dated = any(words) and _holds_dates(column, words)
        if any(words) and not is_dated:
            _refuse_slips(column, np.array(words), "numbers")
            return cls._of_categories(name, column)
        ordered = np.sort(_days_or_nan(column) if is_dated else _numbers_or_nan(column))
        known = ordered[: np.searchsorted(ordered, np.nan)]
        is_flag = len(known) > 0 and not is_dated and Column(name, known).as_flags() is not None
        flag_words = _flag_words(column) if is_flag else None
        feature = cls(name, _edges(known), None, flag_words, len(ordered) - len(known), 0, is_dated)
        return replace(feature, percentiles=percentiles(known)) if len(known) else feature

    @classmethod
    def _of_categories(cls, name: str, column: Column) -> "Feature":
        column = column.by_value_labels().coded()
        counts: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        for spelling, count in zip(column.names, np.bincount(column.values).tolist(), strict=True):
            if isinstance(spelling, str):
                counts[text := _text(spelling)] += count
                spellings[text] = min(spelling, spellings.get(text, spelling))
        commonest = sorted(counts, key=lambda text: (-counts[text], text))[: MAX_BINS - 2]
        kept = {text for text in commonest if counts[text] >= _MIN_ROWS_IN_CATEGORY}
        pooled = sum(counts[text] for text in counts.keys() - kept - MISSING_WORDS)
        missing = len(column) - pooled - sum(counts[text] for text in kept)
        names = sorted((spellings[text] for text in kept), key=str.casefold)
        codes_differ = len(set(map(_code, counts))) == len(counts)
        return cls(
            name, None, names, None, missing, pooled, False, "text or code" if codes_differ else "text"
        )

    def numbers(self, column: Column) -> Floats:
        """Return finite numbers, or NaN where they are missing."""
        return _days_or_nan(column) if self.is_date else _numbers_or_nan(column)

    def refuse_shift(self, column: Column) -> None:
        """Refuse numbers on another scale than the training rows'."""
        known = self.percentiles or (self.edges and percentiles_from_inner(self.edges))
        if known:
            refuse_shift(column.name, self.numbers(column), known)

    def cut(self, column: Column) -> Bins:
        """Return each row's bin."""
        if self.categories is None:
            return _bins_of_numbers(self.numbers(column), np.array(self.edges, float))
        column = column.by_value_labels().coded()
        items, places = column.items or [], list(enumerate(self.categories, start=2))
        if self.matched_by == "value":
            by_value = {_value(name): place for place, name in places}
            bins = [by_value.get(label, OTHER) if label == label else MISSING for label in map(_value, items)]
            return np.array(bins, np.uint8).take(column.values)
        by_text = {_text(name): place for place, name in places}
        by_code = {_code(text): place for text, place in by_text.items() if self.matched_by != "text"}

        def bin_of(name: Label) -> int:
            if not isinstance(name, str):
                return MISSING
            text = _text(name)
            return by_text.get(text, MISSING if text in MISSING_WORDS else by_code.get(_code(text), OTHER))

        return np.array([bin_of(as_name(item)) for item in items], np.uint8).take(column.values)


@dataclass(frozen=True)
class Binning:
    features: list[Feature]
    by_name: bool  # Features that came with names are found again by them.

    @classmethod
    def learn(
        cls, table: FeatureTable, used: Mask | None, categorical: object, threads: int
    ) -> tuple["Binning", Bins]:
        """Learn the bins from the used rows. Also return those rows' bins, as (feature, row)."""
        categories = _category_places(table, categorical)
        bins = np.empty((len(table.names), table.rows if used is None else used.sum()), np.uint8)

        def learn_one(place: int) -> Feature:
            column = table.column(place) if used is None else table.column(place).take(used)
            feature = Feature.of(table.names[place], column, place in categories)
            bins[place] = feature.cut(column)
            return feature

        features = list(in_threads(learn_one, range(len(bins)), _threads_for(table, threads)))
        return cls(features, table.is_named), bins

    def places_in(self, table: FeatureTable) -> list[int]:
        return table.places_of([feature.name for feature in self.features], by_name=self.by_name)

    def cut(self, table: FeatureTable, threads: int) -> Bins:
        """Return the bins as (row, feature)."""
        places = self.places_in(table)
        if not table.rows:
            return np.empty((0, len(places)), np.uint8)
        pairs = zip(self.features, places, strict=True)
        cuts = in_threads(
            lambda pair: pair[0].cut(table.column(pair[1])), pairs, _threads_for(table, threads)
        )
        return np.column_stack(list(cuts))


def _category_places(table: FeatureTable, categorical: object) -> set[int]:
    """Return the places of the columns typed as categories, and of those given by name or position."""
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        categorical = [] if categorical is None else [categorical]
    return table.typed_as_categories | {
        find_columns([given], table.names, "X")[0]
        if isinstance(given, str)
        else check_whole("A position in categorical", given, 0, len(table.names) - 1)
        for given in categorical
    }


def _text(name: str) -> str:
    """Return the same text whatever a category's case, spacing or form of Unicode."""
    return " ".join(normalize("NFKC", name).split()).casefold()


def _code(text: str) -> Label:
    """Return the same label for all the ways in which programs write a whole number or a flag."""
    label = as_label(text)
    return label if not isinstance(label, str) and label % 1 == 0 else text


def _value(item: object) -> Label:
    """This must never change, or stored models would score otherwise."""
    text = _text(item) if isinstance(item, str) else str(item).strip().casefold()
    if item is None or text in _MISSING_BY_VALUE:
        return math.nan
    if text in ("true", "yes", "false", "no"):
        return int(text in ("true", "yes"))
    try:
        return int(text) if text.lstrip("-").isdecimal() and len(text) < 20 else float(text)
    except ValueError:
        return text


def _flag_words(column: Column) -> list[str]:
    written = {str(item).strip().casefold(): str(item).strip() for item in column.items or ()}
    if written.keys() & {"yes", "no"}:
        return ["no", "yes"]
    if written.keys() & YES_NO.keys() or column.values.dtype == bool:
        return ["false", "true"]
    pairs = ([written[no], written[yes]] for yes, no in YES_NO_PAIRS if {yes, no} <= written.keys())
    return next(pairs, ["0", "1"])


def _threads_for(table: FeatureTable, threads: int) -> int:
    """Short columns do not repay them, and each holds copies of a long one."""
    return 1 if table.rows < BLOCK else min(threads, 4)


def _is_all_labelled(column: Column) -> bool:
    """Return whether a statistics package has a name for each of its numbers, which are then codes."""
    names = column.origin.value_labels
    return names is not None and all(code in names or code != code for code in column.coded().items or ())


def _holds_dates(column: Column, words: list[bool]) -> bool:
    items = column.items or []
    if not any(map(is_date, islice(compress(items, words), _MAX_NUMBERED_CATEGORIES))):
        return False
    is_slip = np.array(
        [label == label and not is_date(item) for item, label in zip(items, column.labels, strict=True)]
    )
    if is_slip.any():
        _refuse_slips(column, is_slip, "dates")
    return not is_slip.any()


def _refuse_slips(column: Column, is_slip: Mask, others: str) -> None:
    """Text makes a feature one of categories, unless it is a few slips among many numbers or dates."""
    if len(is_slip) - is_slip.sum() > max(_MAX_NUMBERED_CATEGORIES, is_slip.sum()):
        rows = is_slip[column.values]
        raise column.error(
            rows,
            f"text such as {column.entries()[rows.argmax()]!r} among its {others}",
            "Leave unknown ones empty, or name it in categorical= (--category)",
        )


def _days_or_nan(column: Column) -> Floats:
    column = column.coded()
    days = np.array(days_of(column.name, column.items or [], column.origin.dates)).take(column.values)
    missing = column.missing()
    if (rows := np.isnan(days) if missing is None else np.isnan(days) & ~missing).any():
        found = f"{column.entries(rows)[0]!r}, which is no date,"
        raise column.error(rows, found, "Write dates such as 2024-01-31, and leave unknown ones empty")
    return days


def _numbers_or_nan(column: Column) -> Floats:
    missing = column.missing()
    if missing is None:
        return column.numbers().values.astype(float, copy=False)
    values = np.full(len(column), np.nan)
    if not missing.all():
        values[~missing] = column.take(~missing).numbers().values
    return values


def _edges(ordered: Floats) -> list[float]:
    """Return round numbers near the quantiles, so that rules are easy to read. Equal values share a bin."""
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    slack = 0
    if len(starts) > MAX_BINS - 2:
        wanted = np.arange(1, _QUANTILES) * len(ordered) / _QUANTILES
        after = np.searchsorted(starts, np.ceil(wanted).astype(int)).clip(1, len(starts) - 1)
        starts = starts[after - (wanted - starts[after - 1] < starts[after] - wanted)]
        slack = len(ordered) // (8 * _QUANTILES)
    lows, highs = ordered[starts - 1], ordered[np.minimum(starts + slack, len(ordered) - 1)]
    edges = list(map(_round_between, lows.tolist(), highs.tolist()))
    if (lows == np.floor(lows)).all() and (ordered == np.floor(ordered)).all():
        edges = [float(math.floor(edge)) for edge in edges]
    return sorted(set(edges))


def _round_between(low: float, high: float) -> float:
    """Return a number clear of both, so that a value saved with fewer digits stays on its side."""
    half_gap = high / 2 - low / 2
    if half_gap < 1e-300:
        return low
    edge = round(low + half_gap, -math.floor(math.log10(half_gap)))
    return edge if low <= edge < high else low


@compiled
def _bins_of_numbers(values: Floats, edges: Floats) -> Bins:
    # Counting needs no branch, and is several times quicker than a binary search.
    bins = np.empty(len(values), np.uint8)
    for row, value in enumerate(values):
        below = 1
        for place in range(len(edges)):
            below += value > edges[place]
        bins[row] = below if value == value else MISSING
    return bins
