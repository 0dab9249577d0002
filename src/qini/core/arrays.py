"""Array types, and the blocks in which long arrays are walked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Small enough that a block's temporaries stay in cache, and that its counts fit in 16 bits.
BLOCK = 1 << 14
_ONE_THREAD = 1 << 13


def blocks(length: int, size: int = BLOCK) -> Iterator[slice]:
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def dot(a: Array, b: Array) -> float:
    # In pieces too short for BLAS to wake its threads, which would cost more than they save.
    if len(a) <= _ONE_THREAD:
        return float(a.dot(b))
    return sum(float(a[piece].dot(b[piece])) for piece in blocks(len(a), _ONE_THREAD))


def power_sums(values: Array) -> Array:
    """Of squares, cubes and fourth powers."""
    second = third = fourth = 0.0
    for piece in blocks(len(values), _ONE_THREAD):
        part = values[piece]
        squares = part * part
        second += part.dot(part)
        third += squares.dot(part)
        fourth += squares.dot(squares)
    return np.array([second, third, fourth])


def extent(values: Array) -> tuple[Any, Any]:
    """The least and the greatest; NaN if any is. On a short array `min` would take three times as long."""
    return values[values.argmin()], values[values.argmax()]
