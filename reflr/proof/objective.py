"""The objective's derivatives in balls, at the precision in force when they are called.

They are those of the data exactly as given. All goes through the *margins*: by how much a row's own
class leads each other class. A binary row has one.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import TypeVar

from flint import arb, arb_mat

from reflr.observations import Observations
from reflr.proof.balls import upper_root
from reflr.proof.rows import rows_of

Entry = TypeVar("Entry")


class BallObjective:
    """The objective of a binary problem."""

    def __init__(self, data: Observations) -> None:
        self.data, self.rows = data, rows_of(data)
        self.ridge = [arb(data.l2)] * data.columns + [arb(0)] * data.intercept
        self.labels = data.y.astype(int).tolist()

    def times(self, step: Sequence[arb]) -> list[arb]:
        """What a step adds to each margin."""
        return self._signed(self.rows.times([step])[0])

    def margins(self, w: Sequence[arb]) -> list[arb]:
        """m = t (X w + offset), with the label as a sign t."""
        (z,), offset = self.rows.times([w]), self.data.offset
        if offset is not None:
            z = [a + b for a, b in zip(z, offset.tolist(), strict=True)]
        return self._signed(z)

    def slopes(self, m: Sequence[arb]) -> list[arb]:
        """The slope of the loss in each margin: −s σ(−m)."""
        return self._weighted([-_sigmoid(-each) for each in m])

    def loss_gradient(self, m: Sequence[arb]) -> list[arb]:
        """Xᵀ s (σ(z) − y)."""
        return self.rows.sums([self._signed(self.slopes(m))])

    def penalty_gradient(self, w: Sequence[arb]) -> list[arb]:
        """λ w, and the slope of the L1 term if the signs are fixed."""
        g = [strength * entry for strength, entry in zip(self.ridge, w, strict=True)]
        for j, sign in enumerate([] if self.data.signs is None else self.data.signs.tolist()):
            g[j] += sign * self.data.l1
        return g

    def gradient(self, w: Sequence[arb], m: Sequence[arb]) -> list[arb]:
        return [a + b for a, b in zip(self.loss_gradient(m), self.penalty_gradient(w), strict=True)]

    def least_curvatures(self, m: Sequence[arb]) -> list[arb]:
        """c = s σ(m) σ(−m) for each row."""
        return self._weighted([_curvature(each) for each in m])

    def hessian(self, m: Sequence[arb], damping: arb | None = None) -> arb_mat:
        """H = Σ c x xᵀ + λ I. With ``damping`` it is no longer rigorous, and only guides a step."""
        total = self.rows.squares(_damped(self.least_curvatures(m), m, damping))
        for j, strength in enumerate(self.ridge):
            total[j, j] += strength
        return total

    def reach(self, inverse: arb_mat) -> arb:
        """An upper bound on R."""
        return upper_root(self.rows.longest(inverse))

    def _signed(self, values: Sequence[arb]) -> list[arb]:
        return [value if y else -value for value, y in zip(values, self.labels, strict=True)]

    def _weighted(self, values: list[arb]) -> list[arb]:
        for factor in self.data.weight_factors:
            values = [value * s for value, s in zip(values, factor.tolist(), strict=True)]
        return values


class MultinomialBallObjective(BallObjective):
    """The objective in the contrasts with the baseline. Margins go by rival, then by row."""

    def times(self, step: Sequence[arb]) -> list[arb]:
        z = self.rows.times(_pieces(step, self.data.contrasts))
        z.insert(self.data.baseline, [arb(0)] * len(self.data))
        rivals = range(self.data.contrasts)
        return [z[y][i] - z[k + (k >= y)][i] for k in rivals for i, y in enumerate(self.labels)]

    def margins(self, w: Sequence[arb]) -> list[arb]:
        return self.times(w)

    def slopes(self, m: Sequence[arb]) -> list[arb]:
        """−s p of each rival."""
        u, rivals = self._masses(m), range(self.data.contrasts)
        return [-u[i][k + (k >= y)] for k in rivals for i, y in enumerate(self.labels)]

    def loss_gradient(self, m: Sequence[arb]) -> list[arb]:
        residuals = self._masses(m)
        for row, y in zip(residuals, self.labels, strict=True):
            row[y] = -_others(row, y)
        return self.rows.sums(
            [[row[k] for row in residuals] for k in self.data.free_classes().tolist()]
        )

    def penalty_gradient(self, w: Sequence[arb]) -> list[arb]:
        """λ times the coefficients once they sum to zero."""
        table = _pieces(w, self.data.contrasts)
        means = [sum(column, arb(0)) / self.data.classes for column in zip(*table, strict=True)]
        return [
            a * (b - c) for row in table for a, b, c in zip(self.ridge, row, means, strict=True)
        ]

    def least_curvatures(self, m: Sequence[arb]) -> list[arb]:
        """s times the least p. Along scores that sum to zero, no row curves less than that."""
        return [min(each.lower() for each in row) for row in self._masses(m)]

    def hessian(self, m: Sequence[arb], damping: arb | None = None) -> arb_mat:
        """Block (k, l) is Σ s (pₖ [k = l] − pₖ pₗ) x xᵀ + λ ([k = l] − 1/K) I."""
        u, width = self._masses(m), self.data.width
        if damping is not None:
            u = [_damped(row, z, damping) for row, z in zip(u, self._scores(m), strict=True)]
        totals, free = (
            [sum(row, arb(0)) for row in u],
            list(enumerate(self.data.free_classes().tolist())),
        )
        H = arb_mat(self.data.parameters, self.data.parameters)
        for (a, k), (b, other) in combinations_with_replacement(free, 2):
            products = [row[k] * (_others(row, k) if k == other else -row[other]) for row in u]
            block = self.rows.squares(
                [p / total for p, total in zip(products, totals, strict=True)]
            )
            for i, row in enumerate(block.tolist()):
                row[i] += self.ridge[i] * (int(a == b) - arb(1) / self.data.classes)
                for j, entry in enumerate(row):
                    H[a * width + i, b * width + j] = H[b * width + j, a * width + i] = entry
        return H

    def reach(self, inverse: arb_mat) -> arb:
        """(eₐ − e_b) ⊗ x is no longer than its two parts together."""
        longest = arb(0)
        for places in _pieces(range(self.data.parameters), self.data.contrasts):
            block = arb_mat([[inverse[i, j] for j in places] for i in places])
            longest = longest.max(self.rows.longest(block))
        return 2 * upper_root(longest)

    def _scores(self, m: Sequence[arb]) -> list[list[arb]]:
        """Each row's scores less an exact number near the largest, so that none overflows."""
        rows = []
        for i, y in enumerate(self.labels):
            z = [-each for each in m[i :: len(self.labels)]]
            z.insert(y, arb(0))
            top = max(each.mid() for each in z)
            rows.append([each - top for each in z])
        return rows

    def _masses(self, m: Sequence[arb]) -> list[list[arb]]:
        """s p for each row and class."""
        e = [[each.exp() for each in z] for z in self._scores(m)]
        units = self._weighted([1 / sum(row, arb(0)) for row in e])
        return [[each * unit for each in row] for row, unit in zip(e, units, strict=True)]


def objective_of(data: Observations) -> BallObjective:
    return MultinomialBallObjective(data) if data.classes else BallObjective(data)


def _sigmoid(z: arb) -> arb:
    # Of a huge argument, only the decaying exponential is known to within a finite radius.
    return 1 / (1 + (-z).exp()) if z.mid() >= 0 else (e := z.exp()) / (1 + e)


def _curvature(z: arb) -> arb:
    e = (-abs(z)).exp()
    return e / ((1 + e) * (1 + e))


def _damped(values: list[arb], z: Sequence[arb], damping: arb | None) -> list[arb]:
    if damping is None:
        return values
    return [(a + damping / (1 + abs(t.mid())) ** 2).mid() for a, t in zip(values, z, strict=True)]


def _others(row: Sequence[arb], k: int) -> arb:
    return sum([*row[:k], *row[k + 1 :]], arb(0))


def _pieces(values: Sequence[Entry], count: int) -> list[Sequence[Entry]]:
    size = len(values) // count
    return [values[k * size : (k + 1) * size] for k in range(count)]
