"""Linear relations among the columns, exact or up to the slack of their entries."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from reflr.data.dense import DenseRows
from reflr.data.levels import Levels
from reflr.data.observations import Observations
from reflr.data.rounding import SLACK_ULPS, median_size, slack_of
from reflr.data.sparse import rows_of
from reflr.fitting.existence.pairs import pair_signs, pairs_of
from reflr.fitting.existence.witnesses import Relation, failures
from reflr.numerics.arrays import EPSILON, AnyArray, Floats, Indices, Mask, evenly_spaced, widened
from reflr.numerics.compensated import split_dot
from reflr.numerics.rank import nearly_dependent
from reflr.numerics.rationals import exact_products, fractions, null_space

RELATION_ROWS = 2_000  # a relation is sought on so many, and then checked on all
RELATION_ROUNDS = 4  # one to solve, one to weigh the rows, one to refine, and one to check


def relations(data: Observations) -> list[Relation]:
    """A basis of the relations among the columns, the intercept's column of ones included."""
    if (levels := data.rows.levels) is not None:
        of_zeros = [Relation.of_zeros(j, data.width) for j in levels.empty.tolist()]
        return of_zeros + _within(levels, data)
    rows = evenly_spaced(len(data), max(RELATION_ROWS, 4 * data.width))
    if data.rows.is_sparse:  # or most rare columns would look like zeros
        rows = np.union1d(rows, (data.rows.whole() != 0).argmax(axis=0))

    def contrasts(which: Indices) -> Observations:
        return data.as_binary(data.rows.contrasts(which))

    return _relations(rows, contrasts, partial(failures, data))[0]


def _within(levels: Levels, data: Observations) -> list[Relation]:
    """What is constant within each level is a combination of their dummies."""
    if not len(levels.others):
        return []
    contrasts = rows_of(sparse.csr_array(levels.contrasts()), intercept=False)
    references = rows_of(levels.references, intercept=False)
    found = []
    for inner in relations(data.take(np.arange(1)).keep(levels.others).as_binary(contrasts)):
        constants, unit = exact_products(
            references.nonzeros(inner.places), inner.shares, len(references)
        )
        vector = widened(inner.vector, levels.others, data.width)
        vector[levels.places] = -constants[:-1] * unit
        relation = Relation.of(int(levels.others[inner.redundant]), vector, inner.exact)
        # A contrast is a rounded difference, so what is exact of it may be only nearly true.
        for each in (relation, replace(relation, exact=False))[: 1 + relation.exact]:
            if not len(failures(data, each)):
                found.append(each)
                break
    return found


def relations_of_pairs(data: Observations, tied: Mask) -> tuple[list[Relation], Indices]:
    """The same for the ``tied`` pairs, with a few of them that have no other relation."""
    which = np.flatnonzero(tied)
    if data.predictor.scores == 1:
        return relations(data.take(which)), which
    few = which[evenly_spaced(len(which), max(RELATION_ROWS, 4 * data.predictor.parameters))]
    if len(few) == len(which):
        return _relations_of_few(pairs_of(data, which)), which
    return _relations(
        few,
        partial(pairs_of, data),
        lambda relation: np.flatnonzero(pair_signs(data, relation.vector, relation.exact, tied)),
    )


def _relations(
    rows: Indices, take: Callable[[Indices], Observations], misses: Callable[[Relation], Indices]
) -> tuple[list[Relation], Indices]:
    """Search a few rows, and add rows that a relation misses until there are none."""
    while found := _relations_of_few(take(rows)):
        failed = [misses(relation) for relation in found]
        count = 1 + RELATION_ROWS // len(found)
        more = np.concatenate([rows, *(each[evenly_spaced(len(each), count)] for each in failed)])
        if len(more := np.unique(more)) == len(rows):
            # A contrast is a rounded difference, so what is exact of it may be only nearly true.
            loose = [
                replace(r, exact=r.exact and not len(x)) for r, x in zip(found, failed, strict=True)
            ]
            return [
                r for r, x in zip(loose, failed, strict=True) if not (len(x) and len(misses(r)))
            ], rows
        rows = more
    return [], rows


@np.errstate(all="ignore")
def _relations_of_few(data: Observations) -> list[Relation]:
    # A computed null vector is too noisy to show that a column is all zeros.
    used = np.flatnonzero(data.rows.largest())
    empty = np.setdiff1d(np.arange(data.width), used).tolist()
    found = _Search(data.keep(used)).relations() if len(used) else []
    of_zeros = [Relation.of_zeros(j, data.width) for j in empty]
    return of_zeros + [relation.among(used, data.width) for relation in found]


class _Search:
    """Candidates from a pivoted QR factorisation, each then confirmed on these few rows.

    ``A`` holds the user's columns. Candidates are sought in ``shifted``, where a column far from 0
    does not look like the intercept's. Relations are always returned in terms of ``A``.
    """

    def __init__(self, data: Observations) -> None:
        X = data.rows.features()
        ones = [(0, 0), (0, data.intercept)]
        self.A = np.pad(X, ones, constant_values=1)
        self.shift = np.pad(DenseRows(X, data.intercept).survey().shift, ones[1])
        self.shifted = self.A - self.shift
        self.slack = np.pad(slack_of(data, X, slice(None)), ones)
        # Measure each column in units of its noise, and let no outlying row drown the others.
        sizes = np.maximum(np.abs(self.shifted), [*map(median_size, self.shifted.T)])
        noise = self.slack + SLACK_ULPS * EPSILON * sizes
        least = np.maximum(noise.min(axis=0), np.finfo(float).tiny)
        self.units = np.ldexp(1.0, np.frexp(least)[1])
        self.row_noise = np.maximum((noise / self.units).max(axis=1, keepdims=True), 1)

    def relations(self) -> list[Relation]:
        balanced = np.nan_to_num(self.shifted / self.units / self.row_noise, posinf=0, neginf=0)
        found = [self._confirm(*candidate) for candidate in nearly_dependent(balanced)]
        confirmed = [relation for relation in found if relation is not None]
        if len(confirmed) < len(found):
            # Nearly dependent columns can hide an exact relation from floats, but not from this.
            exact = [Relation.of(j, v, True) for j, v in null_space(self.A).items()]
            return max(exact, confirmed, key=len)
        return confirmed

    def _confirm(self, redundant: int, needed: Indices, independent: Indices) -> Relation | None:
        """Try the fewest columns first, lest noise draw others into the relation."""
        width = self.A.shape[1]
        last = width - 1
        choices = [needed, independent] if len(needed) < len(independent) else [independent]
        if self.shift.any() and last in choices[0]:
            choices.insert(0, choices[0][choices[0] < last])
        for others in choices:
            support = np.append(others, redundant)
            # A shifted column is a mix of the user's column and the column of ones.
            is_shifted = self.shift[support].any()
            whole = np.insert(support, 0, last) if is_shifted and last not in support else support
            if (v := null_space(self.A[:, whole]).get(len(whole) - 1)) is not None:
                return Relation.of(redundant, widened(v, whole, width), True)
            v = self._up_to_rounding(self.A, support)
            if v is None and is_shifted:
                v = self._up_to_rounding(self.shifted, support)
                if v is not None:
                    v[last] -= v @ fractions(self.shift)
            if v is not None and v[redundant]:
                return Relation.of(redundant, v / v[redundant], False)
        return None

    def _up_to_rounding(self, matrix: Floats, support: Indices) -> AnyArray | None:
        """A combination that uses the last column, and is within its slack of 0 in every row.

        It is a least-squares solution, refined a few times with each row weighed by its slack.
        """
        columns = matrix[:, support] / self.units[support]
        slack = self.slack[:, support] / self.units[support]
        if not slack.any() or not np.isfinite(columns).all():
            return None
        v = np.eye(len(support))[-1]
        weights = 1 / self.row_noise[:, 0]
        for _ in range(RELATION_ROUNDS):
            residual = np.add(*split_dot(columns, v, axis=1))
            if (np.abs(residual) <= slack @ np.abs(v)).all():
                return widened(
                    fractions(v) / fractions(self.units[support]), support, len(self.units)
                )
            others = columns[:, :-1] * weights[:, None]
            sizes = np.abs(others).max(axis=0)
            v[:-1] -= np.linalg.lstsq(others / sizes, residual * weights, rcond=EPSILON)[0] / sizes
            if not (allowed := slack @ np.abs(v)).all():
                return None
            weights = allowed.min() / allowed
        return None
