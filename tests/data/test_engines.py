"""One suite for every engine: the report from rows in memory is the expected value."""

import re
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from engines import DATABASE, ENGINES, differences, lazy, start_spark
from qini import InputError, inequality, ranking, uplift
from qini.data.lazy.engine import Engine

uplift_of = partial(uplift.evaluate, outcome="y", treatment="t", scores=["a", "b", "c"], cost=0.1)
ranking_of = partial(ranking.evaluate, outcome="y", scores=["a", "b", "c"])
inequality_of = partial(inequality.evaluate, value="income")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_spark(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


@pytest.fixture(params=ENGINES)
def in_engine(request, tmp_path):
    """Puts a table in the engine, by way of a Parquet file."""
    spark = request.getfixturevalue("spark") if request.param == "spark" else None

    def put(table):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        table.write_parquet(path, row_group_size=len(table) // 3 + 1)
        return lazy(request.param, path, spark)

    return put


@pytest.fixture
def fetched(monkeypatch):
    """How many rows each pass brought back."""
    sizes, fetch = [], Engine.fetch

    def counted(engine, query):
        table = fetch(engine, query)
        sizes.append(len(next(iter(table.values()))))
        return table

    monkeypatch.setattr(Engine, "fetch", counted)
    return sizes


def people(rows=6000, homes=900):
    """Every ranked column has few distinct values."""
    rng = np.random.default_rng(0)
    trait, home = rng.random(rows), rng.integers(homes, size=rows)
    treated, chance = rng.random(homes)[home] < 0.6, 0.3 + 0.4 * trait
    y = rng.random(rows) < 0.1 + 0.2 * treated * trait
    income = rng.lognormal(3, 0.8, rows).round() * (rng.random(rows) > 0.05)
    return pl.DataFrame(
        {
            "y": y.astype(np.int8),
            "answer": np.where(y, "Yes", "no "),
            "status": np.where(y, "bad", "good"),
            "spend": y * rng.lognormal(3, 1.2, rows).round(),
            "t": treated,
            "arm": np.where(rng.random(rows) < 0.2, "other", np.where(treated, "Mail", "none")),
            "by_chance": (rng.random(rows) < chance).astype(int),
            "chance": chance,
            "mu0": 0.1 + 0.01 * rng.normal(size=rows),
            "mu1": 0.1 + 0.2 * trait,
            "a": trait.round(3).astype(np.float32),
            "b": np.digitize(trait + rng.normal(0, 0.2, rows), [0.3, 0.55, 0.9]),
            "c": rng.normal(size=rows).round(1),
            "gappy": pl.Series(np.where(home % 50 == 0, np.nan, trait.round(2))).scatter([1, 2], None),
            "w": rng.lognormal(0, 0.5, rows) * (rng.random(rows) > 0.01),
            "home": home,
            "store": [f"s{own % 40}" for own in home],
            "region": [["north", "south", "NA"][own % 3] for own in home],
            "sex": rng.integers(2, size=rows),
            "split": np.where(rng.random(rows) < 0.4, "train", "test"),
            "premium": rng.choice([1.0, 2.5, 3.0, 7.0], rows),
            "income": income,
            "net": (0.8 * income - 3).round(),
        }
    )


CASES = {
    "uplift": uplift_of,
    "uplift of one model": partial(uplift_of, scores="b"),
    "amounts at a share": partial(uplift_of, outcome="spend", weight="w", share=0.3),
    "labels and gaps": partial(
        uplift_of,
        outcome="answer",
        treatment="arm",
        treated="mail",
        control="None",
        scores=["gappy", "b"],
        drop_missing=True,
    ),
    "clusters": partial(uplift_of, cluster="home", weight="w", scores=["a", "b"], share=0.5),
    "propensities": partial(
        uplift_of, treatment="by_chance", propensity="chance", weight="w", scores=["a", "b"]
    ),
    "doubly robust in few clusters": partial(
        uplift_of,
        treatment="by_chance",
        propensity="chance",
        mu0="mu0",
        mu1="mu1",
        cluster="store",
        scores=["b", "c"],
    ),
    "unbalanced, validated": partial(uplift_of, treatment="by_chance", validation="split", scores="a"),
    "ranking": ranking_of,
    "ranking of labels": partial(ranking_of, outcome="status", positive="bad", weight="w", cluster="store"),
    "pricing": partial(ranking_of, outcome="spend", weight="w", premium="premium", scores=["b", "c"]),
    "inequality by group": partial(inequality_of, by="region", weight="w", category="sex"),
    "survey": partial(inequality_of, weight="w", strata="region", cluster="home", by="sex"),
    "emptied clusters": partial(
        inequality_of, value="gappy", strata="region", cluster="home", by="sex", drop_missing=True
    ),
    "emptied rows of strata": partial(inequality_of, value="gappy", strata="store", drop_missing=True),
    "ranking in emptied clusters": partial(ranking_of, scores="gappy", cluster="home", drop_missing=True),
    "two incomes": partial(inequality_of, value=["income", "net"], rank_by="c"),
    "sources with a rest": partial(inequality_of, sources=["net", "spend"], weight="w", category="sex"),
    "ranked groups": partial(
        inequality_of, sources="net", rank_by="b", by="sex", cluster="store", weight="w"
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_few_distinct_values_give_the_same_report(in_engine, case, fetched):
    table = people()
    assert differences(CASES[case](in_engine(table)), CASES[case](table)) == {}
    assert len(fetched) <= 4


def test_a_small_sample_gets_the_same_corrections(in_engine):
    table = people(80)
    assert differences(inequality_of(in_engine(table)), inequality_of(table)) == {}
    found, exact = (inequality_of(data, weight="w") for data in (in_engine(table), table))
    assert set(differences(found, exact)) <= {".corrected_gini.jackknife.value"}
    assert differences(found, exact, tolerance=1e-4) == {}


def test_emptied_units_stay_in_the_design_and_unlabelled_rows_do_not(in_engine):
    table = people(3000, homes=60).with_columns(
        income=pl.when(pl.col("home") % 4 > 0, pl.col("region") != "south").then("income"),
        w=pl.col("w") * (pl.col("home") % 5 > 0),
        home=pl.when(pl.col("c") < 1.5).then("home"),
        region=pl.when(pl.col("c") > -1.5).then("region"),
    )
    evaluate = partial(inequality_of, weight="w", strata="region", cluster="home", drop_missing=True)
    found = evaluate(in_engine(table))
    assert (found.strata, found.sampling_units) == (2, 40)
    assert differences(found, evaluate(table)) == {}


@pytest.mark.parametrize("setting", ["enable_external_access", "python_enable_replacements"])
@pytest.mark.parametrize("case", ["uplift", "survey", "inequality by group"])
def test_a_locked_down_duckdb_gives_the_same_report(tmp_path, setting, case):
    table = people().with_columns(pl.col("region").replace("north", "N'ord, [é]\\"), pl.col("sex") == 1)
    table.write_parquet(tmp_path / "people.parquet")
    with duckdb.connect() as database:
        database.read_parquet(str(tmp_path / "people.parquet")).create("people")
        database.execute(f"SET {setting} = false")
        assert differences(CASES[case](database.table("people")), CASES[case](table)) == {}


@pytest.mark.slow
def test_a_spark_ml_probability_vector_is_a_score(spark, tmp_path):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import col

    table = people(500).with_columns(a="gappy", has_score=pl.col("gappy").is_not_null())
    table.write_parquet(tmp_path / "people.parquet")
    rows = lazy("spark", tmp_path / "people.parquet", spark)

    def as_vectors(entries):
        arrays = rows.filter("has_score").selectExpr("y", f"array({entries}) AS a")
        return arrays.select("y", array_to_vector(col("a")).alias("a"))

    nulls = rows.filter("NOT has_score").selectExpr("y", "NULL AS a")
    evaluate = partial(ranking_of, scores="a", drop_missing=True)
    assert differences(evaluate(nulls.union(as_vectors("1 - a, a"))), evaluate(table)) == {}
    with pytest.raises(InputError, match="'a' holds vectors of length 3"):
        evaluate(as_vectors("a, a, a"))


def awkward_scores(rows):
    rng = np.random.default_rng(1)
    trait = rng.normal(size=rows)
    wild = np.where(rng.random(rows) < 0.001, rng.choice([-1e12, 1e15], rows), 0)
    scores = {
        "heavy": np.sinh(4 * trait),
        "narrow": 1e6 + 1e-3 * trait,
        "mostly_zero": np.maximum(trait - 1.5, 0),
        "outliers": 0.5 + 1e-7 * trait + wild,
        "nested": 0.5 + 1e-11 * trait + 1e-3 * (wild != 0),
        "default": np.where(rng.random(rows) < 0.6, 0.3, trait),
    }
    treated = rng.random(rows) < 0.5
    y = rng.random(rows) < 0.05 + 0.1 * treated / (1 + np.exp(-2 * trait))
    return pl.DataFrame(scores | {"y": y, "t": treated}), list(scores)


@pytest.mark.parametrize("job", ["uplift", "ranking"])
def test_binned_scores_err_by_less_than_is_stated(in_engine, fetched, job):
    table, scores = awkward_scores(400_000)
    evaluate = partial(uplift_of if job == "uplift" else ranking_of, scores=scores)
    found, exact = evaluate(in_engine(table)), evaluate(table)
    assert list(found.binned) == scores
    assert "summed in bins" in str(found)
    for name, binned in found.binned.items():
        ours, theirs = (
            report.models[name].qini["unscaled"] if job == "uplift" else report.models[name].gini
            for report in (found, exact)
        )
        assert abs(ours.value - theirs.value) <= binned.error < 0.01 * theirs.se
        assert ours.se == pytest.approx(theirs.se, rel=0.002)
    assert [pair.difference.se for pair in found.comparisons] == pytest.approx(
        [pair.difference.se for pair in exact.comparisons], rel=0.002, abs=0.002 * theirs.se
    )
    assert len(fetched) <= 4
    assert max(fetched) < len(table) * len(scores) / 8


def test_binned_incomes_err_by_less_than_is_stated(in_engine, fetched):
    rng, rows = np.random.default_rng(2), 300_000
    incomes = {
        "heavy": 1 + rng.pareto(1.2, rows),
        "narrow": rng.normal(5e4, 1, rows),
        "mostly_zero": rng.lognormal(8, 1, rows) * (rng.random(rows) < 0.2),
        "outliers": np.where(rng.random(rows) < 1e-4, 1e9, rng.lognormal(9, 0.6, rows)),
    }
    table = pl.DataFrame(incomes)
    found, exact = (inequality_of(data, value=list(incomes)) for data in (in_engine(table), table))
    for name in incomes:
        ours, theirs = found.columns[name], exact.columns[name]
        assert abs(ours.gini.value - theirs.gini.value) <= found.binned[name].error < 0.01 * theirs.gini.se
        for measure in ("gini", "theil", "atkinson", "hoover"):
            a, b = getattr(ours, measure), getattr(theirs, measure)
            assert (a.value, a.se) == pytest.approx((b.value, b.se), abs=0.01 * b.se)
    assert len(fetched) <= 4


def test_binned_sources_and_ranks_err_by_less_than_is_stated(in_engine, fetched):
    rng, rows = np.random.default_rng(3), 300_000
    wage, rent = rng.lognormal(9, 0.7, rows), rng.pareto(2, rows) * 1e4 * (rng.random(rows) < 0.2)
    parts = {"wage": wage, "rent": rent, "tax": -0.2 * wage * rng.random(rows)}
    table = pl.DataFrame(parts | {"income": sum(parts.values()), "age": np.log(wage) + rng.normal(size=rows)})
    found, exact = (
        inequality_of(data, sources=list(parts), rank_by="age") for data in (in_engine(table), table)
    )
    assert list(found.sources) == list(parts)
    assert set(found.binned) == {"income", "age", "wage", "rent"}
    assert max(own.error_over_se for own in found.binned.values()) < 0.01
    assert abs(found.concentration_index.value - exact.concentration_index.value) <= found.binned["age"].error
    for name in parts:
        for a, b in zip(vars(found.sources[name]).values(), vars(exact.sources[name]).values(), strict=True):
            assert a.reason == b.reason
            assert a.reason or (a.value, a.se) == pytest.approx((b.value, b.se), abs=0.01 * b.se)
    assert len(fetched) <= 4


def test_many_clusters_are_exact_for_rankings_and_pooled_for_profits(in_engine):
    table = people(40_000, homes=15_000)
    evaluate = partial(uplift_of, cluster="home", scores=["b", "c"])
    found, exact = evaluate(in_engine(table)), evaluate(table)
    assert not [
        key for key in differences(found, exact) if re.search("qini|auc|autoc|comparisons|clusters", key)
    ]
    assert found.decision.profit_of_everyone.se == pytest.approx(
        exact.decision.profit_of_everyone.se, rel=0.05
    )


def spoiled(name, *values):
    return lambda table: table.with_columns(
        table[name].cast(pl.Series(values).dtype).scatter(range(len(values)), values)
    )


FAULTS = {
    "missing": (uplift_of, spoiled("c", np.nan, None, 1.0)),
    "infinite": (uplift_of, spoiled("c", np.inf, -np.inf)),
    "text": (ranking_of, spoiled("c", "high", "high")),
    "negative weight": (partial(inequality_of, weight="w"), spoiled("w", -1.0)),
    "certain arm": (partial(uplift_of, propensity="chance"), spoiled("chance", 0.0, 1.0, 1.0)),
    "missing cluster": (partial(uplift_of, cluster="store"), spoiled("store", " ")),
    "lonely stratum": (partial(inequality_of, strata="region"), spoiled("region", "island")),
    "one arm": (uplift_of, lambda table: table.with_columns(t=1)),
    "one cluster in an arm": (
        partial(uplift_of, cluster="home"),
        lambda table: table.with_columns(home=pl.col("home") * pl.col("t")),
    ),
    "codes": (ranking_of, lambda table: table.with_columns(pl.col("y") + 1)),
    "no rows": (inequality_of, lambda table: table.head(0)),
    "no column": (partial(uplift_of, scores="chanse"), lambda table: table),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_gets_the_same_error(in_engine, fault):
    evaluate, spoil = FAULTS[fault]
    table = spoil(people(300, homes=60))
    with pytest.raises(InputError) as in_memory:
        evaluate(table)
    without_order = re.sub(r"in row \d+", "in 1 row", re.sub(r", first in row \d+", "", str(in_memory.value)))
    with pytest.raises(InputError, match=re.escape(without_order)):
        evaluate(in_engine(table))


def test_odd_names_and_types_are_read(in_engine):
    table = people(500)
    odd = table.select(
        pl.col("y").cast(pl.Decimal(10, 2)).alias("Bought?"),
        pl.col("arm").cast(pl.Categorical).alias('the "arm"'),
        pl.col("b").cast(pl.String).alias("model v1.2; DROP"),
    )
    arms = {"treated": "Mail", "control": "none"}
    found = uplift.evaluate(
        in_engine(odd), outcome="bought?", treatment='the "arm"', scores="model v1.2; DROP", **arms
    )
    expected = uplift.evaluate(table, outcome="y", treatment="arm", scores="b", **arms)
    assert found.models["model v1.2; DROP"].autoc.value == pytest.approx(expected.models["b"].autoc.value)


def test_text_is_read_as_in_memory(in_engine):
    table = people(600, homes=90)
    written = table.with_columns(
        y=pl.Series(["Y" if own else "N" for own in table["y"]]),
        income=pl.Series(
            [f"{own * 100:,.1f} €".translate(str.maketrans(".,", ",.")) for own in table["income"]]
        ),
        a=pl.Series([f"({100 - own * 100:.1f}%)".replace(".", ",") for own in table["a"]]),
        home=pl.Series([f"{own}\u3000" if own else "NA" for own in table["home"]]),
    )
    for evaluate in (partial(ranking_of, scores="a"), inequality_of):
        found, expected = (
            evaluate(own, cluster="home", drop_missing=True) for own in (in_engine(written), written)
        )
        assert differences(found, expected) == {}
        assert found.rows_dropped == (table["home"] == 0).sum() > 0
    assert found.mean.value == pytest.approx(100 * table.filter(pl.col("home") > 0)["income"].mean())


def test_what_needs_rows_in_memory_says_so(in_engine):
    with pytest.raises(InputError, match="need the rows in memory"):
        uplift.evaluate_offers(
            in_engine(people(50)),
            outcome="y",
            treatment="t",
            control=False,
            scores={True: "a"},
            costs={True: 1},
        )


def test_rows_that_change_between_passes_are_refused():
    table = DATABASE.from_df(pd.DataFrame(people().to_dict(as_series=False)))
    with pytest.raises(InputError, match="other rows when it was read again"):
        uplift_of(table.filter("random() < 0.5").select("y, t, a * exp(random() * 20) AS a, b, c"))
