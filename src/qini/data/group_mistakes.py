"""Published tables that would pass for groups of people. Each guess needs two signs, and can be overruled."""

import re
from itertools import product

import numpy as np

from qini.core.arrays import Floats
from qini.core.errors import InputError

_OVERRULE = "If the table is right, ask for as_given=True (--as-given)."
_WHOLES = (1, 100)
_ROUNDING = 0.011  # Shares printed as whole percents often add up to 99 or 101.
_MIN_GROUPS = 4
_MAX_EXTRA_ROWS = 5  # at each end of a table
_NAME_OF_RANKS = re.compile(r"((ter|quar|quin|ven|cen)tile|decile|group|class|rank)s?\W*$", re.IGNORECASE)


def refuse_group_numbers(sizes: Floats, name: str) -> None:
    """The signs are sizes of 1, 2, 3 and so on, and a name such as "decile"."""
    if _NAME_OF_RANKS.search(name) and len(sizes) > 2 and np.array_equal(sizes, np.arange(len(sizes)) + 1):
        raise InputError(
            f"{name} counts 1, 2, 3, ..., as the groups' numbers do. For population, give each group's size "
            f"or share, or leave it out if they are equally large. {_OVERRULE}"
        )


def refuse_running_shares(sizes: Floats, amounts: Floats) -> None:
    """The signs are a rise to exactly a whole, and either the same in the sizes or a Lorenz curve's bend."""
    if len(sizes) < 3 or not _rises_to_a_whole(amounts):
        return
    bends = np.diff(np.diff(amounts, prepend=0) / sizes) * sizes.sum() / amounts[-1]
    is_bent = max(np.mean(bends > 1e-9), np.mean(bends < -1e-9)) > 0.5
    if _rises_to_a_whole(sizes) or (len(sizes) > _MIN_GROUPS and is_bent):
        raise InputError(
            "income rises to a whole, as running shares do. Give each group's own share, and population "
            f"likewise. {_OVERRULE}"
        )


def refuse_overlapping_shares(sizes: Floats, amounts: Floats, name: str) -> None:
    """Such as quintiles and then "Top 5%", whose people would count twice.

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
