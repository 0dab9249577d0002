"""An experiment and its features, checked, binned and laid out for learning from."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from qini.core.arrays import Array, Floats, Ints, Mask, blocks
from qini.core.design import Design, UnitSums
from qini.core.sort import number_values
from qini.data.features import FeatureTable
from qini.learn.inputs import clusters_of
from qini.trees.binning import Binning, Bins
from qini.uplift.experiment import Experiment

_Scalar = TypeVar("_Scalar", bound=np.generic)


@dataclass(frozen=True)
class Training:
    """Controls come first. The order does not depend on that of the input, so nothing random does."""

    binning: Binning
    bins: Bins  # (row, feature)
    y: Floats
    weight: Floats  # It is at most 1, and makes any propensity the same for all.
    first_treated: int
    cluster: Ints | None
    is_binary: bool
    order: NDArray[np.uint32]  # This is each row's place in the experiment.

    @classmethod
    def of(
        cls,
        table: FeatureTable,
        experiment: Experiment[Floats],
        used: Mask,
        categorical: object,
        threads: int,
    ) -> "Training":
        """`used` marks the rows of the table that are in the experiment."""
        binning, by_feature = Binning.learn(table, None if used.all() else used, categorical, threads)
        rows, cluster = experiment.reweighted, clusters_of(experiment)
        order = _order_by_content(by_feature, experiment.is_treated, [cluster, rows.weight, rows.y])
        return cls(
            binning,
            np.ascontiguousarray(by_feature.T).take(order, axis=0),
            rows.y.take(order).astype(float, copy=False),
            np.ones(len(order)) if rows.weight is None else rows.weight.take(order) / rows.weight.max(),
            int(np.count_nonzero(~experiment.is_treated)),
            None if cluster is None else cluster.take(order),
            rows.is_binary,
            order,
        )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, keep: Mask) -> "Training":
        """Return the rows under a mask, in the same bins."""
        return replace(
            self,
            bins=self.bins[keep],
            y=self.y[keep],
            weight=self.weight[keep],
            first_treated=int(np.count_nonzero(keep[: self.first_treated])),
            cluster=None if self.cluster is None else number_values(self.cluster[keep])[1],
            order=self.order[keep],
        )

    @property
    def arms(self) -> tuple[slice, slice]:
        return slice(self.first_treated), slice(self.first_treated, None)

    @property
    def is_treated(self) -> Mask:
        return np.arange(len(self)) >= self.first_treated

    @property
    def units(self) -> int:
        """The number of units that were assigned: clusters, or else rows."""
        return len(self) if self.cluster is None else int(self.cluster.max()) + 1

    def by_row(self, by_unit: NDArray[_Scalar]) -> NDArray[_Scalar]:
        return by_unit if self.cluster is None else by_unit.take(self.cluster)

    def arm_means(self, values: Floats) -> list[float]:
        return [float(np.average(values[arm], weights=self.weight[arm])) for arm in self.arms]

    def centred_in_arms(self, values: Floats) -> Floats:
        return values - np.repeat(
            self.arm_means(values), [self.first_treated, len(self) - self.first_treated]
        )


def variance_of_sums(totals: Floats) -> Floats:
    """Return the variance of the sum of each row of independent units' totals, which have mean zero.

    It is the plain sandwich variance, without the factor m / (m - 1): each caller allows for few units
    in its way.
    """
    design = Design(np.array([totals.shape[1]], float), is_experiment=True)
    return design.variance(UnitSums.of(totals, higher=False))


def _order_by_content(by_feature: Bins, arm: Mask, others: list[Array | None]) -> NDArray[np.uint32]:
    """Order the rows by arm, then by a hash of the bins, and where those tie by the other columns."""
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
    order[tied] = rows[np.lexsort([*(column[rows] for column in others if column is not None), key[tied]])]
    return order
