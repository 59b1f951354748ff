"""All that the search needs to know of the row loss, for one score a row and for one a class.

Rows run along the last axis of every array here. A *table* has a row for each score and an entry
for each column and the intercept. A *pair* is an observation with one of the classes that it is
not, so a binary observation is one pair. Its margin is by how much the true class leads.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from reflr.arrays import Floats, Indices, floats
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.multinomial import less_the_label, times_curvature
from reflr.observations import Observations
from reflr.softmax import shares
from reflr.solver.compensated import accurate_sum

ALL = slice(None)


class BinaryLink:
    """One score a row. Tables and scores are plain vectors."""

    swing = 1.0  # how far a margin can move while no score moves by more than 1
    centring = np.ones((1, 1))  # turns one column's parameters into its outputs

    def __init__(self, data: Observations, weight: Floats) -> None:
        self.data, self.weight = data, weight
        self.shape: tuple[int, ...] = (len(data),)

    @cached_property
    def sign(self) -> Floats:
        return 2 * self.data.y - 1

    def table(self, theta: Floats) -> Floats:
        return theta

    def vector(self, table: Floats) -> Floats:
        return table

    def centred(self, table: Floats) -> Floats:
        return table

    def anchored(self, z: Floats) -> Floats:
        """The scores in the form that the methods below take."""
        return z

    def base_rate(self) -> Floats:
        """The intercept that is best if all else is 0."""
        positive = np.einsum("i,i", self.weight, self.data.y)
        return floats(np.log(positive / (self.weight.sum() - positive)))

    def residuals(self, z: Floats, block: slice = ALL) -> Floats:
        return self.weight[block] * signed_residual(z, self.sign[block])

    def corrections(self, r: Floats, block: slice) -> list[Floats]:
        """Tiny terms that belong with these residuals."""
        return []

    def curvatures(self, z: Floats, block: slice = ALL) -> Floats:
        """The weighted second derivative in each score."""
        return self.weight[block] * curvature(z)

    def curvature_product(self, z: Floats) -> Callable[[Floats, slice], Floats]:
        """The function from a small change in a block's scores to the change in its residuals."""
        c = self.curvatures(z)
        return lambda change, block: c[block] * change

    def roots(self, z: Floats, c: Floats, block: slice, damping: float) -> Floats:
        """What multiplies each row before :meth:`hessian` gets the products of the columns."""
        return np.sqrt(c + damping / (1 + np.abs(z)) ** 2 if damping else c)[None]

    def hessian(self, products: Floats) -> Floats:
        return products

    def square_root(self, rows: Floats, roots: Floats) -> Floats:
        """A matrix B for which BᵀB is these rows' Hessian."""
        return rows * roots.T

    def margins(self, z: Floats, block: slice = ALL) -> Floats:
        return self.sign[block] * z

    def from_margins(self, margins: Floats) -> Floats:
        """The scores that have these margins, given as one vector."""
        return self.sign * margins

    def of_pairs(self, r: Floats) -> Floats:
        """Of residuals or curvatures, the size that belongs to each pair."""
        return np.abs(r)

    def along_pairs(self, products: Sequence[Floats], block: slice) -> Floats:
        """From each score's products with some vectors, each pair's, up to their sign."""
        return products[0]


class MultinomialLink(BinaryLink):
    """One score a class. They are held less the row's largest, so no exponential overflows."""

    swing = 2.0

    def __init__(self, data: Observations, weight: Floats) -> None:
        super().__init__(data, weight)
        self.shape = (data.classes, len(data))
        self.labels = data.y.astype(np.intp)
        self.own = self.labels == np.arange(data.classes)[:, None]
        self.free = data.free_classes()
        self.centring = np.eye(data.classes)[:, self.free] - 1 / data.classes

    @cached_property
    def rivals(self) -> Indices:
        return self.data.rivals()

    def table(self, theta: Floats) -> Floats:
        table = np.zeros((self.data.classes, self.data.width))
        table[self.free] = theta.reshape(len(self.free), -1)
        return table

    def vector(self, table: Floats) -> Floats:
        return table[self.free].ravel()

    def centred(self, table: Floats) -> Floats:
        return floats(table - table.mean(axis=0))

    def anchored(self, z: Floats) -> Floats:
        return floats(z - z.max(axis=0))

    def base_rate(self) -> Floats:
        totals = np.bincount(self.labels, self.weight, self.data.classes)
        return floats(np.log(totals / totals[self.data.baseline]))

    def residuals(self, z: Floats, block: slice = ALL) -> Floats:
        return less_the_label(self._weighted(z, block).T, self.own[:, block].T).T

    def corrections(self, r: Floats, block: slice) -> list[Floats]:
        # A row's residuals must sum to 0 exactly: a nearly separated class magnifies any excess.
        return [self.own[:, block] * -accurate_sum(r)]

    def curvatures(self, z: Floats, block: slice = ALL) -> Floats:
        e = np.exp(z)
        top = z == z.max(axis=0)
        below = (e * ~top).sum(axis=0) + (top.sum(axis=0) - 1) * e.max(axis=0)
        total = e.sum(axis=0)
        return floats(self.weight[block] / total**2 * e * np.where(top, below, total - e))

    def curvature_product(self, z: Floats) -> Callable[[Floats, slice], Floats]:
        p = shares(np.exp(z).T)
        return lambda change, block: self.weight[block] * times_curvature(p[block], change.T).T

    def roots(self, z: Floats, c: Floats, block: slice, damping: float) -> Floats:
        u = self._weighted(z, block) + (damping / (1 + np.abs(z)) ** 2 if damping else 0)
        return floats(u / np.sqrt(np.maximum(u.sum(axis=0), 5e-324)))

    def hessian(self, products: Floats) -> Floats:
        """Block (k, l) is minus their products, and block (k, k) the sum of those beside it."""
        classes, width, columns = self.data.classes, self.data.width, self.data.columns
        order = np.arange(classes * columns).reshape(classes, columns)
        if self.data.intercept:
            order = np.c_[order, classes * columns + np.arange(classes)]
        whole = np.tril(products) + np.tril(products, -1).T
        blocks = -whole[np.ix_(order.ravel(), order.ravel())].reshape(classes, width, classes, -1)
        each = np.arange(classes)
        blocks[each, :, each] = 0
        blocks[each, :, each] = -blocks.sum(axis=2)
        return floats(blocks[self.free][:, :, self.free].reshape(self.data.parameters, -1))

    def square_root(self, rows: Floats, roots: Floats) -> Floats:
        # W = Σ pₖ (eₖ − p)(eₖ − p)ᵀ
        p, each = shares(roots.T), np.eye(self.data.classes, dtype=bool)
        gaps = less_the_label(p[:, None, :], each)[..., self.free]
        scaled = gaps * np.sqrt(roots * roots.sum(axis=0)).T[..., None]
        return floats(scaled[..., None] * rows[:, None, None, :]).reshape(-1, self.data.parameters)

    def margins(self, z: Floats, block: slice = ALL) -> Floats:
        rows = np.arange(z.shape[1])
        return floats(z[self.labels[block], rows] - z[self.rivals[:, block], rows])

    def from_margins(self, margins: Floats) -> Floats:
        z = np.zeros(self.shape)
        np.put_along_axis(z, self.rivals, -margins.reshape(self.rivals.shape), axis=0)
        return self.anchored(z)

    def of_pairs(self, r: Floats) -> Floats:
        return np.abs(r[self.rivals, np.arange(r.shape[1])])

    def along_pairs(self, products: Sequence[Floats], block: slice) -> Floats:
        return self.margins(np.array(products), block)

    def _weighted(self, z: Floats, block: slice) -> Floats:
        return floats(shares(np.exp(z).T).T * self.weight[block])


Link = BinaryLink


def link_for(data: Observations, weight: Floats) -> Link:
    return (MultinomialLink if data.classes else BinaryLink)(data, weight)
