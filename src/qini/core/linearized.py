"""Statistics with their gradients, and the chain rule.

Every statistic here is a smooth function of a tally's sums. A row's *influence* is its own columns times the
gradient at its cell, and the variance of the statistic is that of the sum of influences. This is the delta
method, or survey linearization: see Deville (1999), "Variance estimation for complex statistics and
estimators".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from qini.core.arrays import Floats, Ints, combination
from qini.core.ranked import Cells, Ranked


@dataclass(frozen=True, eq=False)
class Gradient:
    """Derivatives of some statistics by each cell's own sums of some columns."""

    cells: Cells
    columns: tuple[str, ...]
    table: Floats  # (statistic, column, arm, group)

    @cached_property
    def centred(self) -> Floats:
        """The table for columns that are taken about their centres. "n" is the first, and absorbs those."""
        centres = [self.cells.placement.rows.centres.get(column, 0.0) for column in self.columns]
        if not any(centres):
            return self.table
        table = self.table.copy()
        table[:, 0] += np.einsum("c,scag->sag", centres, self.table)
        return table


@dataclass(eq=False)
class Linearized:
    """One statistic or a family of them, closed under + - * /. One statistic combines with each of a family.

    Arithmetic only changes the weights that gradients have, so it costs nothing however long they are.
    """

    values: Floats
    terms: dict[Gradient, Floats]  # Each weight is a matrix, as (statistic here, statistic of the gradient).

    @classmethod
    def of(
        cls, ranked: Ranked, values: Floats | float, table: Floats, columns: tuple[str, ...] | None = None
    ) -> "Linearized":
        """`table` holds derivatives by (column, arm, group), led by an axis of statistics for a family."""
        table = table if table.ndim == 4 else table[None]
        columns = columns or ranked.tally.columns
        if len(columns) > 2:  # Each column that is used costs a pass over the rows.
            used = [place for place in range(len(columns)) if not place or table[:, place].any()]
            columns, table = tuple(columns[place] for place in used), table[:, used]
        gradient = Gradient(ranked.cells, columns, table)
        return cls(np.array(values, ndmin=1, copy=None), {gradient: _identity(len(table))})

    @classmethod
    def constant(cls, value: float) -> "Linearized":
        return cls(np.array([value]), {})

    @classmethod
    def stack(cls, families: Sequence["Linearized"]) -> "Linearized":
        """Return them as one family."""
        values, terms, start = np.concatenate([family.values for family in families]), {}, 0
        for family in families:
            stop = start + len(family.values)
            for gradient, weights in family.terms.items():
                if gradient not in terms:
                    terms[gradient] = np.zeros((len(values), weights.shape[1]))
                terms[gradient][start:stop] = weights
            start = stop
        return cls(values, terms)

    @classmethod
    def sum(cls, statistics: Iterable["Linearized"]) -> "Linearized":
        values, terms = np.zeros(1), dict[Gradient, Floats]()
        for statistic in statistics:
            values = values + statistic.values
            for gradient, weights in statistic.terms.items():
                terms[gradient] = terms[gradient] + weights if gradient in terms else weights
        if len(values) > 1:
            terms = {key: np.broadcast_to(term, (len(values), term.shape[1])) for key, term in terms.items()}
        return cls(values, terms)

    @property
    def value(self) -> float:
        """The value of a single statistic."""
        return self.values.item()

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: int | slice | Ints) -> "Linearized":
        places = slice(which, which + 1 or None) if isinstance(which, int) else which
        return Linearized(self.values[places], {key: term[places] for key, term in self.terms.items()})

    def combined(self, contrasts: Floats) -> "Linearized":
        """Return a linear combination of the family for each row of the matrix."""
        return Linearized(
            contrasts @ self.values, {key: contrasts @ term for key, term in self.terms.items()}
        )

    def chained(self, values: Floats | float, slopes: Floats | float) -> "Linearized":
        """Return a function of each statistic, given its values and its derivatives."""
        factors = slopes[:, None] if isinstance(slopes, np.ndarray) else slopes
        return Linearized(
            np.array(values, ndmin=1, copy=None), {key: factors * term for key, term in self.terms.items()}
        )

    def __add__(self, other: "Linearized | float") -> "Linearized":
        if isinstance(other, Linearized):
            return Linearized.sum([self, other])
        return Linearized(self.values + other, self.terms)

    def __neg__(self) -> "Linearized":
        return self * -1.0

    def __sub__(self, other: "Linearized | float") -> "Linearized":
        return self + -other

    def __rsub__(self, other: float) -> "Linearized":
        return -self + other

    def __mul__(self, other: "Linearized | float") -> "Linearized":
        if isinstance(other, Linearized):
            return self.chained(self.values * other.values, other.values) + other.chained(0.0, self.values)
        return self.chained(self.values * other, other)

    def __truediv__(self, other: "Linearized") -> "Linearized":
        ratios = self.values / other.values
        return self.chained(ratios, 1 / other.values) + other.chained(0.0, -ratios / other.values)

    @cached_property
    def by_cells(self) -> list[Gradient]:
        """One gradient of the whole family for each set of cells. It suits only short tallies."""
        if not self.terms:
            return []
        finest = max((gradient.cells for gradient in self.terms), key=lambda cells: cells.groups)
        members: dict[Cells, list[Gradient]] = {}
        for gradient in self.terms:
            # A gradient that is the same for all rows of an arm can be said of any cells of those rows.
            is_even = gradient.cells.groups == 1 and gradient.cells.placement.rows is finest.placement.rows
            members.setdefault(finest if is_even else gradient.cells, []).append(gradient)
        return [self._on(cells, gradients) for cells, gradients in members.items()]

    @cached_property
    def derivative(self) -> "Linearized":
        """The family whose influence is each row's derivative of this one by its outcome."""
        return self._by_outcome(is_pull=False)

    @cached_property
    def pull(self) -> "Linearized":
        """The family whose influence is the size of that derivative."""
        return self._by_outcome(is_pull=True)

    def _on(self, cells: Cells, gradients: list[Gradient]) -> Gradient:
        columns = tuple(dict.fromkeys(column for gradient in gradients for column in gradient.columns))
        table = np.zeros((len(self), len(columns), cells.placement.rows.arms, cells.groups))
        for gradient in gradients:
            combined = combination(self.terms[gradient], gradient.table.reshape(len(gradient.table), -1))
            by_column = combined.reshape(len(self), *gradient.table.shape[1:]).swapaxes(0, 1)
            for column, derivatives in zip(gradient.columns, by_column, strict=True):
                table[:, columns.index(column)] += derivatives
        return Gradient(cells, columns, table)

    def _by_outcome(self, *, is_pull: bool) -> "Linearized":
        terms = {}
        for gradient in self.by_cells:
            if "y" not in gradient.columns:
                continue
            table = gradient.table[:, gradient.columns.index("y"), None]
            if gradient.cells.placement.rows.owner is not None:  # An owner's entries may cancel each other.
                column = "pull" if is_pull else "derivative"
            else:  # Column "y" sums weight times outcome, whose derivative is the weight, in column "n".
                column, table = "n", np.abs(table) if is_pull else table
            terms[Gradient(gradient.cells, (column,), table)] = _identity(len(self))
        return Linearized(np.zeros(len(self)), terms)


@cache
def _identity(size: int) -> Floats:
    return np.eye(size)


def total(ranked: Ranked, column: str) -> Linearized:
    """Return the sum of a column over all the rows."""
    totals = ranked.totals
    last = totals.tally.points([-1])
    if column == "n":
        return Linearized.of(totals, last.x[0], np.ones((1, *last.sums.shape[1:])), ("n",))
    return Linearized.of(totals, last[column][0], last.laid_out({column: 1}))


def mean(ranked: Ranked, column: str = "y") -> Linearized:
    """Return the weighted mean of a value."""
    totals = ranked.totals.tally.points([-1])
    weight = totals.x[0]
    value = totals[column][0] / weight
    return Linearized.of(ranked.totals, value, totals.laid_out({"n": -value / weight, column: 1 / weight}))
