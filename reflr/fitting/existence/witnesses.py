"""The last word on a relation or a separating direction: every row, in integers.

The searches may be as clever as they like, because nothing is claimed that has not passed here.
Each vector holds a fraction for each column and any intercept.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import sparse

from reflr.data.observations import Observations
from reflr.data.rounding import slack_of
from reflr.numerics.arrays import AnyArray, Indices, Mask, Matrix, nonzeros_of, widened
from reflr.numerics.rationals import exact_products, rounded


@dataclass(frozen=True)
class Relation:
    """A vector that scores every row 0. It is 1 at ``redundant``, where the other ones are 0.

    Of its ``width`` entries, it holds the ``shares`` that are not 0, and their ``places``.
    """

    redundant: int
    places: Indices
    shares: AnyArray
    width: int
    exact: bool

    @classmethod
    def of(cls, redundant: int, vector: AnyArray, exact: bool) -> "Relation":
        return cls(redundant, *nonzeros_of(vector), len(vector), exact)

    @classmethod
    def of_zeros(cls, column: int, width: int) -> "Relation":
        """That of a column which is all zeros."""
        return cls(column, np.array([column]), np.array([Fraction(1)]), width, True)

    @property
    def vector(self) -> AnyArray:
        return widened(self.shares, self.places, self.width)

    def among(self, places: Indices, width: int) -> "Relation":
        """The same, where its terms have these places among more."""
        redundant = int(places[self.redundant])
        return Relation(redundant, places[self.places], self.shares, width, self.exact)


@dataclass(frozen=True)
class Separation:
    """A direction with a positive margin on the ``separated`` rows, and none on the rest."""

    direction: AnyArray
    separated: Mask
    exact: bool

    def covers(self, other: "Separation") -> bool:
        return bool(self.separated[other.separated].all())


def as_rows(basis: list[Relation], width: int) -> Matrix:
    """The relations, rounded, as the rows of a sparse matrix."""
    starts = np.cumsum([0, *(len(each.places) for each in basis)])
    places = np.concatenate([starts[:0], *(each.places for each in basis)])
    shares = rounded(np.concatenate([np.zeros(0, object), *(each.shares for each in basis)]))
    rows = sparse.csr_array((shares, places, starts), (len(basis), width))
    rows.eliminate_zeros()
    return rows


def failures(data: Observations, relation: Relation) -> Indices:
    """The rows that a relation does not score 0: exactly, or within their slack, as it claims."""
    scores, slack = _scores_and_slack(data, relation.places, relation.shares, relation.exact)
    references = data.rows.references
    if relation.exact:
        return np.flatnonzero(scores != references(scores))
    return np.flatnonzero(abs(scores - references(scores)) > slack + references(slack))


def margin_signs(data: Observations, v: AnyArray, exact: bool) -> Indices:
    """The sign of each row's margin. Unless it must be ``exact``, one within the slack is 0."""
    scores, slack = _scores_and_slack(data, *nonzeros_of(v), exact)
    if exact:
        return np.asarray(np.sign(data.family.margins(scores, data.y)), dtype=np.intp)
    helpful = data.family.signs(data.y) * slack
    least, most = data.family.margins(np.array([scores - helpful, scores + helpful]), data.y)
    return np.asarray(1 * (least > 0) - (most < 0), dtype=np.intp)


def exact_margins(data: Observations, v: AnyArray) -> tuple[AnyArray, Fraction]:
    """Each row's margin: integers, and the unit that they count."""
    places, shares = nonzeros_of(v)
    scores, unit = exact_products(data.rows.nonzeros(places), shares, len(data))
    return data.family.margins(scores, data.y), unit


def _scores_and_slack(
    data: Observations, places: Indices, shares: AnyArray, exact: bool
) -> tuple[AnyArray, AnyArray]:
    """Each row's score, and how far the slack of its entries can move that, in one unit."""
    scores, unit = exact_products(data.rows.nonzeros(places), shares, len(data))
    if exact:
        return scores, np.zeros(len(data), np.intp)
    has_slack = np.pad((data.resolution > 0) | (data.least_slack > 0), (0, data.intercepts))[places]
    entries = zip(places[has_slack].tolist(), data.rows.each_column(places[has_slack]), strict=True)
    slacks = (nonzeros_of(slack_of(data, column, j)) for j, column in entries)
    slack, slack_unit = exact_products(slacks, abs(shares[has_slack]), len(data))
    ratio = unit / slack_unit
    return scores * ratio.numerator, slack * ratio.denominator
