"""A tree's leaves, measured on rows that did not choose them."""

from dataclasses import dataclass, replace

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.results import Estimate, Result
from qini.trees.nodes import Trees
from qini.trees.pruning import Pruned
from qini.trees.rules import conditions
from qini.trees.training import Training
from qini.uplift import evaluate


@dataclass(frozen=True)
class Segment:
    number: int  # from 1, by falling uplift
    rule: str
    conditions: list[str]
    share: float  # of all rows, by weight
    rows_measured: int
    treated_mean: float | None
    control_mean: float | None
    uplift: Estimate


@dataclass(frozen=True)
class Split:
    within: str  # the rule of the node that was split
    feature: str
    t_squared: float
    p_value: float  # allowing for all the features and cuts tried


@dataclass(frozen=True, repr=False)
class Segments(Result):
    rows: int
    rows_held_out: int
    outcome_is_binary: bool
    significance: float | None
    segments: list[Segment]
    splits: list[Split]


def measure_segments(
    training: Training, trees: Trees, pruned: Pruned, is_held_out: Array
) -> tuple[Segments, Array, Array]:
    """With each node's uplift and segment number."""
    features, parents = training.binning.features, pruned.findings["parent"]
    paths = [conditions(features, trees.nodes, parents, node) for node in range(len(parents))]
    rules = [", and ".join(path) or "Everyone" for path in paths]
    leaf_of = trees.leaves(training.bins)
    shares = np.bincount(leaf_of, training.weight, len(parents)) / training.weight.sum()
    measuring = is_held_out if is_held_out.any() else ~is_held_out
    control, treated = training.arm_means(training.value)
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
                float(pruned.findings["t_squared"][node]),
                p,
            )
            for node, p in pruned.p_values.items()
        ],
    )
    return segments, uplifts, numbers


def _measure(training: Training, rows: Array) -> tuple[tuple[float | None, float | None], Estimate]:
    """The treated and control means, and the uplift, as a report on these rows alone would have them."""
    columns = {
        "outcome": training.value[rows],
        "treatment": training.is_treated[rows],
        "scores": np.zeros(np.count_nonzero(rows)),
    }
    if training.weight.min() < 1:
        columns["weight"] = training.weight[rows]
    if training.cluster is not None:
        columns["cluster"] = training.cluster[rows]
    try:
        trial = evaluate(columns, **{role: role for role in columns}).experiment  # type: ignore[arg-type]
    except InputError:
        return (None, None), Estimate.undefined("too few of an arm were held out in this segment")
    return (trial.treated_mean, trial.control_mean), trial.average_uplift
