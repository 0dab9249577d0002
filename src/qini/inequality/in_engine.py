"""A survey whose rows stay in an engine. Each cell of a tally counts as one row, at its mean."""

from collections.abc import Callable
from typing import TypeVar

import narwhals as nw
import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.results import Binned
from qini.core.tally import Rows
from qini.data.columns import Column
from qini.data.engines.bins import Request, tally
from qini.data.engines.census import Census, in_unit
from qini.data.engines.design import Block, EngineDesign
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.sums import Terms, as_number, product
from qini.data.records import Records
from qini.inequality.report import Summary
from qini.inequality.survey import Amounts, Survey

_Result = TypeVar("_Result")

# With strata or clusters, the engine sums every measure of every pair of groups.
MOST_GROUPS_BY_DESIGN = 12


def take_census(census: Census) -> dict[str, Column]:
    return census.take(census.all_of_role("value"), Terms("t"))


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
        cluster, stratum = census.of_role("cluster"), nw.col("strata") if sample.named("strata") else None
        if (cluster is not None or stratum is not None) and counts["by"] > MOST_GROUPS_BY_DESIGN:
            raise InputError(
                f"{sample.named('by')[0]} has {counts['by']:,} groups, and with strata or clusters an engine "
                f"takes {MOST_GROUPS_BY_DESIGN}. Merge them, or bring the rows into memory (--in-memory)."
            )
        columns, units = (
            dict(enumerate(census.all_of_role("value"))),
            [own.unit for own in witnessed.columns.values()],
        )
        weight = in_unit(census.of_role("weight"), records.weight_unit)
        totals = [product(weight, in_unit(column, units[place])) for place, column in columns.items()]
        powers = [product(*[weight] * power) for power in (2, 3, 4)]
        terms = Terms("t", [weight, *totals, *powers])
        request = Request(frame, count, columns, self._keys, terms, weight)
        binning, self._tallied = tally(census.engine, census.rough, request, np.empty(0))

        self._blocks: list[Block] = []
        self._members: list[Array] = []
        parts = []
        for place, tallied in self._tallied.items():
            cells, name, start = tallied.cells, f"key{place}", sum(map(len, self._members))
            frame = binning.keyed(frame, columns[place], place, name)
            if "category" in cells:
                frame = frame.with_columns(nw.col(name) * counts["category"] + nw.col("category"))
            keys, among = np.unique(
                cells["key"] * counts["category"] + cells.get("category", 0), return_inverse=True
            )
            sizes, group = terms.read(cells, weight), cells.get("by", np.zeros(len(among), np.intp))
            order = np.argsort(group, kind="stable")
            for code, rows in enumerate(np.split(order, np.flatnonzero(np.diff(group[order])) + 1)):
                term = product(weight, as_number(nw.col("by") == code) if "by" in cells else None)
                self._blocks.append(Block(start + rows, sizes[rows], name, keys, among[rows], term))
            self._members.append(start + np.arange(len(among)))
            ends = (cells[end].astype(float) / units[place] for end in ("low_entry", "high_entry"))
            value = np.clip(terms.read(cells, totals[place]) / sizes, *ends)
            scaled = [terms.read(cells, term) / sizes**power for power, term in enumerate(powers, start=2)]
            parts.append([value, sizes, cells["count"].astype(float), *scaled])
        value, sizes, *rest = np.hstack(parts)
        self._rows = Rows(value, sizes, np.zeros(len(value), np.uint8), 1, rest[0].astype(np.int64))
        self._powers = np.array(rest)
        self._inquiry = Inquiry(census.engine, frame, count, cluster, stratum, counts["strata"])
        self._units = None if cluster is not None or stratum is not None else np.array([count])

    def settle(self, measure: Callable[[Survey], _Result]) -> _Result:
        return self._inquiry.settle(lambda: measure(self._survey()))

    def binned(self, summaries: dict[str, Summary]) -> dict[str, Binned]:
        return {
            name: Binned.of(len(own.bins.key), own.bins.lead_error() / summary.mean.value, summary.gini)
            for (name, summary), own in zip(summaries.items(), self._tallied.values(), strict=True)
            if own.bins.is_mixed.any() and summary.gini.reason is None
        }

    def _survey(self) -> Survey:
        units = self._inquiry.over_units(None) if self._units is None else self._units
        design = EngineDesign(len(self._rows), None, units, self._inquiry, self._blocks, self._powers)
        codes = {
            key: np.concatenate([own.cells[key] for own in self._tallied.values()]) for key in self._keys
        }
        columns = {
            name: Amounts(self._rows, own.unit, members)
            for (name, own), members in zip(self._witnessed.columns.items(), self._members, strict=True)
        }
        return Survey(design, columns, self._witnessed.labels, codes.get("by"), codes.get("category"))
