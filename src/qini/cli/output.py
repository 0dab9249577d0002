"""What every command shares: its file, common options, progress, output, and how it fails."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from itertools import combinations
from pathlib import Path
from typing import Any

import click

from qini.core import progress
from qini.core.errors import InputError
from qini.core.results import Result
from qini.data.drafts import replacing
from qini.data.file import File
from qini.render.blocks import printable

Command = Callable[..., Any]

column = partial(click.option, metavar="COLUMN")
drop_missing_option = click.option(
    "--drop-missing", is_flag=True, help="Leave out rows with a missing value, and count them."
)


class BadInput(click.ClickException):
    exit_code = 2


def reads_a_file(command: Command) -> Command:
    """Gives the command `file`."""

    @click.argument("file")
    @click.option(
        "--decimal", type=click.Choice([".", ","]), help="The file's decimal mark, if it is in doubt."
    )
    @click.option("--encoding", metavar="NAME", help="The file's encoding, if it is an unusual one.")
    @click.option("--sheet", metavar="NAME", help="The workbook's sheet, if it is in doubt.")
    @wraps(command)
    def with_file(file: str, decimal: Any, encoding: str | None, sheet: str | None, **options: Any) -> Any:
        return command(file=File(file, decimal=decimal, encoding=encoding, sheet=sheet), **options)

    return with_file


def shows_a_result(compute: Callable[..., Result]) -> Command:
    """Prints what the command returns, and writes any page or picture of it.

    A command with a `model` option is given a draft of that file, which stays only if all goes well.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON only.")
    @click.option("--html", metavar="FILE", help="Also write the report as one offline page.")
    @click.option("--plot", metavar="FILE", help="Also write its pictures, as .png or .svg.")
    @wraps(compute)
    def command(as_json: bool, html: str | None, plot: str | None, **options: Any) -> None:
        with working(), ExitStack() as drafts:
            if plot is not None and Path(plot).suffix.lower() not in (".png", ".svg"):
                raise InputError(f"--plot {plot} must end in .png or .svg.")
            targets = {"--html": html, "--plot": plot, "--model": options.get("model")}
            for (first, one), (second, other) in combinations(targets.items(), 2):
                if one and other and Path(one).resolve() == Path(other).resolve():
                    raise InputError(f"{first} and {second} name the same file. Give each its own.")
            inputs = [str(options["file"].path)] if "file" in options else []
            page, picture, model = (
                name and drafts.enter_context(_draft(name, inputs)) for name in targets.values()
            )
            result = compute(**options | ({"model": model} if model else {}))
            if page or picture:
                _draw(result, page or None, picture or None)
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result))

    return command


@contextmanager
def _draft(name: str, inputs: list[str]) -> Iterator[Path]:
    with replacing(name, *inputs) as draft:
        draft.touch()  # a folder that cannot be written to is met before the work
        yield draft


def _draw(result: Result, page: Path | None, picture: Path | None) -> None:
    progress.announce("Drawing")
    from qini.render import charts
    from qini.render import page as pages

    if page is not None:
        # Only a path's last part: the page is for sending on, and folders tell of the sender.
        words = [Path(word).name if Path(word).parent.name else word for word in sys.argv[1:]]
        page.write_text(pages.page(result, command=printable(shlex.join(["qini", *words]))), encoding="utf-8")
    if picture is not None:
        charts.save(list(pages.charts_of(result).values())[:2], picture, picture.suffix.lower()[1:])


@contextmanager
def working() -> Iterator[None]:
    """Shows progress if someone is watching, and turns bad input into exit status 2."""
    with ExitStack() as stack:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            status = stack.enter_context(Console(stderr=True).status("Starting"))
            token = progress.listener.set(lambda stage: status.update(Text(printable(stage))))
            stack.callback(progress.listener.reset, token)
        try:
            yield
        except InputError as error:
            raise BadInput(printable(str(error))) from None
