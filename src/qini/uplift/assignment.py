"""A report's decision, applied to new people."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array, Ints, Mask, Numbers
from qini.core.errors import InputError
from qini.core.results import FORMAT, Result
from qini.data.offers import OfferTable, offer_roles
from qini.data.options import check_whole
from qini.data.sample import Sample
from qini.data.tables import read_roles
from qini.uplift.policy import SCORE, Policy, which_plan
from qini.uplift.shift import refuse_shift
from qini.uplift.upgrades import Steps


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `assign`."""

    id: str | None = None
    seed: int = 0
    budget: float | None = None
    best_plan: bool = False
    proven_only: bool = False
    whole_budget: bool = False
    allow_shift: bool = False


@dataclass(frozen=True)
class Assignment:
    assigned: Array
    sample: Sample  # It holds the columns that were read.
    planned_share: float | None  # The same threshold, if one was used, took this share in the experiment.


def assign(
    report: Result | Mapping[str, Any],
    data: Any,
    *,
    id: str | None = None,
    seed: int = 0,
    budget: float | None = None,
    best_plan: bool = False,
    proven_only: bool = False,
    whole_budget: bool = False,
    allow_shift: bool = False,
) -> Array:
    """Say of each row of `data` whether to treat it or, by a report on offers, its offer ("" for none).

    It follows the report's action, which is the best bet whether or not that is proven.

    Args:
        report: From `evaluate` or `evaluate_offers`, or its `to_dict()`.
        data: A data frame, dict of columns or file, with scores under the names that the report used.
        id: A column of identifiers. With it, the lot among tied rows does not depend on their order.
        seed: Of that lot.
        budget: For offers: which of the report's budgets to keep within; by default the largest.
        best_plan: Follow the best plan that treats someone, even if the action is `nobody`.
        proven_only: Follow the verdict and its `proven_plan`, and refuse if nothing is proven.
        whole_budget: For offers: spend all of the budget, even on steps that are expected to lose.
        allow_shift: Accept scores that lie largely outside the experiment's range, or in a sliver of it.

    Raises:
        InputError: If the experiment was unsound or too thin, and so gives no action.
    """
    request = Request(
        id=id,
        seed=seed,
        budget=budget,
        best_plan=best_plan,
        proven_only=proven_only,
        whole_budget=whole_budget,
        allow_shift=allow_shift,
    )
    return apply_decision(report, data, request).assigned


def apply_decision(decided: Result | Mapping[str, Any] | Policy, data: Any, request: Request) -> Assignment:
    check_whole("seed", request.seed, 0, 2**128 - 1)
    if isinstance(decided, Policy):
        assignment = _one_treatment(decided, SCORE, data, request)
    else:
        stored = _stored(decided)
        try:
            if stored["format"] > FORMAT:
                raise InputError(f"The report is from a newer qini, {stored['version']}. Upgrade to read it.")
            if "allocations" in stored:
                assignment = _offers(stored, data, request)
            else:
                policy = Policy.of_report(stored)
                assignment = _one_treatment(policy, next(iter(stored["models"])), data, request)
        except (KeyError, TypeError, StopIteration) as error:
            raise InputError("report is not a whole result of `qini uplift` or `qini offers`.") from error
    if (ids := assignment.sample.column("id")) is not None and ids.has_repeats():
        codes = ids.codes()
        raise ids.error(
            np.bincount(codes)[codes] > 1, "a repeated identifier", "Give one row for each person"
        )
    return assignment


def _stored(report: object) -> Mapping[str, Any]:
    stored = report.to_dict() if isinstance(report, Result) else report
    if not isinstance(stored, Mapping):
        raise InputError(
            f"report must be a result or a dict, not {type(stored).__name__}. Read a file with json.load."
        )
    if stored.get("kind") == "qini model":
        raise InputError("report is a model from `qini fit`. Apply it with `qini score`, or trees.load.")
    return stored


def _one_treatment(policy: Policy, any_score: str, data: Any, request: Request) -> Assignment:
    """Apply a policy. `any_score` names a column by which to count the rows, should no other be needed."""
    if request.budget is not None or request.whole_budget:
        raise InputError("budget and whole_budget go with a report on several offers. Leave them out.")
    cutoff = policy.cut_off(best_plan=request.best_plan, proven_only=request.proven_only)
    if cutoff.model is None or cutoff.threshold is None:
        sample = Sample.checked(read_roles(data, score=None if request.id else any_score, id=request.id))
        return Assignment(np.full(sample.count(), cutoff.share == 1), sample, None)

    sample = Sample.checked(read_roles(data, score=cutoff.model, id=request.id))
    column = sample.required("score").numbers()
    if not request.allow_shift and cutoff.model in policy.score_percentiles:
        refuse_shift(column.name, column.values, policy.score_percentiles[cutoff.model])
    score, threshold = _alike(column.values, cutoff.threshold)
    part = cutoff.treated_at_threshold or 0.0
    return Assignment(
        _above(score, threshold, part, np.arange(len(score)), sample, request.seed), sample, cutoff.share
    )


def _alike(score: Numbers, threshold: float) -> tuple[Numbers, float | np.float32]:
    """Bring the scores and the threshold to one precision.

    A float32 score written as text comes back as another number, which must still tie with it.
    """
    if score.dtype.kind != "f":
        return score, threshold
    with np.errstate(over="ignore"):
        single = np.float32(threshold)
        was_float32 = float(single) == threshold and len(str(threshold)) > len(str(single))
        if score.dtype == np.float32 or (was_float32 and not (score == threshold).any()):
            return score.astype(np.float32), single
    return score.astype(float), threshold


def _offers(stored: Mapping[str, Any], data: Any, request: Request) -> Assignment:
    allocation = _allocation(stored, request.budget)
    if request.whole_budget and (request.best_plan or request.proven_only):
        raise InputError("whole_budget goes with neither best_plan nor proven_only. Ask for one of them.")
    plan = allocation  # This spends the whole budget, as format 1 always did.
    if stored["format"] > 1:
        chosen = which_plan(
            allocation["decision"], best_plan=request.best_plan, proven_only=request.proven_only
        )
        plan = plan if request.whole_budget else chosen
    elif request.proven_only:
        raise InputError("This report was stored with no verdict. Evaluate the offers again.")

    terms = stored["scores"], stored["costs"], stored["value"]
    sample = Sample.checked(read_roles(data, **offer_roles(*terms), id=request.id))
    labels = np.array(["", *stored["scores"]])
    if plan is None:
        return Assignment(labels[np.zeros(sample.count(), np.uint8)], sample, None)
    for name, known in ({} if request.allow_shift else stored.get("score_percentiles", {})).items():
        column = sample.named("score", name).numbers()
        refuse_shift(column.name, column.values, known)
    offers = OfferTable.of(sample, *terms)
    steps = Steps.of(offers.rewards, offers.costs)
    taken = _above(
        steps.priority, plan["threshold"], plan["taken_at_threshold"], steps.row, sample, request.seed
    )
    spend, budget = float(steps.cost[taken].sum()), allocation["budget"]
    if spend > 1.05 * budget + 3 * float(steps.cost[taken] @ steps.cost[taken]) ** 0.5:
        raise InputError(
            f"These people would cost {spend:,.6g}, but the budget is {budget:,.6g}. Evaluate the offers "
            f"with audience={sample.count()} (--audience), and check that the scores are on the same scale."
        )
    # Priorities fall along a row's steps, so the last one taken has the least.
    least = np.full(sample.count(), np.inf)
    np.minimum.at(least, steps.row[taken], steps.priority[taken])
    last, offer = taken & (steps.priority == least[steps.row]), np.zeros(sample.count(), np.uint8)
    offer[steps.row[last]] = steps.offer[last]
    return Assignment(labels[offer], sample, min(sum(plan["shares"].values()), 1.0))


def _allocation(stored: Mapping[str, Any], budget: float | None) -> Mapping[str, Any]:
    allocations = stored["allocations"]
    # Format 1 has no best bet, so its largest budget must not be spent unasked.
    if budget is None and (stored["format"] > 1 or len(allocations) == 1):
        return allocations[-1]
    nearest = min(allocations, key=lambda allocation: abs(allocation["budget"] - (budget or 0)))
    if budget is None or not abs(nearest["budget"] - budget) <= 0.005 * budget:
        known = ", ".join(f"{allocation['budget']:.6g}" for allocation in allocations)
        raise InputError(
            f"budget must be one of the report's: {known}. For another, evaluate the offers at it."
        )
    return nearest


def _above(
    key: Numbers, threshold: float | np.float32, part: float, rows: Ints, sample: Sample, seed: int
) -> Mask:
    """Return a mask of the keys above the threshold, and `part` of those at it, by lot."""
    chosen, tied = key > threshold, np.flatnonzero(key == threshold)
    if len(tied) and (ids := sample.column("id")) is not None:
        tied = tied[np.argsort(rows[tied])]  # A row has at most one key at the threshold.
        is_tied = np.bincount(rows[tied], minlength=len(ids)) > 0
        tied = tied[np.argsort(ids.take(is_tied).coded().codes())]
    chosen[np.random.default_rng(seed).permutation(tied)[: round(part * len(tied))]] = True
    return chosen
