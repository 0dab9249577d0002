"""The two curves of an experiment. A mean over an arm that has no rows yet counts as zero."""

import numpy as np

from qini.core.arrays import Array
from qini.core.curve import Height
from qini.core.tally import Tally


def _per(amount: Array, weight: Array) -> Array:
    has_rows = weight > 0
    if np.count_nonzero(has_rows) == len(weight):
        return amount / weight
    return np.divide(amount, weight, out=np.zeros(len(weight)), where=has_rows)


def _qini(tally: Tally) -> Array:
    sums = tally.sums  # unpacking would show on a short array
    return sums[1, 1] - sums[1, 0] * _per(sums[0, 1], sums[0, 0])


def _qini_slopes(tally: Tally) -> Array:
    (controls, treated), (control_total, _) = tally.sums
    control_mean, ratio = _per(control_total, controls), _per(treated, controls)
    return np.array([[control_mean * ratio, -control_mean], [-ratio, np.ones(len(ratio))]])


def mean_uplift(tally: Tally) -> Array:
    (controls, treated), (control_total, treated_total) = tally.sums
    return _per(treated_total, treated) - _per(control_total, controls)


def _uplift_slopes(tally: Tally) -> Array:
    (controls, treated), (control_total, treated_total) = tally.sums
    control_mean, treated_mean = _per(control_total, controls), _per(treated_total, treated)
    per_control, per_treated = _per(tally.x, controls), _per(tally.x, treated)
    uplift = treated_mean - control_mean
    by_weight = [uplift + per_control * control_mean, uplift - per_treated * treated_mean]
    return np.array([by_weight, [-per_control, per_treated]])


# Extra outcomes among the treated rows so far.
QINI = Height(_qini, _qini_slopes)
# Extra outcomes if all rows so far were treated. Money is read off this one.
UPLIFT = Height(lambda tally: tally.x * mean_uplift(tally), _uplift_slopes)
