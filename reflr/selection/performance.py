"""How well a fit predicts some weighting of a problem's rows, in the same three measures for all.

The AUC is the share of pairs of rows with different outcomes that the scores put in order. The
Brier score is the mean squared error of the probabilities. The calibration slope is the coefficient
of the scores when the same model is fitted to them alone: below 1, predictions are too extreme.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from reflr.errors import ReflrError
from reflr.fitting.api import fit_from
from reflr.inputs.labels import ranks
from reflr.links import Cumulative, Link, Matched
from reflr.metrics.ranking import weight_below
from reflr.model import Model, family_of
from reflr.models import PenaltyFactors
from reflr.numerics.arrays import Floats, Indices, floats
from reflr.problem import Problem, penalised, read_again

MEASURES = ("auc", "brier", "calibration slope")


class Performance:
    """That of one model, on a problem that has one outcome in each row."""

    def __init__(self, problem: Problem, model: Model) -> None:
        self.problem = problem
        self.y = problem.y.astype(np.intp)
        self.sets = None if problem.matched is None else ranks(problem.matched)
        self.linear = floats(problem.X @ np.atleast_2d(model.coef).T)
        self.scores = self.linear + model.intercept
        if problem.offset is not None:
            self.scores += problem.offset[:, None]
        link: Link = family_of(model) if model.thresholds is None else Cumulative(model.thresholds)
        if self.sets is not None:
            link = Matched(self.sets, floats(np.bincount(self.sets, self.y)[self.sets]))
        self.link = link

    def on(self, weights: Floats, is_optimum: bool = False) -> Floats:
        """The :data:`MEASURES`. If the model ``is_optimum`` of that loss, its slope is 1."""
        slope = 1.0 if is_optimum and self.linear.any() else self.slope(weights)
        return np.array([self.auc(weights), self.brier(weights), slope])

    def auc(self, weights: Floats) -> float:
        """With many classes it is the mean of each one's against the rest."""
        if not self.problem.multinomial:
            return self._concordance(self.scores[:, 0], self.y, weights)
        by_class = enumerate(self.link.log_probabilities(self.scores.T).T)
        return float(
            np.mean([self._concordance(x, 1 * (self.y == k), weights) for k, x in by_class])
        )

    def brier(self, weights: Floats) -> float:
        """With more than two classes, a row's squared errors are summed over them."""
        errors = self.link.probabilities(self.scores.T)
        errors[np.arange(len(self.y)), self.y] -= 1
        squares = (errors**2).sum(axis=1) / (2 if errors.shape[1] == 2 else 1)
        return float(np.average(squares, weights=weights))

    def slope(self, weights: Floats) -> float:
        """It is NaN if the scores are all equal, or separate the classes."""
        with suppress(ReflrError):
            return float(fit_from(self._on_scores(weights).data, None).coef[0])
        return np.nan

    def _on_scores(self, weights: Floats) -> Problem:
        problem = self.problem
        if not problem.multinomial:
            plain = penalised(problem, l2=0.0, l1=0.0, factors=PenaltyFactors())
            return read_again(plain, X=self.linear, sample_weight=weights)
        # One slope for all the classes: each row is a set, in which its own class is chosen.
        rows, classes = self.linear.shape
        dummies = sparse.eye_array(classes, format="csr")[:, 1 : None if problem.intercept else 1]
        X = sparse.hstack([self.linear.reshape(-1, 1), dummies[np.tile(range(classes), rows)]])
        is_chosen = (self.y[:, None] == np.arange(classes)).ravel()
        sets = np.arange(rows).repeat(classes)
        return Problem(X, is_chosen, sample_weight=weights[sets], matched=sets)

    def _concordance(self, scores: Floats, levels: Indices, weights: Floats) -> float:
        """Among matched rows a pair is within a set, and counts for that set's weight."""
        sets = np.zeros(len(scores), np.intp) if self.sets is None else self.sets
        places = np.unique(scores, return_inverse=True)[1]
        if self.sets is not None:
            places = np.unique(sets * len(scores) + places, return_inverse=True)[1]
        in_order = pairs = 0.0
        for level in range(1, levels.max() + 1):
            lower = floats((levels < level) * (weights if self.sets is None else 1))
            in_set = np.bincount(sets, lower)
            below = weight_below(places, lower) - (in_set.cumsum() - in_set)[sets]
            in_order += weights * (levels == level) @ below
            pairs += weights * (levels == level) @ in_set[sets]
        return float(in_order / pairs)
