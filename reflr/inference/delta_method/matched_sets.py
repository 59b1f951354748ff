"""The log-odds that a row is among the m cases of its matched set.

Let Eₖ be the sum, over all subsets of k *other* rows, of the exponential of their total score. The
odds of row i are exp(zᵢ) Eₘ₋₁ / Eₘ. Each Eₖ joins the subsets of the rows before i with those of
the rows after it, and the derivative of its logarithm is a mean over those subsets.
"""

import numpy as np
from scipy.special import logsumexp

from reflr.errors import InputError
from reflr.inference.covariance.roots import Root, lengths
from reflr.inference.delta_method.fitted import Fitted
from reflr.inference.delta_method.probabilities import LogOdds
from reflr.inference.separation.score_limits import ScoreLimits
from reflr.limits import MOST_PAIRED_ENTRIES
from reflr.links import Matched
from reflr.models.conditional import BATCH_STATES, Batch, Sets
from reflr.numerics.arrays import Floats, Indices, Mask, Matrix, dense, floats, spans


def log_odds_in_sets(fitted: Fitted, X: Matrix, z: Floats, sets: Matched) -> LogOdds:
    """For rows with these finite scores. A set whose rows are all cases, or none, has no error."""
    ends, undetermined = np.zeros(len(z)), np.zeros(len(z), bool)
    if fitted.limits:
        ends, undetermined = _limits(fitted.limits, X, sets)
    cases = sets.cases - np.bincount(sets.sets, ends > 0)[sets.sets]
    rivals = np.bincount(sets.sets, ends == 0)[sets.sets]
    is_fixed = (sets.cases == 0) | (sets.cases == sets.sizes[sets.sets])
    values = np.where(np.where(ends == 0, cases, ends) > 0, np.inf, -np.inf)
    rows = np.flatnonzero((ends == 0) & (cases > 0) & (cases < rivals))
    order, y = Matched(sets.matched[rows], cases[rows]).labelled(z[None, rows])
    rows = rows[order]
    batches = [*Sets(y).batches(X.shape[1])] if len(rows) else []
    for batch in batches:
        found, _ = _log_odds(batch, z[rows], np.zeros((*batch.rows.shape, 0)))
        values[rows[batch.rows[batch.is_row]]] = found[batch.is_row]

    def errors_by(of_estimates: Root) -> Floats:
        root = of_estimates.among()
        errors = np.zeros(len(z))
        for batch in batches:
            places = rows[batch.rows]
            A = dense(X[places.ravel()]).reshape(*places.shape, -1)
            A = A - A[:, :1]  # only differences matter, and they keep their digits
            room = 1 + BATCH_STATES // int(places.size * (batch.cases.max() + 1))
            for span in spans(root.shape[1], room):
                _, slopes = _log_odds(batch, z[rows], A @ root[:, span])
                own = places[batch.is_row]
                errors[own] = np.hypot(errors[own], lengths(slopes[batch.is_row]))
        return errors

    return LogOdds(
        values[None], errors_by, undetermined[None], (np.isinf(values) & ~is_fixed)[None]
    )


def _log_odds(batch: Batch, z: Floats, dz: Floats) -> tuple[Floats, Floats]:
    """By set and row: the log-odds, and their slopes along each last column of ``dz``."""
    scores, m = batch.of(z[None]), batch.cases.astype(np.intp)
    scores -= np.sort(scores)[np.arange(len(m)), -m, None]  # the m-th largest becomes 0
    before, mean_before = _subsets_before(scores, dz, m.max())
    after, mean_after = (x[:, ::-1] for x in _subsets_before(scores[:, ::-1], dz[:, ::-1], m.max()))
    values, slopes = scores, dz
    for sign, count in ((1, m - 1), (-1, m)):
        rest = (count[:, None] - np.arange(m.max() + 1))[:, None]
        terms = np.where(rest < 0, -np.inf, before + np.take_along_axis(after, rest, axis=2))
        total = logsumexp(terms, axis=2)
        means = mean_before + np.take_along_axis(mean_after, rest[..., None], axis=2)
        values = values + sign * total
        slopes = slopes + sign * np.einsum("sik,sikj->sij", np.exp(terms - total[..., None]), means)
    return values * batch.signs, slopes


def _subsets_before(z: Floats, dz: Floats, most: int) -> tuple[Floats, Floats]:
    """By set, row and k: log Eₖ of the rows before it, and the mean total ``dz`` of those k."""
    logs = np.full((*z.shape, most + 1), -np.inf)
    logs[..., 0] = 0
    means = np.zeros((*logs.shape, dz.shape[-1]))
    for i in range(z.shape[1] - 1):
        without, taken = logs[:, i, 1:], logs[:, i, :-1] + z[:, i, None]
        logs[:, i + 1, 1:] = total = np.logaddexp(without, taken)
        left, took = (np.nan_to_num(np.exp(each - total))[..., None] for each in (without, taken))
        means[:, i + 1, 1:] = left * means[:, i, 1:] + took * (means[:, i, :-1] + dz[:, i, None])
    return logs, means


def _limits(limits: ScoreLimits, X: Matrix, sets: Matched) -> tuple[Floats, Mask]:
    """Under separation: 1 for a sure case and −1 for a sure control, and the undetermined rows.

    A row is a sure control if m others lead it by infinite margins, and a sure case if it so leads
    all but m − 1 others. The rest share the remaining cases, if their margins are all finite.
    """
    keys = np.column_stack([sets.sets, dense(X[:, limits.diverging])])
    _, first, kind, counts = np.unique(keys, True, True, True, axis=0)  # rows of a kind tend alike
    a, b = _pairs_within(sets.sets[first], X.shape[1])
    leads = limits.of(X[first[a]] - X[first[b]])

    def rows_with(is_so: Mask) -> Floats:
        return floats(np.bincount(a, counts[b] * is_so, len(first)))

    cases = sets.cases[first]
    ends = 1.0 * (rows_with(leads != np.inf) <= cases) - (rows_with(leads == -np.inf) >= cases)
    is_open = (leads != 0) & (ends[a] == 0) & (ends[b] == 0)
    undetermined = (ends == 0) & np.isin(sets.sets[first], sets.sets[first[a[is_open]]])
    return ends[kind], undetermined[kind]


def _pairs_within(sets: Indices, columns: int) -> tuple[Indices, Indices]:
    """Each ordered pair of positions that have the same of these ascending numbers."""
    starts, sizes = np.searchsorted(sets, sets), np.bincount(sets)[sets]
    if sizes.sum() * columns > MOST_PAIRED_ENTRIES:
        raise InputError(
            "The data are separated, so a prediction compares each row with each other row of its "
            f"set. That is {sizes.sum():,} pairs, and pairs times columns may be at most "
            f"{MOST_PAIRED_ENTRIES:,}. Predict for fewer or smaller sets at a time."
        )
    a = np.repeat(np.arange(len(sets)), sizes)
    return a, starts[a] + np.arange(len(a)) - (sizes.cumsum() - sizes)[a]
