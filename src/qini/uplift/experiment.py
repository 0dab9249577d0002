"""The rows of an experiment, in the three forms that its measures need.

Without propensities or predictions they are all the same rows, and are tallied once. The formulas are plain
arithmetic, so they serve arrays in memory and expressions in an engine alike.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic

import numpy as np

from qini.core.arrays import Floats, Numbers, Vector
from qini.core.errors import InputError
from qini.core.tally import Rows
from qini.data.arms import check_experiment
from qini.data.backend import Backend
from qini.data.memory import Memory
from qini.data.roles import MIN_PROPENSITY


@dataclass(frozen=True)
class AipwScores(Generic[Vector]):
    """Rows whose sums "n" and "y" by arm, times `coefficients`, add up to the sum of their AIPW scores.

    A row's score is its outcome less a baseline, over the propensity of its arm, and signed by arm. Its mean
    is the row's treatment effect if either the propensity or the baseline is right (Robins, Rotnitzky and
    Zhao 1994).
    """

    rows: Rows[Vector]
    coefficients: Floats  # (column, arm)
    by_propensity: Floats | None = None  # Their derivatives by the propensity, if that was estimated.


def arm_terms(numbers: Callable[[str], list[Vector]]) -> list[Vector]:
    """Return the columns whose weighted totals give the arms' means, and the mean propensity."""
    (outcome,), terms = numbers("outcome"), []
    for propensity in numbers("propensity"):
        terms += [
            1 / (1 - propensity),
            outcome / (1 - propensity),
            1 / propensity,
            outcome / propensity,
            propensity,
        ]
    return terms or [outcome]


class Experiment(Generic[Vector]):
    def __init__(self, data: Backend[Vector]) -> None:
        """`data` holds a sample from `check_experiment`."""
        self.data, sample = data, data.sample
        treatment, outcome = sample.required("treatment"), sample.required("outcome").numbers()
        self.is_treated, flags = treatment.values, outcome.as_flags()
        y = data.amounts(outcome) if flags is None else data.vector(outcome, flags)
        self._arm = data.labelled(treatment, self.is_treated.view(np.uint8))
        self.rows = Rows({"y": y}, data.weight, self._arm, is_binary=flags is not None)
        self.scores = [data.vector(score, score.numbers().values) for score in sample.all("score")]
        self.propensity: Vector | None = None
        self.given_propensity: float | None = None  # It is set if one was given that is the same for all.
        for column in sample.all("propensity"):
            self.propensity, (least, most) = data.amounts(column), column.numbers().extent
            self.given_propensity = least if least == most else None
        self._predictions = [data.amounts(column) for column in sample.all("mu0") + sample.all("mu1")]

    @property
    def propensity_varies(self) -> bool:
        return self.propensity is not None and self.given_propensity is None

    @cached_property
    def reweighted(self) -> Rows[Vector]:
        """The rows, weighted so that the propensity is everywhere its mean. Curves are drawn from these."""
        if self.propensity is None or not self.propensity_varies:
            return self.rows
        controls, treated = self._arm_totals
        mean = (controls[-1] + treated[-1]) / (controls[0] + treated[0])
        factor = (self._arm + (mean - 1)) / (self.propensity - 1 + self._arm)
        return replace(self.rows, weight=factor if self.rows.weight is None else factor * self.rows.weight)

    @cached_property
    def curves(self) -> Rows[Vector]:
        """The same, ready for variances."""
        return replace(self.reweighted, centres={} if self.rows.is_binary else {"y": sum(self.arm_means) / 2})

    @cached_property
    def residualized(self) -> Rows[Vector]:
        """The same less the predicted part of each outcome, which makes a gap in means doubly robust."""
        if not self._predictions:
            return self.curves
        without, with_treatment = self._predictions
        baseline = with_treatment + (without - with_treatment) * self._propensity
        return Rows({"y": self.rows.y - baseline}, self.curves.weight, self._arm)

    @cached_property
    def aipw(self) -> AipwScores[Vector]:
        # The arms' means stand in for missing predictions, so that shifting the outcome changes nothing.
        without, with_treatment = (0.0, 0.0) if self._predictions else self.arm_means
        propensity = self._propensity
        if not isinstance(propensity, float):
            residuals = self.residualized.y - (propensity * (without - with_treatment) + with_treatment)
            scores = Rows({"y": residuals / (self._arm + propensity - 1)}, self.rows.weight)
            return AipwScores(scores, np.array([[0.0], [1.0]]))
        if not MIN_PROPENSITY <= propensity <= 1 - MIN_PROPENSITY:
            raise InputError("One arm has under a billionth of the weight. Check the weight column.")
        baseline = with_treatment + (without - with_treatment) * propensity
        inverse = np.array([-1 / (1 - propensity), 1 / propensity])
        by_propensity = np.outer([baseline, -1], inverse**2) if self.propensity is None else None
        return AipwScores(self.residualized, np.outer([-baseline, 1], inverse), by_propensity)

    @cached_property
    def scored(self) -> Rows[Vector]:
        """The rows of `aipw`, with what the balance test needs of a propensity that varies."""
        rows, propensity = self.aipw.rows, self.propensity
        if propensity is None or not self.propensity_varies:
            return rows
        residuals = {
            "assignment": self._arm - propensity,
            "deviation": (propensity * (1 - propensity)) ** 0.5,
        }
        return replace(rows, values={**rows.values, **residuals})

    @cached_property
    def arm_means(self) -> list[float]:
        """Those of the controls and of the treated, weighted by the inverse of any propensity."""
        controls, treated = self._arm_totals
        if self.propensity is None:
            return [controls[1] / controls[0], treated[1] / treated[0]]
        return [controls[2] / controls[1], treated[4] / treated[3]]

    @cached_property
    def _arm_totals(self) -> list[list[float]]:
        return [self.data.totals(arm_terms, arm) for arm in (~self.is_treated, self.is_treated)]

    @property
    def _propensity(self) -> Vector | float:
        if self.propensity is not None:
            return self.given_propensity or self.propensity
        controls, treated = self._arm_totals
        return treated[0] / (controls[0] + treated[0])


def in_memory(
    given: Mapping[str, object],
    *,
    treated: object = None,
    control: object = None,
    drop_missing: bool | None = None,
) -> Experiment[Numbers]:
    """Check bare columns, which are given by role."""
    sample, _ = check_experiment(given, treated=treated, control=control, drop_missing=drop_missing)
    return checked(Memory(sample))


def checked(data: Backend[Vector]) -> Experiment[Vector]:
    """Return the experiment, unless it has too few clusters for a variance."""
    experiment = Experiment(data)
    if data.has_clusters:
        data.check_clusters([experiment.is_treated, ~experiment.is_treated])
    return experiment
