"""A report's plan, applied to new people."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError, within_floats
from qini.core.results import FORMAT, Result
from qini.data.offers import Menu, menu_roles
from qini.data.options import check_whole
from qini.data.records import Records
from qini.data.tables import read_roles
from qini.uplift.upgrades import Steps


def assign(
    report: Result | Mapping[str, Any],
    data: Any,
    *,
    id: str | None = None,
    seed: int = 0,
    budget: float | None = None,
    best_plan: bool = False,
) -> Array:
    """For each row of `data`: whether to treat it or, by a report on offers, its offer ("" for none).

    Args:
        report: From `evaluate` or `evaluate_offers`, or its `to_dict()`.
        data: A data frame, dict of columns or file, with scores under the names that the report used.
        id: A column of identifiers. With it, the lot among tied rows does not depend on their order.
        seed: Of that lot.
        budget: For offers: which of the report's budgets to follow.
        best_plan: Follow the best plan whatever the verdict, even if that is `undecided`.
    """
    return assign_records(report, data, id, seed, budget, best_plan)[0]


@within_floats
def assign_records(
    report: Result | Mapping[str, Any],
    data: Any,
    id: str | None,
    seed: int,
    budget: float | None,
    best_plan: bool,
) -> tuple[Array, Records]:
    """With the columns that were read."""
    stored = report.to_dict() if isinstance(report, Result) else report
    if not isinstance(stored, Mapping):
        raise InputError(
            f"report must be a result or a dict, not {type(stored).__name__}. Read a file with json.load."
        )
    if stored.get("kind") == "qini model":
        raise InputError("report is a model from `qini fit`. Apply it with `qini score`, or trees.load.")
    check_whole("seed", seed, 0, 2**128 - 1)
    try:
        if stored["format"] > FORMAT:
            raise InputError(f"The report is from a newer qini, {stored['version']}. Upgrade to read it.")
        if "allocations" in stored:
            assigned, records = _offers(stored, data, id, seed, budget)
        elif budget is not None:
            raise InputError("budget goes with a report on several offers. Leave it out.")
        else:
            assigned, records = _one_treatment(stored, data, id, seed, best_plan)
    except (KeyError, TypeError, StopIteration) as error:
        raise InputError("report is not a whole result of `qini uplift` or `qini offers`.") from error
    if (ids := records.sample.column("id")) is not None and ids.has_repeats():
        codes = ids.codes()
        raise ids.error(
            np.bincount(codes)[codes] > 1, "a repeated identifier", "Give one row for each person"
        )
    return assigned, records


def _one_treatment(
    stored: Mapping[str, Any], data: Any, id: str | None, seed: int, best_plan: bool
) -> tuple[Array, Records]:
    decision = stored["decision"]
    verdict, model = decision["verdict"], decision["model"]
    # Someone who named a volume cannot treat everyone.
    follows_plan = (
        best_plan or verdict == "target" or (verdict == "everyone" and stored["terms"]["share"] is not None)
    )
    if verdict == "undecided" and not best_plan:
        raise InputError(
            "The verdict is undecided. To follow the best plan regardless, ask for best_plan (--best-plan)."
        )
    if follows_plan and model is None and decision["share"] < 1:
        raise InputError(f"The report has no plan to follow: {decision['profit']['reason']}.")
    if not follows_plan or model is None:
        records = Records.of(
            read_roles(data, id=id) if id else read_roles(data, score=next(iter(stored["models"])))
        )
        return np.full(len(records), follows_plan or verdict == "everyone"), records

    records = Records.of(read_roles(data, score=model, id=id))
    score = records.sample.required("score").numbers().values
    score, threshold = _alike(score, decision["threshold"])
    part = decision["treated_at_threshold"]
    return _above(score, threshold, part, np.arange(len(score)), records, seed), records


def _alike(score: Array, threshold: float) -> tuple[Array, Any]:
    """A float32 score written as text comes back as another number, which must still tie with it."""
    if score.dtype.kind != "f":
        return score, threshold
    with np.errstate(over="ignore"):
        single = np.float32(threshold)
        was_float32 = float(single) == threshold and len(str(threshold)) > len(str(single))
        if score.dtype == np.float32 or (was_float32 and not (score == threshold).any()):
            return score.astype(np.float32), single
    return score.astype(float), threshold


def _offers(
    stored: Mapping[str, Any], data: Any, id: str | None, seed: int, budget: float | None
) -> tuple[Array, Records]:
    allocations = stored["allocations"]
    if budget is not None or len(allocations) > 1:
        near = [
            own for own in allocations if budget is not None and abs(own["budget"] - budget) <= 0.005 * budget
        ]
        if not near:
            known = ", ".join(f"{own['budget']:.6g}" for own in allocations)
            raise InputError(
                f"budget must be one of the report's: {known}. For another, evaluate the offers at it."
            )
        allocations = sorted(near, key=lambda own: abs(own["budget"] - budget))
    terms = stored["scores"], stored["costs"], stored["value"]
    records = Records.of(read_roles(data, **menu_roles(*terms), id=id))
    menu = Menu.of(records.sample, *terms)
    steps = Steps.of(menu.rewards, menu.costs)
    taken = _above(
        steps.priority,
        allocations[0]["threshold"],
        allocations[0]["taken_at_threshold"],
        steps.row,
        records,
        seed,
    )
    spend, planned = float(steps.cost[taken].sum()), allocations[0]["budget"]
    if spend > 1.05 * planned + 3 * float(steps.cost[taken] @ steps.cost[taken]) ** 0.5:
        raise InputError(
            f"These people would cost {spend:,.6g}, but the budget is {planned:,.6g}. Evaluate the offers "
            f"with audience={len(records)} (--audience), and check that the scores are on the same scale."
        )
    # Priorities fall along a row's steps, so the last one taken has the least.
    least = np.full(len(records), np.inf)
    np.minimum.at(least, steps.row[taken], steps.priority[taken])
    last, offer = taken & (steps.priority == least[steps.row]), np.zeros(len(records), np.uint8)
    offer[steps.row[last]] = steps.offer[last]
    return np.array(["", *stored["scores"]])[offer], records


def _above(key: Array, threshold: float, part: float, rows: Array, records: Records, seed: int) -> Array:
    """Keys above the threshold, and `part` of those at it, by lot."""
    chosen, tied = key > threshold, np.flatnonzero(key == threshold)
    if len(tied) and (ids := records.sample.column("id")) is not None:
        tied = tied[np.argsort(rows[tied])]  # a row has at most one key at the threshold
        is_tied = np.bincount(rows[tied], minlength=len(ids)) > 0
        tied = tied[np.argsort(ids.take(is_tied).coded().codes())]
    chosen[np.random.default_rng(seed).permutation(tied)[: round(part * len(tied))]] = True
    return chosen
