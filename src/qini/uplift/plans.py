"""Every model at every volume, side by side, with intervals that allow for trying them all."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic
from qini.core.cuts import joint_covariance, large_influences
from qini.core.intervals import Noise, Z
from qini.core.selection import Errors, critical_value, optimism
from qini.uplift.volumes import Volumes

EVERYONE = 0  # the first plan


@dataclass(frozen=True)
class Band:
    """Noise, and the critical value that bounds all plans from below at once."""

    noise: Noise
    z: Array

    def shows_gain(self, values: Array) -> Array:
        return values > self.noise.below(self.z)[:, None]


@dataclass(frozen=True)
class Plans:
    """Profits are per member of the audience, in units of the outcome."""

    names: list[tuple[str, int]]  # a model, and a place in its volumes
    profits: Array
    covariance: Array
    errors: Errors
    over_nobody: Band
    over_everyone: Band

    @classmethod
    def of(cls, models: dict[str, Volumes], break_even: float) -> "Plans":
        # By name, so that the seeded draws do not depend on the order in which models were given.
        models = dict(sorted(models.items()))
        names = [(name, place) for name, volumes in models.items() for place in range(len(volumes.shares))]
        shares = np.concatenate([volumes.shares for volumes in models.values()])
        usable = np.concatenate([volumes.usable for volumes in models.values()])
        gains = [volumes.gains for volumes in models.values()]
        kept = np.append(len(names) - 1, np.flatnonzero(usable & (shares < 1)))

        profits = (np.concatenate([family.value for family in gains]) - break_even * shares)[kept]
        covariance = joint_covariance(gains)[np.ix_(kept, kept)]
        errors = Errors.draw(covariance, large_influences(gains)[kept])

        def band(baseline: int) -> Band:
            """Of profits less `baseline` times that of treating everyone."""
            noise = Noise.joined([(_less_last(family) if baseline else family).noise for family in gains])
            z = np.full(len(kept), critical_value(errors.gaussian[1:] - baseline * errors.gaussian[EVERYONE]))
            z[EVERYONE] = Z  # it was not picked: it is the question an experiment starts with
            return Band(noise[kept], z)

        return cls([names[plan] for plan in kept], profits, covariance, errors, band(0), band(1))

    def evidence(self, profits: Array) -> Array:
        """For (plan, draw) profits: 1 if shown to pay; 2 if also shown to beat an everyone that pays."""
        pays = self.over_nobody.shows_gain(profits)
        beats = pays & pays[EVERYONE] & self.over_everyone.shows_gain(profits - profits[EVERYONE])
        return pays.astype(np.int8) + beats

    def choose(self, profits: Array, among: Array) -> Array:
        """In each draw, the most profitable of the plans that have the strongest evidence."""
        evidence = self.evidence(profits)[among]
        return among[np.where(evidence == evidence.max(axis=0), profits[among], -np.inf).argmax(axis=0)]

    def best(self, among: Array) -> int:
        return int(self.choose(self.profits[:, None], among)[0])

    def optimism(self, among: Array) -> float:
        return optimism(self.profits, self.errors, lambda profits: self.choose(profits, among))

    def within_noise_of(self, best: int) -> Array:
        covariance = self.covariance
        variance = (covariance.diagonal() - 2 * covariance[best] + covariance[best, best]).clip(0)
        return self.profits[best] - self.profits <= Z * np.sqrt(variance)


def _less_last(family: Statistic) -> Statistic:
    each = np.eye(len(family.value))
    return family.combined(each - each[:, -1:])
