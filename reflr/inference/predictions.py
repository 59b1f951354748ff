"""Predicted probabilities. Each interval is that of the log-odds, so it stays between 0 and 1."""

import numpy as np
from scipy.special import logsumexp

from reflr.data.containers import refuse_where
from reflr.hessian import curvature
from reflr.inference.delta import Fitted, lengths
from reflr.inference.quantities import Quantities
from reflr.numerics.arrays import Floats, Matrix, read_only
from reflr.sigmoid import sigmoid


@np.errstate(all="ignore")
def predictions(fitted: Fitted, X: Matrix, offsets: Floats | float) -> Quantities:
    """For rows that are already the model's columns."""
    z = fitted.with_baseline(fitted.scores(X, offsets))
    log_odds: Floats = np.empty((len(fitted.reported), len(z)))
    errors: Floats = np.empty_like(log_odds)
    for span, roots in fitted.score_roots(X):
        for place, k in enumerate(fitted.reported):
            log_odds[place, span], gradient = _against_the_rest(z[span], k)
            errors[place, span] = lengths(
                np.einsum("ik,ikr->ir", gradient[:, fitted.scored], roots)
            )
    overflowed = np.asarray(~np.isfinite(log_odds + errors).all(axis=0))
    refuse_where(overflowed, "X", "values so large that the score overflows")
    log_odds = log_odds.ravel()
    errors = errors.ravel()
    return Quantities(
        names=tuple(fitted.by_class([str(row) for row in range(len(z))])),
        estimates=read_only(sigmoid(log_odds)),
        standard_errors=read_only(curvature(log_odds) * errors),
        lower=read_only(sigmoid(log_odds - fitted.quantile * errors)),
        upper=read_only(sigmoid(log_odds + fitted.quantile * errors)),
        p_values=None,
        level=fitted.level,
        _title=f"Predicted probability of {fitted.event}, by row",
        _notes=(fitted.note("intervals by way of the log-odds"),),
    )


def _against_the_rest(z: Floats, k: int) -> tuple[Floats, Floats]:
    """The log-odds of class k, zₖ − log Σ exp(zₗ) over the others, and its gradient in z."""
    others = np.delete(z, k, axis=1)
    rest = logsumexp(others, axis=1, keepdims=True)
    return z[:, k] - rest[:, 0], np.insert(-np.exp(others - rest), k, 1.0, axis=1)
