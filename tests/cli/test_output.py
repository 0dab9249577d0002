"""Writing files and standard output, mistaken options, and what the words say."""

import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from qini import InputError, inequality, ranking, uplift
from qini.cli import main
from qini.core.results import Estimate
from qini.data.drafts import atomic_write
from qini.render.numbers import number, with_intervals

QINI = [sys.executable, "-m", "qini"]
PLAN = "plan --base-rate 0.1 --uplift 0.01"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, signals and file size limits")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path.name for path in Path().iterdir()}


def run(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


def shell(script):
    command = ["sh", "-c", f'qini() {{ "$0" -m qini "$@"; }}; {script}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True)


@linux
@pytest.mark.parametrize(
    "script",
    [
        "qini demo > /dev/full",
        "qini --help > /dev/full",
        f"qini {PLAN} >&-",
        "ulimit -f 1; export PYTHONUNBUFFERED=; qini demo --json > cut.json",
        "ulimit -f 1; export PYTHONUNBUFFERED=1; qini demo --json > cut.json",
    ],
)
def test_standard_output_that_cannot_be_written_is_an_error(script):
    result = shell(script)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: Cannot write standard output")


@linux
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([*QINI, "demo"], stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


@linux
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_command_leaves_no_draft(name):
    stop = getattr(signal, name)
    with subprocess.Popen(
        [*QINI, "inequality", "-", "--value=x", "--html=a.html"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as process:
        while not files() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
    assert (process.returncode, files()) == (128 + stop, set())


@linux
def test_a_link_is_followed_and_permissions_are_kept():
    real = Path("x" * 250)
    real.touch()
    real.chmod(0o640)
    Path("link").symlink_to(real)
    with atomic_write("link") as draft:
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
        draft.write_text("new")
    assert Path("link").is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o640)


@linux
@pytest.mark.parametrize("target", ["folder", "pipe", "loop", "x" * 300], ids=lambda name: name[:6])
def test_what_cannot_be_replaced_is_refused_before_anything_is_written(target):
    Path("folder").mkdir()
    os.mkfifo("pipe")
    Path("loop").symlink_to("loop")
    result = run(f"demo --html {target} --plot p.png")
    assert (result.exit_code, files()) == (2, {"folder", "pipe", "loop"})
    assert f"Cannot write {target}: " in result.stderr


@linux
def test_redirected_output_is_not_replaced():
    assert shell(f"echo kept > log; qini {PLAN} --html /proc/self/fd/1 >> log").returncode == 2
    assert Path("log").read_text() == "kept\n"


@linux
def test_a_failed_write_names_its_own_target():
    assert "Cannot write a.html: " in shell("ulimit -f 1; qini demo --html a.html --plot b.svg").stderr
    with (
        pytest.raises(InputError, match=r"^Cannot write model\.json: Full"),
        atomic_write("model.json") as draft,
        atomic_write(str(draft)),
    ):
        raise OSError(28, "Full")
    assert files() == set()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("list a.csv --report r.json --out x.XLSX", "CSV or Parquet, not .xlsx"),
        ("score a.csv --model m.json --out x.csv.gz", "CSV or Parquet, not .gz"),
        (f"{PLAN} --plot a.png", "No such option"),
        ("inequality a.csv --value x --by a --by=b", "Give --by only once"),
        ("list a.csv --id a --id b", "Give --id only once"),
        ("ranking a.csv --in-memory --in-duckdb", "Give --in-memory or --in-duckdb only once"),
        ("demo --json rep", "--json > rep"),
        ("inequality --json rep.json a.csv --value x", "--json > rep.json"),
    ],
)
def test_mistaken_options_are_refused(words, message):
    result = run(words)
    assert (result.exit_code, files()) == (2, set())
    assert message in result.stderr


def test_the_input_may_follow_json_and_flags_may_repeat():
    Path("a.csv").write_text("x,y\n1,2\n3,4\n")
    assert run("inequality --json --json a.csv --value x --value y").stdout.startswith("{")


def evaluate(campaign, **options):
    return uplift.evaluate(campaign, **{"outcome": "y", "treatment": "t", "scores": "good"} | options)


def test_plot_takes_a_kind_and_to_html_a_path(campaign):
    report = evaluate(campaign)
    assert report.plot("qini").get_title("left").startswith("Qini curves")
    assert report.to_html("a.html") == Path("a.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="kind must be one of profit, qini"):
        report.plot(kind="lorenz")
    with pytest.raises(InputError, match="ax must be matplotlib axes"):
        inequality.lorenz_curve([1, 2]).plot("a.png")


def words(result):
    return " ".join(str(result).split())


def test_each_cell_keeps_its_meaning():
    def cells(*rows):
        estimates = [Estimate(value, (high - low) / 4, low, high) for value, low, high in rows]
        return [cell.strip() for cell in with_intervals(estimates)]

    small = 6.634, 5.331, 8.292
    assert cells(small, (4e6, 1e6, 9e6))[0] == "6.63 (5.33 to 8.29)"
    assert cells(small, (40, 20, 60)) == ["6.6 (5.3 to 8.3)", "40.0 (20.0 to 60.0)"]
    assert cells(small, (1e-17, -1e-17, 3e-17))[1] == "0.00 (0.00 to 0.00)"
    assert [number(1e31, 2), number(1.23456e20, -16), number(1.7e308, -306)] == [
        "1e+31",
        "1.2346e+20",
        "1.7e+308",
    ]


def test_one_huge_figure_does_not_round_the_others_away(campaign):
    data = {"x": [*np.linspace(4, 8, 50), *range(1, 50), 1e12], "g": ["low"] * 50 + ["high"] * 50}
    lines = str(inequality.evaluate(data, value="x", by="g")).splitlines()
    assert next(line for line in lines if line.startswith("low ")).endswith(" 6.000")
    campaign["good"][0] = 1e12
    assert "10: 90% to 100% 0.0" in words(evaluate(campaign))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"cost": 0.5}, "costs 0.5. No value was given, so each response (y) was taken to be worth 1."),
        ({"cost": 2, "value": 3, "outcome": "spend"}, "costs 2. Each unit of spend is worth 3."),
        ({"cost": 0.1, "value": 3}, "Break-even is an uplift of 3.33 points."),
        ({"cost": 0.01, "share": 0.2}, "If you can, treat everyone"),
        ({"cost": 0.31, "scores": ["good", "noise"]}, "people would likely prove it"),
        ({"scores": ["good", "noise"]}, "the same area as Qini (optimum) on another scale"),
        ({}, "AUTOC: how far"),
    ],
)
def test_an_uplift_report_explains_itself(campaign, options, said):
    report = evaluate(campaign, **options)
    assert said in words(report)
    assert said in report.to_html()


def test_a_plan_that_loses_as_measured_is_not_said_to_pay(campaign):
    report = evaluate(campaign, cost=0.9)
    assert "may pay" not in words(report)
    assert "as the cost rises" in report.to_html()


def test_a_perfect_ranking_is_doubted(campaign):
    data = pd.DataFrame(campaign).assign(leak=campaign["y"])
    assert "Check that leak was not made" in words(
        ranking.evaluate(data, outcome="y", scores=["good", "leak"])
    )
    assert "Check that" not in words(ranking.evaluate(data, outcome="y", scores="good"))


def test_an_inequality_page_explains_itself(campaign):
    data = campaign | {"g": np.arange(3000) % 70}
    page = inequality.evaluate(data, value="spend", by="g", epsilon=1).to_html()
    assert "Overlap is the rest" in page
    assert "Atkinson is 1 because some values are zero" in page
    assert "JSON" not in page


@pytest.mark.parametrize(
    "source", ["parts", "parts/*.parquet", "**/*.parquet", "~/parts", "~/parts/a.parquet"]
)
@pytest.mark.parametrize("target", ["parts/a.parquet", "~/parts/a.parquet"])
def test_no_file_that_is_read_is_replaced(monkeypatch, tmp_path, source, target):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    Path("parts").mkdir()
    pd.DataFrame({"x": [1, 2, 5]}).to_parquet("parts/a.parquet")
    assert "is an input, and would be lost" in run(f"inequality {source} --value x --html {target}").stderr
    assert pd.read_parquet("parts/a.parquet")["x"].tolist() == [1, 2, 5]
    Path("parts/page.html").touch()
    assert run(f"inequality {source} --value x --html ~/parts/page.html").exit_code == 0
    assert "<svg" in Path("parts/page.html").read_text(encoding="utf-8")


def test_a_draft_is_on_the_disk_before_it_replaces_a_file(monkeypatch):
    Path("page").write_text("old")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.read(file, 9), Path("page").read_text())))
    with atomic_write("page") as draft:
        draft.write_text("new")
    assert synced == [(b"new", "old")]


def test_a_pattern_reaches_the_reader_whole_on_windows():
    for name in "ab":
        pd.DataFrame({"x": [1, 2, 5]}).to_parquet(f"{name}.parquet")
    as_on_windows = (
        "import os, types, click.core, qini.__main__;"
        "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'});"
        "qini.__main__.run()"
    )
    command = [sys.executable, "-c", as_on_windows, "inequality", "*.parquet", "--value=x"]
    assert "6 rows" in subprocess.check_output(command, text=True)


def test_a_subclassed_report_shows_itself_as_its_parent_does():
    class Annotated(inequality.Report):
        pass

    report = inequality.evaluate({"x": range(30)}, value="x")
    annotated = Annotated(**vars(report))
    assert (repr(annotated), annotated.to_html()) == (repr(report), report.to_html())


def test_a_subclassed_uplift_report_gives_its_cut_off_in_full(campaign):
    class Annotated(uplift.Report):
        pass

    report = evaluate(campaign | {"good": 1e6 + campaign["good"]}, cost=0.15)
    assert "Cut-off: a score of 1000000." in words(report)
    assert repr(Annotated(**vars(report))) == repr(report)


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("inequality", "value='s', by='t'"),
        ("ranking", "outcome='y', scores='s'"),
        ("uplift", "outcome='y', treatment='t', scores='s'"),
    ],
)
def test_printing_loads_no_other_job_and_nothing_that_draws(job, options):
    data = {"y": [0, 1, 1] * 100, "t": [0, 1] * 150, "s": list(range(300))}
    code = f"import sys, qini; str(qini.{job}.evaluate({data}, {options})); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    jobs = {f"qini.{name}" for name in ("inequality", "ranking", "trees", "uplift")}
    assert loaded & {*jobs, "matplotlib", "jinja2", "numba"} == {f"qini.{job}"}
