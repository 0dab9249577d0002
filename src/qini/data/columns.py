"""One column of the user's input, as numbers or as labels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import nsmallest
from typing import Any

import numpy as np

from qini.core.arrays import Array, extent
from qini.core.errors import InputError
from qini.core.sort import ends_of_ties, number_values
from qini.data.reading import read_column

# As pandas, R, SQL and spreadsheets write a missing value. "none" is left out: it often names an arm.
MISSING_WORDS = {"", "nan", "na", "<na>", "nat", "n/a", "#n/a", "null"}
YES_NO = {"true": 1, "false": 0, "yes": 1, "no": 0}
_READY = set(map(np.dtype, (bool, int, float, np.int32, np.float32)))

Label = str | int | float


def as_label(item: object) -> Label:
    """A number if it reads as one, NaN if it is missing, else text without case or padding."""
    text = str(item).strip().casefold()
    if item is None or text in MISSING_WORDS:
        return math.nan
    if text in YES_NO:
        return YES_NO[text]
    try:
        return int(text) if text.lstrip("-").isdecimal() and len(text) < 20 else float(text)
    except ValueError:
        return text


def show_labels(spellings: dict[Label, Any]) -> str:
    first = nsmallest(6, map(repr, spellings.values()), key=_numbers_first)
    return ", ".join(first + ["..."] * (len(spellings) > 6))


def _as_name(item: object) -> Label:
    if isinstance(item, str):
        return item.strip() or math.nan
    label = as_label(item)
    return label if label != label else str(item).removesuffix(".0")


def _numbers_first(name: str) -> tuple[float, str]:
    label = as_label(name)
    return (label if not isinstance(label, str) and label == label else math.inf), name


@dataclass(frozen=True)
class Column:
    name: str  # as errors call it
    values: Array  # numbers, or else places in `items`
    items: list[Any] | None = None  # the distinct entries of a column that is not numeric
    source_rows: Array | None = None  # where each row stood before some were left out
    index: Any = None  # of a pandas column
    verbatim: bool = False  # whether text is to be taken as it stands, but for padding
    counts: Array | None = None  # how many rows in an engine each entry stands for

    @classmethod
    def of(cls, name: str, given: Any, *, verbatim: bool = False) -> "Column":
        if type(given) is np.ndarray and given.ndim == 1 and given.dtype in _READY:
            return cls(name, np.ascontiguousarray(given))  # `read_column` would show on a short array
        index = given.index if hasattr(given, "iloc") else None
        try:
            values, items = read_column(given)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be one column of numbers or labels: {error}.") from None
        return cls(name, values, items, index=index, verbatim=verbatim and items is not None)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> list[Label]:
        if self.verbatim and self.items and set(map(type, self.items)) == {str}:
            return [item.strip() or math.nan for item in self.items]  # there may be one for each row
        return list(map(_as_name if self.verbatim else as_label, self.items or ()))

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and greatest number; NaN if any is missing."""
        least, most = extent(self.values)
        return float(least), float(most)

    def take(self, keep: Array) -> "Column":
        source_rows = np.flatnonzero(keep) if self.source_rows is None else self.source_rows[keep]
        counts = None if self.counts is None else self.counts[keep]
        return replace(self, values=self.values[keep], source_rows=source_rows, counts=counts)

    def standing_for(self, counts: Array) -> "Column":
        return replace(self, counts=counts)

    def count(self, rows: Array | None = None) -> int:
        """Of all rows, or of those under a mask."""
        if self.counts is not None:
            return int((self.counts if rows is None else self.counts[rows]).sum())
        return len(self) if rows is None else int(np.count_nonzero(rows))

    def missing(self) -> Array | None:
        """A mask of the missing values, or None if there are none."""
        if self.items is not None:
            lacking = [label != label for label in self.labels]
            return mask if any(lacking) and (mask := np.array(lacking)[self.values]).any() else None
        return np.isnan(self.values) if self.values.dtype.kind == "f" and math.isnan(self.extent[0]) else None

    def coded(self) -> "Column":
        """The same column, held as places in a list of its distinct entries, all of which occur."""
        if self.items is not None and self.source_rows is None:
            return self
        distinct, places = number_values(self.values)
        items = distinct.tolist() if self.items is None else [self.items[place] for place in distinct]
        return replace(self, values=places, items=items)

    def entries(self, rows: Array | slice = slice(None)) -> Array:
        """As they were given."""
        values = self.values[rows]
        return values if self.items is None else np.fromiter(self.items, object, len(self.items)).take(values)

    def spellings(self) -> dict[Label, Any]:
        """Of a coded column: each label, as it was written."""
        return dict(zip(self.labels, self.items or (), strict=True))

    def rows_labelled(self, *wanted: Label) -> Array:
        """Of a coded column: a mask."""
        marks = [label in wanted for label in self.labels]
        return (
            self.values == marks.index(True) if marks.count(True) == 1 else np.array(marks).take(self.values)
        )

    def categories(self) -> tuple[list[str], Array]:
        """The distinct labels in order, as text, and each row's place among them."""
        column = self.coded()
        if self.items is None:
            return [str(item).removesuffix(".0") for item in column.items or ()], column.values
        names = sorted(set(map(str, column.labels)), key=_numbers_first)
        places = {name: place for place, name in enumerate(names)}
        return names, np.array([places[str(label)] for label in column.labels]).take(column.values)

    def codes(self) -> Array:
        """A number for each distinct label, from 0 without gaps, that does not depend on row order."""
        if self.items is None:
            return number_values(self.values)[1]
        # No dict of names: there may be one for each row, and hashing them all is slower.
        names = np.array(list(map(str, self.labels)), object)
        order = np.array(sorted(range(len(names)), key=names.tolist().__getitem__))
        places = np.empty(len(names), np.intp)
        places[order[::-1]] = np.cumsum(ends_of_ties(names[order])[::-1])
        return number_values(-places.take(self.values))[1]

    def has_repeats(self) -> bool:
        """Of a column that no row has left."""
        return len(number_values(self.values)[0] if self.items is None else set(self.labels)) < len(self)

    def numbers(self) -> "Column":
        """The same column as finite numbers. Missing values have been dealt with."""
        if self.items is not None:
            column = self.coded()
            if any(are_text := [isinstance(label, str) for label in column.labels]):
                text = np.array(are_text)[column.values]
                example = (column.items or [])[column.values[text.argmax()]]
                raise self.error(
                    text,
                    f"text such as {example!r}",
                    "Write plain numbers, with a decimal point and no units or thousands separators",
                )
            is_flag = set(column.labels) <= {0, 1}
            values = (
                column.rows_labelled(1).view(np.int8) if is_flag else np.array(column.labels)[column.values]
            )
            return replace(column, values=values, items=None).numbers()
        if self.values.dtype.kind == "f" and not all(map(math.isfinite, self.extent)):
            infinite = ~(np.abs(self.values.astype(np.longdouble)) <= np.finfo(float).max)
            raise self.error(infinite, "an infinite value", "Replace it with a finite number")
        return self

    def as_flags(self) -> Array | None:
        """The column as booleans, if it holds no numbers but 0 and 1."""
        if self.values.dtype == bool:
            return self.values
        if self.items is None and self.values.dtype == np.int64:  # unsigned, a negative number is large
            unsigned = self.values.view(np.uint64)
            return self.values.astype(bool) if unsigned[unsigned.argmax()] <= 1 else None
        if self.items is not None or not 0 <= self.extent[0] <= self.extent[1] <= 1:
            return None
        flags = self.values != 0
        return flags if self.values.dtype.kind != "f" or (flags == self.values).all() else None

    def error(self, rows: Array, found: str, way_out: str) -> InputError:
        first = int(rows.argmax() if self.source_rows is None else self.source_rows[rows.argmax()]) + 1
        count = self.count(rows)
        where = f"row {first:,}" if count == 1 else f"{count:,} rows, first in row {first:,}"
        if self.counts is not None:  # an engine's rows have no order
            where = "1 row" if count == 1 else f"{count:,} rows"
        return InputError(f"{self.name} has {found} in {where}. {way_out}.")
