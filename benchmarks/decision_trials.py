"""Real trials, each with scores that were made without the outcomes of the rows that they rank."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "uplift"


@dataclass(frozen=True)
class RealTrial:
    outcome: np.ndarray
    treated: np.ndarray
    scores: dict
    sizes: tuple  # of the part that chooses

    @property
    def costs(self):
        """From 1/4 to 7/4 of the average uplift, or of the spread in uplift if that is larger."""
        spread = max(
            abs(self.uplift(score >= np.median(score)) - self.uplift()) for score in self.scores.values()
        )
        return max(self.uplift(), spread) * np.arange(1, 8) / 4

    def uplift(self, rows=True):
        return self.outcome[rows & self.treated].mean() - self.outcome[rows & ~self.treated].mean()


def scored(frame, outcome, treated, names, sizes):
    scores = {name: frame[name].to_numpy(float) for name in names}
    return RealTrial(np.asarray(outcome, float), np.asarray(treated, bool), scores, sizes)


def with_learned_scores(features, outcome, treated, sizes):
    """A third of the rows teach two ridge T-learners and a response model, and are then set aside."""
    x = pd.get_dummies(features).astype(float).rank(pct=True).fillna(0.5).to_numpy()
    x = np.column_stack([(x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9), np.full(len(x), 100)])
    outcome, treated = np.asarray(outcome, float), np.asarray(treated, bool)
    teaches = np.random.default_rng(0).random(len(x)) < 1 / 3

    def ridge(rows, penalty):
        gram = x[rows].T @ x[rows] + penalty * rows.sum() * np.eye(x.shape[1])
        return x[~teaches] @ np.linalg.solve(gram, x[rows].T @ outcome[rows])

    scores = {
        name: ridge(teaches & treated, penalty) - ridge(teaches & ~treated, penalty)
        for name, penalty in {"light": 0.01, "heavy": 1}.items()
    }
    return RealTrial(outcome[~teaches], treated[~teaches], scores | {"response": ridge(teaches, 0.1)}, sizes)


def real_trials():
    def read(name):
        return pd.read_csv(FOLDER / name)

    women, men = read("hillstrom_scored.csv"), read("hillstrom_arms.csv").query("arm != 'womens'")
    models, sizes = ["t_learner", "s_learner", "response"], (5000, 20_000)
    voters = read("gotv_social_pressure.csv.gz").drop_duplicates("hh_id")
    voters = voters[voters["treatment"].str.strip().isin(["Control", "Neighbors"])]
    history = ["sex", "yob", "g2000", "g2002", "p2000", "p2002", "p2004", "hh_size", "p2004_mean"]
    insurer, donors = (
        read("insurance_campaign.csv.gz"),
        read("karlan_list.csv.gz").dropna(subset="out_amountgive"),
    )
    patients, claimants = read("actg175.csv"), read("penn_bonus.csv.gz")
    return {
        "Hillstrom, women's e-mail, visits": scored(women, women["visit"], women["treated"], models, sizes),
        "Hillstrom, women's e-mail, spend": scored(women, women["spend"], women["treated"], models, sizes),
        "Hillstrom, men's e-mail, visits": scored(
            men, men["visit"], men["arm"] == "mens", ["score_mens", "mu_control"], sizes
        ),
        "Voters, one from each household": with_learned_scores(
            voters[history], voters["voted"] == "Yes", voters["treatment"] == " Neighbors", sizes
        ),
        "Insurer's campaign": with_learned_scores(
            insurer.drop(columns=["TREATMENT", "PURCHASE"]),
            insurer["PURCHASE"],
            insurer["TREATMENT"],
            (2500, 6000),
        ),
        "Matching gifts": with_learned_scores(
            donors.loc[:, "hpa":], donors["out_amountgive"], donors["treatment"], (5000, 16_000)
        ),
        "ACTG 175, CD4 count": with_learned_scores(
            patients[["age", "wtkg", "karnof", "preanti", "homo", "race", "symptom", "cd40", "cd80"]],
            patients["cd420"],
            patients["treat"],
            (700,),
        ),
        "Pennsylvania bonus, weeks saved": with_learned_scores(
            claimants.loc[:, "female":], -claimants["inuidur1"], claimants["tg"] > 0, (4500,)
        ),
    }
