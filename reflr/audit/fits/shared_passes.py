"""Derivatives and rises of the loss at many parameters, for problems that mostly share their rows.

One product of matrices then gives all their scores, for little more than the cost of one.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reflr.data.observations import Observations
from reflr.data.rows import BLOCK_ENTRIES, Block
from reflr.fitting.start import FEWEST_SAMPLED, ROWS_A_PARAMETER
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.numerics.arrays import Floats, evenly_spaced, floats


@dataclass(frozen=True)
class Request:
    """A chunk, parameters for it, and any steps from those."""

    data: Observations
    given: Floats
    steps: tuple[Floats, ...] = ()

    @cached_property
    def key(self) -> tuple[int, bytes]:
        """Requests with the same key need the same scores."""
        return id(self.data), self.given.tobytes()

    @cached_property
    def weights(self) -> Floats:
        return self.data.weights()


Scored = tuple[Request, Floats, Floats]  # with a block's scores, and each step's change to them
Measure = Callable[[slice, Block, list[Scored]], Floats]


def rises_at(requests: Sequence[Request]) -> list[Floats]:
    """The total weight and then, after each step, the loss's rise above its tangent."""

    def rises(span: slice, _: Block, scored: list[Scored]) -> Floats:
        found = []
        for each, z, changes in scored:
            rise = each.data.family.divergence(z, each.data.y[span])
            found += [each.weights[span] @ rise(change) for change in changes]
        return floats(found)

    weights: dict[object, float] = {}
    of_step: dict[object, float] = {}
    for group in _by_rows(requests):
        weights |= {each.key: each.weights.sum() for each in group}
        steps = [(each.key, id(step)) for each in group for step in each.steps]
        of_step |= dict(zip(steps, _in_one_pass(rises, group), strict=True))
    return [floats([weights[x.key], *(of_step[x.key, id(s)] for s in x.steps)]) for x in requests]


def derivatives_at(requests: Sequence[Request], is_sampled: bool) -> list[Floats]:
    """Each gradient and, in the rows below, its Hessian if that is small.

    A Hessian only weighs the entries of the gradient, so one from a sample of the rows may do.
    """

    def gradients(span: slice, block: Block, scored: list[Scored]) -> Floats:
        r = [x.weights[span] * x.data.family.residuals(z, x.data.y[span]) for x, z, _ in scored]
        return block.sums(np.vstack(r)).reshape(len(r), -1)

    found = {
        each.key: np.vstack([g, *_hessian(each.data, each.given, is_sampled)])
        for group in _by_rows(requests)
        for each, g in zip(group, _in_one_pass(gradients, group), strict=True)
    }
    return [found[each.key] for each in requests]


def _by_rows(requests: Sequence[Request]) -> list[list[Request]]:
    """Groups that share their rows. Requests with one key become one, with all their steps."""
    groups: dict[int, dict[object, Request]] = defaultdict(dict)
    for each in requests:
        group = groups[id(each.data.rows)]
        earlier = group[each.key].steps if each.key in group else ()
        group[each.key] = replace(each, steps=earlier + each.steps)
    return [[*group.values()] for group in groups.values()]


def _in_one_pass(measure: Measure, group: Sequence[Request]) -> Floats:
    rows, scores = group[0].data.rows, group[0].data.predictor.scores
    tables = np.reshape([x for each in group for x in (each.given, *each.steps)], (-1, rows.width))
    ends = np.cumsum([1 + len(each.steps) for each in group])

    def of_block(span: slice, block: Block) -> Floats:
        scored, products = [], block.times(tables).reshape(ends[-1], scores, -1)
        for each, own in zip(group, np.split(products, ends[:-1]), strict=True):
            data = each.data
            z = own[0] if data.offset is None else own[0] + data.offset[span]
            scored.append((each, data.family.normalised(z, data.y[span]), own[1:]))
        return measure(span, block, scored)

    return rows.total(of_block, scores)


def _hessian(whole: Observations, parameters: Floats, is_sampled: bool) -> list[Floats]:
    size = len(parameters)
    if size > MOST_CERTIFIED_PARAMETERS:
        return []
    enough = max(ROWS_A_PARAMETER * size, FEWEST_SAMPLED)
    is_sampled &= enough < len(whole)
    data = whole.units_of(evenly_spaced(len(whole), enough)) if is_sampled else whole
    z, weights = data.scores(parameters), data.weights() * (len(whole) / len(data))
    hessian, free = np.zeros((size, size)), np.ones((len(z), data.width), bool)
    count = max(BLOCK_ENTRIES // size, size)
    for span, block in data.rows.centred(np.zeros(data.width), np.float64, count):
        W = data.family.curvature(z[:, span], data.y[span], weights[span], np.zeros(()))
        hessian += W.gram(block, free)
    return [hessian]
