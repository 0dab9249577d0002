"""`qini fit` and `qini score`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from click import option

from qini.cli.campaign import follows_a_decision
from qini.cli.files import write_table
from qini.cli.options import column, drop_missing_option, out_option, reads_a_file
from qini.cli.output import shows_a_result, working
from qini.cli.uplift import uplift
from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.progress import announce
from qini.core.results import Result
from qini.data import File
from qini.data.drafts import atomic_write
from qini.render.blocks import printable
from qini.uplift.assignment import Request

_AS_FOR_UPLIFT = [
    *("outcome", "treatment", "treated", "control", "cost", "value", "share", "audience"),
    *("weight", "cluster", "propensity", "mu0", "mu1", "positive"),
]


@contextmanager
def _loading() -> Iterator[None]:
    """Wrap an import from `qini.trees`, which is slow, and needs an extra that may be missing."""
    announce("Loading")
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None


@click.command(params=[param for name in _AS_FOR_UPLIFT for param in uplift.params if param.name == name])
@column("--feature", "features", multiple=True, help="Something known before treatment. Repeat for each.")
@column("--category", "categorical", multiple=True, help="A feature whose numbers are codes. Repeat.")
@option("--model", metavar="FILE", help="Save the model here, for `qini score`.")
@option("--folds", type=int, default=5, show_default=True, help="For validation: an odd number.")
@option("--seed", type=int, default=0, show_default=True, help="Of the folds and the trees.")
@drop_missing_option
@reads_a_file
@shows_a_result
def fit(file: File, model: Path | None, **options: Any) -> Result:
    """Learn whom to treat from an experiment with features.

    FILE is a randomized experiment with one row for each person. Name each feature: they are never
    guessed, since another outcome among them would spoil the result.
    """
    with _loading():
        from qini.trees import fit as fit_forest
        from qini.trees import save
    report = fit_forest(file, **options)
    if model:
        save(report, model)
    return report


@click.command()
@option("--model", metavar="FILE", required=True, help="What `qini fit --model` saved.")
@out_option
@column("--id")
@follows_a_decision
@reads_a_file
def score(file: File, model: str, out: str, id: str | None, **options: Any) -> None:
    """Write each person's uplift, segment and whether to treat.

    FILE has a row for each new person, with the features that the model was fitted to.
    """
    request, assignment = Request(**options), None
    with working(), atomic_write(out, str(file.path), model) as draft:
        with _loading():
            from qini.trees import load
        fitted = load(model)
        features, ids = fitted.read(file, id)
        announce("Scoring")
        uplifts = fitted.predict(features, allow_shift=request.allow_shift)
        found: dict[str, Array] = {"uplift": uplifts}
        if fitted.numbering is not None:
            found["segment"] = fitted.apply(features)
        if request.best_plan or request.proven_only or (fitted.policy and fitted.policy.action):
            # The model's own predictions are on its scale, however unlike the experiment's people these are.
            assignment = fitted.assignment(uplifts, ids, replace(request, allow_shift=True))
            found["treat"] = assignment.assigned.astype(int)
        columns = [(f"new {name}" if name == (id or "").casefold() else name, found[name]) for name in found]
        people = np.arange(1, len(uplifts) + 1) if ids is None else ids.entries()
        notes = write_table(draft, out, [(id or "row", people), *columns], ids)
        unfamiliar = fitted.unfamiliar(features)

    from qini.render.trees import scored

    for line in scored(out, len(uplifts), assignment, fitted.policy, unfamiliar) + notes:
        click.echo(printable(line))
