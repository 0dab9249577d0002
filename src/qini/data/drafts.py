"""Writing a file so that a failure leaves nothing half-written."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qini.core.errors import InputError


@contextmanager
def atomic_write(target: str, *sources: str) -> Iterator[Path]:
    """Yield an empty draft, which takes the target's place and permissions only once it is whole.

    `sources` name the inputs as the user did: files, folders, patterns, or "-" for standard input.
    """
    with writing(target):
        mode = _mode_to_keep(target, sources)
        path = resolved(target)
        draft = path.parent / f".qini-{os.urandom(6).hex()}.tmp"
        try:
            draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())  # Otherwise a power cut could leave an empty file in its place.
            if mode is not None:
                with suppress(PermissionError):  # Some file systems have no permissions to set.
                    draft.chmod(mode)
            draft.replace(path)
        except InputError as error:
            error.args = (str(error).replace(str(draft), target),)  # The writer knew only the draft.
            raise
        finally:
            draft.unlink(missing_ok=True)


def resolved(target: str) -> Path:
    """Return the file that a name leads to."""
    return Path(os.path.realpath(_at_home(target)))


def save_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(os.fspath(path)) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def writing(target: str) -> Iterator[None]:
    """Report whatever the system refuses as a failure to write this file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from None


def _mode_to_keep(target: str, sources: tuple[str, ...]) -> int | None:
    """Return the target's permissions, or None if it is new. Refuse what must not be replaced."""
    try:
        found = _at_home(target).stat()
    except FileNotFoundError:
        return None

    def is_among(*files: Path | int) -> bool:
        for file in files:
            with suppress(OSError):
                if os.path.samestat(found, os.stat(file)):  # noqa: PTH116
                    return True
        return False

    if stat.S_ISDIR(found.st_mode):
        raise InputError(f"Cannot write {target}: it is a folder. Name a file.")
    # /dev/stdout leads to a regular file when output is redirected.
    if not stat.S_ISREG(found.st_mode) or is_among(1, 2):
        raise InputError(f"Cannot write {target}: it is a pipe, a device or standard output. Name a file.")
    if is_among(*(file for source in sources for file in _files_read(source))):
        raise InputError(f"{target} is an input, and would be lost. Write to another file.")
    return stat.S_IMODE(found.st_mode)


def _files_read(source: str) -> Iterable[Path | int]:
    """Return the paths, or the descriptor, that the reader opens for this name."""
    if source == "-":
        return [0]
    path = _at_home(source)
    if path.is_file():
        return [path]
    from qini.data.files.parquet import parts_of  # DuckDB is slow to import.

    try:
        return parts_of(path)
    except (InputError, OSError):
        return []  # The reader will refuse it in its own words, and so nothing is replaced.


def _at_home(name: str) -> Path:
    """Expand any leading `~`. `Path.expanduser` would raise on a name such as `~draft.csv`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111
