r"""The sandwich: a covariance that rests on how the rows were drawn, and not on the model.

With :math:`u_g` the gradient of the rows of cluster g, in a stratum of G clusters,

.. math:: V = H^{-1} M H^{-1}, \qquad
          M = \sum_g \frac{G}{G - 1} (u_g - \bar u)(u_g - \bar u)^\top

Robust errors alone have :math:`M = \sum_i u_i u_i^\top`. Forming M would square the condition of
the columns. So with :math:`H^{-1} = R R^\top`, QR gives a triangle T with :math:`T^\top T =
R^\top M R`, and then :math:`R T^\top` is a root of V.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from reflr.data.rows import BLOCK_ENTRIES
from reflr.display import listing
from reflr.errors import InputError
from reflr.inference.sampling import Sampling
from reflr.inference.surface import Likelihood
from reflr.inference.terms import Estimates
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, spans, with_ones
from reflr.numerics.factors import stacked_qr

# A sandwich error below this share of the model's is 0 but for the rounding of the estimates.
LEAST_SHARE = 1e-7


def sandwich_root(found: Estimates, sampling: Sampling, names: Sequence[str]) -> Floats:
    """What takes the place of ``found.root``. Separated rows have no gradient in the limit."""
    if not found.finite:
        return found.root
    surface = found.finite[0].surface
    R = np.sqrt(surface.unit) * found.factor.root.reshape(len(found.factor.root), -1).T
    triangle = np.zeros((0, R.shape[1]))
    for block in _deviations(_gradients(surface, sampling), sampling):
        triangle = stacked_qr(triangle, block @ R)
    root = found.root @ triangle.T
    require_errors(root, found.root, [names[term.place] for term in found.finite])
    return root


def require_errors(root: Floats, model_root: Floats, names: Sequence[str]) -> None:
    """Raise ``InputError`` if a sandwich error is 0."""
    shares = np.hypot.reduce(root, axis=1) / np.hypot.reduce(model_root, axis=1)
    if lost := [repr(names[j]) for j in np.flatnonzero(shares < LEAST_SHARE).tolist()]:
        raise InputError(
            f"The sandwich error of {listing(lost)} would be 0, since the clusters or rows that "
            "inform it are fitted exactly. That happens if a level occurs in only one. Merge such "
            "levels, or leave out the term."
        )


def _gradients(surface: Likelihood, sampling: Sampling) -> Matrix:
    """A row for each cluster, which is sparse if the data are."""
    rows = surface.objective.rows
    A = with_ones(rows.matrix(), rows.intercept)
    cluster = sampling.cluster[surface.objective.data.sources()]
    by_score = [adder(cluster, r, len(sampling.copies)) @ A for r in surface.residuals]
    return sparse.hstack(by_score, format="csr") if rows.is_sparse else np.hstack(by_score)


def _deviations(u: Matrix, sampling: Sampling) -> Iterator[Floats]:
    """Blocks of rows B, such that M is the sum of BᵀB. A row of ``u`` holds all of its copies."""
    copies = sampling.copies[:, None]
    blocks = spans(u.shape[0], max(BLOCK_ENTRIES // u.shape[1], u.shape[1]))
    if (stratum := sampling.stratum) is None:
        yield from (dense(u[span]) / np.sqrt(copies[span]) for span in blocks)
        return
    G = np.bincount(stratum, sampling.copies)[stratum, None]
    means = adder(stratum, 1 / G[:, 0], stratum.max() + 1) @ u
    factors = np.sqrt(copies * G / (G - 1))
    for span in blocks:
        yield factors[span] * (dense(u[span]) / copies[span] - dense(means[stratum[span]]))


def adder(group: Indices, factors: Floats, groups: int) -> Matrix:
    """The matrix that adds up each group's rows, times their factors."""
    return sparse.csr_array((factors, (group, np.arange(len(group)))), (groups, len(group)))
