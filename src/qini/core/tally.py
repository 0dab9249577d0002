"""The one tally: rows in the order of a key, and running sums of named columns over its tie groups.

Every measure is read off such sums. Column "n" sums the rows' weights, and each other column sums weight
times the value of that name. In an experiment each column is summed by arm too, as in `tally["y_treated"]`.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from itertools import chain
from typing import Generic

import numpy as np

from qini.core.arrays import BLOCK, Floats, Ints, Mask, Numbers, Vector, blocks, dot, in_threads, threads_for
from qini.core.sort import ends_of_ties, sort_flags, sort_rows, sort_values

ARMS = ("control", "treated")

# What a row adds to "n" and "y" by arm, for each value of its flags. They are four 16-bit counters in one
# integer, so that a single cumulative sum advances them all.
_STEPS = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1]], np.uint16)
_COUNTERS = _STEPS.view(np.uint64).ravel()


@dataclass(frozen=True, eq=False)
class Rows(Generic[Vector]):
    """What a tally sums. Arrays are contiguous, since `take` would copy any other whole for each block."""

    values: Mapping[str, Vector]  # The outcome is called "y".
    weight: Vector | None = None  # It is positive, or None if all are 1.
    arm: Vector | None = None  # It is 1 for the treated and 0 for controls, or None outside an experiment.
    is_binary: bool = False  # Whether "y" is 0 or 1. In memory it is then an array of booleans.
    # Products are summed about these values, so that a large offset costs no precision.
    centres: Mapping[str, float] = field(default_factory=dict)
    owner: "Owner | None" = None

    @property
    def y(self) -> Vector:
        return self.values["y"]

    @property
    def columns(self) -> tuple[str, ...]:
        return "n", *self.values

    @property
    def arms(self) -> int:
        return 1 if self.arm is None else len(ARMS)

    def size(self: "Rows[Numbers]") -> int:
        return len(self.y)

    def take(self: "Rows[Numbers]", which: Ints | slice) -> "Rows[Numbers]":
        def part(column: Floats) -> Floats:
            return column[which] if isinstance(which, slice) else column.take(which)

        values = {name: part(column) for name, column in self.values.items()}
        weight, arm = (None if column is None else part(column) for column in (self.weight, self.arm))
        return Rows(values, weight, arm, self.is_binary, self.centres)

    def average(self: "Rows[Numbers]", terms: Numbers) -> float:
        if self.weight is None:
            return float(terms.sum()) / len(terms)
        return dot(self.weight, terms) / float(self.weight.sum())

    def flags(self: "Rows[Numbers]") -> Ints | None:
        """Return the arm and the outcome as two bits, if that is all there is to a row."""
        if self.weight is not None or not self.is_binary or len(self.values) > 1:
            return None
        flags = self.y.view(np.uint8) * np.uint8(2)
        return flags if self.arm is None else flags | self.arm


@dataclass(frozen=True)
class Owner:
    """The people to whom a tally's entries belong, where one may have several, as with steps between offers.

    Such entries also have the values "derivative", of their "y" by their owner's outcome, and "pull", which
    is that derivative with the sign that makes its sum over an owner's entries positive.
    """

    rows: Rows[Numbers]
    row_of_entry: Ints


def rows_of(y: Numbers, weight: Floats | None = None, arm: Ints | None = None) -> Rows[Numbers]:
    """Return rows in memory whose only value is the outcome."""
    return Rows({"y": y}, weight, arm, y.dtype == bool)


@cache
def _places(columns: tuple[str, ...], arms: int) -> dict[str, tuple[int, int]]:
    suffixes = [""] if arms == 1 else [f"_{arm}" for arm in ARMS]
    return {
        column + suffix: (place, arm)
        for place, column in enumerate(columns)
        for arm, suffix in enumerate(suffixes)
    }


@dataclass(frozen=True, eq=False)
class Tally:
    """Running sums after each tie group, highest key first, preceded by the point that they start from."""

    columns: tuple[str, ...]
    sums: Floats  # (column, arm, point)

    @classmethod
    def from_groups(cls, columns: tuple[str, ...], sums: Floats) -> "Tally":
        """Accumulate each group's own sums, as a database's group-by returns them."""
        running = np.zeros((*sums.shape[:2], sums.shape[2] + 1))
        sums.cumsum(axis=2, out=running[..., 1:])
        return cls(columns, running)

    def __getitem__(self, name: str) -> Floats:
        """Return a column of one arm, such as "y_treated", or of all arms together, such as "y"."""
        place = _places(self.columns, self.sums.shape[1]).get(name)
        return self.sums[place] if place else np.add(*self.by_arm(name))

    def by_arm(self, column: str) -> Floats:
        return self.sums[self.columns.index(column)]

    def laid_out(self, by_name: Mapping[str, Floats | float]) -> Floats:
        """Return figures given by column as an array like `sums`. A column that names no arm is in both."""
        places, array = _places(self.columns, self.sums.shape[1]), np.zeros_like(self.sums)
        for name, figures in by_name.items():
            array[places.get(name) or self.columns.index(name)] += figures
        return array

    @cached_property
    def x(self) -> Floats:
        """The weight so far: the horizontal axis of every curve."""
        return self["n"]

    @property
    def groups(self) -> int:
        return self.sums.shape[2] - 1

    def points(self, which: Ints | slice | list[int]) -> "Tally":
        """Keep only these points, and so merge the groups between them."""
        return Tally(self.columns, self.sums[..., which])

    def blocks(self) -> Iterator["Tally"]:
        return (self.points(slice(block.start, block.stop + 1)) for block in blocks(self.groups))

    def locate(self, shares: Floats) -> tuple[Ints, Floats]:
        """Return the group in which each share of the weight runs out, and the part of it that is taken."""
        wanted = shares * self.x[-1]
        # A share that reaches a group's end but for rounding stops there.
        group = self.x[1:].searchsorted(wanted * (1 - 1e-13))
        start, end = self.x[group], self.x[1:][group]
        part = (wanted - start) / np.maximum(end - start, 1e-300)
        part[wanted * (1 + 1e-13) >= end] = 1.0
        return group, part

    def taken(self, shares: Floats) -> Floats:
        """Return the part of each group that is in each top share, as (share, group)."""
        group, part = self.locate(shares)
        return np.clip(group[:, None] - np.arange(self.groups) + part[:, None], 0, 1)

    def points_around(self, shares: Floats) -> Ints:
        """Return the first and last points, and both ends of each group in which a share runs out."""
        group = self.locate(shares)[0]
        points = np.sort(np.concatenate([[0, self.groups], group, group + 1]))
        return points[np.append(True, points[1:] > points[:-1])]

    def at(self, shares: Floats) -> "Tally":
        """Return the sums over each top share, with a proportional part of any group that it divides."""
        group, part = self.locate(shares)
        before, after = self.sums.take(group, axis=2), self.sums.take(group + 1, axis=2)
        return Tally(self.columns, before * (1 - part) + after * part)


@dataclass(frozen=True)
class SortOrder:
    """Row numbers by falling key."""

    key: Numbers
    rows: Ints
    ends: Mask  # True at the last row of each tie group.

    @classmethod
    def of(cls, key: Numbers) -> "SortOrder":
        return cls(key, *sort_rows(key))

    def keys(self, places: Ints | None = None) -> Numbers:
        """Return the keys at these places of the order; by default, the key of each tie group."""
        return self.key[self.rows[self.ends if places is None else places]]

    def with_ties_within(self, tolerance: float) -> "SortOrder":
        """Tie neighbouring keys whose gap is no more than this part of their size."""
        keys = self.key.take(self.rows).astype(float, copy=False)
        return replace(self, ends=np.append(keys[:-1] - keys[1:] > tolerance * np.abs(keys[:-1]), True))

    def tally(self, rows: Rows[Numbers]) -> Tally:
        return _whole(self.blocks(rows), self.ends)

    def blocks(self, rows: Rows[Numbers]) -> Iterator[Tally]:
        """Return the tally in consecutive blocks, each starting at the last point of the one before."""
        if (flags := rows.flags()) is not None:
            return _accumulate(
                rows, (flags.take(self.rows[block]) for block in blocks(len(flags))), self.ends
            )
        # Fetching from all over memory is mostly waiting, which threads can do while the sums run.
        places = (self.rows[stretch] for stretch in blocks(len(self.rows), 4 * BLOCK))
        stretches = in_threads(rows.take, places, threads_for(len(self.rows)))
        return _accumulate(rows, chain.from_iterable(map(_in_blocks, stretches)), self.ends)

    def blocks_with_ends(self, rows: Rows[Numbers]) -> Iterator[tuple[Tally, Ints]]:
        """Return each block with the number of rows up to each of its points."""
        before = 0
        for block, tally in zip(blocks(len(self.rows)), self.blocks(rows), strict=True):
            if tally.groups == block.stop - block.start:
                counts = np.arange(block.start, block.stop + 1)
            else:
                counts = np.append(0, np.flatnonzero(self.ends[block]) + (block.start + 1))
            counts[0], before = before, counts[-1] if tally.groups else before
            yield tally, counts


def tally_blocks(key: Numbers, rows: Rows[Numbers]) -> Iterator[Tally]:
    """Return the tally in blocks, by the quickest way, for a measure that needs just one look at it."""
    if (flags := rows.flags()) is not None and (packed := sort_flags(key, flags)):
        return _accumulate(rows, (packed[0][block] for block in blocks(len(flags))), packed[1])
    return SortOrder.of(key).blocks(rows)


def blocks_in_order(rows: Rows[Numbers], ends: Mask) -> Iterator[Tally]:
    """Return the tally in blocks, of rows that are already sorted."""
    return _accumulate(rows, _in_blocks(rows), ends)


def tally_in_order(rows: Rows[Numbers], ends: Mask) -> Tally:
    return _whole(blocks_in_order(rows, ends), ends)


def tally_rising(rows: Rows[Numbers]) -> tuple[Tally, Rows[Numbers], Mask]:
    """Tally rows by their own rising outcomes. Also return them so sorted, and the ends of their ties."""
    if rows.weight is not None:
        order = SortOrder.of(-rows.y)
        rows = rows.take(order.rows)
        return tally_in_order(rows, order.ends), rows, order.ends
    # With no weight to carry along, the values alone are sorted, which is several times quicker.
    rising = sort_values(rows.y)
    ends, sums = ends_of_ties(rising), np.empty((2, 1, len(rising) + 1))
    for block in blocks(len(rising) + 1):
        sums[0, 0, block] = np.arange(block.start, block.stop, dtype=float)
    sums[1, 0, 0] = 0
    rising.cumsum(out=sums[1, 0, 1:])
    sums = sums if ends.all() else sums.compress(np.append(True, ends), axis=2)
    return Tally(rows.columns, sums), rows_of(rising), ends


def _in_blocks(rows: Rows[Numbers]) -> Iterable[Rows[Numbers]]:
    return [rows] if rows.size() <= BLOCK else map(rows.take, blocks(rows.size()))


def _whole(pieces: Iterator[Tally], ends: Mask) -> Tally:
    first = next(pieces)
    if len(ends) <= BLOCK:
        return first
    sums, filled = np.zeros((*first.sums.shape[:2], np.count_nonzero(ends) + 1)), 1
    for piece in chain([first], pieces):
        sums[..., filled : filled + piece.groups] = piece.sums[..., 1:]
        filled += piece.groups
    return Tally(first.columns, sums)


def _accumulate(like: Rows[Numbers], pieces: Iterable[Rows[Numbers] | Ints], ends: Mask) -> Iterator[Tally]:
    """Each piece is a block of the sorted rows, or only of their flags."""
    columns, arms = like.columns, like.arms
    before = last_point = np.zeros((len(columns), arms, 1))
    for block, piece in zip(blocks(len(ends)), pieces, strict=True):
        # The block's last row is read even inside a group, to carry its sums forward.
        size = block.stop - block.start
        is_untied = np.count_nonzero(ends[block]) == size
        read = None if is_untied else np.append(np.flatnonzero(ends[block][:-1]), size - 1)
        sums = np.empty((len(columns), arms, (size if read is None else len(read)) + 1))
        if isinstance(piece, Rows):
            places = sums.reshape(len(columns) * arms, -1)
            for running, earlier, place in zip(_running_sums(piece), before.flat, places, strict=True):
                np.add(running if read is None else running[read], earlier, out=place[1:])
        else:
            counters = _COUNTERS.take(piece).cumsum()
            counters = counters if read is None else counters.take(read)
            sums[..., 1:] = counters.view(np.uint16).reshape(-1, 2, 2).transpose(1, 2, 0)[:, :arms]
            if block.start:
                sums[..., 0] = 0
                sums += before
        sums[..., :1] = last_point
        before = sums[..., -1:]
        if not ends[block.stop - 1]:
            sums = sums[..., :-1]
        last_point = sums[..., -1:]
        yield Tally(columns, sums)


def _running_sums(rows: Rows[Numbers]) -> Iterator[Numbers]:
    """Yield those of each column in turn, by arm."""
    weight, arm = rows.weight, rows.arm
    terms = [value if weight is None else weight * value for value in rows.values.values()]
    if weight is None:
        treated = [] if arm is None else [arm.cumsum(dtype=np.int32)]
        yield reduce(np.subtract, treated, np.arange(1, rows.size() + 1, dtype=np.int32))
        yield from treated
    terms = terms if weight is None else [weight, *terms]
    if arm is not None:
        in_arms = 1.0 - arm, arm.astype(float)
        terms = [term * in_arm for term in terms for in_arm in in_arms]
    # Each addition waits for the last, so the two halves of a complex number are summed as fast as one.
    for first, second in zip(terms[::2], terms[1::2], strict=False):
        both = np.empty(len(first), complex)
        both.real, both.imag = first, second
        both.cumsum(out=both)
        yield from (both.real, both.imag)
    if len(terms) % 2:
        yield terms[-1].cumsum(dtype=float)
