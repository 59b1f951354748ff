"""The proximal Newton method: each step minimises a parabola plus the L1 term.

It only proposes the active set, so a poor result costs time, never accuracy. See Lee, Sun and
Saunders (2014), "Proximal Newton-type methods for minimizing composite functions".
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reflr.data.data import Data
from reflr.fitting.curvature.factor import TRUSTED_DRIFT, damping_at
from reflr.fitting.curvature.hessian import EarlierHessian, Method
from reflr.fitting.curvature.products import HessianProducts, products_suit, slowest_columns
from reflr.fitting.curvature.woodbury import woodbury_fits
from reflr.fitting.interior_point import has_interior, interior_start, step_cost
from reflr.fitting.lasso.parabola import ENTERS_ABOVE, HessianMatrix, lowest
from reflr.fitting.lasso.proximal_gradient import accelerated
from reflr.fitting.lasso.ties import has_rare_columns
from reflr.fitting.line import Line
from reflr.fitting.loss import FLAT_BEYOND
from reflr.fitting.objective import Objective, Point
from reflr.fitting.start import ROWS_A_PARAMETER, subsample
from reflr.numerics.arrays import Floats, Indices, Mask, widened
from reflr.numerics.newton import MOST_STEPS, newton
from reflr.penalty import soft_threshold

FEW_COLUMNS = 200  # up to here all columns are worked on at once
MOST_WORKING_SETS = 50  # each may double the last, so this is far more than any width needs
TRUSTED_MOVE = 0.5  # within it the parabola holds, so a step is taken whole and keeps its zeros
LAST_MOVE = 0.01  # over the number of columns: then few are near enough to zero to be wrong
LEVEL_STEP = 1e-12  # of the strength: a proposal leaves a gentler slope to the active-set method
FLUNG_PATIENCE = 12  # steps, after which rows without curvature call for the interior-point start
MOST_WORK = 10  # so do solutions that cost as much as so many of its steps
LARGEST_MATRIX = 2_500  # parameters: up to here a dense matrix pays, as many solutions use it
MOST_ROUNDS = 100  # of conjugate gradients, for one solution
SINGLE_STEPS = 8  # after so many, a float32 Hessian is suspected of holding the search back


class Proposal(NamedTuple):
    """Scaled parameters, and the last Hessian on the way if the next phase can use it."""

    theta: Floats
    earlier: EarlierHessian | None = None

    def widened(self, places: Indices, width: int) -> "Proposal":
        earlier = self.earlier and self.earlier.widened(places, width)
        return Proposal(widened(self.theta, places, width), earlier)


def proposal(objective: Objective, near: Floats | None) -> Proposal:
    """Parameters with nearly the right values, and most likely the right signs.

    Wide data are solved on a *working set*: the active columns, and the worst violators of the KKT
    conditions.
    """
    objective = objective.rough
    data = objective.data
    if near is None and len(places := _distinct_terms(objective)) < data.width:
        return proposal(objective.keep(places), None).widened(places, data.width)
    if near is None and not objective.losses.is_in_memory:
        near = np.nan_to_num(proposal(objective.on_sample(), None).theta)
    theta = objective.base_rate() if near is None else near
    close = LAST_MOVE / max(data.columns, 1)
    if data.rows.is_sparse and products_suit(objective):
        theta, is_settled = accelerated(objective, theta)
        # Along a nearly flat direction those steps creep, and only seem to have settled.
        if is_settled and not has_rare_columns(data, theta):
            return Proposal(theta)
    if data.columns <= max(FEW_COLUMNS, 2 * int(theta.any(axis=0).sum())):
        if near is None and (subset := subsample(objective)):
            theta = _minimised(subset.rough, theta, TRUSTED_MOVE).theta
        return _minimised(objective, theta, close)
    found, is_final = Proposal(theta), False
    for count in range(MOST_WORKING_SETS):
        active = np.flatnonzero(theta[:, : data.columns].any(axis=0))
        g = objective.at(theta).gradient
        excess = np.abs(soft_threshold(g, objective.penalty.l1 * ENTERS_ABOVE)) * (theta == 0)
        violations = (excess.max(axis=0) / objective.scaling.size)[: data.columns]
        violators = int(np.count_nonzero(violations))
        if is_final and not violators:
            break
        room = max(len(active), FEW_COLUMNS // 4)
        worst = np.argsort(-violations, kind="stable")[: min(room, violators)]
        is_final = 10 * violators < room or count > MOST_WORKING_SETS / 4
        if len(places := data.with_intercept(np.union1d(active, worst))):
            enough = close if is_final else TRUSTED_MOVE
            found = _minimised(objective.keep(places), theta[:, places], enough)
            found = found.widened(places, data.width)
            theta = found.theta
    return found


def _distinct_terms(objective: Objective) -> Indices:
    """The first of each set of sparse columns that seem equal, as words of one document are.

    With no ridge, one of them can do for all. The others would only make each Hessian singular.
    """
    data = objective.data
    if not (data.rows.is_sparse and objective.losses.is_in_memory) or data.penalty.has_ridge:
        return np.arange(data.width)
    keys = objective.sample.rows.sums(np.random.default_rng(0).random((1, len(data))))[0]
    keys = keys + 1j * objective.penalty.l1
    return data.with_intercept(np.sort(np.unique(keys[: data.columns], return_index=True)[1]))


def _minimised(objective: Objective, theta: Floats, close: float) -> Proposal:
    steps = _ProximalSteps(objective, close)
    point = objective.at(theta, method=Method.CHOLESKY_64)
    line = partial(Line, objective, method=Method.CHOLESKY_64)
    for iterate in newton(point, steps, line, MOST_STEPS, TRUSTED_MOVE):
        if steps.is_struggling(iterate.point):
            return Proposal(interior_start(objective))
        if steps.is_last and iterate.step is not None:
            return Proposal(iterate.point.theta + iterate.step, steps.earlier)
    return Proposal(iterate.point.theta, steps.earlier)


def _with_slowest_settled(
    objective: Objective, theta: Floats, target: Floats, close: float
) -> Floats:
    """The target, with the coefficients that move most solved for alone, and the rest held.

    Conjugate gradients are slow along nearly flat directions, which run on until some coefficient
    is 0. Each has few columns, and they stand out in the step.
    """
    loss, columns = objective.sample, objective.data.columns
    moves = (np.abs(target - theta) * objective.scaling.size)[0, :columns]
    places = objective.data.with_intercept(slowest_columns(moves))
    held = target.copy()
    held[:, places] = 0
    few = objective.keep(places)
    data = replace(few.data, offset=loss.scores(held)[0])
    few = replace(few, losses=Data(replace(few.sample, data=data)))
    held[:, places] = _minimised(few, target[:, places], close).theta
    return held


class _ProximalSteps:
    """Solves for each step, until the next would move no score by more than ``close``.

    Attributes:
        earlier: The last Hessian that the next phase can use.
        is_last: Whether the step just given is so sure to be the last that it needs no pass.
    """

    hessian: HessianProducts | HessianMatrix
    earlier: EarlierHessian | None = None
    is_last = False

    def __init__(self, objective: Objective, close: float) -> None:
        data = objective.data
        self.objective = objective
        self.close = close
        is_large = data.rows.is_sparse or objective.predictor.parameters > LARGEST_MATRIX
        self._by_products = is_large and products_suit(objective)
        self._may_give_up = has_interior(objective) and (not is_large or woodbury_fits(data))
        self._count = 0
        self._ran_out = False  # whether conjugate gradients did in this step, with one score a row
        self._drift = np.inf
        self._work = 0.0  # on solutions, counted in steps of the interior-point method
        self._progress = 1e-12 * objective.total_weight  # a warm start needs almost no damping
        self._shifted = np.inf  # weight can move among dependent columns without moving a score

    def __call__(self, point: Point, moved: float) -> Floats | None:
        objective = self.objective
        if not moved or max(moved, self._shifted) <= self.close:
            return None
        self._drift += moved
        if point.hessian or self._count == SINGLE_STEPS or not self._drift <= TRUSTED_DRIFT:
            self.hessian, self._drift = self._hessian_at(point), 0.0
        self._count += 1
        self._ran_out = False
        try:
            target = lowest(
                point.theta,
                point.gradient,
                objective.penalty.l1,
                self.hessian.times,
                self._solved,
                self._goes_on,
            )
        except np.linalg.LinAlgError:
            return None
        if self._ran_out:
            target = _with_slowest_settled(objective, point.theta, target, self.close)
        step = target - point.theta
        of_lasso = np.vdot(np.abs(target) - np.abs(point.theta), objective.penalty.l1 * (step != 0))
        self._progress = abs(np.vdot(point.gradient, step) + of_lasso)
        # Along a flat direction, rounding alone would keep the steps long.
        if self._progress < LEVEL_STEP * (np.abs(step) @ objective.penalty.l1).sum():
            return None
        shifted = (np.abs(step) * objective.scaling.size * (objective.penalty.l1 > 0)).max()
        if (last := max(moved, self._shifted)) < TRUSTED_DRIFT:
            # The steps shrink by a steady ratio, which foretells the one after this.
            self.is_last = bool(last * (shifted / self._shifted) ** 2 <= self.close)
        self._shifted = shifted
        return step if np.isfinite(self._progress) else None

    def is_struggling(self, point: Point) -> bool:
        """Whether the interior-point method would be quicker, even from the beginning."""
        is_flung = self._count > FLUNG_PATIENCE and np.abs(point.z).max() > FLAT_BEYOND
        return self._may_give_up and bool(is_flung or self._work > MOST_WORK)

    def _solved(self, free: Mask, slope: Floats) -> Floats:
        hessian = self.hessian
        if isinstance(hessian, HessianProducts):  # a closer solution is wasted on the wrong signs
            step = hessian.solve_among(free, slope, share=0.05, most=MOST_ROUNDS)
            self._ran_out |= hessian.rounds >= MOST_ROUNDS and self.objective.predictor.scores == 1
            return step
        if self._may_give_up:  # the measured costs of a factor, and of picking out its matrix
            count = np.count_nonzero(free)
            cost = 0.7 * count**3 + 400 * count * len(hessian.H)
            self._work += cost / step_cost(self.objective.data)
        return hessian.solve_among(free, slope)

    def _hessian_at(self, point: Point) -> HessianProducts | HessianMatrix:
        if self._by_products:
            return HessianProducts(self.objective, point.z)
        objective = self.objective
        is_tall = len(objective.data) > ROWS_A_PARAMETER * objective.predictor.parameters
        is_single = is_tall and objective.gains_by_float32 and self._count < SINGLE_STEPS
        method = Method.CHOLESKY_32 if is_single and not point.hessian else Method.CHOLESKY_64
        damping = damping_at(point.z, self._progress)
        hessian = objective.hessian(point, method, damping)
        if objective.losses.is_in_memory and not damping:
            self.earlier = EarlierHessian(hessian, point.z, objective.predictor.free)
        return HessianMatrix(objective, hessian)

    def _goes_on(self, rounds: int) -> bool:
        """Rounds by products are dear, so there are few."""
        most = 4 if self._by_products else min(10 + self.objective.predictor.free.size, 1_000)
        return rounds < most and self._work <= MOST_WORK and not self._ran_out
