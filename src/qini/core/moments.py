"""The one variance: from a report's statistics to their variances, covariances and higher moments.

A report declares all its `Statistics` first. They say what must be summed over the real rows, so a backend
is asked once, and `Moments` then assembles its answers.

Most sums are of powers of the units' total influences. An experiment has too many statistics for that. But
the rows of a cell share a gradient, so sums of products by cell serve all the statistics on those cells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import combinations, combinations_with_replacement, product
from operator import add

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats
from qini.core.corrections import Correction, InfluenceCorrection
from qini.core.design import UnitSizes, UnitSums
from qini.core.inference import VarianceFunction
from qini.core.linearized import Gradient, Linearized
from qini.core.questions import Answers, Crossed, Outcomes, Pairs, Pooled, Powers, Question, Sizes
from qini.core.ranked import Cells

_UNDECLARED = "Declare a statistic in `Statistics` before asking about it, or an engine cannot answer."


@dataclass
class Statistics:
    """All that a report will ask about. Each entry is a statistic or a family of them."""

    alone: list[Linearized] = field(default_factory=list)  # for their variance functions
    plain: list[Linearized] = field(default_factory=list)  # for their variances only
    paired: list[Sequence[Linearized]] = field(default_factory=list)  # for the gaps within each sequence
    joint: list[Linearized] = field(default_factory=list)  # for their covariance; they are on coarse cells
    sizes: list[Linearized] = field(default_factory=list)  # totals, for how the units share them
    # Any statistic on these few cells may be asked about later, such as a contrast that the data suggest.
    coarse: list[Cells] = field(default_factory=list)
    total_weight: Linearized | None = None  # of an experiment, to tell whether its clusters are few
    are_gaps_corrected: bool = True  # If not, their variances alone are wanted.

    def gaps(self, families: Sequence[Linearized], is_experiment: bool) -> Pairs:
        return Pairs(tuple(families), is_for_variance=is_experiment or not self.are_gaps_corrected)

    def questions(self, has_clusters: bool, is_experiment: bool) -> Iterator[Question]:
        yield from map(Sizes, self.sizes)
        overlapping = [families for families in self.paired if has_clusters or not _are_disjoint(families)]
        yield from (self.gaps(families, is_experiment) for families in overlapping)
        if not is_experiment:
            yield from map(Powers, self.alone + self.plain)
            return
        yield from (_outcomes(family) for family in self.alone + self.joint)
        yield from (Outcomes(cells.placement) for cells in self.coarse)
        yield from (_of_derivatives(families) for families in self.paired)
        if not has_clusters:
            pairs = combinations([gradient for family in self.joint for gradient in family.by_cells], 2)
            yield from (_crossed(*pair) for pair in pairs)
            return
        assert self.total_weight is not None
        yield Sizes(self.total_weight)
        yield from map(Powers, self.alone + self.plain + [family.pull for family in self.alone])
        yield from map(_of_pulls, self.paired)
        yield from (Pooled(cells, column) for cells in self.coarse for column in cells.placement.rows.columns)


class Moments:
    def __init__(self, statistics: Statistics, answers: Answers) -> None:
        self._statistics, self._answers, self.design = statistics, answers, answers.design
        self._coarse, self._declared = set(statistics.coarse), {*statistics.alone, *statistics.plain}
        self._pooled: dict[Gradient, Floats] = {}
        joint = [gradient.cells for family in statistics.joint for gradient in family.by_cells]
        self._order = {cells: place for place, cells in enumerate(joint)}

    def variance(self, family: Linearized) -> Floats:
        assert family in self._declared or self._is_coarse(family), _UNDECLARED
        if not self.design.is_experiment or (self.design.has_clusters and not self._is_coarse(family)):
            return self.design.variance(self.unit_sums(family))
        if self.design.has_clusters:
            totals = self._pooled_totals(family)
            return np.vecdot(totals, totals) * self._bessel(totals)
        variance = np.zeros(len(family))
        for a, b in combinations_with_replacement(family.by_cells, 2):
            variance += (1 if a is b else 2) * np.vecdot(self._weighted(a, b), _flat(b))
        return variance

    def covariance(self, families: Sequence[Linearized]) -> Floats:
        """Return the covariance between all the statistics of these joint families, in their order."""
        if self.design.has_clusters:
            totals = np.vstack([self._pooled_totals(family) for family in families])
            return totals @ totals.T * self._bessel(totals)
        table: list[list[Floats]] = []
        for place, first in enumerate(families):
            table.append([earlier[place].T for earlier in table])
            for second in families[place:]:
                pairs = product(first.by_cells, second.by_cells)
                table[-1].append(np.sum([self._weighted(a, b) @ _flat(b).T for a, b in pairs], axis=0))
        return np.block(table)

    def variance_function(self, family: Linearized, correction: Correction) -> VarianceFunction:
        if isinstance(correction, InfluenceCorrection):
            sums = self.unit_sums(family)
            return correction.apply(self.design.variance(sums), sums.powers)
        outcomes = self._answers.outcomes(_outcomes(family))
        plain = correction.apply(self.variance(family), self.row_powers(family.derivative), outcomes)
        if not self.has_few_clusters:
            return plain
        return correction.for_few_clusters(plain, self.unit_powers(family.pull), self._clusters(family))

    def gaps(self, families: Sequence[Linearized], correction: Correction) -> VarianceFunction:
        """Return the variance function of a - b for each pair of these paired families, in turn.

        Influences are subtracted unit by unit, since statistics of the same rows are correlated.
        """
        if len(families) < 2:
            return VarianceFunction.of(np.empty(0))

        def powers(pairs: list[UnitSums]) -> Floats:
            return np.hstack([sums.powers for sums in pairs])

        if self.design.has_clusters or not _are_disjoint(families):
            pairs = self._answers.pairs(self._statistics.gaps(families, self.design.is_experiment))
        else:
            pairs = [a + b.of_negatives() for a, b in combinations(map(self.unit_sums, families), 2)]
        variance = np.concatenate(list(map(self.design.variance, pairs)))
        if isinstance(correction, InfluenceCorrection):
            return correction.apply(variance, powers(pairs))
        outcomes = self._answers.outcomes(_outcomes(families[0]))
        plain = correction.apply(variance, powers(self._answers.pairs(_of_derivatives(families))), outcomes)
        if not self.has_few_clusters:
            return plain
        return correction.for_few_clusters(
            plain, powers(self._answers.pairs(_of_pulls(families))), self.design.units
        )

    def unit_sums(self, family: Linearized) -> UnitSums:
        assert family in self._declared or self.design.is_experiment, _UNDECLARED
        return self._answers.powers(Powers(family))

    def sizes(self, totals: Linearized) -> UnitSizes:
        return self._answers.sizes(Sizes(totals))

    def row_powers(self, family: Linearized) -> Floats:
        """Return Σq², Σq³ and Σq⁴ over the rows, of an experiment's influences q that use a single column."""
        powers = np.zeros((3, len(family)))
        for gradient in family.by_cells:
            table = term = gradient.table.reshape(len(family), -1)
            for place in range(3):
                term = term * table
                powers[place] += term @ gradient.cells.sums(*gradient.columns * (place + 2)).ravel()
        return powers

    def unit_powers(self, family: Linearized) -> Floats:
        """Return the same over the units."""
        if not self.design.has_clusters:
            return self.row_powers(family)
        is_coarse = self._is_coarse(family)
        return (UnitSums.of(self._pooled_totals(family)) if is_coarse else self.unit_sums(family)).powers

    @cached_property
    def has_few_clusters(self) -> bool:
        if not self.design.has_clusters or self._statistics.total_weight is None:
            return False
        sizes = self.sizes(self._statistics.total_weight)
        return bool(sizes.greatest[0] > tuned.NEGLIGIBLE_CLUSTER * sizes.absolute[0])

    def _is_coarse(self, family: Linearized) -> bool:
        return all(gradient.cells in self._coarse for gradient in family.terms)

    def _clusters(self, family: Linearized) -> int:
        if not self._is_coarse(family):
            return self.design.units
        return len(self._answers.pooled(Pooled(family.by_cells[0].cells, "n")))

    def _pooled_totals(self, family: Linearized) -> Floats:
        """Return influences as (statistic, pooled cluster)."""
        for gradient in family.terms:
            if gradient not in self._pooled:
                tables = gradient.centred.swapaxes(0, 1).reshape(
                    len(gradient.columns), len(gradient.table), -1
                )
                sums = (self._answers.pooled(Pooled(gradient.cells, column)).T for column in gradient.columns)
                self._pooled[gradient] = reduce(add, map(np.matmul, tables, sums))
        return reduce(add, (weights @ self._pooled[gradient] for gradient, weights in family.terms.items()))

    @staticmethod
    def _bessel(totals: Floats) -> float:
        return totals.shape[1] / (totals.shape[1] - 1)

    def _weighted(self, a: Gradient, b: Gradient) -> Floats:
        """Return a's table times the sums of products of its columns with b's, by b's columns and cells."""
        if a.cells is not b.cells or a.cells.placement.rows.owner is not None:
            assert {a.cells, b.cells} <= self._order.keys(), (
                "Merge a tally once for all parts of a statistic."
            )
            if self._order[a.cells] > self._order[b.cells]:  # Each pair was asked for in one order.
                return _flat(a) @ self._answers.crossed(_crossed(b, a)).T
            return _flat(a) @ self._answers.crossed(_crossed(a, b))
        # A row lies in just one of these cells, so products between different cells are zero.
        sums = np.array([[a.cells.sums(*sorted([here, there])) for there in b.columns] for here in a.columns])
        return np.einsum("sh...,ht...->st...", a.centred, sums).reshape(len(a.table), -1)


def _are_disjoint(families: Sequence[Linearized]) -> bool:
    """Whether each is of a different domain, and so shares no row with another."""
    domains = [{gradient.cells.placement.domain for gradient in family.terms} for family in families]
    return sum(map(len, domains)) == len(set().union(*domains) - {None})


def _flat(gradient: Gradient) -> Floats:
    return gradient.centred.reshape(len(gradient.table), -1)


def _crossed(a: Gradient, b: Gradient) -> Crossed:
    return Crossed(a.cells, a.columns, b.cells, b.columns)


def _of_derivatives(families: Sequence[Linearized]) -> Pairs:
    return Pairs(tuple(family.derivative for family in families), by_row=True)


def _of_pulls(families: Sequence[Linearized]) -> Pairs:
    return Pairs(tuple(family.pull for family in families), sign=1.0)


def _outcomes(family: Linearized) -> Outcomes:
    return Outcomes(next(iter(family.terms)).cells.placement)
