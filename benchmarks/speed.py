"""Times qini beside its peers, in one process, on the same inputs.

    python3.12 benchmarks/speed.py [uplift] [inequality] [ranking] [--quick]

It makes its own environment, .venv-benchmarks. libuplift needs Python 3.12, and scikit-uplift and
causalml do not import beside a scikit-learn newer than 1.9.
"""

import argparse
import os
import platform
import subprocess
import sys
import venv
import warnings
from importlib import import_module, metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-benchmarks"
PEERS = [
    *("causalml==0.18.0", "libuplift==0.6", "scikit-uplift==0.5.1", "scikit-learn==1.9.*"),
    *("inequality==1.2.0", "quantecon==0.13.1", "rapidstats==0.4.2", "polars", "pyarrow"),
]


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["uplift", "inequality", "ranking"])
    parser.add_argument("--quick", action="store_true", help="skip 10 million rows and the slowest peer run")
    arguments = parser.parse_args()
    enter_environment()
    warnings.simplefilter("ignore")  # the peers' deprecations
    print(f"Python {platform.python_version()}, NumPy {metadata.version('numpy')}, {os.cpu_count()} cores")
    for job in arguments.jobs:
        import_module(f"{job}_speed").run([10**power for power in range(3, 7 if arguments.quick else 8)])


if __name__ == "__main__":
    main()
