"""Where the search begins. A poor start costs time, never accuracy."""

from dataclasses import replace

import numpy as np

from reflr.arrays import Floats, Indices
from reflr.solver.design import Design
from reflr.solver.factor import Factor, Method
from reflr.solver.newton import Arithmetic, Iterate, iterates
from reflr.solver.passes import Point, plain_pass

SAMPLED_SHARE = 0.04
ROWS_A_PARAMETER = 20
FEWEST_SAMPLED = 2_000


def start(design: Design) -> tuple[Point, Factor | None]:
    """The fit to a sample of the rows and its Hessian or, on few rows, the base rate alone."""
    data, theta = design.data, _base_rate(design)
    count = int(max(SAMPLED_SHARE * len(data), ROWS_A_PARAMETER * data.parameters, FEWEST_SAMPLED))
    if 4 * count > len(data):
        return plain_pass(design, theta), None
    sample, factor = _sample(design, count), None
    # Sampling itself leaves ν² near this, so a closer fit to the sample would be no closer start.
    noise = data.parameters * sample.weight.mean()
    arithmetic = Arithmetic(plain_pass, Method.CHOLESKY_32)
    for iterate in iterates(sample, plain_pass(sample, theta), None, arithmetic):
        if isinstance(iterate, Iterate) and iterate.decrement**2 < noise / 4 and iterate.drift < 1:
            theta, factor = iterate.point.theta + iterate.step, replace(iterate.factor, z=None)
            break
    return plain_pass(design, theta), factor


def _base_rate(design: Design) -> Floats:
    data, theta = design.data, np.zeros(design.data.parameters)
    if data.intercept:
        odds = (design.weight * data.y).sum() / (design.weight * (1 - data.y)).sum()
        theta[-1] = np.log(odds) if 0 < odds < np.inf else 0.0
        theta[-1] -= 0.0 if data.offset is None else np.median(data.offset)
    return theta


def _sample(design: Design, count: int) -> Design:
    """Rows drawn so that both classes weigh the same, reweighted to stand for all the rows."""
    data = design.data
    positive, negative = design.weight * data.y, design.weight * (1 - data.y)
    share = positive / (positive.sum() or 1) + negative / (negative.sum() or 1)
    chance = np.minimum(share * (count / 2), 1)
    chosen = draw(chance)
    weight = design.weight[chosen] / chance[chosen]
    rows = data.take(chosen)
    # A light ridge gives the sample an optimum even if it misses a rare flag or is separated.
    ridge = design.ridge.copy()
    ridge[: data.columns] += 0.05 * weight.min() * design.size**2
    gathered = replace(rows, X=rows.features(), source=None)
    return replace(design, data=gathered, weight=weight, ridge=ridge)


def draw(chance: Floats) -> Indices:
    """Rows drawn with the given chances, the same ones each time."""
    return np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
