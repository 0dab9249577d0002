"""Times every public function and command beside its peers, in turns, on the same inputs. For Linux.

    python3.12 benchmarks/speed.py [PATTERN] [--rows 1000 100000]

It makes its own environment, .venv-benchmarks. libuplift needs Python 3.12, and scikit-uplift and
causalml do not import beside a scikit-learn newer than 1.9.
"""

import argparse
import logging
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
import venv
import warnings
from importlib import metadata
from pathlib import Path

from timing import PeakMemory, race

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-benchmarks"
PEERS = [
    *("causalml==0.18.0", "libuplift==0.6", "scikit-uplift==0.5.1", "scikit-learn==1.9.*"),
    *("inequality==1.2.0", "quantecon==0.13.1", "rapidstats==0.4.2", "utboost==0.1.7", "polars", "pyarrow"),
]
SORT = "numpy.sort"


def enter_environment():
    if Path(sys.prefix).resolve() == ENVIRONMENT:
        return
    if sys.version_info < (3, 12):
        sys.exit("Run this with Python 3.12 or newer, which libuplift needs.")
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    # Installed as users have it, compiled, and afresh each time.
    subprocess.run([python, "-m", "pip", "install", "--quiet", ROOT, *PEERS], check=True)
    sys.exit(subprocess.run([python, *sys.argv]).returncode)


def measure(make, table, is_command, known_peer):
    """qini's seconds, its peak memory, and the fastest peer with its seconds."""
    ours, peers = make(table)
    rows = len(table["score"])
    if rows > 10**6 and known_peer in peers:  # the others lost at the size before, and would take minutes
        peers = {known_peer: peers[known_peer]}
    peers = peers or {SORT: lambda: table["score"].copy().sort()}
    start = time.perf_counter()
    with PeakMemory() as peak:
        returned = ours()
    first = time.perf_counter() - start
    if rows <= 10**5:
        for call in peers.values():
            call()  # which may compile
    is_long = first > 10
    times = race(peers if is_long else {"qini": ours} | peers, 3 if rows > 10**6 else 9)
    peer = min(peers, key=times.get)
    return times.get("qini", first), returned if is_command else peak.bytes, peer, times[peer]


def milliseconds(seconds):
    return f"{float(f'{seconds * 1000:.3g}'):,g}"


def cell(seconds, peer, theirs):
    shown = milliseconds(seconds)
    if peer == SORT:
        return f"{shown} ({float(f'{seconds / theirs:.2g}'):,g} sorts)"
    ratio = f"{float(f'{theirs / seconds:.2g}'):,g}x"
    return f"{shown} ({ratio if theirs >= 2 * seconds else f'**{ratio}**'})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases that match it")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 10_000_000])
    arguments = parser.parse_args()
    enter_environment()
    warnings.simplefilter("ignore")  # the peers' deprecations
    logging.disable()  # and their remarks
    import speed_commands
    from speed_cases import CASES, without_rows
    from speed_inputs import plain

    print(f"Python {platform.python_version()}, NumPy {metadata.version('numpy')}, {os.cpu_count()} cores\n")
    sizes = " | ".join(f"{rows:,} rows" for rows in arguments.rows)
    print(f"| Call | Input | Peer | {sizes} | Bytes a row |\n" + "| --- " * (4 + len(arguments.rows)) + "|")
    tables = [plain(rows) for rows in arguments.rows]
    with tempfile.TemporaryDirectory() as folder:
        for name, kind, make in [*CASES, *speed_commands.cases(Path(folder))]:
            if not re.search(arguments.pattern, f"{name} {kind}"):
                continue
            cells, peers = [], [None]
            for table in tables:
                seconds, peak, peer, theirs = measure(make, table, name.startswith("qini "), peers[-1])
                cells.append(cell(seconds, peer, theirs))
                peers.append(peer)
            named = ", then ".join(peer for peer in dict.fromkeys(peers[1:]) if peer != SORT)
            memory = peak / arguments.rows[-1]
            print(f"| `{name}` | {kind} | {named} | {' | '.join(cells)} | {memory:.0f} |", flush=True)
        if not arguments.pattern:
            times = race(without_rows(Path(folder)) | speed_commands.without_rows(Path(folder)), 5)
            print("", ", ".join(f"`{name}` {milliseconds(own)}" for name, own in times.items()), sep="\n")


if __name__ == "__main__":
    main()
