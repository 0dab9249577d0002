"""A ranking report in plain words."""

from qini.ranking.report import Report
from qini.render.blocks import Blocks, labelled, paragraph, paragraphs, table_of_columns
from qini.render.text import (
    binning,
    counted,
    lead_over_others,
    rounded,
    rows_left_out,
    too_few_units,
    with_interval,
    with_intervals,
)

_NEARLY_PERFECT = 0.999


def sections(report: Report) -> list[Blocks]:
    closing = paragraphs("Assumes scores made without these rows' outcomes.", f"qini {report.version}")
    if report.best is None:
        reason = next(iter(report.models.values())).gini.reason
        return [paragraph(f"The Gini is undefined: {reason}."), _sample(report), closing]
    question = f"Is {report.best} the better ranking?"
    has_contest = report.comparisons and not report.backwards_rivals
    gaps = lead_over_others(question, report.best, report.comparisons, "Gini") if has_contest else []
    return [_headline(report, report.best), _sample(report), _models(report), gaps, _pricing(report), closing]


def _verdict(report: Report, best: str) -> str:
    gini = report.models[best].gini
    figure = f"a Gini of {with_interval(gini)}"
    if not report.comparisons:
        text = f"{best} has {figure}."
    elif report.backwards_rivals:
        text = f"No model is named best. As the scores stand, {best} has {figure}."
    elif report.best_is_clear:
        text = f"{best} ranks best, with {figure}, and its lead is more than noise."
    else:
        text = f"{best} ranks best here, with {figure}, but its lead could be noise."
    if best not in report.backwards and gini.low is not None and gini.low <= 0:
        text += " It is not shown to beat a random ranking."
    if report.backwards:
        names, is_one = " and ".join(report.backwards), len(report.backwards) == 1
        subject = "It" if report.backwards == [best] else names
        text += f" {subject} rank{'s' * is_one} backwards: high scores go with low outcomes."
    if report.backwards_rivals:
        text += f" If that is as meant, negate {'it' if is_one else 'them'} and compare again."
    return text


def _headline(report: Report, best: str) -> Blocks:
    perfect = [name for name, model in report.models.items() if abs(model.gini.value) > _NEARLY_PERFECT]
    doubt = f"Check that {' or '.join(perfect)} was not made from the outcome: so exact an order is rare."
    what = "the outcome" if report.events is None else "the rarer class"
    few = too_few_units(report.effective_units, report.settings.cluster is not None, what)
    return paragraphs(_verdict(report, best), *few, *[doubt] * bool(perfect))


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
    names = sorted(report.models, key=lambda name: -report.models[name].gini.value)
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


def _pricing(report: Report) -> Blocks:
    if (premium := report.settings.premium) is None:
        return []
    ordered = {name: model.ordered_gini for name, model in report.models.items() if model.ordered_gini}
    finders = " and ".join(name for name, gini in ordered.items() if (gini.low or 0) > 0)
    found = f"Its interval is above zero for {finders}." if finders else "No score is shown to do so."
    footing = f"on the same footing as {report.settings.outcome}: all amounts for each policy, or all rates"
    if (exposure := report.settings.exposure) is not None:
        footing = f"to be rates for each unit of {exposure}, not amounts for each policy"
    return paragraph(
        f"The ordered Gini asks whether a score finds policies that {premium} misprices. {found} It needs "
        f"scores and {premium} {footing}."
    )
