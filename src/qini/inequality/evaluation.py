"""From a survey's records to a report on inequality."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.design import Design
from qini.core.errors import InputError
from qini.core.progress import announce
from qini.core.sort import sort_rows
from qini.core.tally import Rows
from qini.data.options import check_finite, check_share
from qini.data.records import Records
from qini.data.sample import MISSING, ZERO_WEIGHT
from qini.data.tables import listed, read_roles, title, title_if_given
from qini.inequality.contrasts import MOST_COMPARED, Contestant, contrast
from qini.inequality.decomposition import GroupSplit, split_source
from qini.inequality.domain import Domain, Wanted
from qini.inequality.measures import check_epsilon
from qini.inequality.report import Report, Settings, Source, Summary
from qini.inequality.summary import summarize

MOST_GROUPS = 100_000
_UNNAMED_SOURCE = "(the rest)"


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
        data: A data frame, a dict of columns, or the path of a CSV or Parquet file.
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
    top = [check_share(fraction) for fraction in (top if isinstance(top, Iterable) else [top])]
    roles = {
        "weight": weight,
        "strata": strata,
        "cluster": cluster,
        "by": by,
        "rank_by": rank_by,
        "category": category,
    }
    given = read_roles(data, value=values, source=sources, **roles)
    titles = {role: title_if_given(role, name) for role, name in roles.items()}
    records = Records.of(given, drop_missing=drop_missing)
    design = records.design(strata=titles["strata"], cluster=titles["cluster"])
    ranks = None if rank_by is None else records.numbers(title("rank_by", rank_by)).values
    categories = None if category is None else records.categories(title("category", category))[1]
    survey = _Survey(design, Wanted(alpha, epsilon, top, ranks, categories))

    rows, unit = records.amounts(title("value", values[0]))
    announce("Measuring")
    whole = Domain(rows, design)
    overall = survey.summarize(whole, unit, compared_as=str(values[0]) if len(values) > 1 else None)
    columns = {str(values[0]): overall}
    for name in values[1:]:
        other, other_unit = records.amounts(title("value", name))
        columns[str(name)] = survey.summarize(Domain(other, design), other_unit, compared_as=str(name))
    groups = split = None
    if by is not None:
        labels, group = records.categories(title("by", by))
        if len(labels) > MOST_GROUPS:
            raise InputError(
                f"{title('by', by)} has {len(labels):,} groups. Merge them into at most {MOST_GROUPS:,}."
            )
        split = GroupSplit(whole, group)
        groups = survey.summarize_groups(rows, unit, labels, group, split)

    return Report(
        **vars(overall),
        rows_dropped=records.sample.left_out[MISSING],
        rows_of_weight_zero=records.sample.left_out[ZERO_WEIGHT],
        strata=len(design.sizes),
        sampling_units=int(design.sizes.sum()),
        settings=Settings(
            str(values[0]),
            **{role: None if name is None else str(name) for role, name in roles.items()},
            alpha=alpha,
            epsilon=epsilon,
        ),
        groups=groups,
        columns=columns if len(values) > 1 else None,
        comparisons=contrast(survey.contestants) if survey.contestants else None,
        decomposition=None if split is None else split.splits(alpha),
        sources=_by_source(
            whole,
            rows,
            {str(name): records.numbers(title("source", name)).values / np.float64(unit) for name in sources},
        ),
    )


class _Survey:
    """Summarizes domains, and keeps the influences of those that are to be compared."""

    def __init__(self, design: Design, wanted: Wanted) -> None:
        self._design, self._wanted = design, wanted
        self.contestants: dict[str, Contestant] = {}

    def summarize(self, domain: Domain, unit: float, compared_as: str | None) -> Summary:
        if compared_as is None:
            return summarize(domain, domain.measures(self._wanted), unit)
        self.contestants[compared_as] = kept = Contestant(domain, dict(domain.measures(self._wanted)))
        return summarize(domain, kept.measures.items(), unit)

    def summarize_groups(
        self, rows: Rows, unit: float, labels: list[str], group: Array, split: GroupSplit
    ) -> dict[str, Summary]:
        order, ends = sort_rows(-group)
        summaries = {}
        for place, members in enumerate(np.split(order, np.flatnonzero(ends)[:-1] + 1)):
            announce(f"Measuring group {place + 1:,} of {len(labels):,}")
            domain, label = Domain(rows, self._design, members), labels[place]
            summaries[label] = self.summarize(domain, unit, label if len(labels) <= MOST_COMPARED else None)
            split.add(place, domain)
        return summaries


def _by_source(whole: Domain, rows: Rows, sources: dict[str, Array]) -> dict[str, Source] | None:
    if not sources:
        return None
    rest = rows.value - sum(sources.values())
    if np.abs(rest).max() > 1e-9 * np.abs(rows.value).max():
        sources[_UNNAMED_SOURCE] = rest
    return {name: split_source(whole, amounts) for name, amounts in sources.items()}
