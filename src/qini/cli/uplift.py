"""`qini uplift` and `qini demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from qini.cli.output import AsJson, refusing_bad_input, show
from qini.uplift import evaluate, reference_population


def uplift(
    file: Annotated[Path, Argument(help="A CSV or Parquet file with one row for each person.")],
    outcome: Annotated[str, Option(help="Column of outcomes: 0/1, or an amount. More is better.")],
    treatment: Annotated[str, Option(help="Column that says which arm each person was in.")],
    score: Annotated[
        list[str], Option(help="Column of a model's scores, higher first. Repeat for each model.")
    ],
    cost: Annotated[
        float | None, Option(help="Cost of treating one person. Without it: greatest impact.")
    ] = None,
    value: Annotated[float | None, Option(help="Value of one unit of the outcome; 1 if not given.")] = None,
    share: Annotated[float | None, Option(help="Compare the models at this volume: 0.3 for 30%.")] = None,
    audience: Annotated[
        float | None, Option(help="People the campaign could reach; the rows if not given.")
    ] = None,
    weight: Annotated[str | None, Option(help="Column of sampling weights.")] = None,
    treated: Annotated[str | None, Option(help="Label of the treated arm, if it would need a guess.")] = None,
    control: Annotated[
        str | None, Option(help="Label of the control arm, if there are more than two.")
    ] = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out rows with a missing value, and count them.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """From an experiment with model scores: which model, for how many people, how sure."""
    with refusing_bad_input():
        report = evaluate(
            file,
            outcome=outcome,
            treatment=treatment,
            scores=score,
            cost=cost,
            value=value,
            share=share,
            audience=audience,
            weight=weight,
            treated=treated,
            control=control,
            drop_missing=drop_missing,
        )
    show(report, as_json)


def demo(as_json: AsJson = False) -> None:
    """Run `uplift` on a built-in simulated experiment."""
    people = reference_population()
    show(
        evaluate(
            people, outcome="outcome", treatment="treated", scores=["model", "random"], cost=0.3, value=10
        ),
        as_json,
    )
    if not as_json:
        echo(
            "\nThis experiment is simulated. A contact costs 0.30 and a response is worth 10. The truth: treatment\n"
            "adds 6 points for the top third by model and nothing elsewhere, so the best possible profit is 2,000.\n"
            "For your own file: qini uplift --help"
        )
