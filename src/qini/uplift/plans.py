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
    shares: Array
    gains: Array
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

        shares, values = shares[kept], np.concatenate([family.value for family in gains])[kept]
        profits = values - break_even * shares
        covariance = joint_covariance(gains)[np.ix_(kept, kept)]
        errors = Errors.draw(covariance, large_influences(gains)[kept])

        def band(baseline: int) -> Band:
            """Of profits less `baseline` times that of treating everyone."""
            noise = Noise.joined([(_less_last(family) if baseline else family).noise for family in gains])
            z = np.full(len(kept), critical_value(errors.gaussian[1:] - baseline * errors.gaussian[EVERYONE]))
            z[EVERYONE] = Z  # it was not picked: it is the question an experiment starts with
            return Band(noise[kept], z)

        return cls(
            [names[plan] for plan in kept], shares, values, profits, covariance, errors, band(0), band(1)
        )

    def evidence(self, profits: Array) -> Array:
        """For (plan, draw) profits: 1 if shown to pay; 2 if also shown to beat an everyone that pays."""
        pays = self.over_nobody.shows_gain(profits)
        beats = pays & pays[EVERYONE] & self.over_everyone.shows_gain(profits - profits[EVERYONE])
        return pays.astype(np.int8) + beats

    def choose(self, profits: Array, among: Array) -> Array:
        """In each draw, the most profitable of the plans that have the strongest evidence."""
        evidence = self.evidence(profits)[among]
        return among[np.where(evidence == evidence.max(axis=0), profits[among], -np.inf).argmax(axis=0)]

    def verdicts(self, profits: Array, picks: Array | None) -> Array:
        """For each draw, given its best plan, if there is one."""
        evidence = self.evidence(profits)
        of_best = np.zeros(profits.shape[1]) if picks is None else evidence[picks, np.arange(len(picks))]
        loses = profits[EVERYONE] < -self.over_nobody.noise[EVERYONE].above()
        shown = [(evidence[EVERYONE] > 0) & (of_best < 2), of_best > 0, loses]
        return np.select(shown, ["everyone", "target", "nobody"], "undecided")

    def turning_points(self) -> Array:
        """Zero, and every break-even uplift above it at which an interval's end passes zero."""
        nobody, everyone = self.over_nobody, self.over_everyone
        stops_paying = (self.gains - nobody.noise.below(nobody.z)) / self.shares
        shortfall = self.gains[EVERYONE] - self.gains + everyone.noise.below(everyone.z)
        starts_losing = self.gains[EVERYONE] + nobody.noise[EVERYONE].above()
        points = {*stops_paying, *shortfall[1:] / (1 - self.shares[1:]), starts_losing}
        return np.array(sorted({0.0, *(point for point in points if point > 0)}))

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
