"""Several offers, and lists."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.optimize import linprog

from qini import InputError, uplift
from qini.cli import main

MENU = {"scores": {"mail": "s1", "call": "s2", "visit": "s3"}, "costs": {"mail": 1, "call": "c2", "visit": 4}}


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    lifts = rng.uniform(-0.05, 1, (3, 400)) * [[0.1], [0.2], [0.3]]
    arm = rng.integers(4, size=400)
    y = rng.random(400) < 0.2 + np.choose(arm, [0, *lifts])
    columns = {
        "arm": np.array(["none", "mail", "call", "visit"])[arm],
        "y": y,
        "c2": rng.uniform(0.5, 5, 400),
    }
    return pd.DataFrame(
        columns | dict(zip(["s1", "s2", "s3"], lifts, strict=True)) | {"v": rng.uniform(5, 9, 400)}
    )


def evaluate(data, **options):
    return uplift.evaluate_offers(
        data, **{"outcome": "y", "treatment": "arm", "control": "none"} | MENU | options
    )


@pytest.mark.parametrize("method", ["ipw", "aipw"])
@pytest.mark.parametrize("cost_of_mens", [1, 2])
def test_gains_as_in_maq(shared, method, cost_of_mens):
    goldens = json.loads((shared / "uplift" / "goldens.json").read_text())["maq_multi_arm"]
    golden = goldens[method][f"cost_mens_{cost_of_mens}_womens_1"]
    data = pd.read_csv(shared / "uplift" / "hillstrom_arms.csv")
    for arm in ("mens", "womens"):
        data[f"mu_{arm}"] = data["mu_control"] + data[f"score_{arm}"]
        # maq takes tied rows in their order. A nudge too small to matter otherwise does the same.
        data[f"score_{arm}"] -= (
            1e-15
            * np.arange(len(data))
            * (cost_of_mens if arm == "mens" else 1)
            * (1 - (arm == "mens") * 1e-3)
        )
    arms = ["control", "mens", "womens"]
    report = uplift.evaluate_offers(
        data.assign(zero=0),
        outcome="visit",
        treatment="arm",
        control="control",
        scores={arm: f"score_{arm}" for arm in arms[1:]},
        costs={"mens": cost_of_mens, "womens": 1},
        propensity=dict.fromkeys(arms, 1 / 3),
        mu={arm: f"mu_{arm}" if method == "aipw" else "zero" for arm in arms},
        budgets=golden["spend"],
        audience=1,
    )
    assert [own.gain.value for own in report.allocations] == pytest.approx(golden["gain"], abs=1e-9)
    assert [own.gain.se for own in report.allocations] == pytest.approx(golden["std_err"], rel=0.15)
    assert report.allocations[-1].spend == pytest.approx(golden["max_spend"])


def test_each_budget_is_spent_as_a_linear_program_would(trial):
    costs = np.array([np.ones(400), trial["c2"], np.full(400, 4)])
    rewards = trial[["s1", "s2", "s3"]].to_numpy().T * trial["v"].to_numpy()
    arms = np.array([trial["arm"] == arm for arm in ["none", *MENU["scores"]]])
    means = np.array([[trial["y"][arm].mean()] for arm in arms])
    outcomes = means + arms * (trial["y"].to_numpy() - means) / arms.mean(axis=1, keepdims=True)
    effects = (outcomes[1:] - outcomes[0]) * trial["v"].to_numpy()
    for own in evaluate(trial, value="v", budgets=[50, 400, 900, 5000]).allocations:
        limits = np.vstack([costs.ravel(), np.tile(np.eye(400), 3)])
        given = linprog(-rewards.ravel(), A_ub=limits, b_ub=[own.budget, *np.ones(400)]).x.reshape(3, 400)
        assert list(own.shares.values()) == pytest.approx(given.mean(axis=1), abs=1e-9)
        assert [own.gain.value, own.spend] == pytest.approx([(given * effects).sum(), (given * costs).sum()])
        assert own.difference.value == pytest.approx(own.gain.value - own.gain_of_best_single.value)


def test_ties_are_shared_whatever_the_row_order(trial):
    tied = trial.round(1).assign(c2=2)
    first, second = (
        [[a.gain.value, a.difference.se, *a.shares.values()] for a in evaluate(rows).allocations]
        for rows in (tied, tied[::-1])
    )
    assert np.array(first) == pytest.approx(np.array(second))


def test_offers_given_by_score_are_refused_without_their_chances(trial):
    chosen = trial.assign(arm=trial["arm"].mask((trial["s1"] > 0.05) & (trial["arm"] == "none"), "mail"))
    report = evaluate(chosen)
    assert report.unbalanced_offers == ["mail"]
    assert str(report).startswith("This experiment cannot tell")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "hold"}, "no usable row of arm 'hold'"),
        ({"control": "mail"}, "must all be different"),
        ({"costs": {"mail": 1}}, "costs must give"),
        ({"costs": MENU["costs"] | {"mail": "s1"}}, "cost column 's1' has zero or a negative value"),
        ({"propensity": {"mail": 0.2}}, "for every arm"),
        ({"budgets": [-1]}, "budget must be"),
    ],
)
def test_bad_input(trial, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(trial, **options)


def test_offers_are_assigned_in_the_shares_reported(trial):
    report = evaluate(trial, value="v", budgets=[300, 900])
    for own in report.allocations:
        assigned = uplift.assign(report, trial.drop(columns=["y", "arm"]), budget=own.budget)
        assert {offer: np.mean(assigned == offer) for offer in own.shares} == pytest.approx(
            own.shares, abs=1 / 400
        )
    with pytest.raises(InputError, match="budget must be one of the report's: 300, 900"):
        uplift.assign(report, trial)


def decide(campaign, **options):
    return uplift.evaluate(campaign, **{"outcome": "y", "treatment": "t", "scores": "graded"} | options)


def test_the_lot_at_the_threshold_is_seeded_and_follows_the_identifier(campaign):
    report, new = (
        decide(campaign, share=0.3, cost=0.15),
        pd.DataFrame({"graded": campaign["graded"], "id": np.arange(3000)}),
    )
    chosen = uplift.assign(report, new, id="id")
    assert chosen.sum() == 900
    assert chosen[new["graded"] == 3].all()
    assert not chosen[new["graded"] < 2].any()
    assert np.array_equal(
        uplift.assign(json.loads(json.dumps(report.to_dict())), new[::-1], id="id")[::-1], chosen
    )
    assert not np.array_equal(uplift.assign(report, new, id="id", seed=1), chosen)


def test_a_list_follows_the_verdict(campaign):
    assert uplift.assign(decide(campaign, cost=0.001, scores="noise"), campaign).all()
    assert not uplift.assign(decide(campaign, cost=0.9), campaign).any()
    undecided = decide(campaign, cost=0.15, scores="noise")
    with pytest.raises(InputError, match="undecided"):
        uplift.assign(undecided, campaign)
    assert uplift.assign(undecided, campaign, best_plan=True).mean() == pytest.approx(
        undecided.decision.share
    )
    with pytest.raises(InputError, match="not a whole result"):
        uplift.assign({"format": 1}, campaign)


def test_the_commands(campaign, trial, tmp_path, monkeypatch):
    def run(command):
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    trial.to_csv("offers.csv")
    menu = "--offer mail s1 1 --offer call s2 c2 --offer visit s3 4 --value v --budget 300"
    printed = run(f"offers offers.csv --outcome y --treatment arm --control none {menu} --json").stdout
    assert json.loads(printed) == evaluate(trial, value="v", budgets=[300]).to_dict()
    assert run("plan --base-rate 0.1 --uplift 0.01").stdout == f"{uplift.plan(base_rate=0.1, uplift=0.01)}\n"

    (tmp_path / "report.json").write_text(json.dumps(decide(campaign, cost=0.15).to_dict()))
    (tmp_path / "new.csv").write_text("who,graded\n007,3\n=1+1,3\n-5,3\nlow,0\n")
    assert run("list new.csv --report report.json --out list.csv --id who").stdout.startswith(
        "Wrote 3 of 4 people"
    )
    written = (tmp_path / "list.csv").read_text()
    assert written.split() == ["who", "007", "'=1+1", "-5"]
    for failing in ("--out new.csv", "--out list.csv --id absent", "--out no/folder.csv"):
        assert run(f"list new.csv --report report.json {failing}").exit_code == 2
    assert (tmp_path / "list.csv").read_text() == written
    assert {path.name for path in tmp_path.iterdir()} == {"offers.csv", "report.json", "new.csv", "list.csv"}


def test_thin_arms_and_few_clusters_measure_nothing(trial):
    one_control = trial.assign(arm=trial["arm"].replace("none", "mail").mask(trial.index == 0, "none"))
    for report in (evaluate(one_control), evaluate(trial.assign(store=trial["arm"]), cluster="store")):
        assert all(own.profit.reason is not None for own in report.allocations)
        assert str(report).startswith("This experiment cannot tell")


def test_the_headline_says_whether_spending_pays(trial):
    assert str(evaluate(trial, budgets=500)).startswith("Every budget is shown to lose")
    assert "budgets are shown to pay" in str(evaluate(trial, value=1000))


def test_a_list_keeps_to_its_budget_and_names_each_person_once(trial):
    report = evaluate(trial, budgets=300)
    with pytest.raises(InputError, match="audience=4000"):
        uplift.assign(report, pd.concat([trial] * 10))
    with pytest.raises(InputError, match="repeated identifier"):
        uplift.assign(report, trial, id="arm")


def test_float32_scores_still_tie_after_a_trip_through_text(campaign, tmp_path):
    narrow = {"graded": (campaign["graded"] / 10 + 0.03).astype(np.float32)}
    pd.DataFrame(narrow).to_csv(tmp_path / "new.csv")
    wide = {"graded": pd.read_csv(tmp_path / "new.csv")["graded"]}
    for old, new in ((narrow, wide), (wide, narrow)):
        report = decide(campaign | old, cost=0.15)
        assert uplift.assign(report, new).mean() == pytest.approx(report.decision.share)


def test_a_report_stored_in_format_1_still_picks_its_people():
    stored = json.loads(Path(__file__).with_name("report_format_1.json").read_text())
    people = uplift.reference_population()
    assert np.array_equal(uplift.assign(stored, people), people["model"] >= np.sort(people["model"])[-7000])
