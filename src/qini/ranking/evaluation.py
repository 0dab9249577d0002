"""From outcomes and models' scores to which ranks best, and whether that is more than noise."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, Generic

import numpy as np

from qini.core import tuned
from qini.core.arrays import Numbers, Vector
from qini.core.corrections import InfluenceCorrection
from qini.core.errors import InputError, Undefined, attempt
from qini.core.inference import ALPHA, Test, VarianceFunction, Z, comparisons
from qini.core.linearized import Linearized
from qini.core.moments import Moments, Statistics
from qini.core.progress import announce
from qini.core.ranked import Bins, Ranked, Ranking
from qini.core.results import Binned, Curve, Estimate
from qini.core.tally import Rows
from qini.data.backend import Backend
from qini.data.outcomes import outcome_of_report, rate_per_exposure
from qini.data.sample import MISSING, ZERO_WEIGHT, Sample
from qini.data.tables import listed, load
from qini.ranking.estimators import (
    SAME_RELATIVITY,
    ModelStatistics,
    Outcomes,
    ordered_gini,
    per_premium,
    with_classes_balanced,
)
from qini.ranking.report import Model, Report, Settings

_NOT_EVENTS = Estimate.undefined("the outcome is an amount, not two classes")
_DELONG = InfluenceCorrection(offset=0.0, slope=0.0)
_NO_VARIANCE = 1e-24  # A variance this small is rounding error.


def evaluate(
    data: Any,
    *,
    outcome: str,
    scores: str | Iterable[str],
    weight: str | None = None,
    exposure: str | None = None,
    cluster: str | None = None,
    positive: object = None,
    premium: str | None = None,
    drop_missing: bool = False,
) -> Report:
    """Each model's Gini and AUC with intervals, and paired comparisons between them.

    Assumes that the scores were made without these rows' outcomes.

    Args:
        data: A data frame, a dict of columns, a file's path, or a DuckDB, Polars or Spark lazy frame.
        outcome: The column of events or amounts.
        scores: One column for each model. Higher predicts higher.
        weight: The column of sampling weights. Their scale does not matter.
        exposure: The column of exposures, such as years insured. The outcome is then each row's total, and
            scores and premiums are per unit of exposure.
        cluster: The column of units whose rows are not independent, such as customers.
        positive: The label of the event, where that would otherwise need a guess.
        premium: The column of current premiums, on the same footing as the scores, for the ordered Gini.
        drop_missing: Leave out rows with a missing value, and count them, rather than refuse.

    Raises:
        InputError: With the column or option at fault, the cause and the way out.
    """
    scores = listed("scores", scores)
    if exposure is not None and (weight is not None or positive is not None):
        raise InputError(
            "exposure is the weight, and makes the outcome a rate. Leave out weight and positive."
        )
    roles = {"weight": weight, "exposure": exposure, "cluster": cluster, "premium": premium}
    settings = Settings(
        str(outcome),
        **{
            role: None if name is None else str(name)
            for role, name in (roles | {"positive": positive}).items()
        },
    )
    columns, has_labels = {"outcome": outcome, "score": scores, **roles}, positive is not None
    ahead = (
        {"labels": ["outcome"], "keys": _keys}
        if has_labels
        else {"keys": _keys_and_outcome, "totals": _outcome}
    )

    with load(data, columns, engines=exposure is None, **ahead) as (given, backend_of):
        ranked = _RankedOutcome.of(Sample.checked(given, drop_missing=drop_missing), backend_of, positive)
        tallies = ranked.data.tally(ranked.rankings())
        estimates = _Estimates.of(list(map(str, scores)), ranked, tallies)
        moments = ranked.data.moments(
            estimates.statistics(ranked.is_delong), ranked.rows.y if ranked.is_delong else None
        )
    return _report(settings, ranked, estimates, _Inference(ranked, estimates.outcomes, moments))


def _outcome(numbers: Callable[[str], list[Vector]]) -> list[Vector]:
    return numbers("outcome")


def _keys(numbers: Callable[[str], list[Vector]]) -> list[Vector]:
    return numbers("score") + [
        score / premium for premium in numbers("premium") for score in numbers("score")
    ]


def _keys_and_outcome(numbers: Callable[[str], list[Vector]]) -> list[Vector]:
    return _keys(numbers) + numbers("outcome")


@dataclass(frozen=True)
class _RankedOutcome(Generic[Vector]):
    """The checked outcome, as given and in the form that is relative to a perfect ranking."""

    data: Backend[Vector]
    rows: Rows[Vector]
    relative: Rows[Vector]  # Amounts are centred, and a very light class is made heavier.
    outcomes_of: Callable[[Ranked], Outcomes]
    responses: int  # The number of outcomes that are not zero.

    @classmethod
    def of(
        cls, sample: Sample, backend_of: Callable[[Sample], Backend[Vector]], positive: object
    ) -> "_RankedOutcome[Vector]":
        has_exposure = sample.column("exposure") is not None
        column = rate_per_exposure(sample) if has_exposure else sample.required("outcome")
        data = backend_of(sample)
        checked: Numbers = column.amounts() if has_exposure else outcome_of_report(column, positive)
        data.check_clusters()
        y = data.vector(column, checked) if positive is None else data.labelled(column, checked)
        rows, responses = Rows({"y": y}, data.weight, None, checked.dtype == bool), sample.count(checked != 0)
        if rows.is_binary:
            relative, factors = rows, (1.0, 1.0)
            if rows.weight is not None:
                relative, factors = with_classes_balanced(rows, *map(data.weight_of, (~checked, checked)))
            are_alike = responses in (0, sample.count())
            return cls(
                data, rows, relative, lambda ranked: Outcomes.of_events(ranked, factors, are_alike), responses
            )
        weight, total = data.totals(_outcome)
        centre, (least, most) = total / weight, column.numbers().extent
        relative = Rows({"y": y - centre}, data.weight)
        return cls(
            data, rows, relative, lambda ranked: Outcomes.of_amounts(ranked, centre, least, most), responses
        )

    @property
    def rarer_class(self) -> int:
        """The number of rows in it, or of amounts that are not zero."""
        return min(self.responses, self.data.sample.count() - self.responses * self.rows.is_binary)

    @property
    def is_plain(self) -> bool:
        return self.rows.is_binary and self.rows.weight is None and not self.data.has_clusters

    @property
    def is_delong(self) -> bool:
        """DeLong's (1988) variance is the one that takes the two classes for strata."""
        return self.is_plain and self.rarer_class > 1

    def rankings(self) -> list[Ranking[Vector]]:
        """Amounts by themselves; then by each score, followed by its relativities if there are premiums."""
        data, premium = self.data, self.data.sample.column("premium")
        rankings = [] if self.rows.is_binary else [Ranking(self.relative, self.rows.y)]
        premiums = None if premium is None else data.amounts(premium)
        priced = None if premiums is None else per_premium(self.rows, premiums)
        for score in data.sample.all("score"):
            rankings.append(Ranking(self.relative, data.vector(score, score.numbers().values)))
            if premiums is not None and priced is not None:
                rankings.append(Ranking(priced, data.amounts(score) / premiums, tolerance=SAME_RELATIVITY))
        return rankings


@dataclass(frozen=True)
class _Estimates:
    outcomes: Outcomes
    outcome_bins: Bins | None
    models: dict[str, ModelStatistics | Undefined]
    ordered: dict[str, tuple[Linearized | Undefined, Curve | None]]

    @classmethod
    def of(
        cls, scores: list[str], outcome: _RankedOutcome[Vector], tallies: Iterator[Ranked]
    ) -> "_Estimates":
        ranked, is_binary = next(tallies), outcome.rows.is_binary
        estimates = cls(outcome.outcomes_of(ranked), None if is_binary else ranked.bins, {}, {})
        for name in scores:
            announce(f"Measuring {name}")
            ranked = ranked if is_binary and not estimates.models else next(tallies)
            estimates.models[name] = attempt(partial(ModelStatistics.of, ranked, estimates.outcomes))
            if outcome.data.sample.column("premium") is not None:
                estimates.ordered[name] = ordered_gini(next(tallies))
        return estimates

    @property
    def defined(self) -> dict[str, ModelStatistics]:
        return {name: model for name, model in self.models.items() if isinstance(model, ModelStatistics)}

    def statistics(self, is_delong: bool) -> Statistics:
        models = self.defined.values()
        ordered = [gini for gini, _ in self.ordered.values() if isinstance(gini, Linearized)]
        alone = [model.ginis for model in models] + ordered
        return Statistics(
            alone=alone,
            paired=[[model.gini for model in models]],
            sizes=[] if is_delong else [self.outcomes.sizes],
            are_gaps_corrected=not is_delong,
        )


class _Inference:
    """Intervals and tests, where the sample is rich enough for them."""

    def __init__(self, outcome: _RankedOutcome[Any], outcomes: Outcomes, moments: Moments) -> None:
        self.moments, self._is_delong, self._rarer_class = moments, outcome.is_delong, outcome.rarer_class
        self._min_count, self.effective_units = self._rarer_class, float(self._rarer_class)
        if not outcome.is_plain:
            sizes = moments.sizes(outcomes.sizes)
            self._min_count = min(self._rarer_class, int(sizes.count[0]))
            self.effective_units = float(sizes.effective[1:].min())

    def estimate(self, family: Linearized, place: int = 0, *, is_normalized: bool = False) -> Estimate:
        value, design = float(family.values[place]), self.moments.design
        if self._min_count < 2:
            return Estimate.bare(value)
        sums = self.moments.unit_sums(family)[place : place + 1]
        if is_normalized and self._is_delong:
            function = _DELONG.apply(design.variance(sums), sums.powers)
        else:
            function = tuned.RANKING.apply(design.variance_without_strata(sums), sums.powers)
        variance = function.variance.item()
        if variance < _NO_VARIANCE and abs(value) > 1e-9:
            return Estimate.bare(value, 0.0)  # A perfect sample hides its variance.
        if self.effective_units < tuned.MIN_UNITS:
            return Estimate.bare(value, math.sqrt(variance))
        (estimate,) = self._with_df(function).intervals(np.array([value]))
        if variance < _NO_VARIANCE:  # All scores are equal.
            return estimate
        reach = Z * math.sqrt(tuned.UNSEEN_EVENTS) / self._rarer_class
        return estimate.covering(value - reach, value + reach)

    def tests(self, ginis: dict[str, Linearized]) -> dict[tuple[str, str], Test]:
        pairs = list(combinations(ginis, 2))
        gaps = [ginis[a].value - ginis[b].value for a, b in pairs]
        if self._min_count < 2 or not pairs:
            return {pair: (Estimate.bare(gap), 1.0) for pair, gap in zip(pairs, gaps, strict=True)}
        function = self.moments.gaps(list(ginis.values()), _DELONG if self._is_delong else tuned.RANKING)
        function = self._with_df(function)
        # Perfect samples hide their variance. A Gini's is at most 1 over the count of its rarer class.
        hidden = (function.variance < _NO_VARIANCE) & (np.abs(gaps) > 1e-9)
        bounds = 0.0, 4 / self._min_count, 0.0, math.inf
        function = VarianceFunction(*map(np.where, [hidden] * 4, bounds, vars(function).values()))
        tests = function.tests(np.array(gaps), variance_of_one=1e-4)
        if self.effective_units < tuned.MIN_UNITS:
            tests = [(difference.without_interval(), 1.0) for difference, _ in tests]
        return dict(zip(pairs, tests, strict=True))

    def _with_df(self, function: VarianceFunction) -> VarianceFunction:
        if not tuned.MIN_UNITS <= self.effective_units < tuned.MIN_UNITS_FOR_NORMAL:
            return function
        return replace(function, df=np.full(len(function.df), self.effective_units - 1))


def _report(
    settings: Settings, outcome: _RankedOutcome[Any], estimates: _Estimates, inference: _Inference
) -> Report:
    sample, defined = outcome.data.sample, estimates.defined
    models = {name: _model(name, estimates, inference) for name in estimates.models}
    undefined = Estimate.undefined("the Gini is undefined"), 1.0
    tests = dict.fromkeys(combinations(models, 2), undefined)
    pairs = comparisons(tests | inference.tests({name: model.gini for name, model in defined.items()}))
    best = max(defined, key=lambda name: defined[name].gini.value, default=None)
    backwards = [name for name, model in models.items() if (model.gini.high or 0) < 0]
    rivals = [
        name for name in backwards if best and name != best and _might_match(models[name], models[best])
    ]
    is_shown_best = all(pair.p_value < ALPHA for pair in pairs if best in (pair.a, pair.b))

    binned = {
        name: Binned.of(*model.binning, models[name].gini) for name, model in defined.items() if model.binning
    }
    if (bins := estimates.outcome_bins) and isinstance(perfect := estimates.outcomes.perfect, Linearized):
        surest = min((model.gini for model in models.values()), key=lambda gini: gini.se or math.inf)
        binned[settings.outcome] = Binned.of(len(bins.shares), bins.width_error() / perfect.value, surest)
    return Report(
        rows=sample.count(),
        rows_dropped=sample.left_out[MISSING],
        rows_of_weight_zero=sample.left_out[ZERO_WEIGHT],
        events=outcome.responses if outcome.rows.is_binary else None,
        sampling_units=inference.moments.design.units,
        effective_units=inference.effective_units,
        settings=settings,
        best=best,
        best_is_clear=len(defined) > 1 and is_shown_best and not rivals,
        backwards=backwards,
        backwards_rivals=rivals,
        models=models,
        comparisons=pairs,
        binned=binned,
    )


def _model(name: str, estimates: _Estimates, inference: _Inference) -> Model:
    model, (statistic, curve) = estimates.models[name], estimates.ordered.get(name, (None, None))
    ordered = None
    if statistic is not None:
        ordered = (
            Estimate.undefined(str(statistic))
            if isinstance(statistic, Undefined)
            else inference.estimate(statistic)
        )
    if isinstance(model, Undefined):
        undefined = Estimate.undefined(str(model))
        return Model(undefined, undefined, undefined, undefined, ordered, None, curve, None)
    gini = inference.estimate(model.ginis, is_normalized=True).within(-1, 1)
    raw = (
        Estimate.undefined(str(model.raw_gini))
        if len(model.ginis) == 1
        else inference.estimate(model.ginis, 1)
    )
    if model.ks is None:
        return Model(gini, raw, _NOT_EVENTS, _NOT_EVENTS, ordered, model.gains_curve, curve, None)
    auc, ks = gini.times(0.5, plus=0.5), Estimate.bare(model.ks)
    return Model(gini, raw.within(-1, 1), auc, ks, ordered, model.gains_curve, curve, model.roc_curve)


def _might_match(backwards: Model, best: Model) -> bool:
    """Whether its interval reaches the best one's once it is reversed, which negates its Gini exactly."""
    return best.gini.low is None or (backwards.gini.negated().high or 0) >= best.gini.low
