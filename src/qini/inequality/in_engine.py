"""A survey whose rows stay in an engine.

Ranked by its own amounts, each cell of a tally counts as one row, at its mean. Ranked by another column,
as for a concentration index, it counts as a `Mixture`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, cast

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.results import Binned, Estimate
from qini.core.tally import Rows
from qini.data.columns import Column
from qini.data.engines.bins import Request, Tallied, tally
from qini.data.engines.census import Census, in_unit
from qini.data.engines.design import EngineDesign, units_drawn
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.layout import Layout, Piece
from qini.data.engines.mixture import Mixture
from qini.data.engines.sums import Term, Terms, product
from qini.data.records import Records
from qini.inequality.report import Report
from qini.inequality.survey import REST, Amounts, Portion, Survey, is_material

_Result = TypeVar("_Result")

# Where a tally alone cannot give the noise, the engine sums the measures of every pair of groups.
MOST_GROUPS_BY_DESIGN = 12


def take_census(census: Census) -> dict[str, Column]:
    return census.take([*_amounts(census), *census.all_of_role("rank_by")], Terms("t"))


def _amounts(census: Census) -> list[Expr]:
    """The values, then any sources and their rest."""
    values, sources = census.all_of_role("value"), census.all_of_role("source")
    return values + sources + ([values[0] - sum(sources[1:], sources[0])] if sources else [])


class EngineSurvey:
    def __init__(self, census: Census, records: Records, witnessed: Survey) -> None:
        """`witnessed` is the survey of the witnesses in `records`."""
        sample, self._witnessed = records.sample, witnessed
        frame, count, counts = census.rows(sample), sample.count(), {}
        for role in ("by", "category", "strata"):
            counts[role] = 1
            for own in sample.named(role):
                labels, codes = records.categories(own)
                frame, counts[role] = census.coded(frame, sample, own, codes, role), len(labels)
        self._keys = [role for role in ("by", "category") if sample.named(role)]
        self._categories = counts["category"]
        if counts["by"] > MOST_GROUPS_BY_DESIGN and any(
            map(sample.named, ("strata", "cluster", "source", "rank_by"))
        ):
            raise InputError(
                f"{sample.named('by')[0]} has {counts['by']:,} groups, and with strata, clusters, sources or "
                f"rank_by an engine takes {MOST_GROUPS_BY_DESIGN}. Merge them, or bring the rows into memory "
                "(--in-memory)."
            )
        values, amounts = list(witnessed.columns.values()), _amounts(census)
        self._sources, self._rank_place = list(witnessed.sources)[: len(sample.named("source"))], len(amounts)
        self._units = [own.unit for own in values] + [values[0].unit] * (len(amounts) - len(values))
        self._weight = weight = in_unit(census.of_role("weight"), records.weight_unit)
        scaled = [cast(Expr, in_unit(*own)) for own in zip(amounts, self._units, strict=True)]
        totals = [product(weight, amount) for amount in scaled]
        self._powers = [product(*[weight] * power) for power in (2, 3, 4)]
        self._mixtures = {
            place: Mixture.of(weight, scaled[place], ends) for place, ends in self._ends().items()
        }
        mixed = [term for own in self._mixtures.values() for term in (*own.terms, *own.squares)]
        self._terms = Terms("t", [weight, *totals, *self._powers, *mixed])

        columns = dict(enumerate([*amounts, *census.all_of_role("rank_by")]))
        request = Request(frame, count, columns, self._keys, self._terms, weight)
        frame, self._tallied = tally(census.engine, census.rough, request)
        self._means = [self._cell_means(place, total) for place, total in enumerate(totals)]
        if "category" in self._keys:
            frame = frame.with_columns(
                nw.col(f"key{place}") * self._categories + nw.col("category") for place in columns
            )
        cluster, stratum = census.of_role("cluster"), nw.col("strata") if sample.named("strata") else None
        self._inquiry = Inquiry(census.engine, frame, count, cluster, stratum, counts["strata"])
        has_design = cluster is not None or stratum is not None
        self._sizes = units_drawn(census, records) if has_design else np.array([count])

    def settle(self, measure: Callable[[Survey], _Result]) -> _Result:
        return self._inquiry.settle(lambda: measure(self._survey()))

    def binned(self, report: Report) -> dict[str, Binned]:
        """For each column, the figure that its bins can move by the most standard errors."""
        worst: dict[str, Binned] = {}
        for name, tallied, error, figure in self._errors(report):
            if tallied.bins.is_mixed.any():
                own = Binned.of(len(tallied.bins.key), error, figure)
                worst[name] = max(own, worst.get(name, own), key=Binned.severity)
        return worst

    def _errors(self, report: Report) -> Iterator[tuple[str, Tallied, float, Estimate]]:
        """The column whose bins move a figure, and how far they can."""
        settings, summaries = report.settings, report.columns or {report.settings.value: report}
        figures = [
            (name, own.gini, own.concentration_index, settings.rank_by, self._rank_place)
            for name, own in summaries.items()
        ]
        figures += [
            (name, own.gini, own.concentration, settings.value, 0)
            for name, own in (report.sources or {}).items()
        ]
        for place, (name, gini, concentration, ranker, by) in enumerate(figures):
            tallied, weight = self._tallied[place], self._read(place, self._weight)
            mean = abs(float(np.average(self._means[place], weights=weight)))
            if gini.reason is None:
                yield name, tallied, tallied.bins.lead_error() / self._units[place] / mean, gini
            if concentration is not None and concentration.reason is None:
                error = self._mixtures[place].lead_error(self._terms, self._tallied[by]) / mean
                yield str(ranker), self._tallied[by], error, concentration

    def _ends(self) -> dict[int, Array]:
        """The least and greatest of the amounts that are to be ranked by another column."""
        values = [own.rows.value for own in self._witnessed.columns.values()]
        sources = [self._witnessed.sources[name].amounts for name in self._sources]
        ends = [np.array([own.min(), own.max()]) for own in values + sources]
        if sources:
            ends.append(ends[0] - np.sum(ends[len(values) :], axis=0)[::-1])
        return dict(list(enumerate(ends))[len(values) if self._witnessed.rank_by is None else 0 :])

    def _survey(self) -> Survey:
        places = range(len(self._witnessed.columns))
        layout, rows, design = self._at_means(places)
        codes = {key: layout.of_rows(self._tallied[own].cells[key] for own in places) for key in self._keys}
        return Survey(
            design,
            self._columns(rows, map(layout.members, places)),
            self._witnessed.labels,
            codes.get("by"),
            codes.get("category"),
            sources=dict(self._portions()),
            ranked=None if self._witnessed.rank_by is None else self._ranked(places),
        )

    def _ranked(self, places: range) -> Survey:
        tallied, mixtures = self._tallied[self._rank_place], [self._mixtures[place] for place in places]
        pieces = [
            self._piece(self._rank_place, term, np.full(len(tallied.bin), end))
            for own in mixtures
            for term, end in zip(own.terms, own.ends, strict=True)
        ]
        layout = Layout(pieces)
        return Survey(
            self._design(layout),
            self._columns(layout.rows, (layout.members(place, 2) for place in places)),
            self._witnessed.labels,
            layout.of_rows([tallied.cells["by"]] * len(pieces)) if "by" in self._keys else None,
            None,
            layout.of_rows([tallied.bins.low[tallied.bin]] * len(pieces)),
        )

    def _portions(self) -> Iterator[tuple[str, Portion]]:
        has_rest = bool(self._sources) and is_material(self._means[-1], self._means[0])
        for place, name in enumerate(self._sources + [REST] * has_rest, start=len(self._witnessed.columns)):
            mixture = self._mixtures[place]
            mixed = Layout([self._piece(0, term, self._means[0]) for term in mixture.terms])
            amounts = mixed.of_rows(np.full(len(self._means[0]), end) for end in mixture.ends)
            yield name, Portion(amounts, (mixed.rows, self._design(mixed)), self._at_means([place])[1:])

    def _at_means(self, places: Sequence[int]) -> tuple[Layout, Rows, EngineDesign]:
        layout = Layout([self._piece(place, self._weight, self._means[place]) for place in places])
        count, *powers = (
            layout.of_rows(self._read(place, term) for place in places) for term in (None, *self._powers)
        )
        weight = np.asarray(layout.rows.weight)
        scaled = np.array([count, *(sums / weight**power for power, sums in enumerate(powers, start=2))])
        rows = replace(layout.rows, counts=count.astype(np.int64), alike=1 / scaled[1])
        return layout, rows, self._design(layout, scaled)

    def _design(self, layout: Layout, powers: Array | None = None) -> EngineDesign:
        sizes = self._inquiry.over_units(None) if self._sizes is None else self._sizes
        return EngineDesign(len(layout.rows), None, sizes, self._inquiry, layout.blocks, powers)

    def _columns(self, rows: Rows, members: Iterable[Array]) -> dict[str, Amounts]:
        return {
            name: Amounts(rows, own.unit, places)
            for (name, own), places in zip(self._witnessed.columns.items(), members, strict=True)
        }

    def _piece(self, place: int, term: Term, value: Array) -> Piece:
        cells = self._tallied[place].cells
        keys = cells["key"] * self._categories + cells.get("category", 0)
        return Piece(f"key{place}", term, keys, self._read(place, term), value, cells.get("by"))

    def _cell_means(self, place: int, total: Term) -> Array:
        cells, unit = self._tallied[place].cells, self._units[place]
        ends = (cells[end].astype(float) / unit for end in ("low_entry", "high_entry"))
        return np.clip(self._read(place, total) / self._read(place, self._weight), *ends)

    def _read(self, place: int, term: Term) -> Array:
        return self._terms.read(self._tallied[place].cells, term)
