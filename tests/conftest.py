import os
from pathlib import Path

# Set before NumPy loads. The workers already fill the cores, and BLAS threads would wait on each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Real trials and reference values, which are not ours to distribute."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the folder ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def hillstrom(shared):
    return pd.read_csv(shared / "uplift" / "hillstrom_scored.csv")


@pytest.fixture
def campaign():
    """Uplift is 30 points in the top half by `good`, and nothing below."""
    rng = np.random.default_rng(0)
    good, treated = rng.random(3000), rng.random(3000) < 0.5
    bought = rng.random(3000) < 0.2 + 0.3 * treated * (good > 0.5)
    return {
        "y": bought.astype(int),
        "spend": bought * rng.lognormal(3, 0.7, 3000),
        "t": treated.astype(int),
        "good": good,
        "graded": np.digitize(good, [0.22, 0.53, 0.81]),
        "noise": rng.normal(size=3000),
        "w": rng.lognormal(0, 0.5, 3000),
    }


@pytest.fixture
def customers():
    """Uplift is 30 points in the north and east for those over 40, and nothing elsewhere."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(21, 61, 4000),
            "region": rng.choice(["North", "South", "East", "West"], 4000),
            "income": np.where(rng.random(4000) < 0.1, np.nan, rng.lognormal(3, 0.5, 4000).round(2)),
        }
    )
    truth = 0.3 * ((frame["age"] > 40) & frame["region"].isin(["North", "East"])).to_numpy()
    treated = (rng.random(4000) < 0.5).astype(int)
    return frame, (rng.random(4000) < 0.03 + treated * truth).astype(int), treated, truth
