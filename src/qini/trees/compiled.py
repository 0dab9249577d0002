"""How the inner loops are compiled, and spread over threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from llvmlite import ir  # type: ignore[import-not-found,import-untyped,unused-ignore]
from numba import njit, types
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def compiled(function: _Function) -> _Function:
    """Without the GIL or checks of bounds, and kept on disk if any folder can be written to."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(_Function, njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(_Function, njit(**options)(function))


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> list[_Result]:
    """In order. Numba's own threads would not survive a fork, nor being started from two threads."""
    if threads == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def _add_four(_: Any, sums: Any, place: Any, terms: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        target = builder.bitcast(builder.gep(start, [arguments[1]]), four.as_pointer())
        vector = ir.Constant(four, None)
        for lane in range(4):
            term = builder.extract_value(arguments[2], lane)
            vector = builder.insert_element(vector, term, ir.Constant(ir.IntType(32), lane))
        builder.store(builder.fadd(builder.load(target, align=8), vector), target, align=8)

    return types.void(sums, types.int64, terms), emit


# `sums.flat[place : place + 4] += terms` in one step. Numba would take four, and a fit is mostly this.
add_four: Any = intrinsic(_add_four)
