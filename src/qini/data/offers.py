"""The checked columns of an experiment with several treatments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.columns import Column, show_labels
from qini.data.experiment import chances, predictions
from qini.data.names import title
from qini.data.options import check_number
from qini.data.records import Records
from qini.data.sample import OTHER_ARM, Sample
from qini.data.tables import Several, read_roles

MOST_OFFERS = 20

Amount = float | str  # one number for all, or the name of a column


@dataclass(frozen=True)
class Menu:
    """What is predicted of each offer. Arrays are (offer, row)."""

    rewards: Array  # score times value
    costs: Array
    value: Array

    @classmethod
    def of(
        cls, sample: Sample, scores: Mapping[Any, str], costs: Mapping[Any, Amount], value: Amount
    ) -> "Menu":
        rows = len(sample.required("score"))

        def positive(role: str, amount: Amount) -> Array:
            if not isinstance(amount, str):
                hint = "For a free offer, give a tiny cost" if role == "cost" else "Or name a column"
                if (number := check_number(role, amount, most=1e30, hint=hint)) < 1e-30 and role == "value":
                    raise InputError(f"value is {number:g}, below 1e-30. Give it in a smaller unit.")
                return np.broadcast_to(number, rows)
            column = _moderate(sample.columns[title(role, amount)])
            if column.extent[0] <= 0:
                raise column.error(
                    column.values <= 0, "zero or a negative value", f"Every {role} must be above 0"
                )
            return column.values.astype(float)

        values = positive("value", value)
        rewards = [
            _moderate(sample.columns[title("score", name)]).values * values for name in scores.values()
        ]
        return cls(np.array(rewards), np.array([positive("cost", costs[arm]) for arm in scores]), values)


def menu_roles(scores: Mapping[Any, str], costs: Mapping[Any, Amount], value: Amount) -> dict[str, Any]:
    """The columns that a menu needs."""
    if not isinstance(scores, Mapping) or not 0 < len(scores) <= MOST_OFFERS:
        raise InputError(
            f"scores must give a column for each of 1 to {MOST_OFFERS} offers, by the arm's label."
        )
    if not isinstance(costs, Mapping) or set(costs) != set(scores):
        raise InputError(
            f"costs must give a number or a column for each offer: {', '.join(map(str, scores))}."
        )
    return {"score": _columns(scores), "cost": _columns(costs), "value": _columns({"": value})}


@dataclass(frozen=True)
class OfferTrial:
    records: Records
    menu: Menu
    outcome: Array
    arm: Array  # 0 for the controls, then the offers in order
    chances: Array | None  # (arm, row)
    predictions: Array | None  # (arm, row)


def check_offers(
    data: Any,
    roles: dict[str, Any],
    control: object,
    menu: tuple[Mapping[Any, str], Mapping[Any, Amount], Amount],
    propensity: Mapping[Any, Amount] | None,
    mu: Mapping[Any, str] | None,
    drop_missing: bool,
) -> OfferTrial:
    roles = roles | menu_roles(*menu)
    arms = [control, *menu[0]]
    for name, by_arm in {"propensity": propensity, "mu": mu}.items():
        if by_arm is not None and set(by_arm) != set(arms):
            raise InputError(f"{name} must be given for every arm or for none: {', '.join(map(str, arms))}.")
    sample = Sample.of(
        read_roles(data, **roles, propensity=_columns(propensity or {}), mu=_columns(mu or {}))
    )
    (treatment,) = sample.named("treatment")
    sample.complete([treatment], drop_missing)
    labels = sample.columns[treatment].by_value_labels(*arms).coded()
    places = {labels.label_of(arm): place for place, arm in enumerate(arms)}
    if len(places) < len(arms):
        raise InputError("control and the offers must all be different arms.")
    arm = np.array([places.get(label, -1) for label in labels.labels]).take(labels.values)
    sample.columns[treatment] = Column(treatment, arm)
    if (arm >= 0).any():
        sample.leave_out(arm < 0, OTHER_ARM, labels)
    sample.complete(list(sample.columns), drop_missing)
    records = Records(sample, *sample.weights_if_given())

    arm = sample.columns[treatment].values
    for label, count in zip(arms, np.bincount(arm + 1, minlength=len(arms) + 1)[1:], strict=True):
        if not count:
            raise InputError(
                f"{treatment} has no usable row of arm {label!r}. It holds {show_labels(labels.spellings())}."
            )

    def chance(amount: Amount) -> Array:
        column = (
            sample.columns[title("propensity", amount)]
            if isinstance(amount, str)
            else Column.of("propensity", [amount])
        )
        return np.broadcast_to(chances(column), len(arm))

    given = None if propensity is None else np.array([chance(propensity[label]) for label in arms])
    return OfferTrial(
        records,
        Menu.of(sample, *menu),
        _moderate(sample.required("outcome")).values.astype(float),
        arm,
        None if given is None else given / given.sum(axis=0),  # among the arms that are compared
        None
        if mu is None
        else np.array([predictions(sample.columns[title("mu", mu[label])], 1) for label in arms]),
    )


def _columns(by_arm: Mapping[Any, Amount]) -> list[str]:
    return Several(dict.fromkeys(name for name in by_arm.values() if isinstance(name, str)))


def _moderate(column: Column) -> Column:
    column = column.numbers()
    largest = max(map(abs, column.extent))
    if largest > 1e30:
        raise column.error(np.abs(column.values) > 1e30, "a value beyond 1e30", "Give it in a larger unit")
    if 0 < largest < 1e-30:
        raise InputError(f"{column.name} has no value beyond 1e-30. Give it in a smaller unit.")
    return column
