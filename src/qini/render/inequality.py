"""Inequality in plain words: of records, of a grouped table, or of a distribution."""

from functools import partial

from qini.core.results import Estimate
from qini.inequality.report import Contrast, DistributionReport, GroupedReport, Report, Summary
from qini.render.blocks import (
    Blocks,
    Chart,
    Document,
    Section,
    asides,
    labelled,
    page_only,
    paragraphs,
    table,
    table_of_columns,
)
from qini.render.charts import MAX_SERIES, draw_curves, draw_dots, short
from qini.render.numbers import (
    binning,
    percent,
    probability,
    rounded,
    rows_left_out,
    shared_decimals,
    too_few_units,
    with_interval,
    with_intervals,
    without_intervals,
)

_MAX_PAIRS_LISTED = 15
_MAX_GROUPS_LISTED = 60
_MAX_GROUP_CURVES = 3  # More would lie on top of each other.
_MAX_GROUP_DOTS = 30
_OVERLAP = "Overlap is the rest of the Gini, from those in poorer groups having more than some in richer."
_DEFINITION = paragraphs(
    "The Lorenz curve shows the share of the total that the poorest hold. The Gini is twice the area between "
    "it and the line of equality: 0 if all are equal, near 1 if one has everything."
)


def document(report: Report) -> Document:
    charts = _charts(report)
    sections = [
        Section("Inequality", _headline(report)),
        Section("The Lorenz curve", page_only(_caption(report)), charts=[charts.get("lorenz")]),
        Section("The data", _sample(report)),
        Section(f"Measures of {report.settings.value}", _measures(report)),
        Section("Side by side", _side_by_side(report), _contrasts(report), charts=[charts.get("groups")]),
        Section("Within and between groups", _splits(report)),
        Section("By source", _sources(report)),
        _closing(report.version),
    ]
    return Document(sections, charts)


def grouped_document(report: GroupedReport) -> Document:
    gini, trapezoid = report.gini, report.trapezoid.value
    answer = f"The Gini is {'at least' if report.is_lower_bound else 'about'} {gini.value:.4f}"
    if gini.low is not None and gini.high is not None:
        answer += f", and lies between {gini.low:.4f} and {gini.high:.4f}"
    facts = paragraphs(
        f"From {report.rows} groups. The trapezoid value is {trapezoid:.4f}. "
        "It takes all in a group to be equal.",
        f"The {'bound' if report.is_lower_bound else 'estimate'} is {report.method}.",
        *report.notes,
    )
    if gini.high is not None:
        facts += paragraphs("The bounds assume that groups do not overlap and no income is negative.")
    label = f"As drawn, all equal within a group: Gini {trapezoid:.3f}"
    if gini.value > trapezoid:
        label += f"\nWith inequality within groups: about {gini.value:.3f}"
    return _one_curve(report, f"{answer}.", facts, label)


def distribution_document(report: DistributionReport) -> Document:
    return _one_curve(report, f"The Gini is {report.gini.value:.6f}.", [], f"Gini {report.gini.value:.3f}")


def _one_curve(
    report: GroupedReport | DistributionReport, answer: str, facts: Blocks, label: str
) -> Document:
    if report.gini.reason is not None:
        answer, facts = f"The Gini is undefined: {report.gini.reason}.", []
    chart = partial(draw_curves, {label: report.lorenz}) if report.lorenz else None
    sections = [
        Section("Inequality", paragraphs(answer)),
        Section("The Lorenz curve", facts, charts=[chart]),
        _closing(report.version),
    ]
    return Document(sections, {"lorenz": chart} if chart else {})


def _closing(version: str) -> Section:
    return Section("Definitions", page_only(_DEFINITION) + paragraphs(f"qini {version}"))


def _charts(report: Report) -> dict[str, Chart]:
    groups = list(report.ranked_groups.items())
    if report.columns:
        shown = list(report.columns.items())[:MAX_SERIES]
    else:
        whole = "All" if report.groups else report.settings.value
        shown = [(whole, report), *([groups[0], groups[-1]] if len(groups) > _MAX_GROUP_CURVES else groups)]
    curves = {
        f"{short(name)}: Gini {summary.gini.value:.3f}": summary.lorenz_curve
        for name, summary in shown
        if summary.lorenz_curve
    }
    charts: dict[str, Chart] = {"lorenz": partial(draw_curves, curves)} if curves else {}
    if groups:
        rows = [(short(name), group.gini) for name, group in groups]
        mark = None if report.gini.reason else (report.gini.value, f"All: Gini {report.gini.value:.3f}")
        charts["groups"] = partial(
            draw_dots, rows, measure="Gini", mark=mark, max_rows=_MAX_GROUP_DOTS, noun="groups"
        )
    return charts


def _caption(report: Report) -> Blocks:
    if len(report.columns or ()) > MAX_SERIES:
        return asides(f"The picture shows the first {MAX_SERIES} curves.")
    if len(report.ranked_groups) > _MAX_GROUP_CURVES:
        return asides("The picture shows the whole, and the groups of highest and lowest Gini.")
    return []


def _headline(report: Report) -> Blocks:
    name = report.settings.value
    if report.gini.reason is not None:
        return paragraphs(f"The Gini of {name} is undefined: {report.gini.reason}.")
    decimals = min(4, max(3, shared_decimals([report.gini])))
    sentences = [f"The Gini of {name} is {with_interval(report.gini, decimals)}."]
    if report.has_too_few_units:
        sentences.append(too_few_units(report.settings.cluster, "the weight or the total"))
    if report.total_may_be_zero:
        sentences.append("It could be anything: with its negative values, the total may be zero.")
    if report.corrected_gini and report.corrected_gini["sample"].reason is None:
        by_size = rounded(report.corrected_gini["sample"], decimals)
        jackknife = rounded(report.corrected_gini["jackknife"], decimals)
        sentences.append(
            f"Corrected for the small sample it is {by_size} by n/(n-1), or {jackknife} by the jackknife."
        )
    return paragraphs(*sentences)


def _sample(report: Report) -> Blocks:
    settings = report.settings
    facts = [f"{report.rows:,} rows"]
    if settings.cluster is not None:
        facts.append(f"{report.sampling_units:,} clusters ({settings.cluster})")
    if settings.strata is not None:
        facts.append(f"{report.strata:,} strata ({settings.strata})")
    weighted = "" if settings.weight is None else f", weighted by {settings.weight}"
    sentences = [f"{' in '.join(facts)}{weighted}. Intervals are 95%."]
    for name, summary in (report.columns or {settings.value: report}).items():
        kinds = {"negative": summary.negative_values, "zero": summary.zero_values}
        if counts := [f"{count:,} {kind}" for kind, count in kinds.items() if count]:
            sentences.append(f"Values of {name}: {' and '.join(counts)}, kept as they are.")
    sentences += rows_left_out(report.rows_dropped, report.rows_of_weight_zero)
    moved = "a Gini or concentration" if report.sources or report.concentration_index else "the Gini"
    return labelled("Sample", sentences + binning(report.binned, moved))


def _names(report: Report) -> dict[str, str]:
    settings = report.settings
    return {
        "mean": "Mean",
        "gini": "Gini",
        "theil": "Theil",
        "mean_log_deviation": "Mean log deviation",
        "generalized_entropy": f"Generalized entropy ({settings.alpha:g})",
        "atkinson": f"Atkinson ({settings.epsilon:g})",
        "hoover": "Hoover",
        "palma": "Palma",
        "s80_s20": "S80/S20",
        "concentration_index": f"Concentration by {settings.rank_by}",
        "entropy": f"Entropy of {settings.category}",
        "normalized_entropy": "The same, normalized",
    }


def _measures(report: Report) -> Blocks:
    estimates = {label: found for name, label in _names(report).items() if (found := getattr(report, name))}
    for top, share in report.top_shares.items():
        estimates[f"Share of the top {percent(float(top))}"] = share
    estimates["Share of the bottom 50%"] = report.lorenz["0.5"]
    rows = [[label, _alone(estimate)] for label, estimate in estimates.items()]
    blocks = table(rows, "<<", "  ", has_header=False)
    if report.zeros_saturate_atkinson:
        blocks += asides("Atkinson is 1 because some values are zero. An epsilon below 1 would say more.")
    return blocks


def _alone(estimate: Estimate) -> str:
    return with_interval(estimate) if estimate.reason is None else f"undefined: {estimate.reason}"


def _side_by_side(report: Report) -> Blocks:
    summaries: dict[str, Summary] = report.groups or report.columns or {}
    if not summaries:
        return []
    shown = dict(list(summaries.items())[:_MAX_GROUPS_LISTED])
    columns = [
        [report.settings.by or "Column", *shown],
        ["Rows", *(f"{summary.rows:,}" for summary in shown.values())],
    ]
    for name in ("gini", "theil", "s80_s20"):
        cells = with_intervals([getattr(summary, name) for summary in shown.values()])
        columns.append([_names(report)[name], *cells])
    columns.append(["Mean", *without_intervals([summary.mean for summary in shown.values()])])
    blocks = table_of_columns(columns, "<><<<>")
    if rest := len(summaries) - len(shown):
        blocks += paragraphs(f"{rest:,} more groups are not listed. So many are not compared in pairs.")
    return blocks


def _contrasts(report: Report) -> Blocks:
    pairs = sorted(report.comparisons or [], key=lambda pair: pair.p_value)
    differing = [pair for pair in pairs if pair.is_significant]
    shown = pairs if len(pairs) <= _MAX_PAIRS_LISTED else differing[:_MAX_PAIRS_LISTED]
    blocks: Blocks = []
    if shown:
        columns = [
            ["Pair", *(f"{pair.a} less {pair.b}" for pair in shown)],
            ["Difference in Gini", *with_intervals([pair.difference for pair in shown])],
            ["Do they differ?", *map(_do_they_differ, shown)],
            ["Lorenz curves", *map(_dominance, shown)],
        ]
        blocks += table_of_columns(columns)
    if len(pairs) > 1:
        count = f"{len(differing):,} of {len(pairs):,}"
        text = f"{count} pairs are shown to differ in Gini, allowing for their number."
        if len(shown) < len(differing):
            text += f" The clearest {len(shown)} are listed."
        elif 0 < len(shown) < len(pairs):
            text += " The others are not listed."
        blocks += paragraphs(text)
    return blocks


def _do_they_differ(pair: Contrast) -> str:
    if pair.difference.low is None:
        return "too little to go on"
    return f"{'yes' if pair.is_significant else 'cannot tell'} ({probability(pair.p_value)})"


def _dominance(pair: Contrast) -> str:
    if pair.more_equal is None:
        return "they cross" if pair.dominance == "cross" else "cannot tell"
    caveat = " (outside the top and bottom 1%)" if pair.crosses_in_the_tails else ""
    return f"{pair.more_equal} is more equal{caveat}"


def _splits(report: Report) -> Blocks:
    if not report.decomposition:
        return []
    parts = report.decomposition.values()
    columns = [
        [f"Split by {report.settings.by}", *(_names(report)[name] for name in report.decomposition)],
        ["Within groups", *with_intervals([split.within for split in parts])],
        ["Between groups", *with_intervals([split.between for split in parts])],
        ["Overlap", *(with_interval(split.overlap) if split.overlap else "" for split in parts)],
    ]
    return table_of_columns(columns) + asides(_OVERLAP)


def _sources(report: Report) -> Blocks:
    if not report.sources:
        return []
    parts = report.sources.values()
    columns = [
        ["Source", *report.sources],
        ["Share", *(rounded(source.share, 3) for source in parts)],
        ["Concentration", *(rounded(source.concentration, 3) for source in parts)],
        ["Adds to the Gini", *with_intervals([source.contribution for source in parts])],
        ["1% more moves it by", *(rounded(source.marginal_effect.times(0.01), 5) for source in parts)],
    ]
    return table_of_columns(columns, "<>><>")
