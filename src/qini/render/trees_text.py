"""Segments, and what `fit` found, in plain words."""

from textwrap import wrap

from qini.core.intervals import ALPHA
from qini.render import decision_text, uplift_text
from qini.render.blocks import Blocks, aside, paragraph, printable, table
from qini.render.text import column_decimals, counted, number_among, percent, with_intervals
from qini.trees.fitting import FeatureUse, FitReport
from qini.trees.segments import Segments
from qini.uplift.assignment import Assignment
from qini.uplift.policy import Policy

_MOST_FEATURES = 15
_RULE_WIDTH = 48


def sections(result: Segments | FitReport) -> list[Blocks]:
    if isinstance(result, Segments):
        return [headline(result), segments(result), how_found(result)]
    if result.experiment.is_unsound:
        return uplift_text.sections(result)
    if is_spoiled(result):
        closing = uplift_text.closing(result)[-1:]
        return [decision_text.headline(result), uplift_text.experiment(result), features(result), closing]
    return [
        *decision_text.sections(result),
        uplift_text.experiment(result),
        uplift_text.models(result),
        validation(result),
        *sections(result.segments),
        features(result),
        uplift_text.definitions(result) + uplift_text.closing(result),
    ]


def is_spoiled(report: FitReport) -> bool:
    return any(own.gives_away_the_outcome or own.differs_between_arms for own in report.features)


def validation(report: FitReport) -> Blocks:
    return aside(
        f"Each person was scored by a forest that learned from {percent(report.folds // 2 / report.folds)} "
        "of the people, never that one. The final forest learned from all, so these figures lean low. "
        "They hold only if every feature was known before treatment."
    )


def headline(found: Segments) -> Blocks:
    if found.splits:
        return paragraph(f"{len(found.segments)} segments{' differ in uplift' * bool(found.significance)}.")
    return paragraph("No segment is shown to differ in uplift from the rest.")


def segments(found: Segments, width: int = _RULE_WIDTH) -> Blocks:
    """A rule longer than `width` runs on into further rows."""
    scale, sign, unit = (100, "%", ", points") if found.outcome_is_binary else (1, "", "")
    uplifts = [segment.uplift.times(scale) for segment in found.segments]
    rows, notes = [["Segment", "People", "Treated", "Control", f"Uplift{unit}"]], []
    cells = zip(found.segments, with_intervals(uplifts), column_decimals(uplifts), strict=True)
    for own, uplift, decimals in cells:
        arms = own.treated_mean, own.control_mean
        means = ["" if mean is None else number_among(mean * scale, decimals) + sign for mean in arms]
        first, *rest = wrap(printable(f"{own.number}. {own.rule}"), width, subsequent_indent="   ")
        rows += [[first, percent(own.share), *means, uplift], *([line, "", "", "", ""] for line in rest)]
        if own.uplift.reason is not None:
            notes += aside(f"The uplift of segment {own.number} is undefined: {own.uplift.reason}.")
    return table(rows, "<>>><") + notes


def how_found(found: Segments) -> Blocks:
    if not found.splits:
        return aside(f"The 95% interval is from all {found.rows:,} people.")
    if not found.rows_held_out:
        return aside("Segments were found and measured on the same people, so the gaps are overstated.")
    words = (
        f"The segments were found from {found.rows - found.rows_held_out:,} people. Uplifts and 95% "
        f"intervals are from the other {found.rows_held_out:,}."
    )
    if found.significance:
        words += f" Each split is significant at {percent(found.significance)}, allowing for the search."
    return aside(words)


def features(report: FitReport) -> Blocks:
    shown, rest = report.features[:_MOST_FEATURES], report.features[_MOST_FEATURES:]
    rows = [["Feature", "Use by the forest", "Read as"]]
    rows += [[own.name, f"{own.importance:.0%}", _read_as(own)] for own in shown]
    rows += [[f"{len(rest):,} more", f"{sum(own.importance for own in rest):.0%}", ""]] * bool(rest)
    (model,) = report.models.values()
    is_shown = model.p_value < ALPHA and model.qini["unscaled"].value > 0
    caution = aside("The forest is not shown to beat random, so its use of them may be chance.")
    return table(rows, "<><") + caution * (not is_shown)


def _read_as(feature: FeatureUse) -> str:
    ordered = "dates" if feature.is_date else "numbers"
    kind = ordered if feature.categories is None else f"{feature.categories} categories"
    if feature.rows_pooled:
        kind += f"; {counted(feature.rows_pooled, 'row')} of rare ones pooled"
    return kind + f"; {feature.rows_missing:,} missing" * bool(feature.rows_missing)


def scored(
    out: str,
    rows: int,
    assignment: Assignment | None,
    policy: Policy | None,
    unfamiliar: dict[str, dict[str, int]],
) -> list[str]:
    """What `qini score` says of the file it wrote."""
    lines = [f"Wrote the uplift of {rows:,} people to {out}."]
    if assignment is not None:
        treated = int(assignment.assigned.sum())
        lines.append(f"Treat {treated:,} of them ({percent(treated / rows)}).")
        if assignment.planned_share is not None:
            lines[-1] += f" In the experiment the same threshold took {percent(assignment.planned_share)}."
    elif policy is not None:
        way_out = policy.reason if policy.plan is None else "To mark its best plan, add --best-plan."
        lines.append(f"The experiment gives no action, so nobody is marked. {way_out}")
    for name, counts in unfamiliar.items():
        new, missing = counted(counts["new"], "row"), counted(counts["missing"], "row")
        if counts["new"]:
            lines.append(f"{name}: {new} of new or rare categories, scored as one kind.")
        if counts["missing"]:
            lines.append(f"{name}: missing in {missing}, but never in the experiment.")
    return lines
