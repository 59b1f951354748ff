"""Conjugate gradients, which solve Hd = b from products with H alone."""

from collections.abc import Callable

import numpy as np

from reflr.arrays import Floats


def conjugate_gradient(
    times: Callable[[Floats], Floats], b: Floats, tolerance: float, most: int = 10_000
) -> Floats:
    """A d with ‖Hd − b‖ ≤ ``tolerance``, where ``times(v)`` is Hv, if ``most`` rounds reach one.

    Each search direction is H-orthogonal to the earlier ones, so it spoils none of their progress.
    In exact arithmetic it ends within as many rounds as d has entries.
    """
    d, left_over, search, size = np.zeros_like(b), b.copy(), b, b @ b
    for _ in range(min(5 * len(b) + 20, most)):
        if size <= tolerance**2 or not (bend := search @ (product := times(search))) > 0:
            break
        d += size / bend * search
        left_over -= size / bend * product
        size, before = left_over @ left_over, size
        search = left_over + size / before * search
    return d if d.any() else b
