"""The arms of an experiment: which rows were treated, and which are for validation. Nothing here guesses."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qini.core.arrays import Mask
from qini.core.errors import InputError
from qini.data.cells import Label
from qini.data.columns import Column, show_labels
from qini.data.sample import OTHER_ARM, TRAINING, Sample

_MEANS_TREATED = {1, "treated", "treatment"}  # True and yes read as 1.
_MEANS_CONTROL = {0, "control", "untreated"}
_MAX_ARMS = 100  # With more, and none of them named, the column is likely a score.
_MEANS_VALIDATION = (1, "validation", "valid", "val", "test", "holdout")
_MEANS_TRAINING = (0, "training", "train")


def check_experiment(
    given: Mapping[str, object],
    *,
    treated: object = None,
    control: object = None,
    drop_missing: bool | None = None,
) -> tuple[Sample, Sample | None]:
    """Return the rows to report on, and any training rows. Their treatment column becomes a mask."""
    sample = Sample.of(given)
    if len(sample.all("mu0")) != len(sample.all("mu1")):
        raise InputError(
            "Give both mu0 and mu1, the outcomes predicted without and with treatment, or neither."
        )

    # Arms come first: what is missing in an arm that is not compared does no harm.
    sample.complete(drop_missing, [sample.required("treatment").name])
    arms = sample.required("treatment")
    is_treated, other_arm = split_arms(arms, treated, control)
    sample.columns[arms.name] = replace(arms, values=is_treated, items=None)
    if other_arm is not None:
        sample.leave_out(other_arm, OTHER_ARM, arms)
    sample.complete(drop_missing)

    training = None
    if (marks := sample.column("validation")) is not None:
        is_validation, training = _validation_rows(marks), Sample(dict(sample.columns))
        training.leave_out(is_validation, "a validation mark", marks)
        _weigh_arms(training)
        sample.leave_out(~is_validation, TRAINING, marks)
    _weigh_arms(sample)
    return sample, training


def split_arms(column: Column, treated: object, control: object) -> tuple[Mask, Mask | None]:
    """Return a mask of the treated rows, and one of the rows in neither named arm, if there are any."""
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
        if len(spellings) > _MAX_ARMS:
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


def _weigh_arms(sample: Sample) -> None:
    sample.weigh()
    treatment = sample.required("treatment")
    if sample.left_out and (treatment.values.all() or not treatment.values.any()):
        raise InputError(
            f"{treatment.name} has no {'control' if treatment.values.any() else 'treated'} row left once "
            f"those with {' or '.join(sample.left_out)} are left out. Give usable rows of both arms."
        )


def _validation_rows(column: Column) -> Mask:
    column = (column if column.as_flags() is not None else column.by_value_labels()).coded()
    if not column.rows_labelled(*_MEANS_VALIDATION, *_MEANS_TRAINING).all():
        raise InputError(
            f"{column.name} holds {show_labels(column.spellings())}. Mark validation rows with 1, true or "
            "'validation', and training rows with 0, false or 'train'."
        )
    return column.rows_labelled(*_MEANS_VALIDATION)
