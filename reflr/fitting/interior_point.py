"""A start for classes that only a penalty keeps from being separated: the interior-point method.

There Newton's method flings rows far out, where they have no curvature to hold the next step, and
it needs hundreds of short steps. Here each row keeps *dual* probabilities p, which may exceed those
of its scores by a factor exp(s), where p s = μ. So every row has some curvature until μ falls to 0.
An L1 term is held in the same way. Steps follow Mehrotra's predictor–corrector method (see
https://en.wikipedia.org/wiki/Mehrotra_predictor%E2%80%93corrector_method).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.fitting.curvature.factor import solved_by
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.curvature.row_span import has_row_span, row_span
from reflr.fitting.curvature.woodbury import InverseRoot, capped, has_few_rows, woodbury_fits
from reflr.fitting.loss import distance
from reflr.fitting.objective import Objective, Scores
from reflr.models import Softmax
from reflr.numerics.arrays import Floats, floats
from reflr.numerics.factors import shifted_cholesky, triangles_solve
from reflr.numerics.line_search import WholeStep
from reflr.numerics.newton import newton

FIRST_SLACK = 1e4  # from a slack far below the optimum's margins, every step is short
KEPT = 0.03  # the least share of a probability or a slack that is left after a step
CLIPPED = 0.002  # at 0 real tables took a quarter more steps, and at 0.05 a tenth more
MOST_LEAD = 10  # its steps need a curvature only to a tenth, but every digit of the factor
LEAST_CENTRING = 1e-4  # μ falls no faster, or the linearised logarithms would lag behind
LAST_MOVE = 0.003  # from there Newton's own steps converge at once, even for rare classes
SMALL_BARRIER = 1e-6  # of the objective: a larger μ still holds the rows far from where they belong
VALUE_ROUNDING = 1e-9  # a rise of the objective by this share is more than its rounding
INSIDE = 1e-3  # a slope this share below the L1 strength holds its coefficient at 0
ZEROING_RISE = 1e-3  # of the objective: if the zeros add more, many of them are wrong
MOST_STEPS = 160  # real tables took 15 to 50, and the worst 75
PATIENCE = 8  # steps with no gain, once μ is small: rounding has then led them astray
LOST_PIVOT = 1e-12  # of its diagonal entry: the matrix's rounding then begins to slow the steps


def has_interior(objective: Objective) -> bool:
    """Whether the method applies. It holds a probability for every row and class."""
    return objective.is_dense_in_memory and isinstance(objective.family, Softmax)


def interior_start(objective: Objective) -> Floats:
    """Parameters near the optimum."""
    if has_row_span(objective.data) and not objective.penalty.has_lasso:
        narrow, units, axes = row_span(objective)
        coef, intercept = np.split(interior_start(narrow), [narrow.data.columns], axis=1)
        scaling = objective.scaling
        return scaling.recentred(np.c_[coef @ axes.T * units, intercept], -scaling.centre)
    steps = _Steps(objective)
    best, room, least = objective.base_rate(), steps.room, np.inf
    wasted = 0
    for iterate in newton(best, steps, WholeStep, MOST_STEPS):
        if steps.value <= least * (1 + VALUE_ROUNDING):
            best, room, least, wasted = iterate.point, steps.room, min(least, steps.value), 0
        elif (wasted := wasted + steps.was_close) > PATIENCE:
            break
    # If rounding kept μ from falling far, the slopes of small coefficients seem to have room too.
    for needed in np.geomspace(INSIDE, 1 / 2, 6) if room.any() else ():
        sparse = floats(best * (room < needed))
        if objective.value_at(sparse) < least * (1 + ZEROING_RISE):
            return sparse
    return best * (room < 1 / 2)


def step_cost(data: Observations) -> float:
    """That of one of its steps, in multiplications of a matrix product, as measured."""
    count, parameters = len(data) + data.width, data.predictor.parameters
    side = count if has_few_rows(data) else parameters
    of_factor = float(side) * (count * parameters + 0.7 * side**2)
    return of_factor + 8e3 * (len(data) * data.family.classes + 1e4)


@dataclass(frozen=True)
class _Direction:
    """Newton's step for some targets of the pairs' products, and how far each part may go."""

    theta: Floats
    dual: Floats
    slack: Floats
    dual_length: float
    length: float


class _Steps:
    """Solves for each step, and moves the pairs whose products tend to 0 with it.

    The pairs are ``dual`` and ``slack``, flattened. First come p and s, with a row for the own
    class and one for each rival. Then, for each θ = θ⁺ − θ⁻ with an L1 strength λ and a slope g,
    come λ + g and θ⁺, and last λ − g and θ⁻.

    Attributes:
        value: The objective at the last point.
        room: By what share of the L1 strength each slope falls short of it there.
        was_close: Whether the sum of the pairs' products has ever been small beside the objective.
    """

    def __init__(self, objective: Objective) -> None:
        data = objective.data
        self.objective = objective
        self.penalised = data.predictor.free & (objective.penalty.l1 > 0)
        self.strengths = (objective.penalty.l1 * self.penalised)[self.penalised]
        self.shape = data.family.classes, len(data)
        p = np.full(self.shape, 1 / data.family.classes)
        self.dual = np.concatenate([p.ravel(), self.strengths, self.strengths])
        self.slack = FIRST_SLACK / data.family.classes / self.dual
        self.value = np.inf
        self.was_close = False
        self.room = np.zeros(data.predictor.free.shape)
        self._is_by_class = has_few_rows(data)  # else H's own matrix is quicker, while it serves
        self._last: tuple[Floats, float] | None = None

    def __call__(self, theta: Floats, moved: float) -> Floats | None:
        objective = self.objective
        z = objective.sample.scores(theta)
        mean = np.mean(self.dual * self.slack)
        self.value = objective.value(Scores(theta, z))
        self.was_close |= bool(mean * len(self.dual) < SMALL_BARRIER * self.value)
        self.room = np.zeros_like(theta)
        self.room[self.penalised] = self._parts(self.dual)[1].min(axis=0) / self.strengths
        with_zeros = objective.sample.scores(theta * (self.room < INSIDE)) if self.room.any() else z
        if self._has_settled(with_zeros, mean):
            return None
        try:
            step = self._corrected(self._linearised(theta, self._by_rival(z)), mean)
        except np.linalg.LinAlgError:
            return None
        self.dual = np.maximum(self.dual + step.dual_length * step.dual, KEPT * self.dual)
        self.slack = self.slack + step.length * step.slack
        p, _ = self._parts(self.dual)
        p /= p.sum(axis=0)
        self._last = z, mean
        return step.length * step.theta if np.isfinite(step.theta).all() else None

    def _corrected(self, direction: Callable[[Floats], _Direction], mean: float) -> _Direction:
        """Aim at 0 to see how far μ can fall. Then aim there."""
        step = direction(np.zeros_like(self.dual))
        dual, slack = step.dual_length * step.dual, step.length * step.slack
        predicted = np.mean((self.dual + dual) * (self.slack + slack))
        target = mean * max((predicted / mean) ** 3, LEAST_CENTRING)
        return direction(target - dual * slack)

    def _has_settled(self, z: Floats, mean: float) -> bool:
        """Whether the scores stayed where they were while μ fell. At first all may be far out."""
        if self._last is None or mean > SMALL_BARRIER * self.value:
            return False
        last_z, last_mean = self._last
        return mean < last_mean / 2 and distance(z, last_z) < LAST_MOVE

    def _linearised(self, theta: Floats, z: Floats) -> Callable[[Floats], _Direction]:
        """The function from targets to their direction. All share one factorisation."""
        objective = self.objective
        family = objective.softmax
        y = objective.data.y
        p, sides = self._parts(self.dual)
        s, halves = self._parts(self.slack)
        mass = capped(p / (1 + s), MOST_LEAD)
        total = mass.sum(axis=0)
        stiffness = np.zeros_like(theta)
        stiffness[self.penalised] = 1 / (halves / sides).sum(axis=0)
        loss = replace(objective.sample, weight=objective.sample.weight * total)
        l2 = objective.penalty.l2 + (stiffness if self.penalised.any() else 0)
        barrier = replace(objective, losses=Data(loss), penalty=replace(objective.penalty, l2=l2))
        log_mass = np.log(mass)
        scores = family.from_margins(log_mass[:1] - log_mass[1:], y)
        solve = self._solver(barrier, Scores(theta, scores))
        leaders = mass.argmax(axis=0), np.arange(len(y))
        residual = z - np.log(p)

        def change_of_p(gap: Floats) -> Floats:
            gap = gap - gap[leaders]  # so that nothing cancels
            return floats(mass * (gap - np.einsum("ki,ki->i", mass, gap) / total))

        def direction(targets: Floats) -> _Direction:
            of_rows, of_lasso = self._parts(targets)
            gap = residual + of_rows / p
            wanted = halves + (of_lasso - halves * self.strengths) / sides
            pull = np.zeros_like(theta)
            pull[self.penalised] = wanted[0] - wanted[1]
            pull = stiffness * (pull - theta)
            r = objective.sample.weight * family.residuals_of((p + change_of_p(gap))[1:], y)
            step = -solve(objective.sample.rows.sums(r) + objective.ridge_times(theta) - pull)
            of_p = change_of_p(gap + self._by_rival(objective.sample.times(step)))
            slope = (pull - stiffness * step)[self.penalised]
            dual = np.append(of_p, self.strengths + np.array([slope, -slope]) - sides)
            slack = (targets - self.slack * (self.dual + dual)) / self.dual
            # A few probabilities may stop short of 0 alone, and so not shorten the step.
            lengths = _length(self.dual, dual, CLIPPED), _length(self.slack, slack, 0)
            return _Direction(step, dual, slack, *lengths)

        return direction

    def _solver(self, barrier: Objective, at: Scores) -> Callable[[Floats], Floats]:
        if not self._is_by_class:
            H = barrier.hessian(at, Method.CHOLESKY_64).matrix
            upper = shifted_cholesky(H, H.diagonal().copy())
            is_spoiled = (upper.diagonal() ** 2 < LOST_PIVOT * H.diagonal()).any()
            self._is_by_class = bool(is_spoiled) and woodbury_fits(barrier.data)
            if not self._is_by_class:
                return partial(solved_by, barrier, partial(triangles_solve, upper))
        root = InverseRoot(barrier, at.z)
        return lambda g: root.right(root.left(g))

    def _parts(self, pairs: Floats) -> tuple[Floats, Floats]:
        of_rows, of_lasso = np.split(pairs, [np.prod(self.shape)])
        return of_rows.reshape(self.shape), of_lasso.reshape(2, -1)

    def _by_rival(self, z: Floats) -> Floats:
        margins = self.objective.sample.margins(z)
        return np.vstack([np.zeros(margins.shape[1]), -margins])


def _length(values: Floats, step: Floats, spared: float) -> float:
    """How much of a step, at most all, keeps the values positive, but for a ``spared`` share."""
    changes = step / values
    rank = int(spared * len(values))
    steepest = -(np.partition(changes, rank)[rank] if rank else changes.min())
    return float(1 / max(1, steepest / (1 - KEPT)))
