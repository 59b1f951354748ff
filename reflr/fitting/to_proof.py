"""From float64 to ball arithmetic: what the search has learned makes the proof cheap."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from flint import arb

from reflr.data.observations import Observations
from reflr.display.progress import tick
from reflr.errors import ConvergenceError
from reflr.fitting.accuracy.by_refinement import CLOSEST_SHARE
from reflr.fitting.accuracy.tolerance import ErrorBound
from reflr.fitting.curvature.by_factor import ByFactor
from reflr.fitting.curvature.factor import factorise
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.curvature.preconditioners import stronger_preconditioner
from reflr.fitting.curvature.products import HessianProducts, takes_any_width
from reflr.fitting.loss import Precision
from reflr.fitting.objective import Objective
from reflr.fitting.solution import Solution
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.numerics.arrays import AnyArray, Floats, Indices
from reflr.numerics.balls import balls, each, precision, tidy
from reflr.numerics.rationals import fractions, rounded
from reflr.proof.intervals import Interval, reported, representative, settled
from reflr.proof.refinement import Guide, Stage, refine

COVERAGE = 12  # a row is drawn with this many times its leverage, which covers every direction
FEWEST_ROWS = 200  # so few cost nothing, and a larger subset gives a tighter bound


def proved(
    last: Solution, digits: int, gives_up: Callable[[Floats], bool] | None = None
) -> Solution:
    """The solution with intervals of these digits, unless it ``gives_up`` at a θ on the way."""
    objective, data = last.objective, last.objective.data
    if not objective.predictor.parameters:
        return replace(last, intervals=[])
    for stage in stages(last, lambda intervals: settled(reported(intervals, data), digits)):
        if stage.intervals is not None or gives_up is None:
            continue
        if gives_up(theta := rounded(_scaled(objective, stage.parameters))):
            return replace(last, theta=theta, bound=ErrorBound(), intervals=None)
    exact = _scaled(objective, np.array([*map(representative, stage.intervals or [])]))
    objective = replace(objective, precision=Precision.COMPENSATED)
    with np.errstate(all="ignore"):
        point = replace(objective.at(rounded(exact)), z=stage.z)  # θ may round too coarsely for z
    return replace(
        last,
        objective=objective,
        theta=point.theta,
        point=point,
        step=np.zeros_like(point.theta),
        bound=ErrorBound.met(0.0, np.zeros_like(point.theta)),
        intervals=stage.intervals,
    )


def stages(last: Solution, narrow_enough: Callable[[list[Interval]], bool]) -> Iterator[Stage]:
    """Carry on in ball arithmetic from where float64 ended."""
    objective = last.objective
    if not objective.losses.is_whole:
        raise ConvergenceError(
            "float64 cannot give 12 digits of this optimum, and on Dask there is no higher "
            "precision. Look for a sentinel or for nearly dependent columns, or standardise."
        )
    with np.errstate(all="ignore"):
        is_wide = objective.predictor.parameters > MOST_CERTIFIED_PARAMETERS
        guide = _wide_guide(last) if is_wide else _guide(last)
    for stage in refine(objective.data, last.as_fractions(), guide, narrow_enough):
        tick()
        yield stage


def ridge_suffices(data: Observations) -> bool:
    """Whether the ridge and one row bound the Hessian, so that a proof needs no matrix."""
    return data.penalty.is_strictly_convex and takes_any_width(data)


def _scaled(objective: Objective, parameters: AnyArray) -> AnyArray:
    predictor = objective.predictor
    table = objective.scaling.from_user(predictor.table(parameters), fractions)
    return predictor.against_baseline(table)


def _guide(last: Solution) -> Guide | None:
    """The bound will use a sample of the rows, drawn by their leverage."""
    objective, z = last.objective, last.point.z
    if (factor := factorise(objective, last.point, Method.CHOLESKY_64)) is None:
        return None
    c = objective.family.of_rivals(objective.sample.curvatures(z), objective.data.y)
    leverage = np.square(np.sqrt(c) * factor.row_lengths(objective.sample)).sum(axis=0)
    chance = leverage * max(COVERAGE, FEWEST_ROWS / np.nansum(leverage))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    deviations = factor.deviations(
        lambda root: objective.predictor.against_baseline(objective.scaling.unshifted(root))
    )
    return _in_balls(objective, factor.solve, deviations, rows if len(rows) else None)


def _wide_guide(last: Solution) -> Guide | None:
    """The bound will use the ridge and one row: the one whose classes are most in doubt."""
    objective, z = last.objective, last.point.z
    data = objective.data
    if not ridge_suffices(data):
        return None
    c = objective.sample.curvatures(z).min(axis=0)
    rows = c.argmax(keepdims=True)
    deviations = 1 / np.sqrt(objective.penalty.l2)
    row = data.rows.features(rows)[0] * (objective.scaling.scale * deviations)[: data.columns]
    deviations[data.columns :] = np.sqrt(1 / c.max() + row @ row)
    if isinstance(last.curvature, ByFactor):
        factor = factorise(objective, last.point, Method.CHOLESKY_64)
        return _in_balls(objective, factor.solve, deviations, rows) if factor else None
    hessian = HessianProducts(objective, z, stronger_preconditioner(data))
    return _in_balls(objective, lambda g: hessian.solve(g, CLOSEST_SHARE), deviations, rows)


def _in_balls(
    objective: Objective,
    solve: Callable[[Floats], Floats],
    deviations: Floats,
    rows: Indices | None,
) -> Guide | None:
    """A guide in the user's units, from H⁻¹ and each sqrt((H⁻¹)ⱼⱼ) in scaled ones."""
    predictor, scaling = objective.predictor, objective.scaling
    if not np.isfinite(np.square(deviations)).all():
        return None

    def solve_in_balls(g: AnyArray) -> AnyArray:
        gradient = scaling.gradient_from_user(
            predictor.completed(predictor.table(each(tidy, g))), balls
        )
        size = abs(each(arb.mid, gradient)).max()  # it soon falls below float64's range
        size = arb(1) if size == 0 else size
        with np.errstate(all="ignore"):
            step = solve((gradient / size).astype(float))
        in_user_units = predictor.against_baseline(scaling.to_user(balls(step) * size, balls))
        return each(arb.mid, in_user_units[predictor.free])

    with precision(53):  # as many bits as the deviations have
        units = balls(scaling.scale) * (arb(2) ** scaling.weight_exponent).sqrt()
        in_balls = np.broadcast_to(balls(deviations) * units, predictor.free.shape)
    return Guide(solve_in_balls, in_balls[predictor.free], rows)
