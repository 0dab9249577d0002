"""From a survey's records to a report on inequality."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Vector
from qini.core.curves import binning_error
from qini.core.errors import InputError
from qini.core.moments import Moments, Statistics
from qini.core.progress import announce
from qini.core.ranked import Ranked, Ranking
from qini.core.results import Binned, Estimate
from qini.core.tally import Rows
from qini.data.backend import Backend
from qini.data.options import check_epsilon, check_finite, check_share
from qini.data.sample import MISSING, ZERO_WEIGHT, Sample
from qini.data.tables import listed, load
from qini.inequality.contrasts import MAX_COMPARED, Compared, contrasts, paired
from qini.inequality.decomposition import GroupSplit, SourceSplit
from qini.inequality.domain import Domain, DomainStatistics, Inference, Options, entropy_of_labels
from qini.inequality.report import Report, Settings, Source, Summary

MAX_GROUPS = 100_000
REST = "(the rest)"

# A tally is known by the column that it sums, and by what ranks it: a role, or None for the column itself.
TallyName = tuple[str, str | None]


# No range check can bound a ratio to the least income, or a high power. Such a figure comes out undefined.
@np.errstate(over="ignore", invalid="ignore")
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
    values, sources = listed("value", value), listed("sources", sources, minimum=0)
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

    with load(data, columns, keys=_keys) as (given, backend_of):
        survey = backend_of(Sample.checked(given, drop_missing=drop_missing))
        plan = _Plan.of(survey, list(map(str, values)), list(map(str, sources)), alpha, epsilon, top)
        tallies = dict(zip(plan.rankings, survey.tally(list(plan.rankings.values())), strict=True))
        estimates = _Estimates.of(plan, tallies)
        moments = survey.moments(estimates.statistics())
    return _report(settings, survey.sample, plan.options, estimates, moments)


def _with_rest(value: Vector, sources: list[Vector]) -> list[Vector]:
    return [*sources, value - sum(sources[1:], sources[0])] if sources else []


def _keys(numbers: Callable[[str], list[Vector]]) -> list[Vector]:
    return numbers("value") + _with_rest(numbers("value")[0], numbers("source")) + numbers("rank_by")


@dataclass(frozen=True)
class _Plan:
    """The tallies that a report needs."""

    rankings: dict[TallyName, Ranking[Any]]
    values: list[str]
    sources: list[str]
    groups: list[str]
    options: Options

    @classmethod
    def of(
        cls,
        survey: Backend[Vector],
        values: list[str],
        sources: list[str],
        alpha: float,
        epsilon: float,
        top: list[float],
    ) -> "_Plan":
        survey.check_clusters()
        sample, labels, codes = survey.sample, {"by": list[str](), "category": list[str]()}, {}
        amounts = [survey.amounts(column) for column in sample.all("value")]
        for role in labels:
            for column in sample.all(role):
                labels[role], of_entries = column.categories()
                if role == "by" and len(labels[role]) > MAX_GROUPS:
                    raise InputError(
                        f"{column.name} has {len(labels[role]):,} groups. Merge them into at most "
                        f"{MAX_GROUPS:,}."
                    )
                codes[role] = survey.labelled(column, of_entries)
        by, rankings = codes.get("by"), dict[TallyName, Ranking[Vector]]()
        for name, amount in zip(values, amounts, strict=True):
            rows = Rows({"y": amount}, survey.weight)
            rankings[name, None] = Ranking(rows, None, by)
            for column in sample.all("rank_by"):
                rankings[name, "rank_by"] = Ranking(rows, survey.vector(column, column.numbers().values), by)
            if "category" in codes:
                rankings[name, "category"] = Ranking(rows, codes["category"], by, is_label=True)
            if by is not None:
                rankings[name, "by"] = Ranking(rows, by, is_label=True)
        sources = [*sources, REST] if sources else []
        parts = _with_rest(amounts[0], [survey.amounts(column) for column in sample.all("source")])
        for name, part in zip(sources, parts, strict=True):
            rows = Rows({"y": part}, survey.weight)
            rankings[name, "source"], rankings[name, "value"] = Ranking(rows, None), Ranking(rows, amounts[0])
        return cls(
            rankings, values, sources, labels["by"], Options(alpha, epsilon, top, len(labels["category"]))
        )


@dataclass(frozen=True)
class _Estimates:
    columns: dict[str, DomainStatistics]
    groups: dict[str, DomainStatistics]
    split: GroupSplit | None
    sources: dict[str, SourceSplit]
    by_rank: dict[str, Ranked]

    @classmethod
    def of(cls, plan: _Plan, tallies: dict[TallyName, Ranked]) -> "_Estimates":
        def measured(name: str, group: int | None = None) -> DomainStatistics:
            found = (tallies.get((name, key)) for key in (None, "rank_by", "category"))
            by_value, by_rank, by_label = (
                tally if tally is None or group is None else tally.domains[group] for tally in found
            )
            assert by_value is not None
            domain = Domain(by_value)
            return DomainStatistics(
                domain,
                domain.measures(plan.options),
                None if by_rank is None else domain.concentration(by_rank),
                None if by_label is None else entropy_of_labels(by_label),
            )

        announce("Measuring")
        columns, first = {name: measured(name) for name in plan.values}, plan.values[0]
        groups = {label: measured(first, place) for place, label in enumerate(plan.groups)}
        whole, split = columns[first].domain, None
        if groups:
            domains = [group.domain for group in groups.values()]
            split = GroupSplit(columns[first], domains, tallies[first, "by"], plan.options.alpha)
        sources = {}
        for name in plan.sources:
            alone = Domain(tallies[name, "source"])
            largest, of_whole = (np.abs(domain.lorenz.incomes[[0, -1]]).max() for domain in (alone, whole))
            if name != REST or largest > 1e-9 * of_whole:  # A smaller rest is rounding error.
                sources[name] = SourceSplit.of(whole, alone, tallies[name, "value"])
        by_rank = {name: tallies[name, "rank_by"] for name in plan.values if (name, "rank_by") in tallies}
        return cls(columns, groups, split, sources, by_rank)

    @property
    def compared(self) -> dict[str, DomainStatistics]:
        if len(self.columns) > 1:
            return self.columns
        return self.groups if len(self.groups) <= MAX_COMPARED else {}

    def statistics(self) -> Statistics:
        statistics = Statistics(paired=list(paired(list(self.compared.values()))))
        for domain in (*self.columns.values(), *self.groups.values()):
            domain.declare(statistics)
        statistics.alone += [] if self.split is None else [self.split.family.statistics]
        for source in self.sources.values():
            statistics.alone += [source.gini.statistics, source.effects.statistics]
            statistics.sizes.append(source.alone.sizes)
        return statistics


def _report(
    settings: Settings, sample: Sample, options: Options, estimates: _Estimates, moments: Moments
) -> Report:
    inferences = {}

    def summary(statistics: DomainStatistics) -> Summary:
        inferences[statistics.domain] = inference = Inference(statistics.domain, statistics.measures, moments)
        return inference.summary(statistics, options)

    columns, groups = {name: summary(statistics) for name, statistics in estimates.columns.items()}, {}
    for place, (label, statistics) in enumerate(estimates.groups.items(), start=1):
        announce(f"Measuring group {place:,} of {len(estimates.groups):,}")
        groups[label] = summary(statistics)
    whole = inferences[estimates.columns[settings.value].domain]
    compared = {name: Compared(side, inferences[side.domain]) for name, side in estimates.compared.items()}
    sources = {name: split.source(whole, moments) for name, split in estimates.sources.items()}
    means = [group.mean for group in groups.values()]

    binned: dict[str, Binned] = {}
    for name, found in _binning_errors(settings, estimates, columns, sources):
        binned[name] = max(found, binned.get(name, found), key=Binned.severity)
    return Report(
        **vars(columns[settings.value]),
        rows_dropped=sample.left_out[MISSING],
        rows_of_weight_zero=sample.left_out[ZERO_WEIGHT],
        strata=len(moments.design.sizes),
        sampling_units=moments.design.units,
        settings=settings,
        groups=groups or None,
        columns=columns if len(columns) > 1 else None,
        comparisons=contrasts(compared, moments) if compared else None,
        decomposition=None if estimates.split is None else estimates.split.splits(whole, means),
        sources=sources or None,
        binned=binned,
    )


def _binning_errors(
    settings: Settings, estimates: _Estimates, columns: dict[str, Summary], sources: dict[str, Source]
) -> Iterator[tuple[str, Binned]]:
    """Yield each column that an engine put in bins, with how far they can move a Gini or a concentration."""
    figures: list[tuple[str, Domain, Estimate, str | None, Ranked | None, Estimate | None]] = [
        (
            name,
            estimates.columns[name].domain,
            column.gini,
            settings.rank_by,
            estimates.by_rank.get(name),
            column.concentration_index,
        )
        for name, column in columns.items()
    ]
    figures += [
        (name, split.alone, sources[name].gini, settings.value, split.by_total, sources[name].concentration)
        for name, split in estimates.sources.items()
    ]
    for name, domain, gini, ranker, by_rank, concentration in figures:
        size, bins = abs(domain.mean.value), domain.ranked.bins
        if bins is not None and gini.reason is None:
            yield name, Binned.of(len(bins.shares), bins.width_error() / size, gini)
        if by_rank and by_rank.bins and concentration and concentration.reason is None:
            yield (
                str(ranker),
                Binned.of(len(by_rank.bins.shares), binning_error(by_rank) / size, concentration),
            )
