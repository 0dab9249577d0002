"""The backend for rows that stay in DuckDB, Polars or Spark. Only sums come back."""

from collections.abc import Iterable, Iterator, Sequence

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Floats, Ints, Mask, Numbers
from qini.core.errors import InputError
from qini.core.questions import Answers, Question
from qini.core.ranked import Ranked, Ranking
from qini.data.backend import Backend, Formula
from qini.data.columns import Column
from qini.data.lazy.answers import LazyAnswers
from qini.data.lazy.bins import Request, sum_by_slot
from qini.data.lazy.engine import Frame
from qini.data.lazy.profile import Profile
from qini.data.lazy.query import Query
from qini.data.lazy.slots import divisions_of, key_of, ranked_of, terms_of
from qini.data.lazy.sums import Terms, among, as_number
from qini.data.sample import Sample

# Where a tally alone cannot give the variances, the engine sums the measures of every pair of groups.
MAX_GROUPS_BY_DESIGN = 12


class Lazy(Backend[Expr]):
    def __init__(self, profile: Profile, sample: Sample) -> None:
        self.sample, self._profile, self._rows = sample, profile, profile.rows(sample)
        weight = sample.column("weight")
        self.weight = None if weight is None else self.amounts(weight)

    def vector(self, column: Column, checked: Numbers) -> Expr:
        return self._profile.expression(column)

    def labelled(self, column: Column, codes: Ints | Mask) -> Expr:
        if column.role == "by":
            self._check_groups(column, int(codes.max()) + 1)
        if codes.max() == 1:  # A comparison is quicker than a join.
            labels = sorted(set(self._profile.labels(column)[codes == 1].tolist()))
            return as_number(among(self._profile.expression(column), labels))
        self._rows = self._coded(self._rows, column, codes)
        return nw.col(column.role)

    def totals(self, formula: Formula, among: Mask | None = None) -> list[float]:
        kinds = self.sample.row_numbers()
        return self._profile.totals(formula, kinds if among is None else kinds[among])

    def has_two_clusters(self, among: Mask | None = None) -> bool:
        if among is None:
            return self._profile.has_two_clusters(self.sample.as_drawn().row_numbers())
        return self._profile.has_two_clusters(self.sample.row_numbers()[among])

    def tally(self, rankings: Sequence[Ranking[Expr]]) -> Iterator[Ranked]:
        """Sum for all the rankings in one pass."""
        place_of = self._profile.place_of
        request = Request(
            rows=self._rows,
            count=self.sample.count(),
            keys={place_of(key): key for key in map(key_of, rankings)},
            divisions=Terms("d", (code for ranking in rankings for code in divisions_of(ranking))),
            terms=Terms("t", (term for ranking in rankings for term in terms_of(ranking))),
            weight=rankings[0].rows.weight,
            cuts=np.concatenate(
                [[], *(ranking.coarsening.read_at for ranking in rankings if ranking.coarsening)]
            ),
        )
        self._rows, slots = sum_by_slot(self._profile.engine, self._profile.rough, request)
        return (ranked_of(ranking, slots[place_of(key_of(ranking))]) for ranking in rankings)

    def _answer(self, questions: Iterable[Question], strata: Expr | None) -> Answers:
        rows, count = self._rows, 1 if strata is None else 2
        if (column := self.sample.column("strata")) is not None:
            labels, codes = column.categories()
            rows, strata, count = self._coded(rows, column, codes), nw.col("strata"), len(labels)
        cluster = next(iter(self._profile.of_role("cluster")), None)
        query = Query(self._profile.engine, rows, self.sample.count(), cluster, strata, count)
        answers = LazyAnswers(query, questions, self.is_experiment, self._units_drawn())
        self._check_strata(answers.design.sizes)
        return answers

    def _coded(self, rows: Frame, column: Column, codes: Ints | Mask) -> Frame:
        """Add a column, named for the role, that holds the code of each row's label."""
        code_of = dict(zip(self._profile.labels(column).tolist(), codes.tolist(), strict=True))
        table = {"label": np.array(list(code_of)), column.role: np.array(list(code_of.values()), np.int64)}
        labelled = rows.with_columns(label=self._profile.expression(column))
        return labelled.join(self._profile.engine.table(table), on="label", how="left").drop("label")

    def _units_drawn(self) -> Floats | None:
        """Return each stratum's units, with those that were emptied. None means that no row has left."""
        if (drawn := self.sample.as_drawn()) is self.sample:
            return None
        rows = self._profile.rows(drawn)
        if (strata := self.sample.column("strata")) is None:
            rows = rows.with_columns(strata=nw.lit(0, nw.Int64))
        else:
            rows = self._coded(rows, strata, strata.categories()[1])
        for cluster in self._profile.of_role("cluster"):
            rows = rows.select("strata", cluster=cluster).drop_nulls().unique()
        table = self._profile.engine.fetch(rows.drop_nulls("strata").group_by("strata").agg(units=nw.len()))
        return np.bincount(table["strata"].astype(np.intp), table["units"].astype(float)).astype(float)

    def _check_groups(self, column: Column, groups: int) -> None:
        if groups > MAX_GROUPS_BY_DESIGN and any(
            map(self.sample.all, ("strata", "cluster", "source", "rank_by"))
        ):
            raise InputError(
                f"{column.name} has {groups:,} groups, and with strata, clusters, sources or rank_by an "
                f"engine takes {MAX_GROUPS_BY_DESIGN}. Merge them, or bring the rows into memory "
                "(--in-memory)."
            )
