"""Predicted probabilities. Each interval is that of the log-odds, so it stays between 0 and 1."""

from dataclasses import replace

import narwhals as nw
import numpy as np
from scipy import sparse

from reflr.inference.delta_method.classes import ClassProbabilities
from reflr.inference.delta_method.fitted import (
    AT_INFINITY,
    LOG_ODDS,
    UNDETERMINED,
    Fitted,
    quantities,
    with_gaps,
)
from reflr.inference.delta_method.levels import LevelProbabilities
from reflr.inference.delta_method.matched_sets import log_odds_in_sets
from reflr.inference.delta_method.probabilities import LogOdds, Probabilities
from reflr.inference.delta_method.quantities import Quantities
from reflr.inputs.containers import refuse_where
from reflr.inputs.provenance import with_provenance
from reflr.links import Matched
from reflr.numerics.arrays import Floats, Mask, Matrix, read_only, with_ones

INCOMPLETE = "There is no prediction for {}: a value that the model needs is missing."
OVERFLOWS = "values so large that the score overflows"


def probabilities_for(fitted: Fitted) -> type[Probabilities]:
    """Those of a model in which each row has its own."""
    return LevelProbabilities if fitted.ordinal else ClassProbabilities


@np.errstate(all="ignore")
def predictions(
    fitted: Fitted, X: Matrix, offsets: Floats | float, sets: Matched | None
) -> Quantities:
    """For rows that are already the model's columns. Those with a missing value hold NaN."""
    is_incomplete = np.isnan(abs(X) @ np.ones(X.shape[1]) + offsets)
    X = _zeroed(X, is_incomplete)
    z = fitted.scores(X, np.where(is_incomplete, 0, offsets))
    refuse_where(np.asarray(~np.isfinite(z).all(axis=1)), "X", OVERFLOWS)
    if sets:
        found = log_odds_in_sets(fitted, X, z[:, 0], sets.of_rows(len(z)))
        is_incomplete = sets.spoiled_by(is_incomplete)
    else:
        found = _log_odds_of_rows(fitted, X, z)
    errors, lacking = fitted.standard_errors(found.errors_by)
    is_finite = np.isfinite(errors).reshape(found.values.shape) & ~np.isnan(found.values)
    is_settled = is_finite | found.undetermined | found.at_infinity | is_incomplete
    refuse_where(np.asarray(~is_settled.all(axis=0)), "X", OVERFLOWS)
    gaps = {
        INCOMPLETE: np.tile(is_incomplete, len(found.values)),
        UNDETERMINED: found.undetermined.ravel(),
        AT_INFINITY: found.at_infinity.ravel(),
    }
    names = fitted.by_class([str(row) for row in range(len(z))])
    errors, reasons = with_gaps(errors, names, {**gaps, **lacking})
    log_odds = np.where(gaps[UNDETERMINED] | gaps[INCOMPLETE], np.nan, found.values.ravel())
    title = f"Predicted probability of {fitted.event}{' within its set' * bool(sets)}, by row"
    result = quantities(fitted, title, names, log_odds, errors, LOG_ODDS, reasons)
    if fitted.has_each_class:
        return result
    return replace(
        result, estimates=read_only(with_provenance(result.estimates.copy(), fitted.classes))
    )


def _log_odds_of_rows(fitted: Fitted, X: Matrix, z: Floats) -> LogOdds:
    kind = probabilities_for(fitted)
    limits = kind.limits_of(fitted, with_ones(X, fitted.intercept)) if fitted.limits else None
    probabilities = kind(fitted, z, limits)
    values, errors_by = probabilities.log_odds(X)
    nowhere = np.zeros(values.T.shape, bool)
    ends, undetermined = probabilities.ends() if fitted.limits else (nowhere, nowhere)
    return LogOdds(values, errors_by, undetermined.T, ends.T != 0)


def _zeroed(X: Matrix, rows: Mask) -> Matrix:
    """With 0 in these rows, whose predictions are not reported."""
    if not rows.any():
        return X
    if not sparse.issparse(X):
        return np.where(rows[:, None], 0, X)
    X = sparse.csr_array(X, copy=True)
    X.data[rows.repeat(np.diff(X.indptr))] = 0
    return X


def with_index_of(X: object, found: Quantities, fitted: Fitted) -> Quantities:
    """Predictions that keep the index of ``X``, if that is a pandas frame."""
    if not nw.dependencies.is_pandas_dataframe(X):
        return found
    import pandas as pd

    rows = X[[]]
    if fitted.has_each_class:
        rows = pd.concat(
            [rows] * len(fitted.classes), keys=fitted.classes.tolist(), names=["class"]
        )
    return replace(found, _index=rows.index)
