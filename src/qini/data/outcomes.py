"""The outcome that a ranking is judged by: events, or amounts. Nothing here guesses."""

from dataclasses import replace

import numpy as np

from qini.core.arrays import Mask, Numbers, extent
from qini.core.errors import InputError
from qini.data.columns import Column, show_labels
from qini.data.sample import Sample


def events(column: Column, positive: object) -> Mask:
    """Return a mask of the rows in the positive class, of at most two."""
    if positive is None and (flags := column.as_flags()) is not None:
        return flags
    column = column.by_value_labels(positive).coded()
    spellings = column.spellings()
    shown = show_labels(spellings)
    if len(spellings) > 2:
        raise InputError(
            f"{column.name} has {len(spellings):,} classes: {shown}. Merge them into two; or, if they are "
            "counts or amounts, use the Gini and name no positive class."
        )
    if positive is None and len(spellings) == 2 and set(spellings) != {0, 1}:
        raise InputError(f"{column.name} holds {shown}. Name the event with positive= (--positive).")
    wanted = 1 if positive is None else column.label_of(positive)
    if wanted not in spellings and len(spellings) == 2:
        raise InputError(f"{column.name} has no row of the positive class {positive!r}. Name one of {shown}.")
    return column.rows_labelled(wanted)


def as_events(column: Column, positive: object) -> Column:
    """Return the column as 1 for the positive class and 0 for the other. What is missing stays so."""
    missing = column.missing()
    known = np.ones(len(column), bool) if missing is None else ~missing
    values = np.full(len(column), np.nan)
    values[known] = events(column.take(known), positive)
    if known.any() and not values[known].any():
        shown = show_labels(column.take(known).coded().spellings())
        raise InputError(f"{column.name} has no row of the positive class {positive!r}. It holds {shown}.")
    return replace(column, values=values, items=None).having(value_labels=None)


def events_or_amounts(column: Column, positive: object) -> Numbers:
    """Return booleans, or else floats in a unit of their own."""
    if positive is not None or (any(column.words()) and len(column.coded().spellings()) <= 2):
        return events(column, positive)
    numbers = column.numbers()
    flags = numbers.as_flags()
    return numbers.rescaled()[0] if flags is None else flags


def outcome_of_report(column: Column, positive: object) -> Numbers:
    """Return booleans, or else the amounts."""
    value = events_or_amounts(column, positive)
    if value.dtype == bool:
        return value
    if extent(value) == (1, 2) and np.isin(value, (1, 2)).all():
        # They are more likely codes than counts, and either could be the event.
        return events(column, positive)
    return column.amounts()


def rate_per_exposure(sample: Sample) -> Column:
    """Weigh the sample by exposure, and put the outcome per unit of it in the outcome's place."""
    exposure, total = (sample.required(role).numbers() for role in ("exposure", "outcome"))
    if (uncovered := (exposure.values == 0) & (total.values != 0)).any():
        raise exposure.error(uncovered, "zero beside an outcome that is not", "Mend or remove such rows")
    sample.weigh("exposure")
    total = sample.required("outcome").numbers()
    with np.errstate(over="ignore"):  # The range check then names the column.
        rate = total.amounts() / sample.required("exposure").amounts()
    sample.columns[total.name] = replace(total, name=f"{total.name}, per unit of exposure,", values=rate)
    return sample.required("outcome")
