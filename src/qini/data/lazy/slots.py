"""An engine's tallies, made of the sums that its second pass returns.

A *slot* is one bin of a key, within one arm, group or label. It is the finest set of rows that is known here.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from narwhals import Expr

from qini.core.arrays import Floats, Ints
from qini.core.ranked import Bins, Cells, Groups, Placement, Ranked, Ranking
from qini.core.sort import number_values
from qini.core.tally import Rows, Tally
from qini.data.backend import product
from qini.data.lazy.bins import Slots
from qini.data.lazy.sums import Term, times


@dataclass(frozen=True, eq=False)
class InEngine(Placement):
    rows: Rows[Expr]
    groups: int
    domain: int | None
    slots: Slots
    members: Ints  # These are the slots that it holds.
    cell: Ints  # It is each member's arm times `groups`, plus its group.
    # Where rows are ranked by their own outcome, each counts as if that were its slot's mean, which is here.
    outcomes: Floats | None

    def read(self, term: Term) -> Floats:
        """Return the sum of a term in each member."""
        return self.slots.read(term)[self.members]

    def by_cell(self, sums: Floats) -> Floats:
        totals = np.bincount(self.cell, sums, self.rows.arms * self.groups)
        return totals.astype(float, copy=False).reshape(-1, self.groups)

    def cell_sums(self, *columns: str) -> Floats:
        return self.by_cell(self.read(product(self.rows, columns)))

    def classes(self) -> tuple[Ints, Floats, Floats]:
        """A slot counts as its Kish's effective number of equal rows."""
        weight, squares = (self.read(product(self.rows, "n" * power)) for power in (1, 2))
        return self.cell, weight, weight**2 / squares

    def cells_of(self, cells: Cells) -> Ints:
        """Return the place of each member among these cells, whose axes of arm and group are flattened."""
        arm, group = np.divmod(self.cell, self.groups)
        return arm * cells.groups + cells.merged_group[group]

    @cached_property
    def tally(self) -> Tally:
        rows, weight = self.rows, self.read(self.rows.weight)
        if self.outcomes is not None:
            totals = [weight * self.outcomes]
        else:
            totals = [self.read(times(rows.weight, value)) for value in rows.values.values()]
        return Tally.from_groups(rows.columns, np.array([self.by_cell(sums) for sums in (weight, *totals)]))


def is_by_outcome(ranking: Ranking[Expr]) -> bool:
    """Labels are tallied in the slots of their rows' own outcome, which they divide."""
    return ranking.key is None or ranking.is_label


def key_of(ranking: Ranking[Expr]) -> Expr:
    return ranking.rows.y if ranking.key is None or ranking.is_label else ranking.key


def divisions_of(ranking: Ranking[Expr]) -> list[Expr]:
    """Return the codes by which it needs bins to be divided."""
    codes = ranking.rows.arm, ranking.by, ranking.key if ranking.is_label else None
    return [code for code in codes if code is not None]


def terms_of(ranking: Ranking[Expr]) -> list[Term]:
    """Return what to sum in each slot: the tally's columns, and the products that variances use."""
    rows = ranking.rows
    terms = [rows.weight, *(times(rows.weight, value) for value in rows.values.values())]
    terms += [
        product(rows, [column] * power) for column in rows.columns if column != "y" for power in (2, 3, 4)
    ]
    if not is_by_outcome(ranking):
        terms += [product(rows, pair) for pair in combinations_with_replacement("ny", 2)]
    return terms + [rows.y] * (ranking.coarsening is not None)


def ranked_of(ranking: Ranking[Expr], slots: Slots) -> Ranked:
    rows, outcomes = ranking.rows, None
    if is_by_outcome(ranking):
        assert rows.columns == ("n", "y"), (
            "Any function of the outcome is known by group, and needs no column."
        )
        means = slots.read(times(rows.weight, rows.y)) / slots.read(rows.weight)
        outcomes = means.clip(slots.low, slots.high)
        order = outcomes if ranking.key is None else -slots.codes(ranking.key)
    else:
        falling = slots.bins.low[::-1]
        steps = falling[:-1] - falling[1:] > ranking.tolerance * np.abs(falling[:-1])
        order = np.append(0, steps.cumsum())[::-1][slots.bin]

    def of_members(members: Ints, domain: int | None) -> Ranked:
        keys, cell = number_values(order[members])
        if rows.arm is not None:
            cell = cell + slots.codes(rows.arm)[members] * len(keys)
        placement = InEngine(
            rows, len(keys), domain, slots, members, cell, None if outcomes is None else outcomes[members]
        )
        ranked = Ranked(placement.tally, Cells(placement))
        if ranking.key is not None:
            return ranked
        return replace(ranked, groups=Groups(keys, keys[:1], _row_counts(placement), len(keys)))

    whole = of_members(slots.everywhere, None)
    if ranking.by is not None:
        domains = [of_members(members, code) for code, members in enumerate(slots.members_by(ranking.by))]
        whole = replace(whole, domains=domains)
    bins = slots.bins
    if bins.is_mixed.any():
        whole = replace(whole, bins=Bins(bins.share[::-1], bins.count[::-1], (bins.high - bins.low)[::-1]))
    return whole if ranking.coarsening is None else _with_integrals(whole, ranking)


def _row_counts(placement: InEngine) -> Ints:
    return np.append(0, placement.by_cell(placement.read(None)).sum(axis=0).cumsum()).astype(np.int64)


def _with_integrals(ranked: Ranked, ranking: Ranking[Expr]) -> Ranked:
    """The bins are few enough as they are, so they need no coarsening."""
    placement, tally = ranked.cells.placement, ranked.tally
    assert isinstance(placement, InEngine)
    assert ranking.coarsening is not None
    low, high, row_counts = (
        placement.slots.bins.low[::-1],
        placement.slots.bins.high[::-1],
        _row_counts(placement),
    )
    key_sums = np.diff(tally.x) / tally.x[-1] * (low / 2 + high / 2)
    integrals = {name: integral(tally, row_counts) for name, integral in ranking.coarsening.integrals.items()}
    return replace(
        ranked, groups=Groups(low, high[:1], row_counts, tally.groups, key_sums), integrals=integrals
    )
