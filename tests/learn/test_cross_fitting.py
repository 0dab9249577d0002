"""Cross-fitting, and the report on its scores."""

import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import tree_simulation
from qini import InputError, trees, uplift
from qini.trees import PessimisticSelector, UpliftForest, UpliftTree


def test_no_cluster_scores_itself_and_no_two_folds_score_each_other():
    cluster = np.random.default_rng(0).integers(60, size=900)
    seen = []

    def spy(x, y, treated):
        def predict(new):
            seen.append((set(x["cluster"]), set(new["cluster"])))
            return new["row"]

        return predict

    x = pd.DataFrame({"cluster": cluster, "row": np.arange(900.0)})
    scores = trees.cross_fit(spy, x, x["row"], cluster % 2, cluster=cluster)
    assert sorted(code for _, scored in seen for code in scored) == list(range(60))
    for taught, scored in seen:
        assert (len(taught), len(taught & scored), sum(code % 2 for code in scored)) == (24, 0, 6)
        rows = np.isin(cluster, list(scored))
        assert np.ptp(scores[rows] - x["row"][rows]) < 1e-9
    assert not any(a[0] & b[1] and b[0] & a[1] for a, b in permutations(seen, 2))


@pytest.mark.usefixtures("shared")
@pytest.mark.slow
def test_validated_qini_holds_its_level_where_plain_folds_would_not(two_lines):
    # Plain folds reject 16% of the time for a linear model. At 5%, more than 17 of 200 has a chance of 1.2%.
    trials = (tree_simulation.no_heterogeneity(1500, seed) for seed in range(200))
    assert (
        sum(trees.validated_qini(two_lines, **trial).models["model"].p_value < 0.05 for trial in trials) <= 17
    )


def test_a_model_that_finds_nothing_gives_everyone_one_score():
    assert np.ptp(trees.cross_fit(UpliftTree(), **tree_simulation.high_baseline(3000, 0))) == 0


def test_validated_qini_compares_any_estimators_and_counts_rows_left_out(two_lines, numbers, campaign):
    x, y, treated = numbers
    arm = np.where(np.arange(len(y)) % 10, np.where(treated, "mail", "none"), "call")
    arms = {"treated": "mail", "control": "none"}
    models = {
        "forest": make_pipeline(PessimisticSelector(resamples=10), UpliftForest(n_estimators=10, **arms)),
        "lines": two_lines,
        "response": LogisticRegression(),
        "noise": lambda *_: lambda new: new[:, 1],
    }
    report = trees.validated_qini(models, x, y, arm, weight=campaign["w"], cost=0.15, **arms)
    assert [model.p_value < 0.05 for model in report.models.values()] == [True, True, True, False]
    assert (report.decision.verdict, report.rows_of_other_arms) == ("target", 300)
    scores = trees.cross_fit(two_lines, x, y, arm, **arms)
    assert (np.isnan(scores) == (arm == "call")).all()
    expected = uplift.qini_coefficient(y, scores, arm, weight=campaign["w"], **arms)
    assert report.models["lines"].qini["optimum"].value == pytest.approx(expected)


class Unrouted(BaseEstimator):
    """It takes a treatment, but does not ask a pipeline for it."""

    def fit(self, X, y, treatment):
        return self


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 4}, "folds must be odd"),
        ({"cost": -1}, "cost must be"),
        ({"cluster": np.arange(3000) % 4}, "only 4 clusters, too few for 5 folds"),
        ({"estimator": UpliftTree}, "Give an instance"),
        ({"estimator": make_pipeline(Unrouted())}, "set_fit_request"),
        ({"estimator": "forest"}, "must have fit and predict"),
        ({"estimator": {"outcome": UpliftTree()}}, "Give it another name"),
        ({"estimator": lambda *_: lambda new: [1]}, "one number for each row"),
    ],
)
def test_validation_refuses_what_it_cannot_do(change, message, numbers):
    given = dict(zip(["X", "y", "treatment"], numbers, strict=True), estimator=UpliftTree())
    with pytest.raises(InputError, match=message):
        trees.validated_qini(**given | change)


@pytest.mark.parametrize("slip", [{"cost": -1}, {"value": 0}, {"share": 30}, {"audience": 0.5}])
def test_a_slip_in_the_terms_is_met_before_any_fitting(slip, numbers):
    with pytest.raises(InputError, match=next(iter(slip))):
        trees.validated_qini(lambda *_: pytest.fail("It was fitted."), *numbers, **slip)


@pytest.mark.parametrize("before", ["", "sys.modules['numba'] = None"], ids=["installed", "absent"])
def test_cross_fitting_the_scorers_and_their_report_load_no_numba(before):
    code = f"""
import sys
{before}
from sklearn.linear_model import LinearRegression
from qini.trees import cross_fit, gini_scorer, pessimistic_qini_scorer, qini_scorer, validated_qini
X = [[row % 7] for row in range(300)]
assert str(validated_qini(LinearRegression(), X, [0, 1, 1] * 100, [0, 1] * 150))
print(*(name for name, module in sys.modules.items() if module))"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(result.stdout.split()) & {"qini.learn", "numba", "llvmlite"} == {"qini.learn"}


def test_every_lazy_name_is_listed_and_found():
    assert all(getattr(trees, name).__name__ == name for name in trees.__all__)
    assert set(trees.__all__) <= set(dir(trees))
    assert not hasattr(trees, "UpliftBush")
