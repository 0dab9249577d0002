"""A second core, for work on long arrays. NumPy releases the GIL while it sorts and gathers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_FEWEST_ROWS = 400_000
_THREADS = 2  # each holds its own temporaries, so more would cost memory


def is_worth_threads(rows: int, fewest: int = _FEWEST_ROWS) -> bool:
    return rows >= fewest and os.cpu_count() != 1


def map_ahead(work: Callable[[_Item], _Result], items: Iterable[_Item], rows: int) -> Iterator[_Result]:
    """As `map`, but working a little ahead on threads if there are enough `rows` to repay them."""
    if not is_worth_threads(rows):
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
