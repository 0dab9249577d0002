"""Reports on several offers, and on the size of an experiment, in plain words."""

from qini.core.intervals import ALPHA
from qini.render.blocks import Blocks, labelled, paragraph, paragraphs, table_of_columns
from qini.render.text import decimals_for, number, percent, rows_left_out, with_intervals
from qini.uplift.offers import Allocation, OffersReport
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
    allocations = report.allocations
    decimals = max(0, decimals_for(allocations[0].spend))
    columns = [["Budget", *(number(own.budget, decimals) for own in allocations)]]
    columns += [[offer, *(percent(own.shares[offer]) for own in allocations)] for offer in report.scores]
    columns += [
        ["Gain", *with_intervals([own.gain for own in allocations])],
        ["Gain less spend", *with_intervals([own.profit for own in allocations])],
    ]
    if len(report.scores) > 1:
        columns += [
            ["Best alone", *(own.best_single_offer for own in allocations)],
            ["Lead over it", *with_intervals([own.difference for own in allocations])],
        ]
    left_out = rows_left_out(report.rows_dropped, report.rows_of_weight_zero, report.rows_of_other_arms)
    facts = [
        f"{report.rows:,} people. Totals are over {number(report.audience, 0)}; shares say who gets what.",
        "Each 95% interval is for its budget alone; the verdicts allow for their number.",
        "Gains are extra outcomes times their value, which is 1 unless given.",
    ]
    if allocations[-1].spend < allocations[-1].budget * 0.999:
        facts.append(f"The scores justify spending no more than {number(allocations[-1].spend, decimals)}.")
    return [
        paragraphs(*_verdicts(report, decimals)),
        table_of_columns(columns, ">" * (len(report.scores) + 1)),
        labelled("Experiment", facts + left_out),
        paragraphs(
            "Assumes random treatment, and scores made without these people's outcomes.",
            f"qini {report.version}",
        ),
    ]


def _verdicts(report: OffersReport, decimals: int) -> list[str]:
    allocations = report.allocations
    if reason := allocations[-1].gain.reason:
        return [f"This experiment cannot tell: {reason}."]

    def budgets(some: list[Allocation]) -> str:
        return "; ".join(number(own.budget, decimals) for own in some)

    shown = [own for own in allocations if own.profit_p_value < ALPHA]
    if paying := [own for own in shown if own.profit.value > 0]:
        best = max(paying, key=lambda own: own.profit.value)
        count = f"{len(paying)} of {len(allocations)}"
        verdicts = [f"{count} budgets are shown to pay; as measured, {budgets([best])} pays most."]
    elif len(shown) == len(allocations):
        verdicts = ["Every budget is shown to lose."]
    else:
        verdicts = ["No budget is shown to pay."]
    if len(report.scores) == 1:
        return verdicts
    differing = [own for own in allocations if own.p_value < ALPHA]
    leads = {
        "A mix of offers beats the best single one": [own for own in differing if own.difference.value > 0],
        "The best single offer beats the mix": [own for own in differing if own.difference.value < 0],
    }
    found = [f"{who} at {budgets(some)}." for who, some in leads.items() if some]
    return verdicts + (found or ["A mix of offers is not shown to beat the best single one."])
