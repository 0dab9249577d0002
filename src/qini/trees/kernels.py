"""The compiled loops that grow one tree.

Splits are chosen by the t squared of Radcliffe and Surry (2011): the squared t-value of the interaction of
arm and side in a least-squares fit. With two arms a node's *effect* is its uplift. With one it is its mean,
and t squared is that of an ordinary regression tree.

A node's histogram is (arm, bin, sum), with all features' bins in a row. Only a split's smaller side is
counted, and the other is what is left, as in LightGBM.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qini.core import tuned
from qini.core.arrays import Floats, Ints, Mask
from qini.trees.binning import MAX_BINS, MISSING, Bins, Feature
from qini.trees.compiled import add_four, compiled, prefetch
from qini.trees.predictor import NODE, Nodes

WEIGHT, TOTAL, SQUARES, SQUARED_WEIGHT = range(4)  # These are a bin's Σw, Σwy, Σwy² and Σw².

_TIE = 1e-7  # Merits this close are equal, and the first wins, so that rounding never decides.
_ROUNDING = 1e-10  # Subtracting histograms may leave this part of a node's whole where there is nothing.
_AHEAD = 16  # Rows are fetched from memory this far ahead.

# This is what is known of a node from the rows that grew it. "inverse_size" is the sum of 1/n over its arms,
# to which the variance of its effect is proportional. The last three are of its split.
NODE_STATISTICS = np.dtype(
    [("parent", "i4"), ("depth", "i4")]
    + [(name, "f8") for name in ("effect", "inverse_size", "merit", "t_squared", "tries")]
)
NodeStatistics = NDArray[np.void]


class SplitRules(NamedTuple):
    """Which splits are allowed, and how they are ranked. Rows count by Kish's (1965) effective size.

    A split's *merit* is its t squared less the two costs. Those are ours.
    """

    max_depth: int
    min_leaf_rows: float
    min_arm_rows: float
    min_arm_events: float  # They are expected at the parent's rate. It is 0 unless the outcome is 0/1.
    search_cost: float  # It is paid for each unit of the log of the number of splits tried on a feature.
    imbalance_cost: float  # It is paid for each unit of minus the log of 4 * left share * right share.
    prior_rows: float = tuned.CATEGORY_PRIOR_ROWS


@dataclass(frozen=True)
class Grower:
    """Grows trees on any subset of some rows."""

    features: list[Feature]
    bins: Bins  # (row, feature)
    y: Floats
    weight: Floats
    first_treated: int | None  # Controls come first. With None the trees fit the mean, and not the uplift.
    rules: SplitRules

    def grow(
        self, rows: Ints, rng: np.random.Generator | None = None, share: float = 1.0
    ) -> tuple[Nodes, NodeStatistics]:
        """Return the nodes and their statistics, parents first. Each node tries a `share` of the features."""
        # The rules must be of one type whatever was given, or Numba would compile again.
        rules, width = SplitRules(self.rules.max_depth, *map(float, self.rules[1:])), len(self.features)
        nodes = 2 * min(2**rules.max_depth, max(1, int(len(rows) / rules.min_leaf_rows))) - 1
        tried = np.tile(np.arange(width) < np.ceil(share * width), (nodes // 2 + 1, 1))
        if rng is not None and share < 1:
            rng.permuted(tried, axis=1, out=tried)
        tree, statistics = np.zeros(nodes, NODE), np.zeros(nodes, NODE_STATISTICS)
        arms, first_treated = (1, len(self.bins)) if self.first_treated is None else (2, self.first_treated)
        sample = self.bins, self.y, self.weight, first_treated, self._starts
        histograms = _aligned_zeros((rules.max_depth + 2, arms, self._starts[-1], 4))
        count = _grow(
            sample, rows.astype(np.uint32), self._is_category, tried, rules, histograms, tree, statistics
        )
        return tree[:count].copy(), statistics[:count].copy()

    @cached_property
    def _starts(self) -> Ints:
        """Where each feature's bins start in a histogram."""
        return np.cumsum([0, *(feature.bins for feature in self.features)], dtype=np.int64)

    @cached_property
    def _is_category(self) -> Mask:
        return np.array([feature.categories is not None for feature in self.features])


# It holds `bins`, `y`, `weight`, `first_treated` and `_starts`.
_Sample = tuple[Bins, Floats, Floats, int, Ints]
_Rows = NDArray[np.uint32]


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Return zeros placed so that no bin's four sums straddle two cache lines."""
    spare = np.zeros(np.prod(shape) + 4)
    start = -spare.ctypes.data % 32 // 8
    return spare[start : start + len(spare) - 4].reshape(shape)


@compiled
def _grow(
    sample: _Sample,
    rows: _Rows,
    is_category: Mask,
    tried: Mask,
    rules: SplitRules,
    histograms: Floats,
    tree: Nodes,
    statistics: NodeStatistics,
) -> int:
    """Fill in `tree` and `statistics`, depth first, and return the number of nodes."""
    bins, starts = sample[0], sample[4]
    arms, width = histograms.shape[1], bins.shape[1]
    spare, order = np.empty(len(rows), np.uint32), np.empty(MAX_BINS, np.int64)
    whole, side = np.empty((arms, 4)), np.empty((arms, 4))
    # The nodes that wait to be split are on a stack, and each has the histogram of its level.
    waiting = np.zeros((len(histograms), 3), np.int64)
    waiting[0, 2] = len(rows)
    _count(sample, rows, histograms[0])
    everything = ~np.uint64(0)
    _add_bins(histograms[0], starts[0], starts[1], everything, whole)
    _start_leaf(tree, statistics, 0, -1, whole)
    level, count, searches = 0, 1, 0
    while level >= 0:
        node, start, stop = waiting[level, 0], waiting[level, 1], waiting[level, 2]
        histogram, found = histograms[level], statistics[node]
        _add_bins(histogram, starts[0], starts[1], everything, whole)
        chosen, best, left = -1, -np.inf, everything
        for feature in range(width if count + 2 <= len(tree) else 0):
            if not tried[searches % len(tried), feature]:
                continue
            of_feature = histogram[:, starts[feature] : starts[feature + 1]]
            merit, square, tries, bits = _best_split(of_feature, whole, is_category[feature], rules, order)
            if merit > best + _TIE:
                chosen, best, left = feature, merit, bits
                found["merit"], found["t_squared"], found["tries"] = merit, square, tries
        searches += 1
        if chosen < 0:
            level -= 1
            continue
        tree[node]["feature"], tree[node]["child"], tree[node]["left"] = chosen, count, left
        for child in range(2):
            _add_bins(histogram, starts[chosen], starts[chosen + 1], ~left if child else left, side)
            _start_leaf(tree, statistics, count + child, node, side)
        count += 2
        if found["depth"] + 1 == rules.max_depth:
            level -= 1
            continue
        middle = start + _partition(bins, rows[start:stop], spare, chosen, left)
        is_left_smaller = middle - start < stop - middle
        for child in range(2):
            place = level + (is_left_smaller != child)
            waiting[place, 0] = count - 2 + child
            waiting[place, 1], waiting[place, 2] = (middle, stop) if child else (start, middle)
        level += 1
        _count(sample, rows[waiting[level, 1] : waiting[level, 2]], histograms[level])
        larger, smaller = histogram.reshape(-1), histograms[level].reshape(-1)
        for place in range(len(larger)):
            larger[place] -= smaller[place]
    return count


@compiled
def _count(sample: _Sample, rows: _Rows, histogram: Floats) -> None:
    """Fill in the histogram of these rows."""
    bins, y, weight, first_treated, starts = sample
    histogram.fill(0.0)
    for step, row in enumerate(rows):
        soon = rows[min(step + _AHEAD, len(rows) - 1)]
        prefetch(bins, soon * bins.shape[1])
        prefetch(bins, (soon + 1) * bins.shape[1] - 1)
        prefetch(y, soon)
        prefetch(weight, soon)
        w, total = weight[row], weight[row] * y[row]
        terms = w, total, total * y[row], w * w
        arm = starts[-1] if row >= first_treated else 0
        for feature in range(bins.shape[1]):
            add_four(histogram, 4 * (arm + starts[feature] + bins[row, feature]), terms)


@compiled
def _partition(bins: Bins, rows: _Rows, spare: _Rows, feature: int, left: np.uint64) -> int:
    """Put the left rows first, and count them. Both sides stay in order, which is kind to the cache."""
    lefts = rights = np.uint64(0)
    column = np.uint64(feature)
    for step, row in enumerate(rows):
        prefetch(bins, rows[min(step + 4 * _AHEAD, len(rows) - 1)] * bins.shape[1] + feature)
        is_left = (left >> np.uint64(bins[row, column])) & np.uint64(1)
        rows[lefts] = spare[rights] = row
        lefts += is_left
        rights += np.uint64(1) - is_left
    for place in range(rights):
        rows[lefts + np.uint64(place)] = spare[place]
    return int(lefts)


@compiled
def _add_bins(histogram: Floats, start: int, stop: int, wanted: np.uint64, sums: Floats) -> None:
    """Put in `sums` the totals of those of one feature's bins whose bits are `wanted`."""
    sums.fill(0.0)
    for place in range(stop - start):
        if (wanted >> np.uint64(place)) & np.uint64(1):
            for arm in range(len(sums)):
                for kind in range(4):
                    sums[arm, kind] += histogram[arm, start + place, kind]


@compiled
def _start_leaf(tree: Nodes, statistics: NodeStatistics, node: int, parent: int, sums: Floats) -> None:
    tree[node]["child"], tree[node]["left"] = node, ~np.uint64(0)
    found = statistics[node]
    found["parent"], found["depth"] = parent, 0 if parent < 0 else statistics[parent]["depth"] + 1
    for arm in range(len(sums)):
        found["effect"] = sums[arm, TOTAL] / sums[arm, WEIGHT] - found["effect"]
        found["inverse_size"] += sums[arm, SQUARED_WEIGHT] / sums[arm, WEIGHT] ** 2


@compiled
def _best_split(
    bins: Floats, whole: Floats, is_category: bool, rules: SplitRules, order: Ints
) -> tuple[float, float, float, np.uint64]:
    """Return the merit of one feature's best split, its t squared, the splits tried, and the left bins.

    t squared is the squared gap between the sides' effects, over the residual variance times the sum of 1/n
    over the cells, where a cell is one arm on one side. With no split, the merit is minus infinity.
    """
    arms, count = bins.shape[:2]
    weight = whole[0, WEIGHT] + whole[-1, WEIGHT] * (arms - 1)
    min_rows = rules.min_arm_rows
    if rules.min_arm_events:
        rate = (whole[0, TOTAL] + whole[1, TOTAL]) / weight
        min_rows = max(min_rows, rules.min_arm_events / min(rate, 1 - rate))
    present, empty = 0, np.uint64(0)
    for place in range(count):
        if bins[0, place, WEIGHT] + bins[-1, place, WEIGHT] > _ROUNDING * weight:
            order[present] = place
            present += 1
        elif is_category or place == MISSING:
            empty |= np.uint64(1) << np.uint64(place)
    if is_category:
        _order_by_effect(bins, whole, order[:present], rules.prior_rows)

    merit, best_square, best_left, best_share, tries = -np.inf, 0.0, np.uint64(0), 0.0, 0.0
    has_missing = not is_category and present > 0 and order[0] == MISSING
    # The second round leaves the missing values on the right.
    for first in range(1 + has_missing):
        left = np.uint64(0)
        # These are the left side's weight, total and squared weight in each arm.
        w0 = s0 = v0 = w1 = s1 = v1 = 0.0
        for step in range(first, present - 1):
            place = order[step]
            bit = np.uint64(1) << np.uint64(place)
            left |= bit if is_category or place == MISSING else (bit - np.uint64(1)) << np.uint64(1)
            w0, s0, v0 = w0 + bins[0, place, 0], s0 + bins[0, place, 1], v0 + bins[0, place, 3]
            gap, inverse_size, error, left_rows, right_rows = _sides(w0, s0, v0, whole, 0, min_rows)
            if arms == 2:
                w1, s1, v1 = w1 + bins[1, place, 0], s1 + bins[1, place, 1], v1 + bins[1, place, 3]
                treated = _sides(w1, s1, v1, whole, 1, min_rows)
                gap, inverse_size, error = treated[0] - gap, inverse_size + treated[1], error + treated[2]
                left_rows, right_rows = left_rows + treated[3], right_rows + treated[4]
            rows = left_rows + right_rows
            if not (min(left_rows, right_rows) >= rules.min_leaf_rows and rows > 2 * arms):
                continue
            if not error > _ROUNDING * (whole[0, SQUARES] + whole[-1, SQUARES]):
                continue
            tries += 1
            square = (rows - 2 * arms) * gap**2 * weight / (rows * inverse_size * error)
            if square > merit:
                share = (w0 + w1) / weight
                penalized = square + rules.imbalance_cost * math.log(4 * share * (1 - share))
                if penalized > merit + _TIE:
                    merit, best_square, best_left, best_share = penalized, square, left, share
    if not tries:
        return -np.inf, 0.0, 0.0, best_left
    if is_category:
        tries = 2.0 ** (present - 1) - 1  # The order was fitted too.
    if best_share >= 0.5:
        best_left |= empty  # What the node never saw goes with the greater part.
    return merit - rules.search_cost * math.log(tries), best_square, tries, best_left


@compiled
def _sides(
    weight: float, total: float, squared_weight: float, whole: Floats, arm: int, min_rows: float
) -> tuple[float, float, float, float, float]:
    """Return one arm's right mean less its left, 1/n + 1/n, the squared error, and each side's n."""
    other_weight, other_total = whole[arm, WEIGHT] - weight, whole[arm, TOTAL] - total
    left_rows = weight**2 / squared_weight
    right_rows = other_weight**2 / (whole[arm, SQUARED_WEIGHT] - squared_weight)
    is_real = min(weight, other_weight) > _ROUNDING * whole[arm, WEIGHT]
    if not (is_real and left_rows >= min_rows and right_rows >= min_rows):
        return 0.0, 0.0, 0.0, -np.inf, -np.inf
    left_mean, right_mean = total / weight, other_total / other_weight
    error = whole[arm, SQUARES] - total * left_mean - other_total * right_mean
    inverse_size = (left_rows + right_rows) / (left_rows * right_rows)
    return right_mean - left_mean, inverse_size, error, left_rows, right_rows


@compiled
def _order_by_effect(bins: Floats, whole: Floats, order: Ints, prior_rows: float) -> None:
    """Sort categories by their shrunken effects, so that they can be split as numbers are (Fisher 1958)."""
    effects = np.empty(MAX_BINS)
    for step in range(len(order)):
        place, effect = order[step], 0.0
        for arm in range(len(bins)):
            prior = prior_rows * whole[arm, SQUARED_WEIGHT] / whole[arm, WEIGHT] ** 2
            total = bins[arm, place, TOTAL] + prior * whole[arm, TOTAL]
            effect = total / (bins[arm, place, WEIGHT] + prior * whole[arm, WEIGHT]) - effect
        # This sorts by insertion, since Numba takes seconds to compile its own sort.
        while step and effects[step - 1] > effect:
            effects[step], order[step] = effects[step - 1], order[step - 1]
            step -= 1
        effects[step], order[step] = effect, place
