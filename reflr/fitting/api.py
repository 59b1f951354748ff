"""``fit`` and ``certify``: the optimum, or the reason that there is none.

The rational and ball arithmetic is imported where it is first needed, so an ordinary fit never
loads FLINT.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from reflr.data.data import Data
from reflr.display.progress import shows_progress
from reflr.errors import InputError, RankDeficientError, ReflrError, SeparationError
from reflr.fitting.certificate import Certificate
from reflr.fitting.conversion import fit_as_given, require_unchanged
from reflr.fitting.curvature.products import takes_any_width
from reflr.fitting.existence.check import require_optimum, with_true_relations
from reflr.fitting.existence.errors import among_all_terms, not_unique, tied, too_few_rows
from reflr.fitting.lasso import solve as lasso
from reflr.fitting.objective import Objective, objective_of
from reflr.fitting.solution import Solution
from reflr.fitting.solve import accurate_solution, best_solution, first_solution
from reflr.inputs.formulas.cells import widest_factor
from reflr.inputs.numbers import whole_number
from reflr.limits import MOST_CERTIFIED_DIGITS, MOST_CERTIFIED_PARAMETERS, MOST_FITTED_PARAMETERS
from reflr.model import Model
from reflr.models import Softmax
from reflr.numerics.arrays import AnyArray, Floats, Mask, floats
from reflr.problem import Problem, require_problem, takes_problem, with_terms
from reflr.proof.intervals import LARGEST, Interval, reported, representative

SLIGHT_CHANGE = 1.001  # of l1: it shows in four digits
SLIGHT_RIDGE = 1e-6  # as a share of l1


@takes_problem
@shows_progress
def fit(problem: Problem, *, progress: bool | None = None) -> Model:
    """The optimum of ``problem``, to 12 digits.

    The error of coefficient j is at most ``1e-12 * max(|coef[j]|, 1 / spread of column j)``. The
    floor is 1 for the intercept and for a spread of 0. The spread is the weighted standard
    deviation or, with no intercept, the root mean square. ``fit`` checks this by an estimate in
    float64; :func:`certify` proves it.

    With ``l1`` some coefficients are exactly 0, and one within that error of 0 may be among them.
    If the lasso is tied, one optimum is returned, the same each time, and its ``unique`` is
    ``False``. That is usual with an even number of classes. A tie may hold only up to rounding:
    the objective is level in some direction to all of float64's digits.

    The 12 digits are those of the data as given. If conversion to float64 changed any, as it does
    most decimals, a second fit measures the effect and undoes it.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    Model

    Raises
    ------
    RankDeficientError
        If columns that have no penalty are linearly dependent.
    SeparationError
        If columns that have no penalty separate the classes.
    InputError
        If conversion to float64 would cost any of the 12 digits or, with no penalty, if there are
        more than 5,000 parameters.
    ConvergenceError
        If the promised accuracy is out of reach.

    Examples
    --------
    >>> import reflr
    >>> reflr.fit(reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1]))
    Logistic model: 1 (positive) against 0
                    coefficient
      x0          1.21402758585
      intercept  -4.24909655048
    """
    return fit_from(problem.data, None)


def fit_from(chunks: Data[Problem], near: Floats | None) -> Model:
    """:func:`fit`, perhaps sooner for starting at ``near``, in the order of ``parameter_names``."""
    if chunks.sample.remainders and chunks.is_in_memory:
        return fit_as_given(chunks.sample, near, lambda each, near: _fit(each.data, near))
    return _fit(chunks, near)


def fit_near(problem: Problem, near: Floats | None) -> Model:
    """The same. Which of many optima a warm start finds is chance, so there ``fit`` chooses."""
    model = fit_from(problem.data, near)
    return model if model.unique or near is None else fit(problem)


def _fit(chunks: Data[Problem], near: Floats | None) -> Model:
    if chunks.sample.observations.penalty.has_lasso:
        objective = objective_for(ready_for_a_lasso(chunks))
        found = lasso.optimum(objective, _scaled(objective, near))
        return model_of(chunks.sample, found.table(), found.is_unique)
    return model_of(chunks.sample, accurate_solution(solution_that_exists(chunks, near)).table())


def solution_that_exists(
    chunks: Data[Problem],
    near: Floats | None = None,
    verb: str = "fit",
    most_parameters: int = MOST_FITTED_PARAMETERS,
) -> Solution:
    """The first solution of a problem with no L1 term, or the error that says why it has none."""
    data = chunks.sample.observations
    is_too_wide = data.predictor.parameters > most_parameters and not takes_any_width(data)
    may_eliminate = verb != "certify" and chunks.is_in_memory and data.may_eliminate
    if is_too_wide and not (may_eliminate and data.rows.levels):
        case, advice = "With no penalty", ", or set l2 > 0"
        if not isinstance(data.family, Softmax):
            case, advice = f"For the {data.family.name} model with no l1", ", or set l1 > 0"
        raise InputError(
            f"{case}, {verb} takes at most {most_parameters:,} parameters, but the "
            f"problem has {data.predictor.parameters:,}. Use fewer columns{advice}."
            + widest_factor(chunks.sample.source)
        )
    if data.penalty.is_present:
        return _first_solution(objective_for(with_an_optimum(chunks)), near)
    chunks, first = _deciding(chunks, near)
    if chunks.is_in_memory:
        return replace(first, objective=replace(first.objective, has_optimum=True))
    objective = replace(objective_for(chunks), has_optimum=True)
    return _first_solution(objective, floats(first.table()) if near is None else near)


def with_an_optimum(chunks: Data[Problem]) -> Data[Problem]:
    """A penalised problem, or the error for a separation or a dependence among its free columns."""
    data = chunks.sample.observations
    if data.penalty.is_coercive or len(free := data.penalty.unpenalised) == data.intercepts:
        return chunks
    alone = chunks.map(partial(with_terms, free))
    try:
        return chunks.with_sample_of(_deciding(alone, None)[0])
    except (RankDeficientError, SeparationError) as error:
        raise among_all_terms(error, free, data.width) from None


def _deciding(chunks: Data[Problem], near: Floats | None) -> tuple[Data[Problem], Solution]:
    if chunks.is_whole and chunks.sample.observations.has_too_few_rows:
        raise too_few_rows(chunks.sample)
    return require_optimum(chunks, lambda rows: _first_solution(objective_of(Data(rows)), near))


def _first_solution(objective: Objective, near: Floats | None) -> Solution:
    return first_solution(objective, _scaled(objective, near))


def objective_for(chunks: Data[Problem]) -> Objective:
    """The problem's objective in float64."""
    return objective_of(chunks.map(attrgetter("observations")))


def ready_for_a_lasso(chunks: Data[Problem]) -> Data[Problem]:
    """With an optimum, and with rows in memory that show its ties unless a ridge rules them out."""
    chunks = with_an_optimum(chunks)
    return chunks if chunks.sample.observations.penalty.has_ridge else with_true_relations(chunks)


@takes_problem
@shows_progress
def certify(problem: Problem, digits: int = 20, *, progress: bool | None = None) -> Certificate:
    """The optimum of ``problem`` with a proof, in ball arithmetic.

    Parameters
    ----------
    problem : Problem
        With no ``l2``, it may have at most 1,000 parameters that are not held at zero by ``l1``.
    digits : int, default 20
        Each interval has a relative width of at most ``10**-digits``. At most 1,000.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    Certificate

    Raises
    ------
    InputError
        If conversion to float64 changed any of the problem's numbers, such as ``Decimal("0.1")``.
    RankDeficientError
        With ``l1``, if the optimum is not unique.
    ConvergenceError
        With ``l1``, if a coefficient is on the very point of leaving zero, or the objective is
        level there to hundreds of digits. The message gives nearby strengths that have a proof.
    ReflrError
        The same errors as :func:`fit`.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> reflr.certify(problem, digits=30).model.intercept
    -4.249096550479971
    """
    require_problem(problem, "certify")
    digits = whole_number(digits, "digits", least=1)
    if digits > MOST_CERTIFIED_DIGITS:
        raise InputError(f"certify takes at most {MOST_CERTIFIED_DIGITS:,} digits, not {digits:,}.")
    require_unchanged(problem)
    intervals = proved_intervals(problem, digits)
    model = model_of(problem, np.array([*map(representative, intervals)]))
    return Certificate(tuple(intervals), model, digits, tuple(problem.parameter_names))


def proved_intervals(problem: Problem, digits: int) -> list[Interval]:
    """An interval for each parameter that a model reports."""
    from reflr.fitting.to_proof import proved

    if problem.observations.penalty.has_lasso:
        intervals, ties = _lasso_intervals(problem, digits)
        if ties.any():
            raise tied(problem, ties, _remedy(problem, digits))
        return intervals
    data = problem.observations
    has_free_columns = takes_any_width(data) and not data.penalty.is_strictly_convex
    if has_free_columns and data.predictor.parameters > MOST_CERTIFIED_PARAMETERS:
        raise InputError(
            f"With a penalty_factor of 0, certify takes at most {MOST_CERTIFIED_PARAMETERS:,} "
            f"parameters, but the problem has {data.predictor.parameters:,}. Make it a small one."
        )
    first = solution_that_exists(problem.data, None, "certify", MOST_CERTIFIED_PARAMETERS)
    return reported(proved(best_solution(first), digits).intervals or [], problem.observations)


def _lasso_intervals(problem: Problem, digits: int) -> tuple[list[Interval], Mask]:
    """The intervals, and any coefficients whose tie keeps them from being a proof."""
    from reflr.fitting.lasso.proof import proof_of

    found = lasso.optimum(objective_for(ready_for_a_lasso(problem.data)))
    if found.moves:
        raise not_unique(problem, found.moves)
    if (proof := proof_of(found, digits)).moves:
        raise not_unique(problem, proof.moves)
    return proof.intervals, proof.ties


def _remedy(problem: Problem, digits: int) -> dict[str, float]:
    """Nearby strengths that are free of a tie. They are tried, since some ties hold at every l1."""
    l1 = {"l1": float(f"{SLIGHT_CHANGE * problem.l1:.4g}")}
    l2 = {"l2": float(f"{max(SLIGHT_RIDGE * problem.l1, 2 * problem.l2):.1g}")}
    for remedy in (l1, l2, l1 | l2):
        with suppress(ReflrError):
            if not _lasso_intervals(problem.with_penalty(**remedy), digits)[1].any():
                return remedy
    return {}


@np.errstate(all="ignore")
def _scaled(objective: Objective, parameters: Floats | None) -> Floats | None:
    """A model's parameters as a table in the objective's coordinates."""
    if parameters is None:
        return None
    table = objective.scaling.from_user(parameters.reshape(objective.predictor.free.shape))
    return floats(objective.predictor.against_baseline(table))


def model_of(problem: Problem, values: AnyArray, is_unique: bool = True) -> Model:
    """The model with these parameters, which are floats or fractions."""
    limit: Any = LARGEST if values.dtype == object else np.inf
    overflows = ~(abs(values) < limit)
    if overflows.any():
        name = problem.parameter_names[overflows.argmax()]
        raise InputError(f"The coefficient of {name!r} overflows float64. Rescale it.")
    model = Model.from_parameters(problem, floats(values).ravel())
    return model if is_unique else replace(model, unique=False)
