"""What the array functions and the report share."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from qini.core.arrays import Array, dot, extent
from qini.core.errors import Undefined
from qini.core.tally import Rows, Tally

_LIGHT = 1e-4  # of the weight: a lighter class would lose digits


def rankable(rows: Rows) -> Rows:
    """Rows for a measure that is relative to a perfect ranking, if there is anything to rank.

    No such measure depends on a class's total weight, or on where amounts start. Making a light
    class heavier, or centring the amounts, keeps what little varies from being lost in rounding.
    """
    least, most = extent(rows.value)
    if least == most:
        raise Undefined("the outcome has only one class" if rows.is_binary else "all outcomes are equal")
    if not rows.is_binary:
        return replace(rows, value=rows.value - rows.average(rows.value))
    if rows.weight is None or _LIGHT < dot(rows.weight, rows.value) / rows.weight.sum() < 1 - _LIGHT:
        return rows
    classes = rows.value.astype(np.intp)
    return replace(rows, weight=rows.weight * (1 / np.bincount(classes, rows.weight)).take(classes))


def per_premium(loss: Rows, premium: Array) -> Rows:
    """Loss ratios weighted by premium: against relativities, their Gini is the ordered one."""
    return replace(
        loss, value=loss.value / premium, weight=premium if loss.weight is None else premium * loss.weight
    )


def check_best_lead(lead: float) -> None:
    if lead <= 0:
        raise Undefined("all the weight, but for rounding, is on equal outcomes")


def positive_total(total: float) -> float:
    if total <= 0:
        raise Undefined("the outcomes have no positive total")
    return total


def roc_points(tally: Tally) -> tuple[Array, Array]:
    """The shares of non-events and of events above each cut."""
    hits = tally.total[0]
    misses = np.maximum.accumulate(tally.x - hits)  # rounding must not turn the curve back
    return misses / misses[-1], hits / hits[-1]


def greatest_separation(pieces: Iterable[Tally], rows: Rows) -> float:
    """Given the tally of these rows."""
    whole = len(rows) if rows.weight is None else float(rows.weight.sum())
    events = np.count_nonzero(rows.value) if rows.weight is None else dot(rows.weight, rows.value)
    gaps = (own.total[0] / events - (own.x - own.total[0]) / (whole - events) for own in pieces)
    return min(max(float(np.abs(gap).max()) for gap in gaps), 1.0)
