"""Candidate plans side by side: what each is expected to earn, and what each is proven to."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, Floats, Ints, Mask
from qini.core.inference import VarianceFunction, Z
from qini.core.results import Estimate
from qini.core.selection import critical_value, draw_errors
from qini.uplift.posterior import Posterior
from qini.uplift.power import MAX_PEOPLE, POWER
from qini.uplift.report import Certainty

EVERYONE = 0  # the first plan

_LIKELY = 0.7  # below this chance of being right, an action is close to a toss-up
_MIN_GROWTH = 1.1  # What this experiment did not prove needs a larger one, however near it came.
_ROUNDING = 1e-9  # of a standard error


@dataclass(frozen=True)
class SimultaneousBand:
    """Intervals whose lower ends hold for all plans at once, by a larger critical value `z`."""

    function: VarianceFunction
    z: Floats

    @cached_property
    def margins(self) -> Floats:
        """How far each true figure may lie under the measured one."""
        return self.function.below(self.z)

    def around(self, measured: Floats, expected: Floats | None = None) -> list[Estimate]:
        """Return each plan's expected figure, with the standard error and interval of its measured one.

        The interval owes nothing to the prior. Only its lower end allows for the other plans, since picking
        a winner can only inflate it.
        """
        values = measured if expected is None else expected
        ends = (
            np.minimum(measured - self.margins, values),
            np.maximum(measured + self.function.above(), values),
        )
        return [
            Estimate(*row) for row in np.array([values, np.sqrt(self.function.variance), *ends]).T.tolist()
        ]


@dataclass(frozen=True)
class Sureness:
    certainty: Certainty
    chance_of_paying: float
    people_to_prove: int | None


@dataclass(frozen=True)
class Plans:
    """Figures are for each member of the audience. A plan's profit is its gain less its share of a cost.

    Methods that take `costs` answer for each of them, along the last axis.
    """

    rankings: Ints  # a number for each plan's ranking
    shares: Floats
    gains: Floats  # as measured
    covariance: Floats
    function: VarianceFunction
    tried: Ints  # the plans that may be followed; the others only show the curves' shape

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.rankings, self.shares, self.gains, self.covariance, self.function)

    @cached_property
    def expected(self) -> Floats:
        """The posterior mean gains, kept within their intervals so that proof always outranks the prior."""
        return self.posterior.means.clip(self.gains - self.band.margins, self.gains + self.function.above())

    @cached_property
    def band(self) -> SimultaneousBand:
        return self._band_of(self.function, self._errors[1:])

    def band_over_everyone(self, function: VarianceFunction) -> SimultaneousBand:
        return self._band_of(function, self._errors[1:] - self._errors[EVERYONE])

    def _band_of(self, function: VarianceFunction, errors: Floats) -> SimultaneousBand:
        z = np.full(len(self.shares), critical_value(errors))
        z[EVERYONE] = Z  # it was not picked: it is the question that an experiment starts with
        return SimultaneousBand(function, z)

    def profits(self, costs: Floats) -> Floats:
        """Return them as measured."""
        return self.gains[:, None] - np.outer(self.shares, costs)

    def expected_profits(self, cost: float) -> list[Estimate]:
        return self.band.around(self.gains - cost * self.shares, self.expected - cost * self.shares)

    def best_bets(self, costs: Floats, among: Ints) -> tuple[Ints, Mask]:
        """Return the plan of highest expected profit, and whether that is above zero."""
        profits = self.expected[among, None] - np.outer(self.shares[among], costs)
        best = profits.max(axis=0)
        rounding = _ROUNDING * math.sqrt(self.function.variance[EVERYONE] + self.function.offset[EVERYONE])
        return among[(profits >= best - rounding).argmax(axis=0)], best > rounding

    def are_proven(self, costs: Floats) -> Mask:
        """Return whether each plan is shown to pay."""
        return self.profits(costs) > self.band.margins[:, None]

    def losing_cost(self, among: Ints) -> float:
        """Return the cost above which treating nobody is proven.

        The widest plan must be shown to lose, and none may gain even as measured. A plan that truly earns
        two standard errors fails to gain as measured in only 2.3% of experiments.
        """
        return float(((self.gains[among] + self._margins_to_lose(among)) / self.shares[among]).max())

    def certainty(self, plan: int, cost: float, pays: bool, among: Ints, rows: int) -> Sureness:
        """Return how sure it is to follow the best bet if that `pays`, or else to treat nobody."""
        chance = self.posterior.chance_above(plan, cost * self.shares[plan])
        if self.are_proven(np.array([cost]))[plan, 0] if pays else cost > self.losing_cost(among):
            return Sureness("proven", chance, None)
        needed = rows * max(self._growth_to_prove(plan, cost, pays, among), _MIN_GROWTH)
        return Sureness(
            "likely" if (chance if pays else 1 - chance) >= _LIKELY else "toss-up",
            chance,
            math.ceil(needed) if needed < MAX_PEOPLE else None,
        )

    def within_noise_of(self, best: int, cost: float) -> Mask:
        """Return whether each plan, as measured, is not shown to earn less than that one."""
        covariance, profits = self.covariance, self.gains - cost * self.shares
        variance = (covariance.diagonal() - 2 * covariance[best] + covariance[best, best]).clip(0)
        return profits[best] - profits <= Z * np.sqrt(variance)

    @cached_property
    def _drawn(self) -> Ints:
        return np.append(EVERYONE, self.tried[self.tried != EVERYONE])

    @cached_property
    def _errors(self) -> Floats:
        return draw_errors(self.covariance[np.ix_(self._drawn, self._drawn)])

    def _margins_to_lose(self, among: Ints) -> Floats:
        return self.function.above()[among] * (self.shares[among] == self.shares[among].max())

    def _growth_to_prove(self, plan: int, cost: float, pays: bool, among: Ints) -> float:
        """Return how many times more people would likely prove the action, were profits as expected."""
        judged = np.array([plan]) if pays else among
        margins = self.band.margins[judged] if pays else self._margins_to_lose(among)
        # Errors and margins shrink with the root of the size, and together must fall short of the profit.
        hurdles = self._errors[self._drawn.searchsorted(judged)] + margins[:, None]
        sizes = np.abs(self.expected - cost * self.shares)[judged]
        if (sizes <= hurdles.max(axis=1) / MAX_PEOPLE).any():
            return math.inf
        return float(np.quantile((hurdles / sizes[:, None]).max(axis=0), POWER)) ** 2


@dataclass(frozen=True)
class Proof:
    """What the intervals prove of one treatment, with no help from a prior."""

    plans: Plans
    over_everyone: SimultaneousBand

    def verdicts(self, costs: Floats) -> tuple[Array, Ints]:
        """Return each cost's verdict and its plan, which is -1 where none that was tried is shown to pay.

        That plan is the most profitable as measured, of those that have the strongest evidence.
        """
        plans, tried = self.plans, self.plans.tried
        profits, pays = plans.profits(costs), plans.are_proven(costs)
        beats = pays & pays[EVERYONE] & (profits - profits[EVERYONE] > self.over_everyone.margins[:, None])
        evidence = (pays.astype(np.int8) + beats)[tried]
        strongest = evidence.max(axis=0)
        picks = tried[np.where(evidence == strongest, profits[tried], -np.inf).argmax(axis=0)]
        shown = [pays[EVERYONE] & (strongest < 2), strongest > 0, costs > self._losing_cost()]
        verdicts = np.select(shown, ["everyone", "target", "nobody"], "undecided")
        if EVERYONE in tried:
            picks[verdicts == "everyone"] = EVERYONE
        return verdicts, np.where(strongest > 0, picks, -1)

    def turning_points(self) -> Floats:
        """Return every cost at which a plan's proof, or the verdict, may change."""
        plans = self.plans
        stops_paying = (plans.gains - plans.band.margins) / plans.shares
        shortfall = plans.gains[EVERYONE] - plans.gains + self.over_everyone.margins
        return np.concatenate([stops_paying, shortfall[1:] / (1 - plans.shares[1:]), [self._losing_cost()]])

    def _losing_cost(self) -> float:
        return self.plans.losing_cost(self.plans.tried)
