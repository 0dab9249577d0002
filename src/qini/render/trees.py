"""Segments, and what `fit` found, in plain words."""

from functools import partial
from textwrap import wrap
from typing import TYPE_CHECKING

from qini.render import decision, uplift
from qini.render.blocks import Blocks, Document, Section, asides, page_only, paragraphs, printable, table
from qini.render.charts import ZERO, draw_dots
from qini.render.numbers import column_decimals, counted, number_among, percent, with_intervals
from qini.trees.fitting import FeatureUse, FitReport
from qini.trees.segments import Segments
from qini.uplift.assignment import Assignment
from qini.uplift.policy import Policy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_FEATURES = 15
_MAX_SEGMENTS_DRAWN = 16
_RULE_WIDTH = 48


def segments_document(found: Segments) -> Document:
    chart = partial(_draw_segments, found, 0)
    sections = [
        Section("Segments", _headline(found)),
        Section("Uplift by segment", _segments(found), _how_found(found), charts=[chart]),
    ]
    return Document(sections, {"segments": chart})


def fit_document(report: FitReport) -> Document:
    if report.experiment.is_unsound:
        return uplift.document(report)
    answer = decision.section(report, has_model_file=True)
    version = paragraphs(f"qini {report.version}")
    if any(feature.gives_away_the_outcome or feature.differs_between_arms for feature in report.features):
        facts = Section("The experiment", uplift.experiment(report), _features(report), version)
        return Document([answer, facts])
    found, drawn = report.segments, uplift.charts(report)
    chart = partial(_draw_segments, found, report.terms.break_even)
    diagnostics = uplift.diagnostics(report, drawn["bands"])
    definitions = uplift.coefficients(report) + page_only(uplift.RATE_DEFINITIONS) + uplift.ASSUMPTIONS
    sections = [
        answer,
        *uplift.profits(report, drawn.get("profit")),
        uplift.trust(report),
        Section(uplift.MODELS_TITLE, uplift.models(report), _validation(report), charts=[drawn["qini"]]),
        Section("Segments", _headline(found), _segments(found), _how_found(found), charts=[chart]),
        Section("Features", _features(report)),
        *(Section(shown.title, page_only(shown.blocks), charts=shown.charts) for shown in diagnostics),
        Section(uplift.DEFINITIONS_TITLE, definitions + version),
    ]
    # The segments come second, because `--plot` writes the first two pictures.
    main, *others = drawn.items()
    return Document(sections, dict([main, ("segments", chart), *others]))


def _validation(report: FitReport) -> Blocks:
    return asides(
        f"Each person was scored by a forest that learned from {percent(report.folds // 2 / report.folds)} "
        "of the people, never that one. The final forest learned from all, so these figures lean low. "
        "They hold only if every feature was known before treatment."
    )


def _headline(found: Segments) -> Blocks:
    if found.splits:
        return paragraphs(f"{len(found.segments)} segments{' differ in uplift' * bool(found.significance)}.")
    return paragraphs("No segment is shown to differ in uplift from the rest.")


def _segments(found: Segments) -> Blocks:
    scale, sign, unit = (100, "%", ", points") if found.outcome_is_binary else (1, "", "")
    uplifts = [segment.uplift.times(scale) for segment in found.segments]
    rows, notes = [["Segment", "People", "Treated", "Control", f"Uplift{unit}"]], []
    cells = zip(found.segments, with_intervals(uplifts), column_decimals(uplifts), strict=True)
    for segment, cell, decimals in cells:
        arms = segment.treated_mean, segment.control_mean
        means = ["" if mean is None else number_among(mean * scale, decimals) + sign for mean in arms]
        rows.append([f"{segment.number}. {segment.rule}", percent(segment.share), *means, cell])
        if segment.uplift.reason is not None:
            notes.append(f"The uplift of segment {segment.number} is undefined: {segment.uplift.reason}.")
    return table(rows, "<>>><", wrap_at=_RULE_WIDTH) + asides(*notes)


def _draw_segments(found: Segments, break_even: float, ax: "Axes") -> None:
    scale, measure = (100, "Uplift in points") if found.outcome_is_binary else (1, "Uplift")
    rows = []
    for segment in found.segments:
        estimate = segment.uplift.times(scale)
        lines = wrap(printable(f"{segment.number}. {segment.rule}"), 30, max_lines=4, placeholder=" …")
        undefined = "" if estimate.reason is None else "; uplift undefined"
        rows.append(("\n".join([*lines, f"{percent(segment.share)} of people{undefined}"]), estimate))
    ax.axvline(0, **ZERO)
    mark = (break_even * scale, "Break-even") if break_even else None
    draw_dots(rows, ax, measure=measure, mark=mark, max_rows=_MAX_SEGMENTS_DRAWN, noun="segments")


def _how_found(found: Segments) -> Blocks:
    if not found.splits:
        return asides(f"The 95% interval is from all {found.rows:,} people.")
    if not found.rows_held_out:
        return asides("Segments were found and measured on the same people, so the gaps are overstated.")
    words = (
        f"The segments were found from {found.rows - found.rows_held_out:,} people. Uplifts and 95% "
        f"intervals are from the other {found.rows_held_out:,}."
    )
    if found.significance:
        words += f" Each split is significant at {percent(found.significance)}, allowing for the search."
    return asides(words)


def _features(report: FitReport) -> Blocks:
    shown, rest = report.features[:_MAX_FEATURES], report.features[_MAX_FEATURES:]
    rows = [["Feature", "Use by the forest", "Read as"]]
    rows += [[feature.name, f"{feature.importance:.0%}", _read_as(feature)] for feature in shown]
    if rest:
        rows.append([f"{len(rest):,} more", f"{sum(feature.importance for feature in rest):.0%}", ""])
    blocks = table(rows, "<><")
    if report.models[report.leading_model].against_random != "better":
        blocks += asides("The forest is not shown to beat random, so its use of them may be chance.")
    return blocks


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
    """Return what `qini score` says of the file it wrote."""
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
