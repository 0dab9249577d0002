"""The functions of `sklift.metrics`, under the same names, arguments and return shapes.

Results are scikit-uplift's, but for two mendings: a cut through tied scores takes a proportional part
of them, whatever their order, and the `total` row has a true standard error. What it refuses is refused
here with the same type of error.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qini import uplift as _uplift
from qini.core.arrays import Floats, Ints, Numbers
from qini.core.errors import InputError, UndefinedWarning
from qini.core.tally import SortOrder, Tally, rows_of
from qini.data.columns import Column
from qini.data.options import check_choice
from qini.uplift.coefficients import QINI, UPLIFT, mean_uplift
from qini.uplift.experiment import Experiment, in_memory

__all__ = [
    "average_squared_deviation",
    "make_uplift_scorer",
    "max_prof_uplift",
    "perfect_qini_curve",
    "perfect_uplift_curve",
    "qini_auc_score",
    "qini_curve",
    "response_rate_by_percentile",
    "treatment_balance_curve",
    "uplift_at_k",
    "uplift_auc_score",
    "uplift_by_percentile",
    "uplift_curve",
    "weighted_average_uplift",
]


def uplift_curve(y_true: Any, uplift: Any, treatment: Any) -> tuple[Floats, Floats]:
    x, y = _uplift.uplift_curve(*_columns(y_true, uplift, treatment))
    return x.astype(int), y


def qini_curve(y_true: Any, uplift: Any, treatment: Any) -> tuple[Floats, Floats]:
    x, y = _uplift.qini_curve(*_columns(y_true, uplift, treatment))
    return x.astype(int), y


def perfect_uplift_curve(y_true: Any, treatment: Any) -> tuple[Floats, Floats]:
    rows = _experiment(*_columns(y_true, np.zeros(len(y_true)), treatment)).rows
    y, t = rows.y == 1, rows.arm == 1
    controls_first = np.count_nonzero(y & ~t) > np.count_nonzero(~y & t)
    tally = SortOrder.of(np.int8(2) * (y == t) + (y if controls_first else t)).tally(rows)
    return tally.x.astype(int), UPLIFT.height(tally)


def perfect_qini_curve(y_true: Any, treatment: Any, negative_effect: bool = True) -> tuple[Floats, Floats]:
    rows = _experiment(*_columns(y_true, np.zeros(len(y_true)), treatment)).rows
    _check_flags(TypeError, negative_effect=negative_effect)
    tally = SortOrder.of(rows.y * (2 * np.asarray(rows.arm, np.int8) - 1)).tally(rows)
    x, y = tally.x.astype(int), QINI.height(tally)
    return (x, y) if negative_effect else (np.array([0, y[-1], x[-1]]), np.array([0, y[-1], y[-1]]))


def uplift_auc_score(y_true: Any, uplift: Any, treatment: Any) -> float:
    return _uplift.uplift_auc(*_columns(y_true, uplift, treatment))


def qini_auc_score(y_true: Any, uplift: Any, treatment: Any, negative_effect: bool = True) -> float:
    columns = _columns(y_true, uplift, treatment)
    _check_flags(TypeError, negative_effect=negative_effect)
    return _uplift.qini_coefficient(*columns, normalization="optimum" if negative_effect else "zero_downlift")


def uplift_at_k(y_true: Any, uplift: Any, treatment: Any, strategy: str, k: float = 0.3) -> float:
    arms, kind = _arms(y_true, uplift, treatment, strategy), np.asarray(k).dtype.kind
    is_count = kind == "i"
    rates = []
    for arm, (tally, axis) in enumerate(arms):
        if not (0 < k <= axis[-1] and k < len(y_true) if is_count else kind == "f" and 0 < k < 1):
            raise InputError(
                f"k must be a fraction between 0 and 1, or a count of rows there are, not {k!r}."
            )
        rates.append(_rates(tally, axis, arm, np.array([0, k if is_count else int(axis[-1] * k)]))[0][0])
    return float(rates[1] - rates[0])


def response_rate_by_percentile(
    y_true: Any, uplift: Any, treatment: Any, group: str, strategy: str = "overall", bins: int = 10
) -> tuple[Floats, Floats, Floats]:
    """Return each bin's rate, its variance, and the group's rows in it: fractional where ties are cut."""
    check_choice("group", group, ["treatment", "control"])
    return _bins(y_true, uplift, treatment, strategy, bins)[group == "treatment"]


def weighted_average_uplift(
    y_true: Any, uplift: Any, treatment: Any, strategy: str = "overall", bins: int = 10
) -> float:
    (control, _, _), (treated, _, sizes) = _bins(y_true, uplift, treatment, strategy, bins)
    return float(np.average(treated - control, weights=sizes))


def uplift_by_percentile(
    y_true: Any,
    uplift: Any,
    treatment: Any,
    strategy: str = "overall",
    bins: int = 10,
    std: bool = False,
    total: bool = False,
    string_percentiles: bool = True,
) -> Any:
    """Return a pandas data frame of each bin's sizes, rates and uplift."""
    import pandas as pd

    _check_flags(InputError, std=std, total=total, string_percentiles=string_percentiles)
    figures: Floats = np.array(_bins(y_true, uplift, treatment, strategy, bins))
    stops = [round(stop * 100 / bins) for stop in range(1, bins + 1)]
    labels: Sequence[str | int] = (
        [f"{a}-{b}" for a, b in zip([0, *stops], stops, strict=False)] if string_percentiles else stops
    )
    if total:
        figures, labels = (
            np.dstack([figures, _bins(y_true, uplift, treatment, strategy, 1)]),
            [*labels, "total"],
        )
    (control, control_variance, controls), (treated, treated_variance, treated_rows) = figures
    columns = {
        "n_treatment": treated_rows.round().astype(np.int32),
        "n_control": controls.round().astype(np.int32),
        "response_rate_treatment": treated,
        "response_rate_control": control,
        "uplift": treated - control,
    }
    if std:
        variances = {
            "treatment": treated_variance,
            "control": control_variance,
            "uplift": treated_variance + control_variance,
        }
        columns |= {f"std_{name}": np.sqrt(variance) for name, variance in variances.items()}
    return pd.DataFrame(columns, pd.Index(labels, name="percentile"))


def treatment_balance_curve(uplift: Any, treatment: Any, winsize: int) -> tuple[Floats, Floats]:
    _check_binary(treatment=treatment)
    tally = _tally(_experiment(np.zeros(len(treatment)), uplift, treatment))
    if not 0 < winsize <= tally.x[-1]:
        raise InputError(f"winsize must be from 1 to the number of rows, not {winsize!r}.")
    treated = np.interp(np.arange(tally.x[-1] + 1), tally.x, tally["n_treated"])
    balance = (treated[winsize:] - treated[:-winsize]) / winsize
    return np.linspace(1, 100, len(balance)), balance


def average_squared_deviation(
    y_true_train: Any,
    uplift_train: Any,
    treatment_train: Any,
    y_true_val: Any,
    uplift_val: Any,
    treatment_val: Any,
    strategy: str = "overall",
    bins: int = 10,
) -> float:
    samples = (y_true_train, uplift_train, treatment_train), (y_true_val, uplift_val, treatment_val)
    first, second = (
        treated[0] - control[0] for control, treated in (_bins(*sample, strategy, bins) for sample in samples)
    )
    return float(np.nanmean((first - second) ** 2))  # Bins that lack an arm are skipped.


def max_prof_uplift(
    df_sorted: Any,
    treatment_name: str,
    churn_name: str,
    pos_outcome: int,
    benefit: float,
    c_incentive: float,
    c_contact: float,
    a_cost: float = 0,
) -> tuple[Any, Any]:
    """Return two pandas series: the share of the rows, in the order given, and the profit for each of all."""
    import pandas as pd

    check_choice("pos_outcome", pos_outcome, [0, 1])
    rows = _experiment(df_sorted[churn_name], np.zeros(len(df_sorted)), df_sorted[treatment_name]).rows
    wanted = rows_of(rows.y == pos_outcome, None, rows.arm)
    tops = SortOrder.of(-np.arange(rows.size())).tally(wanted).points(slice(1, None))
    treated_rate = tops["y_treated"] / np.maximum(tops["n_treated"], 1)
    profit = tops.x * (mean_uplift(tops) * benefit - c_incentive * treated_rate - c_contact) - a_cost
    return pd.Series(tops.x / rows.size()), pd.Series(profit / rows.size())


def make_uplift_scorer(metric_name: str, treatment: Any, **kwargs: Any) -> Any:
    """Make a scikit-learn scorer. `treatment` is a pandas series whose index holds that of the outcomes."""
    import pandas as pd
    from sklearn.metrics import make_scorer

    check_choice("metric_name", metric_name, _SCORED)
    if not isinstance(treatment, pd.Series):
        raise TypeError(f"treatment must be a pandas Series, not {type(treatment).__name__}.")
    return make_scorer(_score, metric_name=metric_name, treatment_value=treatment, **kwargs)


_SCORED: dict[str, Callable[..., float]] = {
    metric.__name__: metric
    for metric in (uplift_auc_score, qini_auc_score, uplift_at_k, weighted_average_uplift)
}


def _score(y_true: Any, uplift: Any, metric_name: str, treatment_value: Any, **kwargs: Any) -> float:
    return _SCORED[metric_name](y_true, uplift, treatment_value.loc[y_true.index], **kwargs)


def _by_position(*columns: Any) -> list[Any]:
    """Drop pandas indexes. scikit-uplift pays no heed to them, and programs written for it rely on that."""
    return [column.to_numpy() if hasattr(column, "iloc") else column for column in columns]


def _columns(y_true: Any, uplift: Any, treatment: Any) -> list[Any]:
    _check_binary(treatment=treatment, y_true=y_true)
    return _by_position(y_true, uplift, treatment)


def _check_binary(**columns: Any) -> None:
    for name, column in columns.items():
        values = np.asarray(column)
        zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
        if not zeros or not ones or zeros + ones < values.size:
            raise InputError(
                f"{name} is not binary: it must hold both 0 and 1, and nothing else. For labels or amounts, "
                "use qini.uplift."
            )


def _check_flags(error: type[Exception], **flags: object) -> None:
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise error(f"{name} must be True or False, not {flag!r}.")


def _experiment(y_true: Any, uplift: Any, treatment: Any) -> Experiment[Numbers]:
    names = {"outcome": "outcome (y_true)", "score": "score (uplift)", "treatment": "treatment"}
    columns = zip(names.items(), _by_position(y_true, uplift, treatment), strict=True)
    experiment = in_memory({role: Column.in_role(role, given, name) for (role, name), given in columns})
    if not experiment.rows.is_binary:
        raise InputError("y_true must hold only 0 and 1. For amounts, use qini.uplift.")
    return experiment


def _tally(experiment: Experiment[Numbers]) -> Tally:
    return SortOrder.of(experiment.scores[0]).tally(experiment.rows)


def _arms(y_true: Any, uplift: Any, treatment: Any, strategy: str) -> list[tuple[Tally, Floats]]:
    """Return, for each arm, the tally and the count of rows along which it is divided."""
    check_choice("strategy", strategy, ["overall", "by_group"])
    tally = _tally(_experiment(*_columns(y_true, uplift, treatment)))
    return [(tally, tally.x if strategy == "overall" else tally.by_arm("n")[arm]) for arm in range(2)]


def _rates(tally: Tally, axis: Floats, arm: int, cuts: Ints) -> tuple[Floats, Floats, Floats]:
    running = np.array([np.interp(cuts, axis, tally.sums[kind, arm]) for kind in range(2)])
    sizes, responses = running[:, 1:] - running[:, :-1]
    if not sizes.all():
        warnings.warn("A rate is undefined: a bin has no row of one arm.", UndefinedWarning, stacklevel=3)
    rates = responses / np.where(sizes, sizes, np.nan)
    return rates, rates * (1 - rates) / sizes, sizes.astype(int) if (sizes % 1 == 0).all() else sizes


def _bins(
    y_true: Any, uplift: Any, treatment: Any, strategy: str, bins: int
) -> list[tuple[Floats, Floats, Floats]]:
    if not isinstance(bins, int) or not 0 < bins < len(y_true):
        raise InputError(f"bins must be a whole number above 0 and below the number of rows, not {bins!r}.")
    figures = []
    for arm, (tally, axis) in enumerate(_arms(y_true, uplift, treatment, strategy)):
        size, longer = divmod(int(axis[-1]), bins)
        steps = np.arange(bins + 1)
        figures.append(_rates(tally, axis, arm, steps * size + np.minimum(steps, longer)))
    return figures
