"""A simulated experiment whose truth is known."""

import numpy as np

from qini.core.arrays import Numbers


def reference_population(seed: int = 7) -> dict[str, Numbers]:
    """Simulate 20,000 people, 30% of them treated, as columns `outcome`, `treated`, `model` and `random`.

    5% respond anyway. Treatment adds 6 points where `model` exceeds 2/3, and nothing elsewhere.
    `random` is a score that knows nothing.
    """
    assignment, score, draw = np.random.default_rng(seed).random((3, 20_000))
    treated = assignment < 0.3
    outcome = draw < 0.05 + 0.06 * (treated & (score > 2 / 3))
    return {
        "outcome": outcome.astype(int),
        "treated": treated.astype(int),
        "model": score,
        "random": np.random.default_rng(1000 + seed).random(len(score)),
    }
