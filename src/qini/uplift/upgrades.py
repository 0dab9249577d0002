"""The order in which a budget is best spent on several offers, as in R's maq.

Each row climbs the upper concave hull of its offers' costs and predicted rewards, starting from no
offer. Each step's priority is its added reward over its added cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.concentration import TOTAL, Lineup
from qini.core.curve import steepness
from qini.core.design import Part
from qini.core.linearized import Linearized
from qini.core.tally import Rows


@dataclass(frozen=True)
class Steps:
    """A row's steps stand in the order in which it takes them."""

    row: Array
    source: Array  # the offer that is given up, from 1; 0 for none
    offer: Array
    cost: Array
    priority: Array

    @classmethod
    def of(cls, rewards: Array, costs: Array) -> "Steps":
        layers = (
            layer
            for block in blocks(rewards.shape[1])
            for layer in _climb(np.arange(block.start, block.stop), rewards[:, block], costs[:, block])
        )
        return cls(*map(np.concatenate, zip(*layers, strict=True)))


def _climb(rows: Array, rewards: Array, costs: Array) -> Iterator[tuple[Array, ...]]:
    """Every row's first step, then every second one, and so on. Rewards and costs are beyond those held."""
    held: Array = np.zeros(len(rows), np.uint8)
    priority: Array = np.full(len(rows), np.inf)
    numbers = np.arange(len(rewards), 0, -1, dtype=np.uint8)[:, None]
    for _ in range(len(rewards)):
        is_dearer = costs > 0
        slopes = rewards * is_dearer / (costs * is_dearer + ~is_dearer)
        best = slopes.max(axis=0)
        # Of offers in a straight line the dearest, so that no two steps of a row tie; then the first.
        reach = costs * (slopes == best)
        added_cost = reach.max(axis=0)
        offer = len(rewards) + 1 - (numbers * (reach == added_cost)).max(axis=0)
        moves = np.flatnonzero(best > 0)
        rows, source, held, added_cost = (own.take(moves) for own in (rows, held, offer, added_cost))
        priority = np.minimum(best, priority * (1 - 1e-15)).take(moves)  # rounding must not reorder steps
        yield rows, source, held, added_cost, priority
        rewards = rewards.take(moves, axis=1) - rewards[held - 1, moves]
        costs = costs.take(moves, axis=1) - added_cost


@dataclass(frozen=True)
class Stop:
    """Where a budget runs out: steps before `first` are taken, and `part` of those up to `end`."""

    share: float  # of the cost of all steps
    first: int
    end: int
    part: float


class Path:
    """The gain curve of some steps, per member of the audience. There is at least one step."""

    def __init__(self, steps: Steps, effects: Array, shares: Array, everyone: Part) -> None:
        """`effects` are each row's effect scores as (offer, row), led by zeros for no offer."""
        self._steps, self._shares, self._everyone = steps, shares, everyone
        added = effects[steps.offer, steps.row] - effects[steps.source, steps.row]
        spend = steps.cost * shares[steps.row]
        self._lineup = Lineup.of(
            steps.priority, Rows(added / steps.cost, spend, np.zeros(len(spend), np.uint8), 1)
        )
        self.full_cost = float(self._lineup.tally.x[-1])
        row = steps.row.take(self._lineup.order)
        self._part = Part(
            everyone.design, everyone.units, row if everyone.places is None else everyone.places[row]
        )

    def stop(self, budget: float) -> Stop:
        share = budget / self.full_cost if budget < self.full_cost * (1 - 1e-9) else 1.0
        last_places = self._lineup.last_places
        (group,), (part,) = self._lineup.tally.locate(np.array([share]))
        return Stop(share, last_places[group - 1] + 1 if group else 0, last_places[group] + 1, float(part))

    def gain_value(self, budget: float) -> float:
        return float(self._lineup.tally.at(np.array([self.stop(budget).share])).total[0, 0])

    def gain(self, budget: float, people: Array) -> Linearized:
        """`people` is each sampling unit's share of the weight."""
        stop, value, rows = self.stop(budget), self.gain_value(budget), self._lineup.rows
        # A row's own steps displace others at the margin, unless the budget is not used up.
        margin = (
            float(steepness(self._lineup.tally, TOTAL, np.array([stop.share]))[0]) if stop.share < 1 else 0.0
        )
        terms = (rows.value[: stop.end] - margin) * np.asarray(rows.weight)[: stop.end]
        terms[stop.first :] *= stop.part
        totals = self._part.totals(terms, slice(stop.end))
        totals -= (value - margin * stop.share * self.full_cost) * people
        return Linearized(value, totals)

    def threshold(self, stop: Stop) -> float:
        return float(self._steps.priority[self._lineup.order[stop.first]])

    def shares_by_offer(self, stops: list[Stop], offers: int) -> list[Array]:
        """For rising stops, the share of people who hold each offer."""

        def moved(start: int, end: int) -> Array:
            taken = self._lineup.order[start:end]
            weight = self._shares[self._steps.row.take(taken)]
            arrived, left = (
                np.bincount(arm.take(taken), weight, offers + 1)
                for arm in (self._steps.offer, self._steps.source)
            )
            return (arrived - left)[1:]

        held, reached, shares = np.zeros(offers), 0, []
        for stop in stops:
            held, reached = held + moved(reached, stop.first), stop.first
            shares.append((held + stop.part * moved(stop.first, stop.end)).clip(0))
        return shares
