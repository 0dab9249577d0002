"""The rows of an experiment as each kind of measure needs them.

Without propensities or predictions they are all the same rows, and are tallied once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.cells import Sampling
from qini.core.clusters import Clusters
from qini.core.tally import Rows
from qini.data.experiment import Experiment


@dataclass(frozen=True)
class Effects:
    """Rows whose sums, times `coefficients` (weight or total, arm), add up to the sum of effect scores."""

    rows: Rows
    coefficients: Array
    by_chance: Array | None = None  # their derivatives by the chance of treatment, if that was estimated


class Views:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._samplings: dict[int, Sampling] = {}

    @cached_property
    def curves(self) -> Rows:
        """Reweighted so that the chance of treatment is everywhere its average."""
        rows, propensity = self.experiment.rows, self.experiment.propensity
        if propensity is None or propensity.min() == propensity.max():
            return rows
        average = rows.average(propensity)
        factor = (average - 1 + rows.arm) / (propensity - 1 + rows.arm)
        return replace(rows, weight=factor if rows.weight is None else factor * rows.weight)

    @cached_property
    def gains(self) -> Rows:
        """Less the part of each outcome that was predicted: their difference in means is doubly robust."""
        if self.experiment.predictions is None:
            return self.curves
        return replace(self.curves, value=self.curves.value - self._baseline(*self.experiment.predictions))

    @cached_property
    def effects(self) -> Effects:
        """A row's effect score is its outcome less a baseline, over the chance of its arm, signed by arm."""
        chance = self._chance
        # The arms' means stand in for missing predictions, so that shifting the outcome changes nothing.
        baseline = self._baseline(*self.arm_means) if self.experiment.predictions is None else 0.0
        if np.ndim(chance) == 0:
            by_total = np.array([-1 / (1 - chance), 1 / chance])
            by_chance = np.outer([baseline, -1], by_total**2) if self.experiment.propensity is None else None
            return Effects(self.gains, np.outer([-baseline, 1], by_total), by_chance)
        rows = self.experiment.rows
        scores = (self.gains.value - baseline) / (chance + rows.arm - 1)
        return Effects(
            Rows(scores, rows.weight, np.zeros(len(rows), np.uint8), arms=1), np.array([[0.0], [1.0]])
        )

    @cached_property
    def arm_means(self) -> list[float]:
        """Of the controls, and of the treated."""
        rows = self.curves
        if rows.flags is not None:
            treated, responders = np.count_nonzero(rows.arm), np.count_nonzero(rows.value)
            both = np.count_nonzero(rows.flags == 3)
            return [float((responders - both) / (len(rows) - treated)), float(both / treated)]
        in_arm = [rows.shares * (rows.arm == arm) for arm in range(2)]
        return [dot(shares, rows.value) / float(shares.sum()) for shares in in_arm]

    @cached_property
    def clusters(self) -> Clusters | None:
        cluster = self.experiment.cluster
        return None if cluster is None else Clusters.of(cluster, self.curves.weight)

    def sampling(self, rows: Rows) -> Sampling:
        """Of one of the views."""
        return self._samplings.setdefault(id(rows), Sampling(rows, self.clusters))

    @cached_property
    def _chance(self) -> Array | float:
        rows, propensity = self.experiment.rows, self.experiment.propensity
        if propensity is None:
            return rows.average(rows.arm.view(bool))
        return float(propensity[0]) if self.curves is rows else propensity

    def _baseline(self, without: Array | float, with_treatment: Array | float) -> Array | float:
        return with_treatment + self._chance * (without - with_treatment)
