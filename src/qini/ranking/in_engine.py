"""Rankings whose rows stay in an engine.

A row's influence is linear in its outcome. So each row counts as a mixture of two in its bin, one at the
least outcome and one at the greatest, and a bin's rows add up to just those two.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.results import Binned
from qini.core.tally import Rows
from qini.data.columns import Column
from qini.data.engines.bins import Request, tally
from qini.data.engines.census import Census, in_unit
from qini.data.engines.design import Block, EngineDesign
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.sums import Term, Terms, product
from qini.data.outcomes import nearly_tied
from qini.data.records import Records
from qini.data.sample import in_safe_units
from qini.ranking.formulas import per_premium
from qini.ranking.judge import Judge, Ranked
from qini.ranking.rankings import Rankings
from qini.ranking.report import Model

_CUTS = np.empty(0)


def take_census(census: Census, has_classes: bool) -> dict[str, Column]:
    return census.take(list(_ranked(census, has_classes).values()), Terms("t"))


def _ranked(census: Census, has_classes: bool) -> dict[tuple[str, int], Expr]:
    scores, premium = census.all_of_role("score"), census.of_role("premium")
    ranked = {("score", place): score for place, score in enumerate(scores)}
    if premium is not None:
        ranked |= {("relativity", place): score / premium for place, score in enumerate(scores)}
    return ranked if has_classes else ranked | {("outcome", 0): census.all_of_role("outcome")[0]}


@dataclass(frozen=True)
class _Mixture:
    ends: Array
    terms: tuple[Term, Term]  # a row's weight at each end
    squares: tuple[Term, Term, Term]  # of the two, and their product

    @classmethod
    def of(cls, rows: Rows, ends: Array) -> "_Mixture":
        weight, value = cast(Term, rows.weight), cast(Expr, rows.value)
        least, most = map(float, ends)
        upper = value if (least, most) == (0, 1) else (value - least) / ((most - least) or 1.0)
        terms = product(weight, 1 - upper), product(weight, upper)
        return cls(ends, terms, (product(terms[0], terms[0]), product(*terms), product(terms[1], terms[1])))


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
        self._mixtures = dict.fromkeys(("score", "outcome"), _Mixture.of(rows, ends))
        if (premiums := sample.column("premium")) is not None:
            prices, unit = in_safe_units(premiums.numbers())
            ratios = np.outer(ends, 1 / prices)
            priced = per_premium(rows, cast(Array, in_unit(census.of_role("premium"), unit)))
            self._mixtures["relativity"] = _Mixture.of(priced, np.array([ratios.min(), ratios.max()]))

        plain = self._mixtures["score"]
        self._terms = Terms("t", [term for own in self._mixtures.values() for term in own.terms])
        for term in plain.squares:
            self._terms.name(term)
        frame, count = census.rows(sample), sample.count()
        request = Request(frame, count, columns, [], self._terms, weight)
        binning, self._tallied = tally(census.engine, census.rough, request, _CUTS)
        for place, column in columns.items():
            frame = binning.keyed(frame, column, place, f"key{place}")
        cluster = census.of_role("cluster")
        by_class = (outcome, 2) if self._is_binary and weight is None and cluster is None else (None, 1)
        self.inquiry = Inquiry(census.engine, frame, count, cluster, *by_class)
        self._blocks: list[Block] = []
        self._lined_up = {name: self._line_up(name) for name in ranked}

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
                low, high, lows, both, highs = (
                    self._terms.read(tallied.cells, term) for term in (*mixture.terms, *mixture.squares)
                )
                # A row's step is its weight times its outcome's distance from the mean in its bin.
                steps = (lows * high**2 - 2 * both * low * high + highs * low**2).clip(0) / (low + high) ** 2
                whole, rate = (low + high).sum(), high.sum() / (low + high).sum()
                best = rate * (1 - rate) if self._is_binary else judge.best_lead.value / np.ptp(mixture.ends)
                error = 2 * tallied.bins.order_error(steps / whole**2) / float(best)
                yield name, Binned.of(len(low), error, model.gini)
        if not self._is_binary and (bins := self._tallied[self._places["outcome", 0]].bins).is_mixed.any():
            surest = min((model.gini for model in models.values()), key=lambda gini: gini.se or np.inf)
            error = bins.lead_error() / self._unit / judge.best_lead.value
            yield outcome, Binned.of(len(bins.key), error, surest)

    def _line_up(self, name: tuple[str, int]) -> tuple[Array, Rows, Array]:
        """Keys, rows, and their places in the design."""
        place, mixture = self._places[name], self._mixtures[name[0]]
        tallied, parts = self._tallied[place], []
        for end, term in zip(mixture.ends, mixture.terms, strict=True):
            weight, start = self._terms.read(tallied.cells, term), sum(len(own.rows) for own in self._blocks)
            met = np.flatnonzero(weight > 0)
            rows = start + np.arange(len(met))
            self._blocks.append(Block(rows, weight[met], f"key{place}", tallied.bins.key, met, term))
            parts.append((tallied.bins.low[met], np.full(len(met), end), weight[met], rows))
        key, value, weight, rows = map(np.concatenate, zip(*parts, strict=True))
        return key, Rows(value, weight, np.zeros(len(key), np.uint8), arms=1), rows

    def _of(self, name: tuple[str, int]) -> Ranked:
        key, rows, places = self._lined_up[name]
        units, size = (
            self.inquiry.over_units(None).sum(keepdims=True),
            sum(len(own.rows) for own in self._blocks),
        )
        return Ranked(
            key, rows, EngineDesign(size, None, units, self.inquiry, self._blocks).among_all(places)
        )
