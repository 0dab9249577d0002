"""The sums over real rows that a variance can need. Each backend answers them in its own way."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from qini.core.arrays import Floats
from qini.core.corrections import OutcomeMoments
from qini.core.design import Design, UnitSizes, UnitSums
from qini.core.linearized import Linearized
from qini.core.ranked import Cells, Placement


@dataclass(frozen=True)
class Powers:
    """Asks for the `UnitSums` of a family's influences."""

    family: Linearized


@dataclass(frozen=True)
class Sizes:
    """Asks for the `UnitSizes` of a family of totals."""

    family: Linearized


@dataclass(frozen=True)
class Pairs:
    """Asks for the `UnitSums` of a + sign * b for each pair of equally long families.

    The answer is a list whose statistics, laid end to end, are those of each pair in turn.
    """

    families: tuple[Linearized, ...]
    sign: float = -1.0
    by_row: bool = False  # Whether to take rows for the units, whatever the design.
    is_for_variance: bool = False  # If so, cubes and fourth powers need not be summed.


@dataclass(frozen=True)
class Pooled:
    """Asks for the sums of a column about its centre, as (pooled cluster, cell)."""

    cells: Cells
    column: str


@dataclass(frozen=True)
class Crossed:
    """Asks for the sums over rows of products of columns, as (column, cell) here by (column, cell) there."""

    here: Cells
    columns_here: tuple[str, ...]
    there: Cells
    columns_there: tuple[str, ...]


@dataclass(frozen=True)
class Outcomes:
    """Asks for the `OutcomeMoments` of a placement's rows, or of their owners."""

    placement: Placement


Question = Powers | Sizes | Pairs | Pooled | Crossed | Outcomes


class Answers(ABC):
    """A backend's answers to the questions that it was given all at once."""

    design: Design

    @abstractmethod
    def powers(self, question: Powers) -> UnitSums: ...

    @abstractmethod
    def sizes(self, question: Sizes) -> UnitSizes: ...

    @abstractmethod
    def pairs(self, question: Pairs) -> list[UnitSums]: ...

    @abstractmethod
    def pooled(self, question: Pooled) -> Floats: ...

    @abstractmethod
    def crossed(self, question: Crossed) -> Floats: ...

    @abstractmethod
    def outcomes(self, question: Outcomes) -> OutcomeMoments: ...
