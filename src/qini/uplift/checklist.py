"""What a coefficient leaves out, after Radcliffe and Surry (2011): a verdict in words on each point."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats, Mask
from qini.core.inference import ALPHA, Test, VarianceFunction, holm
from qini.core.linearized import Linearized
from qini.core.moments import Moments
from qini.uplift.estimators import BANDS, Bands
from qini.uplift.report import Check

_EACH = np.eye(BANDS)
_TOO_THIN = Check("cannot tell", "Too few bands hold enough of both arms to tell.", None, None)


@dataclass(frozen=True)
class _Evidence:
    bands: Bands
    usable: Mask
    moments: Moments

    def contrasts(self, weights: list[Floats]) -> tuple[Floats, VarianceFunction]:
        family = self.bands.uplifts.combined(np.array(weights))
        return family.values, self.moments.variance_function(family, tuned.UPLIFT)

    def tests(self, weights: list[Floats]) -> list[Test]:
        values, function = self.contrasts(weights)
        return function.tests(values, float(self.moments.variance(self.bands.uplifts).max()))

    def clearest_gain(self, weights: list[Floats]) -> tuple[int, Test] | None:
        """Return the contrast most surely above zero, if any is once their number is allowed for."""
        tests = self.tests(weights)
        adjusted = holm([p for _, p in tests])
        shown = [place for place, (gap, _) in enumerate(tests) if gap.value > 0 and adjusted[place] < ALPHA]
        place = min(shown, key=lambda place: tests[place][1], default=None)
        return None if place is None else (place, (tests[place][0], adjusted[place]))


def checklist(bands: Bands, usable: Mask, moments: Moments) -> dict[str, Check]:
    checks = {"reversals": _reversals, "harm": _harm, "calibration": _calibration, "spread": _spread}
    evidence = _Evidence(bands, usable, moments)
    return {name: check(evidence) if usable.sum() > 1 else _TOO_THIN for name, check in checks.items()}


def against_training(training: tuple[Linearized, Moments], validation: tuple[Linearized, Moments]) -> Check:
    """Compare the Qini areas of two sets of rows, which are taken to be independent."""
    before, after = (
        moments.variance_function(area, tuned.QINI_AREA) for area, moments in (training, validation)
    )
    function = VarianceFunction.of(
        before.variance + after.variance, before.offset + after.offset, 0.0, np.minimum(before.df, after.df)
    )
    gap = training[0].values - validation[0].values
    (estimate,), (p,) = function.intervals(gap), function.p_values(gap)
    if p >= ALPHA:
        return Check("pass", "The Qini on training rows is not shown to differ from that here.", estimate, p)
    if gap > 0:
        return Check(
            "fail", "The Qini is higher on training rows than here: the model is overfitted.", estimate, p
        )
    return Check(
        "fail", "The Qini is lower on training rows than here: the two sets are not alike.", estimate, p
    )


def _reversals(evidence: _Evidence) -> Check:
    pairs = list(combinations(np.flatnonzero(evidence.usable).tolist(), 2))
    found = evidence.clearest_gain([_EACH[later] - _EACH[earlier] for earlier, later in pairs])
    if found is None:
        return Check("pass", "No band is shown to gain more than one ranked above it.", None, None)
    place, (estimate, p) = found
    earlier, later = pairs[place]
    words = f"Band {later + 1} gains more than band {earlier + 1}, which is ranked above it."
    return Check("fail", words, estimate, p)


def _harm(evidence: _Evidence) -> Check:
    segments = {f"band {band + 1}": _EACH[band] for band in np.flatnonzero(evidence.usable[:-1])}
    for start in range(BANDS):
        if evidence.usable[start:].all():
            name = f"the bottom {(BANDS - start) / BANDS:.0%}" if start else "people on average"
            segments[name] = _EACH[start:].mean(axis=0)
    found = evidence.clearest_gain([-segment for segment in segments.values()])
    if found is None:
        return Check("pass", "No segment is shown to be harmed by treatment.", None, None)
    place, (estimate, p) = found
    return Check("fail", f"Treatment harms {list(segments)[place]}.", estimate.negated(), p)


def _calibration(evidence: _Evidence) -> Check:
    """The slope of the bands' uplifts on their mean scores."""
    size = np.abs(evidence.bands.mean_scores).max() or 1.0
    scores = evidence.bands.mean_scores / size
    centred = (scores - scores[evidence.usable].mean()) * evidence.usable
    if np.abs(centred).max() < 1e-12:
        return Check(
            "cannot tell", "The scores do not vary enough between bands to give a slope.", None, None
        )
    slope, function = evidence.contrasts([centred / (centred @ centred)])
    estimate = function.intervals(slope)[0].times(1 / float(size))
    with np.errstate(all="ignore"):  # Scores may be of any size.
        (p,) = function.p_values(slope - size)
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


def _spread(evidence: _Evidence) -> Check:
    ends = (_EACH[:2].sum(axis=0) - _EACH[-2:].sum(axis=0)) / 2
    if not evidence.usable[ends != 0].all():
        return _TOO_THIN
    ((estimate, p),) = evidence.tests([ends])
    if p >= ALPHA:
        return Check(
            "cannot tell",
            "The top fifth is not shown to gain more than the bottom fifth.",
            estimate,
            p,
        )
    if estimate.value > 0:
        return Check("pass", "The top fifth gains more than the bottom fifth.", estimate, p)
    return Check("fail", "The top fifth gains less than the bottom fifth.", estimate, p)
