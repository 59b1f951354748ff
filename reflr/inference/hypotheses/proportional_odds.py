"""Brant's test of the proportional odds.

Each threshold *cuts* the levels in two. If the odds are proportional, the binary models of all the
cuts have the same coefficients. So each is fitted on its own, and Wald's test compares them.

The fits share their rows. With πⱼ ≥ πₖ a row's probabilities of lying above two cuts, its labels
have the covariance πₖ (1 − πⱼ). That gives the covariance M of all the fits' gradients, and their
estimates have H⁻¹MH⁻¹, in which H holds each fit's Hessian. A sandwich estimates M from the draws.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from reflr.data.rows import BLOCK_ENTRIES
from reflr.data.sparse import rows_of
from reflr.display import counted, listing
from reflr.display.progress import tracked
from reflr.errors import InputError, SeparationError
from reflr.inference.counts import weights_by_row
from reflr.inference.covariance.draws import Draws, draws_in
from reflr.inference.covariance.sandwich import LEAST_SHARE, Covariance, meat
from reflr.inference.estimates import by_likelihood
from reflr.inference.hypotheses.submodels import terms_of
from reflr.inference.hypotheses.term_tests import TermTests, tests_of
from reflr.inference.separation.extended_mle import extended_mle
from reflr.inference.separation.score_limits import ScoreLimits
from reflr.inference.summary.coefficients import Coefficients
from reflr.limits import MOST_COMPARED_CUTS, MOST_FITTED_PARAMETERS
from reflr.models import Binomial, Penalty
from reflr.numerics.arrays import Floats, Indices, Mask, Matrix, floats, spans, with_ones
from reflr.problem import Problem, altered
from reflr.sigmoid import sigmoid

FEWEST_A_PARAMETER = 5  # observations on a cut's rarer side, below which Wald's test is rough


@dataclass(frozen=True)
class _Cut:
    """The binary model of lying above a ``level``. Under separation some ``estimates`` stand in."""

    level: int
    estimates: Floats
    is_finite: Mask
    covariance: Covariance
    limits: ScoreLimits | None

    @cached_property
    def root(self) -> Floats:
        return self.covariance.model_root.among()

    def scores(self, A: Matrix, offsets: Floats) -> Floats:
        return floats(A @ self.estimates + offsets + (self.limits.of(A) if self.limits else 0))


@np.errstate(all="ignore")
def brant_tests(table: Coefficients) -> TermTests:
    """That of all the columns, and then each term's."""
    problem = table._data.sample
    levels = _levels_to_cut(table)
    cuts = [_fitted_cut(table, level) for level in tracked(levels, len(levels))]
    R = block_diag(*(cut.root for cut in cuts))
    eigenvalues, axes = np.linalg.eigh(table._data.reduce(partial(_model_meat, cuts)))
    root = model_root = R @ axes * np.sqrt(eigenvalues.clip(0))
    if design := table._fitted.covariance.design:
        root = R @ meat(table._data, partial(_gradients, cuts), design, R).T
    every = np.arange(problem.X.shape[1])
    terms = [t.columns for t in problem.source.design.terms] if problem.source else every[:, None]
    found = [_wald(cuts, np.array(c, np.intp), root, model_root) for c in (every, *terms)]
    return tests_of(
        ["all terms", *terms_of(problem)],
        found,
        table.df,
        f"Brant's Wald tests of the proportional odds, with {table.errors} errors",
        _notes(table, cuts),
    )


def _levels_to_cut(table: Coefficients) -> list[int]:
    """All but the last or, of too many, those that part the observations most evenly."""
    problem, counts = table._data.sample, floats([*table.class_counts.values()])
    columns = problem.X.shape[1]
    if not problem.ordinal:
        raise InputError(
            "proportional_odds tests an assumption of ordinal problems, which a "
            f"{problem.observations.family.name} one does not make. For ordered levels, make the "
            "problem with ordinal=True."
        )
    if len(counts) == 2 or not columns:
        has = "two levels there is one cut" if columns else "no columns there is no odds ratio"
        raise InputError(f"With {has}, so proportional_odds has nothing to compare.")
    levels = np.arange(len(counts) - 1)
    if len(levels) > MOST_COMPARED_CUTS:
        wanted = np.linspace(0, counts.sum(), MOST_COMPARED_CUTS + 2)[1:-1, None]
        distances = np.abs(counts.cumsum()[:-1] - wanted)
        for each in distances:  # each takes its nearest cut from the others
            distances[:, each.argmin()] = np.inf
        levels = np.flatnonzero(np.isinf(distances[0]))
    if len(levels) * (columns + 1) > MOST_FITTED_PARAMETERS:
        raise InputError(
            f"proportional_odds would fit {columns + 1:,} parameters at each of {len(levels)} "
            f"cuts, and takes at most {MOST_FITTED_PARAMETERS:,} in all. Merge neighbouring "
            "levels, or drop some terms."
        )
    return list(levels.tolist())


def _fitted_cut(table: Coefficients, level: int) -> _Cut:
    try:
        optimum = extended_mle(table._data.map(partial(_above, level)))
    except SeparationError as error:
        error.args = (
            f"The binary model of the cut {_name(table, level)} is separated, and on Dask "
            "proportional_odds needs finite estimates. Merge the two levels beside that cut or, "
            "if the rows fit in memory, make the problem from their .compute().",
        )
        raise
    found = by_likelihood(optimum, np.ones((1, 1)))
    covariance = found.covariance(table._fitted.covariance.design)
    return _Cut(level, found.finite_values, np.isfinite(found.values), covariance, found.limits)


def _above(level: int, chunk: Problem) -> Problem:
    """The binary problem of a higher level than this."""
    data, y = chunk.observations, floats(chunk.y > level)
    used, first = np.unique(data.sources(), return_index=True)
    data = replace(
        data.take(first),
        rows=rows_of(chunk.X[used], intercept=True),
        y=y[used],
        family=Binomial(),
        penalty=Penalty.on_columns(data.columns, 1),
    )
    return altered(chunk, y=y, classes=np.arange(2), ordinal=False, observations=data)


def _rows(cuts: list[_Cut], chunk: Problem) -> tuple[Indices, Floats, Matrix, Floats]:
    """Those that take part: their numbers, weights and columns, and their scores in each cut."""
    weights = weights_by_row(chunk)
    used = np.flatnonzero(weights)
    A = with_ones(chunk.X[used])
    offsets = np.zeros(len(used)) if chunk.offset is None else chunk.offset[used]
    return used, weights[used], A, np.array([cut.scores(A, offsets) for cut in cuts])


def _model_meat(cuts: list[_Cut], chunk: Problem) -> Floats:
    """M where each H is the identity. Where two fits cross, their π swap: M stays a variance."""
    _, weights, A, z = _rows(cuts, chunk)
    roots = [cut.root for cut in cuts]
    blocks = [[np.zeros((a.shape[1], b.shape[1])) for b in roots] for a in roots]
    for span in spans(len(weights), max(BLOCK_ENTRIES // A.shape[1], A.shape[1])):
        B, above, below = [A[span] @ R for R in roots], sigmoid(z[:, span]), sigmoid(-z[:, span])
        for j, k in combinations_with_replacement(range(len(cuts)), 2):
            c = weights[span] * np.minimum(above[j], above[k]) * np.minimum(below[j], below[k])
            blocks[j][k] += (B[j].T * c) @ B[k]
            blocks[k][j] = blocks[j][k].T
    return np.block(blocks)


def _gradients(cuts: list[_Cut], chunk: Problem) -> Draws:
    """Each draw's, in all the cuts."""
    used, weights, A, z = _rows(cuts, chunk)
    is_above = chunk.y[used] > [[cut.level] for cut in cuts]
    parts = [sparse.diags_array(weights * r) @ A for r in sigmoid(z) - is_above]
    sums = sparse.hstack(parts, format="csr") if sparse.issparse(A) else np.hstack(parts)
    return draws_in(chunk, used, sums).merged()


def _wald(
    cuts: list[_Cut], columns: Indices, root: Floats, model_root: Floats
) -> tuple[float, int, str]:
    """That these columns' finite estimates are equal in all cuts. Text explains a NaN."""
    is_finite = np.array([cut.is_finite for cut in cuts])
    column, cut = np.nonzero(is_finite[:, columns].T)
    places = cut * is_finite.shape[1] + columns[column]
    a, b = (each[np.diff(column) == 0] for each in (places[1:], places[:-1]))
    covariances = [cut.covariance for cut in cuts]
    if not len(a):
        return np.nan, 0, "that needs a column with a finite estimate at two cuts"
    if len(a) > (df := covariances[0].df):
        needs = "a Wald test needs a degree of freedom for each difference"
        return np.nan, len(a), f"{needs}, and there are {df:,.10g}"
    triangle = floats(np.linalg.qr((root[a] - root[b]).T, mode="r"))
    if design := covariances[0].design:
        of_model = np.linalg.qr((model_root[a] - model_root[b]).T, mode="r")
        shares = np.linalg.svdvals(solve_triangular(of_model, triangle.T, trans="T"))
        own = [columns[each[columns]] for each in is_finite]
        lacks = (c.lacks_a_combination(j) for c, j in zip(covariances, own, strict=True) if len(j))
        if len(shares) < len(a) or shares.min() < LEAST_SHARE or any(lacks):
            return np.nan, len(a), design.why_missing
    estimates = np.concatenate([cut.estimates for cut in cuts])
    whitened = solve_triangular(triangle, estimates[a] - estimates[b], trans="T")
    return float(whitened @ whitened), len(a), ""


def _notes(table: Coefficients, cuts: list[_Cut]) -> list[str]:
    names, counts = [_name(table, cut.level) for cut in cuts], [*table.class_counts.values()]
    notes = [
        f"A binary model is fitted at each of the cuts {listing(names)}. A small p says that a "
        "term's odds ratios differ between them. multinomial=True does without the assumption."
    ]
    if len(cuts) < len(counts) - 1:
        notes.append(f"Of {len(counts) - 1:,} cuts, those part the observations most evenly.")
    lacking = [
        f"{table.names[j]!r} at {name}"
        for cut, name in zip(cuts, names, strict=True)
        for j in np.flatnonzero(~cut.is_finite[:-1])
    ]
    if lacking:
        notes.append(
            f"Separation leaves no finite estimate of {listing(lacking)}. The tests compare only "
            "finite estimates, so they miss any departure there."
        )
    rarer = [min(sum(counts[: cut.level + 1]), sum(counts[cut.level + 1 :])) for cut in cuts]
    if min(rarer) < FEWEST_A_PARAMETER * (width := len(cuts[0].estimates)):
        notes.append(
            f"The cut {names[int(np.argmin(rarer))]} has only "
            f"{counted(round(min(rarer)), 'observation')} on one side for its {width:,} "
            "parameters, so p is rough. Merge the rare levels with their neighbours."
        )
    return notes


def _name(table: Coefficients, level: int) -> str:
    return repr(table.names[table._data.sample.X.shape[1] + level])
