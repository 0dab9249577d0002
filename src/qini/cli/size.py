"""The option of the commands that can leave rows in DuckDB."""

from dataclasses import replace
from functools import wraps
from typing import Any

import click

from qini.cli.output import Command
from qini.data.file import File


def may_use_duckdb(command: Command) -> Command:
    """Goes under `reads_a_file`."""

    @click.option(
        "--in-memory/--in-duckdb",
        default=None,
        help="Bring the rows into memory, or leave DuckDB to sum them.  [default: by their size]",
    )
    @wraps(command)
    def placed(file: File, in_memory: bool | None, **options: Any) -> Any:
        return command(file=replace(file, in_memory=in_memory), **options)

    return placed
