"""`qini inequality`."""

from typing import Any

import click
from click import option

import qini
from qini.cli.options import column, drop_missing_option, may_use_duckdb, reads_a_file
from qini.cli.output import shows_a_result
from qini.core.errors import InputError
from qini.core.results import Result
from qini.data import File
from qini.data.tables import read_roles

_GROUPS = {"population", "income", "means", "as_given"}
_BRACKETS = {"lower", "counts", "means", "overall_mean"}


@click.command()
@column("--value", multiple=True, help="Records: the incomes. Repeat to compare columns.")
@column("--weight")
@column("--strata")
@column("--cluster")
@column("--by")
@column("--source", "sources", multiple=True, help="A part of the income, to split the Gini by. Repeat.")
@column("--rank-by")
@column("--category")
@option("--alpha", type=float, help="Of the generalized entropy.  [default: 2]")
@option("--epsilon", type=float, help="Of the Atkinson index.  [default: 0.5]")
@option(
    "--top", type=float, multiple=True, help="A top fraction whose share is wanted.  [default: 0.1, 0.01]"
)
@drop_missing_option
@column("--population")
@column("--income", help="Groups: each one's total or share of income.")
@option(
    "--as-given", is_flag=True, help="Groups: measure them even if they seem to overlap, or to be running."
)
@column("--lower")
@column("--counts")
@column("--means", help="Groups or brackets: each one's mean.")
@option("--overall-mean", type=float, help="Brackets: everyone's mean.")
@reads_a_file
@may_use_duckdb
@shows_a_result
def inequality(file: File, **options: Any) -> Result:
    """Measure the Gini and its relatives.

    FILE holds records (give --value), groups such as deciles (--income or --means),
    or brackets (--lower and --counts).
    """
    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    return _measure(file, given)


def _measure(file: File, given: dict[str, Any]) -> Result:
    if "value" in given and not given.keys() & (_GROUPS | _BRACKETS):
        return qini.inequality.evaluate(file, **given)
    are_groups = bool(given.keys() - {"as_given"}) and given.keys() <= _GROUPS
    if not are_groups and not {"lower", "counts"} <= given.keys() <= _BRACKETS:
        raise InputError(
            "Give the options of one kind of file: --value for records; --income or --means, with any "
            "--population, for groups; --lower and --counts, with --means or --overall-mean, for brackets."
        )
    overall_mean, as_given = given.pop("overall_mean", None), given.pop("as_given", False)
    columns = dict(zip(given, read_roles(file, **given).values(), strict=True))
    if are_groups:
        return qini.inequality.from_groups(**columns, as_given=as_given)
    return qini.inequality.from_brackets(**columns, overall_mean=overall_mean)
