"""A value with its influences, and the chain rule."""

from dataclasses import dataclass

from qini.core.arrays import Array


@dataclass(frozen=True)
class Linearized:
    """Influences are of rows or, once summed, of clusters; those that are combined must match."""

    value: float
    influence: Array

    def __sub__(self, other: "Linearized") -> "Linearized":
        return Linearized(self.value - other.value, self.influence - other.influence)

    def __mul__(self, other: "Linearized") -> "Linearized":
        return Linearized(
            self.value * other.value, self.influence * other.value + other.influence * self.value
        )

    def __truediv__(self, other: "Linearized") -> "Linearized":
        ratio = self.value / other.value
        influence = other.influence * -ratio
        influence += self.influence
        influence /= other.value
        return Linearized(ratio, influence)

    def times(self, factor: float, *, plus: float = 0.0) -> "Linearized":
        return Linearized(self.value * factor + plus, self.influence * factor)
