"""The probabilities of a binary or a multinomial model: a softmax of the scores."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from reflr.inference.covariance.roots import Root, lengths
from reflr.inference.delta_method.fitted import Fitted
from reflr.inference.delta_method.probabilities import Differentiated, Probabilities
from reflr.multinomial import less_the_label, times_curvature
from reflr.numerics.arrays import AnyArray, Floats, Mask, Matrix
from reflr.sigmoid import sigmoid
from reflr.softmax import softmax


class ClassProbabilities(Probabilities):
    """The ``limits`` have a column for each class, with −inf where it is ruled out."""

    @staticmethod
    def limits_of(fitted: Fitted, A: Matrix) -> Floats:
        assert fitted.limits
        return fitted.limits.ruled_out(A, fitted.baseline)

    def ends(self) -> tuple[AnyArray, Mask]:
        assert self.limits is not None
        is_out, reported = np.isinf(self.limits), self.fitted.reported
        is_alone = np.sum(~is_out, axis=1, keepdims=True) == 1
        ends = np.where(is_out, -1, is_alone).astype(np.int8)
        return ends[:, reported], np.isnan(self.limits[:, reported])

    def values(self) -> Iterator[Differentiated]:
        p = self._p
        for k in self.fitted.reported:
            yield Differentiated(p[:, k], (p[:, [k]] * self._log_slopes(k)).T[self._scored], {})

    def slopes(self, dz: Floats) -> Iterator[Differentiated]:
        """g = W dz. In the score l, gₖ has the derivative gₖ([k = l] − pₗ) − pₖgₗ."""
        p = self._p
        g = times_curvature(p, self.fitted.with_baseline(dz))
        for k in self.fitted.reported:
            in_scores = g[:, [k]] * self._log_slopes(k) - p[:, [k]] * g
            yield Differentiated(g[:, k], in_scores.T[self._scored], {})

    def steps(self, dA: Matrix) -> Iterator[tuple[list[int], Mask, Floats]]:
        assert self.fitted.limits
        assert self.limits is not None
        remains = ~np.isinf(self.limits)
        for a, b, lead in self.fitted.limits.leads(dA, self.fitted.baseline):
            yield [a, b], remains[:, a] & remains[:, b], lead

    def log_odds(self, X: Matrix) -> tuple[Floats, Callable[[Root], Floats]]:
        fitted, z = self.fitted, self._in_the_limit
        values = np.array([_against_the_rest(z, k)[0] for k in fitted.reported])

        def errors_by(root: Root) -> Floats:
            errors: Floats = np.empty_like(values)
            for span, roots in fitted.score_roots(X, root):
                for place, k in enumerate(fitted.reported):
                    gradient = _against_the_rest(z[span], k)[1][:, self._scored]
                    errors[place, span] = lengths(np.einsum("ik,ikr->ir", gradient, roots))
            return errors.ravel()

        return values, errors_by

    @cached_property
    def _scored(self) -> AnyArray:
        return self.fitted.scored

    @cached_property
    def _in_the_limit(self) -> Floats:
        z = self.fitted.with_baseline(self.z)
        return z if self.limits is None else np.where(np.isinf(self.limits), -np.inf, z)

    @cached_property
    def _p(self) -> Floats:
        """Each class's column is whole in memory, since NumPy is slow along a short axis."""
        if self.limits is None and not self.fitted.has_each_class:  # the same, but quicker
            return sigmoid(np.vstack([-self.z.T, self.z.T])).T
        return np.asfortranarray(softmax(self._in_the_limit))

    def _log_slopes(self, k: int) -> Floats:
        """The derivative of log pₖ in each score l, which is [k = l] − pₗ."""
        p = self._p
        return -less_the_label(p, np.arange(p.shape[1]) == k)


def _against_the_rest(z: Floats, k: int) -> tuple[Floats, Floats]:
    """The log-odds of class k, zₖ − log Σ exp(zₗ) over the others, and its gradient in z."""
    others = np.delete(z, k, axis=1)
    rest = others if others.shape[1] == 1 else logsumexp(others, axis=1, keepdims=True)
    return z[:, k] - rest[:, 0], np.insert(-np.exp(others - rest), k, 1.0, axis=1)
