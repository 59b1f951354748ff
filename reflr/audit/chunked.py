"""The measures and the causes of an audit, for rows that Dask holds.

Each measure is the ordinary one, taken chunk by chunk. A cause is named only if the given numbers
are the optimum of that other problem, so each one that is tried costs a fit.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from reflr.audit.causes import SHARE_IF_UNFINISHED, Explanation
from reflr.audit.diagnosis import as_rounded, unexplained
from reflr.audit.measures import ROUNDING, changed_classes, excess_loss, probability_error
from reflr.audit.stops import DEFAULT_TOLERANCE
from reflr.chunked import Chunked, remade
from reflr.data.spreads import spreads
from reflr.errors import ReflrError
from reflr.fitting.verbs import fit
from reflr.numerics.arrays import Floats, floats
from reflr.objective import objective_of
from reflr.penalty import soft_threshold
from reflr.problem import Problem


@dataclass(frozen=True)
class Measures:
    """Of given parameters against an optimum, over some rows, and without the penalty.

    Attributes:
        beyond_rounding: The error in a probability that float64's parameters do not account for.
        gradients: That of the total loss at the given parameters, and at the optimum.
        means, variances: Those of the columns. With no intercept the means are taken as 0.
    """

    weight: float
    excess_loss: float
    probability_error: float
    beyond_rounding: float
    changed_classes: int
    gradients: Floats
    means: Floats
    variances: Floats

    def floors(self, intercept: bool) -> Floats:
        """As :func:`~reflr.data.spreads.floors_of`."""
        return np.append(
            1 / np.sqrt(np.where(self.variances, self.variances, 1)), [1.0] * intercept
        )


@dataclass(frozen=True)
class Comparison:
    """Given parameters beside the optimum of a problem."""

    problem: Problem
    given: Floats
    optimum: Floats
    is_unique: bool
    measures: Measures

    @property
    def _penalised(self) -> Floats:
        terms = len(self.problem.term_names)
        return floats(np.resize(np.arange(terms) < terms - self.problem.intercept, len(self.given)))

    @property
    def excess_loss(self) -> float:
        """With the penalties' own rise above their tangents, which cancel the loss's."""
        problem = self.problem
        error = (self.given - self.optimum) * self._penalised
        slopes = -(self.measures.gradients[1] + problem.l2 * self.optimum)
        slopes = np.where(self.optimum, problem.l1 * np.sign(self.optimum), slopes)
        of_lasso = problem.l1 * abs(self.given) - slopes.clip(-problem.l1, problem.l1) * self.given
        penalties = problem.l2 * error @ error / 2 + of_lasso @ self._penalised
        return float(self.measures.excess_loss + penalties)

    def cause(self) -> Explanation:
        if not np.isfinite(self.excess_loss):
            return Explanation("not converged", "The numbers, or their loss, are not finite.")
        if rounded := as_rounded(self.given, self.optimum):
            return rounded
        for explanation, changes, given in self._slips():
            with suppress(ReflrError):
                problem = remade(self.problem, **changes)
                left = compared(problem, given).excess_loss
                if left <= SHARE_IF_UNFINISHED["penalty scale"] * self.excess_loss:
                    return explanation
        g = self.measures.gradients[0] + self.problem.l2 * self.given * self._penalised
        steepest = np.abs(soft_threshold(g, self.problem.l1 * self._penalised)).max()
        return unexplained(steepest <= DEFAULT_TOLERANCE * self.measures.weight)

    def _slips(self) -> Iterator[tuple[Explanation, dict[str, object], Floats]]:
        """Each usual slip that could have left these numbers, and the problem that it solves."""
        problem = self.problem
        given = self.given
        if not problem.multinomial and given @ self.optimum < 0:
            yield (
                Explanation("labels flipped", "They are the optimum with the labels flipped."),
                {},
                -given,
            )
        table = given.reshape(-1, len(problem.term_names))
        if problem.intercept and not table[:, -1].any():
            said = Explanation("no intercept", "They are the optimum with no intercept.")
            yield said, {"intercept": False}, table[:, :-1].ravel()
        for cause, names in (
            ("weights ignored", ("sample_weight", "sampling_weight")),
            ("offset ignored", ("offset",)),
        ):
            if any(getattr(problem, name) is not None for name in names):
                said = Explanation(cause, f"They are the optimum with the {cause}.")
                yield said, dict.fromkeys(names), given
        # At an optimum the loss's gradient is −l2 w − l1 sign(w). Two numbers may fit by chance.
        name, pull = ("l1", np.sign(given)) if problem.l1 else ("l2", given)
        units = self._penalised * np.resize(self.measures.floors(problem.intercept), len(given))
        g = self.measures.gradients[0] + bool(problem.l1) * problem.l2 * given
        if np.count_nonzero(pull * units) > 2:
            strength = max(
                -float((g * units) @ (pull * units) / np.square(pull * units).sum()), 0.0
            )
            detail = (
                f"They are the optimum at {name}={strength:.4g}, not {getattr(problem, name):.4g}."
            )
            implied = (None, strength) if problem.l1 else (strength, None)
            yield Explanation("penalty scale", detail, *implied), {name: strength}, given


def compared(problem: Problem, given: Floats) -> Comparison:
    """A fit, and one pass more."""
    model = fit(problem)
    optimum = model.parameters(problem)
    assert isinstance(problem.chunked, Chunked)
    measures = problem.chunked.total(partial(_measures, given, optimum), _added)
    return Comparison(problem, given, optimum, model.unique, measures)


def _measures(given: Floats, optimum: Floats, chunk: Problem) -> Measures:
    loss = chunk.with_penalty(l2=0.0, l1=0.0)
    data = loss.observations
    weight = float(data.weights().sum())
    objective = objective_of(loss)
    return Measures(
        weight=weight,
        excess_loss=excess_loss(loss, given, optimum),
        probability_error=probability_error(loss, given, optimum),
        beyond_rounding=probability_error(loss, given, optimum, excused=ROUNDING),
        changed_classes=changed_classes(loss, given, optimum),
        gradients=weight * np.array([objective.gradient(given), objective.gradient(optimum)]),
        means=data.rows.sums(data.weights()[None] / weight)[0, : data.columns] * data.intercept,
        variances=spreads(data) ** 2,
    )


def _added(parts: Sequence[Measures]) -> Measures:
    weights = np.array([each.weight for each in parts])
    means = np.array([each.means for each in parts])
    mean = means[0] + weights @ (means - means[0]) / weights.sum()
    variances = np.array([each.variances for each in parts]) + (means - mean) ** 2
    return Measures(
        weight=weights.sum(),
        excess_loss=sum(each.excess_loss for each in parts),
        probability_error=float(np.max([each.probability_error for each in parts])),
        beyond_rounding=float(np.max([each.beyond_rounding for each in parts])),
        changed_classes=sum(each.changed_classes for each in parts),
        gradients=np.sum([each.gradients for each in parts], axis=0),
        means=mean,
        variances=weights @ variances / weights.sum(),
    )
