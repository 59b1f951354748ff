"""Grade other tools on the audit's suite. Run it as ``python -m tests.scoreboard [KIND ...]``."""

import sys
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


def scikit_learn(solver, tight, X, y, sample_weight, l2, intercept, l1=0.0, multinomial=False):
    if solver == "liblinear" and (multinomial or bool(l2) == bool(l1)):
        raise NotImplementedError("liblinear has two classes, and exactly one penalty")
    if l1 and solver not in ("liblinear", "saga"):
        raise NotImplementedError("it has no L1 penalty")
    # A large intercept_scaling is the documented remedy for liblinear's penalised intercept.
    settings = {"tol": 1e-12, "max_iter": 10_000, "intercept_scaling": 1e4} if tight else {}
    settings |= from_reflr("scikit-learn", l2=l2, l1=l1)
    estimator = LogisticRegression(
        solver=solver, fit_intercept=intercept, random_state=0, **settings
    )
    estimator.fit(X, y, sample_weight=sample_weight)
    if len(estimator.classes_) > 2 and not multinomial:
        raise NotImplementedError("a third label makes it multinomial, by design")
    return estimator.coef_, estimator.intercept_


def statsmodels(kind, tight, X, y, sample_weight, l2, intercept, l1=0.0, multinomial=False):
    A, columns = np.c_[X, np.ones(len(X))] if intercept else X, X.shape[1]
    settings = {"tol": 1e-12, "maxiter": 1_000} if tight else {}
    penalised = np.arange(A.shape[1]) < columns
    if kind == "GLM":
        if multinomial:
            raise NotImplementedError("GLM has two classes")
        model = sm.GLM(y, A, family=sm.families.Binomial(), freq_weights=sample_weight)
        penalty = from_reflr("statsmodels-glm", l2=l2, l1=l1, rows=len(X))
        penalty["alpha"] *= penalised
        penalty |= {"cnvrg_tol": 1e-12, "maxiter": 1_000} if tight and l1 else {}
        params = (model.fit_regularized(**penalty) if l2 or l1 else model.fit(**settings)).params
    elif l2 or sample_weight is not None:
        raise NotImplementedError("Logit has no ridge and no weights")
    elif multinomial and l1:
        raise NotImplementedError("MNLogit penalises the contrasts, which is another problem")
    elif multinomial:
        params = np.insert(sm.MNLogit(y, A).fit(disp=0, **settings).params, 0, 0.0, axis=1)
    elif l1:
        settings = {"acc": 1e-12} if tight else {}
        params = sm.Logit(y, A).fit_regularized(alpha=l1 * penalised, disp=0, **settings).params
    else:
        params = sm.Logit(y, A).fit(disp=0, **settings).params
    return params[:columns].T, params[-1] if intercept else 0.0


def glum(tight, X, y, sample_weight, l2, intercept, l1=0.0):
    total = len(y) if sample_weight is None else sample_weight.sum()
    settings = {"gradient_tol": 1e-12, "max_iter": 1_000} if tight else {}
    settings |= from_reflr("glum", l2=l2, l1=l1, total_weight=total)
    estimator = GeneralizedLinearRegressor(family="binomial", fit_intercept=intercept, **settings)
    estimator.fit(X, y, sample_weight=sample_weight)
    return estimator.coef_, estimator.intercept_


def ours(tight, X, y, sample_weight, l2, intercept, l1=0.0, multinomial=False):
    options = {"l2": l2, "l1": l1, "intercept": intercept, "multinomial": multinomial}
    model = reflr.fit(reflr.Problem(X, y, sample_weight=sample_weight, **options))
    return model.coef, model.intercept


SOLVERS = ["lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga"]
ENTRANTS = {
    **{f"scikit-learn `{name}`": partial(scikit_learn, name) for name in SOLVERS},
    **{f"statsmodels `{name}`": partial(statsmodels, name) for name in ("Logit", "GLM")},
    "glum": glum,
    "reflr": ours,
}
# These stop when the gradient of the mean loss is within their tolerance.
BY_GRADIENT = {"glum", *(f"scikit-learn `{name}`" for name in SOLVERS[:3])}

if __name__ == "__main__":
    print(", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "statsmodels", "glum")))
    others = {case.kind for case in audit.cases()} - set(sys.argv[1:]) if sys.argv[1:] else ()
    for tight, digits in ((False, DEFAULT_DIGITS), (True, TIGHT_DIGITS)):
        print(f"\n## {'Tight' if tight else 'Default'} settings, {digits} digits\n")
        print("| Solver |", " | ".join(grade.capitalize() for grade in audit.Grade), "|")
        print("|---|" + "--:|" * len(audit.Grade))
        causes = []
        for name, solve in ENTRANTS.items():
            tolerance = (1e-12 if tight else 1e-4) if name in BY_GRADIENT else None
            options = {"skip": others, "digits": digits, "tolerance": tolerance}
            report = audit.solver(partial(solve, tight), **options)
            causes += [f"{name}, {bug.cause} ({len(bug.cases)} cases)" for bug in report.bugs]
            print("|", " | ".join([name, *map(str, report.counts.values())]), "|", flush=True)
        print(f"\nCauses that the audit named: {'; '.join(causes) or 'none'}.")
