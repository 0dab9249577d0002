"""The checked columns that a report on inequality is made from."""

from dataclasses import dataclass, field

import numpy as np

from qini.core.arrays import Array
from qini.core.design import Design
from qini.core.errors import InputError
from qini.core.tally import Rows
from qini.data.names import title
from qini.data.records import Records

MOST_GROUPS = 100_000


@dataclass(frozen=True)
class Amounts:
    rows: Rows
    unit: float
    members: Array | None = None  # the rows that hold this column, if not all do


@dataclass(frozen=True)
class Survey:
    design: Design
    columns: dict[str, Amounts]
    labels: list[str]  # of the groups
    group: Array | None
    category: Array | None
    rank_by: Array | None = None
    sources: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, records: Records, values: list[str], sources: list[str]) -> "Survey":
        strata, cluster, by, rank_by, category = (
            next(iter(records.sample.named(role)), None)
            for role in ("strata", "cluster", "by", "rank_by", "category")
        )
        design = records.design(strata=strata, cluster=cluster)
        columns = {str(name): Amounts(*records.amounts(title("value", name))) for name in values}
        labels, group = ([], None) if by is None else records.categories(by)
        if len(labels) > MOST_GROUPS:
            raise InputError(f"{by} has {len(labels):,} groups. Merge them into at most {MOST_GROUPS:,}.")
        unit = np.float64(columns[str(values[0])].unit)
        return cls(
            design,
            columns,
            labels,
            group,
            None if category is None else records.categories(category)[1],
            None if rank_by is None else records.numbers(rank_by).values,
            {str(name): records.numbers(title("source", name)).values / unit for name in sources},
        )
