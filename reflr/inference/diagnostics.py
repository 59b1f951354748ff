"""How badly each row is fitted, and how much it moves the fit.

A row has the curvature W = LᵀL in its scores, whose covariance is S. Its block of the hat matrix is
A = L S Lᵀ, and its leverage h is the trace. With r its Pearson residual in each class, one Newton
step without the row moves the p estimates by Cook's distance, rᵀ(I − A)⁻¹A(I − A)⁻¹r / p.
For two classes, that is the familiar r²h / (p (1 − h)²).
"""

from dataclasses import dataclass

import numpy as np

from reflr.display import Table, counted
from reflr.inference.counts import taking_part
from reflr.inference.covariance.roots import lengths
from reflr.inference.delta_method.fitted import Fitted
from reflr.inference.exports import Columns, Exportable
from reflr.multinomial import curvature_root
from reflr.numerics.arrays import Floats, Indices, Matrix, floats, read_only, widened
from reflr.problem import Problem, sample_weights
from reflr.softmax import log_softmax

AT_ONE = 1e-9  # nearer to a leverage of 1, Cook's distance is one rounding error over another
PRINTED_ROWS = 10  # enough to see whether the first stand out


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Exportable):
    """Residuals and influence, with an entry for each of the problem's rows.

    A group of trials is one row. A row with a ``frequency_weight`` of k has the values of each of
    its copies. A ``sampling_weight``, scaled to a mean of 1, enters the leverage and Cook's
    distance but not the residuals. A row that takes no part has 0 throughout. The printed table
    shows the most influential rows, and the frame has them all.

    Attributes
    ----------
    rows : ndarray of int
        Where each row is in the data that were given, counted from 0. Rows that a formula dropped
        for missing values are skipped, so ``frame.iloc[rows]`` lines up with the other arrays.
    leverage : ndarray
        The diagonal of the hat matrix or, with many classes, the trace of each row's block. Over
        all rows and copies, they add up to the number of parameters.
    cooks_distance : ndarray
        How far the estimates move without the row, by one Newton step, in the metric of the
        Hessian. It is NaN if the row alone decides an estimate, as one of leverage 1 does.
    pearson_residuals, deviance_residuals : ndarray
        The roots of each row's share of Pearson's statistic and of the deviance. With two classes
        they are positive where the outcome is above the prediction. With many they have no sign.

    Examples
    --------
    >>> import reflr
    >>> table = reflr.infer(reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1]))
    >>> print(table.diagnostics().leverage.round(2))
    [0.63 0.37 0.37 0.63]
    """

    rows: Indices
    leverage: Floats
    cooks_distance: Floats
    pearson_residuals: Floats
    deviance_residuals: Floats

    def _columns(self) -> Columns:
        return {
            "row": self.rows,
            "leverage": self.leverage,
            "cooks_distance": self.cooks_distance,
            "pearson_residual": self.pearson_residuals,
            "deviance_residual": self.deviance_residuals,
        }

    def _table(self) -> Table:
        first = np.argsort(-np.nan_to_num(self.cooks_distance, nan=np.inf), kind="stable")
        numbers = (
            self.leverage,
            self.cooks_distance,
            self.pearson_residuals,
            self.deviance_residuals,
        )
        rows = [
            [str(self.rows[i]), *(f"{column[i] + 0:.6g}" for column in numbers)]
            for i in first[:PRINTED_ROWS]
        ]
        header = ["row", "leverage", "Cook's distance", "Pearson residual", "deviance residual"]
        notes = ["Rows are counted from 0 in the data that were given."]
        if np.isnan(self.cooks_distance).any():
            notes.append("A row that alone decides an estimate has no Cook's distance.")
        title = f"The most influential of {counted(len(self.rows), 'row')}"
        return Table(title, header, rows, notes)


@np.errstate(all="ignore")
def diagnostics_of(fitted: Fitted, problem: Problem) -> Diagnostics:
    """For a problem in memory, whose sampling weights have a mean of 1."""
    size = len(problem.y)
    used = np.flatnonzero(taking_part(problem))
    X = problem.X if len(used) == size else problem.X[used]
    z = fitted.scores(X, None if problem.offset is None else problem.offset[used])
    log_p = log_softmax(np.asfortranarray(fitted.with_baseline(z)))  # sums of classes are quicker
    trials = np.ones(len(used)) if problem.trials is None else problem.trials[used]
    shares = _observed_shares(problem, used)
    r = np.where(shares > 0, shares * np.exp(-log_p / 2), 0) - np.exp(log_p / 2)
    signs = 1 if problem.multinomial else np.sign(r[:, 1] - r[:, 0])
    weights = sample_weights(problem)[used]
    if problem.sampling_weight is None:
        weights = np.minimum(weights, 1)  # that of one copy
    leverage, moves = _influence(fitted, X, np.exp(log_p), r, weights * trials)
    columns = (
        leverage,
        weights * trials * moves / len(fitted.estimates),
        signs * np.sqrt(trials) * lengths(r),
        signs * np.sqrt(2 * trials * _divergence(shares, log_p)),
    )
    rows = np.arange(size) if problem.source is None else problem.source.rows
    return Diagnostics(read_only(rows), *(read_only(widened(each, used, size)) for each in columns))


def _observed_shares(problem: Problem, used: Indices) -> Floats:
    """The share of each row's observations that is in each class."""
    y = problem.y[used]
    if problem.trials is None:
        return floats(y == np.arange(len(problem.classes))[:, None]).T
    return np.column_stack([problem.trials[used] - y, y]) / problem.trials[used, None]


def _divergence(shares: Floats, log_p: Floats) -> Floats:
    """Σ y log(y / p), as Σ (y log(y / p) − y + p), in which no term is negative."""
    d = log_p - np.log(shares)
    return floats(np.where(shares > 0, shares * (np.expm1(d) - d), np.exp(log_p)).sum(axis=1))


def _influence(
    fitted: Fitted, X: Matrix, p: Floats, r: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The trace of each A, and rᵀ(I − A)⁻¹A(I − A)⁻¹r, by way of A's eigenvalues."""
    leverage = np.empty(len(p))
    moves = np.empty(len(p))
    for span, roots in fitted.score_roots(X, fitted.covariance.model_root):
        L = np.sqrt(weights[span, None, None]) * curvature_root(p[span])[:, :, fitted.scored]
        root = np.einsum("ikl,ilj->ikj", _untied(p[span], L), roots)
        h, axes = np.linalg.eigh(np.einsum("ikj,ilj->ikl", root, root))
        h = np.clip(h, 0, 1)
        along = np.einsum("ik,ikj->ij", _untied(p[span], r[span, :, None])[..., 0], axes)
        leverage[span] = h.sum(axis=1)
        moves[span] = np.where(h < 1 - AT_ONE, h * (along / (1 - h)) ** 2, np.nan).sum(axis=1)
    return leverage, moves


def _untied(p: Floats, vectors: Floats) -> Floats:
    """Each row's vectors are at right angles to √p. Reflected, they need no first entry."""
    roots = np.sqrt(p)[..., None]
    return floats(vectors[:, 1:] - roots[:, 1:] / (1 + roots[:, :1]) * vectors[:, :1])
