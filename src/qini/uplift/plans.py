"""Candidate plans side by side: what each is expected to earn, and what each is proven to."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array
from qini.core.intervals import Noise, Z, interval
from qini.core.results import Estimate
from qini.core.selection import critical_value, draw_errors
from qini.uplift.posterior import Posterior
from qini.uplift.report import Certainty
from qini.uplift.sizing import MOST_PEOPLE, POWER

EVERYONE = 0  # the first plan

_LIKELY = 0.7  # below this chance of being right, an action is close to a toss-up
_ROUNDING = 1e-9  # of a standard error


@dataclass(frozen=True)
class Band:
    """Noise, and the critical value that bounds all plans from below at once."""

    noise: Noise
    z: Array

    @cached_property
    def margins(self) -> Array:
        """How far each true figure may lie under the measured one."""
        return self.noise.below(self.z)

    def around(self, plan: int, measured: float, expected: float) -> Estimate:
        """The expected figure, with the interval of the measured one."""
        found = interval(measured, self.noise[plan], self.z[plan]).covering(expected, expected)
        return Estimate(float(expected), found.se, found.low, found.high)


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

    rankings: Array  # a number for each plan's ranking
    shares: Array
    gains: Array  # as measured
    covariance: Array
    noise: Noise
    tried: Array  # the plans that may be followed; the others only show the curves' shape

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.rankings, self.shares, self.gains, self.covariance, self.noise)

    @cached_property
    def expected(self) -> Array:
        """The posterior mean gains, kept within their intervals so that proof always outranks the prior."""
        return self.posterior.means.clip(self.gains - self.band.margins, self.gains + self.noise.above())

    @cached_property
    def band(self) -> Band:
        return self._band_of(self.noise, self._errors[1:])

    def band_over_everyone(self, noise: Noise) -> Band:
        return self._band_of(noise, self._errors[1:] - self._errors[EVERYONE])

    def _band_of(self, noise: Noise, errors: Array) -> Band:
        z = np.full(len(self.shares), critical_value(errors))
        z[EVERYONE] = Z  # it was not picked: it is the question that an experiment starts with
        return Band(noise, z)

    def profits(self, costs: Array) -> Array:
        """As measured."""
        return self.gains[:, None] - np.outer(self.shares, costs)

    def profit(self, plan: int, cost: float) -> Estimate:
        """The expected one."""
        spend = cost * self.shares[plan]
        return self.band.around(plan, self.gains[plan] - spend, self.expected[plan] - spend)

    def best_bets(self, costs: Array, among: Array) -> tuple[Array, Array]:
        """The plan of highest expected profit, and whether that is above zero. Of equals, the first."""
        profits = self.expected[among, None] - np.outer(self.shares[among], costs)
        best = profits.max(axis=0)
        rounding = _ROUNDING * math.sqrt(self.noise.variance[EVERYONE] + self.noise.padding[EVERYONE])
        return among[(profits >= best - rounding).argmax(axis=0)], best > rounding

    def are_proven(self, costs: Array) -> Array:
        """Whether each plan is shown to pay."""
        return self.profits(costs) > self.band.margins[:, None]

    def losing_cost(self, among: Array) -> float:
        """The cost above which treating nobody is proven.

        The widest plan must be shown to lose, and none may gain even as measured. A plan that truly earns
        two standard errors fails to gain as measured in only 2.3% of experiments.
        """
        return float(((self.gains[among] + self._margins_to_lose(among)) / self.shares[among]).max())

    def certainty(self, plan: int, cost: float, pays: bool, among: Array, rows: int) -> Sureness:
        """Of following the best bet if it is expected to pay, or else of treating nobody."""
        chance = self.posterior.chance_above(plan, cost * self.shares[plan])
        if self.are_proven(np.array([cost]))[plan, 0] if pays else cost > self.losing_cost(among):
            return Sureness("proven", chance, None)
        needed = rows * max(self._growth_to_prove(plan, cost, pays, among), 1.1)
        return Sureness(
            "likely" if (chance if pays else 1 - chance) >= _LIKELY else "toss-up",
            chance,
            math.ceil(needed) if needed < MOST_PEOPLE else None,
        )

    def within_noise_of(self, best: int, cost: float) -> Array:
        covariance, profits = self.covariance, self.gains - cost * self.shares
        variance = (covariance.diagonal() - 2 * covariance[best] + covariance[best, best]).clip(0)
        return profits[best] - profits <= Z * np.sqrt(variance)

    @cached_property
    def _drawn(self) -> Array:
        return np.union1d(self.tried, EVERYONE)

    @cached_property
    def _errors(self) -> Array:
        return draw_errors(self.covariance[np.ix_(self._drawn, self._drawn)])

    def _margins_to_lose(self, among: Array) -> Array:
        return self.noise.above()[among] * (self.shares[among] == self.shares[among].max())

    def _growth_to_prove(self, plan: int, cost: float, pays: bool, among: Array) -> float:
        """How many times larger an experiment would likely prove the action, were profits as expected."""
        judged = np.array([plan]) if pays else among
        margins = self.band.margins[judged] if pays else self._margins_to_lose(among)
        # Errors and margins shrink with the root of the size, and together must fall short of the profit.
        hurdles = self._errors[self._drawn.searchsorted(judged)] + margins[:, None]
        sizes = np.abs(self.expected - cost * self.shares)[judged]
        if (sizes <= hurdles.max(axis=1) / MOST_PEOPLE).any():
            return math.inf
        return float(np.quantile((hurdles / sizes[:, None]).max(axis=0), POWER)) ** 2
