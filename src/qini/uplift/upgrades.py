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

_UNITS_AT_ONCE = 1024  # so that their sums at every stop stay in cache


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

    def share_of(self, budget: float) -> float:
        """Of the cost of all steps."""
        return budget / self.full_cost if budget < self.full_cost * (1 - 1e-9) else 1.0

    def shares_at(self, fractions: Array) -> Array:
        """The shares of the full cost at which these fractions of the steps are taken, with their ties.

        Where the scores say that a step stops paying is among them.
        """
        lineup, paying = self._lineup, np.count_nonzero(self._steps.priority > 1)
        last = np.append(np.ceil(fractions * len(lineup.order)), paying) - 1
        return lineup.tally.x[lineup.last_places.searchsorted(last[last >= 0]) + 1] / self.full_cost

    def stop(self, share: float) -> Stop:
        last_places = self._lineup.last_places
        (group,), (part,) = self._lineup.tally.locate(np.array([share]))
        return Stop(share, last_places[group - 1] + 1 if group else 0, last_places[group] + 1, float(part))

    def gain_value(self, share: float) -> float:
        return float(self._lineup.tally.at(np.array([share])).total[0, 0])

    def gain(self, stop: Stop, people: Array) -> Linearized:
        """`people` is each sampling unit's share of the weight."""
        (value,), (margin,), (by_person,) = self._slopes([stop])
        rows = self._lineup.rows
        terms = (rows.value[: stop.end] - margin) * np.asarray(rows.weight)[: stop.end]
        terms[stop.first :] *= stop.part
        totals = self._part.totals(terms, slice(stop.end))
        totals += by_person * people
        return Linearized(float(value), totals)

    def joint_gains(self, stops: list[Stop], people: Array) -> tuple[Array, Array, Array]:
        """The gains at several stops, their covariance, and the power sums of their influences by unit."""
        values, margins, by_person = self._slopes(stops)
        first, end, part = np.array([(stop.first, stop.end, stop.part) for stop in stops]).T
        # The steps between two neighbouring cuts are taken alike at every stop.
        cuts = np.union1d(np.where(part < 1, first, end), end).astype(np.intp)
        taken = np.where(cuts[:, None] <= first, 1, part * (cuts[:, None] <= end))
        slopes = np.vstack([taken, -margins * taken, by_person])
        stretch = np.repeat(np.arange(len(cuts), dtype=np.int16), np.diff(cuts, prepend=0))

        rows, (batch, place) = self._lineup.rows, np.divmod(np.asarray(self._part.places), _UNITS_AT_ONCE)
        order = batch.astype(np.min_scalar_type(batch.max())).argsort(kind="stable")
        starts = np.append(0, np.bincount(batch, minlength=-(-len(people) // _UNITS_AT_ONCE)).cumsum())
        covariance, powers = np.zeros((len(stops), len(stops))), np.zeros((3, len(stops)))
        for number, units in enumerate(blocks(len(people), _UNITS_AT_ONCE)):
            steps, count = order[starts[number] : starts[number + 1]], units.stop - units.start
            cell, spend = place[steps] * len(slopes) + stretch[steps], np.asarray(rows.weight)[steps]
            cells, terms = np.append(cell, cell + len(cuts)), np.append(rows.value[steps] * spend, spend)
            sums = np.bincount(cells, terms, count * len(slopes)).astype(float, copy=False).reshape(count, -1)
            sums[:, -1] = people[units]
            totals = sums @ slopes
            covariance += totals.T @ totals
            squares = totals * totals
            powers[1:] += np.einsum("us,us->s", squares, totals), np.einsum("us,us->s", squares, squares)
        powers[0] = covariance.diagonal()
        return values, covariance * len(people) / (len(people) - 1), powers

    def _slopes(self, stops: list[Stop]) -> tuple[Array, Array, Array]:
        """Each stop's gain; what its last money earns; and the gain's derivative by anyone's weight."""
        shares, tally = np.array([stop.share for stop in stops]), self._lineup.tally
        # A row's own steps displace others at the margin, unless the budget is not used up.
        values, margins = tally.at(shares).total[0], steepness(tally, TOTAL, shares) * (shares < 1)
        return values, margins, margins * shares * self.full_cost - values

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
