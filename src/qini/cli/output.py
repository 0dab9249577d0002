"""What every command shares: common options, printing, and how it fails."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import click

from qini.core.errors import InputError
from qini.core.results import Result
from qini.render.text import printable

column = partial(click.option, metavar="COLUMN")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON only.")
drop_missing_option = click.option(
    "--drop-missing", is_flag=True, help="Leave out rows with a missing value, and count them."
)


class BadInput(click.ClickException):
    exit_code = 2


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BadInput(printable(str(error))) from None


def show(compute: Callable[[], Result], as_json: bool) -> None:
    with refusing_bad_input():
        result = compute()
    click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result))
