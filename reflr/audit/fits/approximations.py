"""What tools maximise in place of the exact conditional likelihood of matched sets.

Each has the gradient Xᵀ(μ − y), for some expected counts μ that add up to each set's cases. Its
Hessian is, or is near, Xᵀ diag(c) X, once each set's rows are centred with the weights c.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from reflr.audit.fits.intended import Intended
from reflr.audit.fits.measures import penalty_of
from reflr.data.matched import MatchedRows
from reflr.data.rows import Block
from reflr.data.sparse import rows_of
from reflr.inputs.labels import ranks
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.models.conditional import Sets
from reflr.numerics.arrays import Floats, floats
from reflr.optimizers.subroutines import solve
from reflr.problem import Problem, sample_weights
from reflr.sigmoid import sigmoid

MOST_STEPS = 40  # a few as a rule, but Efron's Hessian is only near, so there they converge slowly
LEVEL = 1e-6  # of the null loss, that the last step may promise: far out, any step seems short
SETTLED = 1e-9  # of the way to the exact optimum: a shorter step ends the search
BISECTIONS = 60

Approximation = Callable[[Sets, Floats], tuple[Floats, Floats]]  # from the scores, μ and c


def breslow(sets: Sets, z: Floats) -> tuple[Floats, Floats]:
    """Each case is drawn from the whole set, with replacement."""
    risks = np.exp(z - sets.shared(np.maximum, z))
    counts = sets.cases.repeat(sets.sizes) * risks / sets.shared(np.add, risks)
    return counts, counts


def efron(sets: Sets, z: Floats) -> tuple[Floats, Floats]:
    """At draw k of m, counted from 0, each case is still there with the share 1 − k / m."""
    risks, cases = np.exp(z - sets.shared(np.maximum, z)), sets.cases.repeat(sets.sizes)
    counts = np.zeros(len(z))
    for k in range(cases.max()):
        left = risks * (1 - sets.is_case * k / np.maximum(cases, 1))
        counts += np.where(k < cases, left / sets.shared(np.add, left), 0)
    return counts, counts


def with_dummies(sets: Sets, z: Floats) -> tuple[Floats, Floats]:
    """Each set has an intercept of its own, at which its probabilities add up to its cases."""
    cases = sets.cases.repeat(sets.sizes)
    level = np.log(cases / (sets.sizes.repeat(sets.sizes) - cases))
    low, high = level - sets.shared(np.maximum, z), level - sets.shared(np.minimum, z)
    for _ in range(BISECTIONS):
        p = sigmoid(z + (middle := (low + high) / 2))
        is_above = sets.shared(np.add, p) > cases
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return p, p * (1 - p)


@np.errstate(all="ignore")
def optimum_near(
    approximation: Approximation, intended: Intended, given: Floats, exact: Floats
) -> Floats | None:
    """Its optimum by Newton's method from ``given``, unless that is nearly as far as the ``exact``.

    Under a lasso it must have the signs that are given.
    """
    if len(given) > MOST_CERTIFIED_PARAMETERS:
        return None
    (l2, l1), w = intended.penalties, given.copy()
    free = (given != 0) | (not l1)
    for _ in range(MOST_STEPS):
        sums = intended.data.reduce(partial(_derivatives, approximation, w), weightless=True)
        g, H = sums[0] + penalty_of(w, intended.problem)[1][0], sums[1:] + l2 * np.eye(len(w))
        if not (free.any() and np.isfinite(sums).all()):
            return None
        step = np.zeros(len(w))
        step[free] = solve(H[np.ix_(free, free)], g[free])
        w -= step
        last, gone, way = (v @ H @ v for v in (step, w - given, exact - given))
        if not gone < way / 4 or (l1 and (w * given < 0).any()):
            return None
        if last <= SETTLED**2 * way:
            break
    is_level = step @ g <= LEVEL * intended.null_loss
    return w if is_level and (np.abs(g[~free]) <= l1).all() else None


def _derivatives(approximation: Approximation, w: Floats, chunk: Problem) -> Floats:
    """The gradient in one chunk and, in the rows below, the Hessian.

    A set of cases alone counts in Breslow's and Efron's, so the sets are read anew.
    """
    weights = sample_weights(chunk)
    if chunk.matched is None or not weights.any():
        return np.zeros((1 + len(w), len(w)))
    labels, used = ranks(chunk.matched), np.flatnonzero(weights)
    used = used[np.argsort(labels[used], kind="stable")]
    rows = MatchedRows(rows_of(chunk.X, intercept=False).take(used), labels[used])
    y, weights = (2 * labels + chunk.y)[used], weights[used]
    z = rows.times(w[None])[0] + (0 if chunk.offset is None else chunk.offset[used])

    def of_block(span: slice, block: Block) -> Floats:
        sets, X = Sets(y[span]), block.dense().T
        counts, c = approximation(sets, z[span])
        X = X - sets.shared(np.add, c * X) / sets.shared(np.add, c).clip(np.finfo(float).tiny)
        weighted = X * weights[span]
        return floats(np.vstack([weighted @ (counts - sets.is_case), (weighted * c) @ X.T]))

    return rows.total(of_block)
