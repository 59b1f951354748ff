"""The sandwich where a factor's levels are eliminated. The rows must be in memory.

In coordinates where H is the identity, each level has its *own* direction, and each other term
gives a *shared* one. A draw has a part in few levels, so all that is large stays sparse.
"""

import numpy as np
from scipy import sparse

from reflr.inference.covariance.design import SamplingDesign
from reflr.inference.covariance.draws import Draws, adder
from reflr.inference.covariance.roots import Root
from reflr.inference.likelihood.loss_difference import LossDifference
from reflr.numerics.arrays import floats

AT_ONE = 1e-7  # a leverage this near to 1 is 1 but for rounding
NO_VARIANCE = 1e-9  # of the model's error: a smaller one is the rounding of the estimates


def root_with_levels(
    objective: LossDifference, model_root: Root, draws: Draws, design: SamplingDesign
) -> Root:
    """The root with a column for each draw: how far that draw's gradient moves the estimates."""
    assert objective.levels
    factor, places = objective.factor, objective.levels.places
    G = design.size_of(draws.stratum)
    factors = np.sqrt(objective.weight_unit * G / (G - design.is_centred) / draws.copies)
    U = sparse.csr_array(sparse.diags_array(factors) @ draws.sums)
    own = model_root.own @ sparse.csr_array((U @ sparse.diags_array(factor.own[0]))[:, places].T)
    shared = U @ factor.root[:, 0].T
    less = []
    if design.is_centred:  # to take off each stratum's mean is to take out one direction
        less = [adder(draws.as_strata().groups()[1], np.sqrt(draws.copies / G)).T.tocsr()]
        shared -= less[0] @ (less[0].T @ shared)
    Q, sizes, _ = np.linalg.svd(shared, full_matrices=False)
    Q = Q[:, sizes > NO_VARIANCE]
    return Root(floats(model_root.shared @ (shared.T @ Q) + own @ Q), own, (Q, *less))


def left_out_with_levels(objective: LossDifference, model_root: Root, entries: Draws) -> Root:
    """The model's root in the directions that one draw alone informs, given each row's draw.

    One is the own direction of each level that lies within a draw. Any other has a shared part b,
    and in each *cell*, which is a level within that draw, the own part m · b / (1 − s). Here s is
    the cell's share of its level's curvature, and m is its part of H between the two kinds.
    """
    levels, loss, factor = objective.levels, objective.losses.sample, objective.factor
    assert levels
    assert model_root.own is not None
    _, draw = entries.groups()
    roots = np.sqrt(loss.curvatures(loss.anchor)[0] / entries.copies)
    B = (loss.rows.times(factor.root[:, 0]) * roots).T
    own = roots * loss.rows.times(factor.own)[0]
    cells, cell = np.unique(draw * (len(levels) + 1) + levels.codes, return_inverse=True)
    draw_of, level_of = np.divmod(cells, len(levels) + 1)
    room = 1 - np.bincount(cell, own**2)
    is_nested = room < AT_ONE
    m, room = (adder(cell, own) @ B) * ~is_nested[:, None], np.where(is_nested, 1, room)
    traces = np.bincount(draw, np.square(B).sum(axis=1))
    traces += np.bincount(draw_of, np.square(m).sum(axis=1) / room)
    shared = [model_root.shared[:, :0]]
    for k in np.flatnonzero(traces > 1 - AT_ONE):
        rows, its = B[draw == k], np.flatnonzero((draw_of == k) & (level_of < len(levels)))
        eigenvalues, axes = np.linalg.eigh(rows.T @ rows + (m[its].T / room[its]) @ m[its])
        b = axes[:, eigenvalues > 1 - AT_ONE]
        Q = np.linalg.qr(np.vstack([b, m[its] @ b / room[its, None]])).Q
        shared.append(
            model_root.shared @ Q[: len(b)] + model_root.own[:, level_of[its]] @ Q[len(b) :]
        )
    return Root(np.hstack(shared), model_root.own[:, level_of[is_nested]])
