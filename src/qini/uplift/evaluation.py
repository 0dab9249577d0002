"""The main job: from an experiment with model scores to a decision."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from qini.core import tuned
from qini.core.arrays import Vector
from qini.core.inference import comparisons
from qini.core.linearized import Linearized, total
from qini.core.moments import Moments, Statistics
from qini.core.progress import announce
from qini.core.ranked import Coarsening, Integral, Ranking
from qini.core.results import Comparison
from qini.data.arms import check_experiment
from qini.data.options import check_terms
from qini.data.sample import MISSING, OTHER_ARM, TRAINING, ZERO_WEIGHT
from qini.data.tables import listed, load
from qini.uplift.checklist import against_training
from qini.uplift.coefficients import CONVENTIONS, QINI, Divisors, area_integrals, area_of
from qini.uplift.decision import PolicySelection, gains_at_share
from qini.uplift.diagnostics import imbalance_fault, leak_fault
from qini.uplift.estimators import GRID, Forms, next_forms, rankings
from qini.uplift.experiment import Experiment, arm_terms, checked
from qini.uplift.model import ModelStatistics
from qini.uplift.power import with_people_to_settle
from qini.uplift.rate import DEFINITIONS, Rate
from qini.uplift.report import Check, Report, Terms, Trial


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
    scores, stated = listed("scores", scores), check_terms(cost, value, share, audience)
    roles = {
        "weight": weight,
        "cluster": cluster,
        "propensity": propensity,
        "mu0": mu0,
        "mu1": mu1,
        "validation": validation,
    }
    columns = {"outcome": outcome, "treatment": treatment, "score": scores, **roles}
    names = {role: None if name is None else str(name) for role, name in columns.items() if role != "score"}

    with load(data, columns, keys=_scores, totals=arm_terms, positive=positive) as (given, backend_of):
        sample, training = check_experiment(
            given, treated=treated, control=control, drop_missing=drop_missing
        )
        experiment = checked(backend_of(sample))
        estimates = _Estimates.of(experiment, list(map(str, scores)), stated["share"])
        moments = experiment.data.moments(estimates.statistics())
        overfitting = {} if training is None else _against(checked(backend_of(training)), estimates, moments)
    terms = Terms(**stated | {"audience": stated["audience"] or float(sample.count())})
    return _report(experiment, names, terms, estimates, moments, overfitting)


def _scores(numbers: Callable[[str], list[Vector]]) -> list[Vector]:
    return numbers("score")


@dataclass(frozen=True)
class _Estimates:
    models: dict[str, ModelStatistics]
    at_share: dict[str, Linearized]  # Each model's gain at a stated volume.
    weight: Linearized

    @classmethod
    def of(cls, experiment: Experiment[Vector], names: list[str], share: float | None) -> "_Estimates":
        integrals = Forms[Mapping[str, Integral]](
            area_integrals(experiment.rows.is_binary), {}, {"rate": Rate(experiment.aipw).integral}
        )
        wanted = [
            ranking
            for score in experiment.scores
            for ranking in rankings(experiment, score, share, integrals)
        ]
        tallies, models, divisors = experiment.data.tally(wanted), dict[str, ModelStatistics](), None
        for name in names:
            announce(f"Measuring {name}, {len(models) + 1} of {len(names)}")
            forms = next_forms(experiment, tallies)
            divisors = divisors or Divisors.of(forms.curves)
            models[name] = ModelStatistics.of(experiment, forms, divisors, share)
        cut_offs = {name: model.cut_offs for name, model in models.items()}
        return cls(models, gains_at_share(cut_offs, share), total(forms.curves, "n"))

    @property
    def areas(self) -> dict[str, Linearized]:
        """The Qini areas, on which rankings are tested."""
        return {name: model.coefficients.areas[QINI] for name, model in self.models.items()}

    def statistics(self) -> Statistics:
        statistics = Statistics(
            paired=[list(self.areas.values()), list(self.at_share.values())], total_weight=self.weight
        )
        for model in self.models.values():
            model.declare(statistics)
        return statistics


def _against(training: Experiment[Vector], estimates: _Estimates, moments: Moments) -> dict[str, Check]:
    """Check each model's Qini on the validation rows against that on the training rows."""
    coarsening = Coarsening(area_integrals(is_binary=False), np.ones(1), GRID)
    tallies = list(
        training.data.tally([Ranking(training.curves, score, None, coarsening) for score in training.scores])
    )
    areas = list(map(area_of, tallies))
    of_training = training.data.moments(Statistics(alone=areas, total_weight=total(tallies[0], "n")))
    return {
        name: against_training((before, of_training), (after, moments))
        for before, (name, after) in zip(areas, estimates.areas.items(), strict=True)
    }


def _report(
    experiment: Experiment[Vector],
    names: dict[str, Any],
    terms: Terms,
    estimates: _Estimates,
    moments: Moments,
    overfitting: dict[str, Check],
) -> Report:
    announce("Comparing plans and models")
    sample, found = experiment.data.sample, estimates.models
    unbalanced = [name for name, model in found.items() if model.balance.rejects(moments, len(found))]
    leaking = [name for name, model in found.items() if model.is_leaking]
    fault = (
        leak_fault(leaking)
        if leaking
        else imbalance_fault(unbalanced, names["propensity"])
        if unbalanced
        else None
    )
    rows, treated_rows = sample.count(), sample.count(experiment.is_treated)
    selection = PolicySelection(
        {name: model.cut_offs for name, model in found.items()}, moments, terms, rows, fault
    )
    models = {
        name: model.model(
            moments, selection.plans_of(name), {"training": overfitting[name]} if overfitting else {}
        )
        for name, model in found.items()
    }
    binned = {name: model.binned(models[name].qini["unscaled"]) for name, model in found.items()}
    return Report(
        rows=rows,
        rows_dropped=sample.left_out[MISSING],
        rows_of_other_arms=sample.left_out[OTHER_ARM],
        rows_of_weight_zero=sample.left_out[ZERO_WEIGHT],
        rows_of_training=sample.left_out[TRAINING],
        decision=selection.decision(estimates.at_share),
        terms=terms,
        experiment=Trial(
            **names,
            clusters=moments.design.units if moments.design.has_clusters else None,
            unbalanced_scores=unbalanced,
            leaking_scores=leaking,
            outcome_is_binary=experiment.rows.is_binary,
            treated_rows=treated_rows,
            control_rows=rows - treated_rows,
            treated_mean=experiment.arm_means[1],
            control_mean=experiment.arm_means[0],
            average_uplift=selection.average_uplift(),
        ),
        models=models,
        comparisons=with_people_to_settle(_compared(estimates.areas, moments), rows),
        conventions={name: convention.definition for name, convention in CONVENTIONS.items()} | DEFINITIONS,
        binned={name: bins for name, bins in binned.items() if bins},
    )


def _compared(areas: dict[str, Linearized], moments: Moments) -> list[Comparison]:
    if len(areas) < 2:
        return []
    variances = {name: moments.variance(area).item() for name, area in areas.items()}
    pairs, function = list(combinations(areas, 2)), moments.gaps(list(areas.values()), tuned.QINI_AREA)
    gaps, scales = np.array([(areas[a].value - areas[b].value, variances[a]) for a, b in pairs]).T
    return comparisons(dict(zip(pairs, function.tests(gaps, scales), strict=True)))
