"""``infer`` itself."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from reflr.display.progress import shows_progress
from reflr.errors import InputError
from reflr.inference.counts import require_valid_errors, tallied
from reflr.inference.covariance.design import Errors, design_of, kind_of_errors
from reflr.inference.covariance.roots import Root
from reflr.inference.covariance.sandwich import Covariance
from reflr.inference.covariance.t_distribution import critical_value
from reflr.inference.delta_method.fitted import Fitted
from reflr.inference.estimates import Estimates, by_firth, by_likelihood, contrasts_with
from reflr.inference.firth.penalised_likelihood import require_two_classes
from reflr.inference.likelihood.deviance import constant_terms, deviances_of, null_intercepts
from reflr.inference.separation.extended_mle import OptimumAtInfinity, extended_mle
from reflr.inference.summary.coefficients import places_of
from reflr.inference.summary.matching_hints import strata_hint
from reflr.inference.table import Inference
from reflr.inputs.labels import position_of
from reflr.inputs.numbers import confidence, flag
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.model import Model
from reflr.models.predictor import names_by_class
from reflr.numerics.arrays import Floats, Indices, read_only
from reflr.problem import Problem, require_problem, takes_problem


@takes_problem
@shows_progress
def infer(
    problem: Problem,
    *,
    level: float = 0.95,
    intervals: Literal["profile", "wald"] | None = None,
    terms: str | Sequence[str] | None = None,
    firth: bool = False,
    baseline: object = None,
    errors: Literal["model", "robust"] | None = None,
    progress: bool | None = None,
) -> Inference:
    """Estimates with their standard errors, intervals and tests.

    A separated problem gets a table too, in which an estimate may be infinite or undetermined.

    Parameters
    ----------
    problem : Problem
        With no penalty, and at most 5,000 parameters beside the levels of one factor in a binary
        model. Any weights must be given as ``frequency_weight`` or as ``sampling_weight``.
    level : float, default 0.95
        The confidence of the intervals.
    intervals : {None, "profile", "wald"}, default None
        Profile-likelihood intervals and likelihood-ratio tests, or both from the standard errors.
        Either way, an interval spans the values that the test does not reject at ``1 - level``.
        By default they are profiles with the model's errors, but not on Dask, where profiles take
        many passes, nor for over 5,000 parameters. Sandwich errors have only Wald's.
    terms : str or sequence of str, optional
        The terms or columns that get profiles. The others get Wald's intervals and tests, which
        cost nothing more. Naming some asks for profiles, whatever the default would be.
    firth : bool, default False
        Whether to maximise Firth's penalised likelihood, whose estimates are always finite. It is
        for two classes and the model's errors. Those estimates are tested, not proved.
    baseline : label, optional
        The class against which a multinomial problem's others are set. By default it is the first
        of ``problem.classes``.
    errors : {None, "model", "robust"}, default None
        By default, the valid ones: a sandwich if the problem has ``sampling_weight``, ``clusters``
        or ``strata``, and else the inverse Hessian. ``"robust"`` always gives a sandwich.
        ``"model"`` always gives the inverse Hessian, and only it accepts a ``sample_weight``, or a
        ``frequency_weight`` that is not a whole number. It takes a weight of k for k observations.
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
        If there is a penalty, the weights' meaning is unclear, the problem or a stratum has only
        one cluster, or an option does not apply.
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
    require_valid_errors(problem, errors, "model", "robust")
    level = confidence(level)
    kind = kind_of_errors(problem, errors)
    names, base = _names_and_baseline(problem, baseline)
    intervals, profiled = _profiled(problem, len(names), intervals, terms, kind)
    if flag(firth, "firth"):
        _require_firth_applies(problem, kind)
    data, totals = tallied(problem, errors)
    design = None if kind == "model" else design_of(problem, kind)
    optimum = extended_mle(data, base)
    with np.errstate(all="ignore"):
        contrasts = contrasts_with(base, problem)
        for found in by_firth(data.sample) if firth else [by_likelihood(optimum, contrasts)]:
            covariance = found.covariance(design)
            standard_errors = _errors_of(found.values, covariance)
            quantile = critical_value(level, covariance.df)
            ends = np.array(_wald(found.values, standard_errors, quantile))
            if len(profiled):
                ends[:, profiled] = found.profiles(quantile**2 / 2, profiled)
            lower, upper, statistics = ends
        constant = constant_terms(data)
        null = null_intercepts(data, totals.class_weights, bool(constant))
        deviances = deviances_of(found.optimum.objective, null)
    is_intercept = problem.intercept or len(constant) == 1
    log_likelihood = deviances.saturated_log_likelihood - deviances.fitted / 2
    residual_df = totals.weight - totals.set_weight - len(names)
    return Inference(
        rows=totals.rows,
        class_counts=totals.class_counts(problem),
        events=totals.events(problem),
        names=tuple(names),
        estimates=read_only(found.values),
        standard_errors=read_only(standard_errors),
        lower=read_only(lower),
        upper=read_only(upper),
        statistics=read_only(statistics),
        deviance=deviances.fitted,
        null_deviance=deviances.null,
        log_likelihood=log_likelihood if problem.sampling_weight is None else np.nan,
        dispersion=deviances.pearson / residual_df
        if deviances.groups and residual_df > 0
        else None,
        residual_df=residual_df,
        level=level,
        intervals=intervals,
        firth=bool(firth),
        baseline=problem.classes.tolist()[base] if problem.multinomial else None,
        separation=optimum.separation if isinstance(optimum, OptimumAtInfinity) else None,
        errors=kind,
        df=covariance.df,
        sets=int(totals.sets[0]),
        uninformative_sets=int(totals.sets[1]),
        _profiled=profiled,
        _uninformative_rows=int(totals.sets[2]),
        _strata_hint=strata_hint(problem),
        _problem=problem,
        _data=data,
        _model=Model.from_parameters(problem, found.optimum.values.ravel()),
        _fitted=_fitted(problem, base, found, covariance, level),
        _within_groups=deviances.within_groups,
        _maxima=len(found.optimum.objective.minima),
        _intercepts=is_intercept
        & np.isin(np.arange(len(names)) % len(found.coordinates.units), constant),
    )


def _profiled(
    problem: Problem, parameters: int, intervals: object, terms: object, errors: Errors
) -> tuple[Literal["profile", "wald"], Indices]:
    """The kind of the intervals, and the places of the parameters that get profiles."""
    if intervals is not None and not (
        isinstance(intervals, str) and intervals in ("profile", "wald")
    ):
        raise InputError(f'intervals must be None, "profile" or "wald", but is {intervals!r}.')
    if intervals == "wald" and terms is not None:
        raise InputError(
            'terms says which estimates get profiles, so it does not go with intervals="wald". '
            "Leave one of them out."
        )
    is_asked = intervals == "profile" or terms is not None
    if is_asked and errors != "model":
        given = ['intervals="profile"'] * (intervals == "profile") + ["terms"] * (terms is not None)
        raise InputError(
            f"{given[0]} does not go with {errors} errors: a profile trusts the likelihood, and a "
            f"sandwich does not. Leave {' and '.join(x.split('=')[0] for x in given)} out, to get "
            "Wald's."
        )
    is_cheap = problem.data.is_in_memory and parameters <= MOST_FITTED_PARAMETERS
    if not (is_asked or (intervals is None and errors == "model" and is_cheap)):
        return "wald", np.arange(0)
    scores = parameters // len(problem.term_names)
    places = np.arange(parameters) if terms is None else np.sort(places_of(problem, terms, scores))
    if len(places) > MOST_FITTED_PARAMETERS:
        raise InputError(
            f"infer profiles at most {MOST_FITTED_PARAMETERS:,} parameters, not {len(places):,}. "
            "Name the ones that matter in terms."
        )
    return "profile" if len(places) else "wald", places


def _require_firth_applies(problem: Problem, errors: Errors) -> None:
    require_problem(problem, "firth=True")
    require_two_classes(problem)
    if errors != "model":
        raise InputError(
            f"firth=True does not go with {errors} errors. The penalty removes the bias only for "
            "independent observations that follow the model, and a sandwich is too small where "
            "the data are so few that it matters. Separated data get a table without it."
        )


def _names_and_baseline(problem: Problem, baseline: object) -> tuple[list[str], int]:
    """The reported parameters' names, and the position of the class that they leave out."""
    if not problem.multinomial:
        if baseline is not None:
            raise InputError(
                "baseline is for a multinomial problem. For two classes, see positive."
            )
        return problem.parameter_names, 0
    k = 0 if baseline is None else position_of(baseline, problem.classes, "baseline")
    labels = problem.classes.tolist()
    return names_by_class(labels[:k] + labels[k + 1 :], problem.term_names), k


def _errors_of(estimates: Floats, covariance: Covariance) -> Floats:
    found, lacks = covariance.standard_errors(Root.errors)
    return np.where(np.isfinite(estimates), np.where(lacks, np.nan, found), np.inf)


def _wald(estimates: Floats, errors: Floats, quantile: float) -> tuple[Floats, Floats, Floats]:
    """The limits so many errors from each estimate, and the square of its distance from 0."""
    centres = np.where(np.isfinite(estimates), estimates, 0.0)
    return centres - quantile * errors, centres + quantile * errors, (centres / errors) ** 2


def _fitted(
    problem: Problem, baseline: int, found: Estimates, covariance: Covariance, level: float
) -> Fitted:
    event = repr(problem.classes.tolist()[1]) if problem.trials is None else "success"
    return Fitted(
        classes=problem.classes,
        multinomial=problem.multinomial,
        ordinal=problem.ordinal,
        intercept=problem.intercept and not problem.ordinal,
        event="each class" if problem.multinomial else "each level" if problem.ordinal else event,
        baseline=baseline,
        estimates=found.finite_values,
        covariance=covariance,
        level=level,
        limits=found.limits,
    )
