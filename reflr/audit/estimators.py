"""Read the objective from another library's fitted object. Nothing here imports that library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reflr.arrays import Floats, Mask, floats
from reflr.audit.fits import FitReport, coefficients
from reflr.audit.neighbours import with_penalised_intercept
from reflr.conventions import to_reflr
from reflr.errors import InputError
from reflr.inputs.containers import as_array, as_frame
from reflr.inputs.features import read_features, read_matching, shaped_like
from reflr.inputs.labels import read_labels
from reflr.inputs.numbers import any_reals
from reflr.problem import Problem

Reading = tuple[Problem, object, object]  # with the coefficients and the intercept

# Settings that are read below, or that cannot change the optimum. Any other is refused.
_SCIKIT_LEARN = """C alpha class_weight dual fit_intercept intercept_scaling l1_ratio max_iter
    n_jobs penalty random_state solver tol verbose warm_start"""
_GLUM = """alpha cat_missing_method cat_missing_name categorical_format check_input copy_X
    drop_first expected_information family fit_intercept force_all_finite gradient_tol
    hessian_approx interaction_separator l1_ratio link max_inner_iter max_iter random_state robust
    selection solver start_params step_size_tol verbose warm_start"""
_REGULARISED = {"RegularizedResults": "statsmodels-glm", "L1BinaryResults": "statsmodels-logit"}


def estimator(
    fitted: object,
    X: object,
    y: object,
    sample_weight: object = None,
    *,
    offset: object = None,
    alpha: object = None,
    L1_wt: float | None = None,
    digits: float = 6,
) -> FitReport:
    """Whether a fitted object is the optimum of the objective that its own settings state.

    Args:
        fitted: A scikit-learn ``LogisticRegression``, reflr's own, the result of a statsmodels
            ``Logit``, ``MNLogit`` or binomial ``GLM``, or a binomial glum
            ``GeneralizedLinearRegressor``.
        X: What it was fitted on. For statsmodels, with or without the constant column.
        y: Likewise.
        sample_weight: Likewise. A statsmodels result keeps its own, and its offset.
        offset: Likewise, for glum.
        alpha: What was passed to statsmodels' ``fit_regularized``, whose result does not keep it.
        L1_wt: Likewise.
        digits: The digits that it must have.

    Raises:
        InputError: For any setting that reflr does not understand, by name.
    """
    library, kind = type(fitted).__module__.split(".")[0], type(fitted).__name__
    data = {"y": y, "sample_weight": sample_weight, "offset": offset}
    if library == "statsmodels" and hasattr(fitted, "params"):
        reading = _statsmodels(fitted, X, data, alpha, L1_wt)
    elif (library, kind) not in _READERS:
        raise InputError(
            f"Cannot read a {kind}: only a fitted scikit-learn LogisticRegression, statsmodels "
            "result or glum GeneralizedLinearRegressor. Use audit.coefficients for anything else."
        )
    elif not hasattr(fitted, "coef_"):
        raise InputError(f"This {kind} has not been fitted.")
    elif alpha is not None or L1_wt is not None:
        raise InputError(f"A {kind} keeps its penalty, so alpha and L1_wt do not apply.")
    else:
        reading = _READERS[library, kind](fitted, X, data)
    return coefficients(*reading, digits=digits)


def _scikit_learn(fitted: Any, X: object, data: dict[str, Any]) -> Reading:
    settings = _understood(fitted, _SCIKIT_LEARN)
    many, ours = len(fitted.classes_) > 2, type(fitted).__module__ == "reflr.estimator"
    if data["offset"] is not None:
        raise InputError("scikit-learn's LogisticRegression takes no offset.")
    coef = fitted.coef_.toarray() if hasattr(fitted.coef_, "toarray") else fitted.coef_
    older = settings.get("penalty", "")
    share = {"l1": 1.0, "l2": 0.0}.get(older, settings["l1_ratio"] or 0.0)
    if "C" not in settings or (ours and fitted.alpha is not None):  # 1.10 calls its inverse alpha
        settings["C"] = 1 / settings["alpha"] if settings["alpha"] else np.inf
    penalty = to_reflr("scikit-learn", C=np.inf if older is None else settings["C"], l1_ratio=share)
    X = _in_order(X, getattr(fitted, "feature_names_in_", None), coef.shape[1])
    options = {**penalty._asdict(), "intercept": fitted.fit_intercept, "multinomial": many}
    options["positive"] = None if many else fitted.classes_[1]
    problem = Problem(X, **data, **options)
    if many and problem.classes.tolist() != fitted.classes_.tolist():
        raise InputError(
            f"y holds {problem.classes}, but the fit has the classes {fitted.classes_}."
        )
    if fitted.class_weight is not None:
        weights = _class_weighted(problem, fitted.class_weight)
        problem = Problem(X, data["y"], sample_weight=weights, **options)
    if getattr(fitted, "solver_", fitted.solver) == "liblinear" and problem.intercept and not ours:
        value = settings.get("intercept_scaling", 1.0)
        coef = np.append(coef, fitted.intercept_ / value)
        return with_penalised_intercept(problem, value), coef, None
    return problem, coef, fitted.intercept_


def _class_weighted(problem: Problem, class_weight: str | Mapping[object, float]) -> Floats:
    labels = problem.y.astype(np.intp)
    weights = np.ones(len(labels)) if problem.sample_weight is None else problem.sample_weight
    if class_weight == "balanced":
        factors = weights.sum() / (len(problem.classes) * np.bincount(labels, weights))
    elif isinstance(class_weight, Mapping):
        by_text = {str(label): weight for label, weight in class_weight.items()}  # 1 serves for "1"
        classes = problem.classes.tolist()
        factors = floats([class_weight.get(c, by_text.get(str(c), 1.0)) for c in classes])
    else:
        raise InputError(f"The setting class_weight={class_weight!r} is not understood.")
    return floats(weights * factors[labels])


def _glum(fitted: Any, X: object, data: dict[str, Any]) -> Reading:
    _understood(fitted, _GLUM)
    _require("family", fitted.family_instance, "BinomialDistribution")
    _require("link", fitted.link_instance, "LogitLink")
    if np.ndim(fitted.alpha):
        raise InputError("The setting alpha is understood only as one number.")
    X = _in_order(X, fitted.feature_names_, len(fitted.coef_))
    problem = Problem(X, **data, intercept=fitted.fit_intercept)
    total = len(problem.y) if problem.sample_weight is None else problem.sample_weight.sum()
    penalty = to_reflr(
        "glum", alpha=fitted.alpha or 0, l1_ratio=fitted.l1_ratio, total_weight=total
    )
    return problem.with_penalty(l2=penalty.l2, l1=penalty.l1), fitted.coef_, fitted.intercept_


def _statsmodels(
    fitted: Any, X: object, data: dict[str, Any], alpha: object, L1_wt: float | None
) -> Reading:
    model, result = fitted.model, getattr(fitted, "_results", fitted)
    _require("model", model, "Logit", "MNLogit", "GLM")
    if model.exog is None:
        raise InputError("This result has lost its weights and offset to remove_data().")
    _require("result", result, "LogitResults", "GLMResults", "MultinomialResults", *_REGULARISED)
    for setting, name in (("constraints", "fit_constrained"), ("regularized", "refit")):
        if getattr(result, setting, None) is not None:
            raise InputError(f"The setting {name} is not understood.")
    if type(model).__name__ == "GLM":
        _require("family", model.family, "Binomial")
        _require("link", model.family.link, "Logit", "logit")
        if data["sample_weight"] is None and (model.freq_weights * model.var_weights != 1).any():
            data["sample_weight"] = model.freq_weights * model.var_weights
        counts = data["y"].to_numpy() if as_frame(data["y"], "y") is not None else data["y"]
        if (counts := as_array(counts, "y")).shape[1:] == (2,):  # successes, then failures
            data |= {"y": counts[:, 0], "trials": counts.sum(axis=1)}
    if data["offset"] is None:
        data["offset"] = getattr(model, "offset", None)

    params, ones = floats(fitted.params), (model.exog == 1).all(axis=0)
    ones &= np.cumsum(ones) == 1  # a second column of ones is a column like any other
    X = _without_constant(X, model.exog_names, ones)
    _require_same_design(X, model.exog[:, ~ones], np.array(model.exog_names)[~ones].tolist())
    strengths = _statsmodels_penalties(result, alpha, L1_wt, len(params), len(model.exog))
    if params.ndim == 2:  # contrasts with the first class, one column each
        problem = Problem(X, **data, intercept=bool(ones.any()), multinomial=True)
        table = np.insert(params, 0, 0.0, axis=1)[:, _statsmodels_order(problem, model)]
        return problem, table[~ones].T, table[ones].sum(axis=0)
    if (
        "trials" not in data
        and (labels := read_labels(data["y"], len(model.exog))).dtype.kind in "UO"
    ):
        data["positive"] = labels[np.argmax(model.endog)]  # a formula takes the first level
    l2, l1 = common = strengths[~ones].max(axis=0, initial=0)
    if (strengths[~ones] != common).any() or (strengths[ones] != common)[strengths[ones] > 0].any():
        raise InputError("The setting alpha must be one strength, though the constant's may be 0.")
    problem = Problem(X, **data, l2=l2, l1=l1, intercept=bool(ones.any()))
    if strengths[ones].any():
        return with_penalised_intercept(problem), np.append(params[~ones], params[ones]), None
    return problem, params[~ones], params[ones].sum()


def _statsmodels_order(problem: Problem, model: Any) -> list[int]:
    """Where statsmodels has each of the problem's classes. A categorical keeps its own order."""
    places = [np.unique(model.endog[problem.y == k]) for k in range(len(problem.classes))]
    if len(places) != model.J or any(len(place) != 1 for place in places):
        raise InputError("y does not hold the labels that the model was fitted on.")
    return [int(place[0]) for place in places]


def _statsmodels_penalties(
    result: object, alpha: object, L1_wt: float | None, size: int, rows: int
) -> Floats:
    """The l2 and the l1 of each parameter."""
    if (tool := _REGULARISED.get(type(result).__name__)) is None:
        if alpha is not None or L1_wt is not None:
            raise InputError("This result is not from fit_regularized, so alpha does not apply.")
        return np.zeros((size, 2))
    mixes = tool == "statsmodels-glm"  # Logit's is L1 only, whatever L1_wt says
    if alpha is None or (mixes and L1_wt is None):
        raise InputError(
            "A result of fit_regularized does not keep its penalty. "
            f"Pass its alpha={' and L1_wt=' * mixes}."
        )
    alphas = any_reals(alpha, "alpha")
    if alphas.shape not in ((), (size,)):
        raise InputError(f"alpha must be one number or {size}, but has shape {alphas.shape}.")
    mix: dict[str, Any] = {"L1_wt": L1_wt} if mixes else {}
    alphas = np.broadcast_to(alphas, size)
    return floats([to_reflr(tool, alpha=each, rows=rows, **mix) for each in alphas.tolist()])


def _require_same_design(X: object, design: Floats, names: Sequence[str]) -> None:
    """A formula may have made columns of its own, which X then lacks."""
    values = read_features(X).values
    if len(values) != len(design):
        raise InputError(f"X has {len(values):,} rows, but the model used {len(design):,}.")
    if (differs := ~np.isclose(values, design, rtol=1e-6, atol=0).all(axis=0)).any():
        raise InputError(
            f"X does not hold the model's column {names[int(differs.argmax())]!r}. "
            "Pass fitted.model.exog."
        )


def _without_constant(X: object, names: Sequence[str], ones: Mask) -> object:
    frame = as_frame(X, "X")
    wanted = [str(name) for name, is_one in zip(names, ones, strict=True) if not is_one]
    if frame is not None and set(wanted) <= set(map(str, frame.columns)):
        return _in_order(X, wanted, len(wanted))
    values = read_features(X).values
    return (
        values[:, ~ones] if values.shape[1] == len(ones) else _in_order(values, None, len(wanted))
    )


def _in_order(X: object, names: Sequence[str] | None, columns: int) -> object:
    """The fit's columns of ``X``: by name if the frame has those names, else by position."""
    frame = as_frame(X, "X")
    if frame is None or names is None or not set(names) & set(map(str, frame.columns)):
        read_matching(X, None, columns, or_sparse=True)
        return X
    return shaped_like(X, read_matching(X, list(names), columns).values, list(names))


def _understood(fitted: Any, known: str) -> dict[str, Any]:
    settings, defaults = dict(fitted.get_params()), type(fitted)().get_params()
    for name, value in settings.items():
        default = defaults[name]
        if name not in known.split() and (type(value) is not type(default) or value != default):
            raise InputError(f"The setting {name}={value!r} is not understood.")
    return {name: value for name, value in settings.items() if str(value) != "deprecated"}


def _require(setting: str, value: object, *kinds: str) -> None:
    if type(value).__name__ not in kinds:
        raise InputError(
            f"The {setting} {type(value).__name__} is not understood, only {kinds[0]}."
        )


_READERS = {
    ("sklearn", "LogisticRegression"): _scikit_learn,
    ("reflr", "LogisticRegression"): _scikit_learn,
    ("glum", "GeneralizedLinearRegressor"): _glum,
}
