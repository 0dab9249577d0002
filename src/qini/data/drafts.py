"""Writing a file so that a failure leaves nothing half-written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qini.core.errors import InputError


@contextmanager
def replacing(target: str, *sources: str) -> Iterator[Path]:
    """A path to write to. It takes the target's place only once it is whole."""
    path = Path(target)
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in sources):
        raise InputError(f"{target} is an input, and would be lost. Write to another file.")
    draft = path.parent / f".{path.name}.{os.getpid()}{path.suffix}"
    try:
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
