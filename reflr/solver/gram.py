"""The pass over the rows that adds up the Hessian, or its triangular factor."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import sparse

from reflr.arrays import Floats, Matrix, dense, floats, spans, with_ones
from reflr.solver.design import BLOCK_ENTRIES, Design

FEWEST_BLOCK_ROWS = 2048  # wide data need tall blocks for the matrix product to reach its speed
SPARSE_BELOW = 0.04  # from this share of stored entries on, a dense product is quicker


class Method(IntEnum):
    """Ways to factor H = BᵀB, from the cheapest. QR never squares the condition number of B."""

    CHOLESKY_32 = 0
    CHOLESKY_64 = 1
    QR = 2


@dataclass(frozen=True)
class Sums:
    """What a pass over the rows adds up, with the columns a centred.

    Attributes:
        matrix: The lower half of the Hessian or, for QR, its upper triangular factor.
        column_norms: The root of all that went into each diagonal entry of the Hessian.
        curvature: Σ s c.
        score_squares: Σ s c z².
        squares: Σ s a² for each column, which comes almost free with the rest.
    """

    method: Method
    matrix: Floats
    column_norms: Floats
    curvature: float
    score_squares: float
    squares: Floats


def sums_at(design: Design, z: Floats, method: Method, damping: float = 0.0) -> Sums:
    """Walk the blocks of B: the centred rows, each times the root of its weighted curvature.

    ``damping / (1 + |z|)²`` is added to each row's curvature. Far from the optimum, that keeps a
    step from flinging rows that have no curvature of their own.
    """
    data, link = design.data, design.link
    dtype: Any = np.float32 if method is Method.CHOLESKY_32 else np.float64
    squares, total, score_squares = np.zeros(data.columns), 0.0, 0.0
    if method is Method.QR:
        matrix = _by_class(link.centring, np.sqrt(design.ridge))
    else:
        matrix = np.zeros((len(link.centring) * data.width,) * 2)
    for block, rows, squared in _centred_blocks(design, dtype, method is Method.QR):
        scores = z[..., block]
        squares += design.weight[block].astype(dtype) @ squared
        c = link.curvatures(scores, block)
        total, score_squares = total + c.sum(), score_squares + np.vdot(c * scores, scores)
        roots = link.roots(scores, c, block, damping)
        if method is Method.QR:
            part = link.square_root(with_ones(rows, data.intercept), roots)
            matrix = floats(np.linalg.qr(np.vstack([part, matrix]), mode="r"))
        else:
            _add_products(matrix, rows, roots)
    if method is Method.QR:
        return Sums(method, matrix, np.hypot.reduce(matrix), total, score_squares, squares)
    matrix = link.hessian(matrix)
    if design.ridge.any():
        matrix += _by_class(link.centring.T @ link.centring, design.ridge)
    return Sums(method, matrix, np.sqrt(matrix.diagonal()), total, score_squares, squares)


def _centred_blocks(
    design: Design, dtype: Any, by_qr: bool
) -> Iterator[tuple[slice, Matrix, Matrix]]:
    """Each block, its rows less the centre, and their squares. The rows may be overwritten."""
    data = design.data
    if design.is_sparse and not by_qr:
        rows = design.columns(block := design.blocks[0])
        if rows.nnz < SPARSE_BELOW * len(data) * data.columns:
            yield block, rows, design.squared(rows)
            return
    count = min(max(BLOCK_ENTRIES // data.parameters // 2, FEWEST_BLOCK_ROWS), 2**13)
    blocks = spans(len(data), max(count // data.contrasts, data.width) if by_qr else count)
    # Reusing these, and spelling out the centre for every row, saves a fifth of the time.
    buffers = np.empty((3, blocks[0].stop, data.columns), dtype)
    buffers[2] = design.centre
    for block in blocks:
        rows, spare, centre = buffers[:, : block.stop - block.start]
        rows[:] = dense(design.columns(block))
        rows -= centre
        yield block, rows, np.square(rows, out=spare)


def _add_products(matrix: Floats, rows: Matrix, roots: Floats) -> None:
    """Add the products of the columns times each score's roots. The intercepts' come last."""
    rounded = roots.astype(rows.dtype, copy=False)
    if not isinstance(rows, np.ndarray):
        B = sparse.hstack([sparse.diags_array(each) @ rows for each in roots], format="csr")
    elif len(roots) == 1:
        B = np.multiply(rows, rounded.T, out=rows)
    else:
        B = np.multiply(rounded[:, None, :], rows.T.copy()).reshape(-1, len(rows)).T
    last = B.shape[1]
    matrix[:last, :last] += dense(B.T @ B)
    if last < len(matrix):
        matrix[last:, :last] += rounded @ B
        matrix[last:, last:] += np.einsum("ki,li", roots, roots)


def _by_class(mixing: Floats, diagonal: Floats) -> Floats:
    if mixing.size == 1:
        return np.diag(mixing.item() * diagonal)
    return floats(np.kron(mixing, np.diag(diagonal)))
