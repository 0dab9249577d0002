"""The whole job: from an experiment with features to a validated decision, segments and a model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone

from qini.core.arrays import Floats, Mask
from qini.core.errors import InputError
from qini.core.progress import announce
from qini.core.results import Estimate
from qini.data.features import FeatureTable, is_file, read_features
from qini.data.options import check_terms, check_whole
from qini.data.roles import fold as folded
from qini.data.roles import title
from qini.learn.cross_fitting import FOLDS, Folds, evaluate_scores
from qini.learn.inputs import check_with_features
from qini.trees.estimator import thread_count
from qini.trees.forest import UpliftForest
from qini.trees.leaks import differ_between_arms, give_away_the_outcome
from qini.trees.model import Model
from qini.trees.segments import Segments
from qini.trees.training import Training
from qini.trees.tree import UpliftTree
from qini.uplift import Decision, Report
from qini.uplift.policy import Policy

MAX_FEATURES = 1000


@dataclass(frozen=True)
class FeatureUse:
    name: str
    importance: float  # This is its share of the variation in the forest's steps.
    categories: int | None  # It is None for numbers and dates.
    is_date: bool
    rows_missing: int
    rows_pooled: int  # These are the rows of rare categories.
    differs_between_arms: bool  # One that was measured after treatment may.
    gives_away_the_outcome: bool


@dataclass(frozen=True, repr=False)
class FitReport(Report):
    """An uplift report on the forest's cross-fitted scores, and what was learned from all the rows."""

    folds: int
    segments: Segments
    features: list[FeatureUse]  # The most important come first.
    model: Model = field(repr=False, compare=False)


def fit(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    features: str | Iterable[str],
    categorical: str | Iterable[str] = (),
    cost: float | None = None,
    value: float | None = None,
    share: float | None = None,
    audience: float | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    propensity: str | None = None,
    mu0: str | None = None,
    mu1: str | None = None,
    treated: object = None,
    control: object = None,
    positive: object = None,
    drop_missing: bool = False,
    folds: int = FOLDS,
    seed: int = 0,
) -> FitReport:
    """Fit a forest and a tree, and say whether the forest's ranking is worth acting on.

    Args:
        data: A data frame, a dict of columns, or a file's path.
        features: Columns known before treatment. Another outcome among them would spoil the result.
        categorical: Features whose numbers are codes. They need not be in `features` too.
        positive: The label of the good outcome, where there are two that are not flags.
        drop_missing: Leave out rows that lack anything but a feature, rather than refuse.
        folds: As for `cross_fit`.

    The other options are as for `uplift.evaluate`.
    """
    check_whole("seed", seed, 0, 2**32 - 1)
    design = {"weight": weight, "cluster": cluster, "propensity": propensity, "mu0": mu0, "mu1": mu1}
    names = {"outcome": outcome, "treatment": treatment, **design}
    is_category = _named_features(features, categorical, names)
    feature_columns, given = read_features(data, is_category, positive, **names)
    table, typed = FeatureTable.of(feature_columns), _typed_as_categories(data)
    codes = [str(name) for name, is_code in is_category.items() if is_code or folded(name) in typed]
    arms: dict[str, Any] = {"treated": treated, "control": control, "drop_missing": drop_missing}
    experiment, used = check_with_features(given, table, **arms)
    terms = check_terms(cost, value, share, audience)

    announce("Fitting")
    training = Training.of(table, experiment, used, codes, thread_count(-1))
    dealt = Folds.dealt(training.is_treated, training.cluster, folds, seed)
    forest = UpliftForest(random_state=seed).fit_checked(training)
    tree = UpliftTree(random_state=seed).fit_checked(training)

    is_taken = "forest" in {folded(name) for name in names.values()}
    scores = {"uplift forest" if is_taken else "forest": _validation_scores(forest, training, dealt)}
    columns = {name: given[title(role, name)] for role, name in names.items() if name is not None}
    report = evaluate_scores(columns, scores, used, **names, **arms, **terms)
    uses = _uses(training, forest, give_away_the_outcome(training, table, used))
    if fault := _fault(uses):
        report = replace(report, decision=Decision.withheld(fault, Estimate.undefined(fault), 0))
    policy = Policy.of_report(report.to_dict()).of_own_score()
    return FitReport(
        **vars(report),
        folds=folds,
        segments=tree.segments_,
        features=uses,
        model=Model(
            forest.predictor_, tree.numbering_, [segment.rule for segment in tree.segments_.segments], policy
        ),
    )


def _fault(uses: list[FeatureUse]) -> str | None:
    """Return why no decision can rest on these features, if none can."""
    if telling := [use.name for use in uses if use.gives_away_the_outcome]:
        return (
            f"the outcome can be read off {', '.join(telling)} almost exactly: leave out any feature that "
            "was measured after treatment"
        )
    if differing := [use.name for use in uses if use.differs_between_arms]:
        return (
            f"the arms differ in {', '.join(differing)}: either that was measured after treatment, and must "
            "be left out, or the chance of treatment varied with it, and the propensity or the clusters that "
            "were assigned must be given"
        )
    return None


def _validation_scores(forest: UpliftForest, training: Training, folds: Folds) -> Floats:
    """Return cross-fitted scores on the fitted forest's scale, in the experiment's order.

    Each becomes that forest's score of the same rank, so that a threshold holds for it. This is ours.
    """
    threads = thread_count(forest.n_jobs)

    def fit_and_predict(learning: Mask, held_out: Mask) -> Floats:
        # Folds keep the bins of the whole, so that the order of the rows cannot matter.
        fitted = clone(forest).fit_checked(training.take(learning))
        return fitted.predictor_.of_bins(training.bins[held_out], threads)

    cross_fitted, scores = folds.cross_fit(fit_and_predict), np.empty(len(training))
    final = np.sort(forest.predictor_.of_bins(training.bins, threads))
    for place, fold in enumerate(folds):
        # Folds interleave, or they would tie.
        rank = rankdata(cross_fitted[fold]) - (place + 0.5) / folds.count
        scores[training.order[fold]] = final[(rank / len(rank) * len(final)).astype(int)]
    return scores


def _uses(training: Training, forest: UpliftForest, telling: list[bool]) -> list[FeatureUse]:
    found = training.binning.features, forest.feature_importances_.tolist(), differ_between_arms(training)
    uses = [
        FeatureUse(
            feature.name,
            share,
            None if feature.categories is None else len(feature.categories),
            feature.is_date,
            feature.rows_missing,
            feature.rows_pooled,
            differs,
            tells,
        )
        for feature, share, differs, tells in zip(*found, telling, strict=True)
    ]
    return sorted(uses, key=lambda use: -use.importance)


def _named_features(features: Any, categorical: Any, names: Mapping[str, Any]) -> dict[Any, bool]:
    """Return each, with whether it was named as a category."""
    plain, codes = (
        [given] if isinstance(given, str) else [] if given is None else list(given)
        for given in (features, categorical)
    )
    coded = set(map(folded, codes))
    named = {name: False for name in plain if folded(name) not in coded} | dict.fromkeys(codes, True)
    if not 1 <= len(named) <= MAX_FEATURES:
        raise InputError(
            f"{len(named):,} features are named. Name from 1 to {MAX_FEATURES:,} columns that were known "
            "before treatment, with features= (--feature). They are never guessed, since another outcome "
            "among them would spoil the result."
        )
    for role in ("outcome", "treatment"):
        if folded(names[role]) in map(folded, named):
            raise InputError(
                f"Column {names[role]!r} is the {role}, and cannot be a feature. Name only what was known "
                "before treatment."
            )
    return named


def _typed_as_categories(data: Any) -> set[str]:
    if is_file(data) or isinstance(data, Mapping):
        return set()
    table = FeatureTable.of(data)
    return {folded(table.names[place]) for place in table.typed_as_categories}
