"""Sums over rows in an engine: each row's influence is its columns times a gradient that is joined to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial, reduce
from itertools import combinations
from operator import add
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Floats
from qini.core.corrections import OutcomeMoments
from qini.core.design import ONE_STRATUM, Design, UnitSizes, UnitSums
from qini.core.linearized import Linearized
from qini.core.questions import Answers, Crossed, Outcomes, Pairs, Pooled, Powers, Question, Sizes
from qini.core.ranked import Cells
from qini.core.tally import Rows
from qini.data.backend import product
from qini.data.lazy.query import Query
from qini.data.lazy.slots import InEngine
from qini.data.lazy.sums import as_number

_ZERO = nw.lit(0.0, nw.Float64)


class LazyAnswers(Answers):
    """Each question adds its terms to one query, and leaves a function that reads its answer."""

    def __init__(
        self, query: Query, questions: Iterable[Question], is_experiment: bool, units: Floats | None
    ) -> None:
        self._query, self._influences = query, cache(self._find_influences)
        self._means: dict[Rows[Expr], float] = {}
        self._readers = {question: cache(self._ask(question)) for question in dict.fromkeys(questions)}
        query.run()
        self.design = Design(
            query.sums["count"] if units is None else units, query.has_clusters, is_experiment
        )

    def _read(self, question: Question) -> Any:
        return self._readers[question]()

    powers = sizes = pairs = pooled = crossed = outcomes = _read

    def _ask(self, question: Question) -> Callable[[], Any]:
        match question:
            case Powers(family) if self._is_known_by_slot(family) and self._query.strata == 1:
                return partial(_powers_by_slot, family)
            case Powers(family):
                return self._ask_powers(self._totals(family))
            case Sizes(family):
                return (
                    partial(_sizes_by_slot, family)
                    if self._is_known_by_slot(family)
                    else self._ask_sizes(family)
                )
            case Pairs():
                return self._ask_pairs(question)
            case Pooled(cells, column):
                names = self._query.by_code(self._cell(cells), [product(_placement(cells).rows, [column])])
                return lambda: self._query.tallied(*names, cells.size)[0]
            case Crossed():
                return self._ask_crossed(question)
            case Outcomes():
                return self._ask_outcomes(question)

    def _is_known_by_slot(self, family: Linearized) -> bool:
        """Whether each unit is a row whose influence is its weight times a figure of its slot."""
        placements = [_placement(gradient.cells) for gradient in family.terms]
        is_even = all(
            placement.outcomes is not None and placement.slots is placements[0].slots
            for placement in placements
        )
        return is_even and not self._query.has_clusters

    def _find_influences(self, family: Linearized) -> list[Expr]:
        """Return each row's influence on each statistic."""
        parts: list[list[Expr]] = [[] for _ in range(len(family))]
        for placement, column, table in _by_slot(family):
            term = product(placement.rows, [column])
            for of_statistic, values in zip(parts, table, strict=True):
                if values.any():
                    found = self._query.look_up(placement.slots, placement.members, values, placement.domain)
                    of_statistic.append(found if term is None else found * term)
        return [reduce(add, terms) if terms else _ZERO for terms in parts]

    def _totals(self, family: Linearized) -> list[Expr]:
        return list(map(self._query.by_unit, self._influences(family)))

    def _ask_powers(
        self, totals: list[Expr], powers: Iterable[int] = (1, 2, 3, 4), by_row: bool = False
    ) -> Callable[[], UnitSums]:
        """`totals` are those of units, or else of rows. Powers that are not asked for come back as zero."""
        query = self._query
        terms = {power: [reduce(Expr.__mul__, [total] * power) for total in totals] for power in powers}
        names = {
            power: [query.over_units(query.by_unit(term) if by_row else term) for term in of_power]
            for power, of_power in terms.items()
        }

        def read() -> UnitSums:
            sums = np.zeros((4, query.strata, len(totals)))
            for power, of_power in names.items():
                sums[power - 1] = np.transpose([query.sums[name] for name in of_power])
            return UnitSums(np.arange(query.strata), sums[:2], sums[2:].sum(axis=1))

        return read

    def _ask_pairs(self, question: Pairs) -> Callable[[], list[UnitSums]]:
        if len(question.families) < 2:
            return list
        sides = map(self._influences if question.by_row else self._totals, question.families)
        powers = (2, 3, 4) if question.by_row else (1, 2) if question.is_for_variance else (1, 2, 3, 4)
        readers = [
            self._ask_powers(
                [a + b if question.sign > 0 else a - b for a, b in zip(*pair, strict=True)],
                powers,
                question.by_row,
            )
            for pair in combinations(sides, 2)
        ]
        return lambda: [read() for read in readers]

    def _ask_sizes(self, family: Linearized) -> Callable[[], UnitSizes]:
        query, sizes = self._query, [total.abs() for total in self._totals(family)]
        names = [list(map(query.over_units, (as_number(size > 0), size, size * size))) for size in sizes]
        greatest = list(map(query.greatest, sizes))

        def read() -> UnitSizes:
            count, absolute, squares = np.transpose(
                [[query.sums[name].sum() for name in row] for row in names]
            )
            return UnitSizes(
                count, absolute, squares, np.array([query.sums[name].max() for name in greatest])
            )

        return read

    def _ask_crossed(self, question: Crossed) -> Callable[[], Floats]:
        here, there, rows = question.here, question.there, _placement(question.here).rows
        assert rows is there.placement.rows
        terms = [product(rows, (a, b)) for a in question.columns_here for b in question.columns_there]
        names = self._query.by_code(self._cell(here) * there.size + self._cell(there), terms)

        def read() -> Floats:
            sums = self._query.tallied(*names, here.size * there.size)
            by_column = sums.reshape(len(question.columns_here), -1, here.size, there.size)
            return by_column.swapaxes(1, 2).reshape(len(question.columns_here) * here.size, -1)

        return read

    def _ask_outcomes(self, question: Outcomes) -> Callable[[], OutcomeMoments]:
        placement, query = question.placement, self._query
        assert isinstance(placement, InEngine)
        rows = placement.rows
        # The first key's sums serve all, or rounding would make several questions of one.
        mean = self._means.setdefault(rows, float(placement.read(rows.y).sum()) / query.count)
        if rows.is_binary:
            return lambda: OutcomeMoments.of_events(mean)
        deviation = rows.y - mean
        terms = deviation.abs(), deviation * deviation, deviation * deviation * deviation
        names = [query.over_units(query.by_unit(term)) for term in terms]
        return lambda: OutcomeMoments.of_deviations(mean, *(float(query.sums[name].sum()) for name in names))

    def _cell(self, cells: Cells) -> Expr:
        placement = _placement(cells)
        return self._query.look_up(
            placement.slots, placement.members, placement.cells_of(cells).astype(float)
        )


def _placement(cells: Cells) -> InEngine:
    assert isinstance(cells.placement, InEngine)
    return cells.placement


def _by_slot(family: Linearized) -> list[tuple[InEngine, str, Floats]]:
    """Return the derivatives by each column, as (statistic, member of the placement).

    Gradients on the same rows and key are added up, so that each statistic needs few columns in the join.
    """
    found: dict[tuple[object, str, str], list[tuple[InEngine, Floats]]] = defaultdict(list)
    for gradient, weights in family.terms.items():
        placement = _placement(gradient.cells)
        table = np.tensordot(weights, gradient.centred, 1).reshape(len(weights), len(gradient.columns), -1)
        by_column = dict(
            zip(gradient.columns, table[..., placement.cells_of(gradient.cells)].swapaxes(0, 1), strict=True)
        )
        if placement.outcomes is not None and "y" in by_column:
            by_column = {"n": by_column["n"] + by_column["y"] * placement.outcomes}
        for column, derivatives in by_column.items():
            found[placement.slots, column, repr(product(placement.rows, [column]))].append(
                (placement, derivatives)
            )
    return [
        (placement, column, table)
        for (_, column, _), parts in found.items()
        for placement, table in _added(parts)
    ]


def _added(parts: list[tuple[InEngine, Floats]]) -> list[tuple[InEngine, Floats]]:
    """Return their sum on all the rows if any is on those, and otherwise one for each domain."""
    whole = next((placement for placement, _ in parts if placement.domain is None), None)
    sums: dict[int | None, tuple[InEngine, Floats]] = {}
    for placement, derivatives in parts:
        holder = whole or placement
        if holder.domain not in sums:
            sums[holder.domain] = holder, np.zeros((len(derivatives), len(holder.members)))
        sums[holder.domain][1][
            :, slice(None) if placement.domain == holder.domain else placement.members
        ] += derivatives
    return list(sums.values())


def _with_weights(family: Linearized) -> tuple[Floats, Floats]:
    """Return the influence of a unit of weight in each slot, and the slots' sums of weights to each power."""
    parts = _by_slot(family)
    weights = [
        [placement.read(product(placement.rows, "n" * power)) for power in range(5)]
        for placement, _, _ in parts
    ]
    return np.hstack([table for _, _, table in parts]), np.hstack(weights)


def _powers_by_slot(family: Linearized) -> UnitSums:
    table, weights = _with_weights(family)
    squares = table * table
    powers = table, squares, squares * table, squares * squares
    sums = np.array(list(map(np.matmul, powers, weights[1:])))
    return UnitSums(ONE_STRATUM, sums[:2, None], sums[2:])


def _sizes_by_slot(family: Linearized) -> UnitSizes:
    """The greatest is a bound here, which is close unless a slot has many rows."""
    table, weights = _with_weights(family)
    sizes = np.abs(table)
    greatest = (sizes * weights[4] ** 0.25).max(axis=1)
    return UnitSizes((sizes > 0) @ weights[0], sizes @ weights[1], sizes**2 @ weights[2], greatest)
