"""The process behind the `qini` command. What is set here would be wrong to set in a library."""

import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn


def run() -> None:
    # What imports make lasts to the end. Searching it for garbage, then and at exit, slows a short run.
    gc.disable()
    from qini.cli import main

    gc.freeze()
    gc.enable()
    _check_standard_output()
    try:
        with _unwinding_when_stopped():
            # On Windows, Click would expand even a quoted pattern, and the `%` or `$` in a column's name.
            main(prog_name="qini", windows_expand_args=False)
    finally:
        gc.freeze()


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise  # the reader has had enough, and Click ends quietly
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())  # or the flush at exit fails again
            _cannot_print(error.strerror)


def _check_standard_output() -> None:
    """Always with a buffer: without one, Python drops the rest of a write that was cut short."""
    if sys.stdout is None:
        _cannot_print("it is closed")
    if not sys.stdout.isatty():
        buffer = io.BufferedWriter(_StandardOutput(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, sys.stdout.encoding, "backslashreplace")


def _cannot_print(reason: str | None) -> NoReturn:
    print(f"Error: Cannot write standard output: {reason}.", file=sys.stderr)
    sys.exit(2)


@contextmanager
def _unwinding_when_stopped() -> Iterator[None]:
    """So that drafts are removed, as they are on Ctrl-C."""
    status = 0

    def stop(number: int, _: object) -> None:
        nonlocal status
        status = 128 + number
        sys.exit(status)

    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and nohup asks that it be ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, stop)
    try:
        yield
    finally:
        if status:
            sys.exit(status)  # DuckDB turns the first exit into an error of its own


if __name__ == "__main__":
    run()
