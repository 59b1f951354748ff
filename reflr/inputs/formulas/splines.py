"""Splines and polynomials: several columns from one, by knots that training chooses.

Each takes a ``state``, which is empty in training. It fills that, and reads it for new rows.
"""

from typing import Any

import numpy as np
from formulaic import FactorValues
from formulaic.transforms import TRANSFORMS

from reflr.numerics.arrays import Floats

State = dict[str, Any]

JUST_BEYOND = 0.25  # of its range: so far a B-spline's last cubic goes on, and then it soon soars


class OutOfRangeError(ValueError):
    """Its arguments are the range that a spline was trained on, and a row that lies outside."""


def ns(
    state: State,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Any:
    """R's natural spline: cubic between the bounds, and a straight line beyond them.

    Its ``df - 1`` knots are evenly spaced quantiles. Its columns are the combinations of the cubic
    B-splines, all but the first, that have no curvature at either bound.
    """
    from scipy.interpolate import BSpline

    x = np.asarray(x, dtype=float)
    if not state:
        if df is not None and (knots is not None or df < 1):
            raise ValueError("pass either a df of at least 1, or knots")
        low = x.min() if lower_bound is None else lower_bound
        high = x.max() if upper_bound is None else upper_bound
        if knots is None:
            shares = np.linspace(0, 1, (df or 1) + 1)[1:-1]
            knots = np.quantile(x[(low <= x) & (x <= high)], shares)
        state["knots"] = np.r_[low, _inner_knots(knots, low, high), high]
    t = np.pad(state["knots"], 3, mode="edge")
    bounds = t[[0, -1]]
    all_but_first = np.eye(len(t) - 4)[:, 1:]
    curvatures = BSpline(t, all_but_first, 3)(bounds, nu=2)
    straight_at_bounds = np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
    spline = BSpline(t, all_but_first @ straight_at_bounds, 3)
    inside = np.clip(x, *bounds)
    slopes = spline(bounds, nu=1)[(x > inside).astype(int)]
    columns = spline(inside) + (x - inside)[:, None] * slopes
    return FactorValues(dict(enumerate(columns.T, 1)), kind="numerical")


def bs(
    state: State,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str | None = None,
) -> Any:
    """formulaic's B-spline, whose knots must be in order and between its bounds."""
    is_training = not state
    if not is_training and extrapolation is None:
        low, high = state["lower_bound"], state["upper_bound"]
        room = JUST_BEYOND * (high - low)
        if (outside := (x < low - room) | (x > high + room)).any():
            raise OutOfRangeError(low, high, outside.idxmax())
        extrapolation = "extend"
    in_order = None if knots is None else np.sort(np.atleast_1d(knots))
    settings = df, in_order, degree, include_intercept, lower_bound, upper_bound
    columns = TRANSFORMS["bs"](x, *settings, extrapolation or "raise", _state=state)
    if is_training:
        low, *inner, high = state["knots"][degree : -degree or None]
        _inner_knots(inner, low, high)
    return FactorValues(columns, spans_intercept=include_intercept and extrapolation != "zero")


def cr(
    state: State,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
    *,
    cyclic: bool = False,
    extrapolation: str = "extend",
) -> Any:
    """formulaic's cubic regression spline, which gives up a column if they add up to 1."""
    settings = df, knots, lower_bound, upper_bound, constraints
    columns = TRANSFORMS["cr"](
        x, *settings, cyclic=cyclic, extrapolation=extrapolation, _state=state
    )
    add_up_to_one = constraints is None and extrapolation != "zero"
    return FactorValues(columns, spans_intercept=add_up_to_one, drop_field=1)


def poly(state: State, x: Any, degree: int = 1, raw: bool = False) -> Any:
    """formulaic's polynomials, which are orthogonal on the training rows unless ``raw``."""
    if not (state or raw) and (count := len(np.unique(x))) <= degree:
        raise ValueError(
            f"it needs {degree + 1} distinct values, but {x.name or 'its variable'} has {count} in "
            "the rows that take part"
        )
    return TRANSFORMS["poly"](x, degree, raw, _state=state)


def _inner_knots(knots: Any, low: float, high: float) -> Floats:
    inner = np.sort(np.atleast_1d(knots).astype(float))
    if not low < high:
        raise ValueError(f"its range, from {low:g} to {high:g}, is empty")
    if len(stray := inner[~((low < inner) & (inner < high))]):
        raise ValueError(
            f"its knot {stray[0]:g} is not strictly between its bounds, {low:g} and {high:g}. "
            "Pass a smaller df, or knots=[...] that are"
        )
    return inner
