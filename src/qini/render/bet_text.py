"""The words that a decision on one treatment shares with one on several offers."""

from qini.render.blocks import Blocks, table
from qini.render.text import decimals_for, number, with_interval
from qini.uplift.report import Bet

Row = tuple[str, str]

_OF_TREATING = {
    "proven": "Proven to {pay}.",
    "likely": "Likely to {pay}, but not proven.",
    "toss-up": "The best bet, but close to a toss-up.",
}
_OF_NOT_TREATING = {
    "proven": "That is proven.",
    "likely": "That is likely right, but not proven.",
    "toss-up": "That is not proven: the best plan is close to a toss-up.",
}


def how_sure(bet: Bet, pay: str = "pay") -> str:
    assert bet.certainty is not None
    return (_OF_NOT_TREATING if bet.action == "nobody" else _OF_TREATING)[bet.certainty].format(pay=pay)


def chance(probability: float) -> str:
    """A prior cannot vouch for more than two digits."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def money(amount: float) -> str:
    return number(amount, max(0, decimals_for(amount)))


def figures(bet: Bet, profit_name: str, pays: str, others: list[Row]) -> Blocks:
    """Of the best plan that treats someone, and then of any `others` on the scale of its profit."""
    assert bet.chance_of_paying is not None
    rows = [
        (profit_name, with_interval(bet.profit)),
        (f"Chance that it {pays}", chance(bet.chance_of_paying)),
    ]
    spend, extra = bet.spend.value, bet.extra_outcomes.value
    if spend > 0:
        words = money(spend)
        if bet.action != "nobody" and bet.profit.reason is None:
            words += f", with a return of {number(100 * bet.profit.value / spend, 0)}%"
        rows.append(("Spend", words))
    if bet.extra_outcomes.reason is None and bet.extra_outcomes != bet.profit:
        each = f", at {number(spend / extra, decimals_for(spend / extra))} each" if spend > 0 < extra else ""
        rows.append(("Extra outcomes", with_interval(bet.extra_outcomes) + each))
    return table(rows + others, "<<", "  ", has_header=False)


def people_to_prove(bet: Bet) -> list[str]:
    if bet.certainty == "proven":
        return []
    if bet.people_to_prove is None:
        return ["It is too near break-even for any experiment to prove."]
    people = number(bet.people_to_prove, min(0, decimals_for(bet.people_to_prove, 2)))
    return [f"An experiment of about {people} people would likely prove it."]


def allowance(plans: str) -> str:
    return (
        "Expected figures and the chance discount what looks like luck. Proof and the 95% intervals are "
        f"stricter, and allow for having tried {plans}."
    )
