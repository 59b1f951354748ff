"""Coordinates in which the inverse Hessian keeps its digits, and the way back to the user's."""

from dataclasses import dataclass, replace

import numpy as np

from reflr.arrays import Floats, floats, spans, with_ones
from reflr.errors import ConvergenceError
from reflr.observations import Observations
from reflr.solver.compensated import split_dot
from reflr.solver.design import COMPENSATED_ENTRIES, Design
from reflr.solver.factor import Factor, factorise
from reflr.solver.gram import Method
from reflr.solver.survey import design_for

ENOUGH = 2e-12  # the error is typically under a tenth of Factor.rounding


@dataclass(frozen=True)
class Coordinates:
    """A design in which the user's terms are ``units * (to_terms @ theta)`` for each score."""

    design: Design
    to_terms: Floats
    units: Floats


def coordinates_for(data: Observations, z: Floats) -> Coordinates:
    """The solver's coordinates or, if the columns are much alike at ``z``, whitened columns."""
    design = design_for(data)
    c = np.atleast_2d(design.link.curvatures(z)).sum(axis=0)
    one_score = replace(design, data=replace(data, classes=0), weight=c / c.max())
    to_terms, units = one_score.unshifted(np.eye(data.width)), one_score.tiled(design.scale, 1.0)
    factor = accurate_factor(one_score, np.zeros(len(data)))
    if factor.sums.method is not Method.QR or data.is_sparse:
        return Coordinates(design, to_terms, units)
    root = factor.root * np.sqrt(factor.sums.curvature)
    X = _times(with_ones(design.columns(slice(None)), data.intercept), root, factor.rounding)
    resolution = np.zeros(data.width)
    design = design_for(replace(data, X=X, source=None, intercept=False, resolution=resolution))
    return Coordinates(design, to_terms @ root * design.scale, units)


def accurate_factor(design: Design, z: Floats) -> Factor:
    """H⁻¹ to about 12 digits if Cholesky's method gives that, and else by QR."""
    factor = factorise(design, z, Method.CHOLESKY_64)
    if factor and factor.rounding > ENOUGH and factor.sums.method is not Method.QR:
        factor = factorise(design, z, Method.QR)
    if factor is None:
        raise ConvergenceError(
            "The Hessian is singular in float64, so there are no standard errors. Drop nearly "
            "dependent columns, and look for sentinels."
        )
    return factor


def _times(A: Floats, root: Floats, rounding: float) -> Floats:
    """Whitening takes differences of columns that are alike, so it may need exact products."""
    if rounding <= ENOUGH:
        return floats(A @ root)
    blocks = spans(len(A), max(COMPENSATED_ENTRIES // len(root), 8))
    return np.block(
        [[np.add(*split_dot(A[rows], v, 1))[:, None] for v in root.T] for rows in blocks]
    )
