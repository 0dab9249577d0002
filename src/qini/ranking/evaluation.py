"""From outcomes and models' scores to which ranks best, and whether that is more than noise."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from qini.core.arrays import Array
from qini.core.compare import compare_pairs
from qini.core.errors import InputError, within_floats
from qini.core.intervals import ALPHA
from qini.core.progress import announce
from qini.data.outcomes import outcome_of_report, per_exposure
from qini.data.records import Records
from qini.data.sample import MISSING, ZERO_WEIGHT
from qini.data.tables import listed, open_roles
from qini.ranking.judge import Judge
from qini.ranking.rankings import Rankings
from qini.ranking.report import Model, Report, Settings


@within_floats
def evaluate(
    data: Any,
    *,
    outcome: str,
    scores: str | Iterable[str],
    weight: str | None = None,
    exposure: str | None = None,
    cluster: str | None = None,
    positive: object = None,
    premium: str | None = None,
    drop_missing: bool = False,
) -> Report:
    """Each model's Gini and AUC with intervals, and paired comparisons between them.

    Assumes that the scores were made without these rows' outcomes.

    Args:
        data: A data frame, a dict of columns, a file's path, or a DuckDB, Polars or Spark lazy frame.
        outcome: The column of events or amounts.
        scores: One column for each model. Higher predicts higher.
        weight: The column of sampling weights. Their scale does not matter.
        exposure: The column of exposures, such as years insured. The outcome is then each row's total, and
            scores and premiums are per unit of exposure.
        cluster: The column of units whose rows are not independent, such as customers.
        positive: The label of the event, where that would otherwise need a guess.
        premium: The column of current premiums, on the same footing as the scores, for the ordered Gini.
        drop_missing: Leave out rows with a missing value, and count them, rather than refuse.

    Raises:
        InputError: With the column or option at fault, the cause and the way out.
    """
    scores = listed("scores", scores)
    if exposure is not None and (weight is not None or positive is not None):
        raise InputError(
            "exposure is the weight, and makes the outcome a rate. Leave out weight and positive."
        )
    roles = {"weight": weight, "exposure": exposure, "cluster": cluster, "premium": premium}
    settings = Settings(
        str(outcome),
        **{
            role: None if name is None else str(name)
            for role, name in (roles | {"positive": positive}).items()
        },
    )
    labels = () if positive is None else ("outcome",)
    with open_roles(
        data, {"outcome": outcome, "score": scores, **roles}, labels=labels, engines=exposure is None
    ) as source:
        if not isinstance(source, dict):
            from qini.ranking.in_engine import EngineRankings, take_census  # Narwhals is slow to import
        given = source if isinstance(source, dict) else take_census(source, bool(labels))
        records = Records.of(given, drop_missing=drop_missing)
        if exposure is None:
            value = outcome_of_report(records.sample.required("outcome"), positive)
        else:
            records, value = per_exposure(records)
        rankings = Rankings(records, value)
        report = partial(_report, list(map(str, scores)), settings, records, value)
        if isinstance(source, dict):
            return report(rankings)
        in_engine = EngineRankings(source, records, value, bool(labels))
        return in_engine.inquiry.settle(lambda: report(in_engine))


def _report(
    scores: list[str], settings: Settings, records: Records, value: Array, rankings: Rankings
) -> Report:
    responses, is_binary = records.sample.count(value != 0), value.dtype == bool
    are_plain = settings.weight is None and settings.cluster is None
    judge = Judge(
        rankings.score(0), None if is_binary else rankings.outcome(), len(records), responses, are_plain
    )
    models = {}
    for place, name in enumerate(scores):
        announce(f"Measuring {name}")
        ratios = None if settings.premium is None else rankings.relativity(place)
        models[name] = judge.model(name, rankings.score(place), ratios)
    comparisons = compare_pairs(models, judge.test)
    best = max(judge.ginis, key=lambda name: judge.ginis[name].value, default=None)
    backwards = [name for name, model in models.items() if (model.gini.high or 0) < 0]
    rivals = [
        name for name in backwards if best and name != best and _might_match(models[name], models[best])
    ]
    return Report(
        rows=len(records),
        rows_dropped=records.sample.left_out[MISSING],
        rows_of_weight_zero=records.sample.left_out[ZERO_WEIGHT],
        events=responses if is_binary else None,
        sampling_units=int(judge.design.sizes.sum()),
        effective_units=judge.effective_units,
        settings=settings,
        best=best,
        best_is_clear=len(judge.ginis) > 1
        and not rivals
        and all(p.p_value < ALPHA for p in comparisons if best in (p.a, p.b)),
        backwards=backwards,
        backwards_rivals=rivals,
        models=models,
        comparisons=comparisons,
        binned=dict(rankings.binned(judge, settings.outcome, models)) if judge.ginis else {},
    )


def _might_match(backwards: Model, best: Model) -> bool:
    """Whether its interval reaches the best one's once it is reversed, which negates its Gini exactly."""
    return best.gini.low is None or (backwards.gini.negated().high or 0) >= best.gini.low
