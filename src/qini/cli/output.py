"""What every command prints, and how it fails."""

import json
from collections.abc import Callable
from typing import Any, Protocol

import click

from qini.core.errors import InputError
from qini.render.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON only.")


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


class BadInput(click.ClickException):
    exit_code = 2


def show(compute: Callable[[], Result], as_json: bool) -> None:
    try:
        result = compute()
    except InputError as error:
        raise BadInput(printable(str(error))) from None
    click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result))
