"""Sums over rows in memory: each row's influence is its columns times the gradient at its cell."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import combinations, starmap
from itertools import product as pairs_of
from operator import add
from typing import Any, TypeVar

import numpy as np

from qini.core.arrays import BLOCK, Floats, Ints, Mask, Numbers, blocks, combination
from qini.core.corrections import OutcomeMoments
from qini.core.design import MAX_POOLS, ONE_STRATUM, Design, Strata, UnitSizes, UnitSums
from qini.core.linearized import Gradient, Linearized
from qini.core.questions import Answers, Crossed, Outcomes, Pairs, Pooled, Powers, Question, Sizes
from qini.core.ranked import Cells, Placement
from qini.core.sort import number_values
from qini.core.tally import Rows, Tally
from qini.data.backend import monomial, product

_IN_CACHE = 8 * BLOCK  # The number of influences that are worked on at once.
_MIN_BLOCK = 1024
_FEW_STRATA = 2  # It is quicker to part the units of so few than to count each into its own.
_EACH_STRATUM = list(np.arange(_FEW_STRATA)[:, None])
_LONG_BLOCK = 4 * BLOCK  # Counting into many cells costs something for each block.

_Key = TypeVar("_Key")
_Answer = TypeVar("_Answer")
Terms = list[tuple[Gradient, Floats]]


class InMemory(Placement):
    """Its *entries* are the sample's rows in their own order, unless `members` holds the row of each."""

    rows: Rows[Numbers]

    def __init__(
        self,
        rows: Rows[Numbers],
        groups: int,
        cell: Ints | None,
        members: Ints | None = None,
        domain: int | None = None,
    ) -> None:
        """`cell` is each entry's arm times `groups`, plus its group. None means a group for each entry."""
        self.rows, self.groups, self.members, self.domain, self._cell = rows, groups, members, domain, cell
        self._sums: dict[tuple[int, tuple[str, ...]], Floats] = {}

    def note_sums(self, tally: Tally) -> None:
        """Without weights, a tally already holds the sums of some products."""
        if self.rows.weight is None:
            for column in ("n", "y") if self.rows.is_binary else ("n",):
                self._sums[monomial(self.rows, [column])] = np.diff(tally.by_arm(column))

    def cell_sums(self, *columns: str) -> Floats:
        key = monomial(self.rows, columns)
        if key not in self._sums:
            self._sums[key] = self._summed(lambda block: product(self.rows.take(block), columns))
        return self._sums[key]

    def classes(self) -> tuple[Ints, Floats, Floats]:
        ones, weight = np.ones(self.rows.size()), self.rows.weight
        return (
            np.arange(len(ones)) if self._cell is None else self._cell,
            ones if weight is None else weight,
            ones,
        )

    def by_row(self, table: Floats) -> tuple[Cells, Floats] | None:
        """A report holds one for each model, and reads each twice, so this saves time too."""
        rows = self.rows
        if self._cell is None or self.members is not None or rows.arm is not None or table.size < rows.size():
            return None
        gradient, unweighted = Gradient(Cells(self), rows.columns, table[None]), replace(rows, weight=None)
        entries, figures = InMemory(unweighted, self.groups, self._cell), np.empty((1, 1, rows.size()))
        for block in blocks(rows.size()):
            figures[0, :, block] = _influences(entries, [gradient], block)
        return Cells(InMemory(rows, rows.size(), None)), figures

    def shares_of_mean(self, values: Numbers, whole: float) -> Floats:
        """Return each group's part of the mean of any values, which may be too large to add up first."""
        weight = self.rows.weight
        terms = self._summed(
            lambda block: values[block] * (np.float64(1 if weight is None else weight[block]) / whole)
        )
        return terms.sum(axis=0)

    def cells_in_order(self, cells: Cells) -> Ints:
        """Return `cells_of` every entry, for entries that do not each have a group of their own."""
        return np.concatenate([self.cells_of(cells, block) for block in blocks(self.rows.size())])

    def cells_of(self, cells: Cells, entries: slice | Ints) -> Ints | slice:
        """Return the place of each entry among these cells, whose axes of arm and group are flattened."""
        cell = entries if self._cell is None else self._cell[entries]
        if cells.points is None:
            return cell
        merged = cells.merged_group
        merged = merged if self.rows.arm is None else np.concatenate([merged, merged + cells.groups])
        return merged[cell] if isinstance(cell, slice) else merged.take(cell)

    @cached_property
    def layers(self) -> list[Ints]:
        """Each layer holds at most one entry of each owner, or else -1. Together they hold all entries."""
        owner, left = self.rows.owner, np.arange(self.rows.size(), dtype=np.int32)
        if owner is None:
            return [left]
        layers: list[Ints] = []
        while len(left):
            owners, layer = owner.row_of_entry.take(left), np.full(owner.rows.size(), -1, np.int32)
            layer[owners] = left
            layers.append(layer)
            left = left[layer.take(owners) != left]
        return layers

    def _summed(self, terms_of: Callable[[slice], Floats | None]) -> Floats:
        size = self.rows.arms * self.groups
        if self._cell is None:
            terms = terms_of(slice(None))
            return np.ones((1, size)) if terms is None else terms[None]
        sums = np.zeros(size)
        for block in blocks(self.rows.size(), max(_LONG_BLOCK, size)):
            sums += np.bincount(self._cell[block], terms_of(block), size)
        return sums.reshape(self.rows.arms, self.groups)


@dataclass(frozen=True)
class Units:
    of_rows: Ints | None  # The cluster of each row, or None if the rows are the units.
    stratum: Ints | None  # The stratum of each unit, or None if there is just one.
    sizes: Floats  # The number of units in each stratum, with any that hold no row.

    def by_stratum(self, units: Ints | slice, totals: Floats) -> Iterator[tuple[Floats, Strata]]:
        """Yield the totals of these units, which are along the last axis, in parts with their strata."""
        if self.stratum is None:
            yield totals, (ONE_STRATUM, None)
        elif len(self.sizes) == _FEW_STRATA and totals.size < BLOCK:
            yield totals, (np.arange(_FEW_STRATA), self.stratum[units])
        elif len(self.sizes) > _FEW_STRATA:
            yield totals, number_values(self.stratum[units])
        else:
            for stratum in range(len(self.sizes)):
                yield totals.compress(self.stratum[units] == stratum, axis=-1), (_EACH_STRATUM[stratum], None)

    def sums(self, units: Ints | slice, totals: Floats) -> UnitSums:
        return reduce(add, starmap(UnitSums.of, self.by_stratum(units, totals)))


@dataclass(frozen=True)
class _Totals:
    """A family's influences, summed within some units. It has none on the others."""

    units: Ints | None  # None means all, in their order.
    weights: Floats  # The family is this combination of the statistics in `parts`.
    parts: list[Floats]  # Each is (statistic, unit).

    def of(self, block: slice) -> Floats:
        parts = [part[:, block] for part in self.parts]
        return combination(self.weights, parts[0] if len(parts) == 1 else np.concatenate(parts))


def _once(method: Callable[["MemoryAnswers", _Key], _Answer]) -> Callable[["MemoryAnswers", _Key], _Answer]:
    """Keep a method's results. `cache` of a bound method is a cycle, which would keep long arrays alive."""

    def remembered(self: "MemoryAnswers", key: _Key) -> _Answer:
        if (method, key) not in self.known:
            self.known[method, key] = method(self, key)
        answer: _Answer = self.known[method, key]
        return answer

    return remembered


class MemoryAnswers(Answers):
    """Each answer is worked out when it is first read, since one that is never read costs nothing here."""

    def __init__(self, units: Units, rows: int, is_experiment: bool, questions: Iterable[Question]) -> None:
        self._units, self._rows = units, rows
        self._count = rows if units.of_rows is None else int(units.of_rows.max()) + 1
        self.design = Design(units.sizes, units.of_rows is not None, is_experiment)
        # Summing a gradient by cluster is slow, so its totals are kept for as long as they will be used.
        self._uses = Counter(_gradients(questions) if self.design.has_clusters else ())
        self._kept: dict[Gradient, Floats] = {}
        self.known: dict[tuple[object, object], Any] = {}

    def powers(self, question: Powers) -> UnitSums:
        return self._sum_powers(question.family)

    def sizes(self, question: Sizes) -> UnitSizes:
        return self._sum_sizes(question.family)

    def outcomes(self, question: Outcomes) -> OutcomeMoments:
        rows = question.placement.rows
        return self._outcome_moments(rows if rows.owner is None else rows.owner.rows)

    def pairs(self, question: Pairs) -> list[UnitSums]:
        families, combine = question.families, np.add if question.sign > 0 else np.subtract
        placements = [placement for family in families for placement in _by_placement(family)]
        if any(placement.domain is not None for placement in placements):
            assert question.sign < 0, "Domains are only ever subtracted."
            assert not question.by_row
            return self._pairs_of_domains(families)
        size = self._block_size(len(families) * len(families[0])) * min(len(self._units.sizes), _FEW_STRATA)
        walks = [self._walk(family, size, by_row=question.by_row, in_order=True) for family in families]
        units = Units(None, None, self._units.sizes) if question.by_row else self._units
        # Sums in the same strata are quicker to add, so parts are kept apart.
        sums: dict[int, list[UnitSums]] = {}
        for steps in zip(*walks, strict=True):
            parts = units.by_stratum(steps[0][0], np.array([step[1] for step in steps]))
            for part, (totals, strata) in enumerate(parts):
                gaps = (combine(first, totals[place + 1 :]) for place, first in enumerate(totals[:-1]))
                more = [
                    UnitSums.of(
                        gap.reshape(len(gap) * gap.shape[1], gap.shape[2]),
                        strata,
                        higher=not question.is_for_variance,
                    )
                    for gap in gaps
                ]
                sums[part] = list(map(add, sums[part], more)) if part in sums else more
        return [reduce(add, of_parts) for of_parts in zip(*sums.values(), strict=True)]

    def crossed(self, question: Crossed) -> Floats:
        here, there = question.here, question.there
        rows = _placement(here).rows
        if rows is not there.placement.rows or rows.owner is not None:
            return self._crossed_by_owner(question)
        width, size = there.size, here.size * there.size
        pair = self._row_cells(here) * np.min_scalar_type(2 * size).type(width) + self._row_cells(there)
        pairs = {
            monomial(rows, pair): pair for pair in pairs_of(question.columns_here, question.columns_there)
        }
        sums = dict.fromkeys(pairs, np.zeros(size))
        for block in blocks(len(pair), _LONG_BLOCK):
            if rows.weight is None and rows.is_binary:  # One count then gives both sums.
                zeros, ones = np.bincount(2 * pair[block] + rows.y[block], None, 2 * size).reshape(size, 2).T
                sums = {key: sums[key] + (ones if key[1] else zeros + ones) for key in pairs}
            else:
                cell, part = pair[block].astype(np.intp), rows.take(block)
                sums = {key: sums[key] + np.bincount(cell, product(part, pairs[key]), size) for key in pairs}
        return np.block(
            [
                [sums[monomial(rows, (a, b))].reshape(-1, width) for b in question.columns_there]
                for a in question.columns_here
            ]
        )

    @_once
    def _sum_powers(self, family: Linearized) -> UnitSums:
        steps = self._walk(family, self._block_size(len(family)))
        return reduce(add, starmap(self._units.sums, steps))

    @_once
    def _sum_sizes(self, family: Linearized) -> UnitSizes:
        return reduce(add, (UnitSizes.of(totals) for _, totals in self._walk(family, BLOCK)))

    def pooled(self, question: Pooled) -> Floats:
        return self._sum_pooled(question)

    @_once
    def _sum_pooled(self, question: Pooled) -> Floats:
        placement, pools = _placement(question.cells), min(self._count, MAX_POOLS)
        rows, size = placement.rows, question.cells.size
        sums = np.zeros(pools * size)
        for block in blocks(rows.size()):
            pool = self._pool[block if rows.owner is None else rows.owner.row_of_entry[block]]
            terms = product(rows.take(block), [question.column])
            place = pool * np.intp(size) + self._row_cells(question.cells)[block]
            np.add.at(sums, place, 1.0 if terms is None else terms.astype(float, copy=False))
        return sums.reshape(pools, size)

    @_once
    def _row_cells(self, cells: Cells) -> Ints:
        return _placement(cells).cells_in_order(cells)

    @_once
    def _crossed_by_owner(self, question: Crossed) -> Floats:
        """Pair each entry here with each entry there that has the same owner."""
        sides = [
            (_placement(cells), self._row_cells(cells), columns)
            for cells, columns in (
                (question.here, question.columns_here),
                (question.there, question.columns_there),
            )
        ]
        height, width = question.here.size, question.there.size
        sums = np.zeros((len(question.columns_here), height, len(question.columns_there), width))
        for block in blocks(len(sides[0][0].layers[0]), _LONG_BLOCK):
            here, there = ([_entries(*side, layer[block]) for layer in side[0].layers] for side in sides)
            for (has_a, cell_a, terms_a), (has_b, cell_b, terms_b) in pairs_of(here, there):
                both = np.flatnonzero(has_a & has_b)
                pair = cell_a.take(both) * np.intp(width) + cell_b.take(both)
                for (i, a), (j, b) in pairs_of(
                    enumerate(terms_a.take(both, 1)), enumerate(terms_b.take(both, 1))
                ):
                    sums[i, :, j] += np.bincount(pair, a * b, height * width).reshape(height, width)
        return sums.reshape(len(question.columns_here) * height, -1)

    @_once
    def _outcome_moments(self, rows: Rows[Numbers]) -> OutcomeMoments:
        if rows.is_binary:
            return OutcomeMoments.of_events(int(np.count_nonzero(rows.y)) / rows.size())
        mean, sums = float(rows.y.mean()), np.zeros(3)
        for block in blocks(rows.size(), BLOCK // 2):
            deviation = rows.y[block] - mean
            sums += np.abs(deviation).sum(), deviation @ deviation, (deviation * deviation) @ deviation
        return OutcomeMoments.of_deviations(mean, *sums.tolist())

    @cached_property
    def _pool(self) -> Ints:
        """The pooled cluster of each row."""
        assert self._units.of_rows is not None
        if self._count <= MAX_POOLS:
            return self._units.of_rows
        return np.random.default_rng(0).integers(MAX_POOLS, size=self._count, dtype=np.uint16)[
            self._units.of_rows
        ]

    def _block_size(self, statistics: int) -> int:
        return max(min(_IN_CACHE // statistics, BLOCK), _MIN_BLOCK, len(self._units.sizes))

    def _walk(
        self, family: Linearized, size: int, *, by_row: bool = False, in_order: bool = False
    ) -> Iterator[tuple[Ints | slice, Floats]]:
        """Yield blocks of units, with the family's totals in them. `in_order` asks for all, in order."""
        terms = _by_placement(family)
        first, are_unsorted = next(iter(terms)), all(placement.members is None for placement in terms)
        if (by_row or not self.design.has_clusters) and (are_unsorted or (len(terms) == 1 and not in_order)):
            # Each row is a unit, so no more than a block of influences need ever exist.
            for block in blocks(first.rows.size(), size):
                parts = (_combined(placement, members, block) for placement, members in terms.items())
                yield block if first.members is None else first.members[block], reduce(add, parts)
            return
        found = self._totals(family, in_order)
        for block in blocks(found.parts[0].shape[1], size):
            yield block if found.units is None else found.units[block], found.of(block)

    def _totals(self, family: Linearized, in_order: bool = False) -> _Totals:
        terms = _by_placement(family)
        first = next(iter(terms))
        if len(terms) == 1 and (self._part(first)[0] is None or not in_order):
            return self._totals_of(first, terms[first])
        whole = np.zeros((len(family), self._count))
        for placement, members in terms.items():
            units = self._part(placement)[0]
            of_block: Callable[[slice], Floats] = partial(_combined, placement, members)
            if self.design.has_clusters:
                of_block = self._totals_of(placement, members).of
            for block in blocks(self._count if units is None else len(units)):
                for row, part in zip(whole, of_block(block), strict=True):
                    row[block if units is None else units[block]] += part
        return _Totals(None, np.eye(len(whole)), [whole])

    def _totals_of(self, placement: InMemory, terms: Terms) -> _Totals:
        parts = [self._of_gradient(gradient) for gradient, _ in terms]
        return _Totals(self._part(placement)[0], np.hstack([weights for _, weights in terms]), parts)

    def _of_gradient(self, gradient: Gradient) -> Floats:
        """Return its statistics' totals in the units of its placement."""
        totals = self._kept.pop(gradient, None)
        if totals is None:
            placement = _placement(gradient.cells)
            units, places = self._part(placement)
            totals = np.zeros((len(gradient.table), self._count if units is None else len(units)))
            # One statistic's totals fit in the cache, so each is finished before the next is begun.
            for row, table in zip(totals, gradient.table, strict=True):
                single = [Gradient(gradient.cells, gradient.columns, table[None])]
                for block in blocks(placement.rows.size()):
                    (influences,) = _influences(placement, single, block)
                    if places is None:
                        row[block] = influences
                    else:
                        np.add.at(row, places[block], influences)
        self._uses[gradient] -= 1
        if self._uses[gradient] > 0:
            self._kept[gradient] = totals
        return totals

    @_once
    def _part(self, placement: InMemory) -> tuple[Ints | None, Ints | None]:
        """Return the units that its entries lie in, and each entry's place in them. None means in order."""
        of_rows, members = self._units.of_rows, placement.members
        if of_rows is None or members is None:
            return members, of_rows
        return (
            (None, of_rows.take(members))
            if len(members) == self._rows
            else number_values(of_rows.take(members))
        )

    def _pairs_of_domains(self, families: tuple[Linearized, ...]) -> list[UnitSums]:
        """Domains hold different rows, but may share clusters."""
        parts = [self._totals(family) for family in families]
        units = [np.arange(self._count) if part.units is None else part.units for part in parts]
        found = [part.of(slice(None)) for part in parts]

        def sums(side: int, totals: Floats, among: Ints | slice) -> UnitSums:
            return self._units.sums(units[side][among], totals)

        alone = [sums(side, totals, slice(None)) for side, totals in enumerate(found)]
        pairs, place = [], np.full(self._count, -1)
        for a, b in combinations(range(len(found)), 2):
            place[units[a]] = np.arange(len(units[a]))
            in_b = np.flatnonzero(place[units[b]] >= 0)
            in_a = place[units[b][in_b]]
            place[units[a]] = -1
            of_a, of_b = found[a].take(in_a, axis=1), found[b].take(in_b, axis=1)
            pieces = [sums(a, of_a - of_b, in_a)] if len(in_a) else []
            for side, shared, totals in ((a, in_a, of_a), (b, in_b, of_b)):
                # Taking a few shared units away is quick, but taking most of them away would cancel.
                if 2 * len(shared) < len(units[side]):
                    rest = alone[side] - sums(side, totals, shared) if len(shared) else alone[side]
                elif len(others := np.delete(np.arange(len(units[side])), shared)):
                    rest = sums(side, found[side].take(others, axis=1), others)
                else:
                    continue
                pieces.append(rest if side == a else rest.of_negatives())
            pairs.append(reduce(add, pieces))
        return pairs


def _placement(cells: Cells) -> InMemory:
    assert isinstance(cells.placement, InMemory)
    return cells.placement


def _gradients(questions: Iterable[Question]) -> Iterator[Gradient]:
    for question in questions:
        if isinstance(question, Powers | Sizes):
            yield from question.family.terms
        elif isinstance(question, Pairs) and not question.by_row:
            yield from (gradient for family in question.families for gradient in family.terms)


def _by_placement(family: Linearized) -> dict[InMemory, Terms]:
    terms = defaultdict(list)
    for gradient, weights in family.terms.items():
        if len(weights) < len(gradient.table):  # Only a few of its statistics are wanted.
            table = np.tensordot(weights, gradient.table, 1)
            gradient, weights = Gradient(gradient.cells, gradient.columns, table), np.eye(len(weights))
        terms[_placement(gradient.cells)].append((gradient, weights))
    return terms


def _combined(placement: InMemory, terms: Terms, block: slice) -> Floats:
    weights = terms[0][1] if len(terms) == 1 else np.hstack([weights for _, weights in terms])
    return combination(weights, _influences(placement, [gradient for gradient, _ in terms], block))


def _influences(placement: InMemory, gradients: list[Gradient], block: slice) -> Floats:
    """Return those of a block of entries on each statistic of the gradients, as (statistic, entry)."""
    rows, start = placement.rows, 0
    influences = np.empty((sum(len(gradient.table) for gradient in gradients), block.stop - block.start))
    for gradient in gradients:
        table = gradient.centred.reshape(*gradient.table.shape[:2], -1)
        if table.shape[2] > 1:
            cell = placement.cells_of(gradient.cells, block)
            table = table[..., cell] if isinstance(cell, slice) else table.take(cell, axis=2)
        out, start = influences[start : start + len(table)], start + len(table)
        total = table[:, 0]
        for place, column in enumerate(gradient.columns[1:], start=1):
            value, centre = rows.values[column][block], rows.centres.get(column)
            total = total + table[:, place] * (value - centre if centre else value)
        np.multiply(total, 1.0 if rows.weight is None else rows.weight[block], out=out)
    return influences


def _entries(
    placement: InMemory, cell: Ints, columns: tuple[str, ...], layer: Ints
) -> tuple[Mask, Ints, Floats]:
    """Return whether each owner has an entry in a layer, its cell, and its columns."""
    rows = placement.rows
    rows = Rows(
        {name: rows.values[name] for name in columns[1:]}, rows.weight, None, False, rows.centres
    ).take(layer)
    terms = [product(rows, [column]) for column in columns]
    return (
        layer >= 0,
        cell.take(layer),
        np.array([np.ones(len(layer)) if term is None else term for term in terms]),
    )
