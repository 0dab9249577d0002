"""`qini ranking`."""

from typing import Any

import click

from qini.cli.output import column, drop_missing_option, json_option, show
from qini.ranking import evaluate


@click.command()
@click.argument("file")
@column("--outcome", required=True, help="Events or amounts. With exposure weights, a rate.")
@column("--score", "scores", required=True, multiple=True, help="A model's scores. Repeat for each model.")
@column("--weight", help="Sampling weights or exposures.")
@column("--cluster", help="Units whose rows are not independent, such as customers.")
@column("--premium", help="Current premiums, in the outcome's unit, for the ordered Gini.")
@click.option("--positive", metavar="LABEL", help="The event, where that would need a guess.")
@drop_missing_option
@json_option
def ranking(file: str, as_json: bool, **options: Any) -> None:
    """Say which model ranks best, by Gini and AUC.

    FILE is CSV or Parquet, with one row for each case.
    """
    show(lambda: evaluate(file, **options), as_json)
