"""A way down a tree, in words."""

from qini.core.arrays import Array
from qini.data.dates import date_of
from qini.trees.binning import MISSING, OTHER, Feature
from qini.trees.nodes import ALL_BINS


def conditions(features: list[Feature], nodes: Array, parents: Array, node: int) -> list[str]:
    """One for each feature on the way from the root to `node`."""
    steps = []
    while node:
        feature, child, left = nodes[parents[node]].tolist()
        steps.append((feature, left if node == child else ALL_BINS ^ left))
        node = parents[node]
    allowed: dict[int, int] = {}
    for feature, bits in reversed(steps):
        allowed[feature] = allowed.get(feature, ALL_BINS) & bits
    return [_condition(features[feature], bits) for feature, bits in allowed.items()]


def _condition(feature: Feature, bits: int) -> str:
    if feature.categories is None:
        bins = [place for place in range(1, feature.bins) if bits >> place & 1]
        takes_missing = bool(feature.rows_missing and bits >> MISSING & 1)
        words = [_range(feature, bins[0], bins[-1])] if bins else []
        return f"{feature.name} is {' or '.join(words + ['missing'] * takes_missing)}"
    kinds = dict(enumerate(feature.categories, start=2))
    kinds |= {OTHER: "a rare kind"} if feature.rows_pooled else {}
    kinds |= {MISSING: "missing"} if feature.rows_missing else {}
    inside, outside = ([name for place, name in kinds.items() if bits >> place & 1 == bit] for bit in (1, 0))
    if outside and len(inside) > len(outside) + 2:
        return f"{feature.name} is not {_either(outside)}"
    return f"{feature.name} is {_either(inside)}"


def _range(feature: Feature, first: int, last: int) -> str:
    edges = [date_of(edge) if feature.is_date else f"{edge + 0.0:,.15g}" for edge in feature.edges or ()]
    above, at_most = ("after", "on or before") if feature.is_date else ("above", "at most")
    if first == 1 and last > len(edges):
        return "known"
    if feature.flag_words:
        return feature.flag_words[first - 1]
    if first == 1:
        return f"{at_most} {edges[last - 1]}"
    return f"{above} {edges[first - 2]}" + (f" and {at_most} {edges[last - 1]}" if last <= len(edges) else "")


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
