"""The last pass: sums that depend on what the tallies showed, such as of squared paired influences.

The code that asks for them is the code that serves rows in memory, and it asks one at a time. So it runs
twice: first on made-up answers, to gather all its questions into one query, and then on the true ones.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.clusters import MOST_POOLS
from qini.data.columns import Column
from qini.data.engines.bins import changed
from qini.data.engines.engine import Engine, Frame, Table
from qini.data.engines.sums import Term, Terms, in_order, or_one, rows_of, stacked

_Result = TypeVar("_Result")

_MADE_UP = 1000.0
_MOST_PASSES = 4
_FEW_CODES = 3


class Inquiry:
    """A unit is a cluster, or else a row."""

    def __init__(
        self, engine: Engine, rows: Frame, count: int, cluster: Term, stratum: Term = None, strata: int = 1
    ) -> None:
        """There are `count` rows. `stratum` numbers the strata from 0."""
        given = {"cluster": cluster, "stratum": None if stratum is None else stratum.cast(nw.Int64)}
        design = {name: column for name, column in given.items() if column is not None}
        self._engine, self._rows = engine, rows.with_columns(**design) if design else rows
        self._design, self._count, self._strata = list(design), count, strata
        self.has_clusters = cluster is not None
        self._tables: dict[str, Table] = {}
        self._looked_up: dict[tuple[str, bytes], str] = {}
        self._by_unit, self._combined, self._summed = Terms("u"), Terms("v"), Terms("s")
        self._greatest, self._codes, self._tallied = Terms("g"), Terms("k"), Terms("t")
        self._sums: Table = {}
        self._tallies: dict[str, Table] = {}
        self._wants_sums = self._wants_tallies = False

    def settle(self, compute: Callable[[], _Result], *others: "Inquiry") -> _Result:
        """What `compute` returns once all that it asks, here and of the others, has been answered."""
        while True:
            result = compute()
            if not any([inquiry._answer() for inquiry in (self, *others)]):  # noqa: C419
                return result

    def look_up(self, key: str, keys: Array, values: Array) -> Expr:
        """For each row, the value that goes with its entry in the column `key`."""
        if not values.any():
            return nw.lit(0.0, nw.Float64)
        sign = float(np.sign(values[(values != 0).argmax()]))
        values = values * sign + 0.0
        name = self._looked_up.setdefault((key, values.tobytes()), f"l{len(self._looked_up)}")
        self._tables.setdefault(key, {key: keys})[name] = values
        return nw.col(name) if sign > 0 else nw.col(name) * -1.0

    def by_unit(self, term: Term) -> Expr:
        """For each unit, its rows' sum."""
        return nw.col(self._by_unit.name(or_one(term)))

    def once(self, of_units: Expr) -> Expr:
        """The same, worked out once however often it is used."""
        return nw.col(self._combined.name(of_units))

    def over_units(self, of_units: Term) -> Array:
        """The sum in each stratum."""
        name = self._summed.name(of_units)
        self._wants_sums |= name not in self._sums
        return self._sums.get(name, np.full(self._strata, _MADE_UP))

    def total(self, term: Term) -> float:
        """The sum over rows."""
        return float(self.over_units(self.by_unit(term)).sum())

    def greatest(self, of_units: Expr) -> float:
        name = self._greatest.name(of_units)
        self._wants_sums |= name not in self._sums
        return float(np.max(self._sums.get(name, np.inf)))

    def tally(self, code: Expr, codes: int, terms: Sequence[Term]) -> Array | None:
        """Sums as (pooled cluster, code, term); one pool if there are no clusters. None until known."""
        names, table = list(map(self._tallied.name, terms)), self._tallies.get(self._codes.name(code))
        if table is None or not table.keys() >= set(names):
            self._wants_tallies = True
            return None
        sums = np.zeros((table["pool"].max() + 1, codes, len(names)))
        np.add.at(sums, (table["pool"], table["entry"]), np.column_stack([table[name] for name in names]))
        return sums

    def _answer(self) -> bool:
        """Whether there was anything to answer."""
        sums, tallies = self._wants_sums, self._wants_tallies
        self._wants_sums = self._wants_tallies = False
        if not sums and not tallies:
            return False
        rows = self._rows
        for key, table in self._tables.items():
            rows = rows.join(self._engine.table(table), on=key, how="left")
        # One query for both repeats the sums for each code. With many, two are quicker.
        is_one_better = len(self._codes.columns) <= _FEW_CODES or self._engine.passes + 2 > _MOST_PASSES
        together = sums and tallies and is_one_better and not self.has_clusters
        if sums:
            self._ask_sums(rows, together)
        if tallies and not together:
            self._ask_tallies(rows)
        return True

    def _ask_sums(self, rows: Frame, with_tallies: bool) -> None:
        counted = self._summed.name(self.by_unit(None))
        units, keys = self._by_unit.added_to(rows), [name for name in self._design if name != "cluster"]
        if self.has_clusters:
            units = units.group_by(*self._design).agg(nw.col(*self._by_unit.columns).sum())
        units, summed = self._combined.added_to(units), self._summed.columns
        if with_tallies:
            summed, keys = summed | self._tallied.columns, ["place", "entry"]
            units = stacked(units.with_columns(**summed), self._numbered_codes(), list(summed))
            summed = {name: nw.col(name) for name in summed}
        figures = [term.sum().alias(name) for name, term in summed.items()]
        figures += [term.max().alias(name) for name, term in self._greatest.columns.items()]
        aggregate = units.group_by(*keys).agg if keys else units.select
        table = self._engine.fetch(aggregate(nw.len().alias("count"), *figures))
        if with_tallies:
            self._keep_tallies(table)
            table = rows_of(table, table["place"] == 0)
        stratum = table.get("stratum", np.zeros(len(table["count"]))).astype(np.intp)
        self._sums = {name: table[name].astype(float) for name in self._greatest.columns} | {
            name: np.bincount(stratum, table[name].astype(float), self._strata)
            for name in ["count", *self._summed.columns]
        }
        if self._sums[counted].sum() != self._count:
            raise changed()

    def _ask_tallies(self, rows: Frame) -> None:
        if self.has_clusters and self._sums["count"].sum() > MOST_POOLS:
            rows = self._engine.hashed(rows, "cluster", MOST_POOLS)
        long = stacked(
            self._tallied.added_to(rows), self._numbered_codes(), [*self._design, *self._tallied.columns]
        )
        self._keep_tallies(
            self._engine.fetch(long.group_by("place", "entry", *self._design).agg(*self._tallied.sums()))
        )

    def _numbered_codes(self) -> dict[int, Expr]:
        return dict(enumerate(code.cast(nw.Int64) for code in self._codes.columns.values()))

    def _keep_tallies(self, table: Table) -> None:
        if table["entry"].dtype == object:
            raise changed()
        pool = np.zeros(len(table["entry"]), np.intp)
        if self.has_clusters:
            pool = Column.of("cluster", table["cluster"], verbatim=True).codes()
        table = {name: table[name] for name in ["place", "entry", "count", *self._tallied.columns]}
        table = in_order(table | {"pool": pool}, "pool", "entry")
        for place, name in enumerate(self._codes.columns):
            self._tallies[name] = rows_of(table, table["place"] == place)
