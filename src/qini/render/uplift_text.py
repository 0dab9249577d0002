"""An uplift report in plain words: the decision, then the evidence for it."""

import math
from itertools import groupby, pairwise

from qini.core.intervals import ALPHA
from qini.render import campaign_text, checklist_text
from qini.render.blocks import Blocks, aside, labelled, paragraph, paragraphs, table, table_of_columns
from qini.render.text import (
    binning,
    counted,
    decimals_for,
    lead_over_others,
    number,
    number_among,
    percent,
    probability,
    rows_left_out,
    shared_decimals,
    with_interval,
    with_intervals,
    without_intervals,
)
from qini.uplift.offers import OffersReport
from qini.uplift.report import Model, Report
from qini.uplift.sizing import SampleSize

UNRELIABLE = "The models are not compared: coefficients and tests mean nothing until this is put right."


def sections(report: Report | OffersReport | SampleSize) -> list[Blocks]:
    if not isinstance(report, Report):
        return campaign_text.sections(report)
    if report.experiment.is_unsound:
        return [headline(report), experiment(report), paragraph(UNRELIABLE), closing(report)[-1:]]
    parts = [headline, profits, allowance, experiment, models, gains_at_share, rankings, next_experiment]
    return [
        *(part(report) for part in parts),
        *checklist_text.sections(report, leading_model(report)),
        definitions(report) + paragraphs(*checklist_text.DEFINITIONS) + closing(report),
    ]


def gain_name(report: Report) -> str:
    unpriced = not report.terms.cost and report.terms.value is None
    return f"Gain in {report.experiment.outcome}" if unpriced else "Profit"


def headline(report: Report) -> Blocks:
    decision = report.decision
    if decision.verdict == "target":
        return paragraph(f"Treat {_best_plan(report)}.")
    verdict = {
        "everyone": "Treat everyone: no model is shown to add anything.",
        "nobody": f"Treat nobody. {decision.reason}",
        "undecided": f"This experiment cannot tell. {decision.reason}",
    }[decision.verdict]
    share = report.terms.share
    if share == 1 and decision.verdict == "everyone":
        verdict = "Treat everyone: that is shown to pay. Other volumes were not tried."
    if share in (None, 1) or decision.profit_of_everyone.reason is not None:
        return paragraph(verdict)
    if decision.model is None:
        return paragraph("This experiment cannot tell which model is best at so small a volume.")
    if decision.verdict == "nobody":
        verdict = (
            f"No model is shown to pay at {percent(decision.share)}, and treating everyone loses. Other "
            "volumes were not tried: leave out the share to try them."
        )
    at_share = f"At the volume you asked for, the best plan is {_best_plan(report)}."
    if decision.verdict == "everyone":
        verdict = "That is shown to pay, and no targeting at that volume is shown to beat it."
        return paragraphs(at_share, f"If you can, treat everyone. {verdict}")
    return paragraphs(verdict, at_share)


def _best_plan(report: Report) -> str:
    decision, audience = report.decision, report.terms.audience
    assert decision.model is not None
    cut = report.models[decision.model].best_plan
    threshold = _threshold(report.models[decision.model])
    # Nobody types in a fit's threshold: its model file holds it.
    if type(report) is not Report and len(threshold) > 12:
        threshold = f"about {cut.threshold:.6g}"
    rule = f"score {threshold} or more"
    tied, treated = cut.share_at_threshold or 0, cut.treated_at_threshold or 1
    if tied * (1 - treated) > 0.001:
        rule = f"scores above {threshold} and a random {percent(treated)} of those at it"
    people = f"{number(decision.share * audience, 0)} of {number(audience, 0)} people"
    return f"the top {percent(decision.share)} by {decision.model}: {people}, {rule}"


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


def profits(report: Report) -> Blocks:
    decision, gain = report.decision, gain_name(report)
    if decision.profit_of_everyone.reason is not None:
        return []
    if decision.verdict == "target":
        rows = [(f"{gain} over treating nobody", decision.profit)]
        rows += [(f"{gain} over treating everyone", decision.profit_over_everyone)]
    else:
        rows = [(f"{gain} from treating everyone", decision.profit_of_everyone)]
        if decision.model is not None:
            plan = f"the top {percent(decision.share)} by {decision.model}"
            rows += [(f"{gain} from the best plan, {plan}", decision.profit)]
            rows += [("The best plan less treating everyone", decision.profit_over_everyone)]
    labels, estimates = zip(*rows, strict=True)
    return table(list(zip(labels, with_intervals(estimates), strict=True)), "<<", "  ", has_header=False)


def allowance(report: Report) -> Blocks:
    decision = report.decision
    if decision.profit_of_everyone.reason is not None:
        return []  # the headline has said why
    if decision.profit.reason is not None:
        return aside(f"No plan can be measured: {decision.profit.reason}.") + _terms(report)
    text = "95% intervals"
    if decision.plans_tried > 1:
        tried = f"{decision.plans_tried} plans from {counted(len(report.models), 'model')}"
        text += f", allowing for having tried {tried}"
    lines = aside(f"{text}.")
    luck = number(decision.optimism, shared_decimals([decision.profit]))
    if luck.strip("0."):
        text = f"The best plan's figures are up to {luck} less than measured, for the luck in coming first."
        lines += aside(text)
    if decision.verdict == "target" and (alternatives := _about_as_good(report)):
        lines += aside(f"About as good: {alternatives}.")
    if decision.verdict == "nobody" and report.models[leading_model(report)].best_plan.profit.value > 0:
        remedy = "Fewer models or more people" if len(report.models) > 1 else "More people"
        lines += aside(f"The best plan may pay: it gains as measured, but within noise. {remedy} could tell.")
    return lines + _terms(report)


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


def experiment(report: Report) -> Blocks:
    trial = report.experiment
    scale, sign, unit = (100, "%", " points") if trial.outcome_is_binary else (1, "", "")
    uplift = trial.average_uplift.times(scale)
    decimals = decimals_for(trial.treated_mean * scale) if uplift.reason else shared_decimals([uplift])
    means = trial.treated_mean, trial.control_mean
    treated, control = (number_among(mean * scale, decimals) + sign for mean in means)
    average = with_interval(uplift).replace(" (", f"{unit} (")
    sentences = [
        f"{report.rows:,} people, {percent(trial.treated_rows / report.rows)} treated. "
        f"{trial.outcome}: {treated} treated, {control} control.",
    ]
    sentences += [f"Average uplift {average}."] * (uplift.reason is None)
    if report.terms.cost and uplift.reason is None:
        break_even = number_among(report.terms.break_even * scale, decimals)
        sentences[-1] += f" Break-even is an uplift of {break_even}{unit or f' in {trial.outcome}'}."
    design = [
        (trial.cluster, f"Assigned in {trial.clusters or 0:,} clusters ({trial.cluster})."),
        (trial.weight, f"Weighted by {trial.weight}."),
        (trial.propensity, f"Reweighted by the chances in {trial.propensity}."),
        (trial.mu0, f"Uplifts and profits are steadied by {trial.mu0} and {trial.mu1}."),
        (trial.validation, f"These are the validation rows; {report.rows_of_training:,} were for training."),
    ]
    sentences += [text for column, text in design if column is not None]
    sentences += rows_left_out(report.rows_dropped, report.rows_of_weight_zero, report.rows_of_other_arms)
    return labelled("Experiment", sentences + binning(report.binned, "the unscaled Qini"))


def lead_normalization(report: Report) -> str:
    model = next(iter(report.models.values()))
    return "optimum" if model.qini["optimum"].reason is None else "unscaled"


def best_ranking_first(report: Report) -> list[str]:
    return sorted(report.models, key=lambda name: -report.models[name].qini["unscaled"].value)


def leading_model(report: Report) -> str:
    return report.decision.model or best_ranking_first(report)[0]


def models(report: Report) -> Blocks:
    normalization = lead_normalization(report)
    names = best_ranking_first(report)
    shown = [report.models[name] for name in names]
    plans = [model.best_plan for model in shown]
    columns = [
        ["Model", *names],
        ["Beats random?", *map(_beats_random, shown)],
        [f"Qini ({normalization})", *with_intervals([model.qini[normalization] for model in shown])],
        ["Best volume" if report.terms.share is None else "Volume", *(percent(own.share) for own in plans)],
        [f"{gain_name(report)}, as measured", *without_intervals([own.profit for own in plans])],
    ]
    return table_of_columns(columns, "<<<>>")


def _beats_random(model: Model) -> str:
    answer = "yes" if model.qini["unscaled"].value > 0 else "no, worse"
    return f"{answer if model.p_value < ALPHA else 'not shown'} ({probability(model.p_value)})"


def gains_at_share(report: Report) -> Blocks:
    decision = report.decision
    if not decision.comparisons or decision.model is None:
        return []
    question = f"Does {decision.model} gain more than the others at {percent(decision.share)}?"
    measure = gain_name(report).split()[0].lower()
    return lead_over_others(question, decision.model, decision.comparisons, measure)


def rankings(report: Report) -> Blocks:
    if not report.comparisons:
        return []
    leader = best_ranking_first(report)[0]
    question = f"Is {leader} the better ranking overall?"
    leads = lead_over_others(question, leader, report.comparisons, "Qini (unscaled)")
    note = "Qini (unscaled) is the same area as Qini (optimum) on another scale, and ranks models alike."
    return leads + aside(note) * (lead_normalization(report) == "optimum")


def next_experiment(report: Report) -> Blocks:
    leader, lines = best_ranking_first(report)[0], []
    for pair in report.comparisons:
        if leader in (pair.a, pair.b) and pair.people_to_settle is not None:
            people = number(pair.people_to_settle, decimals_for(pair.people_to_settle, 2))
            other = pair.seen_from(leader).b
            lines += paragraph(
                f"If {leader} leads {other} by as much as measured, about {people} people would show it."
            )
    return lines


def definitions(report: Report) -> Blocks:
    normalization = lead_normalization(report)
    return paragraph(f"{normalization}: {report.conventions[normalization]}.")


def closing(report: Report) -> Blocks:
    return paragraphs(
        "Qini coefficients are not bounded by ±1, and compare only on the same rows and outcome.",
        "Assumes random treatment, and scores made without these people's outcomes.",
        f"qini {report.version}",
    )
