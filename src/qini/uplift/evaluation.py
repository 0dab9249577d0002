"""The main job: from an experiment with model scores to a decision."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

from qini.core.cells import compare_statistics
from qini.core.errors import InputError, within_floats
from qini.core.intervals import p_value
from qini.core.progress import announce
from qini.core.results import Binned
from qini.data.experiment import check_experiment
from qini.data.options import check_audience, check_number, check_share
from qini.data.sample import MISSING, OTHER_ARM, TRAINING, ZERO_WEIGHT
from qini.data.tables import listed, open_roles
from qini.uplift.checklist import against_training, checklist
from qini.uplift.conventions import CONVENTIONS, NORMALIZATIONS
from qini.uplift.decision import Choice
from qini.uplift.leaks import OR_A_LEAK, leak_fault
from qini.uplift.rate import DEFINITIONS
from qini.uplift.report import Check, Model, Report, Terms, Trial
from qini.uplift.scoring import Measured, Scorer
from qini.uplift.sizing import with_people_to_settle
from qini.uplift.views import Views
from qini.uplift.volumes import cuts_to_expect


@within_floats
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
    cluster: str | None = None,
    propensity: str | None = None,
    mu0: str | None = None,
    mu1: str | None = None,
    validation: str | None = None,
    treated: object = None,
    control: object = None,
    positive: object = None,
    drop_missing: bool = False,
) -> Report:
    """Say which model to deploy, to how many people, and how sure that is.

    Assumes that treatment was assigned at random, and that the scores were made without
    these rows' outcomes.

    Args:
        data: A data frame, a dict of columns, a file's path, or a DuckDB, Polars or Spark lazy frame.
        outcome: The column of outcomes: 0/1, or an amount. More is better.
        treatment: The column that says which arm each row was in.
        scores: One column for each model. Higher means treat sooner.
        cost: Of treating one person. Without it, the plan of greatest impact is found.
        value: Of one unit of the outcome; 1 if not given.
        share: A fixed volume, as a fraction, at which to compare the models.
        audience: How many people the campaign could reach; the number of rows if not given.
        weight: The column of sampling weights. Their scale does not matter.
        cluster: The column of the units that were assigned whole, such as households or stores.
        propensity: The column of each row's chance of treatment, where that was not one for all.
        mu0: The column of outcomes predicted without treatment. With `mu1`, it cuts the noise.
        mu1: The column of outcomes predicted with treatment.
        validation: A column that marks validation rows. The report is of those, and compares each
            model's Qini with that on the other, training, rows.
        treated: The label of the treated arm, where that would otherwise need a guess.
        control: The label of the control arm, where there are more than two.
        positive: The label of the good outcome, where there are two that are not flags.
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
        audience = check_audience(audience)

    roles = {
        "weight": weight,
        "cluster": cluster,
        "propensity": propensity,
        "mu0": mu0,
        "mu1": mu1,
        "validation": validation,
    }
    columns = {"outcome": outcome, "treatment": treatment, "score": scores, **roles}
    with open_roles(data, columns, labels=("treatment", "validation"), positive=positive) as source:
        if not isinstance(source, dict):
            from qini.uplift.in_engine import EngineViews, take_census  # Narwhals is slow to import
        given = source if isinstance(source, dict) else take_census(source)
        experiment = check_experiment(given, treated=treated, control=control, drop_missing=drop_missing)
        terms = Terms(cost, value, share, audience or float(experiment.sample.count()))
        if not math.isfinite(terms.break_even / experiment.outcome_unit):
            raise InputError(
                "cost is too large beside value to compute with. State both in the same currency."
            )
        names = {role: None if name is None else str(name) for role, name in roles.items()}
        names |= {"outcome": str(outcome), "treatment": str(treatment)}
        report = partial(_report, list(map(str, scores)), names, terms)
        parts = [experiment] if experiment.training is None else [experiment, experiment.training]
        if isinstance(source, dict):
            return report(*map(Views, parts))
        views = [EngineViews(source, part, cuts_to_expect(share)) for part in parts]
        return views[0].inquiry.settle(lambda: report(*views), *(own.inquiry for own in views[1:]))


def _report(
    scores: list[str], names: dict[str, Any], terms: Terms, views: Views, training: Views | None = None
) -> Report:
    scorer, unit, propensity, measured = Scorer(views), views.unit, names["propensity"], {}
    for place, name in enumerate(scores):
        announce(f"Measuring {name}, {place + 1} of {len(scores)}")
        measured[name] = scorer.measure(place, terms.share)
    checks = {name: checklist(model.bands, unit) for name, model in measured.items()}
    if training is not None:
        earlier, units = Scorer(training), (training.unit, unit)
        for place, name in enumerate(scores):
            checks[name]["training"] = against_training(
                earlier.qini_area(place), measured[name].qini_area, units
            )
    unbalanced = [name for name, model in measured.items() if model.is_unbalanced]
    leaking = [name for name, model in measured.items() if model.is_leaking]
    fault = leak_fault(leaking) if leaking else _imbalance(unbalanced, propensity)

    announce("Comparing plans and models")
    (control_rows, treated_rows), left_out = views.arm_counts, views.experiment.sample.left_out
    volumes = {name: model.volumes for name, model in measured.items()}
    choice = Choice(volumes, unit, terms, control_rows + treated_rows, fault)

    errors = {name: views.binning_error(place) for place, name in enumerate(scores)}
    comparisons = compare_statistics({name: model.qini_area for name, model in measured.items()}, unit)
    return Report(
        rows=control_rows + treated_rows,
        rows_dropped=left_out[MISSING],
        rows_of_other_arms=left_out[OTHER_ARM],
        rows_of_weight_zero=left_out[ZERO_WEIGHT],
        rows_of_training=left_out[TRAINING],
        decision=choice.decision(),
        terms=terms,
        experiment=Trial(
            **names,
            clusters=views.clusters.count if views.clusters else None,
            unbalanced_scores=unbalanced,
            leaking_scores=leaking,
            outcome_is_binary=views.is_binary,
            treated_rows=treated_rows,
            control_rows=control_rows,
            treated_mean=views.arm_means[1] * unit,
            control_mean=views.arm_means[0] * unit,
            average_uplift=choice.average_uplift(),
        ),
        models={name: _model(name, model, choice, checks[name], unit) for name, model in measured.items()},
        comparisons=with_people_to_settle(comparisons, control_rows + treated_rows),
        conventions={name: convention.definition for name, convention in CONVENTIONS.items()} | DEFINITIONS,
        binned={
            name: Binned.of(*own, measured[name].coefficients["unscaled"])
            for name, own in errors.items()
            if own
        },
    )


def _imbalance(scores: list[str], propensity: str | None) -> str | None:
    if not scores:
        return None
    if propensity is not None:
        cause = f"who was treated does not fit {propensity}: it must be each row's chance of the treated arm"
    else:
        cause = (
            f"the treated share varies with {' and '.join(scores)}, so treatment was not assigned with one "
            "chance for all: give each row's propensity, or the clusters that were assigned"
        )
    return f"{cause}; {OR_A_LEAK}"


def _model(name: str, measured: Measured, choice: Choice, checks: dict[str, Check], unit: float) -> Model:
    best_plan, plans = choice.plans_of(name)
    return Model(
        qini={normalization: measured.coefficients[normalization] for normalization in NORMALIZATIONS},
        uplift_auc=measured.coefficients["uplift_auc"],
        rate_qini=measured.rate_qini,
        autoc=measured.autoc,
        toc=measured.toc,
        p_value=p_value(measured.qini_area.value, measured.qini_area.noise),
        best_plan=best_plan,
        plans=plans,
        bands=measured.bands.listed(unit),
        checks=checks,
        distinct_scores=measured.distinct_scores,
        score_percentiles=measured.score_percentiles,
        qini_curve=measured.qini_curve,
        qini_band=measured.qini_band,
    )
