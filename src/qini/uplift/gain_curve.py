"""The gain of spending along an order of steps: the multi-armed Qini curve of Sverdrup and others (2025).

It is a tally of the steps by falling priority, in which a step weighs what it costs.
"""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Floats, Ints
from qini.core.curves import CUMULATIVE, slope
from qini.core.linearized import Linearized
from qini.core.ranked import Coarsening, Ranked, Ranking
from qini.core.tally import Owner, Rows
from qini.data.memory import Memory
from qini.data.memory_sums import InMemory
from qini.data.offers import OfferTrial
from qini.uplift.estimators import GRID, with_shares
from qini.uplift.upgrades import Steps


@dataclass(frozen=True)
class People:
    """The experiment's rows, with what each would gain from each offer."""

    data: Memory
    ranked: Ranked  # Their tally, in which each arm is a group.
    arm: Ints
    aipw_scores: Floats  # (offer, row), in value, and led by zeros for no offer
    derivatives: Floats  # The size of the derivative of a row's scores by its outcome.
    residuals: Floats | None  # They are kept if each arm's propensity is its share of the rows.

    @classmethod
    def of(cls, trial: OfferTrial) -> "People":
        data, outcome, arm = Memory(trial.sample), trial.outcome.astype(float, copy=False), trial.arm
        arms, weight = len(trial.offers.rewards) + 1, data.weight
        if trial.propensities is None:
            sizes = np.bincount(arm, weight, arms)
            inverse = (sizes.sum() / sizes).take(arm)
        else:
            inverse = 1 / np.take_along_axis(trial.propensities, arm[None], axis=0)[0]
        if trial.predictions is None:  # The arms' means stand in.
            weights = inverse if weight is None else inverse * weight
            # The least outcome is taken off, so that equal outcomes give scores of exactly zero.
            outcome = outcome - outcome.min()
            means = np.bincount(arm, weights * outcome, arms) / np.bincount(arm, weights, arms)
            scores, residuals = np.repeat(means[:, None], len(arm), axis=1), outcome - means.take(arm)
            rows = Rows({"y": trial.outcome}, weight, None, trial.outcome.dtype == bool)
        else:
            scores, residuals = (
                trial.predictions.copy(),
                outcome - np.take_along_axis(trial.predictions, arm[None], axis=0)[0],
            )
            rows = Rows({"y": residuals}, weight)
        scores[arm, np.arange(len(arm))] += inverse * residuals
        scores -= scores[0].copy()
        scores *= trial.offers.value
        (ranked,) = data.tally([Ranking(rows, -arm.astype(np.int8))])
        estimated = residuals if trial.propensities is None else None
        return cls(data, ranked, arm, scores, inverse * trial.offers.value, estimated)

    @property
    def weight(self) -> float:
        return float(self.ranked.tally.x[-1])


class GainCurve:
    """Spending and gains are for each member of the audience. There is at least one step."""

    def __init__(
        self, people: People, steps: Steps, budgets: Floats | None, offer: int | None = None
    ) -> None:
        """`budgets` are by default tenths of the full cost. `offer` is the only one that the steps are of."""
        self._people, self._steps = people, steps
        given, taken = steps.source, steps.offer if offer is None else np.full_like(steps.offer, offer)
        weight, arm = people.data.weight, people.arm.take(steps.row)
        spend = steps.cost if weight is None else steps.cost * weight.take(steps.row)
        self._spend, self.full_cost = spend, float(spend.sum()) / people.weight
        self.budgets = self.full_cost * np.arange(1, 11) / 10 if budgets is None else budgets
        self.reach = np.where(self.budgets < self.full_cost * (1 - 1e-9), self.budgets / self.full_cost, 1.0)
        gains = people.aipw_scores[taken, steps.row] - people.aipw_scores[given, steps.row]
        signs = (arm == taken).view(np.int8) - (arm == given)
        values = {
            "y": gains / steps.cost,
            "derivative": signs * people.derivatives.take(steps.row) / steps.cost,
        }
        if people.data.has_clusters:
            values["pull"] = np.where(arm == 0, -values["derivative"], values["derivative"])
        rows = Rows(values, spend, owner=Owner(people.ranked.cells.placement.rows, steps.row))
        (self._fine,) = people.data.tally(
            [Ranking(rows, steps.priority, None, Coarsening({}, self.reach, self.reach))]
        )

    def values(self, shares: Floats) -> Floats:
        """Return the gains of spending these shares of the full cost."""
        return self._fine.tally.at(shares)["y"] / self._people.weight

    def gains(self, shares: Floats) -> Linearized:
        fine, weight, values = self._fine.tally, self._people.weight, self.values(shares)
        coarse = self._fine.merged_around(shares)
        taken = coarse.tally.taken(shares) / weight
        # A person's own steps displace others at the margin, unless the budget is not used up.
        margins = slope(fine, CUMULATIVE, shares) * (shares < 1)
        of_steps = Linearized.of(
            coarse, values, np.stack([-margins[:, None] * taken, taken], axis=1)[:, :, None]
        )
        # Each person also brings a share of the budget, and is one more to divide the gain by.
        by_weight = (margins * shares * self.full_cost - values) / weight
        by_arm = by_weight[:, None] + self._by_arm_weights(coarse, taken)
        return Linearized.of(self._people.ranked, 0 * values, by_arm[:, None, None], ("n",)) + of_steps

    def _by_arm_weights(self, coarse: Ranked, taken: Floats) -> Floats:
        """Return the gains' derivatives by each arm's weight, through propensities that are estimated.

        An arm's residuals are multiplied by the whole weight over its own.
        """
        people, placement = self._people, coarse.cells.placement
        sizes = np.diff(people.ranked.tally.x)
        if people.residuals is None:
            return np.zeros(len(sizes))
        assert isinstance(placement, InMemory)
        rows, owners = placement.rows, self._steps.row
        cell = placement.cells_in_order(coarse.cells) * np.intp(len(sizes)) + people.arm.take(owners)
        terms = self._spend * rows.values["derivative"] * people.residuals.take(owners)
        of_arms = taken @ np.bincount(cell, terms, coarse.cells.groups * len(sizes)).reshape(-1, len(sizes))
        return of_arms.sum(axis=1, keepdims=True) / people.weight - of_arms / sizes

    def stops(self) -> Floats:
        """Return the rising shares of the full cost at which spending may stop, up to 1.

        They are the budgets, a grid of fractions of the steps, and where steps stop paying by the scores.
        """
        groups, x = self._fine.groups, self._fine.tally.x
        assert groups is not None
        points = np.searchsorted(groups.row_counts, np.ceil(GRID * groups.row_counts[-1]))
        return with_shares(x[np.append(points, np.count_nonzero(groups.keys > 1))] / x[-1], self.reach)

    def rules(self, shares: Floats, offers: list[str]) -> list[tuple[dict[str, float], float, float]]:
        """Return each stop's share of people by offer, its threshold, and the part taken at that."""
        assert self._fine.groups is not None
        (group, parts), steps, weight = self._fine.tally.locate(shares), self._steps, self._people.data.weight
        thresholds = self._fine.groups.keys[group]
        edges = np.sort(np.append(thresholds, np.nextafter(thresholds, np.inf)))
        cells, size = (
            edges.searchsorted(steps.priority, "right") * (len(offers) + 1),
            (len(edges) + 1) * (len(offers) + 1),
        )
        weights = None if weight is None else weight.take(steps.row)
        moves = np.bincount(cells + steps.offer, weights, size) - np.bincount(
            cells + steps.source, weights, size
        )
        held = moves.reshape(len(edges) + 1, -1)[::-1, 1:].cumsum(axis=0)[::-1] / self._people.weight
        through, before = (
            held[edges.searchsorted(ends, "right")] for ends in (thresholds, np.nextafter(thresholds, np.inf))
        )
        people = (before + parts[:, None] * (through - before)).clip(0).tolist()
        by_offer = [dict(zip(offers, row, strict=True)) for row in people]
        return list(zip(by_offer, thresholds.tolist(), parts.tolist(), strict=True))
