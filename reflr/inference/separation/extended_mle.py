"""The extended maximum-likelihood estimate: where the likelihood is greatest, even at infinity.

A *pair* is an observation with one class that it is not, and its margin is by how much the true
class leads. Under separation, a direction of recession sends some margins to infinity, and those
pairs drop out. The others, the *tied* pairs, have an optimum of their own. A parameter that they
determine tends to its value there. Any other is infinite if the same pairs cannot be separated
without it. If they can, it may be anything.

See Geyer (2009), "Likelihood inference in exponential families and directions of recession".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import lu
from scipy.sparse.linalg import spsolve

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.data.rounding import with_entry_slack
from reflr.errors import ReflrError, SeparationError
from reflr.fitting.existence.separation import separated_rows
from reflr.fitting.existence.witnesses import margin_signs
from reflr.fitting.objective import objective_of
from reflr.inference.likelihood.coordinates import Coordinates, coordinates_for
from reflr.inference.likelihood.loss_difference import LossDifference, loss_around
from reflr.inference.likelihood.minimisation import minimum
from reflr.inference.likelihood.optimum import Optimum, optimum_of, solution_of
from reflr.inference.separation.pairs import RowPairs, pairs_for
from reflr.inference.separation.recession import Cone
from reflr.numerics.arrays import Floats, Indices, Mask, floats, widened
from reflr.problem import Problem


@dataclass(frozen=True)
class Pairs:
    """The pairs of separated data in memory.

    Attributes:
        z: Finite scores that give the tied pairs their best margins.
        separated: It has a column for each observation, and a row for each rival.
        cone: The directions of recession among the reported parameters.
    """

    problem: Problem
    linear: RowPairs
    z: Floats
    separated: Mask
    cone: Cone

    def without(self, dropped: Mask) -> Coordinates:
        """The loss once the ``dropped`` pairs have infinite margins.

        Columns that only those pairs use are left out. If it is still flat in some directions,
        just enough of the pairs are added again to give H an inverse, each as a last row that is
        best at a margin of 0. They can always have that margin at no cost to the rest, so they
        change nothing about a parameter that is determined.
        """
        data, width = self.linear.data, self.linear.data.width
        places = np.arange(width)
        kept = np.flatnonzero(~dropped.all(axis=0))
        if len(kept) and (is_used := data.take(kept).rows.largest() > 0).any():
            places = places[is_used]
        z = data.family.ruled_out(self.z, data.y, dropped)[:, kept]
        completing = self._completing(self.linear.of_margins(dropped), places)
        data, of_added = self.linear.added(kept, completing)
        data, z = data.keep(places), np.c_[z, of_added]
        separated = np.pad((self.separated & ~dropped)[:, kept], ((0, 0), (0, of_added.shape[1])))
        in_doubt = self.linear.in_doubt(z, data.y, separated)
        found = coordinates_for(loss_around(self.problem, data, in_doubt))
        objective = found.objective
        if separated.any():
            objective = LossDifference(
                Data(replace(objective.losses.sample, anchor=z, separated=separated))
            )
        to_terms = sparse.eye_array(width, format="csc")[:, places].tocsr() @ found.to_terms
        return Coordinates(objective, to_terms, widened(found.units, places, width))

    def with_tied(self, pairs: Indices) -> Coordinates:
        """The loss once all the separated pairs but these have infinite margins."""
        dropped = self.cone.separated.copy()
        dropped[pairs] = False
        return self.without(self.linear.to_margins(dropped))

    def _completing(self, dropped: Mask, places: Indices) -> Indices:
        """A dropped pair for each flat direction in these columns: the pivots of their margins."""
        pairs, which = self.cone.pairs, np.flatnonzero(dropped)
        if not len(which):
            return which
        places = np.flatnonzero(np.isin(np.arange(pairs.width) % self.linear.data.width, places))
        directions = self.cone.flat_directions(dropped, places)
        if not len(directions):
            return which[:0]
        margins = pairs.rows.take(which).times(widened(directions, places, pairs.width))
        return which[np.flatnonzero(lu(margins.T, p_indices=True)[0] < len(directions))]


@dataclass(frozen=True)
class OptimumAtInfinity(Optimum):
    """The ``values`` give the tied pairs their best margins. The anchor has infinite scores."""

    pairs: Pairs
    separation: SeparationError

    def infinite_parameters(self, contrasts: Floats) -> Iterator[tuple[int, float, Indices]]:
        """Each parameter that diverges, its sign, and the pairs that only it can separate."""
        cone = self.pairs.cone
        by_class = np.reshape(np.array(self.separation.direction, object), (contrasts.shape[1], -1))
        direction = (contrasts.astype(int) @ by_class).ravel()
        for j in np.flatnonzero((direction != 0) & cone.diverging).tolist():
            if len(tied := cone.tied_without(j)):
                yield j, 1.0 if direction[j] > 0 else -1.0, tied


@np.errstate(all="ignore")
def extended_mle(data: Data[Problem], baseline: int = 0) -> Optimum:
    """Raise as ``fit`` does, except for a separation of rows in memory."""
    try:
        return optimum_of(data)
    except SeparationError as error:
        if not data.is_in_memory:
            raise
        separation = error.with_traceback(None)  # whose frames hold copies of the rows
    except ReflrError as error:
        error.args = (re.sub(r", or \w+ l2[^.]*", "", str(error)),)  # infer takes no penalty
        raise
    return _at_infinity(data.sample, separation, baseline)


def _at_infinity(problem: Problem, error: SeparationError, baseline: int) -> OptimumAtInfinity:
    # The tied rows must be judged as the verdict judged them.
    data = with_entry_slack(problem.observations)
    linear, has_rivals = pairs_for(data, baseline), data.predictor.scores > 1
    if has_rivals:  # the error names the rows, but not which rivals each rules out
        separated = np.isin(data.sources(), error.rows) & linear.to_margins(
            separated_rows(linear.rows)
        )
    else:
        direction = np.array(error.direction, object)
        separated = margin_signs(data, direction, exact=not error.up_to_rounding)[None] > 0
    cone = Cone(linear.rows, linear.of_margins(separated))
    pairs = Pairs(problem, linear, np.zeros((data.predictor.scores, len(data))), separated, cone)
    z, values = (
        _of_tied_pairs(pairs)
        if has_rivals
        else _of_tied_rows(pairs, np.array(error.direction, float))
    )
    objective = loss_around(problem, data, data.family.ruled_out(z, data.y, separated))
    return OptimumAtInfinity(values, objective, replace(pairs, z=z), error)


def _of_tied_rows(pairs: Pairs, direction: Floats) -> tuple[Floats, Floats]:
    """Scores with the tied pairs' best margins, and a table that gives them. It is a plain fit."""
    data, cone, is_tied = pairs.linear.data, pairs.cone, ~pairs.separated[0]
    family, kept = data.family, cone.independent
    values = objective_of(Data(data)).base_rate()  # it has no coefficients, and so no units
    if len(tied := data.take(np.flatnonzero(is_tied))):
        # Without the redundant parameters, this start has the same scores, and so its gaps open.
        redundant = np.delete(np.arange(data.width), kept)
        shares = spsolve(cone.vectors[:, redundant].T, values[0, redundant])
        start = values - np.atleast_1d(shares) @ cone.vectors
        solution = solution_of(Data(tied.keep(kept)), start[:, kept])
        values = widened(floats(solution.table()), kept, data.width)
    # Where a barrier holds a separated row, go along the direction until that row is past it.
    is_held = (family.plain(data.y)[1] != data.y) & ~is_tied
    margins, speeds = data.rows.times(np.vstack([values, direction]))[:, is_held]
    values = values + direction * np.max((1 - margins) / speeds, initial=0)
    z = family.normalised(_scores(data, values), data.y)
    if len(tied):  # the solution kept the digits that the product may have lost
        z[:, is_tied] += solution.scores().z - family.normalised(z[:, is_tied], tied.y)
    return z, values


def _of_tied_pairs(pairs: Pairs) -> tuple[Floats, Floats]:
    """The same for many classes, where a row may keep only some of its rivals."""
    data, coordinates = pairs.linear.data, pairs.without(pairs.separated)
    objective, loss = coordinates.objective, coordinates.objective.losses.sample
    tied = ~pairs.separated[:, ~pairs.separated.all(axis=0)]
    is_added = np.arange(len(loss.data)) >= tied.shape[1]
    objective.tilt(loss.anchor_residuals * ~is_added)
    point = minimum(objective, objective.at(objective.origin.theta))
    values = floats(data.predictor.centred(coordinates.to_user(point.theta)))
    margins = data.family.margins(_scores(data, values), data.y)
    margins[~pairs.separated] = loss.margins(point.z)[:, ~is_added][tied]
    return objective.softmax.from_margins(margins, data.y), values


def _scores(data: Observations, values: Floats) -> Floats:
    return data.rows.times(values) + (0 if data.offset is None else data.offset)
