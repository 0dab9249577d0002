"""The noise of a difference between two parts of a design, which may have units in common."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qini.core.arrays import Array
from qini.core.design import Caution, Part
from qini.core.intervals import Noise
from qini.core.sort import number_values


@dataclass(frozen=True)
class Totals:
    """One statistic's, by unit. What it needs for all its pairs is summed once."""

    part: Part
    values: Array

    @cached_property
    def moments(self) -> Array:
        return self.part.moments(self.values)

    @cached_property
    def moments_negated(self) -> Array:
        return self.part.moments(-self.values)


class Gap:
    def __init__(self, first: Part, second: Part) -> None:
        units, places = number_values(np.concatenate([first.units, second.units]))
        self._joined = replace(first, units=units, places=places)
        shared = len(places) - len(units)
        # Adding the parts' own moments is far quicker, but they would cancel if most units were shared.
        self._is_additive = first.design.are_units_real and 2 * shared < len(units)
        if self._is_additive:
            place_in_first = np.full(len(units), -1)
            place_in_first[places[: first.count]] = np.arange(first.count)
            of_second = place_in_first[places[first.count :]]
            in_second = np.flatnonzero(of_second >= 0)
            self._shared_places = of_second[in_second], in_second
            self._shared = Part(first.design, second.units[in_second], None)

    def noise(self, first: Totals, second: Totals, caution: Caution) -> Noise:
        if not self._is_additive:
            joined = self._joined
            return joined.noise(joined.totals(np.concatenate([first.values, -second.values])), caution)
        moments, shared = first.moments + second.moments_negated, self._shared
        if shared.count:
            a, b = first.values[self._shared_places[0]], -second.values[self._shared_places[1]]
            moments += shared.moments(a + b) - shared.moments(a) - shared.moments(b)
        variance = moments[3] - (moments[4:] ** 2 / (shared.design.sizes - 1)).sum()
        return caution.noise(max(float(variance), 0.0), moments[:3])
