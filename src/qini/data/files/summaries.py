"""Rows of totals or averages, which would pass for people."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from qini.core.arrays import Numbers
from qini.core.errors import InputError
from qini.data.cells import as_label
from qini.data.columns import Column
from qini.data.files.layout import Row, filled

_TOTALS = "totals?|totaa?le?|totaux|gesamt(summe)?|insgesamt|summe|合計|合计|総数|総計|总计|計|итого"
_SUBTOTAL = re.compile(r"(\D.* )?(sub-? ?totals?|sous-total|zwischensumme|小計|小计)\b.*", re.IGNORECASE)
_TOTAL = re.compile(rf"(?P<group>\S.* )?({_TOTALS})( ?[:(].*| (for|of|all) .+)?", re.IGNORECASE)
# These name ordinary things too, so they count only at an end of the table.
_EVERYONE = (
    "(households|persons|people|individuals|families|groups|ages|regions|countries|\\w+iles|customers)"
)
_OTHER_SUMMARY = re.compile(
    rf"((weighted|national|overall) )?(sum|average|avg|mean|median|overall|all|all (\w+ )?{_EVERYONE}"
    r"|total .+|durchschnitt|mittelwert|moyenne|ensemble|promedio|平均|全体)( ?[:(].*|\.)?"
    r"|sources?: .+",
    re.IGNORECASE,
)
_ANY = re.compile("|".join(regex.pattern for regex in (_SUBTOTAL, _TOTAL, _OTHER_SUMMARY)), re.IGNORECASE)

_ROUNDING = 0.003  # The rows may have been rounded before they were shown.
# In a shorter table one column can match by chance: the top fifth may well have half.
_MIN_FOR_ONE_COLUMN = 10


def refusal(source: str, line: int, cause: str) -> InputError:
    return InputError(
        f"Line {line:,} of {source} {cause}, and would count as a person. Remove every summary row; or, if "
        "it is an ordinary one, ask for --all-rows, or qini.File(path, all_rows=True)."
    )


def labelled_summary(rows: Sequence[Row], numeric: Sequence[int]) -> tuple[int, str] | None:
    """Return the line of a row whose label shows it to be a summary, and the cause.

    `rows` may be just the two ends of a long table, since subtotals reach to one of them. `numeric` holds
    the places of the columns of numbers.
    """
    texts = {cell for _, cells in rows for cell in cells if isinstance(cell, str)}
    # Most cells are numbers, which need not be tried.
    labels = {text for text in texts if not (text[:1] + text[-1:]).isdigit() and _ANY.fullmatch(text.strip())}
    places: dict[tuple[int, str], list[int]] = defaultdict(list)
    for place, (_, cells) in enumerate(rows if labels else ()):
        for column, cell in enumerate(cells):
            if cell in labels:
                places[column, cell.strip()].append(place)
    for (column, label), labelled in places.items():
        end = len(rows)  # Labelled rows run from here to the end.
        while end and column < len(rows[end - 1][1]) and rows[end - 1][1][column] in labels:
            end -= 1
        if _is_summary(label, labelled, end, rows, numeric):
            return rows[labelled[0]][0], f"is labelled {label!r}"
    if (
        len(rows) > 3
        and _lacks_a_label(rows)
        and any(_ends_in_total(_numbers(rows, column)) for column in numeric)
    ):
        return rows[-1][0], "has no label, holds the total of the rows above"
    return None


def _lacks_a_label(rows: Sequence[Row]) -> bool:
    """Tell whether the last row is empty in a column that every other fills."""
    *others, (_, last) = rows
    empty = (column for column, cell in enumerate(last) if not filled([cell]))
    return any(all(filled(cells[column : column + 1]) for _, cells in others) for column in empty)


def _is_summary(label: str, places: list[int], end: int, rows: Sequence[Row], numeric: Sequence[int]) -> bool:
    if _SUBTOTAL.fullmatch(label):
        return True
    # A label that neighbours share is a kind of person, as a total loss is a kind of claim.
    if end == 0 or any(after - before == 1 and before < end for before, after in pairwise(places)):
        return False
    if places[-1] >= end or places == [0]:
        return len(places) == 1 or len(rows) >= 3 * len(places) - 2
    if not (total := _TOTAL.fullmatch(label)):
        return False
    blocks = [rows[before + 1 : place + 1] for before, place in pairwise([-1, *places])]
    adding_up = [any(_ends_in_total(_numbers(block, column)) for column in numeric) for block in blocks]
    return (len(places) == 1 and not total["group"]) or 2 * sum(adding_up) > len(places)


def refuse_unlabelled_total(columns: Sequence[Column], source: str) -> None:
    """Refuse a first or last row that sums the others, in too many rows or columns for a coincidence."""
    numbers = {column.name: column.values for column in columns if column.items is None}
    if not numbers or (rows := len(columns[0])) <= 3 or (line_of := columns[0].origin.line_of) is None:
        return
    for step, place in ((1, rows - 1), (-1, 0)):
        names = [name for name, values in numbers.items() if _ends_in_total(values[::step])]
        if len(names) >= (1 if rows > _MIN_FOR_ONE_COLUMN else max(2, len(numbers))):
            raise refusal(source, line_of(place), f"holds the total of {names[0]}")


def _numbers(rows: Sequence[Row], column: int) -> list[float]:
    labels = (
        as_label(str(cells[column]).rstrip(" %").replace(",", "."))
        for _, cells in rows
        if column < len(cells)
    )
    return [label for label in labels if not isinstance(label, str) and label == label]


def _ends_in_total(values: Sequence[float] | Numbers) -> bool:
    if len(values) < 3 or not values[-1] > np.fmax.reduce(values[:-1]):
        return False
    with np.errstate(all="ignore"):
        return bool(abs(np.nansum(values[:-1]) - values[-1]) < _ROUNDING * abs(values[-1]))
