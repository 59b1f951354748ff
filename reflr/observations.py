"""A problem in the one form that the solver, the verdicts and the proof all read."""

from dataclasses import dataclass, replace

import numpy as np

from reflr.arrays import Floats, Indices


@dataclass(frozen=True)
class Observations:
    """Rows that each have a label of 0 or 1 and a positive weight.

    A row of weight 0 is absent, and a grouped row is present once for its successes and once for
    its failures. Neither copies ``X``: ``source`` says which of its rows each observation reads.

    Attributes:
        source: The row of ``X`` behind each observation, or ``None`` for all rows in order.
        weight_factors: Vectors whose product is the weight. They are kept apart because the
            product rounds in float64, and the proof needs it exactly.
        resolution: The relative spacing of the dtype that each column came in.
    """

    X: Floats
    y: Floats
    source: Indices | None
    weight_factors: tuple[Floats, ...]
    offset: Floats | None
    l2: float
    intercept: bool
    resolution: Floats

    def __len__(self) -> int:
        return len(self.y)

    @property
    def columns(self) -> int:
        return int(self.X.shape[1])

    @property
    def parameters(self) -> int:
        return self.columns + self.intercept

    @property
    def distinct_rows(self) -> int:
        """How many rows of ``X`` take part."""
        return len(self) if self.source is None else int(np.count_nonzero(np.bincount(self.source)))

    def features(self, which: slice | Indices = slice(None)) -> Floats:
        """The features of some observations."""
        return self.X[which if self.source is None else self.source[which]]

    def column(self, j: int) -> Floats:
        """One feature of every observation."""
        return self.X[:, j] if self.source is None else self.X[self.source, j]

    def with_ones(self, which: slice | Indices = slice(None)) -> Floats:
        """The features of some observations, then a column of ones if there is an intercept."""
        features = self.features(which)
        return np.column_stack([features, np.ones(len(features))]) if self.intercept else features

    def take(self, which: Indices) -> "Observations":
        """The same problem on some of the observations."""
        return replace(
            self,
            y=self.y[which],
            source=which if self.source is None else self.source[which],
            weight_factors=tuple(factor[which] for factor in self.weight_factors),
            offset=None if self.offset is None else self.offset[which],
        )

    def keep(self, parameters: Indices) -> "Observations":
        """The same problem with only some parameters, given in ascending order."""
        columns = parameters[parameters < self.columns]
        return replace(
            self,
            X=self.X[:, columns] if self.source is None else self.X[np.ix_(self.source, columns)],
            source=None,
            intercept=len(columns) < len(parameters),
            resolution=self.resolution[columns],
        )
