"""A score that was made from the outcome which it is judged by."""

import numpy as np

from qini.core.arrays import Array
from qini.core.outline import SLICES, Outline
from qini.core.tally import Tally

OR_A_LEAK = "or check that no score was made from these people's outcomes or arms"
_FEWEST = 10 - 1e-6  # rows' worth of weight, so that chance cannot line them up
_MOST_MISPLACED = 0.05  # of the weight of the rarer outcome
_NEARLY_NONE = 0.005  # likewise
_SLICE = 1 / SLICES  # of an arm: an outline places a cut no more finely


def gives_away_the_outcome(tally: Tally, squares: Array) -> bool:
    """Of a 0/1 outcome, given each arm's sum of squared weights.

    An honest score may well part one arm's responders from the rest. But it cannot do so in both arms at
    once, nor at a cut that parts the arms too.
    """
    whole = tally.weight[:, -1:]
    people, hits = tally.weight / whole, tally.total / whole
    rate, rows = hits[:, -1:], whole**2 / squares[:, None]
    rarer, lead = np.minimum(rate, 1 - rate), 2 * hits - people
    misplaced = np.minimum(rate - lead, 1 - rate + lead)  # at each cut, with responders above it or below
    is_parted, is_enough = misplaced <= _MOST_MISPLACED * rarer, rarer * rows > _FEWEST
    is_exact = is_parted & (misplaced <= _NEARLY_NONE * rarer + _SLICE)
    if is_enough.any() and (rarer > 0).all() and is_exact.all(axis=0).any():
        return True
    others = np.where(people < 0.5, people[::-1], 1 - people[::-1])  # on the rarer outcome's side
    lacks_others = (others < rarer / 5) & (rarer * rows[::-1] > _FEWEST)
    return bool((is_parted & is_enough & lacks_others).any())


def is_leaking(outline: Outline) -> bool:
    return gives_away_the_outcome(outline.tally, outline.cells.squares.sums[0].sum(axis=1))


def leak_fault(scores: list[str]) -> str:
    return (
        f"the outcome can be read off {' and '.join(scores)} almost exactly, as it can off a score made from "
        "it: score these people with a model that never saw their outcomes"
    )
