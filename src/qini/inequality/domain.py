"""The measures of one column in one *domain*: the survey's word for all its rows, or a group of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from qini.core import tuned
from qini.core.curves import half_mean_difference
from qini.core.errors import Undefined, attempt
from qini.core.inference import Z
from qini.core.linearized import Linearized, mean, total
from qini.core.moments import Moments, Statistics
from qini.core.ranked import Ranked
from qini.core.results import PICTURE_SHARES, Curve, Estimate
from qini.core.tally import rows_of
from qini.inequality import indexes
from qini.inequality.indexes import Incomes, Index, check_mean
from qini.inequality.lorenz import RATIOS, Lorenz, check_bottom, sample_correction
from qini.inequality.report import Summary

DECILES = [round(tenth / 10, 1) for tenth in range(1, 10)]
_BOTTOMS = tuple(f"bottom {cut:g}" for cut in DECILES)
# Up to here the Gini's bias, about its value over the number of rows, can show in the third decimal.
_SMALL_SAMPLE = 1000

# A measure has a gradient, or is a limit that has none, or is undefined.
Measure = Linearized | float | Undefined
Names = str | tuple[str, ...]  # There are several where measures are made, or are undefined, together.


@dataclass(frozen=True)
class Options:
    alpha: float
    epsilon: float
    top: list[float]
    categories: int  # The number of labels whose entropy is wanted.


class Family:
    """Named measures as one family of statistics, in which those that are undefined are zero."""

    def __init__(self, measures: dict[Names, Measure], zero: Linearized) -> None:
        self.names: list[str] = []
        self.without_gradient: dict[str, float | Undefined] = {}
        members = []
        for key, measure in measures.items():
            names = (key,) if isinstance(key, str) else key
            self.names += names
            if isinstance(measure, Linearized):
                members.append(measure)
            else:
                self.without_gradient |= dict.fromkeys(names, measure)
                members += [zero + measure if isinstance(measure, float) else zero] * len(names)
        self.statistics = Linearized.stack(members)

    def __getitem__(self, name: str) -> Measure:
        return (
            self.without_gradient[name]
            if name in self.without_gradient
            else self.statistics[self.names.index(name)]
        )


class Domain:
    """Its statistics come from a tally by rising income. `Inference` gives them intervals."""

    def __init__(self, ranked: Ranked) -> None:
        assert ranked.groups is not None
        self.ranked, self.lorenz = ranked, Lorenz(ranked.tally, ranked.groups.keys)
        self.row_counts, self.rows = ranked.groups.row_counts, int(ranked.groups.row_counts[-1])
        self.mean, self._weight = mean(ranked), total(ranked, "n")
        self.sizes = Linearized.stack([self._weight, total(ranked, "y")])
        # The tally rises, so its area is negative.
        self.half_mean_difference = -half_mean_difference(ranked)

    def family(self, makers: Mapping[Any, Callable[[], Linearized | float]]) -> Family:
        return Family({name: attempt(make) for name, make in makers.items()}, self.mean * 0)

    def over_mean(self, statistic: Linearized) -> Linearized:
        check_mean(self.mean.value, self.lorenz.incomes[0])
        return statistic / self.mean

    def gini(self) -> Linearized:
        return self.over_mean(self.half_mean_difference)

    def incomes(self) -> Incomes:
        values = self.lorenz.incomes
        return Incomes.of(
            rows_of(values, self.ranked.cells.placement.cell_sums("n")[0]), values[0], values[-1]
        )

    def measures(self, options: Options) -> Family:
        """Return all that depend on the incomes alone, led by their mean."""
        incomes = cache(self.incomes)
        cuts = sorted(
            {
                *(1 - top for top in options.top),
                *(cut for top, bottom in RATIOS.values() for cut in (1 - top, bottom)),
            }
        )
        fractions = np.array(DECILES + cuts)
        ordinates = cache(
            lambda: self.lorenz.ordinates(self.ranked, fractions, np.arange(len(fractions)) < len(DECILES))
        )

        def index(of: Callable[..., Index], *parameters: float) -> Linearized | float:
            return self._linearized(of(incomes(), *parameters))

        def below(cut: float) -> Linearized:
            return ordinates()[len(DECILES) + cuts.index(cut)]

        def ratio(top: float, bottom: float) -> Linearized:
            check_bottom(below(bottom).value, bottom)
            return (1 - below(1 - top)) / below(bottom)

        makers: dict[Names, Callable[[], Linearized | float]] = {
            "mean": lambda: self.mean,
            "gini": self.gini,
            "theil": partial(index, indexes.generalized_entropy, 1),
            "mean_log_deviation": partial(index, indexes.generalized_entropy, 0),
            "generalized_entropy": partial(index, indexes.generalized_entropy, options.alpha),
            "atkinson": partial(index, indexes.atkinson, options.epsilon),
            "hoover": partial(index, indexes.hoover),
        }
        makers |= {name: partial(ratio, *shares) for name, shares in RATIOS.items()}
        tops = {f"top {top:g}": len(DECILES) + cuts.index(1 - top) for top in options.top}
        makers[tuple(tops)] = lambda: 1 - ordinates()[np.array(list(tops.values()), np.intp)]
        makers[_BOTTOMS] = lambda: ordinates()[: len(DECILES)]
        return self.family(makers)

    def concentration(self, by_rank: Ranked) -> Family:
        """Return the concentration index of Kakwani (1977), given the same rows in another order."""
        average = mean(by_rank)

        def index() -> Linearized:
            check_mean(self.mean.value, self.lorenz.incomes[0])
            return half_mean_difference(by_rank) / average

        return Family({"concentration_index": attempt(index)}, average * 0)

    def _linearized(self, index: Index) -> Linearized | float:
        if math.isinf(index.value):
            cause = "some values are zero" if self.lorenz.incomes[0] == 0 else "its powers overflow"
            raise Undefined(f"it is infinite, because {cause}")
        if index.terms is None:
            return index.value
        if self.lorenz.tally.groups == 1:  # Equal incomes have none, whatever rounding makes of them.
            return self.mean * 0
        weight = self._weight.value
        terms = Linearized.of(self.ranked, 0.0, index.terms[None, None], ("n",)).chained(
            index.value, 1 / weight
        )
        return Linearized.sum(
            [
                terms,
                self._weight.chained(0.0, -index.centre / weight),
                self.mean.chained(0.0, -index.elasticity / self.mean.value),
            ]
        )


def entropy_of_labels(by_label: Ranked) -> Linearized:
    """Return Shannon's entropy, whose influence function at a label of share p is -log p less the entropy."""
    weights = by_label.cells.placement.cell_sums("n")[0]
    value, whole = indexes.shannon(weights), weights.sum()
    table = (-indexes.log_of_shares(weights / whole) - value) / whole
    return Linearized.of(by_label, value, table[None, None], ("n",))


@dataclass(frozen=True)
class DomainStatistics:
    """All that a summary reports, before any variance is known."""

    domain: Domain
    measures: Family
    concentration: Family | None
    entropy: Linearized | None

    @property
    def families(self) -> list[Family]:
        return [self.measures] + ([] if self.concentration is None else [self.concentration])

    def declare(self, statistics: Statistics) -> None:
        statistics.alone += [family.statistics for family in self.families]
        statistics.alone += [] if self.entropy is None else [self.entropy]
        statistics.sizes.append(self.domain.sizes)


class Inference:
    """Intervals for a domain's statistics, where its rows are enough for them."""

    def __init__(self, domain: Domain, led_by_mean: Family, moments: Moments) -> None:
        self.domain, self._moments = domain, moments
        sizes = moments.sizes(domain.sizes)
        self.units = int(sizes.count[0])
        # These are how many equal units its weight is worth, and how many its total is.
        self._people, income = sizes.effective.tolist()
        self.effective_units = min(self._people, income or self._people)
        self.has_intervals = self.effective_units >= tuned.MIN_UNITS and domain.rows >= tuned.MIN_ROWS
        self._led_by_mean, self._leading = led_by_mean.statistics, self._intervals(led_by_mean.statistics)
        # Where debts could cancel the total, a share of it could be anything.
        self.has_sure_mean = domain.lorenz.incomes[0] >= 0 or (self._leading[0].low or 0) > 0

    def estimates(self, family: Family) -> dict[str, Estimate]:
        estimates, statistics = {}, family.statistics
        intervals = self._leading if statistics is self._led_by_mean else self._intervals(statistics)
        for name, estimate in zip(family.names, intervals, strict=True):
            if name in family.without_gradient:
                estimate = _without_gradient(family.without_gradient[name])
            elif not (self.has_intervals and (self.has_sure_mean or name == "mean")):
                estimate = estimate.without_interval()
            estimates[name] = estimate
        return estimates

    def summary(self, statistics: DomainStatistics, options: Options) -> Summary:
        domain, lorenz = self.domain, self.domain.lorenz
        negative, not_positive = (
            int(domain.row_counts[lorenz.incomes.searchsorted(0, side)]) for side in ("left", "right")
        )
        estimates = {
            name: estimate.within(*_range(name, negative > 0))
            for family in statistics.families
            for name, estimate in self.estimates(family).items()
        }
        top, bottom = (
            {
                name.removeprefix(side): estimates.pop(name)
                for name in list(estimates)
                if name.startswith(side)
            }
            for side in ("top ", "bottom ")
        )
        for fraction, share in top.items():
            # Then it says nothing of the tail that was missed.
            if float(fraction) * domain.rows < tuned.MIN_ROWS:
                top[fraction] = share.without_interval()
        entropy = normalized = None
        if statistics.entropy is not None:
            entropy, greatest = (
                self._entropy(statistics.entropy),
                attempt(partial(indexes.greatest_entropy, options.categories)),
            )
            normalized = (
                _without_gradient(greatest)
                if isinstance(greatest, Undefined)
                else entropy.times(1 / greatest)
            )
        curve = attempt(lambda: Curve.sampled("lorenz", PICTURE_SHARES, lorenz.shares_below(PICTURE_SHARES)))
        return Summary(
            rows=domain.rows,
            effective_units=self.effective_units,
            negative_values=negative,
            zero_values=not_positive - negative,
            top_shares=top,
            lorenz=bottom,
            corrected_gini=_corrected(domain, estimates["gini"]) if domain.rows <= _SMALL_SAMPLE else None,
            concentration_index=estimates.pop("concentration_index", None),
            entropy=entropy and entropy.within(0, math.inf),
            normalized_entropy=normalized and normalized.within(0, 1),
            lorenz_curve=curve if isinstance(curve, Curve) else None,
            **estimates,
        )

    def _intervals(self, statistics: Linearized) -> list[Estimate]:
        if self.units < 2:
            return list(map(Estimate.bare, statistics.values.tolist()))
        estimates = self._moments.variance_function(statistics, tuned.INEQUALITY).intervals(statistics.values)
        return [found if found.is_finite else Estimate.bare(found.value) for found in estimates]

    def _entropy(self, statistic: Linearized) -> Estimate:
        (entropy,) = self._intervals(statistic)
        if entropy.high is None or self._people < tuned.MIN_UNITS or self.domain.rows < tuned.MIN_ROWS:
            return entropy.without_interval()
        # A sample's entropy falls short by a chi-square over 2n (Miller 1955), which no derivative shows.
        df = next(iter(statistic.terms)).cells.groups - 1
        return replace(entropy, high=entropy.high + (df + Z * math.sqrt(2 * df) + 2) / self._people / 2)


def _without_gradient(measure: float | Undefined) -> Estimate:
    return Estimate.undefined(str(measure)) if isinstance(measure, Undefined) else Estimate.bare(measure)


@cache
def _range(name: str, has_negatives: bool) -> tuple[float, float]:
    """Return the values that a measure can take."""
    kind, _, fraction = name.partition(" ")
    # Negative values let a share fall below nothing, or rise above the whole.
    nothing, whole = (-math.inf, math.inf) if has_negatives else (0.0, 1.0)
    return {
        "mean": (nothing, math.inf),
        "gini": (0.0, whole),
        "hoover": (0.0, whole),
        "atkinson": (0.0, 1.0),
        "s80_s20": (1.0, math.inf),
        "top": (float(fraction or 0), whole),
        "bottom": (nothing, float(fraction or 0)),
        "concentration_index": (-whole, whole),
        **dict.fromkeys(["theil", "mean_log_deviation", "generalized_entropy", "palma"], (0.0, math.inf)),
    }.get(kind, (-math.inf, math.inf))


def _corrected(domain: Domain, gini: Estimate) -> dict[str, Estimate]:
    if gini.reason is not None:
        return {"sample": gini, "jackknife": gini}
    placement = domain.ranked.cells.placement
    squared_shares = float(placement.cell_sums("n", "n").sum() / domain.lorenz.tally.x[-1] ** 2)
    return {
        "sample": _without_gradient(attempt(lambda: gini.value * sample_correction(squared_shares))),
        "jackknife": _without_gradient(attempt(lambda: domain.lorenz.jackknife_gini(*placement.classes()))),
    }
