"""The checked columns of an experiment with several treatments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qini.core.arrays import Floats, Ints, Numbers
from qini.core.errors import InputError
from qini.data.columns import Column, show_labels
from qini.data.options import check_amount
from qini.data.sample import OTHER_ARM, Sample
from qini.data.tables import Several, read_roles

MAX_OFFERS = 20

Amount = float | str  # This is one number for all, or the name of a column.


@dataclass(frozen=True)
class OfferTable:
    """What is predicted of each offer. Rewards and costs have the shape (offer, row)."""

    rewards: Floats  # This is score times value.
    costs: Floats
    value: Floats

    @classmethod
    def of(
        cls, sample: Sample, scores: Mapping[Any, str], costs: Mapping[Any, Amount], value: Amount
    ) -> "OfferTable":
        rows = len(sample.required("score"))

        def positive(role: str, amount: Amount) -> Floats:
            if not isinstance(amount, str):
                hint = "For a free offer, give a tiny cost" if role == "cost" else "Or name a column"
                return np.broadcast_to(check_amount(role, amount, hint=hint), rows)
            column = sample.named(role, amount).numbers()
            if column.extent[0] <= 0:
                raise column.error(
                    column.values <= 0, "zero or a negative value", f"Every {role} must be above 0"
                )
            return column.amounts()

        values = positive("value", value)
        rewards = [sample.named("score", name).amounts() * values for name in scores.values()]
        return cls(np.array(rewards), np.array([positive("cost", costs[arm]) for arm in scores]), values)


def offer_roles(scores: Mapping[Any, str], costs: Mapping[Any, Amount], value: Amount) -> dict[str, Any]:
    """Return the names of the columns that an `OfferTable` needs, by role."""
    if not isinstance(scores, Mapping) or not 0 < len(scores) <= MAX_OFFERS:
        raise InputError(
            f"scores must give a column for each of 1 to {MAX_OFFERS} offers, by the arm's label."
        )
    if not isinstance(costs, Mapping) or set(costs) != set(scores):
        raise InputError(
            f"costs must give a number or a column for each offer: {', '.join(map(str, scores))}."
        )
    return {"score": _columns(scores), "cost": _columns(costs), "value": _columns({"": value})}


@dataclass(frozen=True)
class OfferTrial:
    sample: Sample
    offers: OfferTable
    outcome: Numbers  # It holds booleans if it is 0 or 1.
    arm: Ints  # It is 0 for the controls, and then counts the offers in order.
    propensities: Floats | None  # The shape is (arm, row).
    predictions: Floats | None  # The shape is (arm, row).


def check_offers(
    data: Any,
    roles: dict[str, Any],
    control: object,
    terms: tuple[Mapping[Any, str], Mapping[Any, Amount], Amount],
    propensity: Mapping[Any, Amount] | None,
    mu: Mapping[Any, str] | None,
    drop_missing: bool,
) -> OfferTrial:
    roles = roles | offer_roles(*terms)
    arms = [control, *terms[0]]
    for name, by_arm in {"propensity": propensity, "mu": mu}.items():
        if by_arm is not None and set(by_arm) != set(arms):
            raise InputError(f"{name} must be given for every arm or for none: {', '.join(map(str, arms))}.")
    sample = Sample.of(
        read_roles(data, **roles, propensity=_columns(propensity or {}), mu=_columns(mu or {}))
    )
    sample.complete(drop_missing, [sample.required("treatment").name])
    labels = sample.required("treatment").by_value_labels(*arms).coded()
    places = {labels.label_of(arm): place for place, arm in enumerate(arms)}
    if len(places) < len(arms):
        raise InputError("control and the offers must all be different arms.")
    arm = np.array([places.get(label, -1) for label in labels.labels]).take(labels.values)
    sample.columns[labels.name] = replace(labels, values=arm, items=None)
    if (arm >= 0).any():
        sample.leave_out(arm < 0, OTHER_ARM, labels)
    sample.complete(drop_missing)
    sample.weigh()

    arm = sample.required("treatment").values
    for label, count in zip(arms, np.bincount(arm + 1, minlength=len(arms) + 1)[1:], strict=True):
        if not count:
            raise InputError(
                f"{labels.name} has no usable row of arm {label!r}. "
                f"It holds {show_labels(labels.spellings())}."
            )

    def propensities(amount: Amount) -> Floats:
        is_named = isinstance(amount, str)
        column = sample.named("propensity", amount) if is_named else Column.in_role("propensity", [amount])
        return np.broadcast_to(column.amounts(), len(arm))

    given = None if propensity is None else np.array([propensities(propensity[label]) for label in arms])
    offers, outcome = OfferTable.of(sample, *terms), sample.required("outcome").numbers()
    flags = outcome.as_flags()
    return OfferTrial(
        sample,
        offers,
        outcome.amounts() if flags is None else flags,
        arm,
        None if given is None else given / given.sum(axis=0),  # They are among the arms that are compared.
        None if mu is None else np.array([sample.named("mu", mu[label]).amounts() for label in arms]),
    )


def _columns(by_arm: Mapping[Any, Amount]) -> list[str]:
    return Several(dict.fromkeys(name for name in by_arm.values() if isinstance(name, str)))
