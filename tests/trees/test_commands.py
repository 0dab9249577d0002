import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tree_simulation
from qini import InputError, trees
from qini.trees.model_file import checksum
from support import ROOT, STORED, blocks, run

KEPT_MODEL = STORED / "model_format_1.json"
FIT = ["--outcome=bought", "--treatment=mailed", "--feature=age", "--feature=income", "--category=region"]
NAMES = {"outcome": "bought", "treatment": "mailed", "features": ["age", "income"], "categorical": "region"}


@pytest.fixture
def trial(customers, tmp_path, monkeypatch):
    """With regions as codes, saved as trial.csv in the working folder."""
    x, y, treated, truth = customers
    codes = x["region"].map({"North": "01", "South": "02", "East": "03", "West": "04"})
    frame = x.assign(region=codes, bought=y, mailed=treated, truth=truth, id=[f"={row}" for row in x.index])
    monkeypatch.chdir(tmp_path)
    frame.to_csv("trial.csv", index=False)
    return frame


def test_from_the_raw_hillstrom_file_to_a_list(shared, tmp_path):
    file, model, out = shared / "uplift" / "hillstrom.csv.gz", tmp_path / "model.json", tmp_path / "out.csv"
    features = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]
    command = [
        "fit",
        file,
        "--outcome=visit",
        "--treatment=segment",
        *(f"--feature={name}" for name in features),
    ]
    assert "has 3 arms" in run(*command).stderr
    arms = ["--treated=Womens E-Mail", "--control=No E-Mail"]
    text = run(*command, *arms, "--cost=0.1", "--value=3", "--model", model).stdout
    assert text.startswith("Treat the top 55% by forest")
    (shown,) = blocks(ROOT / "docs" / "trees.md", "text")
    assert [line for line in shown.splitlines()[1:] if line not in text] == []
    assert "21,307 in other arms" in text
    assert "1. womens is 1" in text
    assert "64,000 people" in run("score", file, "--model", model, "--out", out).stdout
    assert (pd.read_csv(out)["treat"] == pd.read_csv(file)["womens"]).mean() > 0.99


@pytest.mark.parametrize("factor", [100, 0.01])
def test_a_feature_in_another_unit_is_refused_unless_allowed(trial, factor):
    run("fit", "trial.csv", *FIT, "--model=model.json")
    trial.assign(age=trial["age"] * factor).to_csv("new.csv", index=False)
    command = ["score", "new.csv", "--model=model.json", "--out=out.csv"]
    refusal = run(*command).stderr
    assert "'age'" in refusal
    assert "the experiment's range" in refusal
    assert not Path("out.csv").exists()
    assert run(*command, "--allow-shift").exit_code == 0
    trial[trial["age"] > trial["age"].median()].to_csv("new.csv", index=False)
    assert run(*command).exit_code == 0


def test_fit_then_score_treats_those_who_gain(trial):
    options = ["--cost=0.1", "--json", "--model=model.json", "--html=page.html", "--plot=picture.png"]
    printed = json.loads(run("fit", "trial.csv", *FIT, *options).stdout)
    report = trees.fit(trial[::-1], **NAMES, cost=0.1)
    assert printed["decision"]["threshold"] == report.decision.threshold
    assert printed["segments"] == report.segments.to_dict()
    assert report.decision.profit.low < (0.3 - 0.1) * (trial["truth"] > 0).sum() < report.decision.profit.high
    assert "region is 01 or 03" in Path("page.html").read_text(encoding="utf-8")
    assert report.to_pandas("features")["name"].iloc[-1] == "income"

    said = run("score", "trial.csv", "--model=model.json", "--out=out.csv", "--id=id").stdout
    scored = pd.read_csv("out.csv")
    assert (scored["id"] == "'" + trial["id"]).all()
    assert scored["uplift"].to_numpy() == pytest.approx(report.model.predict(trial), abs=1e-12)
    assert ((scored["segment"] == 1) == (trial["truth"] > 0)).all()
    assert (scored["treat"] == (trial["truth"] > 0)).mean() > 0.97
    assert scored["treat"].mean() == pytest.approx(report.decision.share, abs=0.005)
    assert f"Treat {scored['treat'].sum():,} of them" in said


def test_fit_does_not_depend_on_the_order_of_rows_that_share_their_bins():
    rng = np.random.default_rng(0)
    x, treated = rng.random(3000), rng.random(3000) < 0.5
    data = pd.DataFrame({"x": x, "t": treated, "y": rng.random(3000) < 0.1 + 0.3 * treated * x})
    first, second = (
        trees.fit(rows, outcome="y", treatment="t", features="x").models["forest"].qini["unscaled"].value
        for rows in (data, data.sample(frac=1, random_state=0))
    )
    assert first == second


def test_score_reads_a_file_as_a_spreadsheet_saved_it_and_tells_of_new_things(trial):
    forest = trees.UpliftForest(n_estimators=10, categorical="region")
    trees.save(forest.fit(trial[["age", "region", "income"]], trial["bought"], trial["mailed"]), "model.json")
    new = trial[:50].astype({"region": int, "age": object})
    new.loc[:2, "region"], new.loc[3, "age"] = 99, None
    new.rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    said = run("score", "new.csv", "--model=model.json", "--out=out.csv").stdout
    assert "region: 3 rows of new or rare categories" in said
    assert "age: missing in 1 row," in said
    scored = pd.read_csv("out.csv")
    assert list(scored) == ["row", "uplift"]
    assert scored["uplift"][4:].to_numpy() == pytest.approx(forest.predict(trial[4:50]))


@pytest.mark.parametrize(
    ("rows", "message"),
    [("", "is empty"), (",30,North,5", "'id' has a missing value"), ("a,old,North,5", "text such as 'old'")],
)
@pytest.mark.usefixtures("trial")
def test_score_refuses_rows_it_cannot_use(rows, message):
    Path("new.csv").write_text(f"id,age,region,income\n{rows}")
    result = run("score", "new.csv", "--model", KEPT_MODEL, "--out=out.csv", "--id=id")
    assert (result.exit_code, message in result.stderr, Path("out.csv").exists()) == (2, True, False)


def test_score_follows_the_action_or_else_what_is_proven(trial):
    command = ["score", "trial.csv", "--model=model.json", "--out=out.csv"]
    for cost, action in ((0.07, "target"), (0.09, "nobody")):
        report = trees.fit(trial, outcome="bought", treatment="mailed", features="income", cost=cost)
        assert (report.decision.action == "nobody") == (action == "nobody")
        trees.save(report, "model.json")
        for flags, share in (
            ([], report.decision.share * (action != "nobody")),
            (["--best-plan"], report.decision.share),
        ):
            run(*command, *flags)
            assert pd.read_csv("out.csv")["treat"].mean() == pytest.approx(share, abs=0.02)
        is_refused = "No plan that was tried is proven" in run(*command, "--proven-only").stderr
        assert is_refused == (action == "target") == (report.decision.verdict == "undecided")


def test_a_feature_that_differs_between_the_arms_is_called_out_with_both_causes(trial):
    clicked = np.random.default_rng(1).random(len(trial)) < 0.1 + 0.1 * trial["mailed"]
    report = trees.fit(trial.assign(clicked=clicked), **NAMES | {"features": ["age", "income", "clicked"]})
    assert [use.name for use in report.features if use.differs_between_arms] == ["clicked"]
    assert "measured after treatment" in report.decision.reason
    assert "the chance of treatment varied with it" in report.decision.reason
    assert report.model.policy.verdict == report.decision.verdict == "undecided"
    assert "<h1>This experiment cannot tell what to do. The arms differ in clicked" in report.to_html()
    with pytest.raises(InputError, match="gives no action"):
        report.model.assign([0.1], best_plan=True)


def test_fit_takes_predicted_outcomes(trial):
    trial = trial.assign(bought=trial["bought"] + trial["age"], before=trial["age"], after=trial["age"])
    plain, steadied = (trees.fit(trial, **NAMES, **mu) for mu in ({}, {"mu0": "before", "mu1": "after"}))
    assert steadied.experiment.average_uplift.se < plain.experiment.average_uplift.se / 10


@pytest.mark.parametrize(
    ("policy", "default", "best_plan"),
    [
        ({"verdict": "target"}, [True, False], [True, False]),
        ({"verdict": "everyone"}, [True, True], [True, False]),
        ({"verdict": "everyone", "share_asked_for": 0.25}, [True, False], [True, False]),
        ({"verdict": "everyone", "share": 1.0, "threshold": None}, [True, True], [True, True]),
        ({"verdict": "nobody"}, [False, False], [True, False]),
        ({"verdict": "undecided"}, None, [True, False]),
    ],
)
def test_a_model_of_the_first_format_still_follows_its_verdict(tmp_path, policy, default, best_plan):
    path = tmp_path / "model.json"
    path.write_text(rewritten(lambda model: model["policy"].update(policy))(KEPT_MODEL.read_text("utf-8")))
    model = trees.load(path)
    assert model.assign([0.3, 0], best_plan=True).tolist() == best_plan
    if default is None:
        with pytest.raises(InputError, match="undecided"):
            model.assign([0.3, 0])
    else:
        assert model.assign([0.3, 0]).tolist() == default


def test_features_of_whole_stores_are_called_out_only_if_the_stores_are_not_named():
    trial = tree_simulation.stores(3000, 0)
    data = {"size": trial.pop("X")[:, 0], **trial}
    for cluster in ("cluster", None):
        report = trees.fit(data, outcome="y", treatment="treatment", features="size", cluster=cluster)
        assert report.features[0].differs_between_arms == (cluster is None)


def test_small_categories_that_lack_controls_by_chance_are_not_called_out():
    rng = np.random.default_rng(0)
    data = {"shop": rng.integers(60, size=2400), "y": rng.normal(size=2400), "t": rng.random(2400) < 0.95}
    assert pd.DataFrame(data).groupby("shop")["t"].all().any()
    report = trees.fit(data, outcome="y", treatment="t", features=[], categorical="shop")
    assert not report.features[0].differs_between_arms


def test_the_design_and_rows_left_out_reach_the_report(trial):
    trial = trial.assign(home=trial.index // 2, w=trial.index % 50, chance=0.5)
    trial.loc[1, "bought"] = None
    design = {"cluster": "home", "weight": "w", "propensity": "chance"}
    report = trees.fit(trial, **NAMES, **design, drop_missing=True, folds=3)
    assert (report.rows_dropped, report.rows_of_weight_zero, report.experiment.clusters) == (1, 80, 1999)
    assert report.segments.rows == report.rows == 3919
    assert {use.name: use.rows_missing for use in report.features}["income"] > 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (FIT[:2], "never guessed"),
        ([*FIT, "--feature=Bought"], "'bought' is the outcome, and cannot be a feature"),
        ([*FIT, "--feature=incom"], "Did you mean 'income'"),
        ([*FIT, "--share=30"], "share must be"),
        ([*FIT, "--html=trial.csv"], "trial.csv is an input"),
        ([*FIT, "--html=./model.json"], "--html and --model name the same file"),
        ([*FIT, "--html=absent/page.html"], "Cannot write absent/page.html"),
    ],
)
@pytest.mark.usefixtures("trial")
def test_a_failed_fit_says_why_and_leaves_the_old_model(options, message):
    Path("model.json").write_text("old")
    result = run("fit", "trial.csv", "--model=model.json", *options)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert sorted(path.name for path in Path().iterdir()) == ["model.json", "trial.csv"]
    assert Path("model.json").read_text() == "old"


def test_a_model_of_the_first_format_opens_for_good():
    """It was fitted to `customers`. The expected uplifts come from a plain walk through the file."""
    stored = json.loads(KEPT_MODEL.read_text(encoding="utf-8"))["model"]
    forest, (age, region, income) = stored["uplift"], stored["features"]
    splits = [node for node, child in enumerate(forest["child"]) if child != node]
    leaves = [node for node, child in enumerate(forest["child"]) if child == node]

    def walk(node, bins):
        if node in leaves:
            return forest["value"][leaves.index(node)]
        feature, left = forest["feature"][splits.index(node)], int(forest["left"][splits.index(node)], 16)
        return walk(forest["child"][node] + 1 - (left >> bins[feature] & 1), bins)

    rows = [
        [1 + sum(edge < 55 for edge in age["edges"]), 2 + region["categories"].index("North"), 0],
        [1 + sum(edge < 25 for edge in age["edges"]), 1, 1 + sum(edge < 20 for edge in income["edges"])],
    ]
    expected = [
        np.mean([walk(root, bins) for root in forest["roots"]])
        + sum(map(list.__getitem__, forest["trend"], bins))
        for bins in rows
    ]
    model, new = trees.load(KEPT_MODEL), {"age": [55, 25], "region": ["North", "Moon"], "income": [None, 20]}
    assert model.predict(new) == pytest.approx(expected)
    assert expected == pytest.approx([0.3, 0], abs=0.07)
    assert model.assign(expected).tolist() == [True, False]
    assert "East or North" in model.rules[model.apply(new)[0] - 1]


def rewritten(change):
    """With a checksum that fits, as another program might write it."""

    def damage(text):
        stored = json.loads(text)
        change(stored["model"])
        return json.dumps(stored | {"sha256": checksum(stored["model"])})

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-200], "not whole JSON"),
        (lambda text: "[" * 100_000, "not whole JSON"),
        (lambda text: '{"format": 1}', "is not a model"),
        (lambda text: text.replace('"format":1', '"format":3'), "from a newer qini"),
        (lambda text: text.replace("North", "Nort"), "has changed since it was written"),
        (rewritten(lambda model: model.pop("rules")), "it lacks 'rules'"),
        (rewritten(lambda model: model["uplift"].update(roots=[10**6])), "points outside itself"),
        (rewritten(lambda model: model["uplift"]["child"].insert(0, -1)), "points outside itself"),
        (rewritten(lambda model: model["features"].pop()), "points outside itself"),
        (rewritten(lambda model: model["features"][0].update(edges=list(range(99)))), "bins are wrong"),
        (rewritten(lambda model: model["uplift"]["value"].pop()), "is damaged"),
    ],
)
@pytest.mark.usefixtures("trial")
def test_a_damaged_model_gets_a_clear_error(damage, message):
    Path("model.json").write_text(damage(KEPT_MODEL.read_text(encoding="utf-8")))
    result = run("score", "trial.csv", "--model=model.json", "--out=out.csv")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not Path("out.csv").exists()


def test_a_saved_tree_predicts_as_it_did_even_once_the_file_is_indented(customers, tmp_path):
    x, y, treated, _ = customers
    tree, path = trees.UpliftTree().fit(x, y, treated), tmp_path / "tree.json"
    trees.save(tree, path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), newline="\r\n")
    model = trees.load(path)
    assert (model.predict(x) == tree.predict(x)).all()
    assert (model.apply(x) == tree.apply(x)).all()
    with pytest.raises(InputError, match="holds no decision"):
        model.assign([0.1])


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )


def test_other_commands_load_neither_numba_nor_scikit_learn():
    code = "import sys, qini.cli; qini.cli.main(['demo'], standalone_mode=False); print(*sys.modules)"
    loaded = set(python(code).stdout.split())
    assert loaded & {"qini.cli.trees", "numba", "sklearn"} == {"qini.cli.trees"}


@pytest.mark.parametrize("absent", ["numba", "sklearn"])
def test_without_the_extra_the_commands_say_how_to_install_it(absent):
    code = f"import sys, qini.cli; sys.modules['{absent}'] = None; qini.cli.main({['fit', 'a.csv', *FIT]})"
    result = python(code)
    assert (result.returncode, 'pip install "qini[trees]"' in result.stderr) == (2, True)


def test_trees_work_where_numba_has_nowhere_to_cache():
    # Numba looks for a folder by making a temporary file in it.
    code = f"""
import tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse
import qini
from qini.trees.predictor import _add_leaf_values
model = qini.trees.load({str(KEPT_MODEL)!r})
print(_add_leaf_values.stats.cache_path, *model.apply(dict(age=[55], region=["North"], income=[1])))"""
    assert python(code).stdout.split() == ["None", "1"]
