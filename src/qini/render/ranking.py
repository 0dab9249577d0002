"""A ranking report in plain words."""

from functools import partial

from qini.ranking.report import Report
from qini.render.blocks import (
    Blocks,
    Chart,
    Document,
    Section,
    labelled,
    page_only,
    paragraphs,
    table_of_columns,
)
from qini.render.charts import MAX_SERIES, draw_curves, short
from qini.render.numbers import (
    binning,
    counted,
    lead_over_others,
    rounded,
    rows_left_out,
    too_few_units,
    with_interval,
    with_intervals,
)

_DEFINITION = paragraphs(
    "The normalized Gini is the area between the gains curve and the diagonal, over that of a perfect "
    "ranking: 0 for a random score, 1 for a perfect one. With two classes it is 2 AUC - 1."
)


def document(report: Report) -> Document:
    charts = _charts(report)
    best = report.best
    compared = [] if best is None else [_models(report), _leads(report, best), _pricing(report)]
    closing = paragraphs("Assumes scores made without these rows' outcomes.", f"qini {report.version}")
    sections = [
        Section("Ranking", _headline(report)),
        Section("The data", _sample(report)),
        Section("The models compared", *compared, charts=charts.values()),
        Section("Definitions and assumptions", page_only(_DEFINITION) + closing),
    ]
    return Document(sections, charts)


def _charts(report: Report) -> dict[str, Chart]:
    gains, roc, ordered = {}, {}, {}
    for name in report.ranked_models[:MAX_SERIES]:
        model, label = report.models[name], short(name)
        if model.gains_curve:
            gains[f"{label}: Gini {model.gini.value:.3f}"] = model.gains_curve
        if model.roc_curve:
            roc[f"{label}: AUC {model.auc.value:.3f}"] = model.roc_curve
        if model.ordered_gini and model.ordered_lorenz_curve:
            ordered[f"{label}: ordered Gini {model.ordered_gini.value:.3f}"] = model.ordered_lorenz_curve
    weight = report.settings.weight or report.settings.exposure
    cases = "rows" if weight is None else f"total {short(weight)}"
    kinds = {"gains": gains, "roc": roc, "ordered_lorenz": ordered}
    return {kind: partial(draw_curves, curves, cases=cases) for kind, curves in kinds.items() if curves}


def _verdict(report: Report, best: str) -> str:
    figure = f"a Gini of {with_interval(report.models[best].gini)}"
    if not report.comparisons:
        text = f"{best} has {figure}."
    elif report.backwards_rivals:
        text = f"No model is named best. As the scores stand, {best} has {figure}."
    elif report.best_is_clear:
        text = f"{best} ranks best, with {figure}, and its lead is more than noise."
    else:
        text = f"{best} ranks best here, with {figure}, but its lead could be noise."
    if report.best_may_be_random:
        text += " It is not shown to beat a random ranking."
    if report.backwards:
        names, is_one = " and ".join(report.backwards), len(report.backwards) == 1
        subject = "It" if report.backwards == [best] else names
        text += f" {subject} rank{'s' * is_one} backwards: high scores go with low outcomes."
    if report.backwards_rivals:
        text += f" If that is as meant, negate {'it' if is_one else 'them'} and compare again."
    return text


def _headline(report: Report) -> Blocks:
    if report.best is None:
        return paragraphs(f"The Gini is undefined: {next(iter(report.models.values())).gini.reason}.")
    sentences = [_verdict(report, report.best)]
    if report.has_too_few_units:
        what = "the outcome" if report.events is None else "the rarer class"
        sentences.append(too_few_units(report.settings.cluster, what))
    if report.nearly_perfect:
        names = " or ".join(report.nearly_perfect)
        sentences.append(f"Check that {names} was not made from the outcome: so exact an order is rare.")
    return paragraphs(*sentences)


def _sample(report: Report) -> Blocks:
    settings = report.settings
    text = f"{report.rows:,} rows"
    if settings.cluster is not None:
        text += f" in {report.sampling_units:,} clusters ({settings.cluster})"
    if settings.weight is not None:
        text += f", weighted by {settings.weight}"
    event = settings.outcome + (f" = {settings.positive}" if settings.positive is not None else "")
    if settings.exposure is not None:
        text += f". The outcome is {settings.outcome} for each unit of {settings.exposure}, weighted by it."
    elif report.events is None:
        text += f". The outcome ({settings.outcome}) is read as a number, not as yes or no."
    else:
        text += f". {counted(report.events, 'event')} ({event})."
    left_out = rows_left_out(report.rows_dropped, report.rows_of_weight_zero)
    return labelled("Sample", [f"{text} Intervals are 95%.", *left_out, *binning(report.binned, "the Gini")])


def _models(report: Report) -> Blocks:
    names = report.ranked_models
    models = [report.models[name] for name in names]
    columns = [["Model", *names], ["Gini (normalized)", *with_intervals([model.gini for model in models])]]
    if report.events is None:
        columns.append(["Gini (raw)", *with_intervals([model.raw_gini for model in models])])
    else:
        columns.append(["AUC", *with_intervals([model.auc for model in models])])
        columns.append(["KS", *(rounded(model.ks, 3) for model in models)])
    if ordered := [model.ordered_gini for model in models if model.ordered_gini]:
        columns.append([f"Ordered Gini against {report.settings.premium}", *with_intervals(ordered)])
    return table_of_columns(columns)


def _leads(report: Report, best: str) -> Blocks:
    if not report.comparisons or report.backwards_rivals:
        return []
    question = f"Is {best} the better ranking?"
    return lead_over_others(question, best, report.comparisons, "Gini")


def _pricing(report: Report) -> Blocks:
    if (premium := report.settings.premium) is None:
        return []
    finders = " and ".join(report.finding_mispricing)
    found = f"Its interval is above zero for {finders}." if finders else "No score is shown to do so."
    footing = f"on the same footing as {report.settings.outcome}: all amounts for each policy, or all rates"
    if (exposure := report.settings.exposure) is not None:
        footing = f"to be rates for each unit of {exposure}, not amounts for each policy"
    return paragraphs(
        f"The ordered Gini asks whether a score finds policies that {premium} misprices. {found} It needs "
        f"scores and {premium} {footing}."
    )
