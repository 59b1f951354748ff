"""A guess at the optimum, by the proximal Newton method. A poor one costs time, never accuracy."""

from contextlib import suppress
from functools import partial

import numpy as np

from reflr.arrays import Floats
from reflr.lasso.quadratic import ByMatrix, ByProducts, Parabola, lowest
from reflr.line_search import DAMPING, step_length
from reflr.penalty import soft_threshold
from reflr.solver import products
from reflr.solver.design import Design
from reflr.solver.factor import distance
from reflr.solver.gram import Method
from reflr.solver.newton import FAR, TRUSTED_DRIFT, first_method
from reflr.solver.passes import Point, rough_pass
from reflr.solver.start import ROWS_A_PARAMETER, base_rate, sample_of
from reflr.solver.stepping import slope_along

MOST_STEPS = 150
MOST_SETS = 50
FEW_COLUMNS = 200
PATIENCE = 8


def guess(design: Design, near: Floats | None) -> Floats:
    """Parameters in the design's units, with nearly the right values and most likely signs.

    Wide data are worked on a few columns at a time: the support, and those that pull hardest.
    """
    data, theta = design.data, base_rate(design) if near is None else design.from_original(near)
    close = 0.01 / data.columns
    if data.columns <= FEW_COLUMNS:
        if near is None and (sample := sample_of(design)):
            theta = _descend(sample, theta, close=0.5)
        return _descend(design, theta, close)
    final = False
    for count in range(MOST_SETS):
        support, g = theta[: data.columns] != 0, rough_pass(design, theta).gradient
        pull = np.abs(soft_threshold(g, design.lasso * (1 + 1e-9)))[: data.columns] * ~support
        pulling, room = int(np.count_nonzero(pull)), max(int(support.sum()), FEW_COLUMNS // 4)
        if final and not pulling:
            break
        hardest = np.argsort(-pull / design.size, kind="stable")[: min(room, pulling)]
        columns = np.union1d(np.flatnonzero(support), hardest)
        final = pulling < room / 10 or count > MOST_SETS / 4
        places = data.with_intercept(columns)
        if len(places):
            theta[places] = _descend(design.keep(columns), theta[places], close if final else 0.5)
    return theta


def _descend(design: Design, theta: Floats, close: float) -> Floats:
    """Step to the lowest point of the local model, until no score moves by more than ``close``."""
    point, progress = rough_pass(design, theta), 1e-12 * design.total_weight
    tall = len(design.data) > ROWS_A_PARAMETER * len(theta)
    method = first_method(design) if tall else Method.CHOLESKY_64
    parabola, made_at = None, point.z
    with suppress(np.linalg.LinAlgError):
        for count in range(MOST_STEPS):
            if parabola is None or count == PATIENCE or distance(point.z, made_at) > TRUSTED_DRIFT:
                method = Method.CHOLESKY_64 if count >= PATIENCE else method
                parabola, made_at = _parabola(design, point.z, method, progress), point.z
            target = lowest(parabola, point.theta, point.gradient, design.lasso)
            new = _towards(design, point, target)
            if not np.isfinite(new.gradient).all():
                break
            progress = abs(_slope(design, point, new.theta - point.theta, new.z - point.z, 0.0))
            # Weight can move among dependent columns without moving any score.
            shifted = np.abs(new.theta - point.theta)[: len(design.size)] * design.size
            point, moved = new, max(distance(new.z, point.z), shifted.max(initial=0))
            if moved <= close:
                break
    return point.theta


def _parabola(design: Design, z: Floats, method: Method, progress: float) -> Parabola:
    if products.suit(design.data):
        return ByProducts(design, z)
    return ByMatrix(design, z, method, DAMPING * progress / len(z) if np.abs(z).max() > FAR else 0)


def _towards(design: Design, point: Point, target: Floats) -> Point:
    """The target itself if the local model holds that far, else the lowest point of its line."""
    new = rough_pass(design, target)
    if distance(new.z, point.z) <= 0.5:
        return new
    direction = target - point.theta
    slope = partial(_slope, design, point, direction, new.z - point.z)
    initial = slope(0.0)
    length = step_length(lambda length: slope(length) / initial) if initial < 0 else 0.0
    return new if 0.7 < length <= 1 else rough_pass(design, point.theta + length * direction)


def _slope(design: Design, point: Point, direction: Floats, change: Floats, length: float) -> float:
    """The slope on arriving at ``length``, or on leaving if that is 0."""
    there = point.theta + length * direction
    signs = np.sign(np.where(there != 0, there, -direction if length else direction))
    smooth = slope_along(design, point, direction, change, length)
    return float(smooth + design.lasso * signs @ direction)
