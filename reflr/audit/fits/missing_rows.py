"""Which rows a fit may lack. At the optimum of the rest, the whole gradient is theirs.

They are one row, or a run of up to half of the rows at either end. Gradients are compared along one
direction, which is enough to find rows that match exactly.
"""

from functools import partial

import numpy as np

from reflr.audit.fits.intended import Intended
from reflr.audit.fits.measures import penalty_of, residuals
from reflr.numerics.arrays import Floats, Indices, floats
from reflr.problem import Problem


def likeliest_missing_rows(intended: Intended, given: Floats) -> tuple[int, int]:
    """The first and the last of them. One pass sums each chunk, and a second searches it."""
    direction = intended.table(np.random.default_rng(0).standard_normal(len(given)) * given)
    slopes_of = partial(_slopes, given, direction)

    def summed(chunk: Problem) -> list[list[float]]:
        rows, slopes = slopes_of(chunk)
        return [[rows[0], rows[-1], len(rows), slopes.sum()]]

    firsts, lasts, counts, sums = floats(intended.data.reduce(summed)).T
    whole = sums.sum() + np.vdot(penalty_of(given, intended.problem)[1], direction)

    def best_in(chunk: Problem) -> tuple[float, int, int]:
        rows, slopes = slopes_of(chunk)
        before, after = lasts < rows[0], firsts > rows[-1]
        from_start = sums[before].sum() + slopes.cumsum()
        to_end = sums[after].sum() + slopes[::-1].cumsum()[::-1]
        place = counts[before].sum() + np.arange(len(rows))
        is_short = np.array([0 * place, place, counts.sum() - 1 - place]) < counts.sum() // 2
        gaps = np.where(is_short, np.abs(np.array([slopes, from_start, to_end]) - whole), np.inf)
        kind, k = divmod(int(gaps.argmin()), len(rows))
        first, last = [(rows[k], rows[k]), (firsts[0], rows[k]), (rows[k], lasts[-1])][kind]
        return gaps[kind, k], int(first), int(last)

    _, first, last = intended.data.reduce(best_in, min)
    return first, last


def _slopes(given: Floats, direction: Floats, chunk: Problem) -> tuple[Indices, Floats]:
    """The numbers of the rows that take part, and the slope of each one's loss."""
    data = chunk.observations
    slopes = (residuals(data, data.scores(given)) * data.rows.times(direction)).sum(axis=0)
    rows = np.flatnonzero(np.bincount(sources := data.sources()))
    return chunk.first_row + rows, floats(np.bincount(sources, slopes)[rows])
