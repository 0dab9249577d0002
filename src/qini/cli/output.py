"""How a command shows its progress, its result and its failure."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from itertools import combinations
from pathlib import Path
from typing import Any

import click

from qini.cli.options import BadInput, Command
from qini.core import progress
from qini.core.errors import InputError
from qini.core.results import Result
from qini.data.drafts import atomic_write, resolved, writing
from qini.render.blocks import printable


def shows_a_result(compute: Callable[..., Result]) -> Command:
    """Do as `shows_words` does, for a result that has pictures too."""
    plot = click.option("--plot", metavar="FILE", help="Also write its pictures, as .png or .svg.")
    return plot(shows_words(compute))


def shows_words(compute: Callable[..., Result]) -> Command:
    """Print what the command returns, and write any page of it.

    A command with a `model` option is given a draft of that file, which stays only if all goes well.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON only.")
    @click.option("--html", metavar="FILE", help="Also write the report as one offline page.")
    @wraps(compute)
    def command(as_json: bool, html: str | None, plot: str | None = None, **options: Any) -> None:
        targets = {"html": html, "plot": plot, "model": options.get("model")}
        names = {option: name for option, name in targets.items() if name}
        inputs = [str(options["file"].path)] if "file" in options else []
        with working(), ExitStack() as stack:
            _check_targets(names)
            drafts = {option: stack.enter_context(atomic_write(names[option], *inputs)) for option in names}
            if "model" in drafts:
                options["model"] = drafts["model"]
            result = compute(**options)
            if html:
                with writing(html):
                    drafts["html"].write_bytes(_page(result))
            if plot:
                with writing(plot):
                    drafts["plot"].write_bytes(_pictures(result, plot))
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result))

    return command


def _check_targets(names: dict[str, str]) -> None:
    if "plot" in names and Path(names["plot"]).suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--plot {names['plot']} must end in .png or .svg.")
    for one, other in combinations(names, 2):
        if resolved(names[one]) == resolved(names[other]):
            raise InputError(f"--{one} and --{other} name the same file. Give each its own.")


def _page(result: Result) -> bytes:
    progress.announce("Drawing")
    from qini.render.views import page

    # Keep only a path's last part: the page is for sending on, and folders tell of the sender.
    words = [Path(word).name if Path(word).parent.name else word for word in sys.argv[1:]]
    return page(result, command=printable(shlex.join(["qini", *words]))).encode()


def _pictures(result: Result, name: str) -> bytes:
    progress.announce("Drawing")
    from qini.render.charts import image
    from qini.render.views import charts_of

    return image(list(charts_of(result).values())[:2], Path(name).suffix.lower()[1:])


@contextmanager
def working() -> Iterator[None]:
    """Show progress if someone is watching, and turn bad input into exit status 2."""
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
