"""The one holder of checked input: the rows that count, with a record of those that do not."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from qini.core.arrays import Floats, Ints, Mask
from qini.core.errors import InputError
from qini.data.columns import Column
from qini.data.roles import title

# These are the reasons for which rows leave.
MISSING = "a missing value"
ZERO_WEIGHT = "weight zero"
OTHER_ARM = "another arm"
TRAINING = "a training mark"


@dataclass
class Sample:
    """Columns by their titles, from which entries leave only together and only with a reason.

    An entry is a row, or else a kind of row in an engine.
    """

    columns: dict[str, Column]
    left_out: Counter[str] = field(default_factory=Counter)
    weight: Floats | None = None  # It is positive, and is set by `weigh`.
    weight_scale: float = 1.0  # This is what a weight of 1 stands for.
    _drawn: "Sample | None" = None

    @classmethod
    def of(cls, given: Mapping[str, object]) -> "Sample":
        """Check that the columns describe the same rows. One that has no role yet is given by its role."""
        columns = [Column.in_role(role, column) for role, column in given.items()]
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
            {column.name: column for column in columns}, Counter({MISSING: empty_rows} if empty_rows else {})
        )

    @classmethod
    def checked(cls, given: Mapping[str, object], *, drop_missing: bool | None = None) -> "Sample":
        """Return the complete rows of positive weight."""
        sample = cls.of(given)
        design = {
            name: column for name, column in sample.columns.items() if column.role in ("strata", "cluster")
        }
        sample.complete(drop_missing)
        if design:
            sample._drawn = cls(design)
            sample._drawn.complete(drop_missing)
        sample.weigh()
        return sample

    @classmethod
    def of_arguments(cls, weight: object = None, **columns: object) -> "Sample":
        return cls.checked(columns if weight is None else columns | {"weight": weight})

    def all(self, role: str) -> list[Column]:
        return [column for column in self.columns.values() if column.role == role]

    def column(self, role: str) -> Column | None:
        for column in self.columns.values():
            if column.role == role:
                return column
        return None

    def required(self, role: str) -> Column:
        return self.all(role)[0]

    def named(self, role: str, name: object) -> Column:
        return self.columns[title(role, name)]

    def count(self, entries: Mask | None = None) -> int:
        """Return the number of rows, or of those under a mask."""
        return next(iter(self.columns.values())).count(entries)

    def row_numbers(self) -> Ints:
        """Return where each entry stood before some were left out."""
        column = next(iter(self.columns.values()))
        return np.arange(len(column)) if column.source_rows is None else column.source_rows

    def as_drawn(self) -> "Sample":
        """Return the strata and clusters of all rows that have them: itself, unless some of those left."""
        return self if self._drawn is None or self._drawn.count() == self.count() else self._drawn

    def leave_out(self, entries: Mask, reason: str, cause: Column) -> None:
        if entries.all():
            raise InputError(f"No rows are left once those with {reason} in {cause.name} are left out.")
        if entries.any():
            self.left_out[reason] += cause.count(entries)
            self.columns = {name: column.take(~entries) for name, column in self.columns.items()}

    def complete(self, drop_missing: bool | None, titles: Iterable[str] = ()) -> None:
        """Refuse or drop missing values, in all columns unless some are named.

        `drop_missing` is None where the caller has no such option.
        """
        for name in titles or list(self.columns):
            column = self.columns[name]
            if (missing := column.missing()) is None:
                continue
            if not drop_missing:
                option = "" if drop_missing is None else ", or ask for drop_missing=True (--drop-missing)"
                raise column.error(missing, "a missing value", f"Fill in or remove such rows{option}")
            self.leave_out(missing, MISSING, column)

    def weigh(self, role: str = "weight") -> None:
        """Take the weights from this column, if it was given. Rows of weight zero leave."""
        if (column := self.column(role)) is None:
            return
        column = column.numbers()
        self.weight, self.weight_scale = column.rescaled()
        if column.extent[0] / self.weight_scale == 0:
            is_zero = column.highs / np.float64(self.weight_scale) == 0
            self.leave_out(is_zero, ZERO_WEIGHT, column)
            self.weight = self.weight[~is_zero]
