import os
from pathlib import Path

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
