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
    if len(values) > _ONE_THREAD:
        return np.sum([power_sums(values[block]) for block in blocks(len(values), _ONE_THREAD)], axis=0)
    squares = values * values
    return np.array([values.dot(values), squares.dot(values), squares.dot(squares)])


def extent(values: Array) -> tuple[Any, Any]:
    """The least and the greatest; NaN if any is. On a short array `min` would take three times as long."""
    return values[values.argmin()], values[values.argmax()]
