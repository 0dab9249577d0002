"""Results as text. Nothing is computed here."""

from importlib import import_module

from qini.core.results import Result


def describe(result: Result) -> str:
    """A result of the package `qini.<job>` is described by the module `<job>_text`."""
    job = type(result).__module__.split(".")[1]
    sections = import_module(f"qini.render.{job}_text").sections(result)
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
