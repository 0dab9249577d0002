"""`qini offers`, `qini plan` and `qini list`."""

from typing import Any

import click
import numpy as np
from click import option

from qini import uplift
from qini.cli.files import read_report, write_table
from qini.cli.options import Command, column, drop_missing_option, out_option, reads_a_file
from qini.cli.output import shows_a_result, shows_words, working
from qini.core.errors import InputError
from qini.core.results import Result
from qini.data import File
from qini.data.drafts import atomic_write
from qini.render.blocks import printable
from qini.render.numbers import percent
from qini.uplift.assignment import Request, apply_decision


def _amount(text: str) -> float | str:
    """Return a number, or else the name of a column."""
    try:
        return float(text)
    except ValueError:
        return text


@click.command()
@column("--outcome", required=True)
@column("--treatment", required=True)
@option("--control", metavar="LABEL", required=True, help="The arm that got no offer.")
@option(
    "--offer",
    nargs=3,
    multiple=True,
    required=True,
    metavar="LABEL SCORE COST",
    help="An arm, its column of predicted uplift, and its cost as a number or column. Repeat.",
)
@option("--value", default="1", help="Of one unit of the outcome: a number or column.  [default: 1]")
@option("--budget", type=float, multiple=True, help="A total to spend. Repeat.  [default: ten steps]")
@option("--audience", type=float, help="People the campaign could reach.  [default: the rows]")
@column("--weight")
@column("--cluster")
@option(
    "--propensity", nargs=2, multiple=True, metavar="LABEL CHANCE", help="For every arm: a number or column."
)
@option("--mu", nargs=2, multiple=True, metavar="LABEL COLUMN", help="For every arm: its predicted outcomes.")
@drop_missing_option
@reads_a_file
@shows_a_result
def offers(
    file: File,
    offer: tuple[tuple[str, str, str], ...],
    value: str,
    budget: tuple[float, ...],
    propensity: tuple[tuple[str, str], ...],
    mu: tuple[tuple[str, str], ...],
    **options: Any,
) -> Result:
    """Say how much to spend on which of several treatments."""
    options |= {
        "scores": {label: score for label, score, _ in offer},
        "costs": {label: _amount(cost) for label, _, cost in offer},
        "propensity": {label: _amount(given) for label, given in propensity} or None,
    }
    if len(options["scores"]) < len(offer):
        raise InputError("Two --offer options name the same arm. Give each once.")
    return uplift.evaluate_offers(
        file, value=_amount(value), budgets=budget or None, mu=dict(mu) or None, **options
    )


@click.command()
@option(
    "--base-rate", type=float, required=True, help="The share who respond without treatment: 0.05 for 5%."
)
@option(
    "--uplift", "expected", type=float, required=True, help="What treatment should add: 0.01 for one point."
)
@option("--treated-share", type=float, default=0.5, show_default=True, help="The share that will be treated.")
@option("--power", type=float, default=0.8, show_default=True, help="The wanted chance of a clear answer.")
@option(
    "--cost", type=float, default=0.0, help="Of treating one person, to show a profit and not just an effect."
)
@option("--value", type=float, default=1.0, help="Of one response.  [default: 1]")
@shows_words
def plan(expected: float, **options: Any) -> Result:
    """Say how many people an experiment needs."""
    return uplift.plan(uplift=expected, **options)


def follows_a_decision(command: Command) -> Command:
    """Give the command the options that `list` and `score` share, named as in a `Request`."""
    options = [
        option(
            "--seed", type=int, default=0, show_default=True, help="Of the lot among those at the threshold."
        ),
        option("--proven-only", is_flag=True, help="Follow what is proven, and not the best bet."),
        option("--best-plan", is_flag=True, help="Follow the best plan even if it is expected to lose."),
        option("--allow-shift", is_flag=True, help="Accept numbers far from the experiment's range."),
    ]
    for add in reversed(options):
        command = add(command)
    return command


@click.command("list")
@option("--report", metavar="FILE", required=True, help="What `uplift --json` or `offers --json` printed.")
@out_option
@column("--id")
@option("--budget", type=float, help="For offers: which of the report's budgets.  [default: the largest]")
@option("--whole-budget", is_flag=True, help="For offers: spend all of it, even where that should lose.")
@follows_a_decision
@reads_a_file
def write_list(file: File, report: str, out: str, **options: Any) -> None:
    """Write who is to be treated, from a new file of scores.

    It follows the report's action, which is the best bet whether or not that is proven.
    """
    request = Request(**options)
    with working(), atomic_write(out, str(file.path), report) as draft:
        assignment = apply_decision(read_report(report), file, request)
        assigned, id = assignment.assigned, request.id
        chosen = np.flatnonzero(assigned)
        ids = assignment.sample.column("id")
        columns = [("row", chosen + 1) if id is None or ids is None else (id, ids.entries(chosen))]
        if assigned.dtype != bool:
            columns.append(("offer" if id != "offer" else "new offer", assigned[chosen]))
        notes = write_table(draft, out, columns, ids)
    share = percent(len(chosen) / len(assigned))
    click.echo(f"Wrote {len(chosen):,} of {len(assigned):,} people ({share}) to {printable(out)}.")
    for note in notes:
        click.echo(note)
    if assignment.planned_share is not None:
        click.echo(f"In the experiment the same threshold took {percent(assignment.planned_share)}.")
