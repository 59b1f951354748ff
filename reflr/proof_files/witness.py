"""The witness of an optimum: a point, and a basis in which a few units give a curvature of 1.

Nothing here has to be right. If it is not, the checker refuses the file.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, arb_mat

from reflr import checker
from reflr.checker import ONE, ZERO, Vector, combined
from reflr.display.progress import tick
from reflr.errors import InputError
from reflr.inputs.hexadecimal import of_fractions
from reflr.numerics.arrays import AnyArray, evenly_spaced
from reflr.numerics.balls import ball, balls, each, midpoint, precision
from reflr.numerics.factors import stacked_qr, triangular_inverse
from reflr.numerics.rank import spanning_columns

MOST_DENSE = 300  # parameters: the checker multiplies about their cube of fractions
MOST_DENSE_WITH_RIDGE = 60  # from here on the ridge's own basis is much the quicker to check
SAMPLED_ROWS = 10  # for each parameter; a poor sample costs only digits
ROUND_BITS = 40  # of the condition number, that one round in float64 removes
TRUSTED_BITS = 30  # a round that removes fewer has left nothing


def require_room(problem: checker.Model, point: list[Fraction]) -> None:
    """Raise if the dense part of the basis would be too large. Thresholds are not in it."""
    held, centred = problem.constraints({j: x for j, x in enumerate(point) if x})
    size = problem.columns if isinstance(problem, checker.Ordinal) else problem.parameters
    if not _has_full_ridge(problem) and (count := size - len(held) - len(centred)) > MOST_DENSE:
        raise InputError(
            f"Unless every column has an l2, a proof file has at most {MOST_DENSE} parameters that "
            f"are not zero, but the optimum has {count:,}. Use certify, or add an l2."
        )


def _has_full_ridge(problem: checker.Model) -> bool:
    return all(l2 for l2, _ in problem.penalties)


def witness(problem: checker.Model, values: list[Fraction], bits: int) -> dict[str, Any]:
    """For parameters that are right to about so many bits."""
    point = {j: _rounded(value, bits) for j, value in enumerate(values) if value}
    held, centred = problem.constraints(point)
    for *others, last in centred:
        point[last] = -sum((point.get(j, ZERO) for j in others), ZERO)
    free = {j: {j: ONE} for j in range(problem.parameters) if j not in held}
    for *others, last in centred:
        del free[last]
        for j in others:
            free[j][last] = -ONE
    search = _Search(problem, point, bits)
    anchors = search.anchors()
    for place, anchor in anchors.items():
        del free[place]
        for j in free.keys() & anchor.v.keys():  # each coefficient leaves the anchors as they are
            free[j][place] = -anchor.v[j] / anchor.v[place]
    is_wide = _has_full_ridge(problem) and len(free) > MOST_DENSE_WITH_RIDGE
    found = search.by_ridge(free) if is_wide else None
    if not found and len(free) <= MOST_DENSE:
        found = search.by_sample(list(free.values()), anchors)
    pairs, directions = found or ([], [])
    for place, anchor in anchors.items():
        if found and anchor.curvature and anchor not in pairs:
            pairs.append(anchor)
            directions.append({place: _power_above(1 / anchor.curvature)})
    basis: list[Vector] = [{} for _ in range(problem.parameters)]
    for m, direction in enumerate(directions):
        for j, x in direction.items():
            basis[j][m] = x
    return {
        "point": of_fractions(point),
        "basis": [*map(of_fractions, basis)],
        "pairs": [[pair.unit, *sorted([pair.leader, pair.rival])] for pair in pairs],
        "bits": bits,
    }


@dataclass(frozen=True)
class _Pair:
    """A unit's last likely option and another, which add ``curvature`` × v vᵀ to the Hessian."""

    unit: int
    leader: int
    rival: int
    curvature: Fraction
    options: list[checker.Option] = field(compare=False)

    @cached_property
    def v(self) -> Vector:
        return checker.difference(self.options[self.rival].f, self.options[self.leader].f)


_Found = tuple[list[_Pair], list[Vector]]  # the pairs, and the directions of the basis


@dataclass(frozen=True)
class _Search:
    problem: checker.Model
    point: Vector
    bits: int

    def anchors(self) -> dict[int, _Pair]:
        """For each threshold, by its place, a pair that curves it and no other threshold.

        The basis is then sparse, and its size grows only in proportion to the levels.
        """
        problem = self.problem
        if not isinstance(problem, checker.Ordinal):
            return {}
        units = defaultdict(list)
        for i, (_, k) in enumerate(problem.sides):
            units[problem.columns + k].append(i)

        def best(some: list[int]) -> _Pair:
            return max((self._pairs(i)[0] for i in some), key=lambda pair: pair.curvature)

        def anchor(every: list[int]) -> _Pair:
            first = best(every[:: len(every) // SAMPLED_ROWS + 1])
            return first if first.curvature * 2**TRUSTED_BITS > 1 else best(every)

        return {place: anchor(every) for place, every in units.items()}

    def by_ridge(self, free: dict[int, Vector]) -> _Found | None:
        """The ridge curves the coefficients, and the row most in doubt curves the intercepts.

        Each coefficient moves the intercepts so as to leave that row's probabilities alone.
        """
        problem = self.problem
        if max(free) < problem.columns or problem.width == problem.columns:
            steps = (_power_above(1 / problem.penalty(j)[0]) for j in free)
            return [], [combined([each]) for each in zip(steps, free.values(), strict=True)]
        classes = len(problem.classes)
        by_row = map(self._pairs, range(problem.units))
        pairs = max(by_row, key=lambda pairs: min(pair.curvature for pair in pairs))
        if not all(pair.curvature for pair in pairs):
            return None
        x = problem.rows[pairs[0].unit].x

        def intercept(k: int, by: Fraction) -> Vector:
            """A rise of class k's score above all the others, by ``by`` times their number."""
            if not problem.multinomial:
                return {problem.columns: by * classes * (2 * k - 1)}
            places = range(problem.columns, problem.parameters, problem.width)
            return {j: by * (classes * (m == k) - 1) for m, j in enumerate(places)}

        directions = [intercept(p.rival, _power_above(1 / p.curvature)) for p in pairs]
        for place in free:
            k, j = divmod(place, problem.width) if problem.multinomial else (1, place)
            if j < problem.columns:
                step = classes * _power_above(1 / (problem.penalty(j)[0] * classes**2))
                back = intercept(k, -x[j] * step / classes) if j in x else {}
                directions.append({place: step} | back)
        return pairs, directions

    def by_sample(self, free: list[Vector], anchors: dict[int, _Pair]) -> _Found | None:
        """Of a sample of the units, or else of all, as few pairs as there are dimensions."""
        problem = self.problem
        rare: dict[int, int] = {}  # a unit for each rare column
        for i, unit in enumerate(map(problem.unit, range(problem.units))):
            for a, b in pairwise(unit.options if unit.weight else []):
                is_apart = a.start != b.start
                rare |= {j: i for j in a.x | b.x if is_apart or a.x.get(j) != b.x.get(j)}
        rows_a_unit = max(len(problem.rows) // max(problem.units, 1), 1)
        count = SAMPLED_ROWS * len(free) // rows_a_unit + 1
        sample = sorted({*rare.values(), *evenly_spaced(problem.units, count).tolist()})
        with precision(2 * self.bits):
            chosen = self._spanning(sample, free) if free else []
            if chosen is None and (chosen := self._spanning(range(problem.units), free)) is None:
                return None
            # The thresholds that these pairs share with their anchors join the dense block.
            shared = [place for place in anchors if any(place in pair.v for pair in chosen)]
            chosen += [anchors[place] for place in shared if anchors[place] not in chosen]
            free = free + [{place: ONE} for place in shared]
            if not free:
                return [], []
            if (T := _whitening(self._roots(chosen, free), self.bits)) is None:
                return None
            # Twice the basis gives a curvature of 4, which leaves room off the diagonal.
            columns = (zip(column, free, strict=True) for column in each(midpoint, 2 * T.T))
            return chosen, [*map(combined, columns)]

    def _spanning(self, units: list[int] | range, free: list[Vector]) -> list[_Pair] | None:
        pairs = [pair for i in units for pair in self._pairs(i) if pair.curvature]
        B = self._roots(pairs, free)
        if len(B) < len(free) or (T := _whitening(B, self.bits)) is None:
            return None
        chosen = spanning_columns(_product(B, T).astype(float).T, len(free))[0]
        return [pairs[i] for i in chosen if i < len(pairs)]

    def _pairs(self, i: int) -> list[_Pair]:
        options, weight, m = unit = self.problem.unit(i)
        z = unit.scores(self.point)
        p = checker.inclusion(z, m, self.bits)
        a = z.index(sorted(z)[-m])
        return [
            _Pair(i, a, b, weight * p[a] * c, options)
            for b, c in enumerate(checker.repulsions(z, m, self.bits, p, a))
            if b != a
        ]

    def _roots(self, pairs: list[_Pair], free: list[Vector]) -> AnyArray:
        """B such that BᵀB is the Hessian of the pairs and the ridge, among the free directions."""
        problem = self.problem
        moved = {j for v in free for j in v}
        terms = [(pair.curvature, pair.v) for pair in pairs]
        terms += [(l2, {j: ONE}) for j in moved if (l2 := problem.penalty(j)[0])]
        B = np.full((len(terms), len(free)), arb(0))
        for row, (c, v) in zip(B, terms, strict=True):
            row[:] = [ball(checker.dot(direction, v)) for direction in free]
            row *= ball(c).sqrt()
        return B


def _whitening(B: AnyArray, bits: int) -> AnyArray | None:
    """T such that B T has nearly orthonormal columns, by QR in float64 as often as it takes."""
    identity = np.eye(B.shape[1])
    T = balls(identity)
    whitened = each(arb.mid, B)
    for _ in range(bits // ROUND_BITS + 1):
        tick()
        sizes = abs(whitened).max(axis=0)
        if (sizes == 0).any():
            return None
        units = each(lambda size: arb(2) ** -_exponent(midpoint(size)), sizes)
        triangle = stacked_qr(identity * 2.0**-ROUND_BITS, (whitened * units).astype(float))
        inverse = triangular_inverse(triangle)
        T = _product(T * units, balls(inverse))
        if np.abs(inverse).sum() < 2.0**TRUSTED_BITS:
            return T
        whitened = _product(B, T)
    return None


def _product(left: AnyArray, right: AnyArray) -> AnyArray:
    """Of the midpoints."""
    return np.array((arb_mat(left.tolist()) * arb_mat(right.tolist())).mid().tolist())


def _exponent(value: Fraction) -> int:
    """log₂|value|, to within 1."""
    return value.numerator.bit_length() - value.denominator.bit_length()


def _rounded(value: Fraction, bits: int) -> Fraction:
    unit = Fraction(2) ** (_exponent(value) - bits)
    return round(value / unit) * unit


def _power_above(square: Fraction) -> Fraction:
    """A power of two whose square is at least this."""
    return Fraction(2) ** (_exponent(square) // 2 + 1)
