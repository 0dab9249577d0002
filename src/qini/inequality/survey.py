"""The checked columns that a report on inequality is made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from qini.core.arrays import Array
from qini.core.design import Design
from qini.core.errors import InputError
from qini.core.sort import sort_rows
from qini.core.tally import Rows
from qini.data.names import title
from qini.data.records import Records
from qini.inequality.domain import Domain

MOST_GROUPS = 100_000
REST = "(the rest)"


@dataclass(frozen=True)
class Amounts:
    rows: Rows
    unit: float
    members: Array | None = None  # the rows that hold this column, if not all do


@dataclass(frozen=True)
class Portion:
    """One source of the first value. From an engine, each ranking of it has rows of its own."""

    amounts: Array
    totals: tuple[Rows, Design] | None  # the rows that have these amounts, if not the survey's
    alone: tuple[Rows, Design]  # with the source for their value


@dataclass(frozen=True)
class Survey:
    design: Design
    columns: dict[str, Amounts]
    labels: list[str]  # of the groups
    group: Array | None
    category: Array | None
    rank_by: Array | None = None
    sources: dict[str, Portion] = field(default_factory=dict)
    ranked: "Survey | None" = None  # the same people in rows that have `rank_by`, if these cannot

    @classmethod
    def of(cls, records: Records, values: list[str], sources: list[str]) -> "Survey":
        by, rank_by, category = map(records.sample.column, ("by", "rank_by", "category"))
        design = records.design()
        columns = {str(name): Amounts(*records.amounts(title("value", name))) for name in values}
        labels, group = ([], None) if by is None else by.categories()
        if by is not None and len(labels) > MOST_GROUPS:
            raise InputError(
                f"{by.name} has {len(labels):,} groups. Merge them into at most {MOST_GROUPS:,}."
            )
        first = columns[str(values[0])]
        amounts = {
            str(name): records.numbers(title("source", name)).values / np.float64(first.unit)
            for name in sources
        }
        if amounts and is_material(rest := first.rows.value - sum(amounts.values()), first.rows.value):
            amounts[REST] = rest
        return cls(
            design,
            columns,
            labels,
            group,
            None if category is None else category.categories()[1],
            None if rank_by is None else rank_by.numbers().values,
            {
                name: Portion(own, None, (replace(first.rows, value=own), design))
                for name, own in amounts.items()
            },
        )

    def domain(self, name: str) -> Domain:
        own = self.columns[name]
        return Domain(own.rows, self.design, own.members, self.ranked.domain(name) if self.ranked else None)

    def groups(self, name: str) -> Iterator[Domain]:
        assert self.group is not None
        order, ends = sort_rows(-self.group)
        twins = repeat(None) if self.ranked is None else self.ranked.groups(name)
        for members, ranked in zip(np.split(order, np.flatnonzero(ends)[:-1] + 1), twins, strict=False):
            yield Domain(self.columns[name].rows, self.design, members, ranked)


def is_material(rest: Array, totals: Array) -> bool:
    """Whether the sources leave more of the totals than rounding would."""
    return bool(np.abs(rest).max() > 1e-9 * np.abs(totals).max())
