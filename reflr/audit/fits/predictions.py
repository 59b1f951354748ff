"""How far the predictions of given parameters are from an optimum's, in each kind of model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.audit.fits.measures import FIT_DIGITS, ROUNDING
from reflr.data.sparse import rows_of
from reflr.links import Matched
from reflr.models import Softmax
from reflr.models.conditional import Sets
from reflr.numerics.arrays import Floats, Indices, Mask, floats
from reflr.problem import Problem
from reflr.sigmoid import sigmoid

SAME_SCORES = 1e-10  # a gap between two scores that fit's 12 digits do not resolve


@dataclass(frozen=True)
class PredictionErrors:
    """How far the predictions of given parameters are from an optimum's.

    Right parameters do not imply right predictions: the terms of a score may be huge, and cancel.

    Attributes:
        probability: The largest error in a probability.
        beyond_rounding: Whether it is over a tolerance, even if the optimum's rounding is excused.
        beyond_fit: The same, if all of ``fit``'s own error is excused.
        changed_classes: The number of rows whose likeliest class differs, ties aside.
    """

    probability: float
    beyond_rounding: bool
    beyond_fit: bool
    changed_classes: int

    def __add__(self, other: "PredictionErrors") -> "PredictionErrors":
        return PredictionErrors(
            float(np.maximum(self.probability, other.probability)),
            self.beyond_rounding or other.beyond_rounding,
            self.beyond_fit or other.beyond_fit,
            self.changed_classes + other.changed_classes,
        )


@dataclass(frozen=True)
class _Predictions:
    """Those of an optimum in one chunk, and what a change in its parameters makes of them.

    Attributes:
        z: The optimum's scores, with a column for each of the user's ``rows``.
        change: What the change adds to them.
        terms: The total size of the terms of each score.
        overruled: For scores in place of ``z``, which rows get another class.
    """

    rows: Indices
    z: Floats
    change: Floats
    terms: Floats
    probabilities: Callable[[Floats], Floats]
    overruled: Callable[[Floats], Mask]


@np.errstate(all="ignore")
def prediction_errors(
    given: Floats, optimum: Floats, tolerance: float, chunk: Problem
) -> PredictionErrors:
    """Those in one chunk."""
    found = (_by_threshold if chunk.ordinal else _by_score)(chunk, optimum, given - optimum)
    z, change = found.z, found.change
    right = found.probabilities(z)

    def error(change: Floats) -> float:
        return float(np.abs(found.probabilities(z + change) - right).max())

    beyond = [False, False]
    if not (largest := error(change)) <= tolerance:
        slacks = ROUNDING * found.terms, 10.0**-FIT_DIGITS * found.terms
        beyond = [not error(change - change.clip(-each, each)) <= tolerance for each in slacks]
    changed = np.unique(found.rows[found.overruled(z + change)])
    return PredictionErrors(largest, beyond[0], beyond[1], len(changed))


def is_overruled(theirs: Floats, ours: Floats) -> Mask:
    """For each row of scores, whether their likeliest class is behind in ours, or is unknown."""
    chosen = ours[np.arange(len(ours)), theirs.argmax(axis=1)]
    return np.asarray((chosen < ours.max(axis=1) - SAME_SCORES) | np.isnan(theirs).any(axis=1))


def _by_score(chunk: Problem, optimum: Floats, error: Floats) -> _Predictions:
    """From the family's own scores. A matched set is told how many cases it has."""
    data, family = chunk.observations, chunk.observations.family
    z = data.scores(optimum)
    change = data.rows.times(data.predictor.centred(error.reshape(-1, data.width)))
    sizes = np.abs(optimum).reshape(-1, data.width).max(axis=0, keepdims=True)
    terms = np.hstack(data.rows.map(lambda _, block: block.mapped(abs).times(sizes)))
    if isinstance(family, Softmax):
        logarithms, likeliest = family.log_probabilities, family.likeliest

        def outscored(theirs: Floats) -> Mask:
            differs: Mask = (likeliest(theirs) != likeliest(z)) | ~np.isfinite(theirs).all(axis=0)
            differs[differs] = is_overruled(
                logarithms(theirs[:, differs]), logarithms(z[:, differs])
            )
            return differs

        return _Predictions(data.sources(), z, change, terms, family.probabilities, outscored)
    sets = Sets(data.y)
    link = Matched(data.y // 2, floats(sets.cases.repeat(sets.sizes)))

    def outranked(theirs: Floats) -> Mask:
        chosen = link.likeliest(theirs)
        return np.asarray(
            (chosen != link.likeliest(z + SAME_SCORES * chosen)) | np.isnan(theirs[0])
        )

    return _Predictions(data.sources(), z, change, terms, link.probabilities, outranked)


def _by_threshold(chunk: Problem, optimum: Floats, error: Floats) -> _Predictions:
    """From each row's log-odds of being above each threshold, which need not be in order."""
    used, columns = np.unique(chunk.observations.sources()), chunk.observations.columns
    rows = rows_of(chunk.X, intercept=False).take(used)
    z, change = (rows.times(w[None, :columns]) - w[columns:, None] for w in (optimum, error))
    z = z if chunk.offset is None else z + chunk.offset[used]
    sizes = np.abs(optimum)
    terms = np.hstack(rows.map(lambda _, block: block.mapped(abs).times(sizes[None, :columns])))

    def probabilities(z: Floats) -> Floats:
        return floats(-np.diff(sigmoid(z.T), prepend=1, append=0))

    def outscored(theirs: Floats) -> Mask:
        return is_overruled(probabilities(theirs), probabilities(z))

    return _Predictions(used, z, change, terms + sizes[columns:, None], probabilities, outscored)
