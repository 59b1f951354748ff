"""Where the search begins. A poor start costs time, never accuracy."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from reflr.arrays import Floats, Mask, evenly_spaced, spans
from reflr.observations import Observations
from reflr.sigmoid import sigmoid
from reflr.solver.design import BLOCK_ENTRIES, Design
from reflr.solver.factor import Factor
from reflr.solver.gram import Method
from reflr.solver.newton import Arithmetic, Iterate, iterates
from reflr.solver.passes import Point, plain_pass, rough_pass

SAMPLED_SHARE = 0.08
ROWS_A_PARAMETER = 20
FEWEST_SAMPLED = 2_000
SURVEYED_FOR_FLAGS = 1_000
ENOUGH_FLAGGED = 100
MOST_PLAIN_STEPS = 10
SETTLED_BELOW = 3e-9  # the square of a typical change in a score; the next would be its square
FIRST_LENGTH = 1.3  # the curvature falls as the scores spread, so the first step falls short


def start(design: Design) -> tuple[Point, Factor | None]:
    """A point near the optimum if one comes cheaply, and perhaps a rough Hessian there."""
    data, theta = design.data, base_rate(design)
    if design.is_small and not data.classes:
        return plain_pass(design, _plain_newton(design, theta)), None
    if sample := sample_of(design):
        fitted, factor = _fit_to_sample(sample, theta)
        point = rough_pass(design, fitted)
        # An outlier that the sample missed can lie so far on the wrong side as to spoil the start.
        if design.link.margins(point.z).min() > -len(data):
            return point, factor
    return rough_pass(design, theta), None


def _plain_newton(design: Design, start: Floats) -> Floats:
    """Newton's method with no safeguard, in few NumPy calls. ``start`` unless it settles soon."""
    data, theta = design.data, start
    A = np.ones((data.parameters, len(data)))
    A[: data.columns] = design.columns(slice(None)).T
    A *= (against := -design.link.sign)  # each row now gives the log-odds against its own label
    ridge, length = np.diag(design.ridge), FIRST_LENGTH
    offset = 0.0 if data.offset is None else against * data.offset
    with suppress(np.linalg.LinAlgError):
        for _ in range(MOST_PLAIN_STEPS):
            misses = sigmoid(theta @ A + offset)
            r = design.weight * misses
            c = r - r * misses  # it loses the tails' digits, which a start can do without
            g = A @ r + ridge @ theta
            step = np.linalg.solve((A * c) @ A.T + ridge, g)
            theta, length = theta - length * step, 1.0
            if 0 <= step @ g < SETTLED_BELOW * c.sum():
                return theta
    return start


def _fit_to_sample(sample: Design, start: Floats) -> tuple[Floats, Factor | None]:
    # Sampling itself leaves ν² near this, so a closer fit to the sample would be no closer start.
    noise = sample.data.parameters * sample.weight.mean()
    arithmetic = Arithmetic(rough_pass, Method.CHOLESKY_32)
    for iterate in iterates(sample, rough_pass(sample, start), None, arithmetic):
        if isinstance(iterate, Iterate) and iterate.decrement**2 < noise / 4 and iterate.drift < 1:
            return iterate.point.theta + iterate.step, replace(iterate.factor, z=None)
    return start, None


def base_rate(design: Design) -> Floats:
    """The parameters with every coefficient 0, and intercepts that match the classes' shares."""
    data, link = design.data, design.link
    table = np.zeros((*link.shape[:-1], data.width))
    if data.intercept:
        rate = link.base_rate()
        table[..., -1] = np.where(np.isfinite(rate), rate, 0.0)
        table[..., -1] -= 0.0 if data.offset is None else np.median(data.offset)
    return link.vector(table)


def sample_of(design: Design) -> Design | None:
    """Rows of each class and rows with rare flags, reweighted to stand for all, if that pays."""
    data, classes = design.data, max(design.data.classes, 2)
    enough = ROWS_A_PARAMETER * data.width * classes // 2
    count = max(int(SAMPLED_SHARE * len(data)), enough, FEWEST_SAMPLED)
    if 4 * count > len(data) or design.is_sparse:
        return None
    rare = _rare_rows(data, count)
    masks = [rare, *(~rare & (data.y == k) for k in range(classes))]
    strata = [rows for rows in map(np.flatnonzero, masks) if len(rows)]
    chosen = [rows[evenly_spaced(len(rows), count // classes)] for rows in strata]
    pairs = zip(strata, chosen, strict=True)
    weight = np.concatenate([design.weight[few] * (len(rows) / len(few)) for rows, few in pairs])
    sample = data.take(np.concatenate(chosen))
    # A light ridge gives the sample an optimum even if it misses a rare flag or is separated.
    ridge = design.ridge.copy()
    ridge[: data.columns] += 0.05 * weight.min() * design.size**2
    # A copy is quicker to read, if it is small.
    if 10 * len(sample) <= len(data) or len(sample) * data.columns <= BLOCK_ENTRIES:
        sample = replace(sample, X=sample.features(), source=None)
    return replace(design, data=sample, weight=weight, ridge=ridge)


def _rare_rows(data: Observations, count: int) -> Mask:
    """The rows that set a flag of which a sample of ``count`` rows would hold too few."""
    survey = data.features(evenly_spaced(len(data), SURVEYED_FOR_FLAGS))
    flags = np.flatnonzero(np.mean(survey != 0, axis=0) * count < ENOUGH_FLAGGED)
    rare = np.zeros(len(data), dtype=bool)
    for block in spans(len(data), 2_048) if len(flags) else []:
        rare[block] = data.features(block)[:, flags].any(axis=1)
    return rare
