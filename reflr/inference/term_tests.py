"""Type II tests: each term against the model of all the terms that do not contain it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc

from reflr.display import Table, counted
from reflr.display.progress import tracked
from reflr.errors import InputError
from reflr.inference.coordinates import coordinates_for
from reflr.inference.deviance import deviance
from reflr.inference.exports import Exportable, p_text
from reflr.inference.firth import maxima
from reflr.inference.limits import limit_of, scores_and_values
from reflr.inference.requests import chosen, require_finite
from reflr.inference.restricted import penalised_deviances
from reflr.inference.sandwich import LEAST_SHARE
from reflr.inference.submodels import Hypothesis, hypothesis_on, submodel, terms_of
from reflr.numerics.arrays import Floats, Indices, floats, read_only
from reflr.problem import Problem

if TYPE_CHECKING:
    from reflr.inference.analysis import Analysis


@dataclass(frozen=True, repr=False, eq=False)
class TermTests(Exportable):
    """A type II test of each term. Each array has an entry for each of ``names``.

    Attributes
    ----------
    names : tuple of str
        The terms of the formula or, without one, the columns.
    statistics : ndarray
        Chi-square statistics: likelihood ratios or, with sandwich errors, Wald's.
    df : ndarray of int
        How many parameters each test sets to 0, over all the classes.
    denominator_df : float
        The table's ``df``. If it is finite, ``statistics / df`` is referred to the F distribution,
        as by R's ``regTermTest``. If not, ``statistics`` is referred to the chi-square.
    p_values : ndarray
        The upper tail of that distribution.

    Examples
    --------
    >>> import reflr
    >>> tests = reflr.infer(reflr.Problem({"treated": [0, 1]}, [3, 9], trials=10)).term_tests()
    >>> print(tests.names, tests.statistics.round(3), tests.df)
    ('treated',) [8.202] [1]
    """

    names: tuple[str, ...]
    statistics: Floats
    df: Indices
    denominator_df: float
    _title: str

    @property
    def p_values(self) -> Floats:
        """The upper tail of the F or the chi-square distribution."""
        if math.isinf(self.denominator_df):
            return floats(chdtrc(self.df, self.statistics))
        return floats(fdtrc(self.df, self.denominator_df, self.statistics / self.df))

    def _columns(self) -> dict[str, Any]:
        return {
            "term": list(self.names),
            "statistic": self.statistics,
            "df": self.df,
            "p_value": self.p_values,
        }

    def _table(self) -> Table:
        rows = [
            [name, f"{statistic:.6g}", f"{df:,}", p_text(p)]
            for name, statistic, df, p in zip(*self._columns().values(), strict=True)
        ]
        notes = ["Each term is tested against the model of all terms that do not contain it."]
        if math.isfinite(self.denominator_df):
            notes.append(
                "p is from F = chi-square / df, whose denominator has "
                f"{self.denominator_df:,.10g} degrees of freedom."
            )
        return Table(self._title, ["", "chi-square", "df", "p"], rows, notes)


@np.errstate(all="ignore")
def type_two_tests(
    table: "Analysis", wanted: object, refit: Callable[..., "Analysis"]
) -> TermTests:
    """``refit`` is ``infer``, for a Wald test of a model that had to be coded again."""
    problem = table._problem
    names = terms_of(problem)
    places = chosen(names, wanted, "term")
    statistics = []
    columns = []
    for k in tracked(places, len(places)):
        hypothesis = hypothesis_on(problem, k)
        columns.append(len(hypothesis.tested))
        if table.errors == "model":
            statistics.append(_likelihood_ratio(table, hypothesis))
        elif hypothesis.problem is problem:
            statistics.append(_wald(table, hypothesis, names[k]))
        else:
            recoded = refit(hypothesis.problem, errors="robust", baseline=table.baseline)
            statistics.append(_wald(recoded, hypothesis, names[k]))
    title = "Type II " + "penalised " * table.firth + "likelihood-ratio tests"
    if table.errors != "model":
        title = f"Type II Wald tests, with {table.errors} errors"
    return TermTests(
        names=tuple(names[k] for k in places),
        statistics=read_only(np.maximum(statistics, 0.0)),
        df=read_only(np.array(columns) * (len(problem.classes) - 1)),
        denominator_df=table.df,
        _title=title,
    )


def _likelihood_ratio(table: "Analysis", hypothesis: Hypothesis) -> float:
    problem = hypothesis.problem
    is_whole = not len(hypothesis.containing)
    is_one_estimate = len(hypothesis.tested) == 1 and len(problem.classes) == 2
    if is_whole and is_one_estimate and problem is table._problem and table.intervals == "profile":
        return float(table.statistics[hypothesis.tested[0]])  # the table has made this very test
    smaller = submodel(problem, hypothesis.smaller)
    larger = problem if is_whole else submodel(problem, hypothesis.larger)
    if table.firth:
        return _penalised_ratio(smaller, larger)
    may_be_separated = table.separation is not None
    after = table.deviance if is_whole else _least_deviance(larger, may_be_separated)
    return _least_deviance(smaller, may_be_separated) - after


def _least_deviance(problem: Problem, may_be_separated: bool) -> float:
    if may_be_separated and problem.observations.columns:
        return deviance(problem, limit_of(problem).scores())
    return deviance(problem, scores_and_values(problem.observations)[0])


def _penalised_ratio(smaller: Problem, larger: Problem) -> float:
    if smaller.observations.width:
        before, after = penalised_deviances(smaller, larger)
        return before - after
    data = larger.observations  # the smaller model is the one point where every parameter is 0
    objective = coordinates_for(data, np.zeros((1, len(data)))).objective
    return [2 * surface.at(-theta).rise for theta, surface in maxima(objective)][-1]


def _wald(table: "Analysis", hypothesis: Hypothesis, name: str) -> float:
    """Wald's statistic of the term and those that contain it, less that of the latter alone.

    With TᵀT the covariance of their estimates b, and T a triangle, the first is ‖T⁻ᵀb‖². If the
    containing terms come first, the second is the start of that sum of squares.
    """
    containing = _in_each_class(hypothesis.containing, hypothesis.problem)
    places = np.append(containing, _in_each_class(hypothesis.tested, hypothesis.problem))
    require_finite(table, places, f"There is no Wald test of {name!r}")
    subject = f"{name!r}{' with the terms that contain it' * bool(len(containing))}"
    if len(places) > table._design_df:
        raise InputError(
            f"Too few clusters to test {subject}: {counted(len(places), 'parameter')} need as many "
            f"clusters beyond one a stratum, but there are {table._design_df:,.10g}. Use fewer "
            "levels or classes, or name the other terms."
        )
    if not _has_full_rank(table._root[places], table._model_root[places]):
        raise InputError(
            f"Too few clusters or rows inform {subject}, so the sandwich gives a combination of "
            "its estimates no variance. Merge rare levels, or name the other terms."
        )
    whitened = solve_triangular(_triangle(table._root[places]), table.estimates[places], trans="T")
    return float(np.sum(whitened[len(containing) :] ** 2))


def _in_each_class(columns: Indices, problem: Problem) -> Indices:
    """The places of these columns' estimates."""
    starts = problem.observations.width * np.arange(len(problem.classes) - 1)
    return np.add.outer(starts, columns).ravel()


def _triangle(root: Floats) -> Floats:
    return floats(np.linalg.qr(root.T, mode="r"))


def _has_full_rank(root: Floats, model_root: Floats) -> bool:
    """Judged against the inverse Hessian, so that the columns' units and overlaps do not count."""
    shares = np.linalg.svd(
        solve_triangular(_triangle(model_root), root, trans="T"), compute_uv=False
    )
    return len(shares) == len(root) and bool(shares.min() > LEAST_SHARE)
