"""The one sort: exact, highest key first.

NumPy sorts values several times faster than it sorts indexes. So each key becomes an integer of the
same order, what must travel with it goes into the low bits, and those integers are sorted. The
packing is ours.
"""

from threading import Thread

import numpy as np

from qini.core.arrays import Array, Floats, Ints, Mask, Numbers, blocks, extent, threads_for

FLAG_BITS = 2
_MIN_TO_PACK = 2000
_MIN_FOR_THREADS = 80_000
_FLAGGED_LIMIT = 1 << (63 - FLAG_BITS)
# This factor clears the two top exponent bits of a float64 below 2**128, and is exact unless it underflows.
_SHRINK = 2.0**-640


def sort_rows(key: Numbers) -> tuple[Ints, Mask]:
    """Return row numbers by falling key, ties in any order, and a mask of the last in each tie group."""
    if len(key) < _MIN_TO_PACK or key.dtype.itemsize > 8:  # No integer is as wide as a long double.
        order = key.argsort()[::-1].copy()
        return order, ends_of_ties(key.take(order))
    if step := _direction(key):
        return np.arange(len(key)) if step > 0 else np.arange(len(key) - 1, -1, -1), ends_of_ties(key[::step])
    row_bits = (len(key) - 1).bit_length()
    extremes: Numbers = np.array(extent(key)[::-1])
    first, last = _ordinals(extremes)
    is_positive = key.dtype == np.float64 and extremes[1] > 0  # Then the bits are already in order.
    lost_bits = max(0, (int(last) - int(first)).bit_length() + row_bits - 64)

    packed = np.empty(len(key), np.uint64)
    for block in blocks(len(key)):
        if is_positive:
            leading = extremes.view(np.uint64)[0] - key[block].view(np.uint64)
        else:
            leading = (_ordinals(key[block]) - first).view(np.uint64)
        leading >>= lost_bits
        leading <<= row_bits
        np.bitwise_or(leading, np.arange(block.start, block.stop, dtype=np.uint64), out=packed[block])
    _sort(packed)

    ends = _group_ends(packed, row_bits)
    packed &= (1 << row_bits) - 1
    order = packed.view(np.int64)
    if lost_bits and not ends.all():
        _settle_clashes(key, order, ends, first, lost_bits)
    return order, ends


def sort_flags(key: Numbers, flags: Ints) -> tuple[Ints, Mask] | None:
    """Sort as `sort_rows` does, but return each row's flags in place of its number, which spares a gather.

    Return None if the keys leave no room for the flags.
    """
    if step := _direction(key):
        return flags[::step], ends_of_ties(key[::step])
    if key.dtype.itemsize > 8:
        return None
    packed = np.empty(len(key), np.int64)
    for block in blocks(len(key)):
        keys = key[block]
        if keys.dtype == np.float64:
            try:
                with np.errstate(under="raise"):
                    keys = keys * _SHRINK
            except FloatingPointError:
                return None
        ordinals = _ordinals(keys)
        least, most = extent(ordinals)
        if least < -_FLAGGED_LIMIT or most >= _FLAGGED_LIMIT:
            return None
        ordinals <<= FLAG_BITS
        np.bitwise_or(ordinals, flags[block], out=packed[block])
    _sort(packed)
    return packed.astype(np.uint8) & (1 << FLAG_BITS) - 1, _group_ends(packed.view(np.uint64), FLAG_BITS)


def sort_values(values: Floats) -> Floats:
    """Sort values upwards, where nothing need travel with them. The result may be a view of those given."""
    if len(values) < _MIN_TO_PACK:
        return np.sort(values)
    if step := _direction(values):
        return values[::-step]
    bits = values.view(np.int64).copy()  # Integers sort quicker, as they cannot be NaN.
    _sort(bits)
    if bits[0] < 0:
        negative = bits[: np.searchsorted(bits, 0)]
        negative[:] = negative[::-1]
    return bits.view(float)


def ends_of_ties(in_order: Array) -> Mask:
    ends = np.empty(len(in_order), bool)
    ends[-1] = True
    # NumPy compares several times faster when it walks forwards through memory.
    step = -1 if in_order.strides[0] < 0 else 1
    forwards = in_order[::step]
    ends[:-1] = (forwards[1:] != forwards[:-1])[::step]
    return ends


def number_values(values: Numbers) -> tuple[Numbers, Ints]:
    """Return the distinct values, rising, and each entry's place among them."""
    least, most = map(int, extent(values)) if values.dtype.kind in "iu" else (0, 2**63)
    if most < 2**63 and (span := most - least) <= 4 * len(values):
        offsets = values.astype(np.intp, copy=False)
        offsets = offsets - least if least else offsets
        occurs = np.zeros(span + 1, bool)
        occurs[offsets] = True
        places = offsets if occurs.all() else (np.cumsum(occurs) - 1).take(offsets)
        return np.flatnonzero(occurs) + least, places
    order, ends = sort_rows(values)
    places = np.empty(len(values), np.intp)
    places[order[::-1]] = np.cumsum(ends[::-1]) - 1
    return values[order[ends][::-1]], places


def _direction(key: Numbers) -> int:
    """Return the step that walks the keys from high to low if they are in order already, or else 0."""
    glimpse = key[:: len(key) // 8 + 1].tolist()
    rising = sorted(glimpse)
    if glimpse == rising[::-1] and (key[1:] <= key[:-1]).all():
        return 1
    return -1 if glimpse == rising and (key[1:] >= key[:-1]).all() else 0


def _sort(packed: Numbers) -> None:
    if threads_for(len(packed), _MIN_FOR_THREADS) == 1:
        packed.sort()
        return
    middle = len(packed) // 2
    packed.partition(middle)
    helper = Thread(target=packed[:middle].sort)
    helper.start()
    packed[middle:].sort()
    helper.join()


def _ordinals(key: Numbers) -> Ints:
    """Return a new int64 array that rises as the key falls, and is equal where keys are equal.

    A float's bits, read as a signed integer, are in its order once a negative's magnitude bits are flipped.
    This is the `totalOrder` of IEEE 754.
    """
    if key.dtype == np.uint64:
        return (key ^ (2**63 - 1)).view(np.int64)
    if key.dtype.kind != "f":
        return ~key.astype(np.int64, copy=False)
    sign_bit = 8 * key.dtype.itemsize - 1
    bits = (0 - key).view(f"i{key.dtype.itemsize}")  # Unlike negating, this merges 0.0 and -0.0.
    magnitude_of_negatives = bits >> sign_bit
    magnitude_of_negatives &= (1 << sign_bit) - 1
    bits ^= magnitude_of_negatives
    return bits.astype(np.int64, copy=False)


def _group_ends(packed: Numbers, low_bits: int) -> Mask:
    ends = np.empty(len(packed), bool)
    ends[-1] = True
    for block in blocks(len(packed) - 1):
        np.greater_equal(packed[block] ^ packed[1:][block], 1 << low_bits, out=ends[block])
    return ends


def _settle_clashes(key: Numbers, order: Ints, ends: Mask, first: np.int64, lost_bits: int) -> None:
    """Order and split, in place, the runs whose leading bits are equal."""
    run_ends = ends.copy()
    stop = 0
    for block in blocks(len(order)):
        if block.stop <= stop:
            continue
        # Take whole runs, about a block at a time, to keep memory small.
        start, stop = stop, block.stop + int(run_ends[block.stop - 1 :].argmax())
        clashes = ~run_ends[start:stop]
        clashes[1:] |= ~run_ends[start : stop - 1]
        places = np.flatnonzero(clashes) + start
        rows = order[places]
        keys = key[rows]
        if (keys[1:] <= keys[:-1]).all():
            ends[places[:-1]] = keys[1:] != keys[:-1]
            continue
        run: Ints = np.cumsum(run_ends[places]) - run_ends[places]
        lost = (_ordinals(keys) - first) & (1 << lost_bits) - 1
        # These keys span fewer bits than the last ones, so the recursion ends.
        within, ends[places] = sort_rows(-(run << lost_bits | lost))
        order[places] = rows[within]
