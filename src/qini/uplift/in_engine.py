"""An experiment whose rows stay in an engine, as rankings of its tallies' cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.cells import Cells
from qini.core.clusters import Clusters
from qini.core.tally import Order, Rows
from qini.data.columns import Column
from qini.data.engines.bins import Request, Tallied, tally
from qini.data.engines.cells import EngineCells, EngineClusters, EngineSampling, Source, View
from qini.data.engines.census import Census, in_unit
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.sums import Term, Terms, product
from qini.data.experiment import Experiment
from qini.uplift.balance import Lot, departures
from qini.uplift.views import Ranking, Views, reweighted


def take_census(census: Census) -> dict[str, Column]:
    terms = [term for arm in (0, 1) for term in _arm_terms(census, arm)]
    terms += [census.of_role("weight"), product(census.of_role("weight"), census.of_role("propensity"))]
    return census.take(census.all_of_role("score"), Terms("t", terms))


def _arm_terms(census: Census, arm: int) -> tuple[Term, Term]:
    """A row's weight and total in the mean of this arm, if it turns out to be in it."""
    weight, propensity = census.of_role("weight"), census.of_role("propensity")
    if propensity is not None:
        weight = product(weight, reweighted(0.5, arm, propensity))
    return weight, product(weight, census.of_role("outcome"))


class EngineViews(Views):
    """The same views, with expressions in place of arrays. `witnessed` is the experiment of the witnesses."""

    def __init__(self, census: Census, witnessed: Experiment, cuts: Array) -> None:
        self._census, self._witnessed, self._sample = census, witnessed, witnessed.sample
        self._is_treated = witnessed.rows.arm.view(bool)
        unit, treatment = witnessed.outcome_unit, self._sample.named("treatment")[0]
        value, mu0, mu1 = (in_unit(census.of_role(role), unit) for role in ("outcome", "mu0", "mu1"))
        weight = in_unit(census.of_role("weight"), witnessed.weight_unit)
        columns: Any = value, weight, nw.col("arm"), 2
        predictions: Any = None if mu0 is None else (mu0, mu1)
        propensity: Any = census.of_role("propensity")
        super().__init__(
            replace(witnessed, rows=Rows(*columns), predictions=predictions, propensity=propensity)
        )

        rows = census.rows(self._sample).with_columns(
            arm=census.marked(self._sample, treatment, self._is_treated)
        )
        scores = dict(enumerate(census.all_of_role("score")))
        self.terms = Terms("t", [term for view in self._views.values() for term in view.terms])
        for term in () if propensity is None else self.departures:
            self.terms.name(term)
        rows = rows.with_columns(treated=nw.col("arm").cast(nw.Int64))
        count = self._sample.count()
        request = Request(rows, count, scores, ["treated"], self.terms, self._views[id(self.curves)].weight)
        rows, self._tallied = tally(census.engine, census.rough, request, cuts)
        rows = rows.with_columns(nw.col(f"key{place}") * 2 + nw.col("treated") for place in scores)
        self.inquiry = Inquiry(census.engine, rows, count, census.of_role("cluster"))

    def ranking(self, place: int) -> Ranking:
        tallied = self._tallied[place]
        samplings = {key: self._sampling(place, view, key) for key, view in self._views.items()}
        low, high = tallied.bins.low[tallied.bin], tallied.bins.high[tallied.bin]
        order = Order.of(tallied.bin)
        curves, gains, effects = (
            samplings[id(rows)] for rows in (self.curves, self.gains, self.effects.rows)
        )
        lot = _Lot(gains.rows, self.experiment.propensity, len(self._tallied), self, tallied)
        return Ranking(
            low + (high - low) / 2, replace(order, key=low), curves, gains, effects, lot, high - low
        )

    def binning_error(self, place: int) -> tuple[int, float] | None:
        tallied, view = self._tallied[place], self._views[id(self.curves)]
        if not tallied.bins.is_mixed.any():
            return None
        arm, weight = tallied.cells["treated"], self.terms.read(tallied.cells, view.weight)
        arms = np.bincount(arm, weight)
        steps = (arms[1] / arms / arms.sum())[arm] ** 2 * self.terms.read(tallied.cells, view.squares[2])
        return len(tallied.bins.key), tallied.bins.order_error(np.bincount(tallied.bin, steps)) * self.unit

    @property
    def is_binary(self) -> bool:
        return self._witnessed.rows.is_binary

    @cached_property
    def arm_means(self) -> list[float]:
        arms = [(_arm_terms(self._census, arm), self._is_treated == arm) for arm in (0, 1)]
        sums = [[self._census.total(self._sample, term, rows) for term in terms] for terms, rows in arms]
        return [total / weight / self.unit for weight, total in sums]

    @property
    def clusters(self) -> Clusters | None:
        if not self.inquiry.has_clusters:
            return None
        weight = self._views[id(self.curves)].weight
        return EngineClusters.asking(
            self.inquiry, weight, self.terms.read(self._tallied[0].cells, weight).sum()
        )

    @property
    def arm_counts(self) -> list[int]:
        return [self._sample.count(self._is_treated == arm) for arm in (0, 1)]

    @cached_property
    def _one_chance(self) -> float | None:
        weight, given = self._census.of_role("weight"), self._witnessed.propensity
        if given is None:
            return self._census.total(self._sample, weight, self._is_treated) / self._census.total(
                self._sample, weight
            )
        return float(given[0]) if given.min() == given.max() else None

    @cached_property
    def _average_chance(self) -> float:
        weight = self._census.of_role("weight")
        chances = product(weight, self._census.of_role("propensity"))
        return self._census.total(self._sample, chances) / self._census.total(self._sample, weight)

    @cached_property
    def _views(self) -> dict[int, View]:
        """By the identity of the rows, which are often the same for all three."""
        views = {}
        for rows in (self.effects.rows, self.gains, self.curves):
            is_outcome = rows.value is self.experiment.rows.value
            centre = sum(self.arm_means) / 2 if is_outcome and not self.is_binary else 0.0
            views[id(rows)] = View(
                cast(Expr, rows.value), cast(Term, rows.weight), centre, is_outcome and self.is_binary
            )
        return views

    @cached_property
    def departures(self) -> tuple[Any, Any]:
        rows = self.experiment.rows
        return departures(rows.weight, rows.arm, self.experiment.propensity)

    def _sampling(self, place: int, view: View, identity: int) -> EngineSampling:
        cells = self._tallied[place].cells
        weight, total, _, *squares = (self.terms.read(cells, term) for term in view.terms)
        arms = self.effects.rows.arms if identity == id(self.effects.rows) else 2
        counts, arm = cells["count"].astype(np.int64), (cells["treated"] * (arms - 1)).astype(np.uint8)
        source = Source(self.inquiry, view, f"key{place}", cells["key"] * 2 + cells["treated"])
        # From one model's cells for all, so that rounding does not make several questions of one.
        mean = float(self.terms.read(self._tallied[0].cells, view.value).sum() / counts.sum())
        rows = Rows(total / weight, weight, arm, arms, counts)
        return EngineSampling(rows, self.clusters, source, np.array(squares), view.spread(self.inquiry, mean))


@dataclass(frozen=True)
class _Lot(Lot):
    views: EngineViews
    tallied: Tallied

    def _departures(self, cells: Cells) -> tuple[Array, Array]:
        sums = (self.views.terms.read(self.tallied.cells, term) for term in self.views.departures)
        excess, variance = (np.bincount(cells.index, own, cells.size) for own in sums)
        return excess, variance

    def _weight_powers(self) -> tuple[float, float]:
        weight = cast(Term, self.views.experiment.rows.weight)
        if weight is None:
            return 1.0, 1.0
        square = weight * weight
        return self.views.inquiry.total(square), self.views.inquiry.total(square * square)

    def _swings(self, cells: Cells) -> Array:
        assert isinstance(cells, EngineCells)
        return cells.pooled([self.views.departures[1].sqrt()])[..., 0]
