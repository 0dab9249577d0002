"""All that is needed to predict, as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.data.features import FeatureTable
from qini.trees.binning import Binning
from qini.trees.nodes import Trees
from qini.trees.trend import look_up


@dataclass(frozen=True)
class Predictor:
    """The mean over the trees of a row's leaf's value, plus what the trend gives its bins."""

    binning: Binning
    trees: Trees
    values: Array  # by node
    trend: Array | None = None  # (feature, bin)

    def predict(self, features: Any, threads: int = 1) -> Array:
        return self.of_bins(self.binning.cut(FeatureTable.of(features), threads), threads)

    def of_bins(self, bins: Array, threads: int) -> Array:
        scores = self.trees.mean(bins, self.values[:, None], threads)[:, 0]
        if self.trend is not None:
            scores += look_up(self.trend[None], np.zeros(len(bins), np.uint8), bins)
        return scores
