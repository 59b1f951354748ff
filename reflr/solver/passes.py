"""One pass over the rows: the scores and the gradient, formed while each block is in cache."""

from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats, spans
from reflr.gradient import signed_residual
from reflr.penalty import ridge_gradient
from reflr.solver.compensated import accurate_sum, split_dot, split_sum
from reflr.solver.design import CHUNK_ROWS, Design

COMPENSATED_ENTRIES = 2**14  # its many temporaries must all stay in cache


@dataclass(frozen=True)
class Point:
    """Parameters in the design's coordinates, with the scores and the gradient there."""

    theta: Floats
    z: Floats
    gradient: Floats


def plain_pass(design: Design, theta: Floats) -> Point:
    """The gradient in float64. Its error is about an ulp of the sum of its terms' sizes."""
    data = design.data
    z = np.empty(len(data))
    by_column: list[Floats] = []
    by_ones: list[Floats] = []
    for block in design.blocks:
        columns = design.columns(block)
        z[block] = design.times(columns, theta)
        if data.offset is not None:
            z[block] += data.offset[block]
        r = design.weight[block] * signed_residual(z[block], design.sign[block])
        by_column += split_sum(_chunk_sums(r, columns))
        # Uncentred columns magnify the error of the intercept's entry most, so it gets none.
        by_ones += split_sum(r)
    return _point(design, theta, z, by_column, by_ones)


def compensated_pass(design: Design, theta: Floats) -> Point:
    """The gradient with no cancellation error in either product. It costs about 15 plain passes."""
    data = design.data
    z = np.empty(len(data))
    by_column: list[Floats] = []
    by_ones: list[Floats] = []
    for block in spans(len(data), max(COMPENSATED_ENTRIES // data.parameters, 8)):
        columns = design.columns(block)
        terms = list(split_dot(columns, theta[: data.columns], axis=1))
        terms += [np.full(len(columns), theta[-1])] * data.intercept
        terms += [] if data.offset is None else [data.offset[block]]
        z[block] = accurate_sum(np.array(terms))
        r = design.weight[block] * signed_residual(z[block], design.sign[block])
        by_column += split_dot(columns, r[:, None], axis=0)
        by_column = list(split_sum(np.array(by_column)))
        by_ones += split_sum(r)
    return _point(design, theta, z, by_column, by_ones)


def change_in_scores(design: Design, step: Floats) -> Floats:
    """What a step adds to each score."""
    return np.concatenate([design.times(design.columns(block), step) for block in design.blocks])


def _chunk_sums(r: Floats, columns: Floats) -> Floats:
    """``r @ columns`` in many short pieces: one long sum loses digits on sorted rows."""
    chunks = len(r) // CHUNK_ROWS
    end = chunks * CHUNK_ROWS
    sums = np.empty((chunks + 1, 1, columns.shape[1]))
    stacked = columns[:end].reshape(chunks, CHUNK_ROWS, columns.shape[1])
    np.matmul(r[:end].reshape(chunks, 1, CHUNK_ROWS), stacked, out=sums[:-1])
    sums[-1] = r[end:] @ columns[end:]
    return sums[:, 0]


def _point(
    design: Design, theta: Floats, z: Floats, by_column: list[Floats], by_ones: list[Floats]
) -> Point:
    def total(parts: list[Floats]) -> Floats:
        return parts[0] + parts[1] if len(parts) == 2 else accurate_sum(np.array(parts))

    gradient = ridge_gradient(theta, design.ridge)
    gradient[: design.data.columns] += total(by_column)
    if design.data.intercept:
        gradient[-1] = total(by_ones)
    return Point(theta, z, gradient)
