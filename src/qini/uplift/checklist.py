"""What a coefficient leaves out, after Radcliffe and Surry: a verdict in words on each point."""

from itertools import combinations

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic
from qini.core.compare import Test, judge_gap
from qini.core.intervals import ALPHA, Noise, holm, interval, p_value
from qini.core.results import Estimate
from qini.uplift.bands import BANDS, Bands
from qini.uplift.report import Check

_EACH = np.eye(BANDS)
_TOO_THIN = Check("cannot tell", "Too few bands hold enough of both arms to tell.", None, None)


def checklist(bands: Bands, unit: float) -> dict[str, Check]:
    checks = {"reversals": _reversals, "harm": _harm, "calibration": _calibration, "spread": _spread}
    return {
        name: check(bands, unit) if bands.usable.sum() > 1 else _TOO_THIN for name, check in checks.items()
    }


def against_training(training: Statistic, validation: Statistic, units: tuple[float, float]) -> Check:
    """The two sets of rows are taken to be independent."""
    scale, before, after = units[0] / units[1], training.noise, validation.noise
    noise = Noise(
        before.variance * scale**2 + after.variance,
        before.padding * scale**2 + after.padding,
        0.0,
        min(before.freedom, after.freedom),
    )
    gap = training.value * scale - validation.value
    estimate, p = interval(gap, noise).times(units[1]), p_value(gap, noise)
    if p >= ALPHA:
        return Check("pass", "The Qini on training rows is not shown to differ from that here.", estimate, p)
    if gap > 0:
        return Check(
            "fail", "The Qini is higher on training rows than here: the model is overfitted.", estimate, p
        )
    return Check(
        "fail", "The Qini is lower on training rows than here: the two sets are not alike.", estimate, p
    )


def _reversals(bands: Bands, unit: float) -> Check:
    pairs = list(combinations(np.flatnonzero(bands.usable).tolist(), 2))
    found = _clearest_gain(bands, [_EACH[later] - _EACH[earlier] for earlier, later in pairs])
    if found is None:
        return Check("pass", "No band is shown to gain more than one ranked above it.", None, None)
    place, (estimate, p) = found
    earlier, later = pairs[place]
    words = f"Band {later + 1} gains more than band {earlier + 1}, which is ranked above it."
    return Check("fail", words, estimate.times(unit), p)


def _harm(bands: Bands, unit: float) -> Check:
    segments = {f"band {band + 1}": _EACH[band] for band in np.flatnonzero(bands.usable[:-1])}
    for start in range(BANDS):
        if bands.usable[start:].all():
            name = f"the bottom {(BANDS - start) / BANDS:.0%}" if start else "people on average"
            segments[name] = _EACH[start:].mean(axis=0)
    found = _clearest_gain(bands, [-segment for segment in segments.values()])
    if found is None:
        return Check("pass", "No segment is shown to be harmed by treatment.", None, None)
    place, (estimate, p) = found
    return Check("fail", f"Treatment harms {list(segments)[place]}.", estimate.negated().times(unit), p)


def _calibration(bands: Bands, unit: float) -> Check:
    """The slope of the bands' uplifts on their mean scores."""
    size = np.abs(bands.mean_scores).max() or 1.0
    scores = bands.mean_scores / size
    centred = (scores - scores[bands.usable].mean()) * bands.usable
    if np.abs(centred).max() < 1e-12:
        return Check(
            "cannot tell", "The scores do not vary enough between bands to give a slope.", None, None
        )
    slope = bands.uplifts.combined(centred[:, None] / (centred @ centred))
    estimate = interval(slope.value[0], slope.noise[0]).times(unit / float(size))
    with np.errstate(all="ignore"):
        p = p_value(slope.value[0] - size / unit, slope.noise[0])
    if estimate.low is None or p != p:
        return Check("fail", "The scores are not on the scale of uplifts.", None, None)
    if p < ALPHA:
        how = "more" if estimate.value < 1 else "less"
        words = f"Scores vary {how} than uplift does, so do not read them as uplift."
        return Check("fail", words, estimate, p)
    if estimate.low > 0:
        return Check(
            "pass", "Uplift follows the scores with a slope not shown to differ from 1.", estimate, p
        )
    return Check("cannot tell", "The slope of uplift on the scores could be 1, or 0.", estimate, p)


def _spread(bands: Bands, unit: float) -> Check:
    ends = (_EACH[:2].sum(axis=0) - _EACH[-2:].sum(axis=0)) / 2
    if not bands.usable[ends != 0].all():
        return _TOO_THIN
    ((estimate, p),) = _tests(bands, [ends])
    if p >= ALPHA:
        return Check(
            "cannot tell",
            "The top fifth is not shown to gain more than the bottom fifth.",
            estimate.times(unit),
            p,
        )
    if estimate.value > 0:
        return Check("pass", "The top fifth gains more than the bottom fifth.", estimate.times(unit), p)
    return Check("fail", "The top fifth gains less than the bottom fifth.", estimate.times(unit), p)


def _tests(bands: Bands, contrasts: list[Array]) -> list[Test]:
    family, scale = bands.uplifts.combined(np.column_stack(contrasts)), bands.uplifts.noise.variance.max()
    return [judge_gap(float(value), family.noise[place], scale) for place, value in enumerate(family.value)]


def _clearest_gain(bands: Bands, contrasts: list[Array]) -> tuple[int, tuple[Estimate, float]] | None:
    """The contrast most surely above zero, if any is shown to be once their number is allowed for."""
    tests = _tests(bands, contrasts)
    adjusted = holm([p for _, p in tests])
    shown = [place for place, (gap, _) in enumerate(tests) if gap.value > 0 and adjusted[place] < ALPHA]
    place = min(shown, key=lambda place: tests[place][1], default=None)
    return None if place is None else (place, (tests[place][0], adjusted[place]))
