r"""A problem with many scores as a binary one that is separated by the same directions.

A direction lowers the loss for ever if it lets no row's own class :math:`y` fall behind any rival
:math:`k`, and puts some ahead. Each such margin is linear in the parameters: it is their product
with the *pair* :math:`(e_y - e_k) \otimes x`. So the question is the binary one, for pairs that all
count as positive. There are too many pairs to build them all, so they are numbered: by rival,
and then by observation.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from scipy import sparse

from reflr.data.observations import Observations
from reflr.data.rounding import SLACK_ULPS
from reflr.data.sparse import rows_of
from reflr.fitting.existence.witnesses import margin_signs
from reflr.models import Binomial, Penalty
from reflr.numerics.arrays import EPSILON, AnyArray, Floats, Indices, Mask, spans, with_ones
from reflr.numerics.rationals import rounded

BUILT_PAIRS = 2**15  # at a time, for exact margins: some tens of megabytes


def pairs_of(data: Observations, which: Indices | None = None) -> Observations:
    """All the pairs as rows, or those with these numbers. With one score, rows are pairs."""
    if data.predictor.scores == 1:
        return data if which is None else data.take(which)
    own, rival = (each if which is None else each[which] for each in classes_of_pairs(data))
    sources = (np.arange(len(own)) if which is None else which) % len(data)
    distinct, repeats = np.unique(sources, return_inverse=True)
    rows = sparse.csr_array(with_ones(data.rows.take(distinct).matrix(), data.intercept))[repeats]
    blocks = []
    for k, is_free in enumerate(data.predictor.free):
        signs = sparse.csr_array(sparse.diags_array(1.0 * (own == k) - (rival == k)))
        blocks.append((signs @ rows)[:, is_free])

    def by_parameter(by_column: Floats) -> Floats:
        return np.append(by_column * np.ones(data.columns), 0.0)[data.predictor.free.nonzero()[1]]

    pairs = rows_of(sparse.csr_array(sparse.hstack(blocks, format="csr")), intercept=False)
    resolution = by_parameter(data.resolution)
    penalty, slack = Penalty.on_columns(pairs.columns, False), by_parameter(data.least_slack)
    return Observations(pairs, np.ones(len(pairs)), Binomial(), penalty, resolution, slack)


def classes_of_pairs(data: Observations) -> tuple[Indices, Indices]:
    """Each pair's own class, and its rival."""
    positions = np.broadcast_to(
        np.arange(data.predictor.scores)[:, None], (data.predictor.scores, len(data))
    )
    rivals = data.family.of_rivals(positions, data.y)
    return np.tile(data.y.astype(np.intp), len(rivals)), rivals.ravel()


def pair_signs(data: Observations, v: AnyArray, exact: bool, wanted: Mask | bool = True) -> Indices:
    """:func:`margin_signs` of the ``wanted`` pairs, else 0. Only unclear pairs are built."""
    if data.predictor.scores == 1:
        signs = np.zeros(len(data), np.intp)
        which = np.flatnonzero(np.broadcast_to(wanted, len(data)))
        signs[which] = margin_signs(data if wanted is True else data.take(which), v, exact)
        return signs
    signs, is_clear = _clear_signs(data, data.predictor.table(v), exact)
    unclear = np.flatnonzero(wanted & ~is_clear)
    for span in spans(len(unclear), BUILT_PAIRS):
        signs[unclear[span]] = margin_signs(pairs_of(data, unclear[span]), v, exact)
    return signs * wanted


@np.errstate(all="ignore")
def _clear_signs(data: Observations, table: AnyArray, exact: bool) -> tuple[Indices, Mask]:
    """The margins' signs in float64, and which of them neither rounding nor slack could change."""
    places = np.flatnonzero(table.astype(bool).any(axis=0))
    data = data.keep(places if len(places) else np.arange(data.width))
    table = table[:, places] if len(places) else table
    values = rounded(table / Fraction(abs(table).max() or 1))  # a direction may be of any length
    sizes = np.abs(values)
    floor = np.finfo(float).tiny
    # A sum of m products errs by under m ulps of their sizes, plus what underflows.
    errors = 2 * (data.width + 2) * EPSILON * sizes + floor * (values != 0)
    if not exact:
        errors[:, : data.columns] += 2 * SLACK_ULPS * data.resolution * sizes[:, : data.columns]
        floor += 2 * np.sum(data.least_slack * sizes[:, : data.columns])

    def times(entries: Callable[[Floats], Floats], factors: Floats) -> Floats:
        parts = data.rows.map(
            lambda _, block: block.mapped(entries).times(factors), data.predictor.scores
        )
        return data.family.margin_sizes(np.hstack(parts), data.y).ravel()

    margins = data.family.margins(data.rows.times(values), data.y).ravel()
    is_signed = np.isfinite(margins) & (np.abs(margins) > times(np.abs, errors) + floor)
    # A margin is 0 if its two classes have the same parameters, or if it has no terms.
    kinds: dict[tuple[object, ...], int] = {}
    kind = np.array([kinds.setdefault(tuple(row), len(kinds)) for row in table])
    own, rival = classes_of_pairs(data)
    is_zero = (kind[own] == kind[rival]) | (times(lambda X: 1.0 * (X != 0), np.sign(sizes)) == 0)
    return np.where(is_signed, np.sign(margins), 0).astype(np.intp), is_signed | is_zero
