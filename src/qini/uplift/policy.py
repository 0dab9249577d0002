"""The part of a decision that is needed to apply it, from a report or model of any format."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from qini.core.errors import InputError
from qini.uplift.report import Action, Verdict
from qini.uplift.shift import percentiles_from_inner

SCORE = "uplift"  # This is what the policy of a fitted model calls that model's score.


@dataclass(frozen=True)
class CutOff:
    """Treat those above `threshold` by `model`, and a fraction of those at it. Fields are a `Plan`'s.

    Without a model, `share` is 1 for everyone or 0 for nobody.
    """

    model: str | None
    share: float
    threshold: float | None
    treated_at_threshold: float | None

    @classmethod
    def of(cls, plan: Mapping[str, Any] | None) -> "CutOff | None":
        if plan is None or plan["share"] is None:
            return None
        return cls(*(plan[field.name] for field in fields(cls)))


EVERYONE, NOBODY = CutOff(None, 1.0, None, None), CutOff(None, 0.0, None, None)


@dataclass(frozen=True)
class Policy:
    action: Action | None
    verdict: Verdict
    reason: str
    plan: CutOff | None
    proven_plan: CutOff | None
    # These are the experiment's, for the scores that the plans use.
    score_percentiles: dict[str, list[float]]

    @classmethod
    def of(cls, decision: Mapping[str, Any], percentiles: Mapping[str, list[float]]) -> "Policy":
        """Read a decision as it stands in a report's JSON."""
        plan, proven = CutOff.of(decision), CutOff.of(decision["proven_plan"])
        models = [cutoff.model for cutoff in (plan, proven) if cutoff is not None]
        used = {name: marks for name, marks in percentiles.items() if name in models}
        return cls(decision["action"], decision["verdict"], decision["reason"], plan, proven, used)

    @classmethod
    def of_report(cls, report: Mapping[str, Any]) -> "Policy":
        decision, models = report["decision"], report["models"]
        if report["format"] > 1:
            return cls.of(decision, {name: model["score_percentiles"] for name, model in models.items()})
        percentiles = {name: _percentiles_of_format_1(model) for name, model in models.items()}
        return cls.of(from_format_1(decision, report["terms"]["share"]), percentiles)

    def of_own_score(self) -> "Policy":
        """Rename the one score to `SCORE`, as a fitted model needs no name of the user's."""
        plan, proven = (
            replace(cutoff, model=SCORE) if cutoff and cutoff.model else cutoff
            for cutoff in (self.plan, self.proven_plan)
        )
        percentiles = dict(zip([SCORE], self.score_percentiles.values(), strict=False))
        return replace(self, plan=plan, proven_plan=proven, score_percentiles=percentiles)

    def cut_off(self, *, best_plan: bool, proven_only: bool) -> CutOff:
        return which_plan(vars(self), best_plan=best_plan, proven_only=proven_only) or NOBODY


def which_plan(decision: Mapping[str, Any], *, best_plan: bool, proven_only: bool) -> Any:
    """Return the plan to follow, for one treatment or for offers. None means nobody."""
    if best_plan and proven_only:
        raise InputError("Ask for best_plan or for proven_only, not both.")
    if decision["plan"] is None and decision["action"] is None:
        raise InputError(f"The experiment gives no action, so there is no list. {decision['reason']}")
    if best_plan and decision["plan"] is not None:
        return decision["plan"]
    if decision["action"] is None:
        raise InputError(
            "This decision was stored with no action, as its verdict is undecided. Evaluate the experiment "
            "again, or ask for best_plan=True (--best-plan)."
        )
    if not proven_only:
        return {"everyone": EVERYONE, "nobody": None}.get(decision["action"], decision["plan"])
    if decision["proven_plan"] is None and decision["verdict"] != "nobody":
        raise InputError(
            "No plan that was tried is proven. To follow the best bet, leave out proven_only (--proven-only)."
        )
    return decision["proven_plan"]


def from_format_1(decision: Mapping[str, Any], share_asked_for: float | None) -> dict[str, Any]:
    """Convert a decision that has no action. Its verdict served as one, so it still picks those people."""
    verdict, has_plan = decision["verdict"], decision["threshold"] is not None or decision["share"] == 1
    action = "target" if verdict == "everyone" and share_asked_for is not None else verdict
    action = None if action == "undecided" or (action == "target" and not has_plan) else action
    return {
        **decision,
        "action": action,
        "share": decision["share"] if has_plan else None,
        "proven_plan": {"everyone": vars(EVERYONE), "target": decision}.get(action or ""),
    }


def _percentiles_of_format_1(model: Mapping[str, Any]) -> list[float]:
    """Approximate them from what that format stored: its bands' mean scores and the thresholds tried."""
    thresholds = [plan["threshold"] for plan in model["plans"] if plan["threshold"] is not None]
    return percentiles_from_inner([band["mean_score"] for band in model["bands"]] + thresholds)
