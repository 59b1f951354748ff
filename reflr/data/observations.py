"""A problem in the one form that the fit, the verdicts and the proof all read."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from reflr.data.rows import Rows
from reflr.models import Binomial, Family, Penalty, Predictor
from reflr.numerics.arrays import Floats, Indices


@dataclass(frozen=True)
class Observations:
    """Rows that each have a label and a positive weight, with their family and their penalty.

    A row of weight 0 is absent, and a grouped row is present once for its successes and once for
    its failures.

    Attributes:
        y: Each row's label as its family codes it, which is usually the position of its class.
        resolution: The relative spacing of the dtype that each column came in.
        least_slack: For each column, how far rounding may have moved even its smallest entries.
            :mod:`reflr.data.rounding` sets it.
        source: The user's row behind each observation, or ``None`` for all rows in order.
        weight_factors: Vectors whose product is the weight. They are kept apart because the
            product rounds in float64, and the proof needs it exactly.
    """

    rows: Rows
    y: Floats
    family: Family
    penalty: Penalty
    resolution: Floats
    least_slack: Floats = field(default_factory=lambda: np.zeros(()))
    source: Indices | None = None
    weight_factors: tuple[Floats, ...] = ()
    offset: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def columns(self) -> int:
        return self.rows.columns

    @property
    def intercept(self) -> bool:
        return self.rows.intercept

    @property
    def intercepts(self) -> int:
        return self.rows.intercepts

    @cached_property
    def width(self) -> int:
        return self.rows.width

    @cached_property
    def predictor(self) -> Predictor:
        return self.family.predictor(self.penalty)

    @property
    def may_eliminate(self) -> bool:
        """Whether Newton's method can do so with a factor's levels, as in a smooth binary model."""
        return isinstance(self.family, Binomial) and not self.penalty.has_lasso

    @property
    def distinct_rows(self) -> int:
        """How many of the user's rows take part."""
        return len(self) if self.source is None else int(np.count_nonzero(np.bincount(self.source)))

    @property
    def has_too_few_rows(self) -> bool:
        """Whether their count alone shows that the columns are dependent."""
        return self.distinct_rows < self.columns + self.intercept

    def sources(self) -> Indices:
        """The user's row behind each observation."""
        return np.arange(len(self)) if self.source is None else self.source

    def weights(self) -> Floats:
        """The weight of each observation, rounded."""
        return reduce(np.multiply, self.weight_factors, np.ones(len(self)))

    def scores(self, parameters: Floats) -> Floats:
        """At a model's parameters, with one row a score, as the family takes them."""
        z = self.rows.times(parameters.reshape(-1, self.width))
        return self.family.normalised(z if self.offset is None else z + self.offset, self.y)

    def loss(self, parameters: Floats) -> float:
        """The weighted sum of the losses there."""
        return float(self.weights() @ self.family.losses(self.scores(parameters), self.y))

    def with_intercept(self, columns: Indices) -> Indices:
        """These places of columns, then those of any intercepts."""
        return np.append(columns, np.arange(self.columns, self.width))

    def with_ones(self) -> "Observations":
        """The same rows with an intercept, whether or not the problem has one, and no penalty."""
        rows = self.rows.keep(np.arange(self.columns), intercept=True)
        return replace(self, rows=rows, penalty=Penalty.on_columns(self.columns, rows.intercepts))

    def with_signs(self, signs: Floats | None) -> "Observations":
        """The smooth problem that equals this one wherever the coefficients have these signs."""
        return replace(self, penalty=replace(self.penalty, signs=signs))

    def plain(self) -> "Observations":
        """With no weights, offset or barrier. The same directions separate these rows."""
        family, y = self.family.plain(self.y)
        if family is self.family and not self.weight_factors and self.offset is None:
            return self
        return replace(self, family=family, y=y, weight_factors=(), offset=None)

    def as_binary(self, rows: Rows) -> "Observations":
        """Positive binary rows in the same terms, though the intercepts may be columns there."""
        exact = (0, rows.columns - self.columns)
        resolution = np.pad(self.resolution, exact)
        slack = np.pad(np.broadcast_to(self.least_slack, self.columns), exact)
        penalty = Penalty.on_columns(rows.columns, rows.intercepts)
        return Observations(rows, np.ones(len(rows)), Binomial(), penalty, resolution, slack)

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

    def units_of(self, which: Indices) -> "Observations":
        """The same on the whole units that hold these. Its loss is a part of the whole sum."""
        return self.take(self.rows.whole_units(which))

    def keep(self, places: Indices) -> "Observations":
        """The same problem with only some columns, ascending. Intercepts count as the last."""
        columns = places[places < self.columns]
        return replace(
            self,
            rows=self.rows.keep_terms(places),
            penalty=self.penalty.keep(places, len(places) - len(columns)),
            resolution=self.resolution[columns],
            least_slack=np.broadcast_to(self.least_slack, self.columns)[columns],
        )
