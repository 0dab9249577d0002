"""Decimal marks and thousands separators. A number that could be read two ways is never guessed."""

from duckdb import DuckDBPyRelation

from qini.core.errors import InputError

_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
# A whole number in groups of three, or any number with decimals, under each decimal mark.
_GROUPED = r"[1-9]\d{0,2}([OTHER]\d{3})+"
_FORM = rf"[-+]?((\d*|{_GROUPED})[MARK]\d+([eE][-+]?\d+)?|{_GROUPED})"
_NUMBER = {mark: _FORM.replace("MARK", mark).replace("OTHER", other) for mark, other in (".,", ",.")}
# Spaces and apostrophes between groups of three can mean only one thing.
_SPACERS = "[ '\u00a0\u202f\u2019]"
_SPACED = rf"[-+]?[1-9]\d{{0,2}}({_SPACERS}\d{{3}})+([.,]\d+)?"


def as_plain_numbers(table: DuckDBPyRelation, names: dict[str, str], decimal: str | None) -> dict[str, str]:
    """For each cell, by which `names` are keyed: SQL that gives its numbers a point and no separators."""
    tidy = {cell: _tidied(cell) for cell in names}
    if decimal is None and tidy:
        kinds = [f"{_matches('{0}', _NUMBER[mark])} AND NOT {_matches('{0}', _EITHER_WAY)}" for mark in ".,"]
        kinds.append(_matches("{0}", _EITHER_WAY))
        picks = [
            f"min(c{i}) FILTER ({kind.replace('{0}', f'c{i}')})" for kind in kinds for i in range(len(tidy))
        ]
        columns = ", ".join(f"{expression} AS c{i}" for i, expression in enumerate(tidy.values()))
        found = iter(table.select(columns).aggregate(", ".join(picks)).fetchall()[0])
        points, commas, doubtful = ([(n, e) for n in names.values() if (e := next(found))] for _ in kinds)
        if bool(points) == bool(commas) and (points or doubtful):
            name, example = (doubtful or commas)[0]
            raise InputError(
                f"Column {name!r} holds {example!r}, and the file does not show whether its decimal mark "
                "is a point or a comma. Say which with --decimal, or qini.File(path, decimal=...)."
            )
        decimal = "," if commas else "."
    mark, other = (",", ".") if decimal == "," else (".", ",")
    # What has the other mark but is no number under this one must not pass for one.
    return {
        cell: f"CASE WHEN {_matches(text, _NUMBER[mark])} "
        f"THEN replace(replace({text}, '{other}', ''), ',', '.') "
        f"WHEN {_matches(text, _NUMBER[other])} THEN '[' || {text} || ']' ELSE {text} END"
        for cell, text in tidy.items()
    }


def _tidied(cell: str) -> str:
    signed = f"replace(trim({cell}), '\u2212', '-')"
    spacers = _SPACERS.replace("'", "''")
    joined = f"regexp_replace({signed}, '{spacers}', '', 'g')"
    return f"(CASE WHEN {_matches(signed, _SPACED)} THEN {joined} ELSE {signed} END)"


def _matches(text: str, regex: str) -> str:
    quoted = regex.replace("'", "''")
    return f"regexp_full_match({text}, '{quoted}')"
