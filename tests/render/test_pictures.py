"""Pictures, pages, tables and progress."""

import os
import re
import shutil
import subprocess
import sys
from html import unescape
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from pypdf import PdfReader
from scipy import stats

from qini import InputError, inequality, ranking, trees, uplift
from qini.cli import main

NAMES = ["<script>alert(1)</script>", "$x^$ [red]", "_顧客スコア"]


@pytest.fixture
def data(campaign):
    return campaign | dict(zip(NAMES, [campaign["good"], campaign["graded"], campaign["w"]], strict=True))


RESULTS = {
    "uplift": lambda d: uplift.evaluate(d, outcome="y", treatment="t", scores=NAMES, cost=0.15),
    "share": lambda d: uplift.evaluate(d, outcome="spend", treatment="t", scores=NAMES, share=0.3),
    "refused": lambda d: uplift.evaluate(
        d | {"t": d["good"] > 0.5}, outcome="y", treatment="t", scores=NAMES
    ),
    "tiny": lambda d: uplift.evaluate(
        {"y": [1, 0], "t": [1, 0], "s": [1, 1]}, outcome="y", treatment="t", scores="s"
    ),
    "offers": lambda d: uplift.evaluate_offers(
        d, outcome="y", treatment="t", control=0, scores={1: "good"}, costs={1: 0.1}
    ),
    "ranking": lambda d: ranking.evaluate(d, outcome="y", scores=NAMES),
    "amounts": lambda d: ranking.evaluate(d, outcome="spend", scores=NAMES, premium="w"),
    "inequality": lambda d: inequality.evaluate(d, value=NAMES),
    "groups": lambda d: inequality.evaluate(d, value="spend", by="graded", sources="y"),
    "table": lambda d: inequality.from_groups([1, 1, 1], [1, 2, 5]),
    "distribution": lambda d: inequality.from_distribution(stats.expon),
}


def axes():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_has_a_picture_a_page_and_a_table(data, kind):
    result, ax = RESULTS[kind](data), axes()
    assert result.plot(ax) is ax
    assert ax.lines
    page = result.to_html()
    assert len(page.encode()) < 10**6
    assert "<svg" in result._repr_html_()
    assert "<script" not in page
    assert not re.search(r"\bnan\b|(src|href)=.(?!#)", page)
    assert result.to_pandas().shape == result.to_polars().shape


@pytest.mark.parametrize("kind", RESULTS)
def test_a_page_says_all_that_the_text_does_and_in_its_order(data, kind):
    result = RESULTS[kind](data)
    body = re.sub(r"<svg.*?</svg>", "", result.to_html().partition("<main")[2], flags=re.DOTALL)
    on_the_page = iter(unescape(re.sub(r"<[^>]*>", " ", body)).split())
    # A heading takes the place of these labels.
    text = re.sub(r"^(Experiment|Sample)  ", "", str(result), flags=re.MULTILINE)
    assert [word for word in text.split() if word not in on_the_page] == []


def test_every_curve_draws_its_own_points(campaign):
    y, score, t, spend = (campaign[name] for name in ("y", "good", "t", "spend"))
    curves = [
        function(y, score, t) for function in (uplift.qini_curve, uplift.uplift_curve, uplift.toc_curve)
    ]
    curves += [
        function(y, score) for function in (ranking.roc_curve, ranking.gains_curve, ranking.lift_curve)
    ]
    curves += [
        inequality.generalized_lorenz_curve(spend),
        ranking.ordered_lorenz_curve(spend, score, campaign["w"]),
    ]
    for curve in [*curves, inequality.lorenz_curve(spend)]:
        ax = curve.plot(axes())
        assert np.array_equal(ax.lines[0].get_xydata(), curve.to_pandas().to_numpy())
        assert curve._repr_html_().startswith("<svg")
    assert legend(ax) == [f"Gini {inequality.gini(spend):.3f}", "Equality"]
    assert ax.get_box_aspect() == 1


def test_the_qini_picture_is_the_curve_within_its_band(data):
    report = RESULTS["uplift"](data)
    ax = report.plot(axes(), kind="qini")
    assert [label.split(":")[0] for label in sorted(legend(ax))] == sorted([*NAMES, "Random ranking"])
    assert len(ax.collections) == 3
    model, exact = report.models[NAMES[0]], uplift.qini_curve(data["y"], data["good"], data["t"])
    assert model.qini_curve.y == pytest.approx(exact.y[::15])
    assert ((model.qini_band[1] <= exact.y[::150]) & (exact.y[::150] <= model.qini_band[2])).all()


def test_groups_are_sorted_dots_and_only_the_extremes_are_curves(campaign):
    report = inequality.evaluate(campaign | {"g": np.arange(3000) % 8}, value="w", by="g")
    ax = report.plot(axes(), kind="groups")
    names = [label.get_text() for label in ax.get_yticklabels()]
    ginis, (dots, whole) = [report.groups[name].gini for name in names], ax.lines
    assert list(dots.get_xdata()) == [gini.value for gini in ginis]
    assert list(dots.get_xdata()) == sorted((row.gini.value for row in report.groups.values()), reverse=True)
    assert [list(bar[:, 0]) for bar in ax.collections[0].get_segments()] == [[g.low, g.high] for g in ginis]
    assert whole.get_xdata()[0] == report.gini.value
    curves = [label.split(":")[0] for label in legend(report.plot(axes()))]
    assert curves == ["All", names[0], names[-1], "Equality"]
    assert report.to_html().count("<svg") == 2


def test_a_fit_marks_break_even_and_rounds_its_threshold(customers):
    frame, y, t, _ = customers
    data = frame.assign(y=y, t=t, old=frame["age"] > 40)
    report = trees.fit(data, outcome="y", treatment="t", features=["old", "region"], cost=0.3, value=3)
    ax = report.plot(axes(), kind="segments")
    assert (legend(ax), ax.lines[-1].get_xdata()[0]) == (["Break-even"], pytest.approx(10))
    assert f"about {report.decision.threshold:.6g} " in " ".join(str(report).split())


def test_lift_is_drawn_against_1_without_its_opening_spike():
    outcome = np.arange(5000) % 100 == 0
    ax = ranking.lift_curve(outcome, -np.arange(5000)).plot(axes())
    assert list(ax.lines[1].get_ydata()) == [1, 1]
    assert ax.get_ylim()[0] < 1 < ax.get_ylim()[1] < 2


def test_labels_say_what_is_drawn(data):
    report = ranking.evaluate(data, outcome="y", scores="good", weight="w")
    assert report.plot(axes()).get_xlabel().startswith("Share of total w,")
    table = RESULTS["table"](data)
    drawn, fitted = legend(table.plot(axes()))[0].splitlines()
    assert (drawn[-5:], fitted[-5:]) == (f"{table.trapezoid.value:.3f}", f"{table.gini.value:.3f}")


@pytest.mark.parametrize("size", [1e-29, 1e29])
def test_figures_at_the_ends_of_the_range_are_drawn(campaign, size):
    data, terms = campaign | {"y": campaign["y"] * size}, {"value": size, "audience": 1e30}
    report = uplift.evaluate(data, outcome="y", treatment="t", scores="good", **terms)
    assert "<svg" in report.to_html()
    assert np.isfinite(report.plot(axes()).dataLim.get_points()).all()


def test_the_decision_changes_at_the_costs_given(campaign):
    def decision(cost):
        return uplift.evaluate(
            campaign, outcome="y", treatment="t", scores=["good", "noise"], cost=cost, value=7
        ).decision

    ranges = decision(1).by_cost
    assert len(ranges) > 2
    for costs in ranges:
        for end, cost in enumerate([costs.start + 1e-7, (costs.stop or 99) - 1e-7]):
            found = decision(cost)
            assert (found.action, found.verdict) == (costs.action, costs.verdict)
            assert (found.certainty == "proven") == costs.is_proven
            assert (found.model, found.share) == (costs.models[end], costs.shares[end])


def test_tables(data):
    report = RESULTS["uplift"](data)
    models = report.to_pandas().set_index("name")
    assert models.loc[NAMES[1], "qini_optimum_low"] == report.models[NAMES[1]].qini["optimum"].low
    assert report.to_polars("bands").shape[0] == 30
    assert report.to_pandas("comparisons")["difference"].tolist() == [
        c.difference.value for c in report.comparisons
    ]
    measures = RESULTS["groups"](data).to_pandas().set_index("measure")
    assert measures.loc["gini", "value"] == pytest.approx(inequality.gini(data["spend"]))
    with pytest.raises(InputError, match="table must be one of models"):
        report.to_pandas("groups")


@pytest.mark.parametrize(
    "job", ["uplift --outcome y --treatment t --score", "ranking --outcome y --score", "inequality --value"]
)
def test_commands_write_pages_and_pictures_whole_or_not_at_all(data, tmp_path, monkeypatch, job):
    def run(name, *options):
        return (
            CliRunner()
            .invoke(main, [*job.split(), name, "in.csv", *options], catch_exceptions=False)
            .exit_code
        )

    monkeypatch.chdir(tmp_path)
    pd.DataFrame(data).to_csv("in.csv")
    assert run(NAMES[1], "--html=a.html", "--plot=a.svg") == run("good", "--plot=a.png") == 0
    assert NAMES[1] in "".join(ElementTree.parse("a.svg").getroot().itertext())
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "a.html").read_bytes()
    assert run("absent", "--html=a.html") == run("good", "--plot=a.pdf") == run("good", "--html=in.csv") == 2
    assert (tmp_path / "a.html").read_bytes() == page
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "a.html", "a.svg", "a.png"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_is_shown_progress_but_the_result_stays_clean():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "qini", "demo", "--json"]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
    )
    assert b"Comparing plans" in os.read(ours, 10_000)
    assert result.stdout.startswith(b"{")
    os.close(ours)
    os.close(theirs)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as driver:
        quiet = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-quic",
            "--disable-sync",
        ]
        yield driver.chromium.launch(executable_path=chromium, args=quiet)


@pytest.mark.parametrize("kind", ["uplift", "ranking", "inequality"])
@pytest.mark.slow
def test_pages_in_a_browser(data, browser, kind):
    result, page, events = RESULTS[kind](data), browser.new_page(), []
    for event in ("request", "dialog", "pageerror"):
        page.on(event, lambda what: events.append(what))
    page.set_content(result.to_html())
    assert events == []
    assert str(result).split()[:3] == page.inner_text("h1").split()[:3]
    for name in NAMES:
        assert name in page.inner_text("main")
        assert name in page.text_content("svg")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("svg").first.bounding_box()["width"] > 300
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 800})  # A4 inside its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 672
    headings = set(page.locator("h2").all_inner_texts())
    for paper in ("A4", "Letter"):
        for sheet in PdfReader(BytesIO(page.pdf(format=paper))).pages:
            assert sheet.extract_text().splitlines()[-1].strip() not in headings
    page.close()
