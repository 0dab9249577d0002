import json
import subprocess
import sys

import pandas as pd

import qini
from qini import inequality, ranking, uplift
from support import run


def test_the_main_job_on_a_real_trial(shared, hillstrom):
    scores = ["t_learner", "s_learner", "response", "tree", "random"]
    command = ["uplift", shared / "uplift" / "hillstrom_scored.csv", "--outcome=visit", "--treatment=treated"]
    command += [*(f"--score={name}" for name in scores), "--cost=0.10", "--value=3"]
    report = uplift.evaluate(
        hillstrom, outcome="visit", treatment="treated", scores=scores, cost=0.1, value=3
    )
    assert json.loads(run(*command, "--json").stdout) == report.to_dict()
    assert run(*command).stdout == f"{report}\n"
    assert str(report).startswith("Treat the top 55% by s_learner: 23,481 of 42,693 people")
    assert report.models["random"].p_value > 0.05 > report.models["tree"].p_value


def test_every_option_reaches_evaluate(campaign, tmp_path):
    frame = pd.DataFrame(campaign).assign(t=["a", "b", "c", None] * 750)
    frame.to_csv(tmp_path / "trial.csv")
    options = {"outcome": "spend", "treatment": "t", "weight": "w", "treated": "b", "control": "c"}
    options |= {"cost": 2, "value": 0.5, "share": 0.25, "audience": 10**6}
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = run("uplift", tmp_path / "trial.csv", *flags, "--score=good", "--drop-missing", "--json")
    assert (
        json.loads(result.stdout)
        == uplift.evaluate(frame, scores="good", drop_missing=True, **options).to_dict()
    )


def test_bad_input_exits_with_2_and_prints_no_result(tmp_path):
    (tmp_path / "trial.csv").write_text("y,t,s\n1,1,1\n0,1,2\n")
    result = run("uplift", tmp_path / "trial.csv", "--outcome=y", "--treatment=t", "--score=s", "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "treatment column 't' has only one arm" in result.stderr


def test_names_stay_text(campaign):
    names = ["[red]{x}", "\x1b[2Jwiped", "モデル"]
    data = campaign | dict.fromkeys(names, campaign["good"])
    text = str(uplift.evaluate(data, outcome="y", treatment="t", scores=names, cost=0.15))
    assert "\x1b" not in text
    assert all(name in text for name in ["[red]{x}", r"\x1b[2Jwiped", "モデル"])


def test_the_demo_runs_as_a_process_without_the_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "qini", "demo"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.startswith("Treat the top 35% by model")
    assert all(part in result.stdout for part in ("Qini (optimum)", "0.1255", f"qini {qini.__version__}"))
    assert not any(f" {name}\n" in result.stderr for name in ("duckdb", "narwhals", "pandas"))


def test_the_other_commands_give_what_their_functions_do(campaign, tmp_path):
    path, table = tmp_path / "data.csv", tmp_path / "table.csv"
    pd.DataFrame(campaign).to_csv(path)
    table.write_text("lower,n,mean\n0,50,6\n10,30,14\n20,20,45\n")
    lower, counts, means = [0, 10, 20], [50, 30, 20], [6, 14, 45]
    commands = {
        f"ranking {path} --outcome spend --score good --score noise --premium w": ranking.evaluate(
            campaign, outcome="spend", scores=["good", "noise"], premium="w"
        ),
        f"inequality {path} --value spend --by t --strata graded --alpha 0 --top 0.2": inequality.evaluate(
            campaign, value="spend", by="t", strata="graded", alpha=0, top=0.2
        ),
        f"inequality {table} --population n --means mean": inequality.from_groups(counts, means=means),
        f"inequality {table} --lower lower --counts n --means mean": inequality.from_brackets(
            lower, counts, means=means
        ),
        f"inequality {table} --lower lower --counts n --overall-mean 16": inequality.from_brackets(
            lower, counts, overall_mean=16
        ),
    }
    for command, result in commands.items():
        assert json.loads(run(*command.split(), "--json").stdout) == result.to_dict()
        assert run(*command.split()).stdout == f"{result}\n"
    assert run("inequality", table, "--value=n", "--lower=lower").exit_code == 2
