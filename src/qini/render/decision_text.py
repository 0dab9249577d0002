"""The decision on one treatment in plain words: the action, its figures, and how sure it is."""

import math
from itertools import groupby, pairwise

from qini.render import bet_text
from qini.render.blocks import Blocks, aside, paragraph
from qini.render.text import counted, decimals_for, number, percent, with_interval
from qini.uplift.report import Decision, Model, Plan, Report


def sections(report: Report) -> list[Blocks]:
    if report.decision.action is None:
        return [headline(report)]
    return [headline(report), _figures(report), _next_steps(report) + _grounds(report)]


def _is_priced(report: Report) -> bool:
    return bool(report.terms.cost) or report.terms.value is not None


def gain_name(report: Report) -> str:
    return "Profit" if _is_priced(report) else f"Gain in {report.experiment.outcome}"


def expected_name(report: Report) -> str:
    name = gain_name(report)
    return f"Expected {name[0].lower()}{name[1:]}"


def _pay(report: Report) -> str:
    return "pay" if _is_priced(report) else "help"


def _whom(plan: Plan | Decision) -> str:
    return "everyone" if plan.model is None else f"the top {percent(plan.share or 0)} by {plan.model}"


def headline(report: Report) -> Blocks:
    decision, audience = report.decision, report.terms.audience
    if decision.action is None:
        return paragraph(f"This experiment cannot tell what to do. {decision.reason}")
    if decision.action == "nobody":
        volume = "" if report.terms.share is None else f" for {percent(report.terms.share)} of people"
        answer = f"Treat nobody: no plan{volume} is expected to {_pay(report)}."
    else:
        some = "all" if decision.model is None else f"{number((decision.share or 0) * audience, 0)} of"
        answer = f"Treat {_whom(decision)}: {some} {number(audience, 0)} people."
    return paragraph(f"{answer} {bet_text.how_sure(decision, _pay(report))}")


def _figures(report: Report) -> Blocks:
    decision, others = report.decision, []
    if decision.model is not None:
        others.append(("Treating everyone instead", with_interval(decision.profit_of_everyone)))
    if decision.model is not None and 0 < decision.profit_of_everyone.value < decision.profit.value:
        others.append(("Lead over that", with_interval(decision.profit_over_everyone)))
    figures = bet_text.figures(decision, expected_name(report), f"{_pay(report)}s", others)
    if decision.action != "nobody":
        return figures
    return aside(f"The best plan that treats anyone would treat {_whom(decision)}:") + figures


def _next_steps(report: Report) -> Blocks:
    decision, proven = report.decision, report.decision.proven_plan
    sentences = bet_text.people_to_prove(decision)
    if decision.certainty != "proven" and proven is not None:
        sentences.append(
            f"A safer plan is proven: treat {_whom(proven)}, for {with_interval(proven.expected_profit)}."
        )
    if decision.action == "target" and decision.model is not None:
        sentences.append(f"Cut-off: {_cut_off(report, decision.model)}.")
    if report.terms.share is not None:
        if decision.profit_of_everyone.value > max(decision.profit.value, 0):
            sentences.append("If you can, treat everyone: that is expected to gain more.")
        sentences.append("Other volumes were not tried: leave out the share to try them.")
    return [block for sentence in sentences for block in aside(sentence)]


def _cut_off(report: Report, name: str) -> str:
    cut, threshold = report.models[name].best_plan, _threshold(report.models[name])
    # Nobody types in a fit's threshold: its model file holds it.
    if type(report) is not Report and len(threshold) > 12:
        threshold = f"about {cut.threshold:.6g}"
    tied, treated = cut.share_at_threshold or 0, cut.treated_at_threshold or 1
    if tied * (1 - treated) > 0.001:
        return f"scores above {threshold}, and a random {percent(treated)} of those at it"
    return f"a score of {threshold} or more"


def _threshold(model: Model) -> str:
    """Rounded only so far that it still picks the same people, to judge by the nearest other volume."""
    threshold = model.best_plan.threshold
    marks = [plan.threshold for plan in model.plans if plan.threshold is not None]
    if len(marks) == 1:
        marks = sorted([*marks, *(band.mean_score for band in model.bands)], reverse=True)
    gaps = [a - b for a, b in pairwise(marks) if threshold in (a, b) and 0 < a - b < math.inf]
    many_tie = (model.best_plan.share_at_threshold or 0) > 0.001
    if threshold is None or not gaps or many_tie or len(str(threshold)) <= 10:
        return str(threshold).removesuffix(".0")
    return str(round(threshold, decimals_for(min(gaps), 4))).removesuffix(".0")


def _grounds(report: Report) -> Blocks:
    decision, lines = report.decision, []
    if decision.action == "target" and (alternatives := _about_as_good(report)):
        lines += aside(f"Within noise of it: {alternatives}.")
    plans = f"{counted(decision.plans_tried, 'plan')} from {counted(len(report.models), 'model')}"
    return lines + _terms(report) + aside(bet_text.allowance(plans))


def _terms(report: Report) -> Blocks:
    terms, trial = report.terms, report.experiment
    unit = f"response ({trial.outcome})" if trial.outcome_is_binary else f"unit of {trial.outcome}"
    worth = f"Each {unit} is worth {terms.value or 1:,.10g}."
    if terms.cost is None:
        free = "No cost was given, so the best plan is the one of greatest impact."
        return aside(free if terms.value is None else f"{free} {worth}")
    if terms.value is None:
        worth = f"No value was given, so each {unit} was taken to be worth 1."
    return aside(f"Treating one person costs {terms.cost:,.10g}. {worth}")


def _about_as_good(report: Report) -> str:
    found = []
    for name, model in report.models.items():
        ranges = []
        runs = groupby(model.plans, lambda plan: plan.about_as_good and plan.model is not None)
        for as_good, plans in runs:
            shares = [plan.share for plan in plans]
            if as_good and (name, shares) != (report.decision.model, [report.decision.share]):
                ranges.append(" to ".join(map(percent, sorted({shares[0], shares[-1]}))))
        if ranges:
            found.append(f"{name} at {', '.join(ranges)}")
    return "; ".join(found)
