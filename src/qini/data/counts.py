"""Checked columns of tables whose rows are categories, classes or brackets."""

from typing import Any

import numpy as np

from qini.core.arrays import Floats
from qini.core.errors import InputError
from qini.data.cells import as_label
from qini.data.columns import Column
from qini.data.group_mistakes import refuse_group_numbers, refuse_overlapping_shares, refuse_running_shares
from qini.data.roles import MAX_AMOUNT
from qini.data.sample import Sample


def category_counts(counts: Any, labels: Any, weight: Any) -> Floats:
    if (counts is None) == (labels is None):
        raise InputError("Give either counts, one for each category, or labels, one for each row.")
    if labels is None:
        column = Column.of("counts", list(counts.values()) if isinstance(counts, dict) else counts)
        has_words = any(isinstance(as_label(item), str) for item in column.items or ())
        if not has_words and column.values.dtype != bool:
            sample = Sample.of_arguments(weight, counts=column)
            counted = sample.required("counts").rescaled()[0]
            return counted if sample.weight is None else counted * sample.weight
        labels = counts
    sample = Sample.of_arguments(weight, labels=Column.of("labels", labels, verbatim=True))
    return np.bincount(sample.required("labels").categories()[1], sample.weight).astype(float)


def check_groups(population: Any, income: Any, means: Any, as_given: bool) -> tuple[Floats, Floats]:
    """The size and the mean of each group that has anyone in it, in units of their own."""
    if (income is None) == (means is None):
        raise InputError("Give either income, the total or share of each group, or means, its mean.")
    name = "income" if means is None else "means"
    given = income if means is None else means
    column = given if isinstance(given, Column) else Column.of(name, given)
    population = np.ones(len(column)) if population is None else population
    sample = Sample.of_arguments(**{name: column}, population=population)
    sizes, column = _some_counted(sample.required("population")), sample.required(name)
    amounts, present = column.rescaled()[0], sizes > 0
    if not as_given:
        refuse_group_numbers(sizes, str(getattr(population, "name", "")))
    if means is not None:
        return sizes[present], amounts[present]
    if (orphaned := ~present & (amounts != 0)).any():
        raise column.error(orphaned, "an amount but no population", "Mend or remove such rows")
    if not as_given:
        refuse_running_shares(sizes[present], amounts[present])
        refuse_overlapping_shares(sizes, amounts, column.name)
    return sizes[present], amounts[present] / sizes[present]


def check_brackets(lower: Any, counts: Any, means: Any) -> tuple[Floats, Floats, Floats | None]:
    """Lower limits, shares of people and any means, by rising limit. An empty bracket needs no mean."""
    sample = Sample.of_arguments(lower=lower, counts=counts)
    column = sample.required("lower").numbers()
    sizes = _some_counted(sample.required("counts"))
    if column.extent[1] > MAX_AMOUNT:
        raise column.error(
            column.values > MAX_AMOUNT, "a value beyond 1e30", "Leave the highest bracket open, with no end"
        )
    limits = column.amounts()
    order = np.argsort(limits)
    if len(limits) < 2 or not np.diff(limits[order]).all():
        raise InputError("lower must hold a different limit for each of at least two brackets.")
    if means is None:
        return limits[order], sizes[order] / sizes.sum(), None

    counted = Sample.of({"means": means, "counts": counts})
    counted.leave_out(sizes == 0, "no count", column)
    counted.complete(None, [counted.required("means").name])
    given, upper = limits.copy(), np.empty_like(limits)
    given[sizes > 0] = counted.required("means").amounts()
    upper[order] = np.append(limits[order][1:], np.inf)
    if (outside := (given < limits) | (given > upper)).any():
        raise Column("means", given).error(outside, "a value outside its bracket", "Check it, and the limits")
    return limits[order], sizes[order] / sizes.sum(), given[order]


def _some_counted(column: Column) -> Floats:
    """Return the counts in a unit of their own, which only their proportions survive."""
    sizes = column.rescaled()[0]
    if not sizes.any():
        raise InputError(f"{column.role} is zero in every row. Give at least one person.")
    return sizes
