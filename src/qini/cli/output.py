"""What every command prints, and how it fails."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Protocol

import typer

from qini.core.errors import InputError
from qini.render.text import printable

BAD_INPUT = 2

AsJson = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON, and nothing else.")]


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def show(result: Result, as_json: bool) -> None:
    typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result))


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        raise typer.Exit(BAD_INPUT) from None
