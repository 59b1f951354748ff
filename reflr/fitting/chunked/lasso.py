"""The lasso by passes: proximal Newton steps propose the zeros, and an active set confirms them."""

from collections import deque
from functools import partial

import numpy as np

from reflr.errors import ConvergenceError
from reflr.fitting import tuning
from reflr.fitting.attempts import Attempt
from reflr.fitting.chunked.passes import Passed, Passes, PassLine
from reflr.fitting.chunked.search import require_accuracy, smooth_optimum
from reflr.fitting.factor import HessianMatrix, Method
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.kkt import conditions_from, slope_sums
from reflr.fitting.lasso.proximal_newton import ProximalSteps, proposal
from reflr.fitting.lasso.ties import without_dependence, without_shifts
from reflr.fitting.objective import Point, ScaledObjective
from reflr.numerics.arrays import Floats
from reflr.numerics.newton import newton


def lasso_optimum(passes: Passes) -> tuple[Attempt, bool]:
    """An optimum, and whether it is the only one. The sample must have the rows' own relations."""
    objective = passes.objective
    theta = _proposed(passes)
    active = ActiveSet(objective, theta, np.sign(theta) * ~objective.data.shifts)
    for _ in range(tuning.MOST_PASSES):
        while not objective.data.l2 and (
            smaller := without_shifts(active) or without_dependence(active, exactly=False)
        ):
            active = smaller
        smooth = passes.changed(objective.with_signs(active.signs))
        attempt = smooth_optimum(smooth, active.theta)
        theta = attempt.point.theta + attempt.step
        if smaller := active.left_for(theta[:, active.places]):
            active = smaller
            continue
        require_accuracy(attempt)
        sums = passes.changed(attempt.objective).total(
            partial(_slope_sums, attempt.point.theta, attempt.step)
        )
        active = active.at(theta[:, active.places])
        kkt = conditions_from(active, sums, attempt.assessment.decrement)
        if not kkt.violated.any():
            return attempt, not (kkt.free_moves or kkt.in_doubt.any())
        j = int(np.where(kkt.violated, kkt.excess / kkt.error, 0.0).argmax())
        active = active.with_sign(j, kkt.signs.flat[j])
    raise ConvergenceError("The lasso's zeros did not settle. Add a small l2.")


def _proposed(passes: Passes) -> Floats:
    objective = passes.objective

    def at(theta: Floats, move: Floats) -> Passed:
        return passes.at(theta, Method.CHOLESKY_64, move)

    def line(point: Passed, step: Floats) -> PassLine:
        return PassLine(at, objective.lasso, point, step)

    theta = np.nan_to_num(proposal(objective, None))
    steps = _Steps(objective, tuning.PROPOSAL_MOVE / objective.data.columns)
    iterates = newton(at(theta, 0 * theta), steps, line, tuning.MOST_PASSES, tuning.TRUSTED_MOVE)
    return deque(iterates, maxlen=1)[0].point.theta


class _Steps(ProximalSteps):
    """Each point brings its own Hessian."""

    def update_hessian(self, point: Point) -> None:
        assert isinstance(point, Passed)
        assert point.totals.hessian
        self.hessian = HessianMatrix(self.objective, point.totals.hessian)


def _slope_sums(theta: Floats, step: Floats, share: ScaledObjective) -> Floats:
    z = share.family.normalised(share.scores_and_sums(theta)[0] + share.rows.times(step))
    return slope_sums(share, z, np.arange(share.data.columns))
