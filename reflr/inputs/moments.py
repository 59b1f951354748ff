"""Each column's weighted mean and standard deviation, as sums that chunks of rows can add up."""

from dataclasses import dataclass

import numpy as np

from reflr.data.dense import dense_copies
from reflr.data.rows import BLOCK_ENTRIES, Rows
from reflr.data.sparse import rows_of
from reflr.inputs.reading import Checked
from reflr.numerics.arrays import Floats, floats

SAFE_EXPONENT = 100  # the squares of a column within 2**±100 need no change of units


@dataclass(frozen=True)
class Moments:
    """The weight and the rows in each class, and each column's weighted mean and deviation."""

    class_weights: Floats
    class_counts: Floats
    means: Floats
    deviations: Floats

    @property
    def weight(self) -> float:
        return float(self.class_weights.sum())

    def __add__(self, other: "Moments") -> "Moments":
        """The pooled variance of Chan, Golub and LeVeque, by roots so that no square overflows."""
        shares = floats([self.weight, other.weight]) / (self.weight + other.weight)
        a, b = np.sqrt(shares)
        gap = other.means - self.means
        return Moments(
            self.class_weights + other.class_weights,
            self.class_counts + other.class_counts,
            self.means + shares[1] * gap,
            np.hypot.reduce([a * self.deviations, b * other.deviations, a * b * gap]),
        )


@np.errstate(all="ignore")
def moments_of(chunk: Checked) -> Moments:
    """Those of the rows of one chunk, each by its weight times its trials."""
    weights = np.ones(len(chunk.y)) if chunk.sample_weight is None else chunk.sample_weight
    if chunk.trials is None:
        y, used = chunk.y, np.flatnonzero(weights)
        y, weights = y[used], weights[used]
    else:
        data = chunk.observations
        y, used, weights = data.y, data.sources(), data.weights()
    rows = rows_of(chunk.X, intercept=True)
    rows = rows if np.array_equal(used, np.arange(len(rows))) else rows.take(used)
    totals, counts = (
        np.bincount(y.astype(np.intp), x, len(chunk.classes)) for x in (weights, None)
    )
    return Moments(floats(totals), floats(counts), *_of_columns(rows, weights / weights.sum()))


def _of_columns(rows: Rows, shares: Floats) -> tuple[Floats, Floats]:
    """A constant column's mean is exact, so that its deviation is 0 and chunks agree on it."""
    columns, shift = np.arange(rows.columns), rows.survey().shift
    exponents = np.frexp(rows.largest()[columns])[1].clip(min=-1000) - 1
    units = np.ldexp(1.0, exponents * (np.abs(exponents) > SAFE_EXPONENT))
    rows = rows.keep(columns, intercept=False).rescaled(shift, 1 / units)  # no square overflows
    means, squares = rows.total(
        lambda span, block: floats(
            [np.add(*each.pairwise_sums(shares[None, span]))[0] for each in (block, block.squared)]
        )
    )
    variances = squares - means**2
    if len(far := np.flatnonzero(means**2 > variances)):  # there the difference has lost digits
        count = BLOCK_ENTRIES // len(far) + 1
        blocks = dense_copies(rows.keep(far, intercept=False), means[far], np.float64, count)
        parts = [block.squared.pairwise_sums(shares[None, span]) for span, block in blocks]
        variances[far] = np.sum(parts, axis=(0, 1, 2))
    return shift + units * means, units * np.sqrt(variances)
