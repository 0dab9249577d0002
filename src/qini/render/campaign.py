"""Reports on several offers, and on the size of an experiment, in plain words."""

from functools import partial
from itertools import groupby

from qini.render import uplift_charts
from qini.render.blocks import (
    Blocks,
    Document,
    Section,
    asides,
    labelled,
    paragraphs,
    table_of_columns,
)
from qini.render.decision import allowance, cannot_tell, figures, how_sure, people_to_prove
from qini.render.numbers import money, number, percent, rows_left_out, with_interval, with_intervals
from qini.uplift import OffersReport, SampleSize
from qini.uplift.offer_decision import OffersPlan

_NEARLY_ALL = 0.999  # A smaller shortfall in spending is not worth a sentence.


def sample_size_document(size: SampleSize) -> Document:
    aim = "has an effect" if not size.break_even else "pays" if size.uplift > size.break_even else "loses"
    answer = f"You need {size.people:,} people: {size.treated:,} treated and {size.control:,} controls."
    grounds = paragraphs(
        f"If treatment takes the response rate from {100 * size.base_rate:.4g}% to "
        f"{100 * (size.base_rate + size.uplift):.4g}%, they give a chance of {percent(size.power)} "
        f"of showing that it {aim}, by a 95% interval. Telling models apart takes more, and so does "
        "assigning whole households or stores."
    )
    if size.break_even:
        grounds += paragraphs(
            f"Break-even is an uplift of {100 * size.break_even:.4g} points: the cost over the value of a "
            "response, which is 1 unless given."
        )
    return Document([Section("Size of the experiment", paragraphs(answer), grounds)])


def offers_document(report: OffersReport) -> Document:
    chart = None if report.allocations[-1].gain.reason else partial(uplift_charts.gain, report)
    has_action = report.decision.action is not None
    closing = paragraphs(
        "Assumes random treatment, and scores made without these people's outcomes.", f"qini {report.version}"
    )
    sections = [
        Section("Several offers", *_decision(report)),
        Section("If the budget were different", _best_bets(report) if has_action else []),
        Section("What each budget gains", _whole_budgets(report) if has_action else [], charts=[chart]),
        Section("The experiment", _experiment(report), closing),
    ]
    return Document(sections, {"gain": chart} if chart else {})


def _decision(report: OffersReport) -> list[Blocks]:
    """Return the headline and then, if there is an action, its figures."""
    decision, plan, proven = report.decision, report.decision.plan, report.decision.proven_plan
    if plan is None:
        return [cannot_tell(decision)]
    answer, blocks = f"Spend {_spending(report, plan)}.", figures(decision, "Expected profit")
    if decision.action == "nobody":
        answer = "Make no offer: no spending is expected to pay."
        blocks = asides(f"The best plan that makes any would spend {_spending(report, plan)}:") + blocks
    advice = people_to_prove(decision)
    if decision.certainty != "proven" and proven is not None:
        profit = with_interval(proven.expected_profit)
        advice.append(f"A safer plan is proven: spend {_spending(report, proven)}, for {profit}.")
    if decision.action == "target" and plan.spend < report.allocations[-1].spend * _NEARLY_ALL:
        advice.append("Spending more is expected to lose.")
    blocks += asides(*advice, allowance("many places to stop"))
    return [paragraphs(f"{answer} {how_sure(decision)}"), blocks]


def _spending(report: OffersReport, plan: OffersPlan) -> str:
    offers = [f"{offer} for {percent(share)}" for offer, share in plan.shares.items() if share > 1e-9]
    listed = " and ".join(filter(None, [", ".join(offers[:-1]), *offers[-1:]]))
    return f"{money(plan.spend)} on {listed} of {number(report.audience, 0)} people"


def _best_bets(report: OffersReport) -> Blocks:
    """Tabulate the best bets. Budgets that lead to the same plan share a row."""
    by_plan = groupby(report.allocations, lambda row: (row.decision.action, row.decision.plan))
    runs = [list(run) for _, run in by_plan]
    if len(runs) == 1:
        return []
    bets = [run[-1].decision for run in runs]
    mixes = [bet.plan.shares if bet.plan and bet.action == "target" else {} for bet in bets]
    budgets = [dict.fromkeys([money(run[0].budget), money(run[-1].budget)]) for run in runs]
    spends = [run[0].recommended_spend for run in runs]
    columns = [
        ["Budget", *map(" to ".join, budgets)],
        ["Spend", *("undefined" if spend.reason else money(spend.value) for spend in spends)],
        *([offer, *(percent(mix.get(offer, 0)) for mix in mixes)] for offer in report.scores),
        ["Expected profit", *with_intervals([run[0].recommended_profit for run in runs])],
        ["How sure", *(bet.certainty or "" for bet in bets)],
    ]
    question = paragraphs("What is the best bet within each budget?")
    return question + table_of_columns(columns, ">" * (len(report.scores) + 2))


def _whole_budgets(report: OffersReport) -> Blocks:
    rows = report.allocations
    columns = [
        ["Budget", *(money(row.budget) for row in rows)],
        *([offer, *(percent(row.shares[offer]) for row in rows)] for offer in report.scores),
        ["Gain", *with_intervals([row.gain for row in rows])],
        ["Gain less spend", *with_intervals([row.profit for row in rows])],
    ]
    note = "Each 95% interval here is for its budget alone."
    if len(report.scores) > 1:
        columns.append(["Best alone", *(row.best_single_offer for row in rows)])
        columns.append(["Lead over it", *with_intervals([row.difference for row in rows])])
        note += f" {_leads(report)}"
    question = paragraphs("What would spending all of each budget gain, as measured?")
    return question + table_of_columns(columns, ">" * (len(report.scores) + 1)) + asides(note)


def _leads(report: OffersReport) -> str:
    sentences = {
        "mix": "A mix of offers beats the best single one at {}.",
        "single": "The best single offer beats the mix at {}: evaluate that offer by itself.",
    }
    found = [
        words.format("; ".join(budgets))
        for leader, words in sentences.items()
        if (budgets := [money(row.budget) for row in report.allocations if row.leader == leader])
    ]
    return " ".join(found) or "A mix of offers is not shown to beat the best single one."


def _experiment(report: OffersReport) -> Blocks:
    facts = [
        f"{report.rows:,} people. Totals are over {number(report.audience, 0)}; shares say who gets what.",
        "Gains are extra outcomes times their value, which is 1 unless given.",
    ]
    largest = report.allocations[-1]
    if largest.spend < largest.budget * _NEARLY_ALL:
        facts.append(f"The scores justify spending no more than {money(largest.spend)}.")
    facts += rows_left_out(report.rows_dropped, report.rows_of_weight_zero, report.rows_of_other_arms)
    return labelled("Experiment", facts)
