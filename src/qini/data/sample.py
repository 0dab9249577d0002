"""The rows that count, with a record of those that do not."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.columns import Column


@dataclass
class Sample:
    """Columns by name, from which rows leave only together and only with a reason."""

    columns: dict[str, Column]
    left_out: Counter[str] = field(default_factory=Counter)
    # The strata and clusters of all rows that have both, if those that leave are to stay in the design.
    drawn: "Sample | None" = None

    def __post_init__(self) -> None:
        self._by_role: dict[str, list[str]] = {}
        for name in self.columns:
            self._by_role.setdefault(name.partition(" ")[0], []).append(name)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Sample":
        """From columns by the names errors should use, once they are known to describe the same rows."""
        columns = [own if isinstance(own, Column) else Column.of(name, own) for name, own in given.items()]
        first = columns[0]
        for column in columns:
            if len(column) != len(first):
                raise InputError(
                    f"{column.name} has length {len(column):,} but {first.name} has length {len(first):,}. "
                    "Give one value for each row."
                )
        if not len(first):
            raise InputError(f"{first.name} is empty. Give at least one row.")
        indexed = [column for column in columns if column.index is not None]
        for column in indexed[1:]:
            if not column.index.equals(indexed[0].index):
                raise InputError(
                    f"{column.name} and {indexed[0].name} have different pandas indexes. Match rows by label "
                    "with .reindex(), or by position with .to_numpy()."
                )
        empty_rows = max(column.origin.empty_rows for column in columns)
        return cls(
            dict(zip(given, columns, strict=True)), Counter({MISSING: empty_rows} if empty_rows else {})
        )

    def count(self, rows: Array | None = None) -> int:
        """Of all rows, or of those under a mask."""
        return next(iter(self.columns.values())).count(rows)

    def named(self, role: str) -> list[str]:
        return self._by_role.get(role, [])

    def column(self, role: str) -> Column | None:
        return self.required(role) if role in self._by_role else None

    def required(self, role: str) -> Column:
        return self.columns[self.named(role)[0]]

    def row_numbers(self) -> Array:
        """Where each row stood before some were left out."""
        column = next(iter(self.columns.values()))
        return np.arange(len(column)) if column.source_rows is None else column.source_rows

    def leave_out(self, rows: Array, reason: str, cause: Column) -> None:
        if rows.all():
            raise InputError(f"No rows are left once those with {reason} in {cause.name} are left out.")
        if rows.any():
            self.left_out[reason] += cause.count(rows)
            self.columns = {name: column.take(~rows) for name, column in self.columns.items()}

    def complete(self, names: list[str], drop_missing: bool | None) -> None:
        """Refuse or drop missing values. `drop_missing` is None where the caller has no such option."""
        for name in names:
            column = self.columns[name]
            if (missing := column.missing()) is None:
                continue
            if not drop_missing:
                option = "" if drop_missing is None else ", or ask for drop_missing=True (--drop-missing)"
                raise column.error(missing, "a missing value", f"Fill in or remove such rows{option}")
            self.leave_out(missing, MISSING, column)

    def weights_if_given(self, role: str = "weight") -> tuple[Array | None, float]:
        """Positive weights and their unit. Rows of weight zero leave the sample."""
        if (column := self.column(role)) is None:
            return None, 1.0
        column = column.numbers()
        if column.extent[0] < 0:
            raise column.error(column.values < 0, "a negative value", "Weights must be zero or more")
        weight, unit = in_safe_units(column)
        if column.extent[0] / unit > 0:
            return weight, unit
        zero = weight == 0
        self.leave_out(zero, ZERO_WEIGHT, column)
        return weight[~zero], unit


MISSING = "a missing value"
ZERO_WEIGHT = "weight zero"
OTHER_ARM = "another arm"
TRAINING = "a training mark"


def in_safe_units(column: Column) -> tuple[Array, float]:
    """Float64 values whose fourth powers can be summed, and the power of two they were divided by."""
    values = column.values.astype(float, copy=False)
    exponent = math.frexp(max(map(abs, column.extent)))[1] - 1
    if abs(exponent) < 64:
        return values, 1.0
    return np.ldexp(values, -exponent), 2.0**exponent
