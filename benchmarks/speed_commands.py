"""Every command that reads rows, as a whole process on a CSV file, beside a script that uses a peer."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl

from speed_cases import FEATURES

QINI = Path(sys.executable).with_name("qini")
_TRIAL = "--outcome y --treatment w"
_FIT = f"fit rows.csv {_TRIAL} --model model.json " + " ".join(f"--feature {name}" for name in FEATURES)
_UPLIFT = f"uplift rows.csv {_TRIAL} --score score --score b --score c --cost 0.01"
_OFFERS = "--outcome y --treatment arm --control 0 --offer 1 score 1 --offer 2 b 1.5 --offer 3 c 2"
_READ = "import polars; d = polars.read_csv('rows.csv', columns={!r}); "
# Arguments, what must have been run before, and the peer with the columns that it reads and its script.
_COMMANDS = [
    (
        _UPLIFT,
        None,
        "libuplift",
        "y w score b c",
        "from libuplift.metrics import Qini_coefficient as q; y, w, *s = d.to_numpy().T; "
        "[q(y, own, w.astype(int)) for own in s]",
    ),
    (f"{_UPLIFT} --html page.html", None),
    (f"offers rows.csv {_OFFERS}", None),
    ("list rows.csv --report out.txt --best-plan --id id --out list.csv", f"{_UPLIFT} --share 0.3 --json"),
    (
        "inequality rows.csv --value income",
        None,
        "PySAL",
        "income",
        "from inequality.gini import Gini; Gini(d['income'].to_numpy())",
    ),
    (
        "ranking rows.csv --outcome y --score score --score b",
        None,
        "rapidstats",
        "y score b",
        "from rapidstats.metrics import roc_auc; roc_auc(d['y'], d['score']), roc_auc(d['y'], d['b'])",
    ),
    (_FIT, None),
    ("score rows.csv --model model.json --id id --out scores.csv", _FIT),
]


def cases(folder):
    """As in speed_cases. qini's call returns its peak memory."""

    def prepare(arguments, earlier, peer=None, columns="", script="", *, table):
        file = folder / "rows.csv"
        rows = pl.DataFrame({name: table[name] for name in ["y", "w", "arm", *FEATURES]}).with_row_index("id")
        if earlier:
            rows.head(100_000).write_csv(file)
            _run(folder, QINI, *earlier.split(), out="out.txt")
        rows.write_csv(file, float_precision=6)
        theirs = partial(_run, folder, sys.executable, "-c", _READ.format(columns.split()) + script)
        return partial(_run, folder, QINI, *arguments.split()), {peer: theirs} if peer else {}

    for own in _COMMANDS:
        kind = "CSV" + ", with a page" * ("--html" in own[0])
        yield f"qini {own[0].split()[0]}", kind, lambda table, own=own: prepare(*own, table=table)


def without_rows(folder):
    commands = {"qini plan": "plan --base-rate 0.05 --uplift 0.01", "qini demo": "demo"}
    return {name: partial(_run, folder, QINI, *words.split()) for name, words in commands.items()}


def _run(folder, *arguments, out="printed.txt"):
    # A child of this large process would inherit its high-water mark. GNU time's child does not.
    with (folder / out).open("w") as printed:
        timed = ["/usr/bin/time", "-f", "%M", "-o", "peak.txt", *arguments]
        subprocess.run(timed, cwd=folder, stdout=printed, check=True)
    return 1024 * int((folder / "peak.txt").read_text())
