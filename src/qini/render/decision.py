"""A decision in plain words: the action, its figures, and how sure it is.

The functions that take a `Bet` also serve the decision on several offers.
"""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

from qini.render.blocks import Blocks, Section, asides, paragraphs, table
from qini.render.numbers import counted, decimals_for, money, number, people, percent, with_interval
from qini.uplift.report import Bet, Decision, Model, Plan, Report

_NEGLIGIBLE_SHARE = 0.001  # This is a share of all people.
_CERTAINTY_OF_TREATING = {
    "proven": "Proven to {pay}.",
    "likely": "Likely to {pay}, but not proven.",
    "toss-up": "The best bet, but close to a toss-up.",
}
_CERTAINTY_OF_NOT_TREATING = {
    "proven": "That is proven.",
    "likely": "That is likely right, but not proven.",
    "toss-up": "That is not proven: the best plan is close to a toss-up.",
}


def section(report: Report, *, has_model_file: bool = False) -> Section:
    """Write the decision's section.

    A model file holds the threshold, so with one nobody has to type in all its digits.
    """
    if report.decision.action is None:
        return Section("The decision", cannot_tell(report.decision))
    advice = asides(*_next_steps(report, has_model_file), *_grounds(report))
    return Section("The decision", _headline(report), _figures(report), advice)


def cannot_tell(bet: Bet) -> Blocks:
    return paragraphs(f"This experiment cannot tell what to do. {bet.reason}")


def how_sure(bet: Bet, pay: str = "pay") -> str:
    assert bet.certainty is not None
    sentences = _CERTAINTY_OF_NOT_TREATING if bet.action == "nobody" else _CERTAINTY_OF_TREATING
    return sentences[bet.certainty].format(pay=pay)


def figures(bet: Bet, profit_name: str, pay: str = "pay", others: Sequence[tuple[str, str]] = ()) -> Blocks:
    """Tabulate the best plan that treats someone, and then any `others` on the scale of its profit."""
    assert bet.chance_of_paying is not None
    rows = [
        (profit_name, with_interval(bet.profit)),
        (f"Chance that it {pay}s", _chance(bet.chance_of_paying)),
    ]
    if bet.spend.value > 0:
        words = money(bet.spend.value)
        if bet.return_on_spend is not None:
            words += f", with a return of {number(100 * bet.return_on_spend, 0)}%"
        rows.append(("Spend", words))
    if bet.extra_outcomes.reason is None and bet.extra_outcomes != bet.profit:
        words = with_interval(bet.extra_outcomes)
        if bet.cost_per_outcome is not None:
            words += f", at {number(bet.cost_per_outcome, decimals_for(bet.cost_per_outcome))} each"
        rows.append(("Extra outcomes", words))
    return table([*rows, *others], "<<", "  ", has_header=False)


def _chance(probability: float) -> str:
    """Write a probability to two digits, since a prior cannot vouch for more."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def people_to_prove(bet: Bet) -> list[str]:
    if bet.certainty == "proven":
        return []
    if bet.people_to_prove is None:
        return ["It is too near break-even for any experiment to prove."]
    return [f"An experiment of about {people(bet.people_to_prove)} people would likely prove it."]


def allowance(plans: str) -> str:
    return (
        "Expected figures and the chance discount what looks like luck. Proof and the 95% intervals are "
        f"stricter, and allow for having tried {plans}."
    )


def gain_name(report: Report) -> str:
    return "Profit" if report.terms.is_priced else f"Gain in {report.experiment.outcome}"


def expected_name(report: Report) -> str:
    return "Expected profit" if report.terms.is_priced else f"Expected gain in {report.experiment.outcome}"


def _pay(report: Report) -> str:
    return "pay" if report.terms.is_priced else "help"


def _whom(plan: Plan | Decision) -> str:
    return "everyone" if plan.model is None else f"the top {percent(plan.share or 0)} by {plan.model}"


def _headline(report: Report) -> Blocks:
    decision, audience = report.decision, report.terms.audience
    if decision.action == "nobody":
        volume = "" if report.terms.share is None else f" for {percent(report.terms.share)} of people"
        answer = f"Treat nobody: no plan{volume} is expected to {_pay(report)}."
    else:
        some = "all" if decision.model is None else f"{number((decision.share or 0) * audience, 0)} of"
        answer = f"Treat {_whom(decision)}: {some} {number(audience, 0)} people."
    return paragraphs(f"{answer} {how_sure(decision, _pay(report))}")


def _figures(report: Report) -> Blocks:
    decision, others = report.decision, []
    if decision.model is not None:
        others.append(("Treating everyone instead", with_interval(decision.profit_of_everyone)))
        if decision.improves_on_everyone:
            others.append(("Lead over that", with_interval(decision.profit_over_everyone)))
    blocks = figures(decision, expected_name(report), _pay(report), others)
    if decision.action == "nobody":
        return asides(f"The best plan that treats anyone would treat {_whom(decision)}:") + blocks
    return blocks


def _next_steps(report: Report, has_model_file: bool) -> list[str]:
    decision, proven = report.decision, report.decision.proven_plan
    sentences = people_to_prove(decision)
    if decision.certainty != "proven" and proven is not None:
        profit = with_interval(proven.expected_profit)
        sentences.append(f"A safer plan is proven: treat {_whom(proven)}, for {profit}.")
    if decision.action == "target" and decision.model is not None:
        sentences.append(f"Cut-off: {_cut_off(report.models[decision.model], has_model_file)}.")
    if report.terms.share is not None:
        if decision.is_everyone_better:
            sentences.append("If you can, treat everyone: that is expected to gain more.")
        sentences.append("Other volumes were not tried: leave out the share to try them.")
    return sentences


def _cut_off(model: Model, has_model_file: bool) -> str:
    plan, threshold = model.best_plan, _threshold(model)
    if has_model_file and len(threshold) > 12:
        threshold = f"about {plan.threshold:.6g}"
    tied, treated = plan.share_at_threshold or 0, plan.treated_at_threshold or 1
    if tied * (1 - treated) > _NEGLIGIBLE_SHARE:
        return f"scores above {threshold}, and a random {percent(treated)} of those at it"
    return f"a score of {threshold} or more"


def _threshold(model: Model) -> str:
    """Round the threshold only so far that it picks the same people, to judge by the nearest other volume."""
    threshold = model.best_plan.threshold
    marks = [plan.threshold for plan in model.plans if plan.threshold is not None]
    if len(marks) == 1:
        marks = sorted([*marks, *(band.mean_score for band in model.bands)], reverse=True)
    gaps = [a - b for a, b in pairwise(marks) if threshold in (a, b) and 0 < a - b < math.inf]
    many_tie = (model.best_plan.share_at_threshold or 0) > _NEGLIGIBLE_SHARE
    if threshold is not None and gaps and not many_tie and len(str(threshold)) > 10:
        threshold = round(threshold, decimals_for(min(gaps), 4))
    return str(threshold).removesuffix(".0")


def _grounds(report: Report) -> list[str]:
    plans = f"{counted(report.decision.plans_tried, 'plan')} from {counted(len(report.models), 'model')}"
    sentences = [_terms(report), allowance(plans)]
    if report.decision.action == "target" and (alternatives := _about_as_good(report)):
        return [f"Within noise of it: {alternatives}.", *sentences]
    return sentences


def _terms(report: Report) -> str:
    terms, trial = report.terms, report.experiment
    unit = f"response ({trial.outcome})" if trial.outcome_is_binary else f"unit of {trial.outcome}"
    worth = f"Each {unit} is worth {terms.value or 1:,.10g}."
    if terms.cost is None:
        free = "No cost was given, so the best plan is the one of greatest impact."
        return free if terms.value is None else f"{free} {worth}"
    if terms.value is None:
        worth = f"No value was given, so each {unit} was taken to be worth 1."
    return f"Treating one person costs {terms.cost:,.10g}. {worth}"


def _about_as_good(report: Report) -> str:
    """List each model's runs of volumes that are within noise of the best plan, apart from that plan."""
    found = []
    for name, model in report.models.items():
        ranges = []
        runs = groupby(model.plans, lambda plan: plan.about_as_good and plan.model is not None)
        for is_as_good, plans in runs:
            shares = [plan.share for plan in plans]
            if is_as_good and (name, shares) != (report.decision.model, [report.decision.share]):
                ranges.append(" to ".join(map(percent, sorted({shares[0], shares[-1]}))))
        if ranges:
            found.append(f"{name} at {', '.join(ranges)}")
    return "; ".join(found)
