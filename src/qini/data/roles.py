"""The one table of the roles that a column can have, and the search for the column that a user names.

The table says how each is read, what its numbers may be, and what its option on the command line is for.
The checks in memory and an engine's first pass both follow it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from qini.core.errors import InputError

_MAX_SHOWN = 15

# Fourth powers of ratios of such amounts can be summed without overflow, so no formula needs a guard.
MIN_AMOUNT, MAX_AMOUNT = 1e-30, 1e30
MIN_PROPENSITY = 1e-9  # No propensity may be nearer than this to 0 or 1.


@dataclass(frozen=True)
class Bounds:
    least: float
    most: float
    fault: str  # An error says that the column "has" this.
    way_out: str


@dataclass(frozen=True)
class Role:
    # Amounts are summed, and keys are only compared. Arms are a few labels, which may be numbers. Names are
    # taken as they are written: "007" is not 7, and "NA" may be Namibia.
    holds: Literal["amounts", "keys", "arms", "names"] = "amounts"
    help: str = ""
    bounds: Bounds | None = None
    codes: tuple[float, ...] = ()  # Checks ask whether the column holds only such numbers.

    @property
    def is_numeric(self) -> bool:
        return self.holds in ("amounts", "keys")

    @property
    def limits(self) -> list[float]:
        """The numbers on whose sides a check's answer can differ."""
        ends = () if self.bounds is None else (self.bounds.least, self.bounds.most)
        return [limit for limit in (*ends, *self.codes) if math.isfinite(limit)]


_WEIGHTS = Bounds(0, math.inf, "a negative value", "Weights must be zero or more")
_COUNTS = Bounds(0, math.inf, "a negative value", "Counts and shares must be zero or more")

ROLES = {
    "outcome": Role(help="0/1, or an amount. More is better.", codes=(0, 1, 2)),
    "treatment": Role("arms", "Which arm each person was in."),
    "score": Role("keys", "A model's scores; higher means treat sooner. Repeat for each model."),
    "weight": Role(help="Sampling weights.", bounds=_WEIGHTS),
    "cluster": Role("names", "The units that were assigned or sampled whole, such as households."),
    "strata": Role("names", "The strata within which units were sampled."),
    "id": Role("names", "Identifies each person.  [default: the row's number]"),
    "propensity": Role(
        help="Each person's chance of treatment, where that was not one for all.",
        bounds=Bounds(
            MIN_PROPENSITY,
            1 - MIN_PROPENSITY,
            "a value that is not between 0 and 1, or is within 1e-9 of either,",
            "Give each row's chance of treatment, and remove rows whose arm was certain",
        ),
    ),
    "mu0": Role(help="Outcomes predicted without treatment. With --mu1, cuts the noise."),
    "mu1": Role(help="Outcomes predicted with treatment."),
    "validation": Role("arms", "Marks validation rows. The others are training rows, to compare with."),
    "exposure": Role(
        help="Such as years insured. Scores and premiums are then per unit of it.", bounds=_WEIGHTS
    ),
    "premium": Role(
        help="Current premiums, on the same footing as the scores, for the ordered Gini.",
        bounds=Bounds(MIN_AMOUNT, math.inf, "zero or a negative value", "Remove such policies"),
    ),
    "by": Role("names", "Groups to measure, compare and split by."),
    "rank_by": Role("keys", "Ranks people for the concentration index."),
    "category": Role("names", "Labels whose Shannon entropy is wanted."),
    "labels": Role("names"),
    "counts": Role(help="Brackets: the number of people in each.", bounds=_COUNTS),
    "population": Role(help="Groups: each one's size or share of people.  [default: equal]", bounds=_COUNTS),
    "lower": Role(
        help="Brackets: each one's lower limit. The highest is open.",
        bounds=Bounds(0, math.inf, "a negative value", "Start the lowest bracket at zero or more"),
    ),
}
_PLAIN_AMOUNTS = Role()


def role_of(name: str) -> Role:
    """Look up a role. One that the table does not list holds amounts of any sign."""
    return ROLES.get(name, _PLAIN_AMOUNTS)


def title(role: str, name: object) -> str:
    """Return what errors call a column."""
    return f"{role} column {name!r}"


def fold(name: object) -> str:
    return str(name).strip().casefold()


def find_columns(wanted: Sequence[str], present: Sequence[object], source: str) -> list[int]:
    """Return where each wanted column stands. Failing an exact match, case and padding are ignored."""
    places: list[int] = []
    for name in wanted:
        found = [place for place, other in enumerate(present) if other == name]
        found = found or [place for place, other in enumerate(present) if fold(other) == fold(name)]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns of {source} are called {name!r}. Rename or remove one.")
        if not found:
            raise InputError(f"There is no column {name!r} in {source}. {_suggestion(name, present)}")
        if found[0] in places and (first := wanted[places.index(found[0])]) != name:
            raise InputError(f"{first!r} and {name!r} name the same column of {source}. Give it once.")
        places.append(found[0])
    return places


def _suggestion(name: str, present: Sequence[object]) -> str:
    from difflib import get_close_matches

    spellings = {fold(other): other for other in present}
    if "," in str(name) and all(fold(part) in spellings for part in name.split(",")):
        return "Name each column by itself: on the command line, repeat the option."
    if near := get_close_matches(fold(name), spellings):
        return f"Did you mean {' or '.join(repr(spellings[match]) for match in near)}?"
    shown = ", ".join(repr(other) for other in present[:_MAX_SHOWN])
    return f"Its columns are {shown}{', ...' if len(present) > _MAX_SHOWN else '.'}"
