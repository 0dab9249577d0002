"""Measures and curves of one score, from bare columns.

Each takes lists, NumPy arrays, or pandas, Polars or Arrow columns:

- `outcome`: 0/1, true/false or yes/no. For other labels name the `positive` one. The Gini and the gains
  and lift curves take counts and amounts too.
- `score`: higher predicts higher. A backwards score is never flipped, and equal scores enter together.
- `weight`: sampling weights, or exposures with the outcome as a rate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from qini.core.arrays import Floats, Numbers, dot, extent
from qini.core.curves import CUMULATIVE, area, concentration
from qini.core.errors import nan_curve_if_undefined, nan_if_undefined
from qini.core.results import Curve
from qini.core.tally import Rows, SortOrder, rows_of, tally_blocks
from qini.data.columns import Column
from qini.data.outcomes import events, events_or_amounts
from qini.data.sample import Sample
from qini.ranking.estimators import (
    SAME_RELATIVITY,
    check_outcomes_differ,
    check_perfect_ranking,
    check_total,
    greatest_separation,
    per_premium,
    roc_points,
    with_classes_balanced,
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
    rows = _relative(rows)
    return greatest_separation(tally_blocks(key, rows), *_class_weights(rows))


@nan_if_undefined
def ordered_gini(loss: Any, score: Any, premium: Any, *, weight: Any = None) -> float:
    """Whether `score` finds policies that `premium` misprices (Frees, Meyers and Cummings 2011).

    All three are amounts per policy; or all are rates, with exposures for `weight`.
    """
    relativities, rows = _priced(loss, score, premium, weight)
    area_value, last = area(
        SortOrder.of(relativities).with_ties_within(SAME_RELATIVITY).blocks(rows), CUMULATIVE
    )
    return 2 * area_value * float(last.x[0]) / check_total(float(last["y"][0]))


@nan_curve_if_undefined
def roc_curve(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> Curve:
    """The true positive rate against the false positive rate."""
    key, rows = _checked(events, outcome, score, weight, positive)
    order = SortOrder.of(key)
    return Curve("roc", *roc_points(order.tally(_relative(rows))), order.keys())


@nan_curve_if_undefined
def gains_curve(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> Curve:
    """The share of all outcomes in each top share of the rows: the cumulative accuracy profile."""
    return _gains(*_checked(events_or_amounts, outcome, score, weight, positive))


@nan_curve_if_undefined
def lift_curve(outcome: Any, score: Any, *, weight: Any = None, positive: object = None) -> Curve:
    """Each top share's mean outcome over the overall mean. It has no point at the origin."""
    gains = _gains(*_checked(events_or_amounts, outcome, score, weight, positive))
    return Curve("lift", gains.x[1:], gains.y[1:] / gains.x[1:], gains.thresholds)


@nan_curve_if_undefined
def ordered_lorenz_curve(loss: Any, score: Any, premium: Any, *, weight: Any = None) -> Curve:
    """The share of losses against the share of premiums, by rising score over premium."""
    relativities, rows = _priced(loss, score, premium, weight)
    order = SortOrder.of(-relativities).with_ties_within(SAME_RELATIVITY)
    return Curve("ordered_lorenz", *_shares(order, rows), -order.keys())


def _checked(
    read: Callable[[Column, object], Numbers], outcome: Any, score: Any, weight: Any, positive: object
) -> tuple[Numbers, Rows[Numbers]]:
    sample = Sample.of_arguments(weight, outcome=outcome, score=score)
    key = sample.required("score").numbers().values
    return key, rows_of(read(sample.required("outcome"), positive), sample.weight)


def _priced(loss: Any, score: Any, premium: Any, weight: Any) -> tuple[Floats, Rows[Numbers]]:
    sample = Sample.of_arguments(weight, loss=loss, score=score, premium=premium)
    premiums, scores, losses = (sample.required(role).amounts() for role in ("premium", "score", "loss"))
    return scores / premiums, per_premium(rows_of(losses, sample.weight), premiums)


def _class_weights(rows: Rows[Numbers]) -> tuple[float, float]:
    """Return those of the non-events and of the events."""
    if rows.weight is None:
        hits = int(np.count_nonzero(rows.y))
        return rows.size() - hits, hits
    return dot(rows.weight, ~rows.y), dot(rows.weight, rows.y)


def _relative(rows: Rows[Numbers]) -> Rows[Numbers]:
    """Return the rows for a measure that is relative to a perfect ranking."""
    check_outcomes_differ(*extent(rows.y), rows.is_binary)
    if not rows.is_binary:
        return rows_of(rows.y - rows.average(rows.y), rows.weight)
    return rows if rows.weight is None else with_classes_balanced(rows, *_class_weights(rows))[0]


def _normalized(key: Numbers, rows: Rows[Numbers]) -> float:
    rows = _relative(rows)
    difference, mean = concentration(key, rows)
    perfect = mean * (1 - mean) if rows.is_binary else concentration(None, rows)[0]
    return min(max(difference / check_perfect_ranking(perfect), -1.0), 1.0)  # Rounding can overstep.


def _raw(key: Numbers, rows: Rows[Numbers]) -> float:
    difference, mean = concentration(key, rows)
    return difference / check_total(mean)


def _gains(key: Numbers, rows: Rows[Numbers]) -> Curve:
    order = SortOrder.of(key)
    return Curve("gains", *_shares(order, rows), order.keys())


def _shares(order: SortOrder, rows: Rows[Numbers]) -> tuple[Floats, Floats]:
    tally = order.tally(rows)
    return tally.x / tally.x[-1], tally["y"] / check_total(tally["y"][-1])
