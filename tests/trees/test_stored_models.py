"""A model that qini 0.1.0 saved gives the uplifts that it gave then, however cells are read today.

That version took money, percentages and dates for categories, and merged 1.1 with 1.10 and NA with an
empty cell. It wrote both the model and the expected uplifts, from the tables that `people` makes.
"""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from qini import trees
from support import STORED

CELLS = {
    "code": ["007", "7", "12", "0012", "30", ".", "NA"],
    "version": ["1.1", "1.10", "1.2", "2.0", "2"],
    "region": ["NA", "", "EU", "eu ", "Asia", "\\N", "#DIV/0!"],
    "spend": ["$1,234.50", "$20.00", "$5.25", "($3.00)"],
    "rate": ["12.3%", "5%", "40%"],
    "joined": ["2024-01-05", "2024-02-05", "2023-12-31"],
    "renewed": ["01/02/2024", "03/04/2024", "05/06/2024"],
    "member": ["Y", "N", ""],
    "opted": ["yes", "no", "TRUE", "N/A"],
    "age": ["21", "35.5", "48", "60", "", "NA"],
}


def people(rows):
    """Every cell of each column occurs, beside varying cells of the others."""
    return {
        name: [cells[(row + row // (place + 2)) % len(cells)] for row in range(rows)]
        for place, (name, cells) in enumerate(CELLS.items())
    }


def typed(table):
    return table | {
        "version": list(map(Decimal, table["version"])),
        "joined": list(map(date.fromisoformat, table["joined"])),
    }


def as_csv(table, folder):
    pd.DataFrame(table).to_csv(folder / "people.csv", index=False)
    return folder / "people.csv"


def as_workbook(table, folder):
    book = openpyxl.Workbook()
    for row in [list(table), *zip(*typed(table | {"region": ["EU", "NA"] * 20}).values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "people.xlsx")
    return folder / "people.xlsx"


def as_parquet(table, folder):
    pl.DataFrame(table | {"version": typed(table)["version"]}).write_parquet(folder / "people.parquet")
    return folder / "people.parquet"


ROUTES = {
    "csv": as_csv,
    "workbook": as_workbook,
    "parquet": as_parquet,
    "polars": lambda table, _: pl.DataFrame(table),
    "pandas": lambda table, _: pd.DataFrame(typed(table)),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_stored_model_scores_as_it_did(route, tmp_path):
    expected = json.loads((STORED / "categories_uplifts_format_1.json").read_text(encoding="utf-8"))[route]
    found = trees.load(STORED / "categories_model_format_1.json").predict(ROUTES[route](people(40), tmp_path))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
