"""The probabilities of an ordinal model: each level's is the difference of two binary ones.

A threshold t gives a row the *cumulative log-odds* t − z. A level lies between a lower one b and an
upper one a, and its probability is σ(a) − σ(b) = σ(a) σ(−b) (1 − exp(b − a)). Under separation a
and b each tend to a limit of their own.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from reflr.data.rows import BLOCK_ENTRIES
from reflr.inference.covariance.roots import Root, lengths
from reflr.inference.delta_method.fitted import Fitted
from reflr.inference.delta_method.probabilities import Differentiated, Probabilities
from reflr.numerics.arrays import AnyArray, Floats, Mask, Matrix, floats, spans
from reflr.ordinal import gap_loss, gap_residual
from reflr.sigmoid import log_sigmoid, sigmoid


class _Cut(NamedTuple):
    """A threshold's place among the estimates, and the probabilities on its two sides."""

    place: int
    below: Floats
    above: Floats


class LevelProbabilities(Probabilities):
    """The ``limits`` have a column for each threshold: what to add to its cumulative log-odds."""

    @staticmethod
    def limits_of(fitted: Fitted, A: Matrix) -> Floats:
        """Thresholds whose gap stays finite share their limits."""
        assert fitted.limits
        rows, each = A.shape[0], sparse.eye_array(len(fitted.classes) - 1, format="csr")
        of_columns = sparse.csr_array((each.shape[0] - 1, A.shape[1]))
        gaps = fitted.limits.of(sparse.hstack([of_columns, each[1:] - each[:-1]], format="csr"))
        is_first = np.append(True, gaps != 0)
        limits = [
            fitted.limits.of(sparse.hstack([sparse.csr_array(-A), each[np.full(rows, k)]], "csr"))
            for k in np.flatnonzero(is_first)
        ]
        return np.column_stack(limits)[:, is_first.cumsum() - 1]

    def ends(self) -> tuple[AnyArray, Mask]:
        assert self.limits is not None
        limits = np.pad(self.limits, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        b, a = limits[:, :-1], limits[:, 1:]
        is_out, is_alone = (a == -np.inf) | (b == np.inf), (a == np.inf) & (b == -np.inf)
        return is_alone.astype(np.int8) - is_out, (np.isnan(a) | np.isnan(b)) & ~is_out

    def values(self) -> Iterator[Differentiated]:
        for p, b, a in self._levels():
            in_thresholds = {b.place: -b.below * b.above, a.place: a.below * a.above}
            yield Differentiated(p, (p * (b.below - a.above))[None], self._of_real(in_thresholds))

    def slopes(self, dz: Floats) -> Iterator[Differentiated]:
        """(σ′(b) − σ′(a)) dz, where σ″ = σ′ (1 − 2σ)."""
        for p, b, a in self._levels():
            in_b, in_a = (c.below * c.above * (c.above - c.below) * dz[:, 0] for c in (b, a))
            in_thresholds = self._of_real({b.place: in_b, a.place: -in_a})
            values = p * (b.below - a.above) * dz[:, 0]
            yield Differentiated(values, (in_a - in_b)[None], in_thresholds)

    def steps(self, dA: Matrix) -> Iterator[tuple[list[int], Mask, Floats]]:
        assert self.fitted.limits
        assert self.limits is not None
        of_thresholds = sparse.csr_array(self.limits.shape)
        lead = self.fitted.limits.of(sparse.hstack([dA, of_thresholds], format="csr"))
        return (([k, k + 1], ~np.isinf(each), lead) for k, each in enumerate(self.limits.T))

    def log_odds(self, X: Matrix) -> tuple[Floats, Callable[[Root], Floats]]:
        values, in_b, in_a = np.stack([*self._log_odds()], axis=1)
        columns = X.shape[1]

        def errors_by(of_estimates: Root) -> Floats:
            root = of_estimates.among()
            # In a triangular root the columns fill only its start. A level needs two rows of the
            # rest, for which a triangle of 2 by 2 can stand. So its cost ignores the other levels.
            root = floats(np.linalg.qr(root.T, mode="r")).T
            of_cuts = np.pad(root[columns:], ((1, 1), (0, 0)))
            shared, rest = of_cuts[:, :columns], of_cuts[:, columns:]
            pairs = np.pad(np.stack([rest[:-1], rest[1:]], axis=2), ((0, 0), (0, 2), (0, 0)))
            triangles = np.linalg.qr(pairs, mode="r")
            errors: Floats = np.empty_like(values)
            for span in spans(X.shape[0], 1 + BLOCK_ENTRIES // (columns + 2)):
                of_scores = X[span] @ root[:columns, :columns]
                for k, triangle in enumerate(triangles):
                    g = np.column_stack([in_b[k, span], in_a[k, span]])
                    start = g @ shared[k : k + 2] - g.sum(axis=1, keepdims=True) * of_scores
                    errors[k, span] = lengths(np.hstack([start, g @ triangle.T]))
            return errors.ravel()

        return values, errors_by

    def _log_odds(self) -> Iterator[Floats]:
        """Each level's, with its derivatives in b and in a. The rest has σ(b) + σ(−a)."""
        for (b, a), gap in zip(pairwise(self._cumulative()), self._gaps(), strict=True):
            below, above = log_sigmoid(b), log_sigmoid(-a)
            value = log_sigmoid(a) + log_sigmoid(-b) - gap_loss(gap) - np.logaddexp(below, above)
            in_b = gap_residual(gap) - sigmoid(b) - sigmoid(below - above) * sigmoid(-b)
            in_a = sigmoid(-a) + sigmoid(above - below) * sigmoid(a) - gap_residual(gap)
            yield np.array([value, in_b, in_a])

    def _levels(self) -> Iterator[tuple[Floats, _Cut, _Cut]]:
        """Each level's probability, and the cuts below and above it."""
        places = range(self._columns - 1, len(self.fitted.estimates) + 1)
        cuts = (
            _Cut(place, sigmoid(c), sigmoid(-c))
            for place, c in zip(places, self._cumulative(), strict=True)
        )
        for (b, a), gap in zip(pairwise(cuts), self._gaps(), strict=True):
            yield a.below * b.above * -np.expm1(-gap), b, a

    def _cumulative(self) -> Iterator[Floats]:
        """Those of each threshold, between −inf and inf."""
        z = self.z[:, 0]
        yield np.full_like(z, -np.inf)
        for k, t in enumerate(self._thresholds):
            yield t - z if self.limits is None else t - z + self._infinities[:, k]
        yield np.full_like(z, np.inf)

    def _gaps(self) -> Iterator[Floats]:
        """a − b for each level, with the digits that a large score would cost."""
        gaps = np.diff(self._thresholds, prepend=-np.inf, append=np.inf)
        for k, gap in enumerate(gaps):
            is_open = self.limits is not None and self._infinities[:, max(k - 1, 0) : k + 1].any(1)
            yield floats(np.where(is_open, np.inf, gap))

    def _of_real(self, by_place: Mapping[int, Floats]) -> dict[int, Floats]:
        """Without the infinities that bound the first and the last level."""
        return {
            j: v for j, v in by_place.items() if self._columns <= j < len(self.fitted.estimates)
        }

    @cached_property
    def _infinities(self) -> Floats:
        assert self.limits is not None
        return np.where(np.isnan(self.limits), 0, self.limits)

    @property
    def _columns(self) -> int:
        return len(self.fitted.estimates) - len(self.fitted.classes) + 1

    @property
    def _thresholds(self) -> Floats:
        return self.fitted.estimates[self._columns :]
