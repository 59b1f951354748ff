"""Means of the rows' probabilities, and their gradients in the estimates.

With p the probabilities and W their derivative in the scores z, a continuous variable has the mean
slope mean(W z′), and a change compares mean(p after it) with mean(p before it). The delta method
holds the rows fixed, so the errors are those of the estimates alone. Under separation each row has
its probabilities in the limit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from reflr.data.rows import Rows
from reflr.data.sparse import rows_of
from reflr.inference.delta_method.fitted import AT_INFINITY, UNDETERMINED, Fitted
from reflr.inference.delta_method.predictions import probabilities_for
from reflr.inference.delta_method.probabilities import Differentiated, Probabilities
from reflr.inference.effects.changes import Change
from reflr.inference.effects.columns import Patterns
from reflr.inference.effects.population import Population, Variable
from reflr.numerics.arrays import Floats, Indices, Mask, Matrix, evenly_spaced, with_ones

NEEDS_LEFT_OUT = (
    "The data do not determine {}: that needs predictions for combinations of values which they "
    "lack, and for which a column was left out."
)
# An infinite estimate may decide an effect in this share of the rows. Their uncertainty, of which
# Wald's error knows nothing, is then about 0.01 at most.
MOST_AT_INFINITY = 0.05
TRIED_FIRST = 200  # rows, which under complete separation already leave an effect undetermined


@dataclass(frozen=True)
class Mean:
    """A mean over the rows for each reported class, and its gradient in the table of estimates.

    Attributes:
        gaps: Reasons for which a class has no value, or no error.
        at_limit: Under separation, −1 or 1 where a row's probability tends to 0 or to 1.
    """

    values: Floats
    gradients: Floats
    gaps: dict[str, Mask] = field(default_factory=dict)
    at_limit: Matrix | None = None

    def mixed(self, share: float, other: "Mean") -> "Mean":
        """With that share of another chunk's. Gaps come only where all rows are in one chunk."""
        values = (1 - share) * self.values + share * other.values
        return Mean(values, (1 - share) * self.gradients + share * other.gradients, self.gaps)


@dataclass(frozen=True)
class Average:
    """The means behind one reported quantity, over rows of some total ``weight``.

    Attributes:
        level: The mean probability, before any change.
        after, slope: That after the change, or else its derivative, if it is an effect.
    """

    name: str
    weight: float
    level: Mean
    after: Mean | None = None
    slope: Mean | None = None

    def __add__(self, other: "Average") -> "Average":
        share = other.weight / (weight := self.weight + other.weight)
        after = self.after and other.after and self.after.mixed(share, other.after)
        slope = self.slope and other.slope and self.slope.mixed(share, other.slope)
        return Average(self.name, weight, self.level.mixed(share, other.level), after, slope)


class Averager:
    """Means over a population, each row by its share of the observations."""

    def __init__(self, fitted: Fitted, population: Population) -> None:
        self.fitted = fitted
        self.population = population
        self.weight = float(population.weights.sum())
        self.shares = population.weights / self.weight
        self.rows: Rows = rows_of(population.X, fitted.intercept)
        self.kind = probabilities_for(fitted)
        limits = self.kind.limits_of(fitted, self._diverging) if fitted.limits else None
        self.as_they_are = self.kind(
            fitted, fitted.scores(population.X, population.offsets), limits
        )

    def margin(self) -> Average:
        """The mean probability."""
        return Average("", self.weight, self._with_moved(self._level, 0))

    def changes(
        self, variable: Variable, changes: Sequence[Change], values: Any
    ) -> Iterator[Average]:
        """Each of these changes between two of the ``values``."""
        others = self.fitted.table[:, : self.rows.width].copy()
        others[:, variable.places] = 0
        z = (self.rows.times(others) + (self.population.offsets - variable.offsets())).T
        positions = sorted({k for change in changes for k in (change.before, change.after)})
        means = {
            k: self._lacking(NEEDS_LEFT_OUT) if each is None else self._at(z, variable.places, each)
            for k, each in zip(positions, variable.at_each(values[positions]), strict=True)
        }
        for change in changes:
            before, after = means[change.before], means[change.after]
            if before.at_limit is not None:
                after = self._with_moved(after, before.at_limit, before.gradients)
            yield Average(f"{variable.name}: {change.name}", self.weight, before, after)

    def slope(self, variable: Variable) -> Average:
        """The mean of W z′, where z′ depends on the coefficients too."""
        # How much each column can matter to a score, even if its estimate happens to be 0.
        sizes = np.abs(self.fitted.estimates) + self.fitted.covariance.root.errors()
        slopes = variable.slopes(
            sizes.reshape(self.fitted.table.shape).max(axis=0)[variable.places]
        )
        if slopes is None:
            return Average(variable.name, self.weight, *[self._lacking(NEEDS_LEFT_OUT)] * 2)
        level = replace(self._level, gaps={})  # the slope has its own
        return Average(
            variable.name, self.weight, level, None, self._along(variable.places, slopes)
        )

    @cached_property
    def _level(self) -> Mean:
        return self._of(self.as_they_are)

    def _at(self, others: Floats, places: Indices, columns: Patterns) -> Mean:
        """The mean of p, with these ``columns`` added to the scores of the ``others``."""
        fitted, limits = self.fitted, self.as_they_are.limits
        if fitted.limits and self._is_diverging[places].any():
            width = len(self._is_diverging)
            kept = sparse.diags_array(1.0 - np.isin(np.arange(width), places))
            A = self._diverging @ kept + columns.columns(places, width)
            first = self.kind.limits_of(fitted, A[evenly_spaced(len(others), TRIED_FIRST)])
            if np.isnan(first).any(axis=0).all():
                return self._lacking(UNDETERMINED)
            limits = self.kind.limits_of(fitted, A)
        p = self.kind(fitted, others + columns.scores(fitted.table[:, places]), limits)
        return self._of(p, (places, columns))

    def _of(self, p: Probabilities, changed: tuple[Indices, Patterns] | None = None) -> Mean:
        values, gradients = self._blank()
        for k, each in enumerate(p.values()):
            values[k], gradients[k] = self._mean(each)
            if changed:
                gradients[k][:, changed[0]] = changed[1].sums(each.in_scores * self.shares)
        if p.limits is None:
            return Mean(values, gradients)
        ends, is_open = p.ends()
        gaps = {UNDETERMINED: np.asarray(is_open.any(axis=0))}
        return Mean(values, gradients, gaps, sparse.csr_array(ends))

    def _with_moved(self, mean: Mean, at_limit: Matrix, gradients: Floats | int = 0) -> Mean:
        """With no error where infinite estimates decide much of how it differs from another."""
        if mean.at_limit is None:
            return mean
        moved = self.shares @ (mean.at_limit != at_limit)
        is_decided = (moved > MOST_AT_INFINITY) | (mean.gradients == gradients).all(axis=(1, 2))
        return replace(mean, gaps=mean.gaps | {AT_INFINITY: is_decided})

    def _along(self, places: Indices, slopes: Patterns) -> Mean:
        fitted = self.fitted
        of_rows = self.as_they_are.slopes(slopes.scores(fitted.table[:, places]))
        values, gradients = self._blank()
        for k, (slope, p) in enumerate(zip(of_rows, self.as_they_are.values(), strict=True)):
            values[k], gradients[k] = self._mean(slope)
            gradients[k][:, places] += slopes.sums(p.in_scores * self.shares)
        gaps = {}
        if fitted.limits:
            gaps[UNDETERMINED] = self._has_no_slope(slopes.columns(places, len(self._is_diverging)))
            gaps[AT_INFINITY] = np.asarray(~gradients.any(axis=(1, 2)))
        return Mean(values, gradients, gaps)

    def _has_no_slope(self, slopes: Matrix) -> Mask:
        """The reported classes whose slope the separation leaves open, or makes a step of.

        A row whose probability tends to 0 adds a slope of 0. But if the variable is what separates
        the rows, the probability jumps between them, and their slopes say nothing of that.
        """
        lacks = np.zeros(len(self.fitted.classes), bool)
        for parted, in_doubt, lead in self.as_they_are.steps(slopes):
            is_open = (in_doubt & (lead != 0)).any()
            lacks[parted] |= is_open or self.shares @ np.isinf(lead) > MOST_AT_INFINITY
        return lacks[self.fitted.reported]

    def _mean(self, each: Differentiated) -> tuple[float, Floats]:
        """With its gradient in the table of estimates, if no column is changed."""
        gradient = np.zeros(self.fitted.table.shape)
        gradient[:, : self.rows.width] = self.rows.sums(each.in_scores * self.shares)
        for place, derivatives in each.in_thresholds.items():
            gradient[0, place] = self.shares @ derivatives
        return float(self.shares @ each.values), gradient

    def _blank(self) -> tuple[Floats, Floats]:
        count = len(self.fitted.reported)
        return np.zeros(count), np.zeros((count, *self.fitted.table.shape))

    def _lacking(self, reason: str) -> Mean:
        return Mean(*self._blank(), {reason: np.ones(len(self.fitted.reported), bool)})

    @cached_property
    def _is_diverging(self) -> Mask:
        """The columns in which the separation leaves some estimate without a finite value."""
        assert self.fitted.limits
        by_score = self.fitted.limits.diverging.reshape(self.fitted.table.shape)
        return np.asarray(by_score[:, : self.rows.width].any(axis=0))

    @cached_property
    def _diverging(self) -> Matrix:
        """The rows, with 0 in all the other columns."""
        A = sparse.csr_array(with_ones(self.population.X, self.fitted.intercept))
        return A @ sparse.diags_array(1.0 * self._is_diverging)


class ScoreAverager(Averager):
    """Means of the scores, which are all that a conditional model estimates. They are linear."""

    def __init__(self, fitted: Fitted, population: Population) -> None:
        super().__init__(replace(fitted, limits=None), population)

    def _at(self, others: Floats, places: Indices, columns: Patterns) -> Mean:
        return self._along(places, columns)  # the others' part is in both means, and cancels

    def _along(self, places: Indices, slopes: Patterns) -> Mean:
        _, gradients = self._blank()
        gradients[0][:, places] = slopes.sums(self.shares[None])
        return Mean(self.shares @ slopes.scores(self.fitted.table[:, places]), gradients)
