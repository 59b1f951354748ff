"""A direction of recession, along which the loss falls for ever, and every row that one separates.

On separated data Newton's method runs off: some rows' margins grow without end, while the others
stay on the boundary, *tied*. The iterate only proposes which are which. Its direction is moved
exactly onto the null space of the tied rows, and then the sign of every margin is established
exactly. The tied rows are searched in turn, until those that remain have an optimum of their own.

Many classes are separated exactly when their pairs are: see :mod:`reflr.fitting.existence.pairs`.

See Geyer (2009), "Likelihood inference in exponential families and directions of recession".
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.data.rounding import with_entry_slack, without_slack
from reflr.errors import ConvergenceError
from reflr.fitting.existence.dependence import RELATION_ROWS, relations, relations_of_pairs
from reflr.fitting.existence.pairs import classes_of_pairs, pair_signs, pairs_of
from reflr.fitting.existence.witnesses import Relation, Separation, as_rows, exact_margins
from reflr.fitting.objective import objective_of
from reflr.fitting.solution import Solution
from reflr.fitting.solve import first_solution, solutions
from reflr.fitting.start import with_ridge
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.models import Binomial
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask, evenly_spaced, widened
from reflr.numerics.rationals import fractions, rounded

TIED_BELOW = (1.0, 8.0)  # margins that may belong to rows on the boundary: usual, and rare
FLUNG = 1e5  # a score that Newton's steps of about 1 would not have reached
LIGHT_RIDGE = 1e-8  # in rows' worth of curvature: it holds separated margins near 15
EXACT_SEARCH_ENTRIES = 5_000  # up to here, balls can afford to look for a gap of one ulp
NAMED_COLUMNS = (1, 2, 3, 4, 8)  # a message names so few columns, if they are enough
NEAREST_CLASSES = 64  # so many pairs of classes try those columns, at a few ms each, before all do
OVERLAP_ROWS = 4  # a parameter, added each round: from 2 on, random rows are seldom separable
OVERLAP_ROUNDS = 6  # a sample that is still separated then suggests that all the rows are


def find_separation(data: Observations, first: Solution) -> Separation | None:
    """The separation of data with independent columns, given the first solution of their fit."""
    # Neither weights nor an offset change whether classes are separated, but either can mask it.
    is_plain = (plain := data.plain()) is data
    data = with_entry_slack(plain)
    first = first if is_plain else _first_solution(data)
    found = _search(data, first)
    if found is None:
        return None
    if not found.exact and len(data) * data.predictor.parameters <= EXACT_SEARCH_ENTRIES:
        with suppress(ConvergenceError):  # a gap of an ulp is still a gap
            exact = _search(without_slack(data), first)
            if exact and exact.covers(found):
                data, found = without_slack(data), exact
    return _with_few_columns(data, found)


def separated_rows(data: Observations) -> Mask:
    """Every row of data with one score and independent columns that some direction separates."""
    plain = with_entry_slack(data.plain())
    found = _search(plain) if data.width else None
    return np.zeros(len(data), dtype=bool) if found is None else found.separated


def independent_columns(data: Observations, basis: list[Relation]) -> Indices:
    """The places of the parameters that these relations do not make redundant."""
    return np.setdiff1d(
        np.arange(data.predictor.parameters), [relation.redundant for relation in basis]
    )


def _first_solution(data: Observations) -> Solution:
    return first_solution(objective_of(Data(data)))


def _search(data: Observations, first: Solution | None = None) -> Separation | None:
    for parameters, z in _iterates(first or _first_solution(data)):
        margins = data.family.margins(z, data.y).ravel()
        for threshold in (0.0, *TIED_BELOW) if (margins > 0).all() else TIED_BELOW:
            if found := _confirmed(data, parameters, margins, ~(margins > threshold)):
                return found
    return None


def _iterates(first: Solution) -> Iterator[tuple[AnyArray, Floats]]:
    """Points of the search and their scores, until an optimum is known to exist."""
    for solution in solutions(first):
        if solution.bound.overlaps:
            return
        if solution is first and np.abs(solution.point.z).max() > FLUNG:
            # Where the curvature has vanished, rounding can fling some rows so far beyond the rest
            # that float64 cannot hold the direction's smaller margins. A ridge prevents that.
            held = first_solution(with_ridge(solution.objective, LIGHT_RIDGE))
            yield held.as_fractions(), held.point.z
        yield solution.as_fractions(), solution.point.z
        if solution.bound.exists:
            return
    from reflr.fitting.to_proof import stages

    for stage in stages(solution, narrow_enough=lambda _: True):
        yield stage.parameters, stage.z


def _confirmed(
    data: Observations, parameters: AnyArray, margins: Floats, tied: Mask
) -> Separation | None:
    """Find a direction that leaves the tied rows at 0. Rows that it fails on are tied as well."""
    while not tied.all():
        basis, few = relations_of_pairs(data, tied) if tied.any() else ([], np.flatnonzero(tied))
        if tied.any() and not basis:
            return None
        if basis and (unmoved := _unmoved(data, basis, ~tied)).any():
            tied = tied | unmoved
            continue
        exact = all(relation.exact for relation in basis)
        fewest = ~tied
        for direction in _projections(data, basis, parameters, np.where(tied, np.inf, margins)):
            signs = pair_signs(data, direction, exact)
            if (signs == ~tied).all():
                return _extended(data, Separation(direction, ~tied, exact), basis, few)
            if (failed := ~tied & (signs <= 0)).any():
                fewest = min(fewest, failed, key=np.count_nonzero)
        tied = tied | fewest
    return None


@np.errstate(all="ignore")
def _unmoved(data: Observations, basis: list[Relation], wanted: Mask) -> Mask:
    """Those of the ``wanted`` sparse rows that no relation seems to move. It spares exact sums."""
    if data.predictor.scores > 1 or data.rows.levels is None:
        return np.zeros_like(wanted)
    moves = sparse.csr_array(data.rows.take(np.flatnonzero(wanted)).whole())
    moves = moves @ as_rows(basis, data.width).T
    return widened(abs(moves).sum(axis=1) == 0, np.flatnonzero(wanted), len(wanted))


def _projections(
    data: Observations, basis: list[Relation], parameters: AnyArray, margins: Floats
) -> Iterator[AnyArray]:
    """The combination of relations that is most like the iterate: by its entries, then margins."""
    if not basis:
        yield parameters
        return
    yield _combination(basis, parameters[[relation.redundant for relation in basis]])
    apart = np.flatnonzero(margins < np.inf)
    if (
        data.predictor.scores > 1
    ):  # of so many pairs, the nearest to the boundary and a sample of the rest
        apart = apart[np.argsort(margins[apart])]
        count = max(RELATION_ROWS, 2 * len(basis))
        apart = np.union1d(apart[:count], apart[evenly_spaced(len(apart), count)])
    if len(apart) * len(basis) > MOST_FITTED_PARAMETERS**2:
        return
    pairs = pairs_of(data, apart)
    with np.errstate(all="ignore"):
        vectors = rounded(np.array([relation.vector for relation in basis]))
        relative = pairs.family.margins(pairs.rows.times(vectors), pairs.y) / margins[apart]
        sizes = np.maximum(np.abs(relative).max(axis=1, initial=0), np.finfo(float).tiny)
        relative /= sizes[:, None]
    if np.isfinite(relative).all():
        shares = np.linalg.lstsq(relative.T, np.ones(len(apart)))[0]
        yield _combination(basis, fractions(shares) / fractions(sizes))


def _combination(basis: list[Relation], shares: AnyArray) -> AnyArray:
    direction = np.full(basis[0].width, Fraction(0))
    for relation, share in zip(basis, shares, strict=True):
        direction[relation.places] += share * relation.shares
    return direction


def _extended(
    data: Observations, found: Separation, basis: list[Relation], few: Indices
) -> Separation:
    """Add whatever separates the tied rows among themselves."""
    tied = np.flatnonzero(~found.separated)
    kept = independent_columns(data, basis)
    if not len(tied) or not len(kept) or _some_overlap(data, tied, few, kept):
        return found
    if (inner := _search(pairs_of(data, tied).keep(kept))) is None:
        return found
    extra = widened(inner.direction, kept, data.predictor.parameters)
    exact = found.exact and inner.exact
    # Enough of the first direction keeps its rows separated, whatever the second does to them.
    lost = np.flatnonzero(found.separated)
    some = lost[:0]
    while len(lost := np.setdiff1d(lost, some)):
        count = len(lost) if data.predictor.scores == 1 else RELATION_ROWS
        some = np.union1d(some, lost[evenly_spaced(len(lost), count)])
        separated = pairs_of(data, some)
        ours, our_unit = exact_margins(separated, found.direction)
        theirs, their_unit = exact_margins(separated, extra)
        # No more than it takes, or the second's margins would be lost to float64 beside it.
        top, bottom = (their_unit / our_unit).as_integer_ratio()
        multiple = 2 * (max((-theirs * top // (ours * bottom)).max(), 0) + 1)
        both = multiple * found.direction + extra
        signs = pair_signs(data, both, exact)
        lost = np.flatnonzero(found.separated & (signs <= 0))
        if not len(lost) and signs.min() >= 0:
            return Separation(both, signs > 0, exact)
    # The rounding of the first direction, so magnified, may swallow what the second adds.
    return found


@np.errstate(all="ignore")
def _some_overlap(data: Observations, tied: Indices, few: Indices, kept: Indices) -> bool:
    """Whether a sample of the tied pairs has an optimum, so that all of them have one.

    It starts from a ``few`` of full rank, and adds those that the last iterate gets most wrong.
    """
    for _ in range(OVERLAP_ROUNDS):
        if 2 * len(few) > len(tied):
            break
        first = _first_solution(pairs_of(data, few).keep(kept))
        if first.bound.overlaps:
            return True
        z = data.rows.times(
            data.predictor.table(widened(first.table()[0], kept, data.predictor.parameters))
        )
        worst = np.argsort(data.family.margins(z, data.y).ravel()[tied])
        few = np.union1d(few, tied[worst[: OVERLAP_ROWS * len(kept)]])
    return False


def _with_few_columns(data: Observations, found: Separation) -> Separation:
    """The same rows separated by only the most telling columns, if a few are enough."""
    sizes = abs(data.predictor.table(found.direction)).max(axis=0)
    involved = np.flatnonzero(sizes[: data.columns])
    spreads = fractions(data.rows.largest()[involved])  # of a column that is nearly all zeros
    is_common = 4 * data.rows.stored()[involved] >= len(data)
    spreads[is_common] = [*map(_spread, data.rows.each_column(involved[is_common]))]
    effects = sizes[involved] * spreads
    involved = involved[np.argsort(-effects, kind="stable")]
    for count in (count for count in NAMED_COLUMNS if count < len(involved)):
        places = data.with_intercept(np.sort(involved[:count]))
        few = data.keep(places)
        simple = (
            _search(few)
            if data.predictor.scores == 1 or _parts_nearest_classes(few, found)
            else None
        )
        if not (simple and (simple.exact or not found.exact) and simple.covers(found)):
            continue
        # Fewer columns are not enough if they part some rows only by their rounding.
        if pair_signs(few, simple.direction, False, found.separated)[found.separated].all():
            table = widened(few.predictor.table(simple.direction), places, data.width)
            return replace(simple, direction=table[data.predictor.free])
    return found


@np.errstate(all="ignore")
def _parts_nearest_classes(data: Observations, found: Separation) -> bool:
    """Whether these columns do as much for the nearest classes, two at a time. It is a cheap test.

    Classes that the columns cannot part when alone, they cannot part among the others.
    """
    own, rival = classes_of_pairs(data)
    members = 1.0 * (data.y == np.arange(data.predictor.scores)[:, None])
    means = data.rows.sums(members) / members.sum(axis=1, keepdims=True)
    means = np.nan_to_num(means / means.std(axis=0))
    ends = np.sort([own[found.separated], rival[found.separated]], axis=0)
    first, second = np.divmod(
        np.unique(ends[0] * data.predictor.scores + ends[1]), data.predictor.scores
    )
    nearest = np.argsort(np.square(means[first] - means[second]).sum(axis=1))
    for a, b in np.c_[first, second][nearest[:NEAREST_CLASSES]]:
        which = np.flatnonzero((own == a) & (rival == b) | (own == b) & (rival == a))
        which = which[evenly_spaced(len(which), RELATION_ROWS)]
        two = replace(data.take(which % len(data)), y=1.0 * (own[which] == a), family=Binomial())
        two = two.keep(independent_columns(two, relations(two)))
        parted = _search(two) if two.width else None
        if (found.separated[which] & ~(parted.separated if parted else np.False_)).any():
            return False
    return True


def _spread(column: Floats) -> Fraction:
    least, low, high, most = fractions(np.quantile(column, [0, 0.25, 0.75, 1], method="lower"))
    return Fraction((high - low) or most - least)
