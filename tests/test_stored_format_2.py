"""Reports and a model stored in format 2 still open, and give the people and predictions that they gave.

The version that wrote them also wrote the expected values, from the results that it held in memory.
"""

import json

import numpy as np
import pytest

from qini import trees, uplift
from support import STORED


def read(name):
    return json.loads((STORED / f"{name}_format_2.json").read_text(encoding="utf-8"))


EXPECTED = read("lists")
PEOPLE = EXPECTED["people"]


def for_each_list(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: ",".join(case["options"]) or "default")


@pytest.mark.parametrize("name", ["report", "offers", "model"])
def test_the_files_are_of_format_2(name):
    assert read(name)["format"] == 2


@for_each_list(EXPECTED["report"])
def test_a_report_picks_the_same_people(case):
    """Its cut falls within a tie group, so some are picked by lot."""
    assert uplift.assign(read("report"), PEOPLE, **case["options"]).tolist() == case["list"]


@for_each_list(EXPECTED["offers"])
def test_a_report_on_offers_makes_the_same_offers(case):
    assert uplift.assign(read("offers"), PEOPLE, **case["options"]).tolist() == case["list"]


@pytest.fixture(scope="module")
def model():
    return trees.load(STORED / "model_format_2.json")


def test_a_model_gives_the_same_uplifts_and_segments(model):
    """Some of the people lack an income, and one has a new region."""
    np.testing.assert_allclose(model.predict(PEOPLE), EXPECTED["model"]["uplift"], rtol=0, atol=1e-9)
    assert model.apply(PEOPLE).tolist() == EXPECTED["model"]["segment"]
    assert model.rules == EXPECTED["model"]["rules"]


@for_each_list(EXPECTED["model"]["lists"])
def test_a_model_picks_the_same_people(model, case):
    assert model.assign(model.predict(PEOPLE), **case["options"]).tolist() == case["list"]
