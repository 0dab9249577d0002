"""The sort against NumPy's own, on keys chosen to clash, and longer than a block."""

import numpy as np
import pytest

from qini.core.sort import sort_flags, sort_rows

TINY, HUGE = 5e-324, np.finfo(float).max
KEYS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "few levels": lambda rng, n: rng.normal(size=5)[rng.integers(5, size=n)],
    "constant": lambda rng, n: np.full(n, 0.3),
    "last bits": lambda rng, n: 1 + np.spacing(1.0) * rng.integers(50, size=n),
    "last bits, both signs": lambda rng, n: (
        rng.choice([-3, 1e-9, 7], n) * (1 + 2e-16 * rng.integers(9, size=n))
    ),
    "narrow with outliers": lambda rng, n: np.where(rng.random(n) < 0.01, -1e300, 1 + 1e-12 * rng.random(n)),
    "extremes": lambda rng, n: rng.choice([0.0, -0.0, TINY, -TINY, 2 * TINY, HUGE, -HUGE, 1.0], n),
    "signed zeros": lambda rng, n: rng.choice([0.0, -0.0, 1.0, -1.0], n),
    "very small": lambda rng, n: 1e-125 * (1 + 2e-16 * rng.integers(9, size=n)),
    "very large": lambda rng, n: rng.normal(size=n) * 2.0 ** rng.integers(126, 130, size=n),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "float16": lambda rng, n: rng.normal(size=n).astype(np.float16),
    "long double": lambda rng, n: 1 + np.finfo(np.longdouble).eps * rng.integers(9, size=n),
    "int64 ends": lambda rng, n: rng.choice([-(2**63), 0, 2**63 - 9], n) + rng.integers(9, size=n),
    "uint64 ends": lambda rng, n: np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64)[
        rng.integers(5, size=n)
    ],
    "int8": lambda rng, n: rng.integers(-128, 128, size=n).astype(np.int8),
    "bool": lambda rng, n: rng.random(n) < 0.5,
}


def check(key):
    falling = np.sort(key)[::-1]
    last_of_group = np.append(falling[1:] != falling[:-1], True)
    order, ends = sort_rows(key)
    assert np.array_equal(np.sort(order), np.arange(len(key)))
    assert np.array_equal(key[order], falling)
    assert np.array_equal(ends, last_of_group)

    flags = np.random.default_rng(1).integers(4, size=len(key)).astype(np.uint8)
    if packed := sort_flags(key, flags):
        group = np.cumsum(last_of_group) - last_of_group
        assert np.array_equal(np.sort(4 * group + packed[0]), np.sort(4 * group + flags[order]))
        assert np.array_equal(packed[1], last_of_group)
    return packed is not None


@pytest.mark.parametrize("rows", [1, 2, 37, 16_385, 50_000])
@pytest.mark.parametrize("kind", KEYS)
def test_order_and_ties_are_exact(kind, rows):
    key = KEYS[kind](np.random.default_rng(rows), rows)
    nearly_in_order = np.sort(key)
    nearly_in_order[-2:] = nearly_in_order[-2:][::-1]
    for arranged in (key, np.sort(key), np.sort(key)[::-1], nearly_in_order):
        check(arranged)


@pytest.mark.parametrize("kind", ["normal", "few levels", "last bits, both signs"])
def test_long_ordinary_keys_are_exact_and_take_the_quick_path(kind):
    assert check(KEYS[kind](np.random.default_rng(0), 450_001))
