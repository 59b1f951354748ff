"""Whether a result for the data in float64 is also one for the data as they were given.

Decimals, fractions, long doubles and integers above 2**53 change when they are converted.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from reflr.data.sparse import rows_of
from reflr.data.spreads import floors_of
from reflr.errors import InputError, RankDeficientError, ReflrError, SeparationError
from reflr.inputs.features import column_place
from reflr.model import Model
from reflr.numerics.arrays import EPSILON, Floats, matrix
from reflr.problem import Problem, altered, penalised

# Enough to lift the effect of rounding far above a fit's own error, and to leave it linear.
MAGNIFICATION = 2.0**14
# Half of the error that fit allows itself.
HARMLESS_EFFECT = 0.5e-12
# The effect is measured to about 1 / MAGNIFICATION of itself, so this much can be undone safely.
CORRECTABLE_EFFECT = 5e-11

_ON_PURPOSE = (
    "convert it yourself: numpy.asarray(values, dtype=float), .astype(float) in pandas, "
    ".cast(float) in polars, or float(value)."
)


def require_unchanged(problem: Problem) -> None:
    """Refuse to prove anything of numbers that are not the caller's."""
    if problem.remainders:
        raise InputError(
            f"{_first_change(problem)}, so a proof would not be of the data as given. "
            f"To prove the optimum of the rounded data, {_ON_PURPOSE}"
        )


def fit_as_given(
    problem: Problem, near: Floats | None, fit: Callable[[Problem, Floats | None], Model]
) -> Model:
    """The fit of the data as given, from fits in float64; or a refusal, if the two differ too much.

    The effect of the remainders is a finite difference: a second fit, from the first, of data that
    are moved in their direction by many times their size.
    """
    try:
        model = fit(problem, near)
    except SeparationError as error:
        if _separates_as_given(problem, error):
            raise
        raise _hangs_on_conversion(problem, "whether an optimum exists", error) from None
    except RankDeficientError as error:
        raise _up_to_rounding(problem, error) from None
    found = model.parameters(problem)
    try:
        moved = fit(_magnified(problem), found).parameters(problem)
    except ReflrError:
        raise _hangs_on_conversion(problem, "the optimum") from None
    effect = (moved - found) / MAGNIFICATION
    if not model.unique:
        _require_same_scores(problem, effect)
        return model
    scale = np.fmax(np.abs(found), np.resize(floors_of(problem.observations), len(found)))
    # Where a coefficient leaves or reaches zero, the optimum is not linear in the data.
    linear = not problem.l1 or (np.sign(moved) == np.sign(found)).all()
    unsafe = np.abs(effect) > (CORRECTABLE_EFFECT if linear else HARMLESS_EFFECT) * scale
    if unsafe.any():
        name = problem.parameter_names[unsafe.argmax()]
        raise _hangs_on_conversion(problem, f"the first 12 digits of {name!r}")
    return Model.from_parameters(problem, found + effect) if linear else model


def _require_same_scores(problem: Problem, effect: Floats) -> None:
    """A lasso's many optima share their scores, though rounding may choose among them."""
    data = problem.observations
    if np.abs(data.rows.times(effect.reshape(data.predictor.free.shape))).max() > HARMLESS_EFFECT:
        raise _hangs_on_conversion(problem, "the first 12 digits of the scores")


def _magnified(problem: Problem) -> Problem:
    """Counts are left as they are: one within rounding of a whole number is that number."""
    data, lost = problem.observations, problem.remainders or {}
    if "X" in lost:
        X = matrix(problem.X + MAGNIFICATION * lost["X"])
        data = replace(
            data, rows=data.rows.with_features(rows_of(X, data.intercept).take(data.sources()))
        )
    if "offset" in lost:
        changes = lost["offset"][data.sources()] * (data.offset != 0)  # a gap has no offset
        data = replace(data, offset=data.offset + MAGNIFICATION * changes)
    if "sample_weight" in lost:
        weights, *others = data.weight_factors
        weights = weights + MAGNIFICATION * lost["sample_weight"][data.sources()]
        data = replace(data, weight_factors=(weights, *others))
    l2 = problem.l2 + MAGNIFICATION * lost.get("l2", 0.0)
    l1 = problem.l1 + MAGNIFICATION * lost.get("l1", 0.0)
    return penalised(altered(problem, observations=data), l2=l2, l1=l1)


@np.errstate(all="ignore")
def _separates_as_given(problem: Problem, error: SeparationError) -> bool:
    """Whether every margin that a converted entry enters is too large for rounding to undo."""
    data, lost = problem.observations, (problem.remainders or {}).get("X")
    if lost is None:
        return True
    table = np.array(error.direction, float).reshape(-1, data.width)
    family, y, rows = data.family, data.y, data.rows
    sizes = np.hstack(rows.map(lambda _, block: block.mapped(abs).times(abs(table))))
    doubt = 4 * (np.count_nonzero(table.any(axis=0)) + 1) * EPSILON * family.margin_sizes(sizes, y)
    changes = rows.with_features(rows_of(lost, data.intercept).take(data.sources()))
    of_columns = table * (np.arange(data.width) < data.columns)
    is_entered = family.margins(changes.times(of_columns), y) != 0
    return bool((family.margins(rows.times(table), y) > doubt)[is_entered].all())


def _up_to_rounding(problem: Problem, error: RankDeficientError) -> RankDeficientError:
    """An exact relation among converted columns need not be exact among the given ones."""
    data, lost = problem.observations, (problem.remainders or {}).get("X")
    if lost is None or error.up_to_rounding or data.has_too_few_rows:
        return error
    names = problem.term_names
    if not {names[j] for j in np.unique(lost.indices)} & set(error.columns):
        return error
    message = f"{error} The dependence holds up to rounding: it is of the values in float64."
    return RankDeficientError(
        message, columns=error.columns, up_to_rounding=True, relations=error.relations.copy
    )


def _hangs_on_conversion(
    problem: Problem, what: str, verdict: ReflrError | None = None
) -> InputError:
    rounded = "" if verdict is None else f" Of the rounded data, fit says this. {verdict}"
    return InputError(
        f"{_first_change(problem)}, and such rounding can change {what}. If values lie close "
        f"together, subtract a reference value first. To fit the rounded data, {_ON_PURPOSE}"
        f"{rounded}"
    )


def _first_change(problem: Problem) -> str:
    changes = problem.remainders or {}
    name = "X" if "X" in changes else next(iter(changes))
    lost = changes[name]
    if isinstance(lost, float):
        return f"{name} is a number that float64 cannot hold exactly"
    row, *column = (int(places[0]) for places in lost.nonzero())
    what = column_place(problem.feature_names, column[0]) if sparse.issparse(lost) else name
    return f"{what} has a value that float64 cannot hold exactly in row {row}"
