"""Several offers, and lists."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.optimize import linprog

from qini import InputError, uplift
from qini.cli import main
from support import STORED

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
    with pytest.raises(InputError, match="gives no action"):
        uplift.assign(report, trial, whole_budget=True)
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
    report, people = evaluate(trial, value="v", budgets=[300, 900]), trial.drop(columns=["y", "arm"])
    for own in report.allocations:
        for shares, options in ((own.shares, {"whole_budget": True}), (own.decision.plan.shares, {})):
            assigned = uplift.assign(report, people, budget=own.budget, **options)
            assert {offer: np.mean(assigned == offer) for offer in shares} == pytest.approx(
                shares, abs=1 / 400
            )
    assert np.array_equal(uplift.assign(report, people), assigned)
    with pytest.raises(InputError, match="budget must be one of the report's: 300, 900"):
        uplift.assign(report, trial, budget=500)


def test_offers_stop_where_the_next_step_truly_loses_whatever_the_scores_promise():
    """Mail truly adds 30 points for the top 40% and nothing below, but its score says that all pay."""
    rng = np.random.default_rng(0)
    score, arm = rng.uniform(0.2, 0.3, 20_000), rng.choice(["none", "mail"], 20_000)
    data = {"arm": arm, "s": score, "y": rng.random(20_000) < 0.1 + 0.3 * (arm == "mail") * (score > 0.26)}
    report = evaluate(data, scores={"mail": "s"}, costs={"mail": 1}, value=10, budgets=[4000, 20_000])
    small, large = report.allocations
    assert [small.recommended_spend.value, large.recommended_spend.value] == pytest.approx([4000, 8000])
    assert large.recommended_profit.low < 8000 * 2 < large.recommended_profit.high
    assert report.decision.extra_outcomes.value == pytest.approx(8000 * 0.3, rel=0.1)
    assert np.mean((uplift.assign(report, data) == "mail") == (score > 0.26)) > 0.99
    assert report.to_dict()["decision"]["verdict"] == "target"


@pytest.mark.parametrize("cluster", [None, "home"])
def test_a_plan_that_spends_the_whole_budget_has_that_budgets_standard_error(trial, cluster):
    trial = pd.concat([trial.round(2)] * 8, ignore_index=True)
    rng = np.random.default_rng(1)
    trial = trial.assign(home=trial.index // 2, arm=rng.permutation(trial["arm"]))
    trial["y"] = rng.random(3200) < 0.2 + 0.5 * (trial["arm"] != "none")
    for own in evaluate(trial, value=1000, budgets=[900, 2500], cluster=cluster).allocations:
        assert own.recommended_spend.value == pytest.approx(own.spend)
        assert (own.recommended_profit.se, own.recommended_profit.high) == pytest.approx(
            (own.profit.se, own.profit.high)
        )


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


def test_a_list_follows_the_action_or_else_what_is_proven(campaign):
    def share(report, **options):
        return uplift.assign(report, campaign, **options).mean()

    assert share(decide(campaign, cost=0.001, scores="noise")) == 1
    losing = decide(campaign, cost=0.9)
    assert share(losing) == share(losing, proven_only=True) == 0
    assert share(losing, best_plan=True) == pytest.approx(losing.decision.share)
    cheap = decide(campaign, cost=0.01, scores="good")
    assert (share(cheap), share(cheap, proven_only=True)) == (0.5, 1)
    undecided = decide(campaign, cost=0.27, scores="good")
    assert share(undecided) == 0.5
    with pytest.raises(InputError, match="No plan that was tried is proven"):
        share(undecided, proven_only=True)
    unsound = decide(campaign | {"t": campaign["t"] | (campaign["graded"] == 3)})
    for options in ({}, {"best_plan": True}, {"proven_only": True}):
        with pytest.raises(InputError, match=r"gives no action.*treated share varies"):
            share(unsound, **options)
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


def test_offers_that_are_shown_to_lose_are_given_to_nobody(trial):
    losing = evaluate(trial, budgets=500)
    assert str(losing).startswith("Make no offer: no spending is expected to pay. That is proven.")
    assert (losing.decision.verdict, losing.allocations[0].recommended_spend.value) == ("nobody", 0)
    assert set(uplift.assign(losing, trial)) == {""}
    assert "Proven to pay" in " ".join(str(evaluate(trial, value=1000)).split())


def test_a_list_keeps_to_its_budget_and_names_each_person_once(trial):
    report = evaluate(trial, value=1000, budgets=300)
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
    stored = json.loads((STORED / "report_format_1.json").read_text())
    people = uplift.reference_population()
    assert np.array_equal(uplift.assign(stored, people), people["model"] >= np.sort(people["model"])[-7000])


LISTS = json.loads((STORED / "lists_format_1.json").read_text())


@pytest.mark.parametrize("case", LISTS["cases"])
@pytest.mark.parametrize("way", ["default", "best_plan"])
def test_every_kind_of_report_in_format_1_gives_the_list_that_it_gave(case, way):
    """The lists were made by the version that wrote the reports. Null stands for a refusal."""
    stored = LISTS["cases"][case]
    try:
        found = uplift.assign(stored["report"], LISTS["people"], best_plan=way == "best_plan").tolist()
    except InputError:
        found = None
    assert found == stored[way]


SCALES = {
    "ranks": lambda rng: rng.random(3000),
    "uplifts": lambda rng: rng.normal(0.02, 0.03, 3000),
    "chances": lambda rng: rng.beta(8, 40, 3000),
    "skewed amounts": lambda rng: rng.lognormal(0, 1.2, 3000),
    "mostly zeros": lambda rng: rng.random(3000) * (rng.random(3000) < 0.3),
}


@pytest.mark.parametrize("scale", SCALES)
def test_scores_on_another_scale_are_refused_but_another_audience_is_not(campaign, scale):
    rng = np.random.default_rng(2)
    old = np.sort(SCALES[scale](rng))[campaign["good"].argsort().argsort()]
    report, new = decide(campaign | {"graded": old}, cost=0.15), np.sort(SCALES[scale](rng))
    for shifted in (new * 100, new / 100, 0 * new + old.max()):
        with pytest.raises(InputError, match=r"score column 'graded' .* the experiment's range"):
            uplift.assign(report, {"graded": shifted})
    assert uplift.assign(report, {"graded": new * 100}, allow_shift=True).any()
    for audience in (new[:1500], new[-300:], new[::500], new * 1.2):
        above = audience >= report.decision.threshold
        assert np.array_equal(uplift.assign(report, {"graded": audience}), above)


def test_offers_and_stored_reports_refuse_scores_on_another_scale_too(trial):
    with pytest.raises(InputError, match="'s2' lies largely outside"):
        uplift.assign(evaluate(trial, value=1000), trial.assign(s2=100 * trial["s2"]))
    stored = json.loads((STORED / "report_format_1.json").read_text())
    with pytest.raises(InputError, match="'model' lies largely outside"):
        uplift.assign(stored, {"model": 100 * uplift.reference_population()["model"]})
