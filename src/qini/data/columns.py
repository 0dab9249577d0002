"""One column of the user's input, as numbers or as labels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError

# As pandas, R, SQL and spreadsheets write a missing value. "none" is left out: it often names an arm.
_MISSING = {"", "nan", "na", "<na>", "nat", "n/a", "#n/a", "null"}
_YES_NO = {"true": 1, "false": 0, "yes": 1, "no": 0}

Label = str | int | float


def as_label(item: object) -> Label:
    """A number if it reads as one, NaN if it is missing, else text without case or padding."""
    text = str(item).strip().casefold()
    if item is None or text in _MISSING:
        return math.nan
    if text in _YES_NO:
        return _YES_NO[text]
    try:
        return int(text) if text.lstrip("-").isdecimal() and len(text) < 20 else float(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class Column:
    name: str  # as errors call it
    values: Array  # numbers, or else places in `items`
    items: list[Any] | None = None  # the distinct entries of a column that is not numeric
    source_rows: Array | None = None  # where each row stood before some were left out

    @classmethod
    def of(cls, name: str, given: Any) -> "Column":
        if hasattr(getattr(given, "type", None), "index_type"):
            given = given.cast(given.type.value_type)  # Arrow would give a dictionary's nulls a label
        try:
            values = np.asarray(given)
            if values.ndim == 2 and values.shape[1] == 1:
                values = values[:, 0]
            if values.ndim != 1:
                raise ValueError(f"its shape is {values.shape}")
            if isinstance(given, np.ndarray) and hasattr(given, "mask") and given.mask.any():
                values = values.astype(values.dtype if values.dtype.kind == "f" else object)
                values[given.mask.ravel()] = np.nan
            if values.dtype.kind in "biuf":
                return cls(name, np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
            if values.dtype.kind not in "OUST":
                raise ValueError(f"it holds {values.dtype}")
            entries = (values.astype(str) if values.dtype.kind == "S" else values).tolist()
            places = {item: place for place, item in enumerate(dict.fromkeys(entries))}
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be one column of numbers or labels: {error}.") from None
        return cls(name, np.fromiter(map(places.__getitem__, entries), np.intp, len(entries)), list(places))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> list[Label]:
        return [as_label(item) for item in self.items or ()]

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and greatest number; NaN if any is missing."""
        return float(self.values.min()), float(self.values.max())

    def take(self, keep: Array) -> "Column":
        source_rows = np.flatnonzero(keep) if self.source_rows is None else self.source_rows[keep]
        return replace(self, values=self.values[keep], source_rows=source_rows)

    def missing(self) -> Array | None:
        """A mask of the missing values, or None if there are none."""
        if self.items is not None:
            mask = np.array([label != label for label in self.labels])[self.values]
            return mask if mask.any() else None
        return np.isnan(self.values) if self.values.dtype.kind == "f" and math.isnan(self.extent[0]) else None

    def coded(self) -> "Column":
        """The same column, held as places in a list of its distinct entries, all of which occur."""
        if self.items is None:
            items = np.unique(self.values)
            return replace(self, values=np.searchsorted(items, self.values), items=items.tolist())
        occurs = np.bincount(self.values, minlength=len(self.items)) > 0
        items_left = [item for item, kept in zip(self.items, occurs, strict=True) if kept]
        return replace(self, values=(np.cumsum(occurs) - 1)[self.values], items=items_left)

    def numbers(self) -> "Column":
        """The same column as finite numbers. Missing values have been dealt with."""
        if self.items is not None:
            column = self.coded()
            text = np.array([isinstance(label, str) for label in column.labels])[column.values]
            if text.any():
                example = (column.items or [])[column.values[text.argmax()]]
                raise self.error(
                    text,
                    f"text such as {example!r}",
                    "Write plain numbers, with a decimal point and no units or thousands separators",
                )
            return replace(column, values=np.array(column.labels)[column.values], items=None).numbers()
        if self.values.dtype.kind == "f" and not all(map(math.isfinite, self.extent)):
            infinite = ~(np.abs(self.values.astype(np.longdouble)) <= np.finfo(float).max)
            raise self.error(infinite, "an infinite value", "Replace it with a finite number")
        return self

    def as_flags(self) -> Array | None:
        """The column as booleans, if it holds no numbers but 0 and 1."""
        if self.values.dtype == bool:
            return self.values
        if self.items is not None or not 0 <= self.extent[0] <= self.extent[1] <= 1:
            return None
        flags = self.values != 0
        return flags if self.values.dtype.kind != "f" or (flags == self.values).all() else None

    def error(self, rows: Array, found: str, way_out: str) -> InputError:
        first = int(rows.argmax() if self.source_rows is None else self.source_rows[rows.argmax()]) + 1
        count = np.count_nonzero(rows)
        where = f"row {first:,}" if count == 1 else f"{count:,} rows, first in row {first:,}"
        return InputError(f"{self.name} has {found} in {where}. {way_out}.")


def aligned_columns(given: Mapping[str, Any]) -> list[Column]:
    """Columns, by the names errors should use, once they are known to describe the same rows."""
    columns = [Column.of(name, values) for name, values in given.items()]
    for column in columns:
        if len(column) != len(columns[0]):
            raise InputError(
                f"{column.name} has length {len(column):,} but {columns[0].name} has length "
                f"{len(columns[0]):,}. Give one value for each row."
            )
    if not len(columns[0]):
        raise InputError(f"{columns[0].name} is empty. Give at least one row.")
    indexes = [(name, values.index) for name, values in given.items() if hasattr(values, "iloc")]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise InputError(
                f"{name} and {indexes[0][0]} have different pandas indexes. Match rows by label with "
                ".reindex(), or by position with .to_numpy()."
            )
    return columns
