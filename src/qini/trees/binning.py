"""Each feature cut once into a few bins. Trees see only the bins."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np

from qini.core.arrays import BLOCK, Array
from qini.core.threads import in_threads
from qini.data.columns import Column, Label, as_label
from qini.data.features import FeatureTable
from qini.trees.compiled import compiled

MISSING = 0  # the first bin of every feature
OTHER = 1  # the bin of rare and new categories
MOST_BINS = 64  # a split holds one bit for each

_QUANTILES = 32
_FEWEST_IN_CATEGORY = 10
_MOST_NUMBERED_CATEGORIES = 20


@dataclass(frozen=True)
class Feature:
    """Of numbers, bin b holds those above `edges[b - 2]` and at most `edges[b - 1]`."""

    name: str
    edges: list[float] | None
    categories: list[str] | None  # from bin 2 on
    flag_words: list[str] | None  # if it held only 0 and 1: how they were written
    rows_missing: int
    rows_pooled: int  # of rare categories

    @property
    def bins(self) -> int:
        return 2 + len(self.edges or self.categories or ())

    @classmethod
    def of(cls, name: str, column: Column, is_category: bool) -> "Feature":
        if is_category or _holds_categories(column):
            return cls._of_categories(name, column.coded())
        ordered = np.sort(numbers_or_nan(column))
        known = ordered[: np.searchsorted(ordered, np.nan)]
        is_flag = len(known) > 0 and replace(column, values=known, items=None).as_flags() is not None
        words = _flag_words(column) if is_flag else None
        return cls(name, _edges(known), None, words, len(ordered) - len(known), 0)

    @classmethod
    def _of_categories(cls, name: str, column: Column) -> "Feature":
        counts: Counter[Label] = Counter()
        spellings: dict[Label, str] = {}
        for item, count in zip(column.items or (), np.bincount(column.values).tolist(), strict=True):
            if (label := _kind(item)) == label:
                counts[label] += count
                spelling = str(int(item) if isinstance(item, float) and item.is_integer() else item).strip()
                spellings[label] = min(spelling, spellings.get(label, spelling))
        commonest = sorted(counts, key=lambda label: (-counts[label], str(label)))[: MOST_BINS - 2]
        kept = [label for label in commonest if counts[label] >= _FEWEST_IN_CATEGORY]
        pooled = counts.total() - sum(counts[label] for label in kept)
        names = sorted((spellings[label] for label in kept), key=str.casefold)
        return cls(name, None, names, None, len(column) - counts.total(), pooled)

    def cut(self, column: Column) -> Array:
        """Each row's bin."""
        if self.categories is None:
            return _bins_of_numbers(numbers_or_nan(column), np.array(self.edges, float))
        column = column.coded()
        known = {_kind(name): place for place, name in enumerate(self.categories, start=2)}
        bins = [
            known.get(label, OTHER) if label == label else MISSING for label in map(_kind, column.items or ())
        ]
        return np.array(bins, np.uint8).take(column.values)


@dataclass(frozen=True)
class Binning:
    features: list[Feature]
    by_name: bool  # whether the features came with names, by which to find them again

    @classmethod
    def learn(
        cls, table: FeatureTable, used: Array | None, categories: set[int], threads: int
    ) -> tuple["Binning", Array]:
        """From the rows of the mask `used`, with their bins as (feature, row)."""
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

    def cut(self, table: FeatureTable, threads: int) -> Array:
        """Bins as (row, feature)."""
        places = self.places_in(table)
        if not table.rows:
            return np.empty((0, len(places)), np.uint8)
        pairs = zip(self.features, places, strict=True)
        cuts = in_threads(
            lambda pair: pair[0].cut(table.column(pair[1])), pairs, _threads_for(table, threads)
        )
        return np.column_stack(list(cuts))


def _kind(item: object) -> Label:
    """One for all the ways in which programs write a category."""
    return as_label(" ".join(normalize("NFKC", item).split()) if isinstance(item, str) else item)


def _flag_words(column: Column) -> list[str]:
    words = {str(item).strip().casefold() for item in column.items or ()}
    if words & {"yes", "no"}:
        return ["no", "yes"]
    return ["false", "true"] if words & {"true", "false"} or column.values.dtype == bool else ["0", "1"]


def _threads_for(table: FeatureTable, threads: int) -> int:
    """Short columns do not repay them, and each holds copies of a long one."""
    return 1 if table.rows < BLOCK else min(threads, 4)


def _holds_categories(column: Column) -> bool:
    """Text does, unless it is numbers with a few slips."""
    if not any(isinstance(label, str) for label in column.labels):
        return False
    column = column.coded()
    is_text = np.array([isinstance(label, str) for label in column.labels])
    if len(is_text) - is_text.sum() > max(_MOST_NUMBERED_CATEGORIES, is_text.sum()):
        text = is_text[column.values]
        raise column.error(
            text,
            f"text such as {column.entries(text)[0]!r} among its numbers",
            "Write plain numbers and leave unknown ones empty, or name it in categorical= (--category)",
        )
    return bool(is_text.any())


def numbers_or_nan(column: Column) -> Array:
    """Finite, or NaN where missing."""
    missing = column.missing()
    if missing is None:
        return column.numbers().values.astype(float, copy=False)
    values = np.full(len(column), np.nan)
    if not missing.all():
        values[~missing] = column.take(~missing).numbers().values
    return values


def _edges(ordered: Array) -> list[float]:
    """Round numbers near the quantiles, so that rules are easy to read. Equal values share a bin."""
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    slack = 0
    if len(starts) > MOST_BINS - 2:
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
    """Clear of both, so that a value saved with fewer digits stays on its side."""
    half_gap = high / 2 - low / 2
    if half_gap < 1e-300:
        return low
    edge = round(low + half_gap, -math.floor(math.log10(half_gap)))
    return edge if low <= edge < high else low


@compiled
def _bins_of_numbers(values: Array, edges: Array) -> Array:
    # Counting needs no branch, and is several times quicker than a binary search.
    bins = np.empty(len(values), np.uint8)
    for row, value in enumerate(values):
        below = 1
        for place in range(len(edges)):
            below += value > edges[place]
        bins[row] = below if value == value else MISSING
    return bins
