"""What is read off a tally of rising incomes: the Lorenz curve, shares of the total, and corrected Ginis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Floats, Ints, Mask
from qini.core.curves import CUMULATIVE, area, area_gradient
from qini.core.errors import Undefined
from qini.core.linearized import Linearized
from qini.core.ranked import Ranked
from qini.core.tally import Tally
from qini.inequality.indexes import check_mean

# The top and the bottom share that each ratio compares.
RATIOS = {"palma": (0.1, 0.4), "s80_s20": (0.2, 0.2)}

# With less of the weight or the total than this outside one row, rounding swamps a correction.
_MIN_REST = 1e-9


@dataclass(frozen=True)
class Lorenz:
    tally: Tally
    incomes: Floats  # The income of each of its groups.

    @cached_property
    def total(self) -> float:
        """Raises `Undefined` unless it is positive, since there are no shares of anything else."""
        check_mean(self.tally["y"][-1] / self.tally.x[-1], self.incomes[0])
        return float(self.tally["y"][-1])

    def shares_below(self, fractions: Floats) -> Floats:
        """Return the curve's heights. A person who straddles a cut is split."""
        return self.tally.at(fractions)["y"] / self.total

    def gini(self) -> float:
        """Return twice the area between the curve and the diagonal."""
        return float(-2 * area(self.tally.blocks(), CUMULATIVE)[0] * self.tally.x[-1] / self.total)

    def points(self) -> tuple[Floats, Floats]:
        return self.tally.x / self.tally.x[-1], self.tally["y"] / self.total

    def ordinates(self, ranked: Ranked, fractions: Floats, is_smoothed: Mask) -> Linearized:
        """Return the heights with their gradients. `ranked` is what the tally came from.

        With q the quantile at the fraction p and L the height there, the influence function of an income x is
        (min(x - q, 0) + p q - L x) / total: see Binder and Kovačević (1995). Where it `is_smoothed`, q climbs
        from the income before across one row's weight, as it does in R's convey.
        """
        assert ranked.groups is not None
        (group, part), counts = self.tally.locate(fractions), ranked.groups.row_counts
        tied = np.array([counts[place + 1] - counts[place] for place in group.tolist()])
        reached, before = self.incomes[group], self.incomes[np.maximum(group - 1, 0)]
        quantiles = np.where(is_smoothed, before + np.minimum(1, part * tied) * (reached - before), reached)
        heights, points = (
            self.shares_below(fractions),
            np.array(sorted({0, *group.tolist(), self.tally.groups})),
        )
        is_below = points[:-1] < group[:, None]
        table = [quantiles[:, None] * (fractions[:, None] - is_below), is_below - heights[:, None]]
        return Linearized.of(ranked.merged(points), heights, np.stack(table, axis=1)[:, :, None] / self.total)

    def jackknife_gini(self, group: Ints, weight: Floats, rows: Floats) -> float:
        """Correct the Gini for bias by leaving out each row in turn (Quenouille 1956), with no new sort.

        The rows come in classes, each in one `group`, of this total `weight` and number of `rows`.
        """
        whole, count, income = self.tally.x[-1], round(float(rows.sum())), self.incomes[group]
        mean, (above, gradient) = self.total / whole, area_gradient(self.tally, CUMULATIVE)
        gini, people = -2 * above / mean, weight / rows / whole
        held = people * income / mean
        rest = (1 - people) * (1 - held)
        if count < 2 or rest.min() < _MIN_REST:
            raise Undefined("leaving out one row can leave almost no weight, or no positive total")
        by_weight, by_total = gradient[:, 0, group]
        influence = -2 * (by_weight + by_total * income) * people * whole / mean - gini * (held - people)
        without = (gini * (1 - people - held) - influence) / rest
        return float(gini - (count - 1) / count * (rows @ (without - gini)))


def sample_correction(squared_shares: float) -> float:
    """Return n / (n - 1), given the sum of the rows' squared shares of the weight: 1 / n if equal."""
    if squared_shares > 1 - _MIN_REST:
        raise Undefined("one row holds all the weight or nearly, so there is no sample size to correct for")
    return 1 / (1 - squared_shares)


def check_bottom(share: float, fraction: float) -> None:
    if share <= 0:
        raise Undefined(f"the bottom {fraction:.0%} have no positive total")
