"""Average marginal effects: how a variable moves each class's probability, on average.

With p the probabilities and W = diag(p) − ppᵀ their derivative in the scores z, a continuous
variable has the effect mean(W z′), and a level has mean(p at that level) − mean(p at the first).
The delta method holds the rows fixed, so the errors are those of the estimates alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reflr.data.rows import Rows
from reflr.data.sparse import rows_of
from reflr.inference.delta import Fitted, lengths, with_wald_intervals
from reflr.inference.quantities import Quantities
from reflr.inference.requests import chosen
from reflr.inference.variables import Patterns, Variable, variables_of
from reflr.multinomial import less_the_label, times_curvature
from reflr.numerics.arrays import Floats, Indices, floats


@dataclass(frozen=True)
class Mean:
    """A mean over the rows for each reported class, and its gradient in the table of estimates."""

    values: Floats
    gradients: Floats

    def __sub__(self, other: "Mean") -> "Mean":
        return Mean(self.values - other.values, self.gradients - other.gradients)


@np.errstate(under="ignore")
def marginal_effects(fitted: Fitted, wanted: object) -> Quantities:
    """Those of the ``wanted`` variables, or of all if that is ``None``."""
    sample = Sample(fitted)
    variables = list(variables_of(fitted.problem, sample.used))
    places = chosen([variable.name for variable in variables], wanted, "variable")
    effects = [effect for j in places for effect in sample.effects(variables[j])]
    names, means = zip(*effects, strict=True)
    estimates = np.stack([mean.values for mean in means], axis=1).ravel()
    gradients = np.stack([mean.gradients for mean in means], axis=1).reshape(len(estimates), -1)
    title = f"Average marginal effects on the probability of {fitted.event}"
    return with_wald_intervals(fitted, title, fitted.by_class(names), estimates, gradients)


class Sample:
    """The rows that take part, each with its share of all the observations."""

    def __init__(self, fitted: Fitted) -> None:
        problem = fitted.problem
        data = problem.observations
        totals = np.bincount(data.sources(), data.weights(), len(problem.y))
        self.fitted = fitted
        self.used: Indices = np.flatnonzero(totals)
        self.shares = totals[self.used] / totals.sum()
        X = problem.X if totals.all() else problem.X[self.used]
        self.rows: Rows = rows_of(X, problem.intercept)
        self.offsets = 0.0 if problem.offset is None else problem.offset[self.used]
        self.p = fitted.probabilities(fitted.scores(X, self.offsets))
        # How much each column can matter to a score, even if its estimate happens to be 0.
        sizes = np.abs(fitted.estimates) + lengths(fitted.root)
        self.scale = sizes.reshape(fitted.table.shape).max(axis=0)

    def effects(self, variable: Variable) -> Iterator[tuple[str, Mean]]:
        """Each of a variable's effects, with its name."""
        places = variable.places
        if not variable.levels:
            yield variable.name, self._slope(places, variable.slopes(self.scale[places]))
            return
        others = self.fitted.table.copy()
        others[:, places] = 0
        z = (self.rows.times(others) + (self.offsets - variable.offsets())).T
        means = (self._probability(z, places, columns) for columns in variable.at_each_level())
        first = next(means)
        reference, *levels = map(_level_text, variable.levels)
        for level, mean in zip(levels, means, strict=True):
            yield f"{variable.name}: {level} vs {reference}", mean - first

    def _probability(self, others: Floats, places: Indices, columns: Patterns) -> Mean:
        """The mean of p, with these ``columns`` added to the scores of the ``others``."""
        fitted = self.fitted
        p = fitted.probabilities(others + columns.scores(fitted.table[:, places]))
        gradients = np.empty((len(fitted.reported), *fitted.table.shape))
        for gradient, k in zip(gradients, fitted.reported, strict=True):
            in_scores = self._weighted(p[:, [k]] * _log_slopes(p, k))
            gradient[:] = self.rows.sums(in_scores)
            gradient[:, places] = columns.sums(in_scores)
        return Mean((self.shares @ p)[fitted.reported], gradients)

    def _slope(self, places: Indices, slopes: Patterns) -> Mean:
        """The mean of g = W z′. In the score l, gₖ has the derivative gₖ([k = l] − pₗ) − pₖgₗ."""
        fitted = self.fitted
        p = self.p
        g = times_curvature(p, fitted.with_baseline(slopes.scores(fitted.table[:, places])))
        gradients = np.empty((len(fitted.reported), *fitted.table.shape))
        for gradient, k in zip(gradients, fitted.reported, strict=True):
            log_slopes = _log_slopes(p, k)
            gradient[:] = self.rows.sums(self._weighted(g[:, [k]] * log_slopes - p[:, [k]] * g))
            gradient[:, places] += slopes.sums(self._weighted(p[:, [k]] * log_slopes))
        return Mean((self.shares @ g)[fitted.reported], gradients)

    def _weighted(self, by_class: Floats) -> Floats:
        """A row for each score, times the shares."""
        return floats(by_class.T[self.fitted.scored] * self.shares)


def _log_slopes(p: Floats, k: int) -> Floats:
    """The derivative of log pₖ in each score l, which is [k = l] − pₗ."""
    return -less_the_label(p, np.broadcast_to(np.arange(p.shape[1]) == k, p.shape))


def _level_text(level: object) -> str:
    return f"{level:.15g}" if isinstance(level, float) else str(level)
