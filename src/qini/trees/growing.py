"""One tree, grown from histograms. Only a split's smaller side is counted; the other is what is left."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array
from qini.trees.binning import MOST_BINS, Feature
from qini.trees.compiled import add_four, compiled, prefetch
from qini.trees.nodes import NODE
from qini.trees.splitting import SQUARED_WEIGHT, TIE, TOTAL, WEIGHT, Rules, best_cut

_AHEAD = 16  # rows

# What is known of a node from the rows that grew it. The last three are of its split.
FINDING = np.dtype(
    [("parent", "i4"), ("depth", "i4")]
    + [(name, "f8") for name in ("effect", "spread", "merit", "t_squared", "tries")]
)


@dataclass(frozen=True)
class Grower:
    features: list[Feature]
    bins: Array  # (row, feature)
    value: Array
    weight: Array
    first_treated: int | None  # controls come first; None to fit the mean and not the uplift
    rules: Rules

    def grow(
        self, rows: Array, draw: np.random.Generator | None = None, share: float = 1.0
    ) -> tuple[Array, Array]:
        """Nodes and findings, parents before children. Each node tries a `share` of the features."""
        # Of one type whatever was given, or Numba would compile again.
        rules, width = Rules(self.rules.depth, *map(float, self.rules[1:])), len(self.features)
        nodes = 2 * min(2**rules.depth, max(1, int(len(rows) / rules.leaf_rows))) - 1
        tried = np.tile(np.arange(width) < np.ceil(share * width), (nodes // 2 + 1, 1))
        if draw is not None and share < 1:
            draw.permuted(tried, axis=1, out=tried)
        tree, findings = np.zeros(nodes, NODE), np.zeros(nodes, FINDING)
        arms, first_treated = (1, len(self.bins)) if self.first_treated is None else (2, self.first_treated)
        sample = self.bins, self.value, self.weight, first_treated, self._starts
        histograms = _aligned_zeros((rules.depth + 2, arms, self._starts[-1], 4))
        count = _grow(sample, rows.astype(np.uint32), self._kinds, tried, rules, histograms, tree, findings)
        return tree[:count].copy(), findings[:count].copy()

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(feature.bins for feature in self.features)], dtype=np.int64)

    @cached_property
    def _kinds(self) -> Array:
        return np.array([feature.categories is not None for feature in self.features])


_Sample = tuple[Array, Array, Array, int, Array]


def _aligned_zeros(shape: tuple[int, ...]) -> Array:
    """So that no bin's four sums straddle two cache lines."""
    spare = np.zeros(np.prod(shape) + 4)
    start = -spare.ctypes.data % 32 // 8
    return spare[start : start + len(spare) - 4].reshape(shape)


@compiled
def _grow(
    sample: _Sample,
    rows: Array,
    is_category: Array,
    tried: Array,
    rules: Rules,
    histograms: Array,
    tree: Array,
    findings: Array,
) -> int:
    bins, starts = sample[0], sample[4]
    arms, width = histograms.shape[1], bins.shape[1]
    spare, order = np.empty(len(rows), np.uint32), np.empty(MOST_BINS, np.int64)
    whole, side = np.empty((arms, 4)), np.empty((arms, 4))
    # A stack of the nodes that wait to be split. Each has the histogram of its own level.
    waiting = np.zeros((len(histograms), 3), np.int64)
    waiting[0, 2] = len(rows)
    _count(sample, rows, histograms[0])
    everything = ~np.uint64(0)
    _add_bins(histograms[0], starts[0], starts[1], everything, whole)
    _start_leaf(tree, findings, 0, -1, whole)
    level, count, searches = 0, 1, 0
    while level >= 0:
        node, start, stop = waiting[level, 0], waiting[level, 1], waiting[level, 2]
        histogram, finding = histograms[level], findings[node]
        _add_bins(histogram, starts[0], starts[1], everything, whole)
        chosen, best, left = -1, -np.inf, everything
        for feature in range(width if count + 2 <= len(tree) else 0):
            if not tried[searches % len(tried), feature]:
                continue
            own = histogram[:, starts[feature] : starts[feature + 1]]
            merit, square, tries, bits = best_cut(own, whole, is_category[feature], rules, order)
            if merit > best + TIE:
                chosen, best, left = feature, merit, bits
                finding["merit"], finding["t_squared"], finding["tries"] = merit, square, tries
        searches += 1
        if chosen < 0:
            level -= 1
            continue
        tree[node]["feature"], tree[node]["child"], tree[node]["left"] = chosen, count, left
        for child in range(2):
            _add_bins(histogram, starts[chosen], starts[chosen + 1], ~left if child else left, side)
            _start_leaf(tree, findings, count + child, node, side)
        count += 2
        if finding["depth"] + 1 == rules.depth:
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
def _count(sample: _Sample, rows: Array, histogram: Array) -> None:
    bins, value, weight, first_treated, starts = sample
    histogram.fill(0.0)
    for step, row in enumerate(rows):
        soon = rows[min(step + _AHEAD, len(rows) - 1)]
        prefetch(bins, soon * bins.shape[1])
        prefetch(bins, (soon + 1) * bins.shape[1] - 1)
        prefetch(value, soon)
        prefetch(weight, soon)
        own, total = weight[row], weight[row] * value[row]
        terms = own, total, total * value[row], own * own
        arm = starts[-1] if row >= first_treated else 0
        for feature in range(bins.shape[1]):
            add_four(histogram, 4 * (arm + starts[feature] + bins[row, feature]), terms)


@compiled
def _partition(bins: Array, rows: Array, spare: Array, feature: int, left: np.uint64) -> int:
    """Puts the left rows first, and counts them. Both sides stay in order, which is kind to the cache."""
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
def _add_bins(histogram: Array, start: int, stop: int, wanted: np.uint64, sums: Array) -> None:
    sums.fill(0.0)
    for place in range(stop - start):
        if (wanted >> np.uint64(place)) & np.uint64(1):
            for arm in range(len(sums)):
                for kind in range(4):
                    sums[arm, kind] += histogram[arm, start + place, kind]


@compiled
def _start_leaf(tree: Array, findings: Array, node: int, parent: int, sums: Array) -> None:
    tree[node]["child"], tree[node]["left"] = node, ~np.uint64(0)
    finding = findings[node]
    finding["parent"], finding["depth"] = parent, 0 if parent < 0 else findings[parent]["depth"] + 1
    for arm in range(len(sums)):
        finding["effect"] = sums[arm, TOTAL] / sums[arm, WEIGHT] - finding["effect"]
        finding["spread"] += sums[arm, SQUARED_WEIGHT] / sums[arm, WEIGHT] ** 2
