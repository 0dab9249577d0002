"""The page of an uplift report: the decision, then what would change it, then whether to trust it."""

from functools import partial
from itertools import groupby

from qini.render import campaign_text, checklist_text, decision_text, uplift_charts
from qini.render import uplift_text as text
from qini.render.blocks import Blocks, aside, joined, paragraph, paragraphs, table, table_of_columns
from qini.render.charts import Chart
from qini.render.page import Part
from qini.render.text import decimals_for, number, number_among, percent, with_intervals
from qini.uplift.offers import OffersReport
from qini.uplift.report import CostRange, Report
from qini.uplift.sizing import SampleSize


def charts(report: Report | OffersReport | SampleSize) -> dict[str, Chart]:
    if isinstance(report, Report):
        has_profit = report.decision.profit.reason is None
        kinds = ["profit"] * has_profit + ["qini", "bands", "balance"]
        kinds = ["balance"] if report.experiment.is_unsound else kinds
        return {kind: partial(getattr(uplift_charts, kind), report) for kind in kinds}
    if isinstance(report, SampleSize) or report.allocations[-1].gain.reason is not None:
        return {}
    return {"gain": partial(uplift_charts.gain, report)}


def parts(report: Report | OffersReport | SampleSize) -> list[Part]:
    drawn = charts(report)
    if isinstance(report, SampleSize):
        return [Part("Size of the experiment", joined(campaign_text.sample_size(report)))]
    if isinstance(report, OffersReport):
        headline, figures, bets, budgets, experiment, closing = campaign_text.offers(report)
        return [
            Part("Several offers", headline + figures),
            Part("If the budget were different", bets),
            Part("What each budget gains", budgets, list(drawn.values())),
            Part("The experiment", experiment + closing),
        ]
    trust = "Can the experiment be trusted?", text.experiment(report) + _trust(report)
    if report.experiment.is_unsound:
        return [
            Part("The decision", decision_text.headline(report) + paragraph(text.UNRELIABLE)),
            Part(*trust, [drawn["balance"]]),
            Part("Definitions and assumptions", text.closing(report)),
        ]
    leader = text.leading_model(report)
    overview, bands, checks = checklist_text.sections(report, leader)
    return [
        Part("The decision", joined(decision_text.sections(report))),
        Part(
            f"{decision_text.gain_name(report)} against volume",
            _about_the_profits(report, leader) + text.gains_at_share(report) if "profit" in drawn else [],
            [drawn["profit"]] if "profit" in drawn else [],
        ),
        Part("The models compared", text.models(report) + text.rankings(report), [drawn["qini"]]),
        Part("If the cost were different", _by_cost(report)),
        Part(f"Predicted against observed uplift: {leader}", checks + bands + overview, [drawn["bands"]]),
        Part(*trust),
        Part("The next experiment", text.next_experiment(report)),
        Part("Definitions and assumptions", _coefficients(report) + text.closing(report)),
    ]


def _about_the_profits(report: Report, leader: str) -> Blocks:
    words = f"Lines are what is expected. Dots are {leader} as measured, and the shading their 95% interval."
    if report.terms.share:
        words = "Dots are what is expected, and bars the 95% intervals."
    if len(report.models) > uplift_charts.MOST_MODELS:
        words += f" Pictures show the {uplift_charts.MOST_MODELS} leading models."
    return aside(f"Over {number(report.terms.audience, 0)} people. {words}")


def _by_cost(report: Report) -> Blocks:
    ranges, cost = report.decision.by_cost, report.terms.cost or 0
    if not ranges:
        return []
    decimals = decimals_for(ranges[-1].start)
    rows = [["Cost of treating one person", "The action", "Proven?", ""]]
    for (_, is_proven), run in groupby(ranges, lambda own: (own.action, own.is_proven)):
        first, last = (alike := list(run))[0], alike[-1]
        start = number_among(first.start, decimals) if first.start else "0"
        costs = f"{start} or more" if last.stop is None else f"{start} to {number_among(last.stop, decimals)}"
        is_ours = first.start <= cost and (last.stop is None or cost < last.stop)
        rows.append([costs, _action(first, last), "yes" if is_proven else "no", "← this report" * is_ours])
    worth = f"With each unit of {report.experiment.outcome} worth {report.terms.value or 1:,.10g}."
    return table(rows, "<<<<") + aside(worth)


def _action(first: CostRange, last: CostRange) -> str:
    if first.action != "target":
        return f"Treat {first.action}"
    ends = (first.shares[0], first.models[0]), (last.shares[1], last.models[1])
    start, stop = (f"{percent(share)} by {model}" for share, model in ends)
    return f"Treat the top {start}" + f", falling to {stop} as the cost rises" * (start != stop)


def _trust(report: Report) -> Blocks:
    trial = report.experiment
    rows = [["Model", "Distinct scores", "Treated share across its bands", "As by lot?"]]
    for name, model in report.models.items():
        shares = [band.treated_share for band in model.bands]
        even = "NO" if name in trial.unbalanced_scores else "yes"
        rows.append([name, f"{model.distinct_scores:,}", f"{min(shares):.0%} to {max(shares):.0%}", even])
    left_out = report.rows_dropped + report.rows_of_other_arms + report.rows_of_weight_zero
    arms = f"{trial.treated_rows:,} were treated and {trial.control_rows:,} were controls."
    return paragraph(arms + " No row was left out." * (not left_out)) + table(rows, "<><<")


def _coefficients(report: Report) -> Blocks:
    models = report.models.values()
    columns = [["Model", *report.models]]
    for normalization, estimate in next(iter(models)).qini.items():
        if estimate.reason is None:
            columns.append([normalization, *with_intervals([model.qini[normalization] for model in models])])
    meanings = [f"{name}: {words}." for name, words in report.conventions.items() if name != "uplift_auc"]
    return table_of_columns(columns) + paragraphs(*meanings, *checklist_text.DEFINITIONS)
