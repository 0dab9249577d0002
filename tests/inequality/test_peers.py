"""Against R's ineq, laeken, convey, rineq and dineq, and the recommended definitions where they differ."""

import json
import math
import warnings

import numpy as np
import pandas as pd
import pytest

from qini import UndefinedWarning, inequality

CASES = [
    *(f"eusilc_{name}" for name in ("design", "unweighted", "domain_female", "domain_vienna")),
    *(f"ilocos_{name}" for name in ("unweighted", "weighted")),
    *("pareto_20", "uniform_20", "pareto_20_shape_2_5"),
    *(f"tiny_{name}" for name in ("1_to_10", "zero", "negative", "ties_weights", "weights_sum_to_1")),
]


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


class Case:
    def __init__(self, shared, name):
        goldens = json.loads((shared / "inequality" / "goldens.json").read_text())
        self.name, self.fractions = name, goldens["p"]
        self.input, self.results = (goldens["cases"][name][part] for part in ("input", "results"))
        if "data" in self.input:
            self.table = pd.read_csv(shared / "inequality" / self.input["data"])
        else:
            self.table, self.input = pd.DataFrame(self.input), {column: column for column in self.input}
        column, label = self.input.get("domain", (None, None))
        self.inside = self.table[column] == label if column else pd.Series(True, self.table.index)
        self.values = self.table[self.input["x"]][self.inside]
        self.weight = self.table[self.input["weights"]][self.inside] if "weights" in self.input else None

    def evaluate(self, table, **options):
        design = {"weight": "weights", "strata": "strata", "cluster": "psu"}
        design = {option: self.input.get(key) for option, key in design.items()}
        return inequality.evaluate(table, value=self.input["x"], **design, **options)

    def summary(self, positive_only=False, **options):
        """Of the case's domain, under the whole design."""
        inside = self.inside & (self.table[self.input["x"]] > 0) if positive_only else self.inside
        return self.evaluate(self.table.assign(inside=inside.astype(int)), by="inside", **options).groups["1"]


@pytest.fixture(params=CASES)
def case(shared, request):
    return Case(shared, request.param)


def test_values(case):
    def ours(name, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UndefinedWarning)
            return getattr(inequality, name)(case.values, weight=case.weight, **options)

    results, shares, has_negatives = case.results, case.results["reference.shares"], case.values.min() < 0
    assert [ours("gini"), 100 * ours("gini")] == close(
        [results[key]["value"] for key in ("reference.gini", "laeken.gini")]
    )
    assert np.interp(case.fractions, *ours("lorenz_curve")) == close(results["ineq.Lc"]["value"])
    assert np.interp(case.fractions, *ours("generalized_lorenz_curve")) == close(
        results["ineq.Lc(general)"]["value"]
    )
    assert [ours("hoover"), ours("top_share"), ours("top_share", share=0.01)] == close(
        [shares["hoover"], shares["top10"], shares["top1"]]
    )
    if has_negatives:
        assert all(
            math.isnan(ours(name)) for name in ("theil", "mean_log_deviation", "atkinson", "palma", "s80_s20")
        )
        assert ours("generalized_entropy") == close(results["ineq.entropy(2)"]["value"])
        return
    assert [ours("palma"), ours("s80_s20")] == close([shares["palma"], shares["s80_s20"]])
    assert ours("theil") == close(results["reference.theil_t_zeros_kept"]["value"])
    if case.weight is None:
        found = {f"ineq.entropy({alpha})": ours("generalized_entropy", alpha=alpha) for alpha in (-1, 0.5, 2)}
        found |= {f"ineq.Atkinson({epsilon})": ours("atkinson", epsilon=epsilon) for epsilon in (0.5, 1, 2)}
        found |= {
            "ineq.Theil(1)": ours("mean_log_deviation"),
            "ineq.Gini(corr)": ours("gini", correction="sample"),
        }
        assert found == close({key: float(results[key]["value"]) for key in found})
    if "rank_by" in case.input:
        concentration = ours("concentration_index", rank_by=case.table[case.input["rank_by"]])
        assert concentration == close(results["reference.concentration"]["value"])


def test_standard_errors(case):
    def assert_agrees(estimate, key):
        assert [estimate.value, estimate.se] == close(
            [case.results[key]["value"], case.results[key]["se"]]
        ), key

    summary = case.summary()
    assert_agrees(summary.gini, "reference.gini")
    if not summary.negative_values:
        assert summary.s80_s20.se == close(case.results["reference.shares"]["s80_s20_se"])
    convey = case.results["convey.svylorenz"]
    assert [share.value for share in summary.lorenz.values()] == close(convey["value"][:9])
    for cut, share, se in zip(case.fractions, summary.lorenz.values(), convey["se"], strict=False):
        # At a value whose rows differ in weight, convey's standard error depends on their order.
        curve = inequality.lorenz_curve(case.values, weight=case.weight)
        at_cut = case.values == curve.thresholds[np.searchsorted(curve.x, cut - 1e-12) - 1]
        if case.weight is None or case.weight[at_cut].nunique() == 1:
            assert share.se == close(se)
    for alpha, epsilon in [(-1, 0.5), (0.5, 1), (2, 2)]:
        summary = case.summary(positive_only=True, alpha=alpha, epsilon=epsilon)
        assert_agrees(summary.generalized_entropy, f"convey.svygei({alpha})")
        assert_agrees(summary.atkinson, f"convey.svyatk({epsilon})")
    assert_agrees(summary.theil, "convey.svygei(1)")
    assert_agrees(summary.mean_log_deviation, "convey.svygei(0)")


@pytest.mark.parametrize(
    "name", ["eusilc_design", "eusilc_unweighted", "ilocos_unweighted", "ilocos_weighted"]
)
def test_decomposition_by_group(shared, name):
    case = Case(shared, name)
    split = case.evaluate(case.table, by=case.input["group"]).decomposition["gini"]
    expected = case.results["dineq.gini_decomp"]["value"][1:]
    assert [split.within.value, split.between.value, split.overlap.value] == close(expected)

    # convey refuses zeros, and keeps their units in the design. Weights next to nothing do the same.
    table, zero = case.table.copy(), case.values == 0
    case.input.setdefault("weights", "unit weight")
    table["unit weight"] = 1.0
    table[case.input["weights"]] *= np.where(zero, 1e-30, 1)
    table[case.input["x"]] += zero
    splits = case.evaluate(table, by=case.input["group"]).decomposition
    for alpha, measure in enumerate(["mean_log_deviation", "theil", "generalized_entropy"]):
        golden, parts = (
            case.results[f"convey.svygeidec({alpha})"],
            (splits[measure].within, splits[measure].between),
        )
        assert [part.value for part in parts] + [part.se for part in parts] == close(
            golden["value"][1:] + golden["se"][1:]
        )


def test_decomposition_by_source(shared):
    case = Case(shared, "eusilc_design")
    sources = case.evaluate(case.table, sources=case.input["sources"]).sources.values()
    for field, expected in case.results["reference.sources"].items():
        assert [getattr(source, field.removeprefix("source_")).value for source in sources] == close(expected)
