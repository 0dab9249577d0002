"""Reports on several offers, and on the size of an experiment, in plain words."""

from itertools import groupby

from qini.render import bet_text
from qini.render.bet_text import money
from qini.render.blocks import Blocks, aside, labelled, paragraph, paragraphs, table_of_columns
from qini.render.text import (
    number,
    percent,
    rows_left_out,
    with_interval,
    with_intervals,
)
from qini.uplift.offer_decision import OffersPlan
from qini.uplift.offers import OffersReport
from qini.uplift.sizing import SampleSize


def sections(report: OffersReport | SampleSize) -> list[Blocks]:
    return offers(report) if isinstance(report, OffersReport) else sample_size(report)


def sample_size(size: SampleSize) -> list[Blocks]:
    aim = "pays" if size.uplift > size.break_even else "loses"
    if not size.break_even:
        aim = "has an effect"
    answer = f"You need {size.people:,} people: {size.treated:,} treated and {size.control:,} controls."
    grounds = (
        f"If treatment takes the response rate from {100 * size.base_rate:.4g}% to "
        f"{100 * (size.base_rate + size.uplift):.4g}%, they give a chance of {percent(size.power)} "
        f"of showing that it {aim}, by a 95% interval. Telling models apart takes more, and so does "
        "assigning whole households or stores."
    )
    break_even = (
        f"Break-even is an uplift of {100 * size.break_even:.4g} points: the cost over the value of a "
        "response, which is 1 unless given."
    )
    return [paragraph(answer), paragraph(grounds) + paragraph(break_even) * bool(size.break_even)]


def offers(report: OffersReport) -> list[Blocks]:
    """The headline, its figures, the best bet by budget, whole budgets, the experiment, and the closing."""
    left_out = rows_left_out(report.rows_dropped, report.rows_of_weight_zero, report.rows_of_other_arms)
    facts = [
        f"{report.rows:,} people. Totals are over {number(report.audience, 0)}; shares say who gets what.",
        "Gains are extra outcomes times their value, which is 1 unless given.",
    ]
    last = report.allocations[-1]
    if last.spend < last.budget * 0.999:
        facts.append(f"The scores justify spending no more than {money(last.spend)}.")
    parts = [_figures, _best_bets, _whole_budgets]
    return [
        _headline(report),
        *(part(report) if report.decision.action else [] for part in parts),
        labelled("Experiment", facts + left_out),
        paragraphs(
            "Assumes random treatment, and scores made without these people's outcomes.",
            f"qini {report.version}",
        ),
    ]


def _spending(report: OffersReport, plan: OffersPlan) -> str:
    offers = [f"{offer} for {percent(share)}" for offer, share in plan.shares.items() if share > 1e-9]
    listed = " and ".join(filter(None, [", ".join(offers[:-1]), *offers[-1:]]))
    return f"{money(plan.spend)} on {listed} of {number(report.audience, 0)} people"


def _headline(report: OffersReport) -> Blocks:
    decision = report.decision
    if decision.plan is None:
        return paragraph(f"This experiment cannot tell what to do. {decision.reason}")
    answer = f"Spend {_spending(report, decision.plan)}."
    if decision.action == "nobody":
        answer = "Make no offer: no spending is expected to pay."
    return paragraph(f"{answer} {bet_text.how_sure(decision)}")


def _figures(report: OffersReport) -> Blocks:
    decision, proven = report.decision, report.decision.proven_plan
    assert decision.plan is not None
    lines = bet_text.figures(decision, "Expected profit", "pays", [])
    if decision.action == "nobody":
        lines = aside(f"The best plan that makes any would spend {_spending(report, decision.plan)}:") + lines
    sentences = bet_text.people_to_prove(decision)
    if decision.certainty != "proven" and proven is not None:
        profit = with_interval(proven.expected_profit)
        sentences.append(f"A safer plan is proven: spend {_spending(report, proven)}, for {profit}.")
    if decision.action == "target" and decision.plan.spend < report.allocations[-1].spend * 0.999:
        sentences.append("Spending more is expected to lose.")
    sentences.append(bet_text.allowance("many places to stop"))
    return lines + [block for sentence in sentences for block in aside(sentence)]


def _best_bets(report: OffersReport) -> Blocks:
    """Budgets that lead to the same plan share a row."""
    runs = [
        list(run)
        for _, run in groupby(report.allocations, lambda own: (own.decision.action, own.decision.plan))
    ]
    if len(runs) == 1:
        return []
    decisions = [run[-1].decision for run in runs]
    shares = [own.plan.shares if own.plan and own.action == "target" else {} for own in decisions]
    budgets = [dict.fromkeys(money(own.budget) for own in (run[0], run[-1])) for run in runs]
    spends = [run[0].recommended_spend for run in runs]
    columns = [
        ["Budget", *map(" to ".join, budgets)],
        ["Spend", *("undefined" if own.reason else money(own.value) for own in spends)],
        *([offer, *(percent(own.get(offer, 0)) for own in shares)] for offer in report.scores),
        ["Expected profit", *with_intervals([run[0].recommended_profit for run in runs])],
        ["How sure", *(own.certainty or "" for own in decisions)],
    ]
    table = table_of_columns(columns, ">" * (len(report.scores) + 2))
    return paragraph("What is the best bet within each budget?") + table


def _whole_budgets(report: OffersReport) -> Blocks:
    allocations = report.allocations
    columns = [["Budget", *(money(own.budget) for own in allocations)]]
    columns += [[offer, *(percent(own.shares[offer]) for own in allocations)] for offer in report.scores]
    columns += [
        ["Gain", *with_intervals([own.gain for own in allocations])],
        ["Gain less spend", *with_intervals([own.profit for own in allocations])],
    ]
    notes = ["Each 95% interval here is for its budget alone."]
    if len(report.scores) > 1:
        columns += [
            ["Best alone", *(own.best_single_offer for own in allocations)],
            ["Lead over it", *with_intervals([own.difference for own in allocations])],
        ]
        notes += _leads(report)
    table = table_of_columns(columns, ">" * (len(report.scores) + 1))
    return (
        paragraph("What would spending all of each budget gain, as measured?")
        + table
        + aside(" ".join(notes))
    )


def _leads(report: OffersReport) -> list[str]:
    sentences = {
        "mix": "A mix of offers beats the best single one at {}.",
        "single": "The best single offer beats the mix at {}: evaluate that offer by itself.",
    }
    found = [
        words.format("; ".join(budgets))
        for leader, words in sentences.items()
        if (budgets := [money(own.budget) for own in report.allocations if own.leader == leader])
    ]
    return found or ["A mix of offers is not shown to beat the best single one."]
