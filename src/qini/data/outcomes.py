"""The outcome that a ranking is judged by: events, or amounts. Nothing here guesses."""

from dataclasses import replace

import numpy as np

from qini.core.arrays import Array, extent
from qini.core.errors import InputError
from qini.core.sort import number_values
from qini.data.columns import Column, show_labels
from qini.data.records import Records
from qini.data.sample import in_safe_units

# Relativities this close were made unequal by rounding in the division, and tie.
_SAME_RELATIVITY = 2e-15


def events(column: Column, positive: object) -> Array:
    """A mask of the rows in the positive class, of at most two."""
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
    """The column as 1 for the positive class and 0 for the other. What is missing stays so."""
    missing = column.missing()
    known = np.ones(len(column), bool) if missing is None else ~missing
    values = np.full(len(column), np.nan)
    values[known] = events(column.take(known), positive)
    if known.any() and not values[known].any():
        shown = show_labels(column.take(known).coded().spellings())
        raise InputError(f"{column.name} has no row of the positive class {positive!r}. It holds {shown}.")
    return replace(column, values=values, items=None).having(value_labels=None)


def events_or_amounts(column: Column, positive: object) -> Array:
    """Booleans, or else floats in a unit of their own."""
    if positive is not None or (any(column.words()) and len(column.coded().spellings()) <= 2):
        return events(column, positive)
    numbers = column.numbers()
    flags = numbers.as_flags()
    return in_safe_units(numbers)[0] if flags is None else flags


def outcome_of_report(column: Column, positive: object) -> Array:
    value = events_or_amounts(column, positive)
    if value.dtype != bool and extent(value) == (1, 2) and np.isin(value, (1, 2)).all():
        return events(column, positive)  # more likely codes than counts, and either could be the event
    return value


def per_exposure(records: Records) -> tuple[Records, Array]:
    """Weighted by exposure, with the outcome as a rate."""
    sample = records.sample
    exposure, total = (sample.required(role).numbers() for role in ("exposure", "outcome"))
    if (uncovered := (exposure.values == 0) & (total.values != 0)).any():
        raise exposure.error(uncovered, "zero beside an outcome that is not", "Mend or remove such rows")
    weight, unit = sample.weights_if_given("exposure")
    rate = in_safe_units(sample.required("outcome").numbers())[0] / weight
    return Records(sample, weight, unit), in_safe_units(Column(total.name, rate))[0]


def premiums(records: Records, name: str) -> Array:
    column = records.numbers(name)
    if column.extent[0] <= 0:
        raise column.error(column.values <= 0, "zero or a negative value", "Remove such policies")
    return in_safe_units(column)[0]


def relativity_ranks(records: Records, score: str, premium: Array) -> Array:
    """Keys in the order of score over premium."""
    return nearly_tied(in_safe_units(records.numbers(score))[0] / premium)


def nearly_tied(relativity: Array) -> Array:
    distinct, places = number_values(relativity)
    steps = np.diff(distinct) > _SAME_RELATIVITY * np.abs(distinct[1:])
    return np.append(0, np.cumsum(steps)).take(places)
