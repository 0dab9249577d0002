"""Every statistic of one model, from one sort, before any variance is known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats, Mask, Vector
from qini.core.curves import increments
from qini.core.linearized import Gradient, Linearized
from qini.core.moments import Moments
from qini.core.ranked import Coarsening, Integral, Ranked, Ranking
from qini.core.tally import Rows, Tally
from qini.uplift.coefficients import QINI, UPLIFT
from qini.uplift.experiment import Experiment
from qini.uplift.shift import PERCENTS

_Item = TypeVar("_Item")

BANDS = 10
BAND_STARTS, BAND_STOPS = np.arange(BANDS) / BANDS, np.arange(1, BANDS + 1) / BANDS
GRID = np.array([1, 2, *range(5, 100, 5)]) / 100  # The shares at which a model is tried.
DRAWN_AT = np.arange(1, 21) / 20  # The shares at which a Qini curve's band is drawn.

TOO_THIN = f"an arm has fewer than {tuned.MIN_ROWS} rows' or {tuned.MIN_UNITS} clusters' worth of weight"

_LARGE_GROUP = 0.01
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Forms(Generic[_Item]):
    """Something for each form of an experiment's rows. Forms that are the same share one."""

    curves: _Item  # The outcomes themselves, for Qini curves and anything else about an arm's level.
    residualized: _Item  # The outcomes less any predictions, for differences between the arms only.
    scored: _Item  # The rows of the AIPW scores, for RATE.


def rankings(
    experiment: Experiment[Vector],
    score: Vector,
    share: float | None,
    integrals: Forms[Mapping[str, Integral]],
) -> list[Ranking[Vector]]:
    """Return what to tally for one score. `share` is a volume that must be read exactly."""
    wanted: dict[Rows[Vector], dict[str, Integral]] = {}
    for form, of_form in vars(integrals).items():
        wanted.setdefault(getattr(experiment, form), {}).update(of_form)
    exact_at = np.array([share or 1.0])
    return [
        Ranking(
            rows,
            score,
            None,
            Coarsening(of_rows, exact_at, np.append(GRID, share or []), rows is experiment.residualized),
        )
        for rows, of_rows in wanted.items()
    ]


def next_forms(experiment: Experiment[Vector], tallies: Iterator[Ranked]) -> Forms[Ranked]:
    """Take the tallies that `rankings` asked for, for one score."""
    forms = [experiment.curves, experiment.residualized, experiment.scored]
    found = {rows: next(tallies) for rows in dict.fromkeys(forms)}
    return Forms(*map(found.__getitem__, forms))


@dataclass(frozen=True)
class CutOffs:
    """The volumes at which a model is tried, by rising share. The last is everyone."""

    shares: Floats
    # The gain of treating each top share, in extra outcomes for each member of the audience. The profit of a
    # plan is this, times the value of an outcome, less its share times the cost of treating one person.
    gains: Linearized
    rules: list[tuple[float, float, float, float]]  # As in a `Plan`, from its share on.

    @classmethod
    def of(cls, coarse: Ranked, fine: Ranked, shares: Floats) -> "CutOffs":
        assert fine.groups is not None
        x, (group, part) = fine.tally.x, fine.tally.locate(shares)
        keys, tied = fine.groups.keys[group], (x[group + 1] - x[group]) / x[-1]
        if fine.bins is not None:  # A bin's scores are taken to be evenly spread, and none to tie.
            width = fine.bins.widths[group]
            keys, tied, part = keys + width * (1 - part), tied * (width == 0), np.where(width > 0, 1, part)
        thresholds = (keys.astype(float if keys.dtype.kind in "bf" else keys.dtype) + 0).tolist()
        rules = list(zip(shares.tolist(), thresholds, tied.tolist(), part.tolist(), strict=True))
        return cls(shares, increments(coarse, fine.tally, UPLIFT, np.zeros(len(shares)), shares), rules)


@dataclass(frozen=True)
class Bands:
    """A ranking cut into tenths."""

    uplifts: Linearized
    mean_scores: Floats
    treated_shares: Floats

    @classmethod
    def of(cls, coarse: Ranked, fine: Ranked) -> "Bands":
        assert fine.groups is not None
        assert fine.groups.key_sums is not None
        assert coarse.cells.points is not None
        tally, scores = coarse.tally, np.add.reduceat(fine.groups.key_sums, coarse.cells.points[:-1])
        in_band = (tally.taken(BAND_STOPS) - tally.taken(BAND_STARTS)) * BANDS
        uplifts = increments(coarse, fine.tally, UPLIFT, BAND_STARTS, BAND_STOPS) * BANDS
        treated = in_band @ np.diff(tally["n_treated"]) / tally.x[-1]
        return cls(uplifts, in_band @ scores, treated.round(12))  # Half a percent then always prints alike.


def qini_heights(coarse: Ranked, fine: Tally) -> Linearized:
    return increments(coarse, fine, QINI, np.zeros(len(DRAWN_AT)), DRAWN_AT)


def shares_to_try(tally: Tally, share: float | None) -> Floats:
    """Return a grid with any share that was asked for, and then everyone."""
    # Where the grid would divide a large tie group, its ends stand in, since profit peaks at one of them.
    group = tally.locate(GRID)[0]
    start, end = tally.x[group] / tally.x[-1], tally.x[group + 1] / tally.x[-1]
    large = end - start >= _LARGE_GROUP
    return with_shares(np.concatenate([GRID[~large], start[large], end[large]]), np.array([share or 1.0]))


def with_shares(grid: Floats, wanted: Floats) -> Floats:
    """Return rising shares up to 1, with those `wanted` and none that differs from them by rounding."""
    wanted = np.append(wanted, 1.0)
    is_apart = np.abs(grid[:, None] - np.append(wanted, 0)).min(axis=1) > _ROUNDING
    return np.array(sorted({*grid[is_apart].tolist(), *wanted.tolist()}))


def score_percentiles(fine: Ranked) -> list[float]:
    """Return them by weight, from the least score to the greatest."""
    assert fine.groups is not None
    keys = fine.groups.keys[fine.tally.locate(PERCENTS[:0:-1])[0]]
    return np.append(keys, fine.groups.first_key).astype(float).tolist()


def has_both_arms(uplifts: Linearized, sizes: Floats | float, moments: Moments) -> Mask:
    """Return whether each of these differences in means, times its size, rests on enough of either arm."""
    (derivative,) = uplifts.derivative.by_cells
    tables = np.concatenate([derivative.table * arm[:, None] for arm in np.eye(2)])
    by_arm = Linearized(
        np.zeros(len(tables)), {Gradient(derivative.cells, ("n",), tables): np.eye(len(tables))}
    )

    def is_enough(powers: Floats, count: int) -> Mask:
        # An arm's derivatives add up to the size, so their squares give Kish's effective number.
        squares = powers[0].reshape(2, -1)
        return ((squares > 0) & (sizes**2 > squares * (count - 1e-6))).all(axis=0)

    usable = is_enough(moments.row_powers(by_arm), tuned.MIN_ROWS)
    return (
        usable & is_enough(moments.unit_powers(by_arm), tuned.MIN_UNITS)
        if moments.has_few_clusters
        else usable
    )
