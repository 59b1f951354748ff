"""A problem in the one form that the fit, the verdicts and the proof all read."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from reflr.data.rows import Rows
from reflr.families import Family
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask


@dataclass(frozen=True)
class Observations:
    """Rows that each have a label and a positive weight, with their family and their penalty.

    A row of weight 0 is absent, and a grouped row is present once for its successes and once for
    its failures. Parameters form a *table*: a row for each score, and an entry for each column and
    then any intercept.

    Attributes:
        y: The position of each row's class.
        resolution: The relative spacing of the dtype that each column came in.
        least_slack: For each column, how far rounding may have moved even its smallest entries.
            :mod:`reflr.data.rounding` sets it.
        source: The user's row behind each observation, or ``None`` for all rows in order.
        weight_factors: Vectors whose product is the weight. They are kept apart because the
            product rounds in float64, and the proof needs it exactly.
        signs: A table of the coefficients' signs. With them the L1 term is linear, and so smooth.
        held: A table of coefficients that keep these values, and 0 for all others.
    """

    rows: Rows
    y: Floats
    family: Family
    resolution: Floats
    least_slack: Floats = field(default_factory=lambda: np.zeros(()))
    source: Indices | None = None
    weight_factors: tuple[Floats, ...] = ()
    offset: Floats | None = None
    l2: float = 0.0
    l1: float = 0.0
    signs: Floats | None = None
    held: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def columns(self) -> int:
        return self.rows.columns

    @property
    def intercept(self) -> bool:
        return self.rows.intercept

    @cached_property
    def width(self) -> int:
        return self.rows.width

    @cached_property
    def shifts(self) -> Mask:
        """The columns in which only differences between scores matter, as the ridge centres them.

        With an L1 term that is only the intercept: the penalty decides where coefficients lie.
        """
        return np.arange(self.width) >= (self.columns if self.l1 else 0)

    @cached_property
    def free(self) -> Mask:
        """Which entries of a table are parameters. The others are 0, or ``held``."""
        free = self.family.free_scores[:, None] | ~self.shifts
        free = free if self.held is None else free & (self.held == 0)
        return free if self.signs is None else free & ((self.signs != 0) | self.shifts)

    @cached_property
    def parameters(self) -> int:
        return int(np.count_nonzero(self.free))

    @property
    def scores(self) -> int:
        """How many each row has."""
        return len(self.free)

    @property
    def is_penalised(self) -> bool:
        return bool(self.l2 or self.l1)

    @property
    def distinct_rows(self) -> int:
        """How many of the user's rows take part."""
        return len(self) if self.source is None else int(np.count_nonzero(np.bincount(self.source)))

    def sources(self) -> Indices:
        """The user's row behind each observation."""
        return np.arange(len(self)) if self.source is None else self.source

    def weights(self) -> Floats:
        """The weight of each observation, rounded."""
        return np.asarray(np.prod([np.ones(len(self)), *self.weight_factors], axis=0))

    def table(self, parameters: AnyArray) -> AnyArray:
        """The table that holds these values of the free entries, along their last axis."""
        table = np.zeros((*parameters.shape[:-1], *self.free.shape), parameters.dtype)
        table[..., self.free] = parameters
        return table

    def centred(self, table: AnyArray) -> AnyArray:
        """The table that a model reports for these parameters."""
        centred = self.family.centred(table)
        return np.where(self.shifts, centred, table) if self.l1 and self.scores > 1 else centred

    def against_baseline(self, table: AnyArray) -> AnyArray:
        """The table with the same objective whose held entries are 0."""
        if self.scores == 1:
            return table
        return np.asarray(table - table[..., ~self.family.free_scores, :] * self.shifts)

    def completed(self, g: AnyArray) -> AnyArray:
        """A gradient with the entries of the baseline filled in: they are what the others leave."""
        if self.scores == 1:
            return g
        is_free = self.family.free_scores
        whole = g.copy()
        whole[~is_free] = 0
        whole[~is_free] = np.where(self.shifts, -whole.sum(axis=0), g[~is_free])
        return whole

    def with_intercept(self, columns: Indices) -> Indices:
        """These places of columns, then that of the intercept if there is one."""
        return np.append(columns, np.arange(self.columns, self.width))

    def take(self, which: Indices) -> "Observations":
        """The same problem on some of the observations."""
        return replace(
            self,
            rows=self.rows.take(which),
            y=self.y[which],
            source=which if self.source is None else self.source[which],
            weight_factors=tuple(factor[which] for factor in self.weight_factors),
            offset=None if self.offset is None else self.offset[which],
        )

    def keep(self, places: Indices) -> "Observations":
        """The same problem with only some columns, ascending. The intercept counts as the last."""
        columns = places[places < self.columns]
        return replace(
            self,
            rows=self.rows.keep(columns, intercept=len(columns) < len(places)),
            resolution=self.resolution[columns],
            least_slack=np.broadcast_to(self.least_slack, self.columns)[columns],
            signs=None if self.signs is None else self.signs[:, places],
            held=None if self.held is None else self.held[:, places],
        )
