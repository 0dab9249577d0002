"""What the intervals prove of one treatment, with no help from a prior."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.uplift.plans import EVERYONE, Band, Plans


@dataclass(frozen=True)
class Proof:
    plans: Plans
    over_everyone: Band

    def verdicts(self, costs: Array) -> tuple[Array, Array]:
        """At each cost, the verdict and its plan: -1 where no plan that was tried is shown to pay.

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

    def turning_points(self) -> Array:
        """Every cost at which a plan's proof, or the verdict, may change."""
        plans = self.plans
        stops_paying = (plans.gains - plans.band.margins) / plans.shares
        shortfall = plans.gains[EVERYONE] - plans.gains + self.over_everyone.margins
        return np.concatenate([stops_paying, shortfall[1:] / (1 - plans.shares[1:]), [self._losing_cost()]])

    def _losing_cost(self) -> float:
        return self.plans.losing_cost(self.plans.tried)
