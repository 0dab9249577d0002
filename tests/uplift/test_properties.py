"""Seeded random tables against brute force in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

import brute
from qini import UndefinedWarning, uplift

CONVENTIONS = ["optimum", "zero_downlift", "unscaled", "overall_effect", "uplift_auc"]
seeds = pytest.mark.parametrize("seed", range(40))


def table(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(4, 25)
    t = rng.permutation([0, 1, *(rng.random(n - 2) < rng.choice([0.2, 0.5, 0.85]))])
    y = (rng.random(n) < rng.choice([0.1, 0.5, 0.9])) * (rng.integers(-20, 99, n) / 4 if seed % 3 == 2 else 1)
    return rng, y, rng.integers(-8, rng.choice([-6, 0, 50]), n), t


def measure(name, *columns, **options):
    if name == "uplift_auc":
        return uplift.uplift_auc(*columns, **options)
    return uplift.qini_coefficient(*columns, normalization=name, **options)


def assert_is(expected, function, *arguments, **options):
    if expected is None:
        with pytest.warns(UndefinedWarning):
            assert math.isnan(function(*arguments, **options))
    else:
        assert function(*arguments, **options) == pytest.approx(float(expected), rel=1e-11, abs=1e-12)


def assert_agrees(rows, *columns, **options):
    for name in CONVENTIONS:
        assert_is(brute.coefficient(rows, name), measure, name, *columns, **options)
    for share in (Fraction(3, 10), Fraction(11, 20), 1):
        assert_is(brute.uplift_at(rows, share), uplift.uplift_at, *columns, share=float(share), **options)


@seeds
def test_any_row_order(seed):
    rng, y, score, t = table(seed)
    for order in (np.arange(len(y)), rng.permutation(len(y)), np.argsort(y)):
        assert_agrees(brute.rows_of(y, score, t), y[order], score[order], t[order])


@seeds
def test_monotone_transforms_and_scores_that_differ_in_their_last_bit(seed):
    _, y, score, t = table(seed)
    rows = brute.rows_of(y, score, t)
    for transformed in (
        np.exp(score),
        score * 1e-300,
        score * 1e300,
        1.5 + score * np.spacing(1.5),
        score + 2**62,
    ):
        assert_agrees(rows, y, transformed, t)


@seeds
def test_whole_weights_equal_repeated_rows_at_any_scale(seed):
    rng, y, score, t = table(seed)
    weight = rng.integers(0, 4, len(y))
    weight[[t.argmin(), t.argmax()]] += 1
    rows = brute.rows_of(*(np.repeat(column, weight) for column in (y, score, t)))
    for scale in (1, 0.1, 1e200, 1e-200):
        assert_agrees(rows, y, score, t, weight=weight * scale)


@seeds
def test_curves(seed):
    rng, y, score, t = table(seed)
    weight = rng.random(len(y)) * 1e30 if seed % 2 else None
    for kind in ("qini", "uplift"):
        curve = getattr(uplift, f"{kind}_curve")(y, score, t, weight=weight)
        expected = np.array(brute.curve(brute.rows_of(y, score, t, weight), kind), float)
        assert np.column_stack(tuple(curve)) == pytest.approx(expected, abs=1e-12 * abs(expected).max())
        assert curve.thresholds.tolist() == sorted(set(score), reverse=True)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8", "f2", "f4", ">f8", "g", "O", "U5"])
def test_any_dtype(dtype):
    rng, y, score, t = table(1)
    score, weight = score + 8, rng.integers(1, 100, len(y))
    columns = [column.astype(dtype) for column in (y, score, t)]
    assert_agrees(brute.rows_of(y, score, t), *columns)
    assert_agrees(brute.rows_of(y, score, t, weight), *columns, weight=weight.astype(dtype))


@pytest.mark.parametrize("seed", range(6))
def test_tie_groups_that_span_blocks(seed):
    """Repeating every row changes no coefficient."""
    rng, y, score, t = table(seed)
    order = rng.permutation(np.repeat(np.arange(len(y)), 8192 + seed % 2))
    weight = rng.random(len(y))
    assert_agrees(brute.rows_of(y, score, t), y[order], score[order] / 3, t[order])
    assert_agrees(brute.rows_of(y, score, t, weight), y[order], score[order], t[order], weight=weight[order])


def test_outcomes_near_the_largest_that_is_taken():
    _, y, score, t = table(2)
    expected = brute.coefficient(brute.rows_of(y, score, t), "unscaled")
    assert_is(expected * 2**90, measure, "unscaled", y * 2.0**90, score, t)
