"""The backend for rows in memory: one sort for each key."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from qini.core.arrays import BLOCK, Floats, Ints, Mask, Numbers, blocks, dot
from qini.core.questions import Answers, Question
from qini.core.ranked import SLICES, Cells, Coarsening, Groups, Ranked, Ranking
from qini.core.sort import ends_of_ties, number_values
from qini.core.tally import Rows, SortOrder, Tally, rows_of, tally_in_order
from qini.data.backend import Backend, Formula
from qini.data.columns import Column
from qini.data.memory_sums import InMemory, MemoryAnswers, Units
from qini.data.sample import Sample


class Memory(Backend[Numbers]):
    def __init__(self, sample: Sample) -> None:
        self.sample, self.weight = sample, sample.weight

    def vector(self, column: Column, checked: Numbers) -> Numbers:
        return checked

    def labelled(self, column: Column, codes: Ints | Mask) -> Numbers:
        return codes

    def totals(self, formula: Formula, among: Mask | None = None) -> list[float]:
        columns, sums = dict[str, list[Numbers]](), []

        def numbers(role: str) -> list[Numbers]:
            if role not in columns:
                columns[role] = [column.numbers().values for column in self.sample.all(role)]
            return [column[block] for column in columns[role]]

        for block in blocks(self.sample.count(), 4 * BLOCK):  # The formula's columns are never held whole.
            weight = np.ones(block.stop - block.start) if among is None else among[block].astype(float)
            if self.weight is not None:
                weight *= self.weight[block]
            sums.append(
                [weight.sum(), *(dot(weight, term.astype(float, copy=False)) for term in formula(numbers))]
            )
        return list(map(math.fsum, zip(*sums, strict=True)))

    def has_two_clusters(self, among: Mask | None = None) -> bool:
        if among is None:
            return bool(self.units.sizes.sum() > 1)
        codes = self.clusters
        assert codes is not None
        return bool((among & (codes != codes[among.argmax()])).any())

    @property
    def clusters(self) -> Ints | None:
        """The code of each row's cluster. They do not depend on the order of the rows."""
        return self.units.of_rows

    @cached_property
    def units(self) -> Units:
        """Units that dropped rows leave empty stay in the design, as in R's survey package.

        How many units hold any rows varies from sample to sample, and that is part of the variance.
        """
        sample, drawn = self.sample, self.sample.as_drawn()
        strata, cluster = drawn.column("strata"), drawn.column("cluster")
        if strata is None and cluster is None:
            return Units(None, None, np.array([float(sample.count())]))
        kept = slice(None) if drawn is sample else drawn.row_numbers().searchsorted(sample.row_numbers())
        # Text and integers are numbered alike, so that they are pooled and dealt into folds alike.
        unit = None if cluster is None else cluster.as_integers().codes()
        if strata is None:
            assert unit is not None
            return Units(unit[kept], None, np.array([unit.max() + 1.0]))
        stratum = of_unit = strata.categories()[1]
        if unit is not None:
            count = int(unit.max()) + 1
            of_unit = np.empty(count, np.intp)
            of_unit[unit] = stratum
            # A cluster's name is its own only in a stratum.
            if not np.array_equal(of_unit.take(unit), stratum):
                pairs, unit = number_values(stratum * count + unit)
                of_unit = pairs // count
        is_met = np.bincount(stratum[kept], minlength=stratum.max() + 1) > 0
        sizes, renumbered = np.bincount(of_unit)[is_met].astype(float), (is_met.cumsum() - 1).clip(0)
        self._check_strata(sizes)
        if unit is None:
            return Units(None, renumbered.take(stratum[kept]), sizes)
        return Units(unit[kept], renumbered.take(of_unit), sizes)

    def tally(self, rankings: Sequence[Ranking[Numbers]]) -> Iterator[Ranked]:
        order = None
        for ranking in rankings:
            if ranking.key is None:
                order = SortOrder.of(-ranking.rows.y)
            elif order is None or order.key is not ranking.key:  # Several kinds of rows may share a sort.
                order = SortOrder.of(ranking.key)
                order = order.with_ties_within(ranking.tolerance) if ranking.tolerance else order
            if ranking.coarsening is not None:
                yield _coarsened(ranking.rows, order, ranking.coarsening)
            elif ranking.key is None or ranking.by is not None:
                yield _by_domain(ranking, order)
            else:
                tally = order.tally(ranking.rows)
                yield Ranked(tally, Cells(_in_row_order(ranking.rows, order, order.ends, tally.groups)))

    def _answer(self, questions: Iterable[Question], strata: Numbers | None) -> Answers:
        units = self.units
        if strata is not None:
            ones = np.count_nonzero(strata)
            units = Units(None, strata.view(np.uint8), np.array([len(strata) - ones, ones], float))
        return MemoryAnswers(units, self.sample.count(), self.is_experiment, questions)


def _in_row_order(rows: Rows[Numbers], order: SortOrder, ends: Mask | Ints, groups: int) -> InMemory:
    """`ends` marks the last place of each group, or else holds the number of rows up to each point."""
    numbers = np.arange(groups, dtype=np.min_scalar_type(rows.arms * groups))
    if groups < len(order.rows):
        counts = np.append(0, np.flatnonzero(ends) + 1) if ends.dtype == bool else ends
        numbers = np.repeat(numbers, np.diff(counts))
    cell = np.empty_like(numbers)
    cell[order.rows] = numbers
    if rows.arm is not None:
        cell += rows.arm * cell.dtype.type(groups)
    return InMemory(rows, groups, cell)


def _coarsened(rows: Rows[Numbers], order: SortOrder, coarsening: Coarsening) -> Ranked:
    """Take exact integrals in one pass, and keep only the points around each slice's end."""
    size, distinct = rows.size(), int(np.count_nonzero(order.ends))
    weight = size if rows.weight is None else float(rows.weight.sum())
    shares = np.append(np.arange(1, SLICES + 1) / SLICES, coarsening.exact_at)
    # Rounding leaves it open on which side of a group's end a share falls, so both sides are kept.
    marks = np.sort(np.outer([1 - 1e-11, 1 + 1e-11], shares * weight), axis=None)
    integrals: dict[str, Floats | float] = dict.fromkeys(coarsening.integrals, 0.0)
    tallied = rows_of(rows.y, rows.weight, rows.arm)
    points = [np.zeros((len(tallied.columns), rows.arms, 1))]
    counts: list[Ints] = [np.zeros(1, np.intp)]
    for piece, ends in order.blocks_with_ends(tallied):
        for name, integral in coarsening.integrals.items():
            integrals[name] = integrals[name] + integral(piece, ends)
        kept = np.full(piece.groups + 1, distinct <= 2 * SLICES)
        after = piece.x.searchsorted(marks[slice(*marks.searchsorted(piece.x[[0, -1]], side="right"))])
        kept[after] = kept[after - 1] = True
        kept[-1] |= ends[-1] == size
        kept[0] &= ends[0] > counts[-1][-1]  # It may have been kept as the last of the piece before.
        if len(chosen := np.flatnonzero(kept)):
            points.append(piece.sums[..., chosen])
            counts.append(ends[chosen])
    tally, row_counts = Tally(tallied.columns, np.concatenate(points, axis=2)), np.concatenate(counts)
    placement = _in_row_order(rows, order, row_counts, tally.groups)
    placement.note_sums(tally)
    if rows.owner is None and (others := rows.columns[2:]):  # These are quicker to sum in row order.
        by_cell = Tally.from_groups(others, np.array([placement.cell_sums(column) for column in others]))
        tally = Tally(rows.columns, np.concatenate([tally.sums, by_cell.sums]))
    key_sums = placement.shares_of_mean(order.key, weight) if coarsening.sums_keys else None
    groups = Groups(
        order.keys(row_counts[1:] - 1), order.keys(np.zeros(1, np.intp)), row_counts, distinct, key_sums
    )
    return Ranked(tally, Cells(placement), groups, integrals)


def _by_domain(ranking: Ranking[Numbers], order: SortOrder) -> Ranked:
    """The rows are put in order, so that reading a long gradient for them walks forwards through memory."""
    rows, is_by_outcome = ranking.rows.take(order.rows), ranking.key is None
    whole = _in_sorted_order(rows, order.rows, order.ends, None, is_by_outcome)
    if ranking.by is None:
        return whole
    codes = ranking.by.astype(np.min_scalar_type(ranking.by.max())).take(order.rows)
    places, starts = codes.argsort(kind="stable"), np.append(0, np.bincount(codes).cumsum()).tolist()
    rows, members = rows.take(places), order.rows.take(places)
    keys = rows.y if is_by_outcome else order.key.take(members)
    domains = [
        _in_sorted_order(rows.take(part), members[part], ends_of_ties(keys[part]), code, is_by_outcome)
        for code, part in enumerate(map(slice, starts, starts[1:]))
    ]
    return replace(whole, domains=domains)


def _in_sorted_order(
    rows: Rows[Numbers], members: Ints, ends: Mask, domain: int | None, is_by_outcome: bool
) -> Ranked:
    tally = tally_in_order(rows, ends)
    is_untied = tally.groups == len(ends)
    group = None if is_untied else ends.cumsum(dtype=np.min_scalar_type(len(ends))) - ends
    cells = Cells(InMemory(rows, tally.groups, group, members, domain))
    if not is_by_outcome:
        return Ranked(tally, cells)
    row_counts = range(len(ends) + 1) if is_untied else np.append(0, np.flatnonzero(ends) + 1)
    outcomes = rows.y if is_untied else rows.y[ends]
    return Ranked(tally, cells, Groups(outcomes, outcomes[:1], row_counts, tally.groups))
