"""Rankings whose rows stay in an engine. Each bin's rows count as a `Mixture` of two."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.results import Binned
from qini.core.tally import Rows
from qini.data.columns import Column
from qini.data.engines.bins import Request, tally
from qini.data.engines.census import Census, in_unit
from qini.data.engines.design import EngineDesign, units_drawn
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.layout import Layout, Piece
from qini.data.engines.mixture import Mixture
from qini.data.engines.sums import Terms
from qini.data.outcomes import nearly_tied
from qini.data.records import Records
from qini.data.sample import in_safe_units
from qini.ranking.formulas import per_premium
from qini.ranking.judge import Judge, Ranked
from qini.ranking.rankings import Rankings
from qini.ranking.report import Model


def take_census(census: Census, has_classes: bool) -> dict[str, Column]:
    return census.take(list(_ranked(census, has_classes).values()), Terms("t"))


def _ranked(census: Census, has_classes: bool) -> dict[tuple[str, int], Expr]:
    scores, premium = census.all_of_role("score"), census.of_role("premium")
    ranked = {("score", place): score for place, score in enumerate(scores)}
    if premium is not None:
        ranked |= {("relativity", place): score / premium for place, score in enumerate(scores)}
    return ranked if has_classes else ranked | {("outcome", 0): census.all_of_role("outcome")[0]}


class EngineRankings(Rankings):
    """`value` is the outcome of the witnesses in `records`."""

    def __init__(self, census: Census, records: Records, value: Array, has_classes: bool) -> None:
        sample, self._is_binary = records.sample, value.dtype == bool
        ranked = _ranked(census, has_classes)
        self._places = {name: place for place, name in enumerate(ranked)}
        if self._is_binary:
            ranked.pop(("outcome", 0), None)
        columns = {self._places[name]: column for name, column in ranked.items()}
        self._unit = 1.0 if self._is_binary else in_safe_units(sample.required("outcome").numbers())[1]
        outcome = in_unit(census.of_role("outcome"), self._unit)
        if has_classes:
            outcome = census.marked(sample, sample.named("outcome")[0], value)
        weight = in_unit(census.of_role("weight"), records.weight_unit)
        rows: Any = Rows(*cast(Any, (outcome, weight, None, 1)))
        ends = np.array([False, True]) if self._is_binary else np.array([value.min(), value.max()])
        self._mixtures = dict.fromkeys(("score", "outcome"), Mixture.of(weight, rows.value, ends))
        if (premiums := sample.column("premium")) is not None:
            prices, unit = in_safe_units(premiums.numbers())
            ratios = np.outer(ends, 1 / prices)
            priced: Any = per_premium(rows, cast(Array, in_unit(census.of_role("premium"), unit)))
            ends = np.array([ratios.min(), ratios.max()])
            self._mixtures["relativity"] = Mixture.of(priced.weight, priced.value, ends)

        plain = self._mixtures["score"]
        self._terms = Terms("t", [term for own in self._mixtures.values() for term in own.terms])
        for term in plain.squares:
            self._terms.name(term)
        frame, count = census.rows(sample), sample.count()
        request = Request(frame, count, columns, [], self._terms, weight)
        frame, self._tallied = tally(census.engine, census.rough, request)
        cluster = census.of_role("cluster")
        by_class = (outcome, 2) if self._is_binary and weight is None and cluster is None else (None, 1)
        self.inquiry = Inquiry(census.engine, frame, count, cluster, *by_class)
        self._sizes = units_drawn(census, records)
        self._names = list(ranked)
        pieces = [(name, piece) for name in ranked for piece in self._pieces(name)]
        self._layout = Layout([piece for _, piece in pieces])
        self._keys = self._layout.of_rows(self._tallied[self._places[name]].bins.low for name, _ in pieces)

    def outcome(self) -> Ranked:
        return self._of(("outcome", 0))

    def score(self, place: int) -> Ranked:
        return self._of(("score", place))

    def relativity(self, place: int) -> Ranked:
        ranked = self._of(("relativity", place))
        return replace(ranked, key=nearly_tied(ranked.key))

    def binned(self, judge: Judge, outcome: str, models: dict[str, Model]) -> Iterator[tuple[str, Binned]]:
        mixture = self._mixtures["score"]
        for place, (name, model) in enumerate(models.items()):
            tallied = self._tallied[place]
            if tallied.bins.is_mixed.any():
                error = mixture.lead_error(self._terms, tallied) / self._best_lead(judge, place)
                yield name, Binned.of(len(tallied.bins.key), error, model.gini)
        if not self._is_binary and (bins := self._tallied[self._places["outcome", 0]].bins).is_mixed.any():
            surest = min((model.gini for model in models.values()), key=lambda gini: gini.se or np.inf)
            error = bins.lead_error() / self._unit / judge.best_lead.value
            yield outcome, Binned.of(len(bins.key), error, surest)

    def _best_lead(self, judge: Judge, place: int) -> float:
        """On the tallies' scale. The judge's may be of two classes made equally heavy."""
        if not self._is_binary:
            return judge.best_lead.value
        cells = self._tallied[place].cells
        others, events = (
            float(self._terms.read(cells, term).sum()) for term in self._mixtures["score"].terms
        )
        return events * others / (events + others) ** 2

    def _pieces(self, name: tuple[str, int]) -> Iterator[Piece]:
        place, mixture = self._places[name], self._mixtures[name[0]]
        cells = self._tallied[place].cells
        for end, term in zip(mixture.ends, mixture.terms, strict=True):
            weight = self._terms.read(cells, term)
            yield Piece(f"key{place}", term, cells["key"], weight, np.full(len(weight), end))

    def _of(self, name: tuple[str, int]) -> Ranked:
        layout = self._layout
        units = self.inquiry.over_units(None).sum(keepdims=True) if self._sizes is None else self._sizes
        design = EngineDesign(len(layout.rows), None, units, self.inquiry, layout.blocks)
        own = layout.members(self._names.index(name), 2)
        return Ranked(self._keys[own], layout.rows.take(own), design.among_all(own))
