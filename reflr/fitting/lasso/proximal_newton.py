"""The proximal Newton method: each step minimises a parabola plus the L1 term.

It only proposes the active set, so a poor result costs time, never accuracy. See Lee, Sun and
Saunders (2014), "Proximal Newton-type methods for minimizing composite functions".
"""

import numpy as np

from reflr.fitting import tuning
from reflr.fitting.factor import HessianMatrix, Method, cheapest_method, damping_at, hessian_at
from reflr.fitting.interior_point import interior_point, step_cost
from reflr.fitting.lasso.proximal_gradient import accelerated
from reflr.fitting.objective import Point, ScaledObjective, distance
from reflr.fitting.products import HessianProducts, products_suit
from reflr.fitting.start import base_rate, sample_of
from reflr.fitting.woodbury import woodbury_fits
from reflr.numerics.arrays import Floats, Mask, floats
from reflr.numerics.newton import newton
from reflr.penalty import soft_threshold


def proposal(objective: ScaledObjective, near: Floats | None) -> Floats:
    """Scaled parameters with nearly the right values, and most likely the right signs.

    Wide data are solved on a *working set*: the active columns, and the worst violators of the KKT
    conditions.
    """
    data = objective.data
    theta = base_rate(objective) if near is None else near.copy()
    close = tuning.PROPOSAL_MOVE / max(data.columns, 1)
    if data.rows.is_sparse and products_suit(data):
        theta, is_settled = accelerated(objective, theta)
        if is_settled:
            return theta
    if data.columns <= max(tuning.FEW_COLUMNS, 2 * int(theta.any(axis=0).sum())):
        if near is None and (sample := sample_of(objective)):
            theta = _minimised(sample, theta, tuning.TRUSTED_MOVE)
        return _minimised(objective, theta, close)
    is_final = False
    for count in range(tuning.MOST_WORKING_SETS):
        active = np.flatnonzero(theta[:, : data.columns].any(axis=0))
        g = objective.at(theta).gradient
        excess = np.abs(soft_threshold(g, objective.lasso * tuning.ENTERS_ABOVE)) * (theta == 0)
        violations = (excess.max(axis=0) / objective.scaling.size)[: data.columns]
        violators = int(np.count_nonzero(violations))
        if is_final and not violators:
            break
        room = max(len(active), tuning.FEW_COLUMNS // 4)
        worst = np.argsort(-violations, kind="stable")[: min(room, violators)]
        is_final = violators < tuning.FEW * room or count > tuning.MOST_WORKING_SETS / 4
        if len(places := data.with_intercept(np.union1d(active, worst))):
            enough = close if is_final else tuning.TRUSTED_MOVE
            theta[:, places] = _minimised(objective.keep(places), theta[:, places], enough)
    return theta


def _minimised(objective: ScaledObjective, theta: Floats, close: float) -> Floats:
    data = objective.data
    can_be_factored = data.parameters <= tuning.LARGEST_PROXIMAL or woodbury_fits(data)
    steps = ProximalSteps(objective, close, can_be_factored and not data.rows.is_sparse)
    point = objective.at(theta)
    iterates = newton(point, steps, objective.line, tuning.MOST_STEPS, tuning.TRUSTED_MOVE)
    for iterate in iterates:
        if steps.is_struggling(iterate.point):
            return interior_point(objective)
    return iterate.point.theta


class ProximalSteps:
    """Solves for each step, until one has moved no score by more than ``close``.

    If it ``may_give_up``, the caller turns to the interior-point method once it is struggling.
    """

    def __init__(self, objective: ScaledObjective, close: float, may_give_up: bool = False) -> None:
        self.may_give_up = may_give_up
        self.objective = objective
        self.close = close
        self.hessian: HessianProducts | HessianMatrix
        self._made_at: Floats
        self._most_rounds = tuning.MOST_SIGN_CHANGES
        self._count = 0
        self._work = 0.0  # on solutions, counted in steps of the interior-point method
        self._progress = tuning.FIRST_PROGRESS * objective.total_weight
        self._shifted = np.inf  # weight can move among dependent columns without moving a score

    def __call__(self, point: Point, moved: float) -> Floats | None:
        objective = self.objective
        if not moved or max(moved, self._shifted) <= self.close:
            return None
        self.update_hessian(point)
        self._count += 1
        try:
            target = self._lowest(point.theta, point.gradient)
        except np.linalg.LinAlgError:
            return None
        step = target - point.theta
        of_lasso = np.vdot(np.abs(target) - np.abs(point.theta), objective.lasso * (step != 0))
        self._progress = abs(np.vdot(point.gradient, step) + of_lasso)
        # Along a flat direction, rounding alone would keep the steps long.
        if self._progress < tuning.LEVEL_STEP * (np.abs(step) @ objective.lasso).sum():
            return None
        self._shifted = (np.abs(step) * objective.scaling.size * (objective.lasso > 0)).max()
        return step if np.isfinite(self._progress) else None

    def is_struggling(self, point: Point) -> bool:
        """Whether the interior-point method would be quicker, even from the beginning."""
        is_flung = (
            self._count > tuning.FLUNG_PATIENCE and np.abs(point.z).max() > tuning.FLAT_BEYOND
        )
        return self.may_give_up and bool(is_flung or self._work > tuning.MOST_PROXIMAL_WORK)

    def _solved(self, free: Mask, slope: Floats) -> Floats:
        if self.may_give_up and isinstance(self.hessian, HessianMatrix):
            count = np.count_nonzero(free)
            cost = tuning.CHOLESKY_COST * count**3 + tuning.COPY_COST * count * len(self.hessian.H)
            self._work += cost / step_cost(self.objective.data)
        return -self.hessian.solve_among(free, slope)

    def update_hessian(self, point: Point) -> None:
        """Make it anew if the scores have moved far, or if float32 may be holding it back."""
        z = point.z
        is_due = self._count in (0, tuning.PATIENCE)
        if not (is_due or distance(z, self._made_at) > tuning.TRUSTED_DRIFT):
            return
        objective = self.objective
        data = objective.data
        self._made_at = z
        if products_suit(data) and (
            data.rows.is_sparse or data.parameters > tuning.LARGEST_PROXIMAL
        ):
            self.hessian = HessianProducts(objective, z)
            self._most_rounds = tuning.ROUGH_SIGN_CHANGES
            return
        is_tall = len(data) > tuning.ROWS_A_PARAMETER * data.parameters
        single = is_tall and self._count < tuning.PATIENCE
        method = cheapest_method(objective) if single else Method.CHOLESKY_64
        damping = damping_at(z, self._progress)
        self.hessian = HessianMatrix(objective, hessian_at(objective, z, method, damping))

    def _lowest(self, w: Floats, g: Floats) -> Floats:
        """The lowest point of the parabola plus the L1 term, by an active-set method.

        Each round solves for the coefficients that are not 0, with their signs held, and goes as
        far that way as pays. Only once it has gone the whole way may others leave zero, or they
        would leave and return without end.
        """
        strengths = self.objective.lasso
        penalised = strengths > 0
        arrived = True
        for count in range(self._most_rounds):
            entering = (
                (w == 0) & (np.abs(g) > strengths * tuning.ENTERS_ABOVE) & penalised & arrived
            )
            is_done = arrived and count and not entering.any()
            if is_done or self._work > tuning.MOST_PROXIMAL_WORK:
                break
            signs = np.where(entering, -np.sign(g), np.sign(w)) * penalised
            slope = g + strengths * signs
            free = (signs != 0) | ~penalised
            step = self._solved(free, slope)
            while (backwards := entering & (step * signs < 0)).any():
                free &= ~backwards
                step = self._solved(free, slope)
            if not -np.inf < np.vdot(slope, step) < 0:
                break
            crossings = np.where(step * signs < 0, -w / step, np.inf)
            change, product = self._projected(w, slope, step, crossings)
            w = w + change
            g = g + product
            arrived = bool(crossings.min() > 1)
        return w

    def _projected(
        self, w: Floats, slope: Floats, step: Floats, crossings: Floats
    ) -> tuple[Floats, Floats]:
        """Halve the step, with each coefficient stopped at 0, until the parabola falls along it."""
        first = min(crossings.min(), 1.0)
        halves = 0.5 ** np.arange(tuning.MOST_HALVINGS)
        for length in [*halves[halves > first], first]:
            change = floats(np.where(crossings <= length, -w, length * step))
            product = self.hessian.times(change)
            if np.vdot(slope + product / 2, change) < 0:
                break
        return change, product
