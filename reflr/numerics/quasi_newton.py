"""The L-BFGS recursion, which corrects a rough inverse Hessian by the last few steps.

See Nocedal (1980), "Updating quasi-Newton matrices with limited storage".
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from reflr.numerics.arrays import Floats

Secant = tuple[Floats, Floats]
"""A step s, and the change u of the gradient along it. The true Hessian has H s ≈ u."""


def two_loop(
    g: Floats,
    secants: Sequence[Secant],
    inverse: Callable[[Floats], Floats],
    dot: Callable[[Floats, Floats], Any] = np.vdot,
) -> Floats:
    r"""Multiply ``g`` by ``inverse`` after one BFGS update for each secant, oldest first.

    .. math:: B \leftarrow (I - \rho s u^\top) B (I - \rho u s^\top) + \rho s s^\top,
              \qquad \rho = 1 / u^\top s

    The first loop applies the right-hand factors and the second the rest, so no matrix is formed.
    A secant that does not curve up gets ρ = 0, and so changes nothing.
    """
    loops = []
    for s, u in reversed(secants):
        curved = np.where((us := dot(u, s)) > 0, us, np.inf)
        share = dot(s, g) / curved
        g = g - share * u
        loops.append((s, u, curved, share))
    product = inverse(g)
    for s, u, curved, share in reversed(loops):
        product = product + (share - dot(u, product) / curved) * s
    return product


def by_row(a: Floats, b: Floats) -> Floats:
    """The ``dot`` for many searches at once, one a row."""
    return np.asarray(np.vecdot(a, b))[..., None]
