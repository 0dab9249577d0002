"""The `qini` command: arguments, then read, call, print."""

from itertools import pairwise

import click

from qini import __version__
from qini.cli.campaign import offers, plan, write_list
from qini.cli.inequality import inequality
from qini.cli.ranking import ranking
from qini.cli.trees import fit, score
from qini.cli.uplift import demo, uplift


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _check_words(click.Context(command, ctx, name), words)
        return name, command, words


def _check_words(context: click.Context, words: list[str]) -> None:
    """Refuse a repeated option, and a file's name after --json.

    Click would keep the last of a repeated option, and call a file after --json an extra argument.
    """
    _, extra, given = context.command.make_parser(context).parse_args(list(words))
    for option in given:
        if isinstance(option, click.Option) and given.count(option) > 1:
            names = " or ".join(option.opts + option.secondary_opts)
            if option.secondary_opts or not (option.multiple or option.is_flag):
                context.fail(f"Give {names} only once.")
    for word, following in pairwise(words):
        if word == "--json" and extra and (following in extra or following.endswith(".json")):
            context.fail(f"--json prints, and takes no file name. Redirect it: --json > {following}")


@click.group(
    cls=_Commands,
    commands=[uplift, fit, score, offers, plan, write_list, inequality, ranking, demo],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="qini %(version)s")
def main() -> None:
    """Which uplift model to deploy, to how many people, and how sure that is."""
