"""The objective's derivatives in ball arithmetic.

A ball is a midpoint and a radius. Every operation returns a ball that holds the exact result, so
a comparison that is true of balls is true of the real numbers.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from flint import arb, arb_mat

from reflr.arrays import spans
from reflr.observations import Observations

MOST_BITS = 2**15
NEGLIGIBLE = arb(2) ** -MOST_BITS
BLOCK_ENTRIES = 2**18
MOST_KEPT_ENTRIES = 2 * 10**7  # 1 GB as balls; larger data are converted anew on each pass


class BallObjective:
    """The objective of the data exactly as given, at the precision in force when it is called."""

    def __init__(self, data: Observations) -> None:
        self.data = data
        self.ridge = [arb(data.l2)] * data.columns + [arb(0)] * data.intercept
        self._spans = spans(len(data), max(BLOCK_ENTRIES // data.parameters, data.parameters))
        self._kept: dict[int, arb_mat] = {}

    def blocks(self) -> Iterator[tuple[slice, arb_mat]]:
        """The rows, each ending in a 1 if there is an intercept. A float is an exact ball."""
        for span in self._spans:
            rows = self._kept.get(span.start)
            if rows is None:
                rows = arb_mat(self.data.with_ones(span).tolist())
                if span.stop * self.data.parameters <= MOST_KEPT_ENTRIES:
                    self._kept[span.start] = rows
            yield span, rows

    def times(self, vector: Sequence[arb]) -> list[arb]:
        """X v."""
        column = arb_mat(len(vector), 1, vector)
        return [entry for _, rows in self.blocks() for entry in (rows * column).entries()]

    def scores(self, w: Sequence[arb]) -> list[arb]:
        """z = X w + offset."""
        z, offset = self.times(w), self.data.offset
        return z if offset is None else [a + b for a, b in zip(z, offset.tolist(), strict=True)]

    def residuals(self, z: Sequence[arb]) -> list[arb]:
        """s (σ(z) − y), in the form that does not cancel for each label."""
        pairs = zip(z, self.data.y.tolist(), strict=True)
        return self._weighted([-_sigmoid(-t) if y else _sigmoid(t) for t, y in pairs])

    def gradient(self, w: Sequence[arb], z: Sequence[arb]) -> list[arb]:
        """g = Xᵀ s (σ(z) − y) + λ w."""
        r = self.residuals(z)
        total = arb_mat([[strength * entry for strength, entry in zip(self.ridge, w, strict=True)]])
        for span, rows in self.blocks():
            total += arb_mat([r[span]]) * rows
        return list(total.entries())

    def curvatures(self, z: Sequence[arb]) -> list[arb]:
        """c = s σ(z) σ(−z)."""
        return self._weighted([_curvature(t) for t in z])

    def hessian(self, c: Sequence[arb]) -> arb_mat:
        """H = Σ c x xᵀ + λ I."""
        total = arb_mat(len(self.ridge), len(self.ridge))
        for j, strength in enumerate(self.ridge):
            total[j, j] = strength
        for span, rows in self.blocks():
            pairs = zip(c[span], rows.tolist(), strict=True)
            total += rows.transpose() * arb_mat([[ci * x for x in row] for ci, row in pairs])
        return total

    def _weighted(self, values: list[arb]) -> list[arb]:
        for factor in self.data.weight_factors:
            values = [value * s for value, s in zip(values, factor.tolist(), strict=True)]
        return values


def _sigmoid(z: arb) -> arb:
    # Of a huge argument, only the decaying exponential is known to within a finite radius.
    return 1 / (1 + (-z).exp()) if z.mid() >= 0 else (e := z.exp()) / (1 + e)


def _curvature(z: arb) -> arb:
    e = (-abs(z)).exp()
    return e / ((1 + e) * (1 + e))


def dot(left: Sequence[arb], right: Sequence[arb]) -> arb:
    """The inner product of two vectors of balls."""
    return (arb_mat([list(left)]) * arb_mat(len(right), 1, right))[0, 0]


def ball(value: Fraction) -> arb:
    """A ball that holds a rational."""
    return arb(value.numerator) / value.denominator


def midpoint(value: arb) -> Fraction:
    """The midpoint of a ball, exactly."""
    mantissa, exponent = value.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def tidy(value: arb) -> arb:
    """The midpoint as an exact ball, or 0 if it is so small that its fraction would be vast."""
    return value.mid() if abs(value.mid()) > NEGLIGIBLE else arb(0)


def upper_root(square: arb) -> arb:
    """An exact number no smaller than the square root of anything in the ball."""
    return square.abs_upper().sqrt().upper()
