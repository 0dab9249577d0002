"""Threads, for work that releases the GIL. Numba's own would not survive a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_FEWEST_ROWS = 400_000
_THREADS = 2  # each holds its own temporaries, so more would cost memory


def threads_for(rows: int, fewest: int = _FEWEST_ROWS) -> int:
    return _THREADS if rows >= fewest and os.cpu_count() != 1 else 1


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> Iterator[_Result]:
    """As `map`, working only a little ahead, so that few results wait in memory."""
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, work, item))  # which holds NumPy's error state
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
