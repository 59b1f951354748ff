"""What the delta method needs of a family: its probabilities, with their derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from reflr.inference.covariance.roots import Root
from reflr.inference.delta_method.fitted import Fitted
from reflr.numerics.arrays import AnyArray, Floats, Mask, Matrix


class LogOdds(NamedTuple):
    """Those of each reported class against the rest. The arrays have a column for each row.

    Attributes:
        errors_by: The function from a root of the estimates' covariance to their errors.
        undetermined, at_infinity: Where a separation leaves the value open, or decides it.
    """

    values: Floats
    errors_by: Callable[[Root], Floats]
    undetermined: Mask
    at_infinity: Mask


class Differentiated(NamedTuple):
    """A number for each row, with its derivatives.

    Attributes:
        in_scores: A row for each score.
        in_thresholds: One for each threshold that it depends on, by its place among the estimates.
    """

    values: Floats
    in_scores: Floats
    in_thresholds: Mapping[int, Floats]


@dataclass(frozen=True)
class Probabilities(ABC):
    """Those of rows that each have their own, at the scores ``z``: a column for each score.

    The iterators go through the reported classes, so that many classes need little memory. An
    undetermined probability gets some value, which is never reported.

    Attributes:
        limits: Under separation, what :meth:`limits_of` gives for these rows.
    """

    fitted: Fitted
    z: Floats
    limits: Floats | None

    @staticmethod
    @abstractmethod
    def limits_of(fitted: Fitted, A: Matrix) -> Floats:
        """Where the margins of the rows ``A`` tend under separation. NaN is for undetermined."""

    @abstractmethod
    def ends(self) -> tuple[AnyArray, Mask]:
        """By row and reported class: −1 or 1 where it tends to 0 or to 1, and where it is open."""

    @abstractmethod
    def values(self) -> Iterator[Differentiated]:
        """The probabilities."""

    @abstractmethod
    def slopes(self, dz: Floats) -> Iterator[Differentiated]:
        """Their derivatives as the scores move along ``dz``."""

    @abstractmethod
    def steps(self, dA: Matrix) -> Iterator[tuple[list[int], Mask, Floats]]:
        """Under separation, how each margin moves as the rows do along ``dA``.

        That is the classes which it parts, the rows where it is in doubt, and its slope's limit.
        """

    @abstractmethod
    def log_odds(self, X: Matrix) -> tuple[Floats, Callable[[Root], Floats]]:
        """The first two members of :class:`LogOdds`, given the rows that have these scores."""
