"""Array types, and the blocks in which long arrays are walked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Small enough that a block's temporaries stay in cache, and that its counts fit in 16 bits.
BLOCK = 1 << 14


def blocks(length: int) -> Iterator[slice]:
    for start in range(0, length, BLOCK):
        yield slice(start, min(start + BLOCK, length))


def dot(a: Array, b: Array) -> float:
    # Not BLAS: waking its threads costs more than they save on one pass through memory.
    return float(np.einsum("i,i", a, b))
