"""The delta method: a function with gradient g has the variance gᵀVg."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reflr.data.rows import BLOCK_ENTRIES
from reflr.display import listing
from reflr.hessian import curvature
from reflr.inference.covariance.roots import Root
from reflr.inference.covariance.sandwich import MOST_LEFT_OUT, Covariance
from reflr.inference.covariance.t_distribution import critical_value, two_tails
from reflr.inference.delta_method.quantities import Quantities
from reflr.inference.separation.score_limits import ScoreLimits
from reflr.models.predictor import names_by_class
from reflr.numerics.arrays import (
    AnyArray,
    Floats,
    Indices,
    Mask,
    Matrix,
    floats,
    read_only,
    spans,
    with_ones,
)
from reflr.sigmoid import sigmoid

Gaps = Mapping[str, Mask]
"""Why some quantities lack a number: sentences with a place for their names, and which they are."""

UNDETERMINED = "The data are separated, and do not determine {}."
AT_INFINITY = "There is no Wald interval for {}: an infinite estimate decides the value."


@dataclass(frozen=True)
class Fitted:
    """A table's estimates and their uncertainty. Each class but the baseline has a *score*.

    An ordinal model has one score, and its thresholds follow its coefficients. It holds none of
    the problem's rows, so Dask can send it to the chunks.

    Attributes:
        intercept: Whether each score has one. Thresholds do not count.
        event: The classes whose probabilities are reported, in words.
        baseline: The position of the class whose score is 0. Of two classes, it is the negative.
        estimates: Finite ones. Under separation, only the combinations that the ``limits`` leave
            finite mean anything.
    """

    classes: AnyArray
    multinomial: bool
    ordinal: bool
    intercept: bool
    event: str
    baseline: int
    estimates: Floats
    covariance: Covariance
    level: float
    limits: ScoreLimits | None

    @property
    def table(self) -> Floats:
        """The estimates, with a row for each score."""
        return self.estimates.reshape(len(self.scored) if self.multinomial else 1, -1)

    @property
    def scored(self) -> Indices:
        """The positions of the classes that have a score."""
        return np.delete(np.arange(len(self.classes)), self.baseline)

    @property
    def has_each_class(self) -> bool:
        """Whether each class's probability is reported, and not just the positive one's."""
        return self.multinomial or self.ordinal

    @property
    def reported(self) -> list[int]:
        """Those of the classes whose probabilities are reported."""
        return list(range(len(self.classes))) if self.has_each_class else [1]

    @property
    def quantile(self) -> float:
        """How many standard errors an interval reaches to each side."""
        return critical_value(self.level, self.covariance.df)

    def by_class(self, names: Sequence[str]) -> list[str]:
        """These names for each reported class."""
        return names_by_class(self.classes.tolist(), names) if self.has_each_class else [*names]

    def scores(self, X: Matrix, offsets: Floats | float | None) -> Floats:
        """A column of them for each scored class."""
        z = floats(X @ self.table[:, : X.shape[1]].T)
        if self.intercept:
            z += self.table[:, -1]
        return z if offsets is None else z + np.reshape(offsets, (-1, 1))

    def with_baseline(self, z: Floats) -> Floats:
        """The scores, or changes in them, with a column for every class."""
        return np.insert(z, self.baseline, 0.0, axis=1)

    def score_roots(self, X: Matrix, root: Root) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, a root for each row's scores, from one for the estimates."""
        for span in spans(X.shape[0], 1 + 8 * BLOCK_ENTRIES // (1 + X.size // max(X.shape[0], 1))):
            for part, roots in root.of_scores(with_ones(X[span], self.intercept), len(self.table)):
                yield slice(span.start + part.start, span.start + part.stop), roots

    def standard_errors(
        self, errors_by: Callable[[Root], Floats], most_left_out: float = MOST_LEFT_OUT
    ) -> tuple[Floats, Gaps]:
        """Those that the function finds from a root, and which of them are no estimates."""
        errors, lacks = self.covariance.standard_errors(errors_by, most_left_out)
        design = self.covariance.design
        return errors, {
            f"There is no error for {{}}: {design.why_missing}.": lacks
        } if design else {}

    def note(self, intervals: str) -> str:
        """What kind of intervals and errors a result has."""
        df, errors = self.covariance.df, self.covariance.kind
        on = f" on {df:,.10g} degrees of freedom" if math.isfinite(df) else ""
        return f"{100 * self.level:.10g}% {intervals}{on}, from the table's {errors} errors."


def with_gaps(errors: Floats, names: Sequence[str], gaps: Gaps) -> tuple[Floats, list[str]]:
    """The errors with NaN in the gaps, and notes that name each under the first reason for it."""
    is_missing = np.zeros(len(errors), bool)
    notes = []
    for reason, applies in gaps.items():
        if named := [repr(names[j]) for j in np.flatnonzero(applies & ~is_missing).tolist()]:
            notes.append(reason.replace("{}", listing(named), 1))
        is_missing |= applies
    return np.where(is_missing, np.nan, errors), notes


@dataclass(frozen=True)
class Linearised:
    """Functions of the estimates, with a row of ``gradients`` each. Those in gaps get no error."""

    names: Sequence[str]
    estimates: Floats
    gradients: Floats
    gaps: Gaps
    notes: Sequence[str]


class Transform(NamedTuple):
    """The way back from the scale of Wald's interval, with its derivative."""

    inverse: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]
    intervals: str
    has_tests: bool = True


AS_IT_IS = Transform(np.positive, np.ones_like, "Wald intervals and tests")
LOG = Transform(np.exp, np.exp, "Wald intervals and tests of the logarithm")
LOG_ODDS = Transform(sigmoid, curvature, "intervals by way of the log-odds", has_tests=False)


@np.errstate(all="ignore")
def with_wald_intervals(
    fitted: Fitted,
    title: str,
    found: Linearised,
    most_left_out: float = MOST_LEFT_OUT,
    back: Transform = AS_IT_IS,
) -> Quantities:
    estimates, gradients = found.estimates, found.gradients
    errors, more = fitted.standard_errors(lambda root: root.errors(gradients), most_left_out)
    errors, reasons = with_gaps(errors, found.names, {**found.gaps, **more})
    return quantities(fitted, title, found.names, estimates, errors, back, [*found.notes, *reasons])


def quantities(
    fitted: Fitted,
    title: str,
    names: Sequence[str],
    estimates: Floats,
    errors: Floats,
    back: Transform,
    notes: Sequence[str],
) -> Quantities:
    """From estimates and errors on the scale of the intervals."""
    p_values = None
    if back.has_tests:
        ratios = np.divide(estimates, errors, out=0 * errors, where=estimates != 0)
        p_values = read_only(two_tails(ratios, fitted.covariance.df))
    return Quantities(
        names=tuple(names),
        estimates=read_only(back.inverse(estimates)),
        standard_errors=read_only(back.derivative(estimates) * errors),
        lower=read_only(back.inverse(estimates - fitted.quantile * errors)),
        upper=read_only(back.inverse(estimates + fitted.quantile * errors)),
        p_values=p_values,
        level=fitted.level,
        _title=title,
        _notes=(fitted.note(back.intervals), *notes),
    )
