"""The last passes: sums over the real rows, of terms that depend on what the tallies showed.

Everything is declared first, under the name that its sum will have. Then the query is run, once.
"""

from collections import Counter
from collections.abc import Sequence

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Floats, Ints
from qini.core.design import MAX_POOLS
from qini.data.columns import Column
from qini.data.lazy.bins import Slots, changed
from qini.data.lazy.engine import Engine, Frame, Table
from qini.data.lazy.sums import Term, Terms, as_number, in_order, select_rows, stacked

_MAX_PASSES = 4
_FEW_CODES = 3


class Query:
    def __init__(
        self, engine: Engine, rows: Frame, count: int, cluster: Term, stratum: Term, strata: int
    ) -> None:
        """There are `count` rows. `stratum` numbers the strata from 0."""
        given = {"cluster": cluster, "stratum": None if stratum is None else stratum.cast(nw.Int64)}
        design = {name: column for name, column in given.items() if column is not None}
        self._engine, self._rows = engine, rows.with_columns(**design) if design else rows
        self._design, self.count, self.strata = list(design), count, strata
        self.has_clusters = cluster is not None
        self._lookups: dict[Slots, dict[str, Floats]] = {}
        self._looked_up: dict[tuple[Slots, int | None, bytes], str] = {}
        self._columns_used = Counter[tuple[Slots, int | None]]()
        self._by_unit, self._summed, self._greatest = Terms("u"), Terms("s"), Terms("g")
        self._codes, self._tallied = Terms("k"), Terms("t")
        self.sums: Table = {}  # by stratum, once it has run
        self._tallies: dict[str, Table] = {}

    def look_up(self, slots: Slots, members: Ints, values: Floats, domain: int | None = None) -> Expr:
        """Return each row's value by its slot. Domains hold different slots, so they share columns."""
        if len(members) == len(slots.bin) and (values == values[0]).all():
            return nw.lit(float(values[0]), nw.Float64)
        if (name := self._looked_up.get(key := (slots, domain, values.tobytes()))) is None:
            name = f"{slots.name}_{'all' if domain is None else 'part'}{self._columns_used[slots, domain]}"
            self._looked_up[key] = name
            self._columns_used[slots, domain] += 1
            self._lookups.setdefault(slots, {}).setdefault(name, np.zeros(len(slots.bin)))[members] = values
        return nw.col(name) if domain is None else nw.col(name) * as_number(slots.domain == domain)

    def by_unit(self, term: Expr) -> Expr:
        """Return each unit's sum over its rows."""
        return nw.col(self._by_unit.name(term))

    def over_units(self, of_units: Expr) -> str:
        return self._summed.name(of_units)

    def greatest(self, of_units: Expr) -> str:
        return self._greatest.name(of_units)

    def by_code(self, code: Expr, terms: Sequence[Term]) -> tuple[str, list[str]]:
        """Ask for the sums of the terms by a whole number, and by pooled cluster if there are clusters."""
        return self._codes.name(code), list(map(self._tallied.name, terms))

    def tallied(self, code: str, terms: list[str], codes: int) -> Floats:
        """Return those sums as (term, pooled cluster, code)."""
        table = self._tallies[code]
        place, size = table["pool"] * codes + table["entry"], (table["pool"].max() + 1) * codes
        return np.array(
            [np.bincount(place, table[name].astype(float), size).reshape(-1, codes) for name in terms]
        )

    def run(self) -> None:
        rows = self._rows
        for slots, columns in self._lookups.items():
            rows = rows.join(
                self._engine.table({slots.name: slots.numbers, **columns}), on=slots.name, how="left"
            )
        has_sums, has_codes = bool(self._summed.columns or self._design), bool(self._codes.columns)
        # One query for both repeats the sums for each code. With many, two are quicker.
        is_one_better = len(self._codes.columns) <= _FEW_CODES or self._engine.passes + 2 > _MAX_PASSES
        together = has_sums and has_codes and is_one_better and not self.has_clusters
        self.sums = self._sum_units(rows, together) if has_sums else {"count": np.array([float(self.count)])}
        if has_codes and not together:
            self._sum_by_code(rows)

    def _sum_units(self, rows: Frame, with_codes: bool) -> Table:
        counted = self.over_units(self.by_unit(nw.lit(1.0, nw.Float64)))
        units, keys = self._by_unit.added_to(rows), [name for name in self._design if name != "cluster"]
        if self.has_clusters:
            units = units.group_by(*self._design).agg(nw.col(*self._by_unit.columns).sum())
        summed = self._summed.columns
        if with_codes:
            summed, keys = summed | self._tallied.columns, ["place", "entry"]
            units = stacked(units.with_columns(**summed), self._numbered_codes(), list(summed))
            summed = {name: nw.col(name) for name in summed}
        figures = [term.sum().alias(name) for name, term in summed.items()]
        figures += [term.max().alias(name) for name, term in self._greatest.columns.items()]
        aggregate = units.group_by(*keys).agg if keys else units.select
        table = self._engine.fetch(aggregate(nw.len().alias("count"), *figures))
        if with_codes:
            self._keep_tallies(table)
            table = select_rows(table, table["place"] == 0)
        stratum = table.get("stratum", np.zeros(len(table["count"]))).astype(np.intp)
        sums = {
            name: np.bincount(stratum, table[name].astype(float), self.strata)
            for name in ["count", *self._summed.columns]
        }
        if sums[counted].sum() != self.count:
            raise changed()
        return sums | {name: table[name].astype(float) for name in self._greatest.columns}

    def _sum_by_code(self, rows: Frame) -> None:
        if self.has_clusters and self.sums["count"].sum() > MAX_POOLS:
            rows = self._engine.hashed(rows, "cluster", MAX_POOLS)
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
        pool: Ints = np.zeros(len(table["entry"]), np.intp)
        if self.has_clusters:
            pool = Column.of("cluster", table["cluster"], verbatim=True).codes()
        table = {name: table[name] for name in ["place", "entry", "count", *self._tallied.columns]}
        table = in_order(table | {"pool": pool}, "pool", "entry")
        for place, name in enumerate(self._codes.columns):
            self._tallies[name] = select_rows(table, table["place"] == place)
