"""`qini uplift` and `qini demo`."""

from typing import Any

import click
from click import option

from qini.cli.options import column, drop_missing_option, may_use_duckdb, reads_a_file
from qini.cli.output import shows_a_result
from qini.core.results import Result
from qini.data import File
from qini.uplift import evaluate, reference_population

_ABOUT_THE_DEMO = """
This experiment is simulated. A contact costs 0.30 and a response is worth 10. In truth, treatment adds
6 points for the top third by model and nothing elsewhere, so the best possible profit is 2,000.
For your own file: qini uplift --help"""


@click.command()
@column("--outcome", required=True)
@column("--treatment", required=True)
@column("--score", "scores", required=True, multiple=True)
@option("--cost", type=float, help="Of treating one person. Without it, find the greatest impact.")
@option("--value", type=float, help="Of one unit of the outcome.  [default: 1]")
@option("--share", type=float, help="Compare the models at this volume: 0.3 for the top 30%.")
@option("--audience", type=float, help="People the campaign could reach.  [default: the rows]")
@column("--weight")
@column("--cluster")
@column("--propensity")
@column("--mu0")
@column("--mu1")
@column("--validation")
@option("--treated", metavar="LABEL", help="The treated arm, where that would need a guess.")
@option("--control", metavar="LABEL", help="The control arm, where there are more than two.")
@option("--positive", metavar="LABEL", help="The good outcome, where there are two with other labels.")
@drop_missing_option
@reads_a_file
@may_use_duckdb
@shows_a_result
def uplift(file: File, **options: Any) -> Result:
    """Say which model, for how many people, and how sure.

    FILE is a randomized experiment with one row for each person: CSV, Parquet (a file, folder or quoted
    pattern), Excel, Feather, JSON Lines, Stata, SPSS, SAS, or - for standard input.
    """
    return evaluate(file, **options)


@click.command()
@shows_a_result
def demo() -> Result:
    """Run uplift on a built-in simulated experiment."""
    context = click.get_current_context()
    if not context.params["as_json"]:
        context.call_on_close(lambda: click.echo(_ABOUT_THE_DEMO))
    columns: dict[str, Any] = {"outcome": "outcome", "treatment": "treated", "scores": ["model", "random"]}
    return evaluate(reference_population(), **columns, cost=0.3, value=10)
