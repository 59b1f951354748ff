"""``Data``: all the rows, as chunks that can be summed over. Memory is the case of one chunk."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from reflr.numerics.arrays import Indices

Chunk = TypeVar("Chunk", covariant=True)
Other = TypeVar("Other")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Data(Generic[Chunk]):
    """Chunks of one type, such as ``Problem``. This class has one, and ``DaskData`` has many.

    Whatever must be true of all the rows goes through :meth:`reduce`. Whatever may be approximate,
    such as a start or a choice of units, reads the ``sample``.

    Attributes:
        sample: A chunk in memory: all the rows, or a bounded sample of them with every class.
    """

    sample: Chunk

    @property
    def is_in_memory(self) -> bool:
        """Whether :meth:`reduce` sees just the ``sample``, and so needs no pass over storage."""
        return True

    @property
    def sampled_share(self) -> float:
        """The share of the rows that the ``sample`` holds."""
        return 1.0

    @property
    def is_whole(self) -> bool:
        """Whether the ``sample`` holds every row that takes part."""
        return self.sampled_share == 1

    def map(self, function: Callable[[Chunk], Other]) -> "Data[Other]":
        """The same rows with each chunk transformed. On Dask that happens anew in each pass."""
        return Data(function(self.sample))

    def reweighted(self, change: Callable[[Chunk], Other]) -> "Data[Other]":
        """:meth:`map` for a change of ``sample_weight`` alone, which may take rows out or in.

        On Dask it takes a pass, to draw the sample again.
        """
        return self.map(change)

    def reduce(
        self,
        function: Callable[[Chunk], Result],
        add: Callable[[Result, Result], Result] = operator.add,
        *,
        finish: Callable[[Result], Any] = lambda total: total,
        weightless: bool = False,
    ) -> Any:
        """One pass: a function of each chunk, added up in the order of the rows.

        Dask sends the functions to its workers, so they should hold no rows. A worker also applies
        ``finish`` to the total, so a large one need not travel. A chunk in which no row has any
        weight is skipped, unless the ``weightless`` are asked for.
        """
        return finish(function(self.sample))

    def with_rows(self, choose: Callable[[Chunk], Indices]) -> "Data[Chunk] | None":
        """With more rows in the ``sample``, or ``None`` if it has all that ``choose`` names.

        ``choose`` returns rows of a chunk, numbered as in ``Observations.sources``.
        """
        return None

    def with_sample_of(self, other: "Data[Any]") -> "Data[Chunk]":
        """With the same rows in its ``sample`` as the other, which is a :meth:`map` of these."""
        return self


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """The ``add`` of :meth:`Data.reduce` for a function that returns several sums."""
    return tuple(map(operator.add, first, second))
