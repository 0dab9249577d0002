"""What a report asks a backend to tally, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic

import numpy as np

from qini.core.arrays import Floats, Ints, Numbers, Vector
from qini.core.tally import Rows, Tally

SLICES = 4000  # of a coarsened tally

# A sum along the whole ranking, given a block of its tally and the number of rows up to each point.
Integral = Callable[[Tally, Ints], Floats | float]


@dataclass(frozen=True)
class Coarsening:
    """Leave to merge tie groups into `SLICES`, once the `integrals` have been taken exactly.

    Influence changes smoothly along a ranking, so rows a few ten-thousandths apart can share a gradient.
    That moves a standard error in about its fifth digit, and makes dozens of statistics cheap.
    """

    integrals: Mapping[str, Integral]
    exact_at: Floats  # The groups in which these shares run out stay as they are.
    read_at: Floats  # An engine makes its bins finest where these run out.
    sums_keys: bool = False  # Whether `Groups.key_sums` is wanted.


@dataclass(frozen=True)
class Ranking(Generic[Vector]):
    """A request to tally rows by a falling key."""

    rows: Rows[Vector]
    key: Vector | None  # None ranks them by their own rising outcome, as a Lorenz curve does.
    by: Vector | None = None  # Codes from 0 ask for a tally of each domain, after that of all the rows.
    coarsening: Coarsening | None = None
    is_label: bool = False  # Whether the key holds codes, which an engine need not put in bins.
    tolerance: float = 0.0  # Keys tie if they differ by no more than this part of their size.


class Placement(ABC):
    """A backend's record of which row lies in which group of a tally."""

    rows: Rows[Any]  # Each backend knows its own kind.
    groups: int
    domain: int | None  # The code of the only rows that it holds, if it does not hold all.

    @abstractmethod
    def cell_sums(self, *columns: str) -> Floats:
        """Return the sums over rows of the product of these columns, about their centres, as (arm, group)."""

    @abstractmethod
    def classes(self) -> tuple[Ints, Floats, Floats]:
        """Return sets of rows that count as alike: the group of each, its weight and its number of rows."""

    def by_row(self, table: Floats) -> "tuple[Cells, Floats] | None":
        """Return a gradient as one figure for each row's weight, where that takes less memory than this."""
        return None


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of one arm in one group are a cell, and share a gradient."""

    placement: Placement
    points: Ints | None = None  # The placement's groups between these points are merged.
    _sums: dict[tuple[str, ...], Floats] = field(default_factory=dict, init=False)

    @property
    def groups(self) -> int:
        return self.placement.groups if self.points is None else len(self.points) - 1

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.placement.rows.arms * self.groups

    @cached_property
    def merged_group(self) -> Ints:
        """The group here of each of the placement's."""
        sizes = 1 if self.points is None else self.points[1:] - self.points[:-1]
        return np.repeat(np.arange(self.groups, dtype=np.min_scalar_type(2 * self.groups)), sizes)

    def sums(self, *columns: str) -> Floats:
        """Return `Placement.cell_sums` for these cells."""
        if columns not in self._sums:
            sums = self.placement.cell_sums(*columns)
            self._sums[columns] = sums if self.points is None else np.add.reduceat(sums, self.points[:-1], 1)
        return self._sums[columns]


@dataclass(frozen=True)
class Bins:
    """The bins that an engine took for a key's tie groups, in the order of their tally."""

    shares: Floats  # of the weight
    counts: Floats
    widths: Floats

    def order_error(self, squares: Floats) -> float:
        """Return how far the order within bins can move a curve's area. The formula is ours.

        `squares` are each bin's sums of its rows' squared steps in height, over the squared weight. A
        row may lie anywhere in its bin, which gives four standard deviations, and the steps may drift.
        """
        squared_shares = (self.shares * (self.widths > 0)) ** 2
        drift = squared_shares @ np.sqrt(squares * self.counts)
        return float(4 * np.sqrt(squared_shares @ squares / 12) + drift)

    def width_error(self) -> float:
        """Return the most that the bins hide of half the key's own mean difference."""
        return float(self.shares**2 @ self.widths / 4)


@dataclass(frozen=True)
class Groups:
    """What is known of a tally's groups, where it was coarsened or ranks rows by their own outcome."""

    keys: Numbers  # The last key in each; of a bin of outcomes, its mean.
    first_key: Numbers  # The very first key, as an array of one.
    row_counts: Ints | range  # The number of rows up to each point.
    distinct: int  # The number of tie groups or bins before coarsening.
    key_sums: Floats | None = None  # Each group's part of the mean key.


@dataclass(frozen=True, eq=False)
class Ranked:
    """A tally that a backend made, with the cells by which a gradient finds its rows again."""

    tally: Tally
    cells: Cells
    groups: Groups | None = None
    integrals: Mapping[str, Floats | float] = field(default_factory=dict)
    bins: Bins | None = None  # None if every group is a true tie group.
    domains: Sequence["Ranked"] = ()

    def merged(self, points: Ints) -> "Ranked":
        """Keep only these points of a tally that has not been merged before."""
        return replace(self, tally=self.tally.points(points), cells=Cells(self.cells.placement, points))

    def merged_around(self, shares: Floats) -> "Ranked":
        """Merge the groups between these shares, which act alike in any statistic read off at them."""
        return self.merged(self.tally.points_around(shares))

    @cached_property
    def totals(self) -> "Ranked":
        """The same with one group."""
        return self.merged(np.array([0, self.tally.groups]))
