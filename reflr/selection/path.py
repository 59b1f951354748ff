"""``penalty_path``: the optimum at each of many strengths of a penalty."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from reflr.display import Printable, Table, counted
from reflr.display.progress import shows_progress, tracked
from reflr.errors import InputError
from reflr.fitting.api import fit, fit_near, model_of, objective_for, ready_for_a_lasso
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.solve import accurate_solution, first_solution
from reflr.inputs.containers import as_array
from reflr.inputs.numbers import row_weights
from reflr.model import Model
from reflr.numerics.arrays import Floats, evenly_spaced, read_only
from reflr.problem import Problem, takes_problem, with_all_columns
from reflr.selection.screening import Screening

DEFAULT_COUNT = 50
DEFAULT_RANGE = 1e3


@dataclass(frozen=True, repr=False, eq=False)
class PenaltyPath(Printable):
    """The optima of one data set as one penalty varies.

    Attributes
    ----------
    penalty : str
        ``"l1"`` or ``"l2"``.
    strengths : ndarray
        Its values, in the order given.
    models : tuple of Model
        The optimum at each, with :func:`reflr.fit`'s promise.
    coefs : ndarray
        The ``coef`` of each model, one after another along the first axis.
    intercepts : ndarray
        The ``intercept`` of each model.
    thresholds : ndarray or None
        The ``thresholds`` of each model, if the problem is ordinal.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> reflr.penalty_path(problem, l2=[1, 10, 100]).coefs.shape
    (3, 1)
    """

    penalty: str
    strengths: Floats
    models: tuple[Model, ...]

    @property
    def coefs(self) -> Floats:
        """The ``coef`` of each model."""
        return np.array([model.coef for model in self.models])

    @property
    def intercepts(self) -> Floats:
        """The ``intercept`` of each model."""
        return np.array([model.intercept for model in self.models])

    @property
    def thresholds(self) -> Floats | None:
        """The ``thresholds`` of each model, if they have any."""
        each = [model.thresholds for model in self.models]
        return None if each[0] is None else np.array(each)

    def _table(self) -> Table:
        last = len(self.models) - 1
        rows = [
            [f"{self.strengths[k]:.4g}", f"{np.count_nonzero(w):,}", f"{np.abs(w).sum():.4g}"]
            for k in [*evenly_spaced(last, 7).tolist(), last]
            for w in [self.models[k].coef]
        ]
        many = sum(not model.unique for model in self.models)
        tied = f"At {counted(many, 'strength')} the lasso is tied, at least up to rounding."
        notes = [tied] if many else []
        title = f"The optimum at {counted(len(self.models), 'strength')} of {self.penalty}"
        return Table(title, [self.penalty, "not zero", "sum of sizes"], rows, notes)


@takes_problem
@shows_progress
def penalty_path(
    problem: Problem, *, l1: object = None, l2: object = None, progress: bool | None = None
) -> PenaltyPath:
    """Fit at many strengths of ``l1`` or of ``l2``, each time starting from the last optimum.

    Parameters
    ----------
    problem : Problem
        Its other penalty stays as it is.
    l1 : sequence of float, optional
        The strengths. With neither ``l1`` nor ``l2``, they are 50 that fall evenly on a
        logarithmic scale, from one that keeps every coefficient at zero to a thousandth of it.
    l2 : sequence of float, optional
        The strengths, in place of ``l1``.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    PenaltyPath

    Raises
    ------
    InputError
        If both ``l1`` and ``l2`` are given, or a strength is negative.
    ReflrError
        The same errors as :func:`fit`, at any of the strengths.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> path = reflr.penalty_path(problem, l1=[4, 2, 1])
    >>> print(path.coefs.round(3).ravel())
    [0.    0.361 0.674]
    """
    problem = with_all_columns(problem)
    name, strengths = read_strengths(problem, l1, l2)
    strongest_first = np.argsort(-strengths)
    fits = tracked(optima_along(problem, name, strengths[strongest_first].tolist()), len(strengths))
    models = dict(zip(strongest_first.tolist(), fits, strict=True))
    return PenaltyPath(name, strengths, tuple(models[k] for k in sorted(models)))


def read_strengths(problem: Problem, l1: object, l2: object) -> tuple[str, Floats]:
    """The name of the penalty that varies, and its values."""
    if l1 is not None and l2 is not None:
        raise InputError("A path varies one penalty. Set the other one in the problem.")
    name, given = ("l1", l1) if l2 is None else ("l2", l2)
    values = _default_strengths(problem) if given is None else as_array(given, name)
    if values.ndim != 1 or not len(values):
        raise InputError(f"{name} must be a list of strengths, but has shape {values.shape}.")
    return name, read_only(row_weights(values, name, len(values)))


def optima_along(problem: Problem, name: str, falling: list[float]) -> Iterator[Model]:
    """The model that ``fit`` would give at each of these strengths."""
    screening = near = None
    if name == "l1" and not problem.remainders:
        data = ready_for_a_lasso(problem.with_penalty(l1=1).data)
        screening = Screening(data.map(attrgetter("observations")))
    for strength in falling:
        here = problem.with_penalty(**{name: strength})
        if screening and strength:
            model = model_of(here, *screening.optimum_at(strength))
            model = model if model.unique else fit(here)  # as for any warm start
        else:
            model = fit_near(here, near)
        near = model.parameters(here)
        yield model


@np.errstate(all="ignore")
def _default_strengths(problem: Problem) -> Floats:
    """The first is a little above the steepest slope at zero, where a coefficient would tie."""
    objective = objective_for(ready_for_a_lasso(problem.with_penalty(l1=1).data))
    zeros = np.zeros(objective.predictor.free.shape)
    empty = ActiveSet(objective, objective.base_rate(), zeros)
    solution = accurate_solution(first_solution(empty.smooth, empty.scores.theta))
    slopes = objective.at(empty.widened(solution.theta)).gradient / objective.penalty.l1
    steepest = 1.01 * np.abs(slopes[:, ~objective.predictor.no_l1]).max(initial=0) or 1.0
    return np.geomspace(steepest, steepest / DEFAULT_RANGE, DEFAULT_COUNT, dtype=np.float64)
