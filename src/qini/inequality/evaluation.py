"""From a survey's records to a report on inequality."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from qini.core.errors import InputError, within_floats
from qini.core.progress import announce
from qini.data.options import check_epsilon, check_finite, check_share
from qini.data.records import Records
from qini.data.sample import MISSING, ZERO_WEIGHT
from qini.data.tables import listed, open_roles
from qini.inequality.contrasts import MOST_COMPARED, Contestant, contrast
from qini.inequality.decomposition import GroupSplit, split_source
from qini.inequality.domain import Domain, Wanted
from qini.inequality.report import Report, Settings, Summary
from qini.inequality.summary import summarize
from qini.inequality.survey import Survey


@within_floats
def evaluate(
    data: Any,
    *,
    value: str | Iterable[str],
    weight: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    by: str | None = None,
    sources: str | Iterable[str] = (),
    rank_by: str | None = None,
    category: str | None = None,
    alpha: float = 2,
    epsilon: float = 0.5,
    top: float | Iterable[float] = (0.1, 0.01),
    drop_missing: bool = False,
) -> Report:
    """The Gini and its relatives, each with an interval under the sampling design.

    Args:
        data: A data frame, a dict of columns, a file's path, or a DuckDB, Polars or Spark lazy frame.
        value: The column of incomes, or several columns to compare.
        weight: The column of sampling weights. Their scale does not matter.
        strata: The column of the strata within which units were sampled.
        cluster: The column of the units that were sampled whole, such as households.
        by: A column of groups: each is measured, they are compared, and inequality is split by them.
        sources: Columns that add up to `value`, by which to split its Gini. Any rest is a source too.
        rank_by: A column by which to rank people for the concentration index of `value`.
        category: A column of labels whose Shannon entropy is wanted.
        alpha: Of the generalized entropy.
        epsilon: Of the Atkinson index.
        top: The top fractions of people whose shares are wanted.
        drop_missing: Leave out rows with a missing value, and count them, rather than refuse.

    Raises:
        InputError: With the column or option at fault, the cause and the way out.
    """
    values, sources = listed("value", value), listed("sources", sources, fewest=0)
    if by is not None and len(values) > 1:
        raise InputError("by and several value columns each ask for a comparison. Ask for one at a time.")
    alpha, epsilon = check_finite("alpha", alpha), check_epsilon(epsilon)
    top = [check_share(fraction, "top") for fraction in (top if isinstance(top, Iterable) else [top])]
    roles = {
        "weight": weight,
        "strata": strata,
        "cluster": cluster,
        "by": by,
        "rank_by": rank_by,
        "category": category,
    }
    names = {role: None if name is None else str(name) for role, name in roles.items()}
    settings = Settings(str(values[0]), **names, alpha=alpha, epsilon=epsilon)
    columns = {"value": values, "source": sources, **roles}
    with open_roles(data, columns) as source:
        if not isinstance(source, dict):
            from qini.inequality.in_engine import EngineSurvey, take_census  # Narwhals is slow to import
        records = Records.of(
            source if isinstance(source, dict) else take_census(source), drop_missing=drop_missing
        )
        survey, measure = Survey.of(records, values, sources), partial(_report, settings, top, records)
        if isinstance(source, dict):
            return measure(survey)
        in_engine = EngineSurvey(source, records, survey)
        report = in_engine.settle(measure)
        return replace(report, binned=in_engine.binned(report))


def _report(settings: Settings, top: list[float], records: Records, survey: Survey) -> Report:
    design, are_several, rank_by = survey.design, len(survey.columns) > 1, (survey.ranked or survey).rank_by
    summarizer = _Summarizer(Wanted(settings.alpha, settings.epsilon, top, rank_by, survey.category))
    announce("Measuring")
    whole, columns = survey.domain(settings.value), {}
    for name, own in survey.columns.items():
        domain = whole if name == settings.value else survey.domain(name)
        columns[name] = summarizer.summarize(domain, own.unit, name if are_several else None)
    groups = split = None
    if survey.group is not None:
        split = GroupSplit(whole, survey.group)
        groups = summarizer.summarize_groups(survey, settings.value, split)
    return Report(
        **vars(columns[settings.value]),
        rows_dropped=records.sample.left_out[MISSING],
        rows_of_weight_zero=records.sample.left_out[ZERO_WEIGHT],
        strata=len(design.sizes),
        sampling_units=int(design.sizes.sum()),
        settings=settings,
        groups=groups,
        columns=columns if are_several else None,
        comparisons=contrast(summarizer.contestants) if summarizer.contestants else None,
        decomposition=None if split is None else split.splits(settings.alpha),
        sources={name: split_source(whole, own) for name, own in survey.sources.items()} or None,
        binned={},
    )


class _Summarizer:
    """Summarizes domains, and keeps the influences of those that are to be compared."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self.contestants: dict[str, Contestant] = {}

    def summarize(self, domain: Domain, unit: float, compared_as: str | None) -> Summary:
        if compared_as is None:
            return summarize(domain, domain.measures(self._wanted), unit)
        self.contestants[compared_as] = kept = Contestant(domain, dict(domain.measures(self._wanted)))
        return summarize(domain, kept.measures.items(), unit)

    def summarize_groups(self, survey: Survey, name: str, split: GroupSplit) -> dict[str, Summary]:
        labels, unit, summaries = survey.labels, survey.columns[name].unit, {}
        for place, (label, domain) in enumerate(zip(labels, survey.groups(name), strict=True)):
            announce(f"Measuring group {place + 1:,} of {len(labels):,}")
            summaries[label] = self.summarize(domain, unit, label if len(labels) <= MOST_COMPARED else None)
            split.add(place, domain, summaries[label].mean.times(1 / unit))
        return summaries
