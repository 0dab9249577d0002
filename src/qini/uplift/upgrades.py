"""The order in which a budget is best spent on several offers.

Each row climbs the upper concave hull of its offers' costs and predicted rewards, starting from no
offer. Each step's priority is its added reward over its added cost. This greedy rule solves the linear
relaxation of the multiple-choice knapsack problem, as R's maq does. See Sverdrup, Wu, Athey and Wager (2025),
"Qini curves for multi-armed treatment rules". The rule for ties is ours.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Floats, Ints, blocks


@dataclass(frozen=True)
class Steps:
    """A row's steps stand in the order in which it takes them."""

    row: Ints
    source: Ints  # This is the offer that is given up, counted from 1, or 0 for none.
    offer: Ints
    cost: Floats
    priority: Floats

    @classmethod
    def of(cls, rewards: Floats, costs: Floats) -> "Steps":
        layers = (
            layer
            for block in blocks(rewards.shape[1])
            for layer in _climb(np.arange(block.start, block.stop), rewards[:, block], costs[:, block])
        )
        return cls(*map(np.concatenate, zip(*layers, strict=True)))


def _climb(rows: Ints, rewards: Floats, costs: Floats) -> Iterator[tuple[Ints, Ints, Ints, Floats, Floats]]:
    """Yield the fields of every row's first step, then of every second one, and so on.

    A step goes to the dearer offer of steepest slope: added reward over added cost, from the offer held.
    """
    held: Ints = np.zeros(len(rows), np.uint8)
    priority: Floats = np.full(len(rows), np.inf)
    numbers = np.arange(len(rewards), 0, -1, dtype=np.uint8)[:, None]
    for _ in range(len(rewards)):
        is_dearer = costs > 0
        slopes = rewards * is_dearer / (costs * is_dearer + ~is_dearer)
        best = slopes.max(axis=0)
        # Of offers in a line take the dearest, so that no two steps of a row tie; of equals, take the first.
        reach = costs * (slopes == best)
        added_cost = reach.max(axis=0)
        offer = len(rewards) + 1 - (numbers * (reach == added_cost)).max(axis=0)
        moves = np.flatnonzero(best > 0)
        rows, source, held = rows.take(moves), held.take(moves), offer.take(moves)
        added_cost = added_cost.take(moves)
        priority = np.minimum(best, priority * (1 - 1e-15)).take(moves)  # Rounding must not reorder steps.
        yield rows, source, held, added_cost, priority
        rewards = rewards.take(moves, axis=1) - rewards[held - 1, moves]
        costs = costs.take(moves, axis=1) - added_cost
