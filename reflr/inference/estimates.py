"""``infer`` itself."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
from scipy.special import erfinv

from reflr.data.labels import position_of
from reflr.data.numbers import flag, positive
from reflr.display.progress import shows_progress, tracked
from reflr.errors import ConvergenceError, InputError
from reflr.inference.counts import counts_of, require_valid_errors
from reflr.inference.deviance import constant_terms, null_deviance, saturated_log_likelihood
from reflr.inference.limits import limit_of
from reflr.inference.profile import Profile
from reflr.inference.starts import movable_rows
from reflr.inference.table import Inference
from reflr.inference.terms import Estimates, by_firth, by_likelihood
from reflr.model import Model
from reflr.numerics.arrays import Floats, read_only
from reflr.problem import Problem, names_by_class, takes_problem


@takes_problem
@shows_progress
def infer(
    problem: Problem,
    *,
    level: float = 0.95,
    intervals: Literal["profile", "wald"] = "profile",
    firth: bool = False,
    baseline: object = None,
    errors: Literal["model"] | None = None,
    progress: bool | None = None,
) -> Inference:
    """Estimates with their standard errors, intervals and tests.

    A separated problem gets a table too, in which an estimate may be infinite or undetermined.

    Parameters
    ----------
    problem : Problem
        With no penalty, and at most 5,000 parameters. A weight of k is k independent observations.
    level : float, default 0.95
        The confidence of the intervals.
    intervals : {"profile", "wald"}, default "profile"
        Profile-likelihood intervals and likelihood-ratio tests, or both from the standard errors.
        Either way, an interval spans the values that the test does not reject at ``1 - level``.
    firth : bool, default False
        Whether to maximise Firth's penalised likelihood, whose estimates are always finite. It is
        for two classes. Those estimates are tested, not proved.
    baseline : label, optional
        The class against which a multinomial problem's others are set. By default it is the first
        of ``problem.classes``.
    errors : {None, "model"}, default None
        The errors come from the inverse Hessian, which is valid only if the weights count
        observations. So weights that are not whole numbers are refused, unless this is ``"model"``.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    Inference
        The table.

    Raises
    ------
    InputError
        If there is a penalty, a weight cannot be a count, or an option does not apply.
    RankDeficientError
        If columns are linearly dependent.
    ConvergenceError
        If float64 cannot reach an estimate or a limit, as with a sentinel in a column.

    Examples
    --------
    >>> import reflr
    >>> table = reflr.infer(reflr.Problem([0, 1], [3, 5], trials=[10, 5]))
    >>> print(table.estimates.round(3), table.lower.round(3))
    [   inf -0.847] [ 1.284 -2.382]
    """
    require_valid_errors(problem, errors)
    if positive(level, "level") >= 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
    if not isinstance(intervals, str) or intervals not in ("profile", "wald"):
        raise InputError(f'intervals must be "profile" or "wald", but is {intervals!r}.')
    if flag(firth, "firth") and problem.multinomial:
        raise InputError("firth=True is for two classes, so it does not go with multinomial=True.")
    names, mixing, base = _contrasts(problem, baseline)
    limit = limit_of(problem, base)
    target = float(erfinv(level)) ** 2  # half the chi-square quantile
    with np.errstate(all="ignore"):
        for found in by_firth(problem) if firth else [by_likelihood(problem, limit, mixing)]:
            columns = _with_errors(len(names), found)
            if intervals == "profile":
                columns |= _profiled(len(names), found, target)
                continue
            columns |= _wald(columns["estimates"], columns["standard_errors"], target)
            if firth and _may_have_other_maxima(found):
                # The profiles are part of the search for the highest. Their limits are not needed.
                with suppress(ConvergenceError):
                    _profiled(len(names), found, target)
        constant = constant_terms(problem)
        null = null_deviance(problem, intercept=bool(constant))
    rows = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    arrays: dict[str, Any] = {name: read_only(column) for name, column in columns.items()}
    parameters = columns["estimates"] if firth else limit.values.ravel()
    root = np.full((len(names), found.root.shape[1]), np.nan)
    root[[term.place for term in found.finite]] = found.root
    return Inference(
        names=tuple(names),
        **arrays,
        **counts_of(problem),
        deviance=found.deviance,
        null_deviance=null,
        log_likelihood=saturated_log_likelihood(problem) - found.deviance / 2,
        residual_df=float(np.sum(rows, where=problem.trials != 0)) - len(names),
        level=float(level),
        intervals=intervals,
        firth=bool(firth),
        baseline=problem.classes.tolist()[base] if problem.multinomial else None,
        separation=limit.separation,
        errors="model",
        df=np.inf,
        _problem=problem,
        _model=Model.from_parameters(problem, parameters),
        _root=root,
        _model_root=root,
        _design_df=np.inf,
        _maxima=max((len(term.surface.minima) for term in found.finite), default=1),
        _grouped=problem.trials is not None,
        _weighted=problem.sample_weight is not None,
        _intercepts=tuple([j % problem.observations.width] == constant for j in range(len(names))),
    )


def _may_have_other_maxima(found: Estimates) -> bool:
    surface = found.finite[0].surface
    peak = surface.at(surface.minima[0])
    if len(surface.minima) > 1 or peak.factor is None:
        return True
    count, _ = movable_rows(surface, peak.z, peak.factor)
    return count > 0


def _with_errors(size: int, found: Estimates) -> dict[str, Floats]:
    """The estimates, their errors and their covariance. What is not found is undetermined."""
    estimates = np.full(size, np.nan)
    errors = np.full(size, np.inf)
    for term in [*found.finite, *found.infinite]:
        estimates[term.place] = term.estimate
    finite = [term.place for term in found.finite]
    covariance = np.full((size, size), np.nan)
    np.fill_diagonal(covariance, np.inf)
    covariance[np.ix_(finite, finite)] = found.root @ found.root.T
    errors[finite] = np.hypot.reduce(found.root, axis=1, initial=0)
    return {"estimates": estimates, "standard_errors": errors, "covariance": covariance}


def _wald(estimates: Floats, errors: Floats, target: float) -> dict[str, Floats]:
    """Where each profile's parabola has risen by ``target``, and twice its rise at 0."""
    centres = np.where(np.isfinite(estimates), estimates, 0.0)
    reach = np.sqrt(2 * target) * errors
    return {
        "lower": centres - reach,
        "upper": centres + reach,
        "statistics": (centres / errors) ** 2,
    }


def _profiled(size: int, found: Estimates, target: float) -> dict[str, Floats]:
    """The same for the profiles themselves. That of an undetermined term is level."""
    lower = np.full(size, -np.inf)
    upper = np.full(size, np.inf)
    statistics = np.zeros(size)
    terms = [*found.finite, *found.infinite]
    for term in tracked(terms, len(terms)):
        profile = Profile(term.surface, term.reader)
        statistics[term.place] = 2 * profile.rise_at(-term.anchored / term.unit)
        for way, limits in ((-1.0, lower), (1.0, upper)):
            if way * term.estimate < np.inf:
                limits[term.place] = term.anchored + term.unit * profile.limit(way, target)
    return {"lower": lower, "upper": upper, "statistics": statistics}


def _contrasts(problem: Problem, baseline: object) -> tuple[list[str], Floats, int]:
    """The reported parameters' names, how they mix the classes, and the baseline's position."""
    if not problem.multinomial:
        if baseline is not None:
            raise InputError(
                "baseline is for a multinomial problem. For two classes, see positive."
            )
        return problem.parameter_names, np.ones((1, 1)), 0
    k = 0 if baseline is None else position_of(baseline, problem.classes, "baseline")
    labels = problem.classes.tolist()
    each = np.eye(len(problem.classes))
    names = names_by_class(labels[:k] + labels[k + 1 :], problem.term_names)
    return names, np.delete(each - each[k], k, axis=0), k
