"""Run by speed.py."""

import numpy as np
import pandas as pd
from rapidstats.metrics import roc_auc
from sklearn.metrics import roc_auc_score

from qini import ranking
from timing import SCORES, command, compare, header


def cases(rows, scores="normal"):
    rng = np.random.default_rng(rows)
    return (rng.random(rows) < 0.1).astype(int), SCORES[scores](rng, rows), SCORES[scores](rng, rows)


def auc(rows, peer, scores="normal"):
    y, score, _ = cases(rows, scores)
    function = {"scikit-learn": roc_auc_score, "rapidstats": roc_auc}[peer]
    compare(scores, lambda: ranking.auc(y, score), {peer: lambda: function(y, score)}, score)


def evaluation(rows):
    y, a, b = cases(rows)
    data = pd.DataFrame({"y": y, "a": a, "b": b})
    peers = {"two `roc_auc_score`": lambda: (roc_auc_score(y, a), roc_auc_score(y, b))}
    compare("2 models, pandas", lambda: ranking.evaluate(data, outcome="y", scores=["a", "b"]), peers, a)


def run(sizes):
    header("ranking.auc")
    for peer in ("scikit-learn", "rapidstats"):
        for rows in sizes:
            auc(rows, peer)
    for scores in ("20 levels", "float32"):
        auc(10**6, "rapidstats", scores)
    header("ranking.evaluate")
    for rows in sizes:
        evaluation(rows)
    command("ranking", "datacar.csv.gz", "--outcome clm --score glm_full --score glm_simple")
