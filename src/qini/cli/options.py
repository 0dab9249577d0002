"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from qini.data import File
from qini.data.roles import ROLES

Command = Callable[..., Any]

# Endings that promise something other than plain CSV or Parquet.
_OTHER_FORMATS = {
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".feather", ".arrow", ".orc", ".dta", ".sav", ".sas7bdat"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".json", ".jsonl", ".ndjson", ".tsv", ".html", ".xml", ".pdf"),
}


drop_missing_option = click.option(
    "--drop-missing", is_flag=True, help="Leave out rows with a missing value, and count them."
)


def column(flag: str, *names: str, help: str = "", **settings: Any) -> Callable[[Command], Command]:
    """Make an option that names a column. Its help is its role's, unless the command means something else."""
    role = flag.removeprefix("--").replace("-", "_")
    return click.option(flag, *names, metavar="COLUMN", help=help or ROLES[role].help, **settings)


class BadInput(click.ClickException):
    exit_code = 2


def _list_name(_: click.Context, __: click.Parameter, name: str) -> str:
    if (ending := Path(name).suffix.lower()) in _OTHER_FORMATS:
        raise BadInput(f"--out writes plain CSV or Parquet, not {ending}. End the name in .csv or .parquet.")
    return name


out_option = click.option(
    "--out",
    metavar="FILE",
    required=True,
    callback=_list_name,
    help="The file to write: CSV, or Parquet if it ends so.",
)


def reads_a_file(command: Command) -> Command:
    """Add the file and its options, which the command receives as one `File`."""

    @click.argument("file")
    @click.option(
        "--decimal", type=click.Choice([".", ","]), help="The file's decimal mark, if it is in doubt."
    )
    @click.option(
        "--dates", type=click.Choice(["dmy", "mdy"]), help="Whether day or month comes first, if in doubt."
    )
    @click.option("--encoding", metavar="NAME", help="The file's encoding, if it is an unusual one.")
    @click.option("--sheet", metavar="NAME", help="The workbook's sheet, if it is in doubt.")
    @click.option("--all-rows", is_flag=True, help="Read even rows that look like totals or averages.")
    @wraps(command)
    def with_file(file: str, **options: Any) -> Any:
        settings = {name: options.pop(name) for name in ("decimal", "dates", "encoding", "sheet", "all_rows")}
        return command(file=File(file, **settings), **options)

    return with_file


def may_use_duckdb(command: Command) -> Command:
    """Add the choice of engine to the command's `File`. This goes under `reads_a_file`."""

    @click.option(
        "--in-memory/--in-duckdb",
        default=None,
        help="Bring the rows into memory, or leave DuckDB to sum them.  [default: by their size]",
    )
    @wraps(command)
    def placed(file: File, in_memory: bool | None, **options: Any) -> Any:
        return command(file=replace(file, in_memory=in_memory), **options)

    return placed
