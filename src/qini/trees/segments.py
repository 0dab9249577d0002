"""A tree's leaves, put in words and measured on rows that did not choose them."""

from dataclasses import dataclass, replace

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats, Ints, Mask
from qini.core.curves import increments
from qini.core.errors import InputError
from qini.core.linearized import total
from qini.core.moments import Statistics
from qini.core.ranked import Ranking
from qini.core.results import Estimate, Result
from qini.data.dates import date_of
from qini.trees.binning import MISSING, OTHER, Feature
from qini.trees.kernels import NodeStatistics
from qini.trees.predictor import ALL_BINS, Nodes, Trees
from qini.trees.training import Training
from qini.uplift.coefficients import UPLIFT
from qini.uplift.estimators import has_both_arms
from qini.uplift.experiment import in_memory


@dataclass(frozen=True)
class Segment:
    number: int  # Segments are numbered from 1, by falling uplift.
    rule: str
    conditions: list[str]
    share: float  # This is its part of all the rows' weight.
    rows_measured: int
    treated_mean: float | None
    control_mean: float | None
    uplift: Estimate


@dataclass(frozen=True)
class Split:
    within: str  # This is the rule of the node that was split.
    feature: str
    t_squared: float
    p_value: float  # It allows for all the features and cuts tried.


@dataclass(frozen=True, repr=False)
class Segments(Result):
    rows: int
    rows_held_out: int
    outcome_is_binary: bool
    significance: float | None
    segments: list[Segment]
    splits: list[Split]


@dataclass(frozen=True)
class Pruned:
    """What is left of a tree after pruning, with its nodes numbered anew."""

    nodes: Nodes
    statistics: NodeStatistics
    p_values: dict[int, float]  # Each node that stays split has one.
    significance: float | None


def measure_segments(
    training: Training, trees: Trees, pruned: Pruned, is_held_out: Mask
) -> tuple[Segments, Floats, Floats]:
    """Return the segments, and each node's uplift and segment number."""
    features, parents = training.binning.features, pruned.statistics["parent"]
    paths = [_conditions(features, trees.nodes, parents, node) for node in range(len(parents))]
    rules = [", and ".join(path) or "Everyone" for path in paths]
    leaf_of = trees.leaves(training.bins)
    shares = np.bincount(leaf_of, training.weight, len(parents)) / training.weight.sum()
    measuring = is_held_out if is_held_out.any() else ~is_held_out
    control, treated = training.arm_means(training.y)
    uplifts, found = np.full(len(parents), (treated - control)), {}
    for leaf in sorted(set(range(len(parents))) - set(pruned.p_values)):
        # Where no split was chosen, no row is biased.
        rows = (leaf_of == leaf) & (measuring | (leaf == 0))
        means, uplift = _measure(training, rows)
        if leaf and not is_held_out.any() and uplift.reason is None:
            uplift = Estimate.bare(uplift.value)
        if means[0] is not None and means[1] is not None:
            uplifts[leaf] = means[0] - means[1]
        found[leaf] = Segment(
            0, rules[leaf], paths[leaf], float(shares[leaf]), int(rows.sum()), *means, uplift
        )
    leaves, numbers = sorted(found, key=lambda leaf: -uplifts[leaf]), np.zeros(len(parents))
    numbers[leaves] = np.arange(1, len(leaves) + 1)
    segments = Segments(
        rows=len(training),
        rows_held_out=int(is_held_out.sum()),
        outcome_is_binary=training.is_binary,
        significance=pruned.significance,
        segments=[replace(found[leaf], number=int(numbers[leaf])) for leaf in leaves],
        splits=[
            Split(
                rules[node],
                features[trees.nodes["feature"][node]].name,
                float(pruned.statistics["t_squared"][node]),
                p,
            )
            for node, p in pruned.p_values.items()
        ],
    )
    return segments, uplifts, numbers


def _measure(training: Training, rows: Mask) -> tuple[tuple[float | None, float | None], Estimate]:
    """Return these rows' treated and control means, and their difference with the interval of `evaluate`."""
    columns: dict[str, object] = {"outcome": training.y[rows], "treatment": training.is_treated[rows]}
    if training.weight.min() < 1:
        columns["weight"] = training.weight[rows]
    if training.cluster is not None:
        columns["cluster"] = training.cluster[rows]
    try:
        experiment = in_memory(columns)
    except InputError:
        return (None, None), Estimate.undefined("too few of an arm were held out in this segment")
    (everyone,) = experiment.data.tally([Ranking(experiment.curves, np.zeros(np.count_nonzero(rows)))])
    uplift = increments(everyone, everyone.tally, UPLIFT, np.zeros(1), np.ones(1))
    moments = experiment.data.moments(Statistics(coarse=[everyone.cells], total_weight=total(everyone, "n")))
    (estimate,) = moments.variance_function(uplift, tuned.UPLIFT).intervals(uplift.values)
    control, treated = experiment.arm_means
    return (treated, control), estimate if has_both_arms(uplift, 1.0, moments)[
        0
    ] else estimate.without_interval()


def _conditions(features: list[Feature], nodes: Nodes, parents: Ints, node: int) -> list[str]:
    """Return one for each feature on the way from the root to `node`."""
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
