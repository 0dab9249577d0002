"""Array types, and the blocks and threads in which long arrays are walked."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]  # of any width
Mask = NDArray[np.bool_]
Array = NDArray[np.generic]  # of labels, which are only compared and moved
Numbers = NDArray[Any]  # of booleans, integers or floats, in a dtype that is known only at run time


class Arithmetic(Protocol):
    """A column that formulas can be written on: a NumPy array in memory, or an expression in an engine."""

    def __add__(self, other: "Self | float", /) -> Self: ...
    def __sub__(self, other: "Self | float", /) -> Self: ...
    def __mul__(self, other: "Self | float", /) -> Self: ...
    def __truediv__(self, other: "Self | float", /) -> Self: ...
    def __pow__(self, other: float, /) -> Self: ...
    def __rsub__(self, other: float, /) -> Self: ...
    def __rtruediv__(self, other: float, /) -> Self: ...


Vector = TypeVar("Vector", bound=Arithmetic)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A block is small enough that its temporaries stay in cache, and that its counts fit in 16 bits.
BLOCK = 1 << 14
_MAX_FOR_ONE_THREAD = 1 << 13
_MIN_ROWS_FOR_THREADS = 400_000
_THREADS = 2  # Each holds its own temporaries, so more would cost memory.


def blocks(length: int, size: int = BLOCK) -> Iterator[slice]:
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def dot(a: Floats, b: Floats) -> float:
    # The pieces are too short for BLAS to wake its threads, which would cost more than they save.
    if len(a) <= _MAX_FOR_ONE_THREAD:
        return float(a.dot(b))
    return sum(float(a[piece].dot(b[piece])) for piece in blocks(len(a), _MAX_FOR_ONE_THREAD))


def combination(weights: Floats, rows: Floats) -> Floats:
    """Return the matrix product. BLAS is several times slower than a plain product if there is one row."""
    return weights * rows if len(rows) == 1 else weights @ rows


def extent(values: Numbers) -> tuple[float, float]:
    """Return the least and the greatest, or NaN if any is. On a short array `min` is three times slower."""
    return values[values.argmin()], values[values.argmax()]


def threads_for(rows: int, min_rows: int = _MIN_ROWS_FOR_THREADS) -> int:
    return _THREADS if rows >= min_rows and os.cpu_count() != 1 else 1


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> Iterator[_Result]:
    """Map work that releases the GIL, only a little ahead, so that few results wait in memory.

    Numba's own threads would not survive a fork.
    """
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # This is slow to import.

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, work, item))  # It holds NumPy's error state.
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
