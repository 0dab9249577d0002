"""Checked columns of records, with the design under which they were sampled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.design import Design
from qini.core.errors import InputError
from qini.core.tally import Rows
from qini.data.columns import Column
from qini.data.experiment import clusters
from qini.data.sample import Sample, in_safe_units


@dataclass(frozen=True)
class Records:
    """Columns are asked for by the names that errors use."""

    sample: Sample
    weight: Array | None
    weight_unit: float

    @classmethod
    def of(cls, given: dict[str, Any], *, drop_missing: bool | None = None) -> "Records":
        sample = Sample.of(given)
        design = {name: sample.columns[name] for name in sample.named("strata") + sample.named("cluster")}
        sample.complete(list(given), drop_missing)
        if design:
            sample.drawn = Sample(design)
            sample.drawn.complete(list(design), drop_missing)
        return cls(sample, *sample.weights_if_given())

    @classmethod
    def of_arguments(cls, weight: Any = None, **columns: Any) -> "Records":
        return cls.of(columns if weight is None else columns | {"weight": weight})

    def __len__(self) -> int:
        return self.sample.count()

    def column(self, name: str) -> Column:
        return self.sample.columns[name]

    def numbers(self, name: str) -> Column:
        return self.column(name).numbers()

    def rows(self, value: Array) -> Rows:
        return Rows(value, self.weight, np.zeros(len(value), np.uint8), arms=1)

    def amounts(self, name: str) -> tuple[Rows, float]:
        """A column as rows to tally, and what 1 in them stands for."""
        value, unit = in_safe_units(self.numbers(name))
        return self.rows(value), unit

    def categories(self, name: str) -> tuple[list[str], Array]:
        """The distinct labels in order, and each row's place among them."""
        return self.column(name).categories()

    @property
    def drawn(self) -> Sample:
        """The rows that make up the design. It is `sample` itself unless that has lost some of them."""
        drawn = self.sample.drawn
        return self.sample if drawn is None or drawn.count() == self.sample.count() else drawn

    def design(self) -> Design:
        drawn = self.drawn
        strata, cluster = drawn.column("strata"), drawn.column("cluster")
        labels, stratum = ([], None) if strata is None else strata.categories()
        unit = None if cluster is None else clusters(cluster)
        design = Design.of(len(next(iter(drawn.columns.values()))), strata=stratum, cluster=unit)
        if drawn is not self.sample:
            kept = np.searchsorted(drawn.row_numbers(), self.sample.row_numbers())
            design = design.subpopulation(kept)
            labels = [] if stratum is None else [labels[place] for place in np.unique(stratum.take(kept))]
        if design.sizes.min() < 2 and strata is not None:
            lonely, kind = labels[design.sizes.argmin()], "row" if cluster is None else "cluster"
            raise InputError(
                f"Stratum {lonely!r} of {strata.name} has only one {kind}, so its variance is unknown. "
                "Merge it with a like one."
            )
        return design
