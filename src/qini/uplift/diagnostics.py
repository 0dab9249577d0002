"""Signs that an experiment is not what the method assumes: a broken randomization, or a leaked outcome."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats
from qini.core.linearized import Linearized, total
from qini.core.moments import Moments
from qini.core.ranked import SLICES, Ranked
from qini.core.tally import Tally
from qini.uplift.estimators import BAND_STARTS, BAND_STOPS, BANDS
from qini.uplift.experiment import Experiment

OR_A_LEAK = "or check that no score was made from these people's outcomes or arms"

_FALSE_ALARM = 1 / 2000  # The chance of refusing an experiment that was properly randomized.
# A score made from outcome and arm puts one arm's responders at an end, too few to show in a tenth.
_ENDS = np.array([0.01, 0.02, 0.05, 0.95, 0.98])
BALANCE_CUTS = np.append(BAND_STOPS, _ENDS)

_MIN_ROWS = tuned.MIN_ROWS - 1e-6  # Chance could line up fewer rows' worth of weight.
_SLICE = 1 / SLICES  # A coarsened tally places a cut no more finely than this part of an arm.


@dataclass(frozen=True)
class BalanceTest:
    """Whether the assignment residuals, treatment less propensity, vary along a ranking as no lot would.

    They are summed in each band and at each end, and against a trend. Bonferroni's bound allows for the
    number of sums, and Bernstein's term for the long tail of an unlikely arm's count.
    """

    ranked: Ranked
    # Each value is a sum of residuals, and each influence the standard deviation of a row's part in it.
    residuals: Linearized
    contrasts: Floats  # (sum, group)
    estimated_propensity: float | None

    @classmethod
    def of(cls, experiment: Experiment[Any], coarse: Ranked, scored: Ranked) -> "BalanceTest":
        """`coarse` is the residualized tally, merged around `BALANCE_CUTS` among others."""
        ranked = scored.merged_around(BALANCE_CUTS) if experiment.propensity_varies else coarse
        tally, is_given = ranked.tally, experiment.propensity is not None
        sizes = np.diff(tally.x) / tally.x[-1]
        in_bands = tally.taken(BAND_STOPS) - tally.taken(BAND_STARTS) - 1 / BANDS
        trend, everyone = sizes.cumsum() - sizes / 2 - 0.5, np.ones((int(is_given), len(sizes)))
        # Given propensities also claim how many were treated in all.
        contrasts = np.vstack([in_bands, tally.taken(_ENDS) - _ENDS[:, None], trend, everyone])
        table, propensity = np.repeat(contrasts[:, None, None], tally.sums.shape[1], axis=2), None
        if experiment.propensity_varies:
            residuals = Linearized.of(ranked, contrasts @ np.diff(tally["assignment"]), table, ("deviation",))
        else:
            propensity = experiment.given_propensity or float(tally["n_treated"][-1] / tally.x[-1])
            sums = contrasts @ np.diff(tally["n_treated"] - propensity * tally.x)
            residuals = Linearized.of(ranked, sums, table * np.sqrt(propensity * (1 - propensity)), ("n",))
        return cls(ranked, residuals, contrasts, None if is_given else propensity)

    def rejects(self, moments: Moments, rankings: int) -> bool:
        """`rankings` is the number that are tested in all."""
        if self.estimated_propensity is None and not moments.design.has_clusters:
            variance = moments.variance(self.residuals)
            jump = _typical_size(moments.row_powers(total(self.ranked, "n"))) * np.abs(self.contrasts).max(
                axis=1
            )
        else:
            powers, share = moments.unit_powers(self.residuals), self.estimated_propensity
            skew = 2 if share is None else abs(1 - 2 * share) / np.sqrt(share * (1 - share))
            variance, jump = powers[0], skew * _typical_size(powers)
        sizes = np.abs(self.residuals.values)
        z = NormalDist().inv_cdf(1 - _FALSE_ALARM / 2 / len(sizes) / rankings)
        return bool(
            (sizes > z * np.sqrt(variance + jump * sizes / 3) + 1e-12 * self.ranked.tally.x[-1]).any()
        )


def _typical_size(powers: Floats) -> Floats:
    """Return the size of the units that make up most of a sum of squares."""
    return np.sqrt(powers[2] / np.where(powers[0] > 0, powers[0], 1))


def gives_away_the_outcome(tally: Tally, squared_weights: Floats) -> bool:
    """Whether a ranking parts a 0/1 outcome as only a leak could, given each arm's sum of squared weights.

    An honest score may well part one arm's responders from the rest. But it cannot do so in both arms at
    once, nor at a cut that parts the arms too. The rule is ours.
    """
    weights = tally.by_arm("n")[:, -1:]
    people, hits = tally.by_arm("n") / weights, tally.by_arm("y") / weights
    rate, rows = hits[:, -1:], weights**2 / squared_weights[:, None]
    rarer, lead = np.minimum(rate, 1 - rate), 2 * hits - people
    misplaced = np.minimum(rate - lead, 1 - rate + lead)  # At each cut, with responders above it or below.
    is_parted, is_enough = misplaced <= tuned.MISPLACED_IN_ONE_ARM * rarer, rarer * rows > _MIN_ROWS
    is_exact = is_parted & (misplaced <= tuned.MISPLACED_IN_BOTH_ARMS * rarer + _SLICE)
    if is_enough.any() and (rarer > 0).all() and is_exact.all(axis=0).any():
        return True
    others = np.where(people < 0.5, people[::-1], 1 - people[::-1])  # Those on the rarer outcome's side.
    lacks_others = (others < rarer / 5) & (rarer * rows[::-1] > _MIN_ROWS)
    return bool((is_parted & is_enough & lacks_others).any())


def is_leaking(curves: Ranked) -> bool:
    if not curves.cells.placement.rows.is_binary:
        return False
    return gives_away_the_outcome(curves.tally, curves.cells.sums("n", "n").sum(axis=1))


def leak_fault(scores: list[str]) -> str:
    return (
        f"the outcome can be read off {' and '.join(scores)} almost exactly, as it can off a score made from "
        "it: score these people with a model that never saw their outcomes"
    )


def imbalance_fault(scores: list[str], propensity: str | None) -> str:
    if propensity is not None:
        cause = f"who was treated does not fit {propensity}: it must be each row's chance of the treated arm"
    else:
        cause = (
            f"the treated share varies with {' and '.join(scores)}, so treatment was not assigned with one "
            "chance for all: give each row's propensity, or the clusters that were assigned"
        )
    return f"{cause}; {OR_A_LEAK}"
