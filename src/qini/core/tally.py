"""Rows, and the running sums over their tie groups from which every measure is read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any

import numpy as np

from qini.core.arrays import BLOCK, Array, blocks, dot
from qini.core.sort import sort_flags, sort_rows
from qini.core.threads import in_threads, threads_for

# What a row adds to (weight, total) by arm, for each value of its flags: four 16-bit counters in one
# integer, so that a single cumulative sum advances them all.
_STEPS = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1]], np.uint16)
_COUNTERS = _STEPS.view(np.uint64).ravel()


@dataclass(frozen=True)
class Rows:
    """What is summed. A row adds its weight, and its weight times its value, to its own arm.

    The arrays are contiguous: `take` would copy any other whole, for each block.
    """

    value: Array  # bool where it is 0/1, otherwise float64
    weight: Array | None  # positive; None if all are 1
    arm: Array  # uint8
    arms: int
    counts: Array | None = None  # how many real rows each stands for, if they came from an engine
    alike: Array | None = None  # then, how many of equal weight would have the same sum of squared weights

    def __len__(self) -> int:
        return len(self.value)

    def count(self, which: Array | slice = slice(None)) -> int:
        """Of the real rows in a stretch, or under a mask."""
        if self.counts is not None:
            return int(self.counts[which].sum())
        return len(self.value[which]) if isinstance(which, slice) else int(np.count_nonzero(which))

    @property
    def is_binary(self) -> bool:
        return self.value.dtype == bool

    @cached_property
    def flags(self) -> Array | None:
        """Arm and value as two bits, if that is all there is to a row."""
        if self.weight is not None or not self.is_binary or self.arms > 2:
            return None
        return self.value.view(np.uint8) * np.uint8(2) | self.arm

    @cached_property
    def shares(self) -> Array:
        """Each row's share of the weight."""
        if self.weight is not None:
            return self.weight / self.weight.sum()
        return (
            np.full(len(self), 1 / len(self))
            if len(self) < BLOCK
            else np.broadcast_to(1 / len(self), len(self))
        )

    def average(self, terms: Array) -> float:
        return float(terms.sum()) / len(terms) if self.weight is None else dot(self.shares, terms)

    def __getitem__(self, block: slice) -> "Rows":
        weight = None if self.weight is None else self.weight[block]
        return Rows(self.value[block], weight, self.arm[block], self.arms)

    def take(self, places: Array) -> "Rows":
        weight = None if self.weight is None else self.weight.take(places)
        return Rows(
            self.value.take(places),
            weight,
            self.arm.take(places) if self.arms > 1 else self.arm[: len(places)],
            self.arms,
            None if self.counts is None else self.counts.take(places),
            None if self.alike is None else self.alike.take(places),
        )


@dataclass(frozen=True)
class Tally:
    """Running sums after each tie group, highest key first, preceded by the point they start from."""

    sums: Array  # (weight or total, arm, point)

    @classmethod
    def from_groups(cls, sums: Array) -> "Tally":
        """From each group's own sums in order of falling key, as a database's group-by returns them."""
        running = np.zeros((*sums.shape[:2], sums.shape[2] + 1))
        sums.cumsum(axis=2, out=running[..., 1:])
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
        return reduce(np.add, [self.sums[0, arm] for arm in range(self.sums.shape[1])])

    def points(self, which: Array | slice | list[int]) -> "Tally":
        """Only these points: the groups between them are merged."""
        return Tally(self.sums[..., which])

    def blocks(self) -> Iterator["Tally"]:
        return (self.points(slice(block.start, block.stop + 1)) for block in blocks(self.groups))

    def locate(self, shares: Array) -> tuple[Array, Array]:
        """The group in which each share of the weight runs out, and the part of that group it takes."""
        wanted = shares * self.x[-1]
        # A share that reaches a group's end but for rounding stops there.
        group = self.x[1:].searchsorted(wanted * (1 - 1e-13))
        start, end = self.x[group], self.x[1:][group]
        part = (wanted - start) / np.maximum(end - start, 1e-300)
        part[wanted * (1 + 1e-13) >= end] = 1.0
        return group, part

    def taken(self, shares: Array) -> Array:
        """The part of each group that is in each top share, as (group, share)."""
        group, part = self.locate(shares)
        return np.clip(group - np.arange(self.groups)[:, None] + part, 0, 1)

    def points_around(self, shares: Array) -> Array:
        """The first and last points, and both ends of each group in which one of the shares runs out."""
        group = self.locate(shares)[0]
        points = np.sort(np.concatenate([[0, self.groups], group, group + 1]))
        return points[np.diff(points, prepend=-1) > 0]

    def at(self, shares: Array) -> "Tally":
        """The sums over each top share, taking a proportional part of a group that it divides."""
        group, part = self.locate(shares)
        return Tally(self.sums.take(group, axis=2) * (1 - part) + self.sums.take(group + 1, axis=2) * part)


@dataclass(frozen=True)
class Order:
    """Rows by falling key."""

    key: Array
    rows: Array
    ends: Array  # a mask of the last of each tie group
    groups: int

    @classmethod
    def of(cls, key: Array) -> "Order":
        rows, ends = sort_rows(key)
        return cls(key, rows, ends, int(np.count_nonzero(ends)))

    def keys(self, places: Array | None = None) -> Array:
        """At these places; by default, of each tie group."""
        return self.key[self.rows[self.ends if places is None else places]]

    def tally(self, rows: Rows) -> Tally:
        return _whole(_accumulate(_in_order(rows, self.rows), self.ends, rows.arms), self.ends, rows.arms)

    def pieces(self, rows: Rows) -> Iterator[tuple[Tally, Array]]:
        """As `tally_blocks`, each with the places at which its points' groups end."""
        last = -1
        pieces = _accumulate(_in_order(rows, self.rows), self.ends, rows.arms)
        for block, piece in zip(blocks(len(rows)), pieces, strict=True):
            if piece.groups == block.stop - block.start:
                places = np.arange(block.start - 1, block.stop)
            else:
                places = np.append(0, np.flatnonzero(self.ends[block]) + block.start)
            places[0] = last
            last = places[-1]
            yield piece, places

    def group_of_rows(self, last_places: Array) -> Array:
        """Each row's group, where groups end at these places."""
        sizes = np.diff(last_places, prepend=-1)
        in_order = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        group = np.empty_like(in_order)
        group[self.rows] = in_order
        return group


def tally_in_order(rows: Rows, ends: Array) -> Tally:
    """Of rows that are already sorted."""
    return _whole(blocks_in_order(rows, ends), ends, rows.arms)


def blocks_in_order(rows: Rows, ends: Array) -> Iterator[Tally]:
    """As `tally_blocks`, of rows that are already sorted."""
    return _accumulate(_in_blocks(rows if rows.flags is None else rows.flags), ends, rows.arms)


def tally_blocks(key: Array, rows: Rows) -> Iterator[Tally]:
    """The tally in consecutive pieces, each starting at the last point of the one before.

    Quicker and smaller than `Order.tally`, for a measure that needs one pass and no influence values.
    """
    if rows.flags is not None and (packed := sort_flags(key, rows.flags)):
        flags, ends = packed
        return _accumulate(_in_blocks(flags), ends, rows.arms)
    order, ends = sort_rows(key)
    return _accumulate(_in_order(rows, order), ends, rows.arms)


def _in_blocks(rows: Rows | Array) -> Iterator[Rows | Array]:
    return (rows[block] for block in blocks(len(rows)))


def _in_order(rows: Rows, order: Array) -> Iterator[Rows | Array]:
    """Blocks of the sorted rows, or just of their flags where those say it all."""
    if rows.flags is not None:
        return (rows.flags.take(order[block]) for block in blocks(len(rows)))
    # Fetching from all over memory is mostly waiting, which threads can do while the sums run.
    places = (order[stretch] for stretch in blocks(len(rows), 4 * BLOCK))
    stretches = in_threads(rows.take, places, threads_for(len(rows)))
    return chain.from_iterable(map(_in_blocks, stretches))


def _whole(pieces: Iterator[Tally], ends: Array, arms: int) -> Tally:
    if len(ends) <= BLOCK:
        return next(pieces)
    sums = np.zeros((2, arms, np.count_nonzero(ends) + 1))
    filled = 1
    for piece in pieces:
        sums[..., filled : filled + piece.groups] = piece.sums[..., 1:]
        filled += piece.groups
    return Tally(sums)


def _accumulate(pieces: Iterable[Rows | Array], ends: Array, arms: int) -> Iterator[Tally]:
    before = last_point = np.zeros((2, arms, 1))
    for block, rows in zip(blocks(len(ends)), pieces, strict=True):
        # The block's last row is read even inside a group, to carry its sums forward.
        is_untied = np.count_nonzero(ends[block]) == len(rows)
        read = None if is_untied else np.append(np.flatnonzero(ends[block][:-1]), len(rows) - 1)
        sums = np.empty((2, arms, (len(rows) if read is None else len(read)) + 1))
        if isinstance(rows, Rows):
            for running, earlier, own in zip(
                _add(rows), before.flat, sums.reshape(2 * arms, -1), strict=True
            ):
                np.add(running if read is None else running[read], earlier, out=own[1:])
        else:
            sums[..., 1:] = _count(rows, read)[:, :arms]
            if block.start:
                sums[..., 0] = 0
                sums += before
        sums[..., :1] = last_point
        before = sums[..., -1:]
        if not ends[block.stop - 1]:
            sums = sums[..., :-1]
        last_point = sums[..., -1:]
        yield Tally(sums)


def _count(flags: Array, read: Array | None) -> Array:
    counters = _COUNTERS.take(flags).cumsum()
    if read is not None:
        counters = counters.take(read)
    return counters.view(np.uint16).reshape(-1, 2, 2).transpose(1, 2, 0)


def _add(rows: Rows) -> list[Array]:
    """Running weights by arm, then running totals."""
    in_arm: list[Any] = [rows.arm == arm for arm in range(rows.arms)] if rows.arms > 1 else [None]
    if rows.weight is not None:
        return _cumulate([rows.weight] * rows.arms + [rows.weight * rows.value] * rows.arms, in_arm * 2)
    others = [own.cumsum(dtype=np.int32) for own in in_arm[1:]]
    first = reduce(np.subtract, others, np.arange(1, len(rows) + 1, dtype=np.int32))
    return [first, *others, *_cumulate([rows.value] * rows.arms, in_arm)]


def _cumulate(terms: list[Array], masks: list[Array | None]) -> list[Array]:
    """Running sums of each masked term. Two, as the halves of a complex number, cost as much as one."""
    pairs = np.zeros(((len(terms) + 1) // 2, len(terms[0])), complex)
    halves = [half for pair in pairs for half in (pair.real, pair.imag)][: len(terms)]
    for term, mask, half in zip(terms, masks, halves, strict=True):
        if mask is None:
            half[:] = term
        else:
            np.multiply(term, mask, out=half)
    np.cumsum(pairs, axis=1, out=pairs)
    return halves
