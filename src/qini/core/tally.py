"""Rows, and the running sums over their tie groups from which every measure is read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.sort import sort_flags, sort_rows

# What a row adds to (weight, total) by arm, for each value of its flags: four 16-bit counters in one
# integer, so that a single cumulative sum advances them all.
_COUNTERS = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1]], np.uint16).view(np.uint64)[
    :, 0
]


@dataclass(frozen=True)
class Rows:
    """What is summed. A row adds its weight, and its weight times its value, to its own arm."""

    value: Array  # bool where it is 0/1, otherwise float64
    weight: Array | None  # positive; None if all are 1
    arm: Array  # uint8
    arms: int

    def __len__(self) -> int:
        return len(self.value)

    @property
    def is_binary(self) -> bool:
        return self.value.dtype == bool

    @cached_property
    def flags(self) -> Array | None:
        """Arm and value as two bits, if that is all there is to a row."""
        if self.weight is not None or not self.is_binary or self.arms > 2:
            return None
        return self.value.view(np.uint8) * np.uint8(2) | self.arm

    def take(self, which: Array | slice) -> "Rows":
        weight = None if self.weight is None else self.weight[which]
        return Rows(self.value[which], weight, self.arm[which], self.arms)


@dataclass(frozen=True)
class Tally:
    """Running sums after each tie group, highest key first, preceded by the point they start from."""

    sums: Array  # (weight or total, arm, point)

    @classmethod
    def from_groups(cls, sums: Array) -> "Tally":
        """From each group's own sums in order of falling key, as a database's group-by returns them."""
        running = np.zeros((*sums.shape[:2], sums.shape[2] + 1))
        np.cumsum(sums, axis=2, out=running[..., 1:])
        return cls(running)

    @property
    def weight(self) -> Array:
        return self.sums[0]

    @property
    def total(self) -> Array:
        return self.sums[1]

    @property
    def groups(self) -> int:
        return self.sums.shape[2] - 1

    @cached_property
    def x(self) -> Array:
        """The weight so far, in all arms."""
        return sum(self.weight[1:], self.weight[0])

    def points(self, which: Array | slice | list[int]) -> "Tally":
        """Only these points: the groups between them are merged."""
        return Tally(self.sums[..., which])

    def blocks(self) -> Iterator["Tally"]:
        return (self.points(slice(block.start, block.stop + 1)) for block in blocks(self.groups))

    def locate(self, shares: Array) -> tuple[Array, Array]:
        """The group in which each share of the weight runs out, and the part of that group it takes."""
        wanted = shares * self.x[-1]
        # A share that reaches a group's end but for rounding stops there.
        group = np.searchsorted(self.x, wanted * (1 - 1e-13)).clip(1) - 1
        part = (wanted - self.x[group]) / (self.x[group + 1] - self.x[group])
        return group, np.where(wanted * (1 + 1e-13) < self.x[group + 1], part, 1.0)

    def at(self, shares: Array) -> "Tally":
        """The sums over each top share, taking a proportional part of a group that it divides."""
        group, part = self.locate(shares)
        return Tally(self.sums[..., group] * (1 - part) + self.sums[..., group + 1] * part)


@dataclass(frozen=True)
class Ranking:
    """A tally that remembers which rows are in which group."""

    tally: Tally
    key: Array
    order: Array
    ends: Array

    def keys(self, groups: Array | slice) -> Array:
        return self.key[self.order[self.ends][groups]]

    def group_of_rows(self) -> Array:
        group = np.empty(len(self.order), np.intp)
        group[self.order] = np.cumsum(self.ends) - self.ends
        return group


def rank(key: Array, rows: Rows) -> Ranking:
    order, ends = sort_rows(key)
    sums = np.zeros((2, rows.arms, np.count_nonzero(ends) + 1))
    filled = 1
    for block in _at_group_ends(_running_sums(rows, order), ends):
        sums[..., filled : filled + block.groups] = block.sums[..., 1:]
        filled += block.groups
    return Ranking(Tally(sums), key, order, ends)


def tally_blocks(key: Array, rows: Rows) -> Iterator[Tally]:
    """The tally in consecutive pieces, each starting at the last point of the one before.

    Quicker and smaller than `rank`, for a measure that needs one pass and no influence values.
    """
    if rows.flags is not None and (packed := sort_flags(key, rows.flags)):
        flags, ends = packed
        return _at_group_ends((_count(flags[block], rows.arms) for block in blocks(len(rows))), ends)
    order, ends = sort_rows(key)
    return _at_group_ends(_running_sums(rows, order), ends)


def _running_sums(rows: Rows, order: Array) -> Iterator[Array]:
    """For each block, sums that run from its own first row."""
    for block in blocks(len(rows)):
        if rows.flags is not None:
            yield _count(rows.flags.take(order[block]), rows.arms)
        else:
            yield _add(rows.take(order[block]))


def _count(flags: Array, arms: int) -> Array:
    counters = _COUNTERS.take(flags, mode="clip").cumsum()
    return counters.view(np.uint16).reshape(-1, 2, 2).transpose(1, 2, 0)[:, :arms]


def _add(rows: Rows) -> Array:
    # As the two halves of a complex number, weight and total advance in one cumulative sum.
    terms = np.empty(len(rows), complex)
    terms.real = 1 if rows.weight is None else rows.weight
    terms.imag = rows.value if rows.weight is None else rows.value * rows.weight
    running = terms * (rows.arm == np.arange(rows.arms, dtype=np.uint8)[:, None])
    np.cumsum(running, axis=1, out=running)
    return running.view(float).reshape(rows.arms, -1, 2).transpose(2, 0, 1)


def _at_group_ends(running_sums: Iterable[Array], ends: Array) -> Iterator[Tally]:
    before: Array | float = 0.0
    last_point: Array | float = 0.0
    for block, running in zip(blocks(len(ends)), running_sums, strict=True):
        kept = running if ends[block].all() else running[..., np.flatnonzero(ends[block])]
        sums = np.empty((*kept.shape[:2], kept.shape[2] + 1))
        sums[..., :1] = last_point
        sums[..., 1:] = kept
        if block.start:
            sums[..., 1:] += before
        before, last_point = before + running[..., -1:], sums[..., -1:]
        yield Tally(sums)
