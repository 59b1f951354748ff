"""The likelihood-ratio test between a problem and a larger one that holds it.

Under Firth's penalty, :func:`reflr.inference.firth.restricted.penalised_deviances` fits both.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from reflr.display import Table, listing
from reflr.display.progress import shows_progress
from reflr.errors import InputError
from reflr.inference.counts import Counts, require_valid_errors, tallied
from reflr.inference.covariance.design import drawn_by
from reflr.inference.firth.penalised_likelihood import require_two_classes
from reflr.inference.firth.restricted import penalised_deviances
from reflr.inference.likelihood.coordinates import coordinates_at_zero, least_squares
from reflr.inference.likelihood.deviance import deviance_of
from reflr.inference.separation.extended_mle import extended_mle
from reflr.inference.summary.coefficients import Coefficients
from reflr.inference.summary.printing import p_value_text
from reflr.inputs.numbers import flag
from reflr.numerics.arrays import EPSILON, Floats
from reflr.problem import Problem, require_problem

LEFT_OVER = 1e-8  # of a column's spread: far above rounding, and far below any real difference
BLUR = 16  # units of a column's resolution: what a few steps of preprocessing may add up to


@dataclass(frozen=True, repr=False, eq=False)
class RatioTest(Counts):
    """Whether the larger of two nested problems fits better than chance would make it.

    Attributes
    ----------
    statistic : float
        The smaller problem's deviance, less the larger's.
    df : int
        How many more parameters the larger has.
    p_value, log_p_value : float
        The upper tail of the chi-square distribution, and its natural logarithm, which never
        underflows.
    deviances : tuple of float
        That of the smaller problem, then that of the larger. With ``firth``, the first also holds
        what the smaller problem loses in the larger one's penalty.
    firth : bool
        Whether the likelihood has Firth's penalty.
    rows : int
        The rows that take part, which are all but those with no weight or no trials.
    observations : float
        Their total count. A row counts for its ``frequency_weight`` times its trials.
    events : float or None
        The observations of the positive class, or ``None`` for a multinomial problem.
    class_counts : dict
        The observations of each label or, with ``trials``, of ``"failure"`` and ``"success"``.

    Examples
    --------
    >>> import reflr
    >>> X = [[1, 0], [2, 1], [3, 0], [4, 1], [5, 1], [6, 0]]
    >>> y = [0, 1, 1, 0, 1, 0]
    >>> smaller = reflr.Problem([row[0] for row in X], y)
    >>> reflr.likelihood_ratio_test(smaller, reflr.Problem(X, y)).df
    1
    """

    statistic: float
    df: int
    log_p_value: float
    deviances: tuple[float, float]
    firth: bool

    @property
    def p_value(self) -> float:
        """The upper tail of the chi-square distribution."""
        return math.exp(self.log_p_value)

    def _table(self) -> Table:
        rows = [
            ["deviances", "{:.6g} and {:.6g}".format(*self.deviances)],
            ["statistic", f"{self.statistic:.6g}"],
            ["degrees of freedom", f"{self.df:,}"],
        ]
        header = ["p", p_value_text(self.log_p_value)]
        title = "Likelihood-ratio test" + " under the larger one's Firth penalty" * self.firth
        return Table(title, header, rows, [self._counts()])


@shows_progress
def likelihood_ratio_test(
    smaller: Problem | Coefficients,
    larger: Problem | Coefficients,
    *,
    firth: bool | None = None,
    errors: Literal["model"] | None = None,
    progress: bool | None = None,
) -> RatioTest:
    """Test ``smaller`` against ``larger``. Either may be separated, and neither penalised.

    Parameters
    ----------
    smaller : Problem or Inference
        Each of its columns, and any difference in the offsets, must be a combination of the larger
        one's columns. With only an intercept, it is ``Problem(np.ones(rows), y, intercept=False)``.
    larger : Problem or Inference
        On the same rows, labels and weights. A table stands for its problem.
    firth : bool, optional
        Whether to fit both under the larger one's Firth penalty. It is for two classes. By default
        that is done only for tables of Firth's estimates.
    errors : {None, "model"}, default None
        The test is valid only for independent observations. So clusters, strata and any weights but
        a ``frequency_weight`` of whole numbers are refused, unless this is ``"model"``.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    RatioTest
        The statistic and its p-value.

    Raises
    ------
    InputError
        If the problems are not nested, one has a penalty, or the rows are not independent.
    RankDeficientError
        If a problem's columns are linearly dependent.

    Examples
    --------
    >>> import reflr
    >>> X, y = [[1, 0], [2, 1], [3, 0], [4, 1], [5, 1], [6, 0]], [0, 1, 1, 0, 1, 0]
    >>> smaller = reflr.Problem([row[0] for row in X], y)
    >>> test = reflr.likelihood_ratio_test(smaller, reflr.Problem(X, y))
    >>> print(test.df, round(test.p_value, 3))
    1 0.39
    """
    from reflr.numerics.multiprecision import working_digits  # mpmath is slow to import

    tables = [each for each in (smaller, larger) if isinstance(each, Coefficients)]
    smaller, larger = (x._problem if isinstance(x, Coefficients) else x for x in (smaller, larger))
    if firth is None and len(kinds := {table.firth for table in tables}) > 1:
        raise InputError("Only one table has Firth's estimates. Say which test, with firth=.")
    firth = any(kinds) if firth is None else firth
    if errors is None and any(table.errors == "robust" for table in tables):
        raise InputError(
            "A likelihood-ratio test trusts the likelihood, and robust errors do not. "
            "larger.test(terms) gives Wald's test with those errors."
        )
    if errors is None and {table.errors for table in tables} == {"model"}:
        errors = "model"
    for problem in (smaller, larger):
        require_problem(problem, "likelihood_ratio_test")
        require_valid_errors(problem, errors, "model")
        if errors is None and (drawn := drawn_by(problem)):
            raise InputError(
                f"A likelihood-ratio test is not valid with {listing(drawn)}: it takes the rows "
                "for independent observations. infer(larger).test(terms) gives a Wald test that "
                "allows for how they were drawn."
            )
    if flag(firth, "firth"):
        require_two_classes(larger)
    _require_the_same_rows(smaller, larger)
    (few, _), (many, totals) = (tallied(problem, errors) for problem in (smaller, larger))
    smaller, larger = few.sample, many.sample
    _require_the_same_outcomes(smaller, larger)
    df = larger.observations.predictor.parameters - smaller.observations.predictor.parameters
    if df <= 0:
        raise InputError("The second problem must be the larger: it must have more parameters.")
    optima = extended_mle(few), extended_mle(many)
    with np.errstate(all="ignore"):
        _require_nested(smaller, larger)
        if firth:
            before, after = penalised_deviances(smaller, larger)
        else:
            before, after = (deviance_of(optimum.objective) for optimum in optima)
    statistic = max(before - after, 0.0)
    with working_digits(15) as mp:  # SciPy's logarithm underflows
        tail = mp.gammainc(df / 2, statistic / 2, regularized=True)
        log_tail = mp.log(tail)
    return RatioTest(
        rows=totals.rows,
        class_counts=totals.class_counts(larger),
        events=totals.events(larger),
        statistic=statistic,
        df=df,
        log_p_value=float(log_tail),
        deviances=(before, after),
        firth=bool(firth),
    )


def _require_the_same_rows(smaller: Problem, larger: Problem) -> None:
    """Two formulas on one frame may have dropped different rows, even equally many."""
    few, many = smaller.source, larger.source
    if not few or not many or len(few.rows) + few.dropped != len(many.rows) + many.dropped:
        return
    for name, lacking, other in (("larger", many, few), ("smaller", few, many)):
        if len(rows := np.setdiff1d(other.rows, lacking.rows)):
            causes = [each for each in lacking.missing if each not in other.missing]
            variables = " or ".join(map(repr, causes or lacking.missing))
            raise InputError(
                f"The problems must have the same rows, but only the {name} one dropped row "
                f"{rows[0]}, where {variables} is missing. Drop the incomplete rows from the "
                "frame, and make both problems from what is left."
            )


def _require_the_same_outcomes(smaller: Problem, larger: Problem) -> None:
    kinds = [each.observations.family.name for each in (smaller, larger)]
    if kinds[0] != kinds[1] or len(smaller.y) != len(larger.y):
        kind = kinds[kinds[0] == "binomial"]
        raise InputError(f"The problems must have the same rows, and both be {kind} or neither.")
    for name in ("y", "sample_weight", "trials", "matched"):
        ours = getattr(smaller, name)
        theirs = getattr(larger, name)
        differs = np.not_equal(1 if ours is None else ours, 1 if theirs is None else theirs)
        if differs.any():
            what = "weights" if name == "sample_weight" else name
            raise InputError(
                f"The problems must have the same {what}, but row {differs.argmax()} differs."
            )


def _require_nested(smaller: Problem, larger: Problem) -> None:
    """Each of the smaller problem's terms is fitted by least squares, and must leave nothing."""
    few, many = smaller.observations, larger.observations
    rows = np.arange(len(few))
    plain = many.as_binary(many.rows.contrasts(rows))
    objective = coordinates_at_zero(larger, plain).objective

    def require_spanned(v: Floats, resolution: float, what: str) -> None:
        v = (v - few.rows.references(v)) / (np.abs(v).max() or 1.0)
        left = v - objective.sample.times(least_squares(objective, v[None]))[0]
        # Rounding blurs a column by a share of its size, and the others' by one of its spread.
        allowed = BLUR * resolution + max(LEFT_OVER, BLUR * plain.resolution.max()) * v.std()
        if not np.sqrt(np.mean(left**2)) <= allowed:
            raise InputError(
                f"The problems are not nested: {what} is outside the larger one's span."
            )

    for j, column in enumerate(few.rows.each_column(np.arange(few.columns))):
        require_spanned(column, few.resolution[j], f"the smaller one's {smaller.term_names[j]!r}")
    if few.intercept and not many.intercept:
        require_spanned(np.ones(len(few)), LEFT_OVER / BLUR, "the smaller one's intercept")
    offsets = [0.0 * rows if each.offset is None else each.offset for each in (few, many)]
    require_spanned(offsets[0] - offsets[1], EPSILON, "the difference in their offsets")
