"""The main job: from an experiment with model scores to a decision."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.influence import Spread, Statistic, compare_statistics
from qini.core.intervals import p_value
from qini.core.outline import Outline
from qini.core.results import Estimate
from qini.core.tally import Tally, rank
from qini.data.experiment import Experiment, check_experiment
from qini.data.options import check_number, check_share
from qini.data.sample import MISSING, OTHER_ARM, ZERO_WEIGHT
from qini.data.tables import listed, read_roles
from qini.uplift.coefficients import coefficients
from qini.uplift.conventions import CONVENTIONS, NORMALIZATIONS
from qini.uplift.decision import Choice
from qini.uplift.report import Model, Report, Terms, Trial
from qini.uplift.volumes import Volumes, shares_to_try


def evaluate(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    scores: str | Iterable[str],
    cost: float | None = None,
    value: float | None = None,
    share: float | None = None,
    audience: float | None = None,
    weight: str | None = None,
    treated: object = None,
    control: object = None,
    drop_missing: bool = False,
) -> Report:
    """Say which model to deploy, to how many people, and how sure that is.

    Assumes that treatment was assigned at random, row by row, and that the scores were made without
    these rows' outcomes.

    Args:
        data: A data frame, a dict of columns, or the path of a CSV or Parquet file.
        outcome: The column of outcomes: 0/1, or an amount. More is better.
        treatment: The column that says which arm each row was in.
        scores: One column for each model. Higher means treat sooner.
        cost: Of treating one person. Without it, the plan of greatest impact is found.
        value: Of one unit of the outcome; 1 if not given.
        share: A fixed volume, as a fraction, at which to compare the models.
        audience: How many people the campaign could reach; the number of rows if not given.
        weight: The column of sampling weights. Their scale does not matter.
        treated: The label of the treated arm, where that would otherwise need a guess.
        control: The label of the control arm, where there are more than two.
        drop_missing: Leave out rows with a missing value, and count them, rather than refuse.

    Raises:
        InputError: With the column or option at fault, the cause and the way out.
    """
    scores = listed("scores", scores)
    if cost is not None:
        cost = check_number("cost", cost, zero_allowed=True, hint="Give the cost of treating one person")
    if value is not None:
        value = check_number("value", value, hint="If the outcome is bad, such as churn, use its opposite")
    if share is not None:
        share = check_share(share)
    if audience is not None:
        audience = check_number("audience", audience, hint="Give the number of people you could treat")

    given = read_roles(data, outcome=outcome, treatment=treatment, score=scores, weight=weight)
    experiment = check_experiment(
        given, weighted=weight is not None, treated=treated, control=control, drop_missing=drop_missing
    )
    rows, unit = experiment.rows, experiment.outcome_unit
    terms = Terms(cost, value, share, audience or float(len(rows)))
    if not math.isfinite(terms.break_even / unit):
        raise InputError("cost is too large beside value to compute with. State both in the same currency.")

    spread = Spread.of(rows)
    measured = {
        str(name): _measure(score, experiment, spread, share)
        for name, score in zip(scores, experiment.scores, strict=True)
    }
    choice = Choice({name: model.volumes for name, model in measured.items()}, experiment, spread, terms)
    totals = measured[str(scores[0])].totals
    control_mean, treated_mean = ((totals.total / totals.weight)[:, 0] * unit).tolist()
    treated_rows = int(np.count_nonzero(rows.arm))
    return Report(
        rows=len(rows),
        rows_dropped=experiment.left_out[MISSING],
        rows_of_other_arms=experiment.left_out[OTHER_ARM],
        rows_of_weight_zero=experiment.left_out[ZERO_WEIGHT],
        decision=choice.decision(),
        terms=terms,
        experiment=Trial(
            outcome=str(outcome),
            treatment=str(treatment),
            weight=None if weight is None else str(weight),
            outcome_is_binary=rows.is_binary,
            treated_rows=treated_rows,
            control_rows=len(rows) - treated_rows,
            treated_mean=treated_mean,
            control_mean=control_mean,
            average_uplift=choice.average_uplift(),
        ),
        models={
            name: Model(model.qini, model.uplift_auc, model.p_value, *choice.plans_of(name))
            for name, model in measured.items()
        },
        comparisons=compare_statistics(
            {name: model.qini_area for name, model in measured.items()}, spread, unit
        ),
        conventions={name: convention.definition for name, convention in CONVENTIONS.items()},
    )


@dataclass(frozen=True)
class _Measured:
    """All that is kept of a model once its tally is let go."""

    qini: dict[str, Estimate]
    uplift_auc: Estimate
    p_value: float
    qini_area: Statistic
    volumes: Volumes
    totals: Tally


def _measure(score: Array, experiment: Experiment, spread: Spread, share: float | None) -> _Measured:
    ranking = rank(score, experiment.rows)
    shares = shares_to_try(ranking.tally, share)
    outline = Outline.of(ranking, experiment.rows, spread, exact_at=shares)
    estimates, qini = coefficients(ranking.tally, outline, experiment.outcome_unit)
    return _Measured(
        qini={name: estimates[name] for name in NORMALIZATIONS},
        uplift_auc=estimates["uplift_auc"],
        p_value=p_value(qini.value, qini.noise),
        qini_area=outline.cells.statistic(qini.value, qini.gradient),
        volumes=Volumes.of(ranking, outline, shares),
        totals=ranking.tally.points([-1]),
    )
