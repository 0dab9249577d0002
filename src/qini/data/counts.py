"""Checked columns of tables whose rows are categories, classes or brackets.

Some published tables would pass for groups of people. Each is refused only on two signs, and the user can
overrule that.
"""

import re
from itertools import product
from typing import Any

import numpy as np

from qini.core.arrays import Floats
from qini.core.errors import InputError
from qini.data.cells import as_label
from qini.data.columns import Column
from qini.data.roles import MAX_AMOUNT
from qini.data.sample import Sample

_OVERRULE = "If the table is right, ask for as_given=True (--as-given)."
_WHOLES = (1, 100)
_ROUNDING = 0.011  # Shares printed as whole percents often add up to 99 or 101.
_MIN_GROUPS = 4
_MAX_EXTRA_ROWS = 5  # So many are looked for at each end of a table.
_NAME_OF_RANKS = re.compile(r"((ter|quar|quin|ven|cen)tile|decile|group|class|rank)s?\W*$", re.IGNORECASE)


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
    """Return the size and the mean of each group that has anyone in it, in units of their own."""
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
        _refuse_group_numbers(sizes, str(getattr(population, "name", "")))
    if means is not None:
        return sizes[present], amounts[present]
    if (orphaned := ~present & (amounts != 0)).any():
        raise column.error(orphaned, "an amount but no population", "Mend or remove such rows")
    if not as_given:
        _refuse_running_shares(sizes[present], amounts[present])
        _refuse_overlapping_shares(sizes, amounts, column.name)
    return sizes[present], amounts[present] / sizes[present]


def check_brackets(lower: Any, counts: Any, means: Any) -> tuple[Floats, Floats, Floats | None]:
    """Return lower limits, shares of people and any means, by rising limit.

    An empty bracket needs no mean.
    """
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


def _refuse_group_numbers(sizes: Floats, name: str) -> None:
    """Refuse sizes of 1, 2, 3 and so on in a column with a name such as "decile"."""
    if _NAME_OF_RANKS.search(name) and len(sizes) > 2 and np.array_equal(sizes, np.arange(len(sizes)) + 1):
        raise InputError(
            f"{name} counts 1, 2, 3, ..., as the groups' numbers do. For population, give each group's size "
            f"or share, or leave it out if they are equally large. {_OVERRULE}"
        )


def _refuse_running_shares(sizes: Floats, amounts: Floats) -> None:
    """Refuse amounts that rise to exactly a whole, if the sizes do too or they bend as a Lorenz curve."""
    if len(sizes) < 3 or not _rises_to_a_whole(amounts):
        return
    bends = np.diff(np.diff(amounts, prepend=0) / sizes) * sizes.sum() / amounts[-1]
    is_bent = max(np.mean(bends > 1e-9), np.mean(bends < -1e-9)) > 0.5
    if _rises_to_a_whole(sizes) or (len(sizes) > _MIN_GROUPS and is_bent):
        raise InputError(
            "income rises to a whole, as running shares do. Give each group's own share, and population "
            f"likewise. {_OVERRULE}"
        )


def _refuse_overlapping_shares(sizes: Floats, amounts: Floats, name: str) -> None:
    """Refuse groups such as quintiles and then "Top 5%", whose people would count twice.

    The signs are a run of groups in order that adds up to a whole, and beyond its richest a row that could
    be a part of that group.
    """
    if _is_whole(amounts.sum()) or not sizes.all():
        return
    rows = np.arange(len(sizes))
    for order, before, after in product(
        (rows, rows[::-1]), range(_MAX_EXTRA_ROWS + 1), range(1, _MAX_EXTRA_ROWS + 1)
    ):
        run = order[before:-after]
        if len(run) < _MIN_GROUPS or not _is_whole(amounts[run].sum()):
            continue
        richest, extra = run[-1], order[-after]
        is_part = 0 < amounts[extra] < amounts[richest] and sizes[extra] <= sizes[richest]
        holds_everyone = _is_whole(sizes[run].sum()) or np.ptp(sizes[run]) <= _ROUNDING * sizes[richest]
        if is_part and holds_everyone and (np.diff(amounts[run] / sizes[run]) > 0).all():
            raise InputError(
                f"{name} adds up to {amounts.sum():.4g}, but to {amounts[run].sum():.4g} in rows "
                f"{run.min() + 1} to {run.max() + 1} alone. So row {extra + 1} seems to be a part of another "
                f"group, as the top 5% is of the top fifth. Keep only groups that do not overlap. {_OVERRULE}"
            )


def _rises_to_a_whole(values: Floats) -> bool:
    return bool((np.diff(values) > 0).all()) and any(abs(values[-1] / whole - 1) < 1e-9 for whole in _WHOLES)


def _is_whole(total: float) -> bool:
    return any(abs(total / whole - 1) <= _ROUNDING for whole in _WHOLES)
