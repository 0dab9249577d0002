"""From outcomes and models' scores to which ranks best, and whether that is more than noise."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qini.core.compare import compare_pairs
from qini.core.intervals import ALPHA
from qini.core.progress import announce
from qini.data.outcomes import events, events_or_amounts, premiums, relativity_ranks
from qini.data.records import Records
from qini.data.sample import MISSING, ZERO_WEIGHT
from qini.data.tables import listed, read_roles, title, title_if_given
from qini.ranking.judge import Judge
from qini.ranking.report import Report, Settings


def evaluate(
    data: Any,
    *,
    outcome: str,
    scores: str | Iterable[str],
    weight: str | None = None,
    cluster: str | None = None,
    positive: object = None,
    premium: str | None = None,
    drop_missing: bool = False,
) -> Report:
    """Each model's Gini and AUC with intervals, and paired comparisons between them.

    Assumes that the scores were made without these rows' outcomes.

    Args:
        data: A data frame, a dict of columns, or the path of a CSV or Parquet file.
        outcome: The column of events or amounts. With exposure weights, a rate.
        scores: One column for each model. Higher predicts higher.
        weight: The column of sampling weights or exposures. Their scale does not matter.
        cluster: The column of units whose rows are not independent, such as customers.
        positive: The label of the event, where that would otherwise need a guess.
        premium: The column of current premiums, in the outcome's unit, for the ordered Gini.
        drop_missing: Leave out rows with a missing value, and count them, rather than refuse.

    Raises:
        InputError: With the column or option at fault, the cause and the way out.
    """
    scores, roles = listed("scores", scores), {"weight": weight, "cluster": cluster, "premium": premium}
    given = read_roles(data, outcome=outcome, score=scores, **roles)
    records = Records.of(given, drop_missing=drop_missing)
    column = records.column(title("outcome", outcome))
    value = events_or_amounts(column, positive)
    if value.dtype != bool and value.min() == 1 and value.max() == 2 and np.isin(value, (1, 2)).all():
        value = events(column, positive)  # more likely codes than counts, and either could be the event
    judge = Judge(records.rows(value), records.design(cluster=title_if_given("cluster", cluster)))
    prices = None if premium is None else premiums(records, title("premium", premium))

    models = {}
    for name in scores:
        announce(f"Measuring {name}")
        score, ordered = title("score", name), None
        if prices is not None:
            ordered = judge.ordered_gini(relativity_ranks(records, score, prices), prices)
        models[str(name)] = judge.model(str(name), records.numbers(score).values, ordered)
    comparisons = compare_pairs(models, judge.test)
    best = max(judge.ginis, key=lambda name: judge.ginis[name].value, default=None)
    return Report(
        rows=len(records),
        rows_dropped=records.sample.left_out[MISSING],
        rows_of_weight_zero=records.sample.left_out[ZERO_WEIGHT],
        events=int(np.count_nonzero(value)) if value.dtype == bool else None,
        sampling_units=int(judge.design.sizes.sum()),
        settings=Settings(
            str(outcome),
            **{
                role: None if name is None else str(name)
                for role, name in (roles | {"positive": positive}).items()
            },
        ),
        best=best,
        best_is_clear=len(judge.ginis) > 1
        and all(p.p_value < ALPHA for p in comparisons if best in (p.a, p.b)),
        models=models,
        comparisons=comparisons,
    )
