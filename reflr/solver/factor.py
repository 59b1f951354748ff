"""The inverse Hessian at a point, in the cheapest arithmetic that gets it roughly right.

The gradient alone decides where the optimum is. The Hessian only sets the pace and sizes the error
estimate, so two correct digits are enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from reflr.arrays import EPSILON, AnyArray, Floats
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.solver.design import Design

MOST_ROUNDING = 0.01
FLAT_BEYOND = 746.0  # the curvature underflows to 0 past this score


class Method(IntEnum):
    """Ways to factor H = BᵀB, from the cheapest. QR never squares the condition number of B."""

    CHOLESKY_32 = 0
    CHOLESKY_64 = 1
    QR = 2


@dataclass(frozen=True)
class Sizes:
    """Sums over the rows that say how large the rounding errors of a gradient can be.

    With weights s, residuals r and the rows a of the design, each has an entry for a parameter.
    """

    gradient_terms: Floats  # Σ s |r| |a|
    diagonal: Floats  # the diagonal of the Hessian, around the centre
    squares: Floats  # Σ s (a − centre)²


@dataclass(frozen=True)
class Factor:
    """H⁻¹ ≈ root rootᵀ, with a relative error of ``rounding``, at the scores ``z``."""

    root: Floats
    rounding: float
    method: Method
    z: Floats | None  # None if it is from a sample of the rows
    sizes: Sizes

    @cached_property
    def inverse(self) -> Floats:
        return self.root @ self.root.T

    def solve(self, g: Floats) -> Floats:
        return self.root @ (g @ self.root)

    def drift(self, z: Floats) -> float:
        """How far the scores have moved since. No curvature changed by more than exp of that."""
        return np.inf if self.z is None else distance(z, self.z)


def distance(z: Floats, other: Floats) -> float:
    """The largest change in a score, apart from rows so far out that they have no curvature."""
    change = np.abs(z - other)
    farthest = change.argmax()
    if abs(z[farthest]) < FLAT_BEYOND:
        return float(change[farthest])
    bounds = (-FLAT_BEYOND, FLAT_BEYOND)
    return float(np.abs(z.clip(*bounds) - other.clip(*bounds)).max())


def factorise(design: Design, z: Floats, cheapest: Method) -> Factor | None:
    """The factor by the first method that is accurate enough, or ``None`` if H is singular."""
    for method in list(Method)[cheapest:]:
        dtype = np.float32 if method is Method.CHOLESKY_32 else np.float64
        sums = np.zeros((2, design.data.parameters))
        blocks = _weighted_blocks(design, z, dtype, sums)
        triangle, diagonal = (_by_qr if method is Method.QR else _by_cholesky)(blocks, design.ridge)
        root, singular = lapack.dtrtri(triangle)
        # The norm of the inverse, with the columns' units taken out, is the condition number of B.
        condition = float(np.linalg.norm(root * np.sqrt(diagonal)[:, None]))
        power = 1 if method is Method.QR else 2
        rounding = 8 * max(float(np.finfo(dtype).eps), EPSILON) * np.float64(condition) ** power
        if not singular and rounding <= MOST_ROUNDING:
            terms, squares = sums
            if design.data.intercept:
                root[-1] -= design.centre @ root[:-1]
                terms[:-1] += np.abs(design.centre) * terms[-1]
            return Factor(root, float(rounding), method, z, Sizes(terms, diagonal, squares))
    return None


def _weighted_blocks(design: Design, z: Floats, dtype: type, sums: Floats) -> Iterator[AnyArray]:
    """Blocks of B: the centred rows, each times the root of its weighted curvature.

    On the way, add Σ s |r| |a − centre| and Σ s (a − centre)² into ``sums``.
    """
    columns = design.data.columns
    buffer: AnyArray = np.empty((design.blocks[0].stop, design.data.parameters), dtype)
    spare = np.empty_like(buffer)
    for block in design.blocks:
        weight = design.weight[block]
        rows, sizes = buffer[: len(weight)], spare[: len(weight)]
        np.subtract(design.columns(block), design.centre, out=rows[:, :columns], casting="unsafe")
        rows[:, columns:] = 1
        r = weight * np.abs(signed_residual(z[block], design.sign[block]))
        sums[0] += r.astype(dtype) @ np.abs(rows, out=sizes)
        sums[1] += weight.astype(dtype) @ np.square(rows, out=sizes)
        rows *= np.sqrt(weight * curvature(z[block])).astype(dtype)[:, None]
        yield rows


def _by_cholesky(blocks: Iterator[AnyArray], ridge: Floats) -> tuple[Floats, Floats]:
    hessian = np.diag(ridge)
    for rows in blocks:
        hessian += rows.T @ rows
    triangle, failed = lapack.dpotrf(hessian)
    return np.zeros_like(triangle) if failed else triangle, hessian.diagonal().copy()


def _by_qr(blocks: Iterator[AnyArray], ridge: Floats) -> tuple[Floats, Floats]:
    triangle = np.asfortranarray(np.diag(np.sqrt(ridge)))
    for rows in blocks:
        triangle = lapack.dtpqrt(0, min(len(ridge), 32), triangle, rows, overwrite_a=True)[0]
    return triangle, np.square(triangle).sum(axis=0)
