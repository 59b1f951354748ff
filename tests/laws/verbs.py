"""The table of verbs. A new one joins by adding a row to ``VERBS``.

A verb asks a container one question about a case. Its answer is a dict, whose floats are in units
in which a difference of 1 is large, and whose other values must agree exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import reflr
from reflr import audit, checker, metrics

RELATIVES = ("ordinal", "matched")


@dataclass(frozen=True)
class Refusal:
    """An error that must be raised ``when`` a case is so, or else may be if it is not certain."""

    words: str  # a pattern for the message
    when: Callable = lambda case: True
    error: type = reflr.InputError
    is_certain: bool = True


@dataclass(frozen=True)
class Verb:
    ask: Callable
    refusals: tuple = ()  # beyond that of bad input


def fields(result, names):
    return {name: getattr(result, name) for name in names.split()}


def sizes(case):
    """How far a score moves when a column's coefficient, or lastly the intercept, moves by 1."""
    return np.append(np.abs(case.X).max(axis=0), 1)


def in_scores(case, parameters):
    """Parameters, class by class, as the most that each adds to a score."""
    of_terms = sizes(case)[: None if case.options["intercept"] else -1]
    if case.has("ordinal"):  # each threshold is an intercept
        of_terms = np.pad(of_terms, (0, np.shape(parameters)[-1] - len(of_terms)), "edge")
    return np.reshape(parameters, (-1, len(of_terms))) * of_terms


def of_model(case, model):
    """Where there are many optima, the predictions are compared instead."""
    coef, intercept, classes, unique = (
        getattr(model, name if isinstance(model, reflr.Model) else f"{name}_")
        for name in ("coef", "intercept", "classes", "unique")
    )
    terms = np.column_stack([np.atleast_2d(coef), np.atleast_1d(intercept)])
    return {
        "classes": classes.tolist(),
        "unique": unique,
        "needs an offset": getattr(model, "needs_offset", False),  # the estimator takes none
        "terms": terms * sizes(case) * unique,
        "thresholds": np.array(model.thresholds if case.has("ordinal") else 0.0) * unique,
        "zeros": (terms[:, :-1] == 0).tolist() if unique and case.has("l1") else None,
    }


def new_rows(container, case):
    """The rows that take part, whose predictions are the same at every optimum."""
    used = case.with_rows(case.weights > 0)
    offset = {"offset": container.column(used.by_row["offset"])} if case.has("offset") else {}
    return used, container.new_rows(used), offset


def sets_of(column, case):
    """What a conditional model needs for the probabilities of these rows, beside the rows."""
    if not case.has("matched"):
        return {}
    sets = np.unique(case.by_row["matched"], return_inverse=True)[1]
    cases = np.bincount(sets, case.y == case.y[0])[sets]
    return {"matched": column(case.by_row["matched"]), "cases": column(cases)}


def problem(container, case):
    made = container.problem(case)
    return fields(made, "parameter_names l2 l1 intercept multinomial") | {"printed": str(made)}


def fit(container, case):
    return of_model(case, container.model(case))


def predictions(container, case):
    model, (used, X, offset) = container.model(case), new_rows(container, case)
    z = np.asarray(model.decision_function(X, **offset))
    p, log_p, labels = (
        np.asarray(method(X, **offset, **sets_of(container.column, used)))
        for method in (model.predict_proba, model.predict_log_proba, model.predict)
    )
    is_clear = np.diff(np.sort(p))[:, -1] > 1e-3  # rounding decides a tie
    if case.has("matched"):  # there it is between two rows, and only differences are determined
        same = used.by_row["matched"][:, None] == used.by_row["matched"]
        is_clear = (same & (np.abs(p[:, 1:] - p[:, 1]) < 1e-3)).sum(axis=1) == 1
        z = z - z[same.argmax(axis=1)]
    elif case.has("ordinal"):
        z = z - model.thresholds[0]
    z = z - z[:, :1] if z.ndim == 2 else z
    return {"p": p, "log p": log_p, "scores": z, "labels": labels[is_clear].tolist()}


def measures(container, case):
    model, (used, X, offset) = container.model(case), new_rows(container, case)
    labels = used.y.clip(0, 1) if case.has("trials") else used.y
    y, weights = container.column(labels), {"sample_weight": container.column(used.weights)}
    guesses = container.column(np.roll(labels, 1))
    p = model.predict_proba(X, **offset, **sets_of(container.column, used))
    log_p = np.log(np.maximum(p, 1e-300))  # a matched set may have no case
    scores = log_p if case.has(*RELATIVES) else model.decision_function(X, **offset)
    return {
        "log loss": metrics.log_loss(y, scores=scores, **weights),
        "Brier": metrics.brier(y, p, **weights),
        "accuracy": metrics.accuracy(y, guesses, **weights),
        "confusion": metrics.confusion_matrix(y, guesses, **weights).counts,
    }


def ranking(container, case):
    """A fit's scores could tie in one container and not in another, so these are a column's."""
    container.problem(case)
    is_last = container.column(np.arange(len(case.y)) % 2)
    weights = container.column(case.weights + 1)
    return {
        "AUC": metrics.auc(is_last, scores=container.column(case.X[:, 0]), sample_weight=weights)
    }


def certify(container, case):
    """Standardised strengths are rounded sums, whose last bit depends on the order of adding."""
    proof = reflr.certify(container.problem(case))
    rounded = None if case.has("standardize") else proof.model.coef.tolist()
    return {"rounded": rounded, "names": proof.parameter_names} | of_model(case, proof.model)


def write_proof(container, case):
    made = container.problem(case)
    with TemporaryDirectory() as folder:
        claim = reflr.write_proof(made, path := Path(folder, "proof.json"))
        assert checker.check(path.read_text()) == claim
    assert made.data_hash in claim
    return {"verdict": claim.split()[:4]}


def data_hash(container, case):
    """A formula is not evaluated in a row of weight 0, so there its X is not the array's."""
    container.problem(case)
    return {"hash": container.problem(case.with_rows(case.weights > 0)).data_hash}


def infer(container, case, **options):
    table = reflr.infer(container.problem(case), **options)
    estimates = fields(table, "estimates standard_errors lower upper")
    return (
        {name: in_scores(case, values) for name, values in estimates.items()}
        | fields(table, "names statistics p_values deviance null_deviance log_likelihood aic bic")
        | fields(table, "pseudo_r_squared residual_df rows observations events errors df baseline")
        | {"separated": table.separation and table.separation.rows}
    )


def wald_table(container, case):
    return reflr.infer(container.problem(case), intervals="wald")


def quantities(found, units=1):
    numbers = fields(found, "estimates standard_errors lower upper")
    return {name: values * units for name, values in numbers.items()} | {"names": found.names}


def table_predict(container, case):
    table, (used, X, offset) = wald_table(container, case), new_rows(container, case)
    return quantities(table.predict(X, **offset, **sets_of(container.column, used)))


def table_predict_arrays(container, case):
    """Whatever held the table's own rows, new ones can be given by position."""
    used = case.with_rows(case.weights > 0)
    by_row = {"offset": used.by_row.get("offset")} | sets_of(np.asarray, used)
    return quantities(wald_table(container, case).predict(used.X, **by_row))


def effects(container, case):
    found = wald_table(container, case).effects()
    spreads = np.ptp(case.X[case.weights > 0], axis=0)
    is_change = np.array([" vs " in name for name in found.names])
    return quantities(found, np.where(is_change, 1, np.resize(spreads, len(is_change))))


def columns(table):
    return table._problem.term_names[: table._problem.in_memory.X.shape[1]]


def ratios(container, case):
    table = wald_table(container, case)
    ends = np.quantile(case.X[case.weights > 0, 0], [0, 1])
    return quantities(table.effects(columns(table)[0], between=ends, scale="odds ratio"))


def margins(container, case):
    middle = np.median(case.X[case.weights > 0, -1])
    table = wald_table(container, case)
    return quantities(table.margins({columns(table)[-1]: middle}))


def joint_test(container, case):
    table = wald_table(container, case)
    return fields(table.test(columns(table)), "statistics df")


def contrast(container, case):
    table = wald_table(container, case)
    return quantities(table.contrast({"first": {table.names[0]: sizes(case)[0]}}))


def term_tests(container, case, errors=None):
    table = reflr.infer(container.problem(case), intervals="wald", errors=errors)
    return fields(table.term_tests(), "names statistics df denominator_df")


def diagnostics(container, case):
    found = wald_table(container, case).diagnostics()
    return fields(found, "rows leverage cooks_distance pearson_residuals deviance_residuals")


def ratio_test(container, case):
    larger = container.problem(case)
    fewer = case.X[:, :-1] if case.X.shape[1] > 1 else np.ones_like(case.X)
    options = case.options | ({} if case.X.shape[1] > 1 else {"intercept": False})
    smaller = container.problem(replace(case, X=fewer, options=options))
    test = reflr.likelihood_ratio_test(smaller, larger)
    return fields(test, "statistic df rows") | {"deviances": np.array(test.deviances)}


def penalty_path(container, case, **strengths):
    path = reflr.penalty_path(container.problem(case), **strengths)
    models = [of_model(case, model) for model in path.models]
    return {(k, name): x for k, model in enumerate(models) for name, x in model.items()}


def train(container, case):
    made = container.problem(case)
    run = reflr.train(made, reflr.optimizers.proximal_gradient, steps=5)
    return fields(run, "status steps losses") | {"iterates": in_scores(case, run.iterates)}


def audit_of(container, case, times):
    """The audit of the optimum times a number, or of zeros where there is no optimum."""
    made = container.problem(case)
    try:
        model = reflr.fit(reflr.Problem(case.X, case.y, **case.by_row, **case.options))
        coef, intercept, thresholds = times * model.coef, times * model.intercept, model.thresholds
    except (reflr.SeparationError, reflr.RankDeficientError):
        coef, intercept = (
            np.zeros((len(made.classes) if made.multinomial else 1, len(case.names))),
            None,
        )
        thresholds = np.arange(len(made.classes) - 1) if made.ordinal else None
    report = audit.coefficients(made, coef, intercept, thresholds=thresholds)
    return fields(report, "ok verdict excess_loss probability_error") | {
        "none": report.cause == "no optimum"
    }


def having(*names):
    return lambda case: case.has(*names)


def unpenalised(kind):
    return lambda case: case.has(kind) and not case.has("l2", "l1")


def is_lone_column(case):
    return case.X.shape[1] == 1 and not case.options["intercept"]


SEPARATED = Refusal("separat", unpenalised("separated"), reflr.SeparationError)
DEPENDENT = Refusal("dependent", unpenalised("dependent"), reflr.RankDeficientError)
TIED = Refusal("unique", having("l1"), reflr.RankDeficientError, is_certain=False)
PENALISED = Refusal("penal", having("l2", "l1"))
BARE_WEIGHTS = Refusal("frequency_weight", having("sample_weight"))
DESIGNED = having("sampling_weight", "clusters", "strata")

ONLY_SOFTMAX = Refusal("not (ordinal|conditional) ones", having(*RELATIVES))

NO_OPTIMUM = (SEPARATED, DEPENDENT)
NO_TABLE = (PENALISED, BARE_WEIGHTS, DEPENDENT)

VERBS = {
    "Problem": Verb(problem),
    "fit": Verb(fit, NO_OPTIMUM),
    "predictions": Verb(predictions, NO_OPTIMUM),
    "metrics": Verb(measures, NO_OPTIMUM),
    "auc": Verb(ranking),
    "certify": Verb(certify, (*NO_OPTIMUM, TIED)),
    "write_proof": Verb(write_proof, (TIED,)),
    "data_hash": Verb(data_hash),
    "Wald": Verb(partial(infer, intervals="wald"), NO_TABLE),
    "profile": Verb(
        partial(infer, intervals="profile"), (*NO_TABLE, Refusal("[Pp]rofile", DESIGNED))
    ),
    "robust": Verb(partial(infer, errors="robust"), NO_TABLE),
    "model's errors": Verb(
        partial(infer, errors="model", intervals="wald"), (PENALISED, DEPENDENT)
    ),
    "Firth": Verb(
        partial(infer, firth=True, intervals="wald"),
        (
            *NO_TABLE,
            Refusal("[Ff]irth", DESIGNED),
            Refusal("two classes", having("multinomial")),
            ONLY_SOFTMAX,
        ),
    ),
    "table.predict": Verb(table_predict, NO_TABLE),
    "table.predict of arrays": Verb(table_predict_arrays, NO_TABLE),
    "effects": Verb(effects, (*NO_TABLE, Refusal("no marginal effects", having("matched")))),
    "odds ratios": Verb(ratios, NO_TABLE),
    "margins": Verb(margins, (*NO_TABLE, Refusal("no standardised", having("matched")))),
    "joint test": Verb(joint_test, NO_TABLE),
    "contrast": Verb(contrast, NO_TABLE),
    "term_tests": Verb(term_tests, NO_TABLE),
    "robust term_tests": Verb(partial(term_tests, errors="robust"), NO_TABLE),
    "diagnostics": Verb(diagnostics, (*NO_TABLE, SEPARATED, ONLY_SOFTMAX)),
    "likelihood_ratio_test": Verb(
        ratio_test,
        (
            *NO_TABLE,
            Refusal("independent", DESIGNED),
            Refusal("nested|must be the larger", is_lone_column),
        ),
    ),
    "lasso path": Verb(partial(penalty_path, l1=[3.3, 0.37])),
    "ridge path": Verb(partial(penalty_path, l2=[3.3, 0.37])),
    "train": Verb(train, (ONLY_SOFTMAX,)),
    "audit": Verb(partial(audit_of, times=1)),
    "audit of a slip": Verb(partial(audit_of, times=-1)),
}
