"""An experiment's columns, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.tally import Rows
from qini.data.arms import split_arms
from qini.data.columns import Column, show_labels
from qini.data.sample import OTHER_ARM, TRAINING, Sample, in_safe_units

SUREST = 1e-9  # no chance of treatment may be nearer to 0 or 1

_MEANS_VALIDATION = (1, "validation", "valid", "val", "test", "holdout")
_MEANS_TRAINING = (0, "training", "train")


@dataclass(frozen=True)
class Experiment:
    rows: Rows  # arm 1 is the treated
    scores: list[Array]
    outcome_unit: float  # what an outcome of 1 in `rows` stands for
    weight_unit: float
    propensity: Array | None
    predictions: tuple[Array, Array] | None  # without and with treatment
    cluster: Array | None
    sample: Sample
    training: "Experiment | None"


def check_experiment(
    given: Mapping[str, Any], *, treated: object, control: object, drop_missing: bool | None
) -> Experiment:
    """`given` holds columns by the names errors should use, each of which starts with its role."""
    sample = Sample.of(given)
    (treatment,) = sample.named("treatment")
    if len(sample.named("mu0")) != len(sample.named("mu1")):
        raise InputError(
            "Give both mu0 and mu1, the outcomes predicted without and with treatment, or neither."
        )

    # Arms come first: what is missing in an arm that is not compared does no harm.
    sample.complete([treatment], drop_missing)
    is_treated, other_arm = split_arms(sample.columns[treatment], treated, control)
    arms = sample.columns[treatment]
    sample.columns[treatment] = Column(
        arms.name, is_treated, source_rows=arms.source_rows, counts=arms.counts
    )
    if other_arm is not None:
        sample.leave_out(other_arm, OTHER_ARM, sample.columns[treatment])
    sample.complete(list(given), drop_missing)

    training = None
    if (marks := sample.column("validation")) is not None:
        is_validation = _validation_rows(marks)
        earlier = Sample(dict(sample.columns))
        earlier.leave_out(is_validation, "a validation mark", marks)
        training = _assemble(earlier, None)
        sample.leave_out(~is_validation, TRAINING, marks)
    return _assemble(sample, training)


def _assemble(sample: Sample, training: Experiment | None) -> Experiment:
    weight, weight_unit = sample.weights_if_given()
    treatment, outcomes = sample.required("treatment"), sample.required("outcome").numbers()
    is_treated = treatment.values
    if sample.left_out and (is_treated.all() or not is_treated.any()):
        raise InputError(
            f"{treatment.name} has no {'control' if is_treated.any() else 'treated'} row left once those "
            f"with {' or '.join(sample.left_out)} are left out. Give usable rows of both arms."
        )
    flags = outcomes.as_flags()
    value, outcome_unit = in_safe_units(outcomes) if flags is None else (flags, 1.0)
    propensity, cluster, mu0, mu1 = map(sample.column, ("propensity", "cluster", "mu0", "mu1"))
    return Experiment(
        rows=Rows(value, weight, is_treated.view(np.uint8), arms=2),
        scores=[sample.columns[score].numbers().values for score in sample.named("score")],
        outcome_unit=outcome_unit,
        weight_unit=weight_unit,
        propensity=None if propensity is None else chances(propensity),
        predictions=None
        if mu0 is None or mu1 is None
        else (predictions(mu0, outcome_unit), predictions(mu1, outcome_unit)),
        cluster=None if cluster is None else clusters(cluster, is_treated),
        sample=sample,
        training=training,
    )


def chances(column: Column) -> Array:
    column = column.numbers()
    if not SUREST <= column.extent[0] <= column.extent[1] <= 1 - SUREST:
        raise column.error(
            (column.values < SUREST) | (column.values > 1 - SUREST),
            "a value that is not between 0 and 1",
            "Give each row's chance of treatment, and remove rows whose arm was certain",
        )
    return column.values.astype(float, copy=False)


def predictions(column: Column, outcome_unit: float) -> Array:
    column = column.numbers()
    if max(map(abs, column.extent)) > 1e30 * outcome_unit:
        raise InputError(f"{column.name} is far larger than any outcome. Give it in the outcome's unit.")
    return column.values / np.float64(outcome_unit)


def clusters(column: Column, is_treated: Array | None = None) -> Array:
    codes = column.as_integers().codes()  # so that text and integers are pooled and folded alike
    if not codes.any():
        raise InputError(
            f"{column.name} has only one cluster, so the variance is unknown. Give at least two."
        )
    for arm in () if is_treated is None else (is_treated, ~is_treated):
        if not (arm & (codes != codes[arm.argmax()])).any():
            raise InputError(
                f"An arm has only one cluster of {column.name}, so its effect cannot be told from that "
                "cluster's own. Give at least two in each arm."
            )
    return codes


def _validation_rows(column: Column) -> Array:
    column = (column if column.as_flags() is not None else column.by_value_labels()).coded()
    if not column.rows_labelled(*_MEANS_VALIDATION, *_MEANS_TRAINING).all():
        raise InputError(
            f"{column.name} holds {show_labels(column.spellings())}. Mark validation rows with 1, true or "
            "'validation', and training rows with 0, false or 'train'."
        )
    return column.rows_labelled(*_MEANS_VALIDATION)
