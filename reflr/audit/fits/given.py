"""Read someone's coefficients into one vector, in the order of a problem's parameters."""

import numpy as np

from reflr.display import counted
from reflr.errors import InputError
from reflr.inputs.containers import as_frame
from reflr.inputs.features import read_matching
from reflr.inputs.numbers import any_reals, positive
from reflr.numerics.arrays import EPSILON, Floats, floats
from reflr.problem import Problem

MOST_DIGITS = 15  # that every float64 number holds


def float64_digits(digits: float) -> float:
    """A number of digits that a float64 answer can have."""
    if positive(digits, "digits") > MOST_DIGITS:
        raise InputError(f"float64 holds {MOST_DIGITS} digits, so digits cannot be {digits}.")
    return float(digits)


def given_parameters(
    problem: Problem, coef: object, intercept: object, thresholds: object = None
) -> Floats:
    """Someone's coefficients, and intercept or thresholds, as one vector. None need be finite."""
    if thresholds is not None and not problem.ordinal:
        raise InputError("thresholds are for a problem with ordinal=True.")
    w = any_reals(coef, "coef")
    columns = problem.in_memory.X.shape[1]
    if problem.multinomial:
        if problem.feature_names and w.ndim == 2 and as_frame(coef, "coef") is not None:
            w = read_matching(coef, problem.feature_names, columns).values
        return _by_class(problem, w, any_reals(0 if intercept is None else intercept, "intercept"))
    if w.size != columns or w.squeeze().ndim > 1:
        rest = len(problem.classes) - 1 if problem.ordinal else problem.matched is None
        hint = f" Pass the {'thresholds' if problem.ordinal else 'intercept'} separately."
        hint *= bool(rest) and w.size == columns + rest
        raise InputError(f"coef must hold {columns} values, but has shape {w.shape}.{hint}")
    w = w.ravel()
    b = any_reals(0.0 if intercept is None else intercept, "intercept").ravel()
    if problem.feature_names and hasattr(index := getattr(coef, "index", None), "equals"):
        labels = list(map(str, index))  # type: ignore[arg-type]
        if sorted(labels) == sorted(problem.feature_names):
            w = w[[labels.index(name) for name in problem.feature_names]]
        elif labels != [str(k) for k in range(columns)]:
            raise InputError(f"coef is indexed by {labels}, not {list(problem.feature_names)}.")
    if problem.ordinal:
        return np.append(w, _thresholds(problem, thresholds, b))
    if len(b) != 1:
        raise InputError(f"intercept must be one number, but holds {len(b)}.")
    if not problem.intercept and b[0] != 0:
        raise InputError(f"The problem has no intercept, but one of {b[0]} was given.")
    return np.append(w, b) if problem.intercept else w


def _thresholds(problem: Problem, thresholds: object, intercept: Floats) -> Floats:
    count = len(problem.classes) - 1
    if thresholds is None or intercept.any():
        raise InputError(
            f"An ordinal problem has {counted(count, 'threshold')} in place of an intercept. Pass "
            "thresholds=, and no intercept."
        )
    if (t := any_reals(thresholds, "thresholds").ravel()).size != count:
        hint = " Leave out the infinite ones at the ends." * bool(np.isinf(t).any())
        raise InputError(
            f"thresholds must hold {counted(count, 'number')}, one fewer than there are levels, "
            f"but holds {t.size}.{hint}"
        )
    return t


@np.errstate(all="ignore")
def _by_class(problem: Problem, w: Floats, b: Floats) -> Floats:
    shape = len(problem.classes), problem.in_memory.X.shape[1]
    if w.shape != shape:
        hint = (
            " Add a row of zeros for the baseline." if w.size == np.prod(shape) - shape[1] else ""
        )
        raise InputError(f"coef must have one row a class, shape {shape}, not {w.shape}.{hint}")
    if b.size != len(w) and (b.size != 1 or b.any()):
        raise InputError(f"intercept must hold {len(w)} numbers, one a class, but holds {b.size}.")
    if not problem.intercept and b.any():
        raise InputError(f"The problem has no intercept, but {b} was given.")
    table = np.column_stack([w, np.resize(b, len(w))])[:, : len(problem.term_names)]
    # Adding one number to a term of every class changes nothing, unless a penalty acts on it.
    is_free = np.isin(np.arange(table.shape[1]), problem.in_memory.observations.penalty.unpenalised)
    shift = table.mean(axis=0)
    is_rounding = np.abs(shift) <= EPSILON * np.abs(table).max(axis=0)
    return floats((table - np.where(is_free & ~is_rounding, shift, 0.0)).ravel())
