"""A score that was made from the outcome which it is judged by."""

import numpy as np

from qini.core.arrays import Array
from qini.core.outline import Outline
from qini.core.tally import Tally

OR_A_LEAK = "or check that no score was made from these people's outcomes or arms"
_FEWEST_OF_THE_RARER = 10  # rows' worth of weight, so that chance cannot line them up
_MOST_MISPLACED = 0.05  # of that weight


def gives_away_the_outcome(tally: Tally, squares: Array) -> bool:
    """Of a 0/1 outcome: whether, in either arm, one cut parts nearly all responders from the others.

    `squares` holds each arm's sum of squared weights.
    """
    for weight, hits, squared in zip(*tally.sums, squares, strict=True):
        misses = weight - hits
        rarer = min(hits[-1], misses[-1])
        lead = hits - misses
        misplaced = min(hits[-1] - np.max(lead), misses[-1] + np.min(lead))
        is_enough = rarer * weight[-1] > (_FEWEST_OF_THE_RARER - 1e-6) * squared
        if is_enough and misplaced <= _MOST_MISPLACED * rarer:
            return True
    return False


def is_leaking(outline: Outline) -> bool:
    return gives_away_the_outcome(outline.tally, outline.cells.squares.sums[0].sum(axis=1))


def leak_fault(scores: list[str]) -> str:
    return (
        f"the outcome can be read off {' and '.join(scores)} almost exactly, as it can off a score made from "
        "it: score these people with a model that never saw their outcomes"
    )
