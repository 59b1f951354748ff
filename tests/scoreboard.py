"""Grade other tools on the audit's suite. Run it as ``python -m tests.scoreboard``."""

from functools import partial
from importlib.metadata import version

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

import reflr
from reflr import audit
from reflr.conventions import from_reflr

DEFAULT_DIGITS, TIGHT_DIGITS = 2, 6


def scikit_learn(solver, tight, X, y, sample_weight, l2, intercept):
    if solver == "liblinear" and not l2:
        raise NotImplementedError("liblinear always has a penalty")
    # A large intercept_scaling is the documented remedy for liblinear's penalised intercept.
    settings = {"tol": 1e-12, "max_iter": 10_000, "intercept_scaling": 1e4} if tight else {}
    settings |= from_reflr("scikit-learn", l2=l2)
    estimator = LogisticRegression(
        solver=solver, fit_intercept=intercept, random_state=0, **settings
    )
    estimator.fit(X, y, sample_weight=sample_weight)
    if len(estimator.classes_) > 2:
        raise NotImplementedError("a third label makes it multinomial, by design")
    return estimator.coef_, estimator.intercept_


def statsmodels(kind, tight, X, y, sample_weight, l2, intercept):
    A = np.c_[X, np.ones(len(X))] if intercept else X
    settings = {"tol": 1e-12, "maxiter": 1_000} if tight else {}
    if kind == "Logit":
        if l2 or sample_weight is not None:
            raise NotImplementedError("Logit has no ridge and no weights")
        params = sm.Logit(y, A).fit(disp=0, **settings).params
    else:
        model = sm.GLM(y, A, family=sm.families.Binomial(), freq_weights=sample_weight)
        alpha = np.r_[np.full(X.shape[1], l2 / len(X)), [0.0] * intercept]
        params = (
            model.fit_regularized(alpha=alpha, L1_wt=0) if l2 else model.fit(**settings)
        ).params
    return params[: X.shape[1]], params[-1] if intercept else 0.0


def glum(tight, X, y, sample_weight, l2, intercept):
    total = len(y) if sample_weight is None else sample_weight.sum()
    settings = {"gradient_tol": 1e-12, "max_iter": 1_000} if tight else {}
    settings |= from_reflr("glum", l2=l2, total_weight=total)
    estimator = GeneralizedLinearRegressor(family="binomial", fit_intercept=intercept, **settings)
    estimator.fit(X, y, sample_weight=sample_weight)
    return estimator.coef_, estimator.intercept_


def ours(tight, X, y, sample_weight, l2, intercept):
    model = reflr.fit(reflr.Problem(X, y, sample_weight=sample_weight, l2=l2, intercept=intercept))
    return model.coef, model.intercept


SOLVERS = ["lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga"]
ENTRANTS = {
    **{f"scikit-learn `{name}`": partial(scikit_learn, name) for name in SOLVERS},
    **{f"statsmodels `{name}`": partial(statsmodels, name) for name in ("Logit", "GLM")},
    "glum": glum,
    "reflr": ours,
}

if __name__ == "__main__":
    print(", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "statsmodels", "glum")))
    for tight, digits in ((False, DEFAULT_DIGITS), (True, TIGHT_DIGITS)):
        print(f"\n## {'Tight' if tight else 'Default'} settings, {digits} digits\n")
        print("| Solver |", " | ".join(grade.capitalize() for grade in audit.Grade), "|")
        print("|---|" + "--:|" * len(audit.Grade))
        for name, solve in ENTRANTS.items():
            counts = audit.solver(partial(solve, tight), digits=digits).counts
            print(f"| {name} |", " | ".join(map(str, counts.values())), "|", flush=True)
