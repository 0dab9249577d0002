"""`qini ranking`."""

from typing import Any

import click

import qini
from qini.cli.options import column, drop_missing_option, may_use_duckdb, reads_a_file
from qini.cli.output import shows_a_result
from qini.core.results import Result
from qini.data import File


@click.command()
@column("--outcome", required=True, help="Events, or amounts such as claims.")
@column("--score", "scores", required=True, multiple=True, help="A model's scores. Repeat for each model.")
@column("--weight")
@column("--exposure")
@column("--cluster", help="Units whose rows are not independent, such as customers.")
@column("--premium")
@click.option("--positive", metavar="LABEL", help="The event, where that would need a guess.")
@drop_missing_option
@reads_a_file
@may_use_duckdb
@shows_a_result
def ranking(file: File, **options: Any) -> Result:
    """Say which model ranks best, by Gini and AUC.

    FILE has one row for each case: CSV, Parquet (a file, folder or quoted pattern), Excel, Feather,
    JSON Lines, Stata, SPSS, SAS, or - for standard input.
    """
    return qini.ranking.evaluate(file, **options)
