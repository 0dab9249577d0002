"""Any library's column as NumPy numbers, or else as places among its distinct items."""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qini.core.arrays import Ints, Numbers


def read_column(given: Any) -> tuple[Numbers, list[Any] | None]:
    """Return numbers and None, or else places and the distinct items, each of which occurs."""
    # Each library numbers its own text several times faster than it hands it over.
    dtype = given.dtype if hasattr(given, "dtype") else getattr(given, "type", None)
    kind = "" if isinstance(dtype, np.dtype) else str(dtype)
    if hasattr(given, "factorize") and kind.startswith(("str", "large_string", "category")):
        return _relabelled(*given.factorize(use_na_sentinel=False))
    if hasattr(given, "to_physical") and kind.startswith(("String", "Categorical", "Enum")):
        return _of_polars(given)
    if hasattr(given, "to_physical") and kind.endswith("Int128"):  # NumPy has no such type.
        return _of_items(given.to_list())
    if hasattr(given, "dictionary_encode") and kind.startswith("dictionary"):
        return read_column(given.cast(given.type.value_type))  # Arrow would give its nulls a label.
    if hasattr(given, "dictionary_encode") and kind in ("string", "large_string"):
        encoded = given.dictionary_encode(null_encoding="encode")
        encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    return _of_array(given)


def _relabelled(places: Ints, distinct: Any) -> tuple[Numbers, list[Any] | None]:
    """Read a factorized column, whose categories may be numbers."""
    if (values := _as_array(distinct)).dtype.kind == "O":
        return places, values.tolist()
    return _of_array(values.take(places))


def _of_polars(given: Any) -> tuple[Ints, list[Any]]:
    import polars

    if not given.null_count() and (pair := _of_two_labels(given)):
        return pair
    text = given.cast(polars.String)
    distinct = text.unique().sort(nulls_last=True)
    places = text.cast(polars.Enum(distinct.drop_nulls())).to_physical()
    return places.fill_null(len(distinct) - bool(len(distinct))).to_numpy(), distinct.to_list()


def _of_two_labels(text: Any) -> tuple[Ints, list[Any]] | None:
    """Read text of just two labels, as arms and classes are. Comparing twice is quicker than hashing."""
    if not len(text) or (is_first := np.asarray(text == text[0])).all():
        return None
    second = text[int(is_first.argmin())]
    is_second = np.asarray(text == second)
    return (is_second.view(np.uint8), [text[0], second]) if (is_first | is_second).all() else None


def _as_array(given: Any) -> NDArray[Any]:
    """Convert to an array: of objects where NumPy would round integers or turn numbers into text."""
    # Asked in their own way, pandas and Polars answer several times sooner.
    is_series = hasattr(given, "factorize") or hasattr(given, "to_physical")
    values = np.asarray(given.to_numpy() if is_series else given)
    is_sequence = isinstance(given, list | tuple)
    if is_sequence and values.dtype.kind == "U" and set(map(type, given)) != {str}:
        return np.array(given, object)
    if values.dtype != float or values.ndim != 1 or isinstance(given, np.ndarray):
        return values
    stored = str(getattr(given, "dtype", getattr(given, "type", ""))).lower()
    if not stored.startswith(("float", "double")) and (np.abs(values) >= 2**53).any():
        if hasattr(given, "to_pylist"):
            return np.array(given.to_pylist(), object)
        return np.array(given.astype(object) if hasattr(given, "factorize") else list(given), object)
    return values


def _of_array(given: Any) -> tuple[Numbers, list[Any] | None]:
    values = _as_array(given)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"its shape is {values.shape}")
    if isinstance(given, np.ndarray) and hasattr(given, "mask") and given.mask.any():
        values = values.astype(values.dtype if values.dtype.kind in "fM" else object)
        values[given.mask.ravel()] = None
    if values.dtype.kind == "M":  # Python's dates end at microseconds.
        moments, places = np.unique(values.astype("M8[us]"), return_inverse=True)
        return places, moments.tolist()
    if values.dtype.kind in "biuf":
        return np.ascontiguousarray(values, values.dtype.newbyteorder("=")), None
    if values.dtype.kind not in "OUST":
        raise ValueError(f"it holds {values.dtype}")
    if values.dtype.kind == "U" and (pair := _of_two_labels(values)):
        return pair[0], list(map(str, pair[1]))
    return _of_items((values.astype(str) if values.dtype.kind == "S" else values).tolist())


def _of_items(entries: list[Any]) -> tuple[Ints, list[Any]]:
    places: dict[Any, int] = defaultdict(count().__next__)
    try:  # Bytes are made quickest, but number only 256 items.
        return np.frombuffer(bytearray(map(places.__getitem__, entries)), np.uint8), list(places)
    except ValueError:
        return np.fromiter(map(places.__getitem__, entries), np.intp, len(entries)), list(places)
