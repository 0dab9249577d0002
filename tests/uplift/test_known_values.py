"""Values that come from elsewhere: the published definitions, and scikit-uplift."""

import json
import math

import numpy as np
import pytest

from qini import UndefinedWarning, uplift


def reference(seed, score="model"):
    people = uplift.reference_population(seed)
    return people["outcome"], people[score], people["treated"]


def test_reference_population():
    y, score, t = reference(7)
    assert round(uplift.qini_coefficient(y, score, t), 4) == 0.1255
    assert round(uplift.qini_coefficient(y, score, t, normalization="zero_downlift"), 4) == 0.7851
    assert round(uplift.uplift_auc(y, score, t), 4) == 0.0212
    assert round(uplift.qini_coefficient(y, -score, t), 4) == -0.1253


@pytest.mark.parametrize(
    ("score", "expected"),
    [("model", [0.1112, 0.0167, 0.0692, 0.1488]), ("random", [0.0071, 0.0205, -0.0343, 0.0487])],
)
def test_forty_reference_populations(score, expected):
    values = np.array([uplift.qini_coefficient(*reference(seed, score)) for seed in range(40)])
    assert np.round([values.mean(), values.std(ddof=1), values.min(), values.max()], 4).tolist() == expected


def test_small_tables():
    y, score, t = [1, 0, 1, 0], [4, 2, 1, 3], [1, 1, 0, 0]
    assert uplift.qini_coefficient(y, score, t) == pytest.approx(1)
    with pytest.warns(
        UndefinedWarning, match="qini_coefficient is undefined: the overall effect is not positive"
    ):
        assert math.isnan(uplift.qini_coefficient(y, score, t, normalization="zero_downlift"))
    with pytest.warns(UndefinedWarning, match="nobody responded"):
        assert math.isnan(uplift.qini_coefficient([0] * 4, score, t))
    below_minus_one = uplift.qini_coefficient(
        [1, 0, 1, 0, 0, 1, 0, 0], range(8, 0, -1), [0, 1, 0, 1, 1, 0, 0, 0]
    )
    assert round(below_minus_one, 4) == -1.3222


def test_scikit_uplift_where_the_top_has_no_control():
    columns = [1, 1, 0, 1, 0, 1, 0, 0], range(8, 0, -1), [1, 1, 0, 0, 1, 1, 0, 0]
    assert uplift.qini_curve(*columns).y == pytest.approx([0, 1, 2, 2, 1, 1 / 2, 1, 5 / 3, 2])
    assert uplift.uplift_curve(*columns).y == pytest.approx([0, 1, 2, 3, 2, 5 / 6, 3 / 2, 35 / 12, 4])
    assert uplift.qini_coefficient(*columns) == pytest.approx(13 / 66)
    assert uplift.qini_coefficient(*columns, normalization="zero_downlift") == pytest.approx(13 / 36)
    assert uplift.uplift_auc(*columns) == pytest.approx(-3 / 49)


@pytest.mark.parametrize("outcome", ["visit", "conversion"])
def test_scikit_uplift_on_hillstrom(shared, hillstrom, outcome):
    goldens = json.loads((shared / "uplift" / "goldens.json").read_text())["scikit-uplift"][outcome]
    report = uplift.evaluate(hillstrom, outcome=outcome, treatment="treated", scores=list(goldens))
    for score, golden in goldens.items():
        columns, model = (hillstrom[outcome], hillstrom[score], hillstrom["treated"]), report.models[score]
        zero_downlift = uplift.qini_coefficient(*columns, normalization="zero_downlift")
        for name, ours in {
            "qini_auc_score": [uplift.qini_coefficient(*columns), model.qini["optimum"].value],
            "qini_auc_score_no_negative_effect": [zero_downlift, model.qini["zero_downlift"].value],
            "uplift_auc_score": [uplift.uplift_auc(*columns), model.uplift_auc.value],
        }.items():
            assert ours == pytest.approx([golden[name]] * 2, abs=1e-10, rel=0)
        for name in ("qini_curve", "uplift_curve"):
            x, y = getattr(uplift, name)(*columns)
            assert len(x) == golden[name]["n_points"]
            assert y[np.isin(x, golden[name]["x"])] == pytest.approx(golden[name]["y"], rel=1e-10)
