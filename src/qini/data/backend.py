"""What a report needs of its rows, wherever they are. `memory` and `lazy` each provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import mul
from typing import Generic, Protocol

from qini.core.arrays import Floats, Ints, Mask, Numbers, Vector
from qini.core.errors import InputError
from qini.core.moments import Moments, Statistics
from qini.core.questions import Answers, Question
from qini.core.ranked import Ranked, Ranking
from qini.core.tally import Rows
from qini.data.columns import Column
from qini.data.sample import Sample


class Formula(Protocol):
    """Makes columns out of those that the user gave, which `numbers` returns by role."""

    def __call__(self, numbers: Callable[[str], list[Vector]], /) -> list[Vector]: ...


class Backend(ABC, Generic[Vector]):
    """The rows of a checked sample.

    In memory the sample has an entry for each row. From an engine it has one for each kind of row. Checks are
    made on those entries, and `vector` or `labelled` then turns a checked column into one for formulas.
    """

    sample: Sample
    weight: Vector | None

    @abstractmethod
    def vector(self, column: Column, checked: Numbers) -> Vector:
        """Return a column of numbers, given its entries as checked."""

    @abstractmethod
    def labelled(self, column: Column, codes: Ints | Mask) -> Vector:
        """Return a column of labels as numbers, given the code of each entry."""

    @abstractmethod
    def totals(self, formula: Formula, among: Mask | None = None) -> list[float]:
        """Return the weight of these entries' rows, then the weighted total of each column of the formula."""

    @abstractmethod
    def has_two_clusters(self, among: Mask | None = None) -> bool: ...

    @abstractmethod
    def tally(self, rankings: Sequence[Ranking[Vector]]) -> Iterator[Ranked]:
        """Yield each in turn. A long tally is let go as soon as its reader has its gradients."""

    @abstractmethod
    def _answer(self, questions: Iterable[Question], strata: Vector | None) -> Answers: ...

    def moments(self, statistics: Statistics, strata: Vector | None = None) -> Moments:
        """Sum all that the statistics' variances need. A 0/1 `strata` stands in for the sample's own."""
        return Moments(
            statistics, self._answer(statistics.questions(self.has_clusters, self.is_experiment), strata)
        )

    @property
    def has_clusters(self) -> bool:
        return self.sample.column("cluster") is not None

    @property
    def is_experiment(self) -> bool:
        return self.sample.column("treatment") is not None

    def weight_of(self, among: Mask | None = None) -> float:
        return self.totals(lambda _: [], among)[0]

    def amounts(self, column: Column) -> Vector:
        return self.vector(column, column.amounts())

    def check_clusters(self, arms: Iterable[Mask] = ()) -> None:
        if (cluster := self.sample.column("cluster")) is None:
            return
        if not self.has_two_clusters():
            raise InputError(
                f"{cluster.name} has only one cluster, so the variance is unknown. Give at least two."
            )
        if not all(map(self.has_two_clusters, arms)):
            raise InputError(
                f"An arm has only one cluster of {cluster.name}, so its effect cannot be told from that "
                "cluster's own. Give at least two in each arm."
            )

    def _check_strata(self, sizes: Floats) -> None:
        if (strata := self.sample.column("strata")) is not None and sizes.min() < 2:
            lonely, kind = strata.categories()[0][sizes.argmin()], "cluster" if self.has_clusters else "row"
            raise InputError(
                f"Stratum {lonely!r} of {strata.name} has only one {kind}, so its variance is unknown. "
                "Merge it with a like one."
            )


def monomial(rows: Rows[Vector], columns: Sequence[str]) -> tuple[int, tuple[str, ...]]:
    """Return the power of the weight in a product of columns, and the values in it. Equal products agree."""
    values = sorted(column for column in columns if column != "n")
    if rows.is_binary and values.count("y") > 1:  # 0 and 1 are their own powers.
        values = [*(value for value in values if value != "y"), "y"]
    return 0 if rows.weight is None else len(columns), tuple(values)


def product(rows: Rows[Vector], columns: Sequence[str]) -> Vector | None:
    """Return each row's product of these columns, about their centres. None stands for 1."""
    power, values = monomial(rows, columns)
    factors = [rows.weight] * power if rows.weight is not None else []
    for name in values:
        factors.append(
            rows.values[name] - centre if (centre := rows.centres.get(name)) else rows.values[name]
        )
    return reduce(mul, factors) if factors else None
