"""How the inner loops are compiled, and two machine instructions that Numba does not offer.

Numba's cache notices a change only in a function's own file. So a compiled function calls no other from
another file, and takes tuned constants as arguments.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from llvmlite import ir  # type: ignore[import-not-found,import-untyped,unused-ignore]
from numba import njit, types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _SelfMendingCache(FunctionCache):  # type: ignore[misc,unused-ignore]
    """Numba does not sync its cache, so a crash can cut a file short. Its own class then fails for good."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call,unused-ignore]
        except (EOFError, pickle.UnpicklingError):
            # With an empty index, the function is compiled and saved again.
            self.flush()  # type: ignore[no-untyped-call,unused-ignore]
            return None


def compiled(function: _Function) -> _Function:
    """Compile without the GIL or checks of bounds, and keep it on disk if any folder can be written to."""
    dispatcher: Any = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        # This is what `cache=True` does with Numba's own class.
        dispatcher._cache = _SelfMendingCache(function)  # type: ignore[no-untyped-call,unused-ignore]
    return cast(_Function, dispatcher)


def _add_four(_: Any, sums: Any, place: Any, terms: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        target = _address(context, builder, signature, arguments, four.as_pointer())
        vector = ir.Constant(four, None)
        for lane in range(4):
            term = builder.extract_value(arguments[2], lane)
            vector = builder.insert_element(vector, term, ir.Constant(ir.IntType(32), lane))
        builder.store(builder.fadd(builder.load(target, align=8), vector), target, align=8)

    return types.void(sums, types.int64, terms), emit


# This does `sums.flat[place : place + 4] += terms` in one step. Numba would take four, and a fit is
# mostly this.
add_four: Any = intrinsic(_add_four)


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, whole = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, whole, whole, whole])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        # The three flags say that it is to be read, to be kept in every cache, and is data.
        builder.call(
            function, [_address(context, builder, signature, arguments, byte), *map(whole, (0, 3, 1))]
        )

    return types.void(array, types.int64), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointer: Any) -> Any:
    """Return that of `array.flat[place]`, from the first two arguments. The array is contiguous."""
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), pointer)


# This starts `array.flat[place]` on its way from memory. Rows too many for the cache then cost little more.
prefetch: Any = intrinsic(_prefetch)
