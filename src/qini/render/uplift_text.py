"""An uplift report in plain words: the decision, then the evidence for it."""

from qini.core.intervals import ALPHA
from qini.render import campaign_text, checklist_text, decision_text
from qini.render.blocks import Blocks, aside, labelled, paragraph, paragraphs, table_of_columns
from qini.render.decision_text import gain_name
from qini.render.text import (
    binning,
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
        return [
            decision_text.headline(report),
            experiment(report),
            paragraph(UNRELIABLE),
            closing(report)[-1:],
        ]
    parts = [experiment, models, gains_at_share, rankings, next_experiment]
    return [
        *decision_text.sections(report),
        *(part(report) for part in parts),
        *checklist_text.sections(report, leading_model(report)),
        definitions(report) + paragraphs(*checklist_text.DEFINITIONS) + closing(report),
    ]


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
        [decision_text.expected_name(report), *without_intervals([own.expected_profit for own in plans])],
        ["As measured", *without_intervals([own.profit for own in plans])],
    ]
    return table_of_columns(columns, "<<<>>>")


def _beats_random(model: Model) -> str:
    answer = "yes" if model.qini["unscaled"].value > 0 else "no, worse"
    return f"{answer if model.p_value < ALPHA else 'not shown'} ({probability(model.p_value)})"


def gains_at_share(report: Report) -> Blocks:
    decision = report.decision
    if not decision.comparisons or decision.model is None:
        return []
    question = (
        f"As measured, does {decision.model} gain more than the others at {percent(report.terms.share or 1)}?"
    )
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
