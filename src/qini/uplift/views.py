"""The rows of an experiment as each kind of measure needs them.

Without propensities or predictions they are all the same rows, and are tallied once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.cells import Sampling
from qini.core.clusters import Clusters
from qini.core.errors import InputError
from qini.core.tally import Order, Rows
from qini.data.experiment import SUREST, Experiment
from qini.uplift.balance import Lot


@dataclass(frozen=True)
class Effects:
    """Rows whose sums, times `coefficients` (weight or total, arm), add up to the sum of effect scores."""

    rows: Rows
    coefficients: Array
    by_chance: Array | None = None  # their derivatives by the chance of treatment, if that was estimated


@dataclass(frozen=True)
class Ranking:
    """The three views, in the order of one score."""

    score: Array
    order: Order
    curves: Sampling
    gains: Sampling
    effects: Sampling
    lot: Lot
    widths: Array | None = None  # of each row's bin, if the order's keys are the least values of bins


def reweighted(average: float, arm: Any, propensity: Any) -> Any:
    """What makes a row's chance of treatment count as the average."""
    return (average - 1 + arm) / (propensity - 1 + arm)


class Views:
    """The formulas are plain arithmetic, so that they serve an engine's expressions too."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.unit = experiment, experiment.outcome_unit
        self._samplings: dict[int, Sampling] = {}

    def ranking(self, place: int) -> Ranking:
        """By one of the experiment's scores."""
        experiment, views = self.experiment, (self.curves, self.gains, self.effects.rows)
        score = experiment.scores[place]
        lot = Lot(experiment.rows, experiment.propensity, len(experiment.scores))
        curves, gains, effects = (
            self._samplings.setdefault(id(rows), Sampling(rows, self.clusters)) for rows in views
        )
        return Ranking(score, Order.of(score), curves, gains, effects, lot)

    def binning_error(self, place: int) -> tuple[int, float] | None:
        """If the score was put in bins: how many, and how far that can move the unscaled Qini."""
        return None

    @property
    def is_binary(self) -> bool:
        return self.experiment.rows.is_binary

    @cached_property
    def curves(self) -> Rows:
        """Reweighted so that the chance of treatment is everywhere its average."""
        rows = self.experiment.rows
        if self.experiment.propensity is None or self._one_chance is not None:
            return rows
        factor = reweighted(self._average_chance, rows.arm, self.experiment.propensity)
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
        # The arms' means stand in for missing predictions, so that shifting the outcome changes nothing.
        baseline = self._baseline(*self.arm_means) if self.experiment.predictions is None else 0.0
        if (chance := self._one_chance) is not None:
            if not SUREST <= chance <= 1 - SUREST:
                raise InputError("One arm has under a billionth of the weight. Check the weight column.")
            by_total = np.array([-1 / (1 - chance), 1 / chance])
            by_chance = np.outer([baseline, -1], by_total**2) if self.experiment.propensity is None else None
            return Effects(self.gains, np.outer([-baseline, 1], by_total), by_chance)
        rows = self.experiment.rows
        scores = (self.gains.value - baseline) / (self._chance + rows.arm - 1)
        return Effects(Rows(scores, rows.weight, rows.arm * 0, arms=1), np.array([[0.0], [1.0]]))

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

    @property
    def arm_counts(self) -> list[int]:
        treated = int(np.count_nonzero(self.experiment.rows.arm))
        return [len(self.experiment.rows) - treated, treated]

    @cached_property
    def clusters(self) -> Clusters | None:
        cluster = self.experiment.cluster
        return None if cluster is None else Clusters.of(cluster, self.curves.weight)

    @cached_property
    def _one_chance(self) -> float | None:
        """Of treatment, if it is the same for all."""
        rows, propensity = self.experiment.rows, self.experiment.propensity
        if propensity is None:
            return rows.average(rows.arm.view(bool))
        return float(propensity[0]) if propensity.min() == propensity.max() else None

    @cached_property
    def _average_chance(self) -> float:
        return self.experiment.rows.average(self._chance)

    @property
    def _chance(self) -> Any:
        return self.experiment.propensity if self._one_chance is None else self._one_chance

    def _baseline(self, without: Array | float, with_treatment: Array | float) -> Array | float:
        return with_treatment + self._chance * (without - with_treatment)
