"""Which rows were treated. Nothing here guesses."""

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.cells import Label
from qini.data.columns import Column, show_labels

_MEANS_TREATED = {1, "treated", "treatment"}  # true and yes read as 1
_MEANS_CONTROL = {0, "control", "untreated"}
_MOST_ARMS = 100  # of a column in which none is named


def split_arms(column: Column, treated: object, control: object) -> tuple[Array, Array | None]:
    """A mask of the treated rows, and one of the rows in neither named arm, if there are any."""
    if treated is None and control is None:
        flags = column.as_flags()
        if flags is not None and 0 < np.count_nonzero(flags) < len(flags):
            return flags, None
    column = column.by_value_labels(treated, control).coded()
    spellings = column.spellings()
    shown = show_labels(spellings)
    if len(spellings) == 1:
        raise InputError(f"{column.name} has only one arm, {shown}. Give both treated and control rows.")

    def find(option: str, wanted: object) -> Label | None:
        if wanted is not None and column.label_of(wanted) not in spellings:
            raise InputError(f"{column.name} has no row of the {option} arm {wanted!r}. Name one of {shown}.")
        return None if wanted is None else column.label_of(wanted)

    treated_label, control_label = find("treated", treated), find("control", control)
    if treated_label is None or control_label is None:
        if len(spellings) > _MOST_ARMS:
            raise InputError(
                f"{column.name} has {len(spellings):,} different values, as a score would. Name the "
                "column of arms: bare columns go in the order outcome, score, treatment."
            )
        if len(spellings) > 2:
            raise InputError(
                f"{column.name} has {len(spellings):,} arms: {shown}. Name the two to compare with "
                "treated= and control= (--treated, --control)."
            )
        first, second = spellings
        if treated is None and control is None:
            if second in _MEANS_TREATED and first in _MEANS_CONTROL:
                treated_label = second
            elif first in _MEANS_TREATED and second in _MEANS_CONTROL:
                treated_label = first
            else:
                raise InputError(
                    f"{column.name} holds {shown}. Name the treated arm with treated= (--treated)."
                )
        in_order = treated_label == first or control_label == second
        treated_label, control_label = (first, second) if in_order else (second, first)
    if treated_label == control_label:
        raise InputError(f"treated and control name the same arm of {column.name}. Name two of {shown}.")

    neither = None if len(spellings) == 2 else ~column.rows_labelled(treated_label, control_label)
    return column.rows_labelled(treated_label), neither
