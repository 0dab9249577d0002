"""The rows that count, with a record of those that do not."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.columns import Column


@dataclass
class Sample:
    """Columns by name, from which rows leave only together and only with a reason."""

    columns: dict[str, Column]
    left_out: Counter[str] = field(default_factory=Counter)

    def leave_out(self, rows: Array, reason: str, cause: Column) -> None:
        if rows.all():
            raise InputError(f"No rows are left once those with {reason} in {cause.name} are left out.")
        if rows.any():
            self.left_out[reason] += int(np.count_nonzero(rows))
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

    def weights(self, name: str) -> tuple[Array, float]:
        """Positive weights and their unit. Rows of weight zero leave the sample."""
        column = self.columns[name].numbers()
        if column.extent[0] < 0:
            raise column.error(column.values < 0, "a negative value", "Weights must be zero or more")
        weight, unit = in_safe_units(column)
        zero = weight == 0
        self.leave_out(zero, ZERO_WEIGHT, column)
        return (weight[~zero] if zero.any() else weight), unit


MISSING = "a missing value"
ZERO_WEIGHT = "weight zero"
OTHER_ARM = "another arm"


def in_safe_units(column: Column) -> tuple[Array, float]:
    """Float64 values whose fourth powers can be summed, and the power of two they were divided by."""
    values = column.values.astype(float, copy=False)
    exponent = math.frexp(max(map(abs, column.extent)))[1] - 1
    if abs(exponent) < 64:
        return values, 1.0
    return np.ldexp(values, -exponent), 2.0**exponent
