"""The delta method: a function with gradient g has the variance gᵀVg, which is ‖gᵀR‖² if V = RRᵀ.

As a sum of squares, it keeps its digits where gᵀVg would cancel, as with a column of timestamps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reflr.data.rows import BLOCK_ENTRIES
from reflr.inference.quantities import Quantities
from reflr.inference.student import critical_value, two_tails
from reflr.model import probabilities_at
from reflr.numerics.arrays import Floats, Indices, Matrix, floats, read_only, spans, with_ones
from reflr.problem import Problem, names_by_class


@dataclass(frozen=True)
class Fitted:
    """A table's estimates and their uncertainty. Each class but the baseline has a *score*.

    Attributes:
        baseline: The position of the class whose score is 0. Of two classes, it is the negative.
        root: A row for each estimate. Times its transpose, it is their covariance.
        errors: Which kind of covariance that is.
    """

    problem: Problem
    baseline: int
    estimates: Floats
    root: Floats
    errors: str
    level: float
    df: float

    @property
    def table(self) -> Floats:
        """The estimates, with a row for each score."""
        return self.estimates.reshape(len(self.scored), -1)

    @property
    def scored(self) -> Indices:
        """The positions of the classes that have a score."""
        return np.delete(np.arange(len(self.problem.classes)), self.baseline)

    @property
    def reported(self) -> list[int]:
        """Those of the classes whose probabilities are reported."""
        return list(range(len(self.problem.classes))) if self.problem.multinomial else [1]

    @property
    def event(self) -> str:
        """Those classes, in words."""
        if self.problem.multinomial:
            return "each class"
        return repr(self.problem.classes.tolist()[1]) if self.problem.trials is None else "success"

    @property
    def quantile(self) -> float:
        """How many standard errors an interval reaches to each side."""
        return critical_value(self.level, self.df)

    def by_class(self, names: Sequence[str]) -> list[str]:
        """These names for each reported class."""
        problem = self.problem
        return names_by_class(problem.classes.tolist(), names) if problem.multinomial else [*names]

    def scores(self, X: Matrix, offsets: Floats | float | None) -> Floats:
        """A column of them for each scored class."""
        z = floats(X @ self.table[:, : X.shape[1]].T)
        if self.problem.intercept:
            z += self.table[:, -1]
        return z if offsets is None else z + np.reshape(offsets, (-1, 1))

    def with_baseline(self, z: Floats) -> Floats:
        """The scores, or changes in them, with a column for every class."""
        return np.insert(z, self.baseline, 0.0, axis=1)

    def probabilities(self, z: Floats) -> Floats:
        """A column for every class."""
        return probabilities_at(self.with_baseline(z) if self.problem.multinomial else z[:, 0])

    def score_roots(self, X: Matrix) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, a root of the covariance of each row's scores."""
        scores, width = self.table.shape
        by_column = np.hstack(list(self.root.reshape(scores, width, -1)))
        for span in spans(X.shape[0], 1 + BLOCK_ENTRIES // max(by_column.shape)):
            roots = with_ones(X[span], self.problem.intercept) @ by_column
            yield span, roots.reshape(len(roots), scores, -1)

    def note(self, intervals: str) -> str:
        """What kind of intervals and errors a result has."""
        df = f" on {self.df:,.10g} degrees of freedom" if math.isfinite(self.df) else ""
        return f"{100 * self.level:.10g}% {intervals}{df}, from the table's {self.errors} errors."


def lengths(roots: Floats) -> Floats:
    """The length along the last axis, with no overflow or underflow in the squares."""
    largest = np.abs(roots).max(axis=-1, keepdims=True, initial=np.finfo(float).tiny)
    return floats(largest[..., 0] * np.linalg.norm(roots / largest, axis=-1))


def with_wald_intervals(
    fitted: Fitted, title: str, names: Sequence[str], estimates: Floats, gradients: Floats
) -> Quantities:
    """Estimates with a row of ``gradients`` each, which must be 0 where an error is infinite."""
    used = gradients.any(axis=0)
    errors = lengths(gradients[:, used] @ fitted.root[used])
    ratios = np.divide(estimates, errors, out=np.zeros_like(errors), where=estimates != 0)
    return Quantities(
        names=tuple(names),
        estimates=read_only(estimates),
        standard_errors=read_only(errors),
        lower=read_only(estimates - fitted.quantile * errors),
        upper=read_only(estimates + fitted.quantile * errors),
        p_values=read_only(two_tails(ratios, fitted.df)),
        level=fitted.level,
        _title=title,
        _notes=(fitted.note("Wald intervals and tests"),),
    )
