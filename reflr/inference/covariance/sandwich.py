r"""The sandwich: a covariance that rests on how the rows were drawn, and not on the model.

With :math:`u_g` the gradient of the rows of cluster g, in a stratum of G clusters,

.. math:: V = H^{-1} M H^{-1}, \qquad
          M = \sum_g \frac{G}{G - 1} (u_g - \bar u)(u_g - \bar u)^\top

Robust errors alone have :math:`M = \sum_i u_i u_i^\top`. Forming M would square the condition of
the columns. So with :math:`H^{-1} = R R^\top`, QR gives a triangle T with :math:`T^\top T =
R^\top M R`, and then :math:`R T^\top` is a root of V.

A sandwich learns a variance from how the clusters differ. If one cluster alone informs a direction
of the parameters, as with a unit's own effect, the fit makes its gradient 0 there whatever the
outcomes are. That cluster has a leverage of 1, and V leaves out the variance in that direction.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from reflr.data.data import Data
from reflr.data.rows import BLOCK_ENTRIES
from reflr.inference.covariance.design import Errors, SamplingDesign
from reflr.inference.covariance.draws import Chunk, Draws, adder, draws_in, over_draws
from reflr.inference.covariance.roots import Root
from reflr.inference.covariance.with_levels import AT_ONE, left_out_with_levels, root_with_levels
from reflr.inference.likelihood.loss_difference import AnchoredLoss, LossDifference
from reflr.numerics.arrays import Floats, Indices, Mask, dense, floats, spans
from reflr.numerics.factors import stacked_qr

# A sandwich error below this share of the model's is 0 but for the rounding of the estimates.
LEAST_SHARE = 1e-7
SINGULAR_BELOW = 1e-5  # a pivot of T, which is about 1 where the model holds
NEGLIGIBLE_LEVERAGE = 1e-13  # that of a million chunks would not show beside the last
# An error is missing if the sandwich leaves out more than this share of the model's variance.
MOST_LEFT_OUT = 0.01

Scatter = tuple[Draws, Floats]
"""Draws, and the triangle T of the deviations within those that stand for several."""


@dataclass(frozen=True)
class Covariance:
    """That of the estimates.

    Attributes:
        model_root: That of the inverse Hessian. With no ``design``, it is also the ``root``.
        left_out_root: If the sandwich is singular, that of the inverse Hessian's part in the
            directions which one draw alone informs.
    """

    root: Root
    model_root: Root
    design: SamplingDesign | None = None
    left_out_root: Root | None = None

    @property
    def kind(self) -> Errors:
        return self.design.errors if self.design else "model"

    @property
    def df(self) -> float:
        """The draws less the strata. Robust errors alone use the normal distribution."""
        design = self.design
        return float(design.draws - len(design.strata)) if design and design.is_centred else np.inf

    def standard_errors(
        self, errors_by: Callable[[Root], Floats], most_left_out: float = MOST_LEFT_OUT
    ) -> tuple[Floats, Mask]:
        """The errors that the function finds from a root, and which of them are no estimates."""
        errors = errors_by(self.root)
        if self.left_out_root is None:
            return errors, np.zeros(len(errors), bool)
        model, left_out = errors_by(self.model_root), errors_by(self.left_out_root)
        return errors, (errors < LEAST_SHARE * model) | (left_out > most_left_out**0.5 * model)

    def lacks_a_combination(self, places: Indices) -> bool:
        """Whether any combination of these estimates has an error that is no estimate."""
        if self.left_out_root is None:
            return False
        triangle = np.linalg.qr(self.model_root.among(places).T, mode="r")

        def shares(root: Root) -> Floats:
            """Singular values where the model's covariance is the identity, whatever the units."""
            whitened = solve_triangular(triangle, root.among(places), trans="T")
            return np.pad(np.linalg.svdvals(whitened), (0, len(places)))[: len(places)]

        left_out = shares(self.left_out_root).max() ** 2
        return bool(left_out > MOST_LEFT_OUT or shares(self.root).min() < LEAST_SHARE)


def sandwich(objective: LossDifference, model_root: Root, design: SamplingDesign) -> Covariance:
    """One pass, and two more if it is singular. The root's columns are the objective's factor's."""
    if objective.levels:
        draws = _gradients(objective.losses.sample)
        left_out = left_out_with_levels(objective, model_root, _entries(objective.losses.sample))
        root = root_with_levels(objective, model_root, _with_unseen(draws, design), design)
        return Covariance(root, model_root, design, left_out)
    tables = objective.factor.root
    R = np.sqrt(objective.weight_unit) * tables.reshape(len(tables), -1).T
    triangle = meat(objective.losses, _gradients, design, R)
    left_out_root = None
    if len(triangle) < len(tables) or np.abs(triangle.diagonal()).min() < SINGULAR_BELOW:
        left_out_root = Root(model_root.shared @ _left_out(objective, design.draw == "cluster").T)
    return Covariance(Root(model_root.shared @ triangle.T), model_root, design, left_out_root)


def meat(
    chunks: Data[Chunk], gradients: Callable[[Chunk], Draws], design: SamplingDesign, R: Floats
) -> Floats:
    """One pass: the triangle T, from a function that gives the u of a chunk's draws."""
    pooled = partial(_pooled, design, R)

    def add(first: Scatter, second: Scatter) -> Scatter:
        return pooled(first[0].joined(second[0]), stacked_qr(first[1], second[1]))

    seen, triangle = over_draws(chunks, design.draw == "cluster", gradients, pooled, add)
    if len(every := _with_unseen(seen, design)) > len(seen):
        _, triangle = pooled(every, triangle)
    return triangle


def _with_unseen(seen: Draws, design: SamplingDesign) -> Draws:
    """A draw with no weight, or with only separated rows, has a gradient of 0."""
    first, stratum = seen.as_strata().groups()
    missing = design.size_of(seen.stratum[first]) - np.bincount(stratum, seen.copies)
    unseen = seen.take(first[missing > 0])
    return seen.joined(replace(unseen, copies=missing[missing > 0], sums=0 * unseen.sums))


def _gradients(loss: AnchoredLoss) -> Draws:
    """Each draw's u, which is sparse if the data are."""
    entries = _entries(loss)
    first, draw = entries.groups()
    A = loss.rows.whole()
    by_score = [adder(draw, r) @ A for r in loss.anchor_residuals]
    u = sparse.hstack(by_score, format="csr") if loss.rows.is_sparse else np.hstack(by_score)
    return replace(entries.take(first), sums=u)


def _pooled(
    design: SamplingDesign, R: Floats, draws: Draws, triangle: Floats | None = None
) -> Scatter:
    """Copies of each stratum's mean in place of its draws, whose deviations go into the triangle.

    A sum of squares is that within groups plus that between them, so pooling can be repeated. That
    is Chan, Golub and LeVeque's way to merge variances.
    """
    first, stratum = draws.as_strata().groups()
    counts = floats(np.bincount(stratum, draws.copies))
    means = adder(stratum, design.is_centred / counts[stratum]) @ draws.sums
    G = design.size_of(draws.stratum[first])[stratum, None]
    copies = draws.copies[:, None]
    factors = np.sqrt(copies * G / (G - design.is_centred))
    triangle = np.zeros((0, R.shape[1])) if triangle is None else triangle
    for span in spans(len(draws), max(BLOCK_ENTRIES // len(R), len(R))):
        deviations = dense(draws.sums[span]) / copies[span] - dense(means[stratum[span]])
        triangle = stacked_qr(triangle, factors[span] * deviations @ R)
    sums = adder(np.arange(len(counts)), counts) @ means
    return replace(draws.take(first), copies=counts, sums=sums), triangle


def _left_out(objective: LossDifference, has_clusters: bool) -> Floats:
    """Orthonormal rows for the directions that one draw alone informs, where H is the identity.

    One pass finds the draws whose leverages add up to 1 or more. They are no more than the
    parameters, and a second pass finds a root of each one's part of H.
    """
    tables = objective.factor.root
    none = np.zeros((0, len(tables)))

    def leverages(loss: AnchoredLoss) -> Draws:
        sums = np.zeros(len(loss.data))
        for rows, B in _hessian_roots(tables, loss):
            np.add.at(sums, rows, np.square(B).sum(axis=1))
        return replace(_entries(loss), sums=sums[:, None]).merged()

    def parts(loss: AnchoredLoss) -> dict[int, Floats]:
        _, group = heavy.joined(_entries(loss)).groups()
        found = {}
        for k in range(len(heavy)):
            if len(rows := np.flatnonzero(group[len(heavy) :] == group[k])):
                B = reduce(stacked_qr, (B for _, B in _hessian_roots(tables, loss, rows)), none)
                found[k] = _principal_rows(B, NEGLIGIBLE_LEVERAGE)
        return found

    def add(first: dict[int, Floats], second: dict[int, Floats]) -> dict[int, Floats]:
        return first | {k: stacked_qr(first.get(k, none), B) for k, B in second.items()}

    heavy = over_draws(objective.losses, has_clusters, leverages, _heavy)
    by_draw = objective.losses.reduce(parts, add) if heavy else {}
    return np.vstack([none, *(_principal_rows(B, 1 - AT_ONE) for B in by_draw.values())])


def _hessian_roots(
    tables: Floats, loss: AnchoredLoss, which: Indices | None = None
) -> Iterator[tuple[Indices, Floats]]:
    """In parts, a root of H for one copy of all rows or some, and the row that each line is of."""
    which = np.arange(len(loss.data)) if which is None else which
    rows, family, scores = loss.rows.take(which), loss.data.family, len(loss.anchor)
    weight = loss.weight[which] / draws_in(loss.problem, loss.data.sources()[which], which).copies
    by_score = tables.transpose(1, 0, 2).reshape(-1, rows.width)
    for span in rows.spans(1 + BLOCK_ENTRIES // (len(by_score) * scores)):
        i = which[span]
        W = family.curvature(loss.anchor[:, i], loss.data.y[i], weight[span], np.zeros(()))
        changes = rows.block(span).times(by_score).T.reshape(len(i), scores, -1)
        yield from ((i[lines], B) for lines, B in W.along(changes))


def _entries(loss: AnchoredLoss) -> Draws:
    return draws_in(loss.problem, loss.data.sources(), np.zeros((len(loss.data), 1)))


def _heavy(leverages: Draws) -> Draws:
    return leverages.take(leverages.sums[:, 0] > 1 - AT_ONE)


def _principal_rows(B: Floats, above: float) -> Floats:
    """A root of the part of BᵀB whose eigenvalues are above that."""
    eigenvalues, axes = np.linalg.eigh(B @ B.T)
    return floats(axes[:, eigenvalues > above].T @ B)
