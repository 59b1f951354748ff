"""Conjugate gradients, which solve Hd = b from products with H alone.

See https://en.wikipedia.org/wiki/Conjugate_gradient_method.
"""

from collections.abc import Callable

import numpy as np

from reflr.display.progress import tick
from reflr.numerics.arrays import Floats, inner


def conjugate_gradient(
    times: Callable[[Floats], Floats], b: Floats, tolerance: float, most: int = 10_000
) -> Floats:
    """A d with ‖Hd − b‖ ≤ ``tolerance``, where ``times(v)`` is Hv, if ``most`` rounds reach one.

    Each search direction is H-orthogonal to the earlier ones, so it spoils none of their progress.
    In exact arithmetic it ends within as many rounds as d has entries; rounding takes a few times
    as many. If the very first direction has no curvature, the result is b, which is still downhill.
    """
    d = np.zeros_like(b)
    residual = b.copy()
    search = b.copy()
    size = inner(b, b)
    for _ in range(min(5 * b.size + 20, most)):
        if size <= tolerance**2:
            break
        product = times(search)
        tick()
        curvature = inner(search, product)
        if not curvature > 0:
            break
        d += size / curvature * search
        residual -= size / curvature * product
        before, size = size, inner(residual, residual)
        search *= size / before
        search += residual
    return d if d.any() else b
