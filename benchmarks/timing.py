"""The stopwatch, and a gauge of memory."""

import ctypes
import re
import statistics
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
_PATIENCE = 2.0  # seconds, after which a contestant runs no more rounds


def race(contestants, rounds):
    """Median seconds a call. Turns alternate, so that a busy moment falls on all alike."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            if sum(times[name]) > _PATIENCE:
                continue
            start, calls = time.perf_counter(), 0
            while not calls or time.perf_counter() - start < 0.02:
                run()
                calls += 1
            times[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


class PeakMemory:
    """The most `bytes` that the process gained inside the block, whichever library asked. For Linux."""

    def __enter__(self):
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be used unseen
        Path("/proc/self/clear_refs").write_text("5")
        self._before = _high_water()
        return self

    def __exit__(self, *_):
        self.bytes = _high_water() - self._before


def _high_water():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
