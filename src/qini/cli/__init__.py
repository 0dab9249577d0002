"""The `qini` command: arguments, then read, call, print."""

import click

from qini import __version__
from qini.cli.campaign import offers, plan, write_list
from qini.cli.inequality import inequality
from qini.cli.ranking import ranking
from qini.cli.trees import fit, score
from qini.cli.uplift import demo, uplift


@click.group(
    commands=[uplift, fit, score, offers, plan, write_list, inequality, ranking, demo],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="qini %(version)s")
def main() -> None:
    """Which uplift model to deploy, to how many people, and how sure that is."""
