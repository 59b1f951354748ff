"""The L-BFGS recursion, which corrects a rough inverse Hessian by the last few steps.

See Nocedal (1980), "Updating quasi-Newton matrices with limited storage".
"""

from collections.abc import Callable, Sequence

import numpy as np

from reflr.numerics.arrays import Floats

Secant = tuple[Floats, Floats]
"""A step s, and the change u of the gradient along it. The true Hessian has H s ≈ u."""


def two_loop(g: Floats, secants: Sequence[Secant], inverse: Callable[[Floats], Floats]) -> Floats:
    r"""Multiply ``g`` by ``inverse`` after one BFGS update for each secant, oldest first.

    .. math:: B \leftarrow (I - \rho s u^\top) B (I - \rho u s^\top) + \rho s s^\top,
              \qquad \rho = 1 / u^\top s

    The first loop applies the right-hand factors and the second the rest, so no matrix is formed.
    """
    shares = []
    for s, u in reversed(secants):
        shares.append(np.vdot(s, g) / np.vdot(u, s))
        g = g - shares[-1] * u
    product = inverse(g)
    for (s, u), share in zip(secants, reversed(shares), strict=True):
        product = product + (share - np.vdot(u, product) / np.vdot(u, s)) * s
    return product


def two_loop_each(
    g: Floats, secants: Sequence[Secant], inverse: Callable[[Floats], Floats]
) -> Floats:
    """The same for many searches, one a row. Each passes over a secant that does not curve up."""
    shares = []
    for s, u in reversed(secants):
        curved = np.vecdot(u, s)
        rho = (curved > 0) / np.where(curved > 0, curved, 1)
        shares.append((rho, rho * np.vecdot(s, g)))
        g = g - shares[-1][1][..., None] * u
    product = inverse(g)
    for (s, u), (rho, share) in zip(secants, reversed(shares), strict=True):
        product = product + (share - rho * np.vecdot(u, product))[..., None] * s
    return product
