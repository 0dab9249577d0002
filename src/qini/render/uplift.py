"""An uplift report in plain words: the decision, then the evidence for it."""

import math
from functools import partial
from itertools import groupby, pairwise
from statistics import median_low

from qini.render import decision, uplift_charts
from qini.render.blocks import (
    Blocks,
    Chart,
    Document,
    Section,
    asides,
    labelled,
    page_only,
    paragraphs,
    table,
    table_of_columns,
)
from qini.render.numbers import (
    binning,
    decimals_for,
    lead_over_others,
    number,
    number_among,
    people,
    percent,
    probability,
    rows_left_out,
    shared_decimals,
    with_interval,
    with_intervals,
    without_intervals,
)
from qini.uplift.report import CostRange, Report

MODELS_TITLE = "The models compared"
DEFINITIONS_TITLE = "Definitions and assumptions"
RATE_DEFINITIONS = paragraphs(
    "AUTOC: how far the uplift of a top share exceeds the average uplift, averaged over all shares.",
    "RATE Qini: as AUTOC, but each share is weighted by its size, so the very top counts for less.",
)
ASSUMPTIONS = paragraphs(
    "Qini coefficients are not bounded by ±1, and compare only on the same rows and outcome.",
    "Assumes random treatment, and scores made without these people's outcomes.",
)
_UNRELIABLE = "The models are not compared: coefficients and tests mean nothing until this is put right."
_BEATS_RANDOM = {"better": "yes", "worse": "no, worse", "not shown": "not shown"}

# Each check has a question, and the answers to it on a pass and on a fail.
_CHECKS = {
    "reversals": ("Reversals?", "none seen", "YES"),
    "harm": ("Harm?", "none seen", "YES"),
    "calibration": ("Calibrated?", "yes", "NO"),
    "spread": ("Spread?", "yes", "NO"),
    "training": ("Unlike training?", "not seen", "YES"),
}


def document(report: Report) -> Document:
    version = paragraphs(f"qini {report.version}")
    if report.experiment.is_unsound:
        balance = partial(uplift_charts.balance, report)
        sections = [
            decision.section(report),
            trust(report, paragraphs(_UNRELIABLE), chart=balance),
            Section(DEFINITIONS_TITLE, page_only(ASSUMPTIONS) + version),
        ]
        return Document(sections, {"balance": balance})
    drawn = charts(report)
    sections = [
        decision.section(report),
        *profits(report, drawn.get("profit")),
        trust(report),
        Section(
            MODELS_TITLE, models(report), _gains_at_share(report), _leads(report), charts=[drawn["qini"]]
        ),
        Section("The next experiment", _next_experiment(report)),
        *diagnostics(report, drawn["bands"]),
        Section(DEFINITIONS_TITLE, coefficients(report) + RATE_DEFINITIONS + ASSUMPTIONS + version),
    ]
    return Document(sections, drawn)


def charts(report: Report) -> dict[str, Chart]:
    drawn: dict[str, Chart] = {}
    if report.decision.profit.reason is None:
        drawn["profit"] = partial(uplift_charts.profit, report, decision.expected_name(report))
    for draw in (uplift_charts.qini, uplift_charts.bands, uplift_charts.balance):
        drawn[draw.__name__] = partial(draw, report)
    return drawn


def profits(report: Report, chart: Chart | None) -> list[Section]:
    """Show on the page how the profit varies with the volume, and the action with the cost."""
    by_cost = Section("If the cost were different", page_only(_by_cost(report)))
    if chart is None:
        return [by_cost]
    leader = report.leading_model
    words = f"Lines are what is expected. Dots are {leader} as measured, and the shading their 95% interval."
    if report.terms.share:
        words = "Dots are what is expected, and bars the 95% intervals."
    if len(report.models) > uplift_charts.MAX_MODELS:
        words += f" Pictures show the {uplift_charts.MAX_MODELS} leading models."
    caption = asides(f"Over {number(report.terms.audience, 0)} people. {words}")
    return [
        Section(f"{decision.gain_name(report)} against volume", page_only(caption), charts=[chart]),
        by_cost,
    ]


def _by_cost(report: Report) -> Blocks:
    ranges = report.decision.by_cost
    if not ranges:
        return []
    decimals = decimals_for(ranges[-1].start)
    rows = [["Cost of treating one person", "The action", "Proven?", ""]]
    for (_, is_proven), run in groupby(ranges, lambda costs: (costs.action, costs.is_proven)):
        alike = list(run)
        first, last = alike[0], alike[-1]
        start = number_among(first.start, decimals) if first.start else "0"
        span = f"{start} or more" if last.stop is None else f"{start} to {number_among(last.stop, decimals)}"
        mark = "← this report" if any(costs.covers(report.terms.cost or 0) for costs in alike) else ""
        rows.append([span, _action(first, last), "yes" if is_proven else "no", mark])
    worth = f"With each unit of {report.experiment.outcome} worth {report.terms.value or 1:,.10g}."
    return table(rows, "<<<<") + asides(worth)


def _action(first: CostRange, last: CostRange) -> str:
    if first.action != "target":
        return f"Treat {first.action}"
    start = f"{percent(first.shares[0])} by {first.models[0]}"
    stop = f"{percent(last.shares[1])} by {last.models[1]}"
    return f"Treat the top {start}" + ("" if start == stop else f", falling to {stop} as the cost rises")


def trust(report: Report, *warnings: Blocks, chart: Chart | None = None) -> Section:
    facts = experiment(report) + page_only(_balance(report))
    return Section("Can the experiment be trusted?", facts, *warnings, charts=[chart])


def experiment(report: Report) -> Blocks:
    trial = report.experiment
    scale, sign, unit = (100, "%", " points") if trial.outcome_is_binary else (1, "", "")
    uplift = trial.average_uplift.times(scale)
    decimals = decimals_for(trial.treated_mean * scale) if uplift.reason else shared_decimals([uplift])
    means = trial.treated_mean, trial.control_mean
    treated, control = (number_among(mean * scale, decimals) + sign for mean in means)
    sentences = [
        f"{report.rows:,} people, {percent(trial.treated_rows / report.rows)} treated. "
        f"{trial.outcome}: {treated} treated, {control} control.",
    ]
    if uplift.reason is None:
        sentences.append(f"Average uplift {with_interval(uplift).replace(' (', f'{unit} (')}.")
        if report.terms.cost:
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


def _balance(report: Report) -> Blocks:
    trial = report.experiment
    arms = f"{trial.treated_rows:,} were treated and {trial.control_rows:,} were controls."
    if not (report.rows_dropped or report.rows_of_other_arms or report.rows_of_weight_zero):
        arms += " No row was left out."
    rows = [["Model", "Distinct scores", "Treated share across its bands", "As by lot?"]]
    for name, model in report.models.items():
        shares = [band.treated_share for band in model.bands]
        answer = "NO" if name in trial.unbalanced_scores else "yes"
        rows.append([name, f"{model.distinct_scores:,}", f"{min(shares):.0%} to {max(shares):.0%}", answer])
    return paragraphs(arms) + table(rows, "<><<")


def models(report: Report) -> Blocks:
    normalization, names = report.main_normalization, report.ranked_models
    ranked = [report.models[name] for name in names]
    plans = [model.best_plan for model in ranked]
    answers = [f"{_BEATS_RANDOM[model.against_random]} ({probability(model.p_value)})" for model in ranked]
    volume = "Best volume" if report.terms.share is None else "Volume"
    columns = [
        ["Model", *names],
        ["Beats random?", *answers],
        [f"Qini ({normalization})", *with_intervals([model.qini[normalization] for model in ranked])],
        [volume, *(percent(plan.share) for plan in plans)],
        [decision.expected_name(report), *without_intervals([plan.expected_profit for plan in plans])],
        ["As measured", *without_intervals([plan.profit for plan in plans])],
    ]
    return table_of_columns(columns, "<<<>>>")


def _gains_at_share(report: Report) -> Blocks:
    leader, pairs = report.decision.model, report.decision.comparisons
    if not pairs or leader is None:
        return []
    question = f"As measured, does {leader} gain more than the others at {percent(report.terms.share or 1)}?"
    measure = "profit" if report.terms.is_priced else "gain"
    return lead_over_others(question, leader, pairs, measure)


def _leads(report: Report) -> Blocks:
    if not report.comparisons:
        return []
    leader = report.ranked_models[0]
    question = f"Is {leader} the better ranking overall?"
    leads = lead_over_others(question, leader, report.comparisons, "Qini (unscaled)")
    note = "Qini (unscaled) is the same area as Qini (optimum) on another scale, and ranks models alike."
    return leads + asides(note) if report.main_normalization == "optimum" else leads


def _next_experiment(report: Report) -> Blocks:
    leader = report.ranked_models[0]
    sentences = [
        f"If {leader} leads {pair.seen_from(leader).b} by as much as measured, about "
        f"{people(pair.people_to_settle)} people would show it."
        for pair in report.comparisons
        if leader in (pair.a, pair.b) and pair.people_to_settle is not None
    ]
    return paragraphs(*sentences)


def diagnostics(report: Report, chart: Chart) -> list[Section]:
    """Summarize every model's checks, and then give the leading model's in full."""
    title = f"Predicted against observed uplift: {report.leading_model}"
    return [
        Section("Beyond the Qini coefficient", _overview(report)),
        Section(title, _bands(report), _checks(report), charts=[chart]),
    ]


def _overview(report: Report) -> Blocks:
    shown = report.models.values()
    columns = [
        ["Model", *report.models],
        ["AUTOC", *with_intervals([model.autoc for model in shown])],
        ["RATE Qini", *with_intervals([model.rate_qini for model in shown])],
    ]
    for name in next(iter(shown)).checks:
        question, on_pass, on_fail = _CHECKS[name]
        answers = {"pass": on_pass, "fail": on_fail, "cannot tell": "unclear"}
        columns.append([question, *(answers[model.checks[name].verdict] for model in shown)])
    return table_of_columns(columns)


def _bands(report: Report) -> Blocks:
    bands = report.models[report.leading_model].bands
    scores = [band.mean_score for band in bands]
    step = median_low([above - below for above, below in pairwise(scores)] or [0])
    # One band of huge scores must not round the others to nothing.
    decimals = decimals_for(min(scores[0] - scores[-1], 100 * step or math.inf) or scores[0])
    stretches = [f"{place}: {band.start:.0%} to {band.stop:.0%}" for place, band in enumerate(bands, 1)]
    columns = [
        [f"Band of {report.leading_model}", *stretches],
        ["Mean score", *(number(score, decimals) for score in scores)],
        ["Uplift", *with_intervals([band.uplift for band in bands])],
        ["Treated", *(percent(round(band.treated_share, 2)) for band in bands)],
    ]
    return table_of_columns(columns, "<><>")


def _checks(report: Report) -> Blocks:
    checks, blocks = report.models[report.leading_model].checks, []
    width = max(len(_CHECKS[name][0]) for name in checks)
    for name, check in checks.items():
        words = check.words
        if check.estimate is not None and check.p_value != 1:
            figure = {"calibration": "Slope", "harm": "Uplift there"}.get(name, "Difference")
            words += f" {figure}: {with_interval(check.estimate)}."
        blocks += labelled(_CHECKS[name][0].ljust(width), [words])
    return blocks


def coefficients(report: Report) -> Blocks:
    """Define the normalization that is quoted. The page gives and defines the others too."""
    shown = report.models.values()
    columns = [["Model", *report.models]]
    for name, estimate in next(iter(shown)).qini.items():
        if estimate.reason is None:
            columns.append([name, *with_intervals([model.qini[name] for model in shown])])
    blocks = page_only(table_of_columns(columns))
    for name, words in report.conventions.items():
        if name != "uplift_auc":
            meaning = paragraphs(f"{name}: {words}.")
            blocks += meaning if name == report.main_normalization else page_only(meaning)
    return blocks
