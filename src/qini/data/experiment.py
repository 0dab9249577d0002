"""An experiment's columns, checked and ready to be tallied."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.tally import Rows
from qini.data.arms import split_arms
from qini.data.columns import Column
from qini.data.sample import OTHER_ARM, Sample, in_safe_units

CONTROL, TREATED = 0, 1


@dataclass(frozen=True)
class Experiment:
    rows: Rows
    scores: list[Array]
    outcome_unit: float  # what an outcome of 1 in `rows` stands for
    weight_unit: float
    left_out: Counter[str]


def check_experiment(
    given: Mapping[str, Any], *, weighted: bool, treated: object, control: object, drop_missing: bool | None
) -> Experiment:
    """`given` holds, by the names errors should use: outcome, treatment, scores, then any weight."""
    sample = Sample.of(given)
    outcome, treatment, *scores = given
    weight_name = scores.pop() if weighted else None

    # Arms come first: what is missing in an arm that is not compared does no harm.
    sample.complete([treatment], drop_missing)
    is_treated, other_arm = split_arms(sample.columns[treatment], treated, control)
    sample.columns[treatment] = Column(treatment, is_treated)
    if other_arm is not None:
        sample.leave_out(other_arm, OTHER_ARM, sample.columns[treatment])
    sample.complete(list(given), drop_missing)
    weight, weight_unit = (None, 1.0) if weight_name is None else sample.weights(weight_name)

    is_treated = sample.columns[treatment].values
    if sample.left_out and (is_treated.all() or not is_treated.any()):
        raise InputError(
            f"{treatment} has no {'control' if is_treated.any() else 'treated'} row left once those with "
            f"{' or '.join(sample.left_out)} are left out. Give usable rows of both arms."
        )
    outcomes = sample.columns[outcome].numbers()
    flags = outcomes.as_flags()
    value, outcome_unit = in_safe_units(outcomes) if flags is None else (flags, 1.0)
    return Experiment(
        Rows(value, weight, is_treated.view(np.uint8), arms=2),
        [sample.columns[score].numbers().values for score in scores],
        outcome_unit,
        weight_unit,
        sample.left_out,
    )
