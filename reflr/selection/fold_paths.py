"""The paths of several folds at once, to the digits that their held-out losses need.

The folds differ only in their weights. So one product of matrices gives all their scores, and one
more all their gradients, for little more than one fold's would cost. Each fold takes proximal
Newton steps with a Hessian that it seldom renews. Where those do not settle, ``fit`` takes over.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.errors import ReflrError
from reflr.fitting.api import fit_near, with_an_optimum
from reflr.fitting.curvature.hessian import Hessian, Method, hessian_of
from reflr.fitting.lasso.parabola import HessianMatrix, lowest
from reflr.fitting.objective import Objective, objective_of
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem
from reflr.selection.path import optima_along
from reflr.selection.screening import extrapolated

SCORE_ERROR = 2e-4  # a bound on that of a typical score. The mean loss has about 6 digits
MOST_PARAMETERS = 1_000  # every fold keeps a Hessian, and its factor
MOST_STEPS = 15  # at one strength. Two to four are usual
MOST_DRIFT = 3.0  # of any score, within which a Hessian is kept,
SLOW = 0.3  # unless a step leaves this share of the last one's length


@dataclass(frozen=True)
class Fold:
    """What is left to train on, when one fold is held out.

    Attributes:
        weights: The share that it has of the weight of each of all the observations.
        share: That of the strength.
        words: How an error begins, unless these are all the rows.
    """

    problem: Problem
    weights: Floats
    share: float
    words: str

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ReflrError as error:
            error.args = (f"{self.words}, there is no fit. {error}",) if self.words else error.args
            raise

    def exact_path(self, name: str, falling: list[float]) -> Iterator[Floats]:
        with self.named_in_errors():
            for model in optima_along(self.problem, name, [self.share * s for s in falling]):
                yield model.parameters(self.problem)


def paths_of(
    whole: Observations, folds: Sequence[Fold], name: str, falling: list[float]
) -> Iterator[Sequence[Floats]]:
    """For each strength of the penalty that has this name, the parameters of each fold."""
    if whole.predictor.parameters > min(MOST_PARAMETERS, len(whole)):
        # One after another, since each holds a copy of its rows.
        yield from zip(*[[*fold.exact_path(name, falling)] for fold in folds], strict=True)
        return
    penalty = folds[0].problem.with_penalty(**{name: 1}).observations.penalty
    objective = objective_of(Data(replace(whole, penalty=penalty)))
    each = [_Path(objective, fold, name) for fold in folds]
    for strength in falling:
        with np.errstate(all="ignore"):
            moving = [fold for fold in each if fold.start(strength)]
            while moving:
                moving = _stepped(objective, moving)
        yield [fold.parameters() for fold in each]


def _stepped(whole: Objective, folds: list["_Path"]) -> list["_Path"]:
    """One pass, and a step in each fold. It returns those that need another."""
    loss, data = whole.sample, whole.data
    scores = loss.rows.times(np.vstack([fold.theta for fold in folds]))
    scores += 0 if data.offset is None else data.offset
    z = [loss.normalised(each) for each in np.split(scores, len(folds))]
    r = [fold.objective.sample.residuals(each) for fold, each in zip(folds, z, strict=True)]
    gradients = np.split(loss.rows.sums(np.vstack(r)), len(folds))
    return [fold for fold, *at in zip(folds, z, gradients, strict=True) if fold.step(*at)]


class _Path:
    """One fold's place on its path, in the scaled units of all the rows."""

    hessian: Hessian | None = None

    def __init__(self, whole: Objective, fold: Fold, name: str) -> None:
        loss = replace(whole.sample, weight=whole.sample.weight * fold.weights)
        self.objective = replace(whole, losses=Data(loss))
        self.theta = self.objective.base_rate()
        self.problem, self.fold, self.name = fold.problem, fold, name
        self.largest = whole.largest
        self.rows = np.flatnonzero(fold.weights)
        self.solved: list[tuple[float, Floats]] = []
        with fold.named_in_errors():
            with_an_optimum(fold.problem.with_penalty(**{name: 1}).data)

    def start(self, strength: float) -> bool:
        """Move on to a weaker strength, and say whether steps may reach its optimum."""
        self.problem = self.problem.with_penalty(**{self.name: self.fold.share * strength})
        self.objective = self.objective.with_penalty(self.problem.observations.penalty)
        self.strength, self.steps, self.decrement = strength, 0, np.inf
        self.is_settled = False
        if not strength:
            return False
        if self.solved:
            no_l1 = self.objective.predictor.no_l1
            self.theta = extrapolated(self.solved[0], self.solved[-1], strength, no_l1)[0]
        if self.hessian and self.name == "l2":
            self._add_ridge(self.hessian)
        return True

    def step(self, z: Floats, of_loss: Floats) -> bool:
        """Take one from these scores, and say whether another is needed.

        No curvature has changed by more than a factor exp(drift) since the Hessian was made. So the
        step misses the optimum by at most expm1(drift) times its own length.
        """
        objective, loss = self.objective, self.objective.sample
        if self.hessian is None or not (drift := self._drift(z)) <= MOST_DRIFT:
            if not np.isfinite(of_loss).all():
                return False
            is_single = objective.gains_by_float32 and self.steps < MOST_STEPS / 2
            method = Method.CHOLESKY_32 if is_single else Method.CHOLESKY_64
            self.hessian, self.anchor, drift = hessian_of(loss, z, method), z, 0.0
            self._add_ridge(self.hessian)
        g, matrix, rounds = of_loss + objective.ridge_times(self.theta), self.matrix, 10 + z.size
        try:
            target = lowest(
                self.theta, g, objective.penalty.l1, matrix.times, matrix.solve_among, rounds.__gt__
            )
        except np.linalg.LinAlgError:
            return False
        step, self.theta = target - self.theta, target
        decrement = np.sqrt(abs(np.vdot(step, matrix.times(step))) / self.hessian.curvature)
        decrement = max(decrement, np.abs(step * self.largest).max())  # as for a rare flag
        self.is_settled = bool(decrement * max(np.expm1(drift), 1) <= SCORE_ERROR)
        if not decrement < SLOW * self.decrement and not self.is_settled:
            self.hessian = None
        self.decrement, self.steps = decrement, self.steps + 1
        return not self.is_settled and self.steps < MOST_STEPS and np.isfinite(decrement)

    def parameters(self) -> Floats:
        """Those at the present strength, in the user's units."""
        scaling, predictor = self.objective.scaling, self.objective.predictor
        if self.is_settled:
            table = predictor.centred(scaling.to_user(self.theta))
        else:
            near = scaling.to_user(self.solved[-1][1]).ravel() if self.solved else None
            with self.fold.named_in_errors():
                model = fit_near(self.problem, near)
            table = model.parameters(self.problem).reshape(self.theta.shape)
            self.theta = floats(predictor.against_baseline(scaling.from_user(table)))
        self.solved = [*self.solved[-1:], (self.strength, self.theta)]
        return floats(table).ravel()

    def _add_ridge(self, of_loss: Hessian) -> None:
        self.matrix = HessianMatrix(self.objective, self.objective.with_ridge(of_loss))

    def _drift(self, z: Floats) -> float:
        assert self.hessian
        family, y = self.objective.family, self.objective.data.y
        change = family.stretched(z, y) - family.stretched(self.anchor, y)
        return float(self.hessian.smoothness.self_concordance * np.abs(change[:, self.rows]).max())
