"""Directions in which many columns leave the loss almost flat, found in float64.

Text is full of them: two words that differ only in documents whose class is beyond doubt.
"""

from dataclasses import replace

import numpy as np

from reflr.arrays import Floats, floats
from reflr.errors import ConvergenceError
from reflr.lasso.face import Face
from reflr.solver.design import Design
from reflr.solver.gram import Method, sums_at
from reflr.solver.passes import change_in_scores, rough_pass
from reflr.solver.survey import design_for

MOST_COLUMNS = 15_000  # their products with each other take 2 GB
FLAT_BELOW = 1e-9
NOISE = 1e-6


def flat_directions(design: Design, z: Floats) -> Floats:
    """One a row. Each has almost no curvature at ``z``, against that of its own columns."""
    from scipy.linalg import lapack, solve_triangular

    if design.data.columns > MOST_COLUMNS:
        raise ConvergenceError(
            f"{design.data.columns:,} columns are in the lasso's support or tie with it, and some "
            f"seem to be dependent. reflr can sort that out for {MOST_COLUMNS:,}. Raise l1, or add "
            "a small l2."
        )
    sums = sums_at(design, z, Method.CHOLESKY_64)
    norms = np.where(sums.column_norms > 0, sums.column_norms, 1.0)
    triangle, order, rank, _ = lapack.dpstrf((sums.matrix / norms / norms[:, None]).T, FLAT_BELOW)
    shares = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:], check_finite=False)
    directions = np.zeros((len(order) - rank, len(order)))
    directions[:, order - 1] = np.c_[
        -shares.T * (np.abs(shares.T) > NOISE), np.eye(len(directions))
    ]
    directions /= norms
    directions[:, -1] -= directions[:, : len(design.centre)] @ design.centre
    return floats(directions)


def thinned(face: Face) -> Face | None:
    """Follow each flat direction downhill, if a coefficient reaches 0 before it turns uphill.

    This only saves the time of solving faces that are nearly singular. It decides nothing.
    """
    design = design_for(face.smooth_problem())
    point = rough_pass(design, design.from_original(face.w[face.places]))
    theta, c = point.theta.copy(), design.link.curvatures(point.z)
    signs = np.append(face.signs[face.support], [0.0] * face.data.intercept)
    directions = flat_directions(design, point.z)
    for v in directions:
        slope, shrinking = -abs(point.gradient @ v), np.copysign(1, -point.gradient @ v) * v
        lengths = np.where(shrinking * signs < 0, np.abs(theta / v), np.inf)
        j, length = lengths.argmin(), lengths.min()
        if length < np.inf and slope + length * c @ change_in_scores(design, v) ** 2 < 1e-13:
            theta, signs[j] = theta + length * shrinking, 0.0
            others = np.flatnonzero(directions[:, j])
            directions[others] -= np.outer(directions[others, j] / v[j], v)
    if signs[: design.data.columns].all():
        return None
    theta[: design.data.columns] *= signs[: design.data.columns] != 0
    moved = face.at(design.rounded_original(theta))
    kept = np.zeros_like(face.signs)
    kept[face.support] = signs[: design.data.columns]
    return replace(moved, signs=kept)
