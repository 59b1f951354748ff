"""One pass over the rows: the scores and the gradient, formed while each block is in cache."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats, Matrix
from reflr.solver.compensated import accurate_sum, split_sum
from reflr.solver.design import Design


@dataclass(frozen=True)
class Point:
    """Parameters in the design's coordinates, with the scores and the gradient there."""

    theta: Floats
    z: Floats
    gradient: Floats
    rough: bool = False


def rough_pass(design: Design, theta: Floats) -> Point:
    """The gradient from long plain sums, which is good enough until the last few steps."""
    link, table = design.link, design.link.table(theta)
    z, total = np.empty(link.shape), np.zeros_like(table)
    for block in design.blocks:
        columns = design.columns(block)
        z[..., block] = _scores(design, columns, table, block)
        total += design.sums(link.residuals(z[..., block], block), columns)
    return Point(theta, z, link.vector(total) + design.penalty_gradient(theta), rough=True)


def plain_pass(design: Design, theta: Floats) -> Point:
    """The gradient in float64. Its error is about an ulp of the sum of its terms' sizes."""
    link, table = design.link, design.link.table(theta)
    z = np.empty(link.shape)
    by_column: list[Floats] = []
    by_ones: list[Floats] = []
    for block in design.blocks:
        columns = design.columns(block)
        z[..., block] = _scores(design, columns, table, block)
        r = link.residuals(z[..., block], block)
        by_column += design.chunked_sums(r, columns)
        # Uncentred columns magnify the error of the intercept's entry most, so it gets none.
        by_ones += split_sum(r, axis=r.ndim - 1)
        by_ones += [small.sum(axis=-1) for small in link.corrections(r, block)]
    return _point(design, theta, z, by_column, by_ones)


def compensated_pass(design: Design, theta: Floats) -> Point:
    """The gradient with no cancellation error in either product. It costs about 15 plain passes."""
    data, link, table = design.data, design.link, design.link.table(theta)
    z = np.empty(link.shape)
    by_column: list[Floats] = []
    by_ones: list[Floats] = []

    def stacked(parts_by_score: list[object]) -> Floats:
        parts = np.array(parts_by_score).swapaxes(0, 1)
        return parts.reshape(2, *table.shape[:-1], parts.shape[-1])

    for block in design.compensated_blocks:
        columns, rows = design.columns(block), np.atleast_2d(table)
        terms = [*stacked([design.exact_times(columns, row[: data.columns]) for row in rows])]
        terms += [np.broadcast_to(table[..., -1:], terms[0].shape)] * data.intercept
        terms += [] if data.offset is None else [data.offset[block]]
        exact, remainder = split_sum(np.array(terms))
        z[..., block] = link.anchored(link.anchored(exact) + remainder)
        r = link.residuals(z[..., block], block)
        by_column += [*stacked([design.exact_sums(each, columns) for each in np.atleast_2d(r)])]
        by_ones += split_sum(r, axis=r.ndim - 1)
        for small in link.corrections(r, block):
            by_column, by_ones = [*by_column, small @ columns], [*by_ones, small.sum(axis=-1)]
        by_column = list(split_sum(np.array(by_column)))
    return _point(design, theta, z, by_column, by_ones)


def change_in_scores(design: Design, step: Floats) -> Floats:
    """What a step adds to each score."""
    table = design.link.table(step)
    return np.hstack([design.times(design.columns(block), table) for block in design.blocks])


def summed(design: Design, r: Floats, of: Callable[[Matrix], Matrix] = lambda a: a) -> Floats:
    """Σ r a, or the sum of r times a function ``of`` a, for each parameter. The sums are plain."""
    tables = (design.sums(r[..., block], of(design.columns(block))) for block in design.blocks)
    return design.link.vector(sum(tables, np.zeros(())))


def _scores(design: Design, columns: Matrix, table: Floats, block: slice) -> Floats:
    z = design.times(columns, table)
    if design.data.offset is not None:
        z += design.data.offset[block]
    return design.link.anchored(z)


def _point(
    design: Design, theta: Floats, z: Floats, by_column: list[Floats], by_ones: list[Floats]
) -> Point:
    def total(parts: list[Floats]) -> Floats:
        return parts[0] + parts[1] if len(parts) == 2 else accurate_sum(np.array(parts))

    table = np.empty((*z.shape[:-1], design.data.width))
    table[..., : design.data.columns] = total(by_column)
    if design.data.intercept:
        table[..., -1] = total(by_ones)
    return Point(theta, z, design.link.vector(table) + design.penalty_gradient(theta))
