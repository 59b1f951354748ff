"""``fit`` and ``certify``: the optimum, or the reason that there is none.

The rational and ball arithmetic is imported where it is first needed, so an ordinary fit never
loads FLINT.
"""

from collections.abc import Sequence
from fractions import Fraction

from reflr.certificate import Certificate
from reflr.display import with_progress
from reflr.errors import InputError
from reflr.inputs.numbers import whole_number
from reflr.limits import MOST_CERTIFIED_DIGITS, MOST_CERTIFIED_PARAMETERS, MOST_FITTED_PARAMETERS
from reflr.model import Model
from reflr.problem import Problem, require_problem
from reflr.proof.intervals import representative, settled
from reflr.solver.attempts import Attempt, attempts, first_attempt


def fit(problem: Problem) -> Model:
    """The optimum of ``problem``, to 12 digits.

    The error of coefficient j is at most ``1e-12 * max(|coef[j]|, 1 / spread of column j)``. The
    floor is 1 for the intercept and for a spread of 0. The spread is the weighted standard
    deviation or, with no intercept, the root mean square. ``fit`` checks this by an estimate in
    float64; :func:`certify` proves it.

    Raises:
        RankDeficientError: With no penalty, if columns are linearly dependent.
        SeparationError: With no penalty, if a hyperplane separates the classes.
        InputError: If there are more than 5,000 parameters.
        ConvergenceError: If the promised accuracy is out of reach.

    >>> fit(Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1]))
    Logistic model: 1 (positive) against 0
                    coefficient
      x0          1.21402758585
      intercept  -4.24909655048
    """
    attempt = _search(problem, "fit", MOST_FITTED_PARAMETERS)
    if attempt.assessment.accurate:
        return _model(problem, attempt.answer())
    return _certificate(problem, attempt, digits=15, progress=False).model


def certify(problem: Problem, digits: int = 20, *, progress: bool = False) -> Certificate:
    """The optimum of ``problem`` with a proof, in ball arithmetic.

    Args:
        problem: At most 1,000 parameters.
        digits: Each interval has a relative width of at most ``10**-digits``. At most 1,000.
        progress: Whether to count the steps on a progress bar.

    Raises:
        ReflrError: The same errors as :func:`fit`.

    >>> certify(Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1]), digits=30).model.intercept
    -4.249096550479971
    """
    digits = whole_number(digits, "digits", least=1)
    if digits > MOST_CERTIFIED_DIGITS:
        raise InputError(f"certify takes at most {MOST_CERTIFIED_DIGITS:,} digits, not {digits:,}.")
    attempt = _search(problem, "certify", MOST_CERTIFIED_PARAMETERS)
    return _certificate(problem, attempt, digits, progress)


def _certificate(problem: Problem, attempt: Attempt, digits: int, progress: bool) -> Certificate:
    from reflr.handover import refine_attempt

    stages = refine_attempt(attempt, lambda intervals: settled(intervals, digits))
    for stage in with_progress(stages, "certify", shown=progress):
        intervals = tuple(stage.intervals or ())
    model = _model(problem, [representative(interval) for interval in intervals])
    return Certificate(intervals, model, digits, tuple(problem.parameter_names))


def _search(problem: Problem, verb: str, most_parameters: int) -> Attempt:
    """The best that float64 can do, once it is known that there is an optimum to find."""
    require_problem(problem)
    parameters = problem.observations.parameters
    if parameters > most_parameters:
        raise InputError(
            f"{verb} takes at most {most_parameters:,} parameters, but the problem has "
            f"{parameters:,}. Use fewer columns."
        )
    if not problem.l2 and problem.observations.distinct_rows < parameters:
        from reflr.verdicts.refusals import too_few_rows

        raise too_few_rows(problem)
    first = first_attempt(problem.observations)
    if not first.assessment.robust and not problem.l2:
        from reflr.verdicts.refusals import require_optimum

        require_optimum(problem, first)
    for attempt in attempts(first):
        if attempt.assessment.accurate:
            break
    return attempt


def _model(problem: Problem, parameters: Sequence[Fraction | float]) -> Model:
    try:
        return Model.from_parameters(problem, [float(value) for value in parameters])
    except OverflowError:
        _, name = max(zip(map(abs, parameters), problem.parameter_names, strict=True))
        raise InputError(f"The coefficient of {name!r} overflows float64. Rescale it.") from None
