"""Matching the column names users type to those a table has."""

from collections.abc import Sequence

from qini.core.errors import InputError

_MAX_SHOWN = 15


def title(role: str, name: object) -> str:
    """What errors call a column."""
    return f"{role} column {name!r}"


def fold(name: object) -> str:
    return str(name).strip().casefold()


def find_columns(wanted: Sequence[str], present: Sequence[object], source: str) -> list[int]:
    """Where each wanted column stands. Failing an exact match, case and padding are ignored."""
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
