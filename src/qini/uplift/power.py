"""How many people an experiment needs."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats
from qini.core.corrections import OutcomeMoments
from qini.core.errors import InputError
from qini.core.inference import ALPHA, Z, bonferroni
from qini.core.results import Comparison, Result
from qini.data.options import check_finite, check_number
from qini.uplift.report import ModelComparison

POWER = 0.8
MAX_PEOPLE = 10**12


@dataclass(frozen=True, repr=False)
class SampleSize(Result):
    people: int
    treated: int
    control: int
    base_rate: float
    uplift: float
    break_even: float
    power: float


def plan(
    *,
    base_rate: float,
    uplift: float,
    treated_share: float = 0.5,
    power: float = POWER,
    cost: float = 0,
    value: float = 1,
) -> SampleSize:
    """The size at which `evaluate` shows, with chance `power`, that treating everyone pays or loses.

    For a 0/1 outcome, with people assigned one by one.

    Args:
        base_rate: The share who respond without treatment.
        uplift: What treatment is expected to add to it: 0.01 for one point.
        treated_share: The share of the experiment that will be treated.
        power: The wanted chance of a clear answer, if the uplift is as expected.
        cost: Of treating one person. Without it, the uplift need only be told from zero.
        value: Of one response.
    """
    base_rate, treated_share, power = (
        check_number(name, fraction, most=1 - 1e-9, hint="Give a fraction: 0.05 for 5%")
        for name, fraction in [("base_rate", base_rate), ("treated_share", treated_share), ("power", power)]
    )
    if treated_share < 1e-9:
        raise InputError(
            f"treated_share is {treated_share:g}, which treats almost nobody. Give 0.5 for half."
        )
    rates = np.array([base_rate, base_rate + check_finite("uplift", uplift)])
    if not 0 <= rates[1] <= 1:
        raise InputError(f"base_rate plus uplift is {rates[1]:g}, which is no rate. Give 0.01 for one point.")
    break_even = check_number("cost", cost, zero_allowed=True, hint="Give the cost of treating one person")
    break_even /= check_number("value", value, hint="Give the value of one response")
    shares, side = np.array([1 - treated_share, treated_share]), math.copysign(1, uplift - break_even)

    def clearance(seen: Floats, arms: Floats) -> float:
        """Return by how much the interval misses break-even, if the arms respond at these rates."""
        derivatives = side * np.array([-1, 1]) / arms
        powers = np.array([[arms @ derivatives**power] for power in (2, 3, 4)])
        variance = (seen * (1 - seen) / arms).sum(keepdims=True)
        function = tuned.UPLIFT.apply(variance, powers, OutcomeMoments.of_events(float(seen @ shares)))
        return float(side * (seen[1] - seen[0] - break_even) - function.below()[0])

    def is_enough(people: int) -> bool:
        arms = people * shares
        # The interval's width varies from sample to sample along with its centre.
        steps = np.diag(np.sqrt(rates * (1 - rates) / arms)) / 100
        swings = [50 * (clearance(rates + step, arms) - clearance(rates - step, arms)) for step in steps]
        needed = NormalDist().inv_cdf(power) * math.hypot(*swings)
        return arms.min() >= 10 and clearance(rates, arms) >= needed

    people = bisect_left(range(MAX_PEOPLE), True, lo=2, key=is_enough)
    if people == MAX_PEOPLE:
        raise InputError(
            f"uplift is too near break-even, {break_even:g}, for any experiment to tell them apart."
        )
    treated = round(people * treated_share)
    return SampleSize(people, treated, people - treated, base_rate, float(uplift), break_even, power)


def with_people_to_settle(comparisons: list[Comparison], rows: int) -> list[ModelComparison]:
    """For each open one, the size at which a true gap as large as that measured would likely be shown."""
    needed = bonferroni(max(len(comparisons), 1)) + NormalDist().inv_cdf(POWER)

    def people(pair: Comparison) -> int | None:
        gap = pair.difference
        if pair.p_value < ALPHA or not gap.se or gap.low is None or gap.high is None:
            return None
        # From the interval, so that a sample too small to trust its standard error asks for more.
        noise = (gap.high - gap.low) / 2 / Z
        if abs(gap.value) < needed * noise * math.sqrt(rows / MAX_PEOPLE):
            return None
        return math.ceil(rows * (needed * noise / gap.value) ** 2)

    return [ModelComparison(**vars(pair), people_to_settle=people(pair)) for pair in comparisons]
