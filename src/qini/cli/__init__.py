"""The `qini` command: arguments, then read, call, print."""

from typing import Annotated

import typer

from qini import __version__
from qini.cli import uplift

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(uplift.uplift)
app.command()(uplift.demo)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qini {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Which uplift model to deploy, to how many people, and how sure that is."""
