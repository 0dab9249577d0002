"""One column of the user's input, as numbers or as labels."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from heapq import nsmallest
from typing import Any

import numpy as np

from qini.core.arrays import Array, Floats, Ints, Mask, Numbers, extent
from qini.core.errors import InputError
from qini.core.sort import ends_of_ties, number_values
from qini.data.cells import MISSING_WORDS, NULLS, Label, are_numbers_with_gaps, as_label, as_name, with_flags
from qini.data.reading import read_column
from qini.data.roles import MAX_AMOUNT, MIN_AMOUNT, role_of

_READY = set(map(np.dtype, (bool, int, float, np.int32, np.float32)))


def show_labels(spellings: dict[Label, object]) -> str:
    first = nsmallest(6, map(repr, spellings.values()), key=_numbers_first)
    return ", ".join(first + ["..."] * (len(spellings) > 6))


def _numbers_first(name: str) -> tuple[float, str]:
    label = as_label(name)
    return (label if not isinstance(label, str) and label == label else math.inf), name


@dataclass(frozen=True)
class Origin:
    """What is known of the file that a column came from."""

    decimal: str | None = None
    dates: str | None = None
    # This says whether a bare 1.234 has a decimal point, unless another number denies it.
    trusts_points: bool = True
    line_of: Callable[[int], int] | None = None  # It finds a row's line from its place.
    empty_rows: int = 0  # These stood between the other rows.
    guessed_encoding: str | None = None
    sql_type: str | None = None  # The column was stored in this type.
    value_labels: Mapping[object, str] | None = None  # These name the column's codes.


@dataclass(eq=False)
class Column:
    """It is never changed. It is not frozen, since that would slow a call on a short array by a tenth."""

    name: str  # Errors call it this.
    values: Numbers  # These are numbers, or else places in `items`.
    items: list[Any] | None = None  # These are the distinct entries of a column that is not numeric.
    source_rows: Ints | None = None  # This is where each row stood before some were left out.
    index: Any = None  # Only a pandas column has one.
    verbatim: bool = False  # This says whether text is to be taken as it stands, but for padding.
    origin: Origin = Origin()
    role: str = ""
    # From an engine each entry is a kind of row: there are `counts` of them, from `values` up to `greatest`.
    counts: Ints | None = None
    greatest: Floats | None = None

    @classmethod
    def of(cls, name: str, given: Any, *, verbatim: bool = False, role: str = "") -> "Column":
        if type(given) is np.ndarray and given.ndim == 1 and given.dtype in _READY:
            return cls(name, np.ascontiguousarray(given), verbatim=verbatim, role=role)  # This is quicker.
        if isinstance(given, Column):
            return replace(given, name=name, verbatim=verbatim, role=role)
        index = given.index if hasattr(given, "iloc") else None
        try:
            values, items = read_column(given)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be one column of numbers or labels: {error}.") from None
        return cls(name, values, items, index=index, verbatim=verbatim, role=role)

    @classmethod
    def in_role(cls, role: str, given: Any, name: str | None = None) -> "Column":
        """Read it as the role's are read. A column that has its title and role already keeps them."""
        if name is None and isinstance(given, Column):
            return given if given.role else replace(given, role=role)
        return cls.of(name or role, given, verbatim=role_of(role).holds == "names", role=role)

    def having(self, **facts: Any) -> "Column":
        """Return the column with these fields of its `origin` changed."""
        return replace(self, origin=replace(self.origin, **facts))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> list[Label]:
        """What each item means. Text that stays text in a column of numbers is for `numbers` to refuse."""
        if self.verbatim:
            return self.names
        if self.has_formatted_numbers:
            with suppress(InputError):
                return self._formatted_numbers()
        return with_flags(self._plain_labels)

    @cached_property
    def names(self) -> list[Label]:
        """Each item as a name, or NaN if it is missing."""
        items = self.items or []
        names: Sequence[Label]
        # There may be one for each row, so text that needs only trimming is spared a Python call each.
        if set(map(type, items)) != {str} or not NULLS.isdisjoint(names := list(map(str.strip, items))):
            names = list(map(as_name, items))
        if are_numbers_with_gaps(names):
            return [math.nan if str(name).lower() in MISSING_WORDS else name for name in names]
        return list(names)

    @cached_property
    def _plain_labels(self) -> list[Label]:
        return list(map(as_label, self.items or ()))

    @cached_property
    def has_formatted_numbers(self) -> bool:
        """Whether any text may be a number that Python would not read, or would misread."""
        words = (label for label in self._plain_labels if isinstance(label, str))
        doubts_points = self.origin.decimal == "," or not (self.origin.decimal or self.origin.trusts_points)
        return any(map(str.isdigit, "".join(words))) or (doubts_points and bool(self.items))

    def written_numbers(self) -> list[str]:
        """Return the items that are text and spell a number. Typed numbers are never read again."""
        from qini.data.notation import is_number

        return [
            text for item in self.items or () if isinstance(item, str) and is_number(text := item.strip())
        ]

    def words(self) -> list[bool]:
        """Tell of each item whether it is neither missing nor a number, however that is written."""
        are_text = [isinstance(label, str) for label in self.labels]
        if not any(are_text) or not self.has_formatted_numbers:
            return are_text
        numbers = set(self.written_numbers())
        pairs = zip(are_text, self.items or (), strict=True)
        return [is_text and str(item).strip() not in numbers for is_text, item in pairs]

    def _formatted_numbers(self) -> list[Label]:
        from qini.data.notation import as_number, check_units, decimal_mark

        texts = self.written_numbers()
        check_units(self.name, texts)
        mark = self.origin.decimal or decimal_mark({self.name: texts}, self.origin.trusts_points)
        numbers = {text: text if (number := as_number(text, mark)) is None else number for text in texts}
        pairs = zip(self.items or (), self._plain_labels, strict=True)
        return with_flags(
            [numbers.get(item.strip(), label) if isinstance(item, str) else label for item, label in pairs]
        )

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and greatest number; NaN if any is missing."""
        least, most = extent(self.values)
        return float(least), float(most if self.greatest is None else self.highs.max())

    @property
    def highs(self) -> Numbers:
        """The greatest number of each entry."""
        return self.values if self.greatest is None else np.fmax(self.values, self.greatest)

    def take(self, keep: Mask) -> "Column":
        return replace(
            self,
            values=self.values[keep],
            source_rows=np.flatnonzero(keep) if self.source_rows is None else self.source_rows[keep],
            counts=None if self.counts is None else self.counts[keep],
            greatest=None if self.greatest is None else self.greatest[keep],
        )

    def count(self, rows: Mask | None = None) -> int:
        """Count all rows, or those under a mask."""
        if self.counts is not None:
            return int((self.counts if rows is None else self.counts[rows]).sum())
        return len(self) if rows is None else int(np.count_nonzero(rows))

    def missing(self) -> Mask | None:
        """Return a mask of the missing values, or None if there are none."""
        if self.items is not None:
            lacking = [label != label for label in self.labels]
            return mask if any(lacking) and (mask := np.array(lacking)[self.values]).any() else None
        return np.isnan(self.values) if self.values.dtype.kind == "f" and math.isnan(self.extent[0]) else None

    def coded(self) -> "Column":
        """Return the same column, held as places in a list of its distinct entries, all of which occur."""
        if self.items is not None and self.source_rows is None:
            return self
        distinct, places = number_values(self.values)
        items = distinct.tolist() if self.items is None else [self.items[place] for place in distinct]
        return replace(self, values=places, items=items)

    def entries(self, rows: Ints | slice = slice(None)) -> Array:
        """Return these rows' entries as they were given."""
        values = self.values[rows]
        return values if self.items is None else np.fromiter(self.items, object, len(self.items)).take(values)

    def spellings(self) -> dict[Label, object]:
        """Return how each label of a coded column was written."""
        return dict(zip(self.labels, self.items or (), strict=True))

    def label_of(self, wanted: object) -> Label:
        """Return a coded column's label for the arm or class that a user names."""
        plain = as_label(wanted)
        return self.labels[self._plain_labels.index(plain)] if plain in self._plain_labels else plain

    def by_value_labels(self, *wanted: object) -> "Column":
        """Put a statistics package's names in place of its codes, unless one of `wanted` is just a code."""
        if not (names := self.origin.value_labels):
            return self
        if {as_label(name) for name in wanted if name is not None} - set(map(as_label, names.values())):
            return self
        column = self.coded().having(value_labels=None)
        return replace(column, items=[names.get(item, item) for item in column.items or ()])

    def rows_labelled(self, *wanted: Label) -> Mask:
        """Return a mask of a coded column's rows that have one of these labels."""
        marks = [label in wanted for label in self.labels]
        return (
            self.values == marks.index(True) if marks.count(True) == 1 else np.array(marks).take(self.values)
        )

    def categories(self) -> tuple[list[str], Ints]:
        """Return the distinct labels in order, as text, and each row's place among them."""
        column = self.coded()
        if self.items is None:
            return [str(as_name(item)) for item in column.items or ()], column.values
        names = sorted(set(map(str, column.labels)), key=_numbers_first)
        places = {name: place for place, name in enumerate(names)}
        return names, np.array([places[str(label)] for label in column.labels]).take(column.values)

    def codes(self) -> Ints:
        """Return a number for each distinct label, from 0 without gaps, that does not depend on row order."""
        if self.items is None:
            return number_values(self.values)[1]
        # No dict of names: there may be one for each row, and hashing them all is slower.
        names = np.array(list(map(str, self.labels)), object)
        order = np.array(sorted(range(len(names)), key=names.tolist().__getitem__))
        places = np.empty(len(names), np.intp)
        places[order[::-1]] = np.cumsum(ends_of_ties(names[order])[::-1])
        return number_values(-places.take(self.values))[1]

    def as_integers(self) -> "Column":
        """Return the same column, held as integers if that is all that its labels spell."""
        with suppress(OverflowError, ValueError):
            integers = [int(label) for label in self.labels]
            if integers and list(map(str, integers)) == self.labels:
                return replace(self, values=np.array(integers, np.int64).take(self.values), items=None)
        return self

    def has_repeats(self) -> bool:
        """Tell whether any label occurs twice. No row may have left the column."""
        if self.items is not None and len(self.items) < len(self):
            return True
        # Sorting hashes is several times quicker than filling a set, which then settles only the rare tie.
        keys = np.sort(self.values if self.items is None else np.fromiter(map(hash, self.labels), np.int64))
        return bool((keys[1:] == keys[:-1]).any()) and (
            self.items is None or len(set(self.labels)) < len(self)
        )

    def numbers(self) -> "Column":
        """Return the column as finite numbers within its role's bounds. It has no missing value by now."""
        if self.items is not None:
            column = self.coded()
            if any(isinstance(label, str) for label in column.labels):
                raise column._not_numbers()
            if set(column.labels) <= {0, 1}:
                values = column.rows_labelled(1).view(np.int8)
            else:
                numbers = np.array(column.labels)  # Integers beyond 64 bits come as objects.
                values = (numbers.astype(float) if numbers.dtype == object else numbers)[column.values]
            return replace(column, values=values, items=None).numbers()
        if self.values.dtype.kind == "f" and not all(map(math.isfinite, self.extent)):
            largest = float(np.finfo(float).max)
            raise self.error(
                self._outside(-largest, largest), "an infinite value", "Replace it with a finite number"
            )
        bounds = role_of(self.role).bounds
        if bounds and not bounds.least <= self.extent[0] <= self.extent[1] <= bounds.most:
            raise self.error(self._outside(bounds.least, bounds.most), bounds.fault, bounds.way_out)
        return self

    def amounts(self) -> Floats:
        """Return its numbers to be summed. This is the one check that no formula will overflow."""
        column = self.numbers()
        largest = max(map(abs, column.extent))
        if largest > MAX_AMOUNT:
            raise InputError(
                f"{self.name} has a value of size {largest:.0e}, beyond 1e30. Give it in a larger unit."
            )
        if 0 < largest < MIN_AMOUNT:
            raise InputError(f"{self.name} has no value beyond 1e-30. Give it in a smaller unit.")
        return column.values.astype(float, copy=False)

    def rescaled(self) -> tuple[Floats, float]:
        """Return its numbers for a measure that has no unit, and the power of two they were divided by."""
        column = self.numbers()
        values, exponent = (
            column.values.astype(float, copy=False),
            math.frexp(max(map(abs, column.extent)))[1] - 1,
        )
        return (values, 1.0) if abs(exponent) < 64 else (np.ldexp(values, -exponent), 2.0**exponent)

    def _outside(self, least: float, most: float) -> Mask:
        return ~((self.values >= np.float64(least)) & (self.highs <= np.float64(most)))

    def _not_numbers(self) -> InputError:
        is_word = np.array(self.words())
        if not is_word.any():  # Then a unit or a mark is at fault, and this raises the cause.
            is_word = np.array([isinstance(label, str) for label in self._formatted_numbers()])
        rows = is_word[self.values]
        example = (self.items or [])[self.values[rows.argmax()]]
        if isinstance(example, date):
            return InputError(f"{self.name} must be one column of numbers or labels: it holds dates.")
        mark = "comma" if self.origin.decimal == "," else "point"
        return self.error(rows, f"text such as {example!r}", f"Write a number there, with a decimal {mark}")

    def as_flags(self) -> Mask | None:
        """Return the column as booleans, if it holds no numbers but 0 and 1."""
        if self.values.dtype == bool:
            return self.values
        if self.items is None and self.values.dtype == np.int64:  # Read as unsigned, a negative is large.
            unsigned = self.values.view(np.uint64)
            return self.values.astype(bool) if unsigned[unsigned.argmax()] <= 1 else None
        if self.items is not None or not 0 <= self.extent[0] <= self.extent[1] <= 1:
            return None
        flags = self.values != 0
        return flags if self.values.dtype.kind != "f" or (flags == self.values).all() else None

    def error(self, rows: Mask, found: str, way_out: str) -> InputError:
        first = int(rows.argmax() if self.source_rows is None else self.source_rows[rows.argmax()]) + 1
        count = self.count(rows)
        where = f"row {first:,}" if count == 1 else f"{count:,} rows, first in row {first:,}"
        if self.counts is not None:  # An engine's rows have no order.
            where = "1 row" if count == 1 else f"{count:,} rows"
        elif self.origin.line_of is not None:
            where += f" (line {self.origin.line_of(first - 1):,})"
        return InputError(f"{self.name} has {found} in {where}. {way_out}.")


def sharing_a_mark(columns: Sequence[Column], are_numbers: Sequence[bool]) -> list[Column]:
    """Return the columns of one table, each told the decimal mark that those of numbers show between them."""
    numeric = [column for column, is_number in zip(columns, are_numbers, strict=True) if is_number]
    if not any(
        column.origin.decimal is None and column.has_formatted_numbers and not any(column.words())
        for column in numeric
    ):
        return list(columns)
    from qini.data.notation import decimal_mark

    texts = {column.name: column.written_numbers() for column in numeric if not any(column.words())}
    mark = decimal_mark(texts, columns[0].origin.trusts_points)
    return [column.having(decimal=mark) for column in columns]
