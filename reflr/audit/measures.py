"""How far given parameters are from an optimum: in digits, in loss and in probability."""

import numpy as np
from scipy.linalg import khatri_rao

from reflr.data.spreads import floors_of
from reflr.errors import RankDeficientError
from reflr.fitting.lasso import search
from reflr.fitting.objective import scaled_objective
from reflr.fitting.verbs import fit
from reflr.numerics.arrays import EPSILON, Floats, Indices, Mask, dense, floats
from reflr.objective import MeanObjective, objective_of
from reflr.penalty import lasso, ridge
from reflr.problem import Problem
from reflr.sigmoid import sigmoid
from reflr.softmax import softmax
from reflr.training.target import Optima

MOST_DIGITS = 16.0  # what an exact float64 number is said to have
# What storing a parameter in float64 may do to it, and then centring the classes' rows.
ROUNDING = 4 * EPSILON
DEPENDENT = 1e-11  # a smaller share of the largest singular value is rounding, as in R's glm
SAME_SCORES = 1e-10  # two of a lasso's optima, each with 12 digits, have scores this close


def correct_digits(problem: Problem, given: Floats, optimum: Floats) -> Floats:
    """Each parameter's correct digits, from 0 to 16, by the measure of ``fit``'s promise."""
    return digits_above(floors_of(problem.observations), given, optimum)


@np.errstate(all="ignore")
def digits_above(floors: Floats, given: Floats, optimum: Floats) -> Floats:
    """The same, given each term's floor."""
    floor = np.resize(floors, len(optimum))
    error = np.abs(given - optimum) / np.maximum(np.abs(optimum), floor)
    return floats(np.nan_to_num(-np.log10(error), nan=0.0).clip(0, MOST_DIGITS) + 0.0)


@np.errstate(all="ignore")
def excess_loss(problem: Problem, given: Floats, optimum: Floats) -> float:
    """F(given) − F(optimum), summed as each term's rise above its tangent so that none cancels."""
    objective = objective_of(problem)
    data = problem.observations
    error = given - optimum
    z = data.family.normalised(np.atleast_2d(objective.scores(optimum).T))
    change = np.atleast_2d(objective.times(objective.centred(error)).T)
    rise = np.maximum(data.family.divergence(z, data.y)(change), 0)
    penalties = ridge(error, objective.l2)
    if problem.l1:
        tangent = float(objective.lasso_slopes(optimum) @ given)
        penalties += max(lasso(given, objective.l1) - tangent, 0)
    weights = data.weights()
    return float(weights @ rise + weights.sum() * penalties)


@np.errstate(all="ignore")
def probability_error(
    problem: Problem, given: Floats, optimum: Floats, *, excused: float = 0.0
) -> float:
    """The largest error in a predicted probability, over the problem's own rows.

    What a relative error of ``excused`` in each parameter could do to a score is left out.
    """
    objective = objective_of(problem)
    probabilities = softmax if problem.multinomial else sigmoid
    z = objective.scores(optimum)
    change = objective.times(objective.centred(given - optimum))
    if excused:
        slack = excused * _sizes_of_terms(objective, optimum)
        change = change - np.clip(change.T, -slack, slack).T
    return float(np.abs(probabilities(z + change) - probabilities(z)).max())


@np.errstate(all="ignore")
def changed_classes(problem: Problem, given: Floats, optimum: Floats) -> int:
    """The number of the problem's rows whose likeliest class is not the optimum's, ties aside."""
    objective = objective_of(problem)
    ours = objective.scores(optimum)
    theirs = ours + objective.times(objective.centred(given - optimum))
    if not problem.multinomial:
        ours, theirs = (np.column_stack([np.zeros_like(z), z]) for z in (ours, theirs))
    return len(np.unique(problem.observations.sources()[is_overruled(theirs, ours)]))


def is_overruled(theirs: Floats, ours: Floats) -> Mask:
    """For each row of scores, whether their likeliest class is behind in ours, or is unknown."""
    chosen = ours[np.arange(len(ours)), theirs.argmax(axis=1)]
    return np.asarray((chosen < ours.max(axis=1) - SAME_SCORES) | np.isnan(theirs).any(axis=1))


def predicts_to(digits: float, problem: Problem, given: Floats, optimum: Floats) -> bool:
    """Whether every probability has these decimal places, as far as float64 parameters allow.

    Right parameters do not imply it: the terms of a score may be huge, and cancel.
    """
    return bool(probability_error(problem, given, optimum, excused=ROUNDING) <= 10.0**-digits)


@np.errstate(all="ignore")
def nearest_optimum(problem: Problem, given: Floats, optima: Optima) -> Floats:
    """The optimum or, if there are many, one that is close to ``given``."""
    if optima.unique or not np.isfinite(given).all():
        return optima.one
    if problem.l1:
        return _nearest_of_lasso(problem, given, optima.one)
    floors = floors_of(problem.observations)[:, None]
    theirs, ours = (each.reshape(-1, len(floors)).T / floors for each in (given, optima.one))
    directions = optima.null_space / floors
    directions /= np.abs(directions).max(axis=0)
    nearest = ours + directions @ np.linalg.lstsq(directions, np.nan_to_num(theirs - ours))[0]
    # Moving between optima spreads the rounding of the largest parameter over the others.
    is_rounding = np.abs(nearest - theirs) <= ROUNDING * np.abs(ours).max()
    return floats(np.where(is_rounding.T.ravel(), given, (nearest * floors).T.ravel()))


def dependence_is_rounded(problem: Problem) -> bool:
    """Of a problem with many optima, whether it has them only up to rounding."""
    if problem.l1:
        return bool(search.optimum(scaled_objective(problem.observations), None).up_to_rounding)
    try:
        fit(problem)
    except RankDeficientError as error:
        return error.up_to_rounding
    return False


def _sizes_of_terms(objective: MeanObjective, w: Floats) -> Floats:
    """Σ |xᵢⱼ wⱼ| for each row, with the largest wⱼ of any class."""
    return floats(abs(objective.X) @ np.abs(w).reshape(objective.scores_a_row, -1).max(axis=0))


def _nearest_of_lasso(problem: Problem, given: Floats, optimum: Floats) -> Floats:
    """The optima are the points with the same predictions and no sign against its slope."""
    objective = objective_of(problem)
    floors = np.resize(floors_of(problem.observations), len(optimum))
    slopes = objective.lasso_slopes(optimum)
    places = np.flatnonzero(np.abs(slopes) == objective.l1)  # the rest are zero in every optimum
    A = _effects(objective, places, floors)
    z = A @ (optimum / floors)[places]
    free = np.ones(len(places), dtype=bool)
    while free.any():
        w = np.where(free, given[places] / floors[places], 0.0)
        w[free] += np.linalg.lstsq(A[:, free], z - A @ w, rcond=DEPENDENT)[0]
        if not (wrong := w * slopes[places] < 0).any():
            nearest = np.zeros_like(optimum)
            nearest[places] = w * floors[places]
            ours, theirs = (_log_odds(objective, each) for each in (optimum, nearest))
            is_optimal = np.allclose(theirs, ours, rtol=SAME_SCORES, atol=SAME_SCORES)
            return nearest if is_optimal else optimum
        free &= ~wrong
    return optimum


def _effects(objective: MeanObjective, places: Indices, floors: Floats) -> Floats:
    """A column for each of these parameters. A combination is 0 if it changes no prediction."""
    scores, terms = np.divmod(places, objective.X.shape[1])
    used, where = np.unique(terms, return_inverse=True)
    columns = dense(objective.X[:, used]) * floors[used]
    if objective.scores_a_row == 1:
        return floats(columns)
    # R has the same relations in few rows, which matters as each class needs a copy.
    R = floats(np.linalg.qr(columns, mode="r"))
    centring = np.eye(objective.scores_a_row) - 1 / objective.scores_a_row
    return floats(khatri_rao(centring[:, scores], R[:, where]))


def _log_odds(objective: MeanObjective, w: Floats) -> Floats:
    z = objective.times(w)
    return z if z.ndim == 1 else z - z[:, :1]
