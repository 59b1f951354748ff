"""Levels and cells that earlier columns determine. R calls such a column *aliased*.

No formula can name one level of a factor, so an unpenalised model leaves such a column out, as R
does. Each fitted value is the same whichever column goes. A new row's is the same only if that row
obeys the relation too, so the design keeps its relations, and checks new rows by them.

In matched sets only the differences within a set count, so the relations are among those.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from reflr.data.levels import Levels, levels_in
from reflr.display import listing
from reflr.errors import InputError
from reflr.inputs.formulas.design import Design, Relation
from reflr.inputs.labels import ranks
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask, Matrix, dense, evenly_spaced
from reflr.numerics.factors import cholesky, triangular_inverse

SHIFT = 1e-11  # of a unit diagonal: above the rounding in a Gram matrix of 5,000 columns
NEGLIGIBLE = 1e-9  # a smaller share in a relation among columns of length 1 is rounding
HOLDS_IN_TRAINING = 1e-11  # of the sizes of a row's terms
HOLDS_IN_NEW_ROWS = 1e-9
REFINEMENTS = 3
SCREENED_ROWS = 500  # for each column


def without_aliased(
    design: Design, X: Matrix, matched: AnyArray | None = None, levels: Levels | None = None
) -> tuple[Design, Indices]:
    """The design less the levels and cells that are aliased in these rows, and the columns kept.

    A term that the ``matched`` sets absorb as a whole stays, so that the fit can name it. Any
    ``levels`` that are known to be in ``X`` spare the search for them.
    """
    everything = np.arange(X.shape[1])
    may_go = np.zeros(X.shape[1], bool)
    for term in design.terms:
        may_go[list(term.columns)] = term.has_levels
    intercept = design.intercept and matched is None
    may_eliminate = may_go.any() and sparse.issparse(X) and matched is None
    levels = (levels or levels_in(X, intercept)) if may_eliminate else None
    if not may_go.any() or (X.shape[1] > MOST_FITTED_PARAMETERS and not levels):
        return design, everything
    if matched is not None:
        X = _within(X, ranks(matched))
        varies = np.ones(X.shape[0]) @ abs(X) > 0
        for columns in (list(term.columns) for term in design.terms):
            may_go[columns] &= varies[columns].any()
    count = SCREENED_ROWS * (X.shape[1] + 1)
    if levels and _is_plainly_independent(levels):
        return design, everything
    if X.shape[0] > 2 * count and not levels:  # a few rows may rule it out
        is_determined = _determined(X[evenly_spaced(X.shape[0], count)], intercept)[0]
        if not (is_determined[1:] & may_go).any():
            return design, everything
    aliased, shares, constants = (
        _beside(levels, X, may_go) if levels else _aliased(X, intercept, may_go)
    )
    kept = np.delete(everything, aliased)
    if not len(aliased) or not (len(kept) or intercept):
        return design, everything
    place = dict(zip(kept.tolist(), range(len(kept)), strict=True))
    relations = tuple(
        Relation(
            design.names[j],
            tuple(place[k] for k in shares[[i]].indices.tolist()),
            tuple(shares[[i]].data.tolist()),
            float(constants[i]),
        )
        for i, j in enumerate(aliased)
    )
    terms = tuple(
        replace(term, columns=tuple(place[j] for j in term.columns if j in place))
        for term in design.terms
    )
    names = tuple(design.names[j] for j in kept)
    return replace(design, terms=terms, names=names, relations=relations), kept


def require_relations(
    design: Design, X: Matrix, left_out: Matrix, rows: Indices, sets: Indices | None
) -> None:
    """Refuse a new row whose prediction would depend on which columns were left out."""
    if sets is not None:
        X, left_out = _within(X, sets), _within(left_out, sets)
    shares = sparse.lil_array((len(design.relations), X.shape[1]))
    for i, relation in enumerate(design.relations):
        shares[i, list(relation.columns)] = relation.shares
    constants = np.array([relation.constant for relation in design.relations])
    broken, which = _broken(X, left_out, shares.tocsr(), constants, HOLDS_IN_NEW_ROWS)
    if len(broken):
        relation = design.relations[which[broken.argmin()]]
        terms = [t for t in design.terms if {*t.columns} & {*relation.columns}]
        cause = f"followed from {listing([t.name for t in terms])}" if terms else "never varied"
        unit, within = ("row", "") if sets is None else ("set", " within a set")
        raise InputError(
            f"{'Row' if sets is None else 'The set of row'} {rows[broken.min()]} cannot be "
            f"predicted: training had no {unit} like it. There {relation.name!r} {cause}{within}, "
            f"so it has no coefficient, and this {unit} would need one. Leave the {unit} out, or "
            "fit with l2 > 0."
        )


def _within(X: Matrix, sets: Indices) -> Matrix:
    """Each row less the first of its set."""
    _, firsts, places = np.unique(sets, return_index=True, return_inverse=True)
    return X - X[firsts[places]]


@np.errstate(all="ignore")
def _determined(X: Matrix, intercept: bool) -> tuple[Mask, Floats, Floats]:
    """For the constant and then each column, whether those before it seem to determine it.

    With that come the columns' Gram matrix, scaled to a unit diagonal, and their lengths.
    """
    sums = np.ones(X.shape[0]) @ X * intercept
    gram = np.block([[X.shape[0] * intercept, sums], [sums[:, None], dense(X.T @ X)]])
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    gram = np.nan_to_num(gram / lengths / lengths[:, None], posinf=0, neginf=0)
    # Column j of the inverse of Cholesky's factor is the combination of the first j columns that
    # is nearest to 0. The shift alone keeps it from being infinite if column j is determined.
    inverse = triangular_inverse(cholesky(gram + SHIFT * np.eye(len(gram))))
    return SHIFT * np.einsum("ij,ij->j", inverse, inverse) > 0.5, gram, lengths


@np.errstate(all="ignore")
def _aliased(X: Matrix, intercept: bool, may_go: Mask) -> tuple[Indices, Matrix, Floats]:
    """The aliased columns, each as its shares of the other columns and a constant."""
    is_determined, gram, lengths = _determined(X, intercept)
    suspects = np.flatnonzero(is_determined[1:] & may_go)
    shares = np.zeros((len(gram), len(suspects)))
    if not len(suspects):
        return suspects, shares.T, shares[0]
    if len(free := np.flatnonzero(~is_determined)):
        factor = cho_factor(gram[np.ix_(free, free)])
        in_units = lengths[1 + suspects] / lengths[:, None]
        for _ in range(REFINEMENTS):
            misses = _misses(X, X[:, suspects], sparse.csr_array(shares[1:].T), shares[0])
            pulls = np.vstack([np.ones(X.shape[0]) @ misses, dense(X.T @ misses)])
            shares[free] += (
                cho_solve(factor, pulls[free] / lengths[free, None]) / lengths[free, None]
            )
            shares[np.abs(shares) < NEGLIGIBLE * in_units] = 0
    of_columns = sparse.csr_array(shares[1:].T)
    _, failed = _broken(X, X[:, suspects], of_columns, shares[0], HOLDS_IN_TRAINING)
    holds = np.setdiff1d(np.arange(len(suspects)), failed)
    return suspects[holds], of_columns[holds], shares[0, holds]


def _is_plainly_independent(levels: Levels) -> bool:
    """Whether a few rows show that no column is aliased. The intercept needs some of no level."""
    rows, count = len(levels.codes), SCREENED_ROWS * len(levels.others)
    some = np.append(
        evenly_spaced(rows, count), np.flatnonzero(levels.codes == len(levels))[:count]
    )
    is_determined = _determined(levels.contrasts(some), intercept=False)[0][1:]
    return not (len(levels.empty) or is_determined.any())


@np.errstate(all="ignore")
def _beside(levels: Levels, X: Matrix, may_go: Mask) -> tuple[Indices, Matrix, Floats]:
    """The same where many levels are eliminated, so that only the other terms need a search."""
    columns, kept = X.shape[1], len(levels.others)
    found, shares, _ = _aliased(levels.contrasts(), False, np.ones(kept, bool))
    empty = levels.empty
    if not len(found) + len(empty):
        return found, shares, np.zeros(0)
    inner = -dense(shares)
    inner[np.arange(len(found)), found] = 1
    null = np.zeros((len(found), columns + 1))  # each scores every row 0. The constant is last.
    null[:, levels.others] = inner
    null[:, levels.places] = -(levels.references @ inner.T)[:-1].T
    lengths = np.sqrt(np.append(np.ones(X.shape[0]) @ X**2, X.shape[0]))
    pivots = _by_last_columns(null, lengths)
    null, pivots = null[may_go[pivots]], pivots[may_go[pivots]]
    null[np.arange(len(pivots)), pivots] = 0
    empty = empty[may_go[empty]]
    none = sparse.csr_array((len(empty), columns))
    shares = sparse.vstack([sparse.csr_array(-null[:, :-1]), none], format="csr")
    suspects, constants = np.append(pivots, empty), np.pad(-null[:, -1], (0, len(empty)))
    _, failed = _broken(X, X[:, suspects], shares, constants, HOLDS_IN_TRAINING)
    holds = np.setdiff1d(np.arange(len(suspects)), failed)
    holds = holds[np.argsort(suspects[holds])]
    return suspects[holds], shares[holds], constants[holds]


def _by_last_columns(null: Floats, lengths: Floats) -> Indices:
    """Gauss-Jordan elimination from the right, in place. Each row gets a last column of its own."""
    pivots = np.zeros(len(null), np.intp)
    for k in range(len(null) + 1):
        sizes = np.abs(null) * np.where(lengths, lengths, 1)
        sizes /= sizes.max(axis=1, keepdims=True, initial=0)
        null[sizes < NEGLIGIBLE] = 0
        if k < len(null):
            pivots[k] = j = np.flatnonzero(null[k:, :-1].any(axis=0))[-1]
            best = k + int(sizes[k:, j].argmax())
            null[[k, best]] = null[[best, k]]
            null[k] /= null[k, j]
            null -= np.outer(null[:, j] * (np.arange(len(null)) != k), null[k])
    return pivots


def _misses(X: Matrix, aliased: Matrix, shares: Matrix, constants: Floats) -> Matrix:
    """Each aliased column less what its relation gives. It is sparse if ``X`` is."""
    ones = sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(constants[None])
    return aliased - X @ shares.T - ones


def _broken(
    X: Matrix, aliased: Matrix, shares: Matrix, constants: Floats, tolerance: float
) -> tuple[Indices, Indices]:
    """The row and the relation of each miss that is more than rounding."""
    sizes = _misses(abs(X), abs(aliased), -abs(shares), -abs(constants))
    rows, relations = (abs(_misses(X, aliased, shares, constants)) > tolerance * sizes).nonzero()
    return rows, relations
