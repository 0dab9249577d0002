"""The best split of one node, by Radcliffe and Surry's t squared.

A node's histogram is (arm, bin, sum), with all features' bins in a row. With two arms a node's effect is
its uplift; with one, its mean, and t squared is that of an ordinary regression tree.
"""

import math
from typing import NamedTuple

import numpy as np

from qini.core.arrays import Array
from qini.trees.binning import MISSING, MOST_BINS
from qini.trees.compiled import compiled

WEIGHT, TOTAL, SQUARES, SQUARED_WEIGHT = range(4)

TIE = 1e-7  # merits this close are equal, and the first wins, so that rounding never decides

_ROUNDING = 1e-10  # what subtracting histograms may leave of nothing, beside the node's whole
_PRIOR_ROWS = 10  # at the node's mean, added to a category's when categories are put in order


class Rules(NamedTuple):
    depth: int
    leaf_rows: float  # sizes are effective rows: the squared sum of weights over the sum of squared weights
    arm_rows: float
    arm_events: float  # expected at the parent's rate; 0 unless the outcome is 0/1
    search_cost: float  # taken off t squared for each unit of the log of a feature's tries
    lopsided_cost: float  # likewise, for minus the log of 4 * left share * right share


@compiled
def best_cut(
    bins: Array, whole: Array, is_category: bool, rules: Rules, order: Array
) -> tuple[float, float, float, np.uint64]:
    """Of one feature: its merit (minus infinity if it has no cut), t squared, tries, and the left bins."""
    arms, count = bins.shape[:2]
    weight = whole[0, WEIGHT] + whole[-1, WEIGHT] * (arms - 1)
    fewest = rules.arm_rows
    if rules.arm_events:
        rate = (whole[0, TOTAL] + whole[1, TOTAL]) / weight
        fewest = max(fewest, rules.arm_events / min(rate, 1 - rate))
    present, empty = 0, np.uint64(0)
    for place in range(count):
        if bins[0, place, WEIGHT] + bins[-1, place, WEIGHT] > _ROUNDING * weight:
            order[present] = place
            present += 1
        elif is_category or place == MISSING:
            empty |= np.uint64(1) << np.uint64(place)
    if is_category:
        _order_by_effect(bins, whole, order[:present])

    merit, best_square, best_left, best_share, tries = -np.inf, 0.0, np.uint64(0), 0.0, 0.0
    has_missing = not is_category and present > 0 and order[0] == MISSING
    # The second round leaves the missing values on the right.
    for first in range(1 + has_missing):
        left = np.uint64(0)
        w0 = s0 = v0 = w1 = s1 = v1 = 0.0
        for step in range(first, present - 1):
            place = order[step]
            bit = np.uint64(1) << np.uint64(place)
            left |= bit if is_category or place == MISSING else (bit - np.uint64(1)) << np.uint64(1)
            w0, s0, v0 = w0 + bins[0, place, 0], s0 + bins[0, place, 1], v0 + bins[0, place, 3]
            gap, spread, error, left_rows, right_rows = _sides(w0, s0, v0, whole, 0, fewest)
            if arms == 2:
                w1, s1, v1 = w1 + bins[1, place, 0], s1 + bins[1, place, 1], v1 + bins[1, place, 3]
                treated = _sides(w1, s1, v1, whole, 1, fewest)
                gap, spread, error = treated[0] - gap, spread + treated[1], error + treated[2]
                left_rows, right_rows = left_rows + treated[3], right_rows + treated[4]
            rows = left_rows + right_rows
            if not (min(left_rows, right_rows) >= rules.leaf_rows and rows > 2 * arms):
                continue
            if not error > _ROUNDING * (whole[0, SQUARES] + whole[-1, SQUARES]):
                continue
            tries += 1
            square = (rows - 2 * arms) * gap**2 * weight / (rows * spread * error)
            if square > merit:
                share = (w0 + w1) / weight
                own = square + rules.lopsided_cost * math.log(4 * share * (1 - share))
                if own > merit + TIE:
                    merit, best_square, best_left, best_share = own, square, left, share
    if not tries:
        return -np.inf, 0.0, 0.0, best_left
    if is_category:
        tries = 2.0 ** (present - 1) - 1  # the order was fitted too
    if best_share >= 0.5:
        best_left |= empty  # what the node never saw goes with the greater part
    return merit - rules.search_cost * math.log(tries), best_square, tries, best_left


@compiled
def _sides(
    weight: float, total: float, squared_weight: float, whole: Array, arm: int, fewest: float
) -> tuple[float, float, float, float, float]:
    """Of one arm, from its left sums: right mean less left, 1/n + 1/n, squared error, and each side's n."""
    other_weight, other_total = whole[arm, WEIGHT] - weight, whole[arm, TOTAL] - total
    left_rows = weight**2 / squared_weight
    right_rows = other_weight**2 / (whole[arm, SQUARED_WEIGHT] - squared_weight)
    is_real = min(weight, other_weight) > _ROUNDING * whole[arm, WEIGHT]
    if not (is_real and left_rows >= fewest and right_rows >= fewest):
        return 0.0, 0.0, 0.0, -np.inf, -np.inf
    left_mean, right_mean = total / weight, other_total / other_weight
    error = whole[arm, SQUARES] - total * left_mean - other_total * right_mean
    spread = (left_rows + right_rows) / (left_rows * right_rows)
    return right_mean - left_mean, spread, error, left_rows, right_rows


@compiled
def _order_by_effect(bins: Array, whole: Array, order: Array) -> None:
    effects = np.empty(MOST_BINS)
    for step in range(len(order)):
        place, effect = order[step], 0.0
        for arm in range(len(bins)):
            prior = _PRIOR_ROWS * whole[arm, SQUARED_WEIGHT] / whole[arm, WEIGHT] ** 2
            total = bins[arm, place, TOTAL] + prior * whole[arm, TOTAL]
            effect = total / (bins[arm, place, WEIGHT] + prior * whole[arm, WEIGHT]) - effect
        # By insertion: Numba takes seconds to compile its own sort.
        while step and effects[step - 1] > effect:
            effects[step], order[step] = effects[step - 1], order[step - 1]
            step -= 1
        effects[step], order[step] = effect, place
