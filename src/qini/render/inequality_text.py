"""An inequality report in plain words."""

from qini.core.intervals import ALPHA
from qini.core.results import Estimate
from qini.inequality.report import Contrast, DistributionReport, GroupedReport, Report, Summary
from qini.render.blocks import Blocks, aside, labelled, paragraph, paragraphs, table, table_of_columns
from qini.render.text import (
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

_MOST_PAIRS_SHOWN = 15
_MOST_GROUPS_SHOWN = 60
_OVERLAP = "Overlap is the rest of the Gini, from those in poorer groups having more than some in richer."


def sections(report: Report | GroupedReport | DistributionReport) -> list[Blocks]:
    if isinstance(report, Report):
        parts = [headline, sample, measures, side_by_side, contrasts, splits, sources]
        body = [part(report) for part in parts]
    elif report.gini.reason is not None:
        body = [paragraph(f"The Gini is undefined: {report.gini.reason}.")]
    elif isinstance(report, GroupedReport):
        body = _grouped(report)
    else:
        body = [paragraph(f"The Gini is {report.gini.value:.6f}.")]
    return [*body, paragraph(f"qini {report.version}")]


def _grouped(report: GroupedReport) -> list[Blocks]:
    gini = report.gini
    is_lower_bound = gini.high is None and gini.low == gini.value
    answer = f"The Gini is {'at least' if is_lower_bound else 'about'} {gini.value:.4f}"
    if gini.low is not None and gini.high is not None:
        answer += f", and lies between {gini.low:.4f} and {gini.high:.4f}"
    facts = [f"The {'bound' if is_lower_bound else 'estimate'} is {report.method}.", *report.notes]
    if gini.high is not None:
        facts.append("The bounds assume that groups do not overlap and no income is negative.")
    trapezoid = f"The trapezoid value is {report.trapezoid.value:.4f}. It takes all in a group to be equal."
    return [paragraph(f"{answer}."), paragraphs(f"From {report.rows} groups. {trapezoid}", *facts)]


def headline(report: Report) -> Blocks:
    name = report.settings.value
    if report.gini.reason is not None:
        return paragraph(f"The Gini of {name} is undefined: {report.gini.reason}.")
    decimals = min(4, max(3, shared_decimals([report.gini])))
    lines = paragraph(f"The Gini of {name} is {with_interval(report.gini, decimals)}.")
    lines += paragraphs(
        *too_few_units(report.effective_units, report.settings.cluster is not None, "the weight or the total")
    )
    if report.negative_values and report.mean.low is not None and report.mean.low <= 0:
        lines += paragraph("It could be anything: with its negative values, the total may be zero.")
    if report.corrected_gini and report.corrected_gini["sample"].reason is None:
        by_size = rounded(report.corrected_gini["sample"], decimals)
        jackknife = rounded(report.corrected_gini["jackknife"], decimals)
        lines += paragraph(
            f"Corrected for the small sample it is {by_size} by n/(n-1), or {jackknife} by the jackknife."
        )
    return lines


def sample(report: Report) -> Blocks:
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


def measures(report: Report) -> Blocks:
    estimates = {label: own for name, label in _names(report).items() if (own := getattr(report, name))}
    for top, share in report.top_shares.items():
        estimates[f"Share of the top {percent(float(top))}"] = share
    estimates["Share of the bottom 50%"] = report.lorenz["0.5"]
    rows = [[label, _alone(estimate)] for label, estimate in estimates.items()]
    lines = table(rows, "<<", "  ", has_header=False)
    if report.atkinson.value == 1 and report.zero_values and report.settings.epsilon >= 1:
        lines += aside("Atkinson is 1 because some values are zero. An epsilon below 1 would say more.")
    return lines


def _alone(estimate: Estimate) -> str:
    return with_interval(estimate) if estimate.reason is None else f"undefined: {estimate.reason}"


def side_by_side(report: Report) -> Blocks:
    summaries: dict[str, Summary] = report.groups or report.columns or {}
    if not summaries:
        return []
    shown = dict(list(summaries.items())[:_MOST_GROUPS_SHOWN])
    columns = [
        [report.settings.by or "Column", *shown],
        ["Rows", *(f"{own.rows:,}" for own in shown.values())],
    ]
    for name in ("gini", "theil", "s80_s20"):
        cells = with_intervals([getattr(own, name) for own in shown.values()])
        columns.append([_names(report)[name], *cells])
    columns.append(["Mean", *without_intervals([own.mean for own in shown.values()])])
    rest = len(summaries) - len(shown)
    more = paragraph(f"{rest:,} more groups are not listed. So many are not compared in pairs.") * (rest > 0)
    return table_of_columns(columns, "<><<<>") + more


def contrasts(report: Report) -> Blocks:
    if not report.comparisons:
        return []
    pairs = sorted(report.comparisons, key=lambda pair: pair.p_value)
    shown = pairs if len(pairs) <= _MOST_PAIRS_SHOWN else [pair for pair in pairs if pair.p_value < ALPHA]
    shown = shown[:_MOST_PAIRS_SHOWN]
    lines: Blocks = []
    if shown:
        rows = [["Pair", "Difference in Gini", "Do they differ?", "Lorenz curves"]]
        for pair, gap in zip(shown, with_intervals([pair.difference for pair in shown]), strict=True):
            answer = f"{'yes' if pair.p_value < ALPHA else 'cannot tell'} ({probability(pair.p_value)})"
            answer = "too little to go on" if pair.difference.low is None else answer
            rows.append([f"{pair.a} less {pair.b}", gap, answer, _order(pair)])
        lines = table(rows, "<<<<")
    if len(pairs) > 1:
        differing = sum(pair.p_value < ALPHA for pair in pairs)
        count = f"{differing:,} of {len(pairs):,}"
        text = f"{count} pairs are shown to differ in Gini, allowing for their number."
        if len(shown) < differing:
            text += f" The clearest {len(shown)} are listed."
        elif 0 < len(shown) < len(pairs):
            text += " The others are not listed."
        lines += paragraph(text)
    return lines


def _order(pair: Contrast) -> str:
    more_equal = {"a": f"{pair.a} is more equal", "b": f"{pair.b} is more equal"}
    if pair.dominance == "neither":
        return "cannot tell"
    crossing = " (outside the top and bottom 1%)" * (pair.dominance_in_sample == "cross")
    return more_equal[pair.dominance] + crossing if pair.dominance in more_equal else "they cross"


def splits(report: Report) -> Blocks:
    if not report.decomposition:
        return []
    parts = report.decomposition.values()
    columns = [
        [f"Split by {report.settings.by}", *(_names(report)[name] for name in report.decomposition)],
        ["Within groups", *with_intervals([split.within for split in parts])],
        ["Between groups", *with_intervals([split.between for split in parts])],
        ["Overlap", *(with_interval(split.overlap) if split.overlap else "" for split in parts)],
    ]
    return table_of_columns(columns) + aside(_OVERLAP)


def sources(report: Report) -> Blocks:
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
