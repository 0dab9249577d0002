"""A row of totals, which would pass for one more person."""

import re

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError

_LABEL = re.compile(
    r"\s*((grand )?totals?|sum|summe|gesamt|insgesamt|average|合計|総数|総計|計)\s*:?\s*", re.IGNORECASE
)
_ROUNDING = 0.003  # the rows may have been rounded before they were shown
# In a shorter table one column can match by chance: the top fifth may well have half.
_FEWEST_FOR_ONE_COLUMN = 20


def refuse_totals(numbers: dict[str, Array], rows: list[list[str]], source: str) -> None:
    """`rows` are the table's cells as text, if it is short."""
    labelled = [place for place, row in enumerate(rows) if any(map(_LABEL.fullmatch, row))]
    for end, which in ((-1, "last"), (0, "first")):
        adding_up = [name for name, values in numbers.items() if _is_total(values, end)]
        is_long = bool(adding_up) and len(numbers[adding_up[0]]) >= _FEWEST_FOR_ONE_COLUMN
        if adding_up and (is_long or len(adding_up) == len(numbers)):
            cause = f"holds the total of {adding_up[0]!r}"
        elif len(rows) > 2 and labelled == [end % len(rows)]:
            cause = f"is labelled {next(filter(_LABEL.fullmatch, rows[end]))!r}"
        else:
            continue
        raise InputError(
            f"The {which} row of {source} {cause}. Remove it; or, if it is an ordinary row, move it."
        )


def _is_total(column: Array, end: int) -> bool:
    values = column.filled(0) if hasattr(column, "filled") else column
    others = values[1:] if end == 0 else values[:-1]
    if len(others) < 3 or not values[end] > np.fmax.reduce(others):
        return False
    with np.errstate(all="ignore"):
        return bool(abs(np.nansum(others) / values[end] - 1) < _ROUNDING)
