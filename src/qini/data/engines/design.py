"""A `Design` whose rows are a tally's cells, and that asks the engine for the noise of real units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.design import Design, Part
from qini.data.engines.census import Census
from qini.data.engines.inquiry import Inquiry
from qini.data.engines.sums import Term, as_number, or_one, product
from qini.data.records import Records

_MOST_APART = 2


@dataclass(frozen=True)
class Block:
    """Some of the design's rows. A real row gives `term` of their weight to the one that has its key."""

    rows: Array
    weight: Array
    key: str  # the column that holds it
    keys: Array  # all that it holds
    places: Array  # of these rows among them
    term: Term


@dataclass(frozen=True)
class EngineDesign(Design):
    inquiry: Inquiry
    blocks: Sequence[Block]
    # If each real row falls in just one row for each key: their count, and the sums of the second to
    # fourth powers of their parts of its weight. Noise under one key may then need no pass.
    powers: Array | None = None
    are_units_real: ClassVar = False

    def part(self, rows: Array | None = None) -> Part:
        return EnginePart(self, np.arange(self.rows) if rows is None else rows, None)

    def by_class(self, events: Array) -> Design:
        """The inquiry's strata are the two classes."""
        return replace(self, sizes=self.inquiry.over_units(None))

    def among_all(self, rows: Array) -> Part:
        """For influences of these rows, with totals that can be combined with those of any others."""
        return EnginePart(self, np.arange(self.rows), rows)


@dataclass(frozen=True)
class EnginePart(Part):
    design: EngineDesign

    @cached_property
    def count(self) -> int:
        if self.design.powers is not None and not self.design.inquiry.has_clusters:
            return int(self.design.powers[0, self.units].sum())
        if len(self.units) == self.design.rows:
            return int(self.design.inquiry.over_units(None).sum())
        weight = self._of_units(np.ones(len(self.units)))
        return int(self.design.inquiry.over_units(as_number(weight > 0)).sum())

    def _by_stratum(self, totals: Array) -> tuple[Any, Any, Any]:
        sizes = self.design.sizes
        if self._is_direct:
            return sizes, np.array([totals.sum()]), self.powers(totals)[:1]
        total = self._of_units(totals)
        sums, squares = map(self.design.inquiry.over_units, (total, total * total))
        return (sizes, sums, squares) if len(sizes) > 1 else (sizes, sums.sum(), squares.sum())

    def powers(self, totals: Array) -> Array:
        if self._is_direct:
            second, third, fourth = self._own_powers
            square = totals * totals
            return np.array([square @ second, (square * totals) @ third, (square * square) @ fourth])
        total = self._of_units(totals)
        twice = total * total
        return np.array(
            [self.design.inquiry.over_units(t).sum() for t in (twice, twice * total, twice * twice)]
        )

    @cached_property
    def _is_direct(self) -> bool:
        design = self.design
        if design.powers is None or design.inquiry.has_clusters or len(design.sizes) > 1:
            return False
        return len({block.key for block in design.blocks if self._is_unit[block.rows[0]]}) == 1

    @cached_property
    def _is_unit(self) -> Array:
        return np.bincount(self.units, minlength=self.design.rows) > 0

    @cached_property
    def _own_powers(self) -> Array:
        assert self.design.powers is not None
        return self.design.powers[1:, self.units]

    def _of_units(self, totals: Array) -> Expr:
        inquiry, by_row = self.design.inquiry, np.zeros(self.design.rows)
        by_row[self.units] = totals
        signs, terms = [], []
        for block in self.design.blocks:
            if by_row[block.rows].any():
                values = np.zeros(len(block.keys))
                values[block.places] = by_row[block.rows] / block.weight
                signs.append(float(np.sign(values[(values != 0).argmax()])))
                terms.append(
                    or_one(product(inquiry.look_up(block.key, block.keys, values * signs[-1]), block.term))
                )
        # Summed apart, a pair's blocks are those of its two members, and cost nothing more.
        if len(terms) > _MOST_APART:
            return inquiry.by_unit(_combined(signs, terms))
        return inquiry.once(_combined(signs, list(map(inquiry.by_unit, terms))))


def units_drawn(census: Census, records: Records) -> Array | None:
    """How many units each stratum has, with those that were emptied. None if no row has left the design.

    This takes a pass of its own, since the inquiry sees only the rows that count.
    """
    if records.drawn is records.sample:
        return None
    rows = census.rows(records.drawn)
    if names := records.sample.named("strata"):
        rows = census.coded(rows, records.sample, names[0], records.categories(names[0])[1], "strata")
    else:
        rows = rows.with_columns(strata=nw.lit(0, nw.Int64))
    if (cluster := census.of_role("cluster")) is not None:
        rows = rows.select("strata", cluster=cluster).drop_nulls().unique()
    table = census.engine.fetch(rows.drop_nulls("strata").group_by("strata").agg(units=nw.len()))
    return np.bincount(table["strata"].astype(np.intp), table["units"].astype(float))


def _combined(signs: list[float], terms: list[Expr]) -> Expr:
    return sum((term * sign for sign, term in zip(signs, terms, strict=True)), or_one(None) * 0.0)
