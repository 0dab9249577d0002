"""An experiment and its features, checked and laid out for learning from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.errors import InputError
from qini.core.sort import number_values
from qini.data.columns import Column
from qini.data.features import FeatureTable
from qini.trees.binning import Binning
from qini.uplift.experiment import Experiment, in_memory

NOT_ROUTED = (
    "To pass it through a Pipeline, a search or cross-validation, first call "
    "sklearn.set_config(enable_metadata_routing=True)."
)
_ROW_NUMBERS = "score of each row of X"


def by_role(outcome: Any, treatment: Any, weight: Any, propensity: Any, cluster: Any) -> dict[str, Any]:
    units = (
        cluster
        if cluster is None or isinstance(cluster, Column)
        else Column.of("cluster", cluster, verbatim=True)
    )
    return {
        "outcome": outcome,
        "treatment": treatment,
        "weight": weight,
        "propensity": propensity,
        "cluster": units,
    }


def check_trial(
    columns: Mapping[str, Any], features: Any, *, drop_missing: bool | None = None, **arms: Any
) -> tuple[Experiment, Array]:
    """The experiment, and a mask of the rows in it. `columns` are by role, and None where not given."""
    given = {name: column for name, column in columns.items() if column is not None}
    for role in ("outcome", "treatment"):
        if not any(name.startswith(role) for name in given):
            raise InputError(f"No {role} was given. Give X, y and treatment. {NOT_ROUTED}")
    rows, index = _extent(features)
    # Row numbers ride along as a score, to tell which rows the checks leave in.
    given[_ROW_NUMBERS] = Column("X", np.arange(rows, dtype=np.uint32), index=index, role="score")
    experiment = in_memory(given, drop_missing=drop_missing, **arms)
    used = np.zeros(rows, bool)
    used[experiment.scores[0]] = True
    return experiment, used


def _extent(features: Any) -> tuple[int, Any]:
    """Only its length and index are read, since another library's estimator may take any kind of X."""
    if isinstance(features, Mapping):
        features = FeatureTable.of(features)
    if isinstance(features, FeatureTable):
        return features.rows, features.index
    rows = features.shape[0] if hasattr(features, "shape") else len(features)
    return rows, features.index if hasattr(features, "iloc") else None


@dataclass(frozen=True)
class Training:
    """Controls come first. The order does not depend on that of the input, so nothing random does."""

    binning: Binning
    bins: Array  # (row, feature)
    value: Array
    weight: Array  # at most 1; with propensities, such that everyone's chance of treatment is the same
    first_treated: int
    cluster: Array | None
    is_binary: bool
    order: Array  # of each row, its place in the experiment

    @classmethod
    def of(
        cls, table: FeatureTable, experiment: Experiment, used: Array, categories: set[int], threads: int
    ) -> "Training":
        binning, by_feature = Binning.learn(table, None if used.all() else used, categories, threads)
        rows, cluster = experiment.reweighted, experiment.data.clusters
        order = _by_content(by_feature, rows.arm, [cluster, rows.weight, rows.y])
        return cls(
            binning,
            np.ascontiguousarray(by_feature.T).take(order, axis=0),
            rows.y.take(order).astype(float, copy=False),
            np.ones(len(order)) if rows.weight is None else rows.weight.take(order) / rows.weight.max(),
            int(np.count_nonzero(rows.arm == 0)),
            None if cluster is None else cluster.take(order),
            rows.is_binary,
            order,
        )

    def __len__(self) -> int:
        return len(self.value)

    def take(self, keep: Array) -> "Training":
        """The rows under a mask, in the same bins."""
        return replace(
            self,
            bins=self.bins[keep],
            value=self.value[keep],
            weight=self.weight[keep],
            first_treated=int(np.count_nonzero(keep[: self.first_treated])),
            cluster=None if self.cluster is None else number_values(self.cluster[keep])[1],
            order=self.order[keep],
        )

    @property
    def arms(self) -> tuple[slice, slice]:
        return slice(self.first_treated), slice(self.first_treated, None)

    @property
    def is_treated(self) -> Array:
        return np.arange(len(self)) >= self.first_treated

    @property
    def units(self) -> int:
        """How many were assigned: clusters, or else rows."""
        return len(self) if self.cluster is None else int(self.cluster.max()) + 1

    def by_row(self, by_unit: Array) -> Array:
        return by_unit if self.cluster is None else by_unit.take(self.cluster)

    def arm_means(self, values: Array) -> list[float]:
        return [float(np.average(values[arm], weights=self.weight[arm])) for arm in self.arms]

    def centred_in_arms(self, values: Array) -> Array:
        return values - np.repeat(
            self.arm_means(values), [self.first_treated, len(self) - self.first_treated]
        )


def _by_content(by_feature: Array, arm: Array, others: list[Array | None]) -> Array:
    """By arm, then by a hash of the bins, and where those tie by the other columns."""
    key = np.zeros(len(arm), np.uint64)
    for block in blocks(len(key)):
        for bins in by_feature:
            key[block] += bins[block]
            key[block] *= np.uint64(0x9E3779B97F4A7C15)
    key >>= np.uint64(1)
    key |= arm.astype(np.uint64) << np.uint64(63)
    order = np.argsort(key).astype(np.uint32)
    key = key.take(order)
    repeats = key[1:] == key[:-1]
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    rows = order[tied]
    order[tied] = rows[np.lexsort([*(own[rows] for own in others if own is not None), key[tied]])]
    return order


def deal(is_treated: Array, cluster: Array | None, draw: np.random.Generator) -> Array:
    """For each row, its unit's place in a shuffle within arms. Any stride through them is balanced."""
    arm = is_treated if cluster is None else np.bincount(cluster, is_treated) / np.bincount(cluster)
    shuffled = draw.permutation(len(arm))
    places = np.empty(len(arm), np.intp)
    places[shuffled[np.argsort(arm[shuffled], kind="stable")]] = np.arange(len(arm))
    return places if cluster is None else places[cluster]
