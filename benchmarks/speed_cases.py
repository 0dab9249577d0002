"""Every public function, with the peers that give the same figure. Each case takes a table of columns."""

from functools import partial

import causalml.metrics as causalml
import libuplift.metrics as libuplift
import numpy as np
import pandas as pd
import polars as pl
import quantecon
import rapidstats.metrics as rapidstats
import sklearn.metrics as sklearn
import sklift.metrics as scikit_uplift
from inequality.atkinson import atkinson
from inequality.gini import Gini
from inequality.schutz import Schutz
from inequality.theil import Theil
from inequality.wolfson import lorenz_curve
from scipy import stats

import tree_peers
from qini import inequality, ranking, sklift, trees, uplift
from speed_inputs import INPUTS

CASES = []  # a name, an input, and a function from the table to qini's call and the peers'
_SHAPES = ["", "float32", "integers", "20 values", "sorted", "reversed", "narrow range", "weights"]
_FRAMES = ["pandas", "Polars"]
_TEXT = ["pandas text", "Polars text", "Python text"]


def case(name, *inputs):
    def add(make):
        for own in inputs or [""]:
            change = INPUTS.get(own, dict)
            CASES.append((name, own, lambda table, own=own, change=change: make(change(table), own)))

    return add


def simple(module, name, columns, options=None, **peers):
    """Of columns in order, which the peers are given too."""

    @case(f"{module.__name__.removeprefix('qini.')}.{name}")
    def _(table, _):
        given = [table[column] for column in columns.split()]
        calls = {peer.replace("_", "-"): partial(call, *given) for peer, call in peers.items()}
        return partial(getattr(module, name), *given, **options or {}), calls


def flags(column, label):
    """Peers take no text, so their users compare it first."""
    return np.asarray(column == label).view(np.int8) if isinstance(column[0], str) else column


def frame(y, score, w):
    return pd.DataFrame({"y": y, "w": w, "score": score}, copy=False)


def of_frame(function, **options):
    return lambda *columns: function(frame(*columns), **options)


@case("uplift.qini_coefficient", *_SHAPES, "revenue", *_FRAMES, *_TEXT)
def _(table, kind):
    y, score, w, weight = map(table.get, ("y", "score", "w", "weight"))

    def columns():
        return flags(y, "yes"), score, flags(w, "treatment")

    peers = {"libuplift": lambda: libuplift.Qini_coefficient(*columns(), sample_weight=weight)}
    if weight is None:
        peers["causalml"] = lambda: causalml.qini_score(frame(*map(np.asarray, columns())))
    options = {"normalization": "unscaled" if kind == "revenue" else "optimum", "weight": weight}
    return partial(uplift.qini_coefficient, y, score, w, **options), peers


trial = partial(simple, uplift, columns="y score w")
trial("uplift_auc", causalml=of_frame(causalml.auuc_score), scikit_uplift=scikit_uplift.uplift_auc_score)
trial("uplift_at", scikit_uplift=partial(scikit_uplift.uplift_at_k, strategy="overall"))
trial("qini_curve", libuplift=libuplift.Qini_curve, causalml=of_frame(causalml.get_qini))
trial("uplift_curve", libuplift=libuplift.uplift_curve, causalml=of_frame(causalml.get_cumgain))
trial("toc_curve", causalml=of_frame(causalml.get_toc))
trial("autoc", causalml=of_frame(causalml.rate_score))
trial("rate_qini", causalml=of_frame(causalml.rate_score, weighting="qini"))


def with_models(table, count):
    """Rolled copies are as good as new scores, and quicker to make."""
    return {f"m{model}": np.roll(table["score"], 7 * model) for model in range(count)}


_DESIGNS = {
    "3 models, pandas": {},
    "3 models, Polars, revenue": {"outcome": "revenue"},
    "3 models, households": {"cluster": "home"},
    "3 models, weights, propensities": {"weight": "sampling", "propensity": "chance"},
    "50 models": {},
}


@case("uplift.evaluate", *_DESIGNS)
def _(table, kind):
    models = with_models(table, int(kind.split()[0]))
    data = (pl.DataFrame if "Polars" in kind else partial(pd.DataFrame, copy=False))(table | models)
    options = {"outcome": "y", "treatment": "w", "scores": list(models), "cost": 0.01} | _DESIGNS[kind]
    peers = {}
    if "pandas" in kind and len(data) < 10**6:  # its bootstrap would take minutes
        peers["causalml"] = partial(causalml.qini_score, data[["y", "w", *models]], return_ci=True)
    return partial(uplift.evaluate, data, **options), peers


@case("uplift.evaluate_offers", "3 offers")
def _(table, _):
    menu = {"scores": {1: "score", 2: "b", 3: "c"}, "costs": {1: 1, 2: 1.5, 3: 2}}
    return partial(uplift.evaluate_offers, table, outcome="y", treatment="arm", control=0, **menu), {}


@case("uplift.assign")
def _(table, _):
    people = uplift.reference_population()
    people["score"] = people["model"] / 10
    report = uplift.evaluate(people, outcome="outcome", treatment="treated", scores="score", cost=0.03)
    return partial(uplift.assign, report, table), {}


for name, columns, options in [
    *(
        (name, "y score w", {})
        for name in ("qini_auc_score", "uplift_auc_score", "qini_curve", "uplift_curve")
    ),
    *((name, "y w", {}) for name in ("perfect_qini_curve", "perfect_uplift_curve")),
    ("uplift_at_k", "y score w", {"strategy": "overall"}),
    ("response_rate_by_percentile", "y score w", {"group": "control"}),
    *((name, "y score w", {}) for name in ("weighted_average_uplift", "uplift_by_percentile")),
    ("treatment_balance_curve", "score w", {"winsize": 100}),
    ("average_squared_deviation", "y score w y b w", {}),
]:
    simple(sklift, name, columns, options, scikit_uplift=partial(getattr(scikit_uplift, name), **options))


@case("sklift.max_prof_uplift")
def _(table, _):
    given = frame(table["y"], table["score"], table["w"]), "w", "y", 1, 10, 1, 0.1
    return partial(sklift.max_prof_uplift, *given), {
        "scikit-uplift": partial(scikit_uplift.max_prof_uplift, *given)
    }


@case("inequality.gini", *_SHAPES, *_FRAMES)
def _(table, _):
    income, weight = table["income"], table.get("weight")
    peers = {
        "PySAL": lambda: Gini(np.asarray(income)).g,
        "quantecon": lambda: quantecon.gini_coefficient(np.asarray(income)),
    }
    return partial(inequality.gini, income, weight=weight), peers if weight is None else {}


incomes = partial(simple, inequality, columns="income")
incomes("lorenz_curve", PySAL=lorenz_curve, quantecon=quantecon.lorenz_curve)
incomes("theil", PySAL=Theil)
incomes("atkinson", PySAL=partial(atkinson, epsilon=0.5))
incomes("hoover", PySAL=lambda income: Schutz(pd.DataFrame({"x": income}, copy=False), "x"))
incomes("entropy", SciPy=stats.entropy)
for name in "generalized_lorenz_curve mean_log_deviation generalized_entropy palma s80_s20 top_share".split():  # noqa: SIM905
    incomes(name)
simple(inequality, "concentration_index", "income score")

_SURVEY = {"weight": "sampling", "strata": "region", "cluster": "home"}
_SURVEYS = {
    "pandas": {},
    "survey design": _SURVEY,
    "design, 10 groups as text": _SURVEY | {"by": "name"},
    "10,000 groups": {"by": "group"},
}


@case("inequality.evaluate", *_SURVEYS)
def _(table, kind):
    data = pd.DataFrame(table, copy=False)
    if "text" in kind:
        data["name"] = pd.Series([f"Region {place}" for place in range(10)]).array.take(table["region"])
    return partial(inequality.evaluate, data, value="income", **_SURVEYS[kind]), {}


@case("ranking.auc", *_SHAPES, *_FRAMES, *_TEXT)
def _(table, _):
    y, score, weight = map(table.get, ("y", "score", "weight"))
    return partial(ranking.auc, y, score, weight=weight), {
        "rapidstats": lambda: rapidstats.roc_auc(flags(y, "yes"), score, weight),
        "scikit-learn": lambda: sklearn.roc_auc_score(flags(y, "yes"), score, sample_weight=weight),
    }


simple(ranking, "gini", "revenue score")
simple(ranking, "ks", "y score", rapidstats=rapidstats.max_ks)
simple(ranking, "roc_curve", "y score", scikit_learn=partial(sklearn.roc_curve, drop_intermediate=False))
for name in ("gains_curve", "lift_curve"):
    simple(ranking, name, "y score")
for name in ("ordered_gini", "ordered_lorenz_curve"):
    simple(ranking, name, "revenue price premium")

_RANKINGS = {
    "2 models, pandas": {},
    "2 models, losses, weights, premium": {"outcome": "revenue", "weight": "sampling", "premium": "premium"},
    "50 models": {},
}


@case("ranking.evaluate", *_RANKINGS)
def _(table, kind):
    models = with_models(table, int(kind.split()[0]))
    data = pd.DataFrame(table | models, copy=False)
    peers = {"scikit-learn": lambda: [sklearn.roc_auc_score(table["y"], own) for own in models.values()]}
    options = {"outcome": "y", "scores": list(models)} | _RANKINGS[kind]
    return partial(ranking.evaluate, data, **options), peers if "pandas" in kind else {}


FEATURES = ["score", "b", "c", "income", "premium"]


def learning(table):
    return np.column_stack([table[name] for name in FEATURES]), table["y"], table["w"]


def forests(table):
    x, y, w = learning(table)
    ours = trees.UpliftForest(n_estimators=100, max_depth=6, min_samples_leaf=100, max_features=0.5)
    return partial(ours.fit, x, y, w), partial(tree_peers.utboost, x, y, w, depth=6, leaf=100, threads=2)


@case("trees.UpliftForest.fit", "5 features, 100 trees")
def _(table, _):
    ours, theirs = forests(table)
    return ours, {"utboost": theirs}


@case("trees.UpliftForest.predict")
def _(table, _):
    ours, theirs = forests({name: own[:100_000] for name, own in table.items()})
    x = learning(table)[0]
    return partial(ours().predict, x), {"utboost": partial(theirs(), x)}


@case("trees.UpliftTree.fit")
def _(table, _):
    return partial(trees.UpliftTree().fit, *learning(table)), {}


@case("trees.PessimisticSelector.fit")
def _(table, _):
    return partial(trees.PessimisticSelector().fit, *learning(table)), {}


@case("trees.validated_qini", "of a tree")
def _(table, _):
    return partial(trees.validated_qini, trees.UpliftTree(), *learning(table)), {}


simple(trees, "pessimistic_qini", "y score w")


def without_rows(folder):
    """Calls whose work does not grow with any rows."""
    people, file = uplift.reference_population(), folder / "saved.json"
    report = uplift.evaluate(people, outcome="outcome", treatment="treated", scores=["model", "random"])
    forest = trees.UpliftForest().fit({"x": people["model"]}, people["outcome"], people["treated"])
    deciles = [2.5, 4, 5, 6, 7, 8.5, 10, 12, 16, 29]
    return {
        "uplift.plan": partial(uplift.plan, base_rate=0.05, uplift=0.01),
        "inequality.from_groups": partial(inequality.from_groups, income=deciles),
        "inequality.from_brackets": partial(inequality.from_brackets, np.arange(10) ** 2, deciles),
        "inequality.from_distribution": partial(inequality.from_distribution, stats.lognorm(0.8)),
        "to_html": report.to_html,
        "trees.save": partial(trees.save, forest, file),
        "trees.load": partial(trees.load, file),
    }
