"""Measures and curves of one score, from bare columns.

Each takes lists, NumPy arrays, or pandas, Polars or Arrow columns:

- `outcome`: 0/1, true/false or yes/no. For other labels name the `positive` one. The Gini and the gains
  and lift curves take counts and amounts too.
- `score`: higher predicts higher. A backwards score is never flipped, and equal scores enter together.
- `weight`: sampling weights, or exposures with the outcome as a rate.
"""

from collections.abc import Callable
from typing import Any

from qini.core.arrays import Array
from qini.core.concentration import lead_and_mean, own_lead_and_mean
from qini.core.errors import nan_curve_if_undefined, nan_if_undefined
from qini.core.results import Curve
from qini.core.tally import Order, Rows, tally_blocks
from qini.data.columns import Column
from qini.data.outcomes import events, events_or_amounts, premiums, relativity_ranks
from qini.data.records import Records
from qini.ranking.formulas import (
    check_best_lead,
    greatest_separation,
    per_premium,
    positive_total,
    rankable,
    roc_points,
)


@nan_if_undefined
def auc(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> float:
    """The chance that an event outscores a non-event, a tie counting half."""
    return (1 + _normalized(*_checked(events, outcome, score, weight, positive))) / 2


@nan_if_undefined
def gini(
    outcome: Any, score: Any, *, weight: Any = None, positive: object = None, normalized: bool = True
) -> float:
    """Twice the area between the gains curve and the diagonal, over a perfect ranking's if `normalized`.

    Normalized and with two classes, it is 2 AUC - 1.
    """
    return (_normalized if normalized else _raw)(
        *_checked(events_or_amounts, outcome, score, weight, positive)
    )


@nan_if_undefined
def ks(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> float:
    """The greatest gap between the classes' distributions of the score. Reversing the score leaves it."""
    key, rows = _checked(events, outcome, score, weight, positive)
    rows = rankable(rows)
    return greatest_separation(tally_blocks(key, rows), rows)


@nan_if_undefined
def ordered_gini(loss: Any, score: Any, premium: Any, *, weight: Any = None) -> float:
    """Whether `score` finds policies that `premium` misprices (Frees, Meyers and Cummings).

    All three are amounts per policy; or all are rates, with exposures for `weight`.
    """
    return _raw(*_by_relativity(Records.of_arguments(weight, loss=loss, score=score, premium=premium)))


@nan_curve_if_undefined
def roc_curve(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> Curve:
    """The true positive rate against the false positive rate."""
    key, rows = _checked(events, outcome, score, weight, positive)
    order = Order.of(key)
    return Curve("roc", *roc_points(order.tally(rankable(rows))), order.keys())


@nan_curve_if_undefined
def gains_curve(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> Curve:
    """The share of all outcomes in each top share of the rows: the cumulative accuracy profile."""
    return _shares("gains", *_checked(events_or_amounts, outcome, score, weight, positive))


@nan_curve_if_undefined
def lift_curve(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> Curve:
    """Each top share's mean outcome over the overall mean. It has no point at the origin."""
    gains = _shares("gains", *_checked(events_or_amounts, outcome, score, weight, positive))
    return Curve("lift", gains.x[1:], gains.y[1:] / gains.x[1:], gains.thresholds)


@nan_curve_if_undefined
def ordered_lorenz_curve(loss: Any, score: Any, premium: Any, *, weight: Any = None) -> Curve:
    """The share of losses against the share of premiums, by rising score over premium."""
    records = Records.of_arguments(weight, loss=loss, score=score, premium=premium)
    key, rows = _by_relativity(records)
    relativities = records.numbers("score").values / records.numbers("premium").values.astype(float)
    return _shares("ordered_lorenz", -key, rows, shown_keys=relativities)


def _checked(
    read: Callable[[Column, object], Array], outcome: Any, score: Any, weight: Any, positive: object
) -> tuple[Array, Rows]:
    records = Records.of_arguments(weight, outcome=outcome, score=score)
    return records.numbers("score").values, records.rows(read(records.column("outcome"), positive))


def _by_relativity(records: Records) -> tuple[Array, Rows]:
    prices = premiums(records, "premium")
    return relativity_ranks(records, "score", prices), per_premium(records.amounts("loss")[0], prices)


def _normalized(key: Array, rows: Rows) -> float:
    rows = rankable(rows)
    lead, mean = lead_and_mean(key, rows)
    best = mean * (1 - mean) if rows.is_binary else own_lead_and_mean(rows)[0]
    check_best_lead(best)
    return min(max(lead / best, -1.0), 1.0)  # rounding can overstep


def _raw(key: Array, rows: Rows) -> float:
    lead, mean = lead_and_mean(key, rows)
    return lead / positive_total(mean)


def _shares(name: str, key: Array, rows: Rows, shown_keys: Array | None = None) -> Curve:
    order = Order.of(key)
    tally = order.tally(rows)
    x, y = tally.x, tally.total[0]
    thresholds = (key if shown_keys is None else shown_keys)[order.rows[order.ends]]
    return Curve(name, x / x[-1], y / positive_total(y[-1]), thresholds)
