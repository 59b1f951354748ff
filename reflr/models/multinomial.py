"""Many classes: one score a class. The pure modules have the classes last, hence each ``.T``."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from reflr import multinomial
from reflr.data.rows import Block
from reflr.models.curvature import RowCurvature
from reflr.models.family import Rises, Smoothness, Softmax
from reflr.models.penalty import Penalty
from reflr.models.predictor import ByClass, Predictor
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask, floats
from reflr.numerics.compensated import accurate_sum
from reflr.softmax import log_softmax, shares, softmax


@dataclass(frozen=True)
class Multinomial(Softmax):
    """The :class:`~reflr.models.Family` with ℓ = log Σ exp(zₖ) − z_y.

    Adding one number to all of a row's scores changes nothing, so the ``baseline`` class has no
    parameters, and a model reports tables whose rows sum to zero.
    """

    classes: int
    baseline: int

    name = "multinomial"
    lipschitz = 1 / 2

    def predictor(self, penalty: Penalty) -> Predictor:
        return ByClass(penalty, self.classes, self.baseline)

    def smoothness(self, y: Floats) -> Smoothness:
        return Smoothness(2.0, ulps=2.0)

    def normalised(self, z: Floats, y: Floats) -> Floats:
        return floats(z - z.max(axis=0))  # so that no exponential overflows

    def intercepts(self, totals: Floats) -> Floats:
        return floats(np.log(totals / totals[self.baseline]))

    def probabilities(self, z: Floats) -> Floats:
        return softmax(z.T)

    def log_probabilities(self, z: Floats) -> Floats:
        return log_softmax(z.T)

    def likeliest(self, z: Floats) -> Indices:
        return np.asarray(self.classes - 1 - z.T[:, ::-1].argmax(axis=1))

    def losses(self, z: Floats, y: Floats) -> Floats:
        return multinomial.row_loss(z.T, y)

    def residuals(self, z: Floats, y: Floats) -> Floats:
        return multinomial.less_the_label(_probabilities(z), self._own(y).T).T

    def residual_corrections(self, r: Floats, y: Floats) -> list[Floats]:
        # A row's residuals must sum to 0 exactly: a nearly separated class magnifies any excess.
        return [self._own(y) * -accurate_sum(r)]

    def curvatures(self, z: Floats, y: Floats) -> Floats:
        return multinomial.curvature_diagonal(_probabilities(z)).T

    def least_curvatures(self, z: Floats, y: Floats) -> Floats:
        return floats(_probabilities(z).min(axis=1))[None]

    def curvature_product(self, z: Floats, y: Floats) -> Callable[[Floats, slice], Floats]:
        p = _probabilities(z)
        leaders = z.argmax(axis=0)

        def product(change: Floats, span: slice) -> Floats:
            # Against the leader's change, nothing cancels as its probability nears 1.
            change = change - np.take_along_axis(change, leaders[None, span], axis=0)
            return multinomial.times_curvature(p[span], change.T).T

        return product

    def curvature(self, z: Floats, y: Floats, weight: Floats, damping: Floats) -> RowCurvature:
        mass = weight * _probabilities(z).T + damping
        factors = mass / np.sqrt(np.maximum(mass.sum(axis=0), np.spacing(0)))
        return AmongClasses(weight * self.curvatures(z, y), factors)

    def divergence(self, z: Floats, y: Floats) -> Callable[[Floats], Floats]:
        rise = multinomial.divergence(z.T)
        return lambda change: rise(change.T)

    def rises(self, z: Floats, y: Floats, weight: Floats) -> Rises:
        """With δₖ a class's gain on the leader, and eₖ = exp(δₖ) − 1, a rise is log(1 + ē) − δ̄.

        A bar is a mean by the probabilities. The slope in δₖ is pₖ (eₖ − ē) / (1 + ē).
        """
        p = np.ascontiguousarray(softmax(z.T).T)
        leaders = z.argmax(axis=0) * len(y) + np.arange(len(y))
        weighted = weight * p

        def of_stack(e: Floats) -> tuple[Floats, Floats]:
            e -= e.reshape(len(e), -1).take(leaders, axis=1)[:, None]
            tangents = e.reshape(len(e), -1) @ weighted.ravel()
            mean = np.einsum("bki,ki->bi", np.expm1(e, out=e), p)
            e -= mean[:, None]
            e *= weighted
            e *= 1 / (1 + mean[:, None])
            return np.log1p(mean) @ weight - tangents, e

        return of_stack

    def margins(self, z: AnyArray, y: Floats) -> AnyArray:
        own = z[..., y.astype(np.intp)[None], np.arange(len(y))]
        return np.asarray(own - self.of_rivals(z, y))

    def margin_sizes(self, sizes: Floats, y: Floats) -> Floats:
        return floats(sizes[y.astype(np.intp), np.arange(len(y))] + self.of_rivals(sizes, y))

    def from_margins(self, margins: Floats, y: Floats) -> Floats:
        return self.normalised(self._by_class(-margins, np.zeros(len(y)), y), y)

    def of_rivals(self, values: AnyArray, y: Floats) -> AnyArray:
        is_before_own = np.arange(self.classes - 1)[:, None] < y
        return np.where(is_before_own, values[..., :-1, :], values[..., 1:, :])

    def ruled_out(self, z: Floats, y: Floats, beaten: Mask) -> Floats:
        return self.from_margins(np.where(beaten, np.inf, self.margins(z, y)), y)

    def lost_to(self, z: Floats, y: Floats, rivals: Mask) -> Floats:
        log_odds = -self.margins(z, y)
        of_those = np.logaddexp.reduce(np.where(rivals, log_odds, -np.inf))
        of_others = np.logaddexp.reduce(np.where(rivals, -np.inf, log_odds))
        return floats(np.logaddexp(0, of_those - np.logaddexp(0, of_others)))

    def residuals_of(self, p: Floats, y: Floats) -> Floats:
        return self._by_class(p, -p.sum(axis=0), y)

    def _by_class(self, of_rivals: Floats, own: Floats, y: Floats) -> Floats:
        values = np.vstack([of_rivals, own])
        np.copyto(values[1:], of_rivals, where=np.arange(self.classes - 1)[:, None] >= y)
        values[y.astype(np.intp), np.arange(len(y))] = own
        return values

    def _own(self, y: Floats) -> Mask:
        return np.asarray(y == np.arange(self.classes)[:, None])


@dataclass(frozen=True)
class AmongClasses(RowCurvature):
    """Off its diagonal, a row's weighted W is −vₖvₗ."""

    diagonal: Floats
    v: Floats

    def along(self, changes: Floats) -> Iterator[tuple[Indices, Floats]]:
        B = self._roots() @ changes
        yield np.arange(len(B)).repeat(B.shape[1]), B.reshape(-1, B.shape[2])

    def roots(self, A: Floats, free: Mask) -> Iterator[Floats]:
        L = self._roots()
        which, rivals = np.nonzero(L.any(axis=2))  # a class that is far behind has no curvature
        yield (L[which, rivals, :, None] * A[which, None])[:, free]

    def gram(self, block: Block, free: Mask) -> Floats:
        v = self.v
        H = block.gram(v, free)
        np.negative(H, out=H)
        own = np.sqrt(multinomial.curvature_diagonal(shares(v.T))).T * v.sum(axis=0)
        ends = free.sum(axis=1).cumsum().tolist()
        for k, (first, end) in enumerate(pairwise([0, *ends])):  # apart, so that nothing cancels
            H[first:end, first:end] = block.gram(own[k : k + 1], free[k : k + 1])
        return H

    def _roots(self) -> Floats:
        v = self.v
        return floats(multinomial.curvature_root(shares(v.T)) * v.sum(axis=0)[:, None, None])


def _probabilities(z: Floats) -> Floats:
    return shares(np.exp(z.T))
