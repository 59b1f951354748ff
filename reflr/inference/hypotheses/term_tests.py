"""Type II tests: each term against the model of all the terms that do not contain it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc

from reflr.display import Table, listing
from reflr.display.progress import tracked
from reflr.inference.delta_method.fitted import with_gaps
from reflr.inference.estimates import by_likelihood, contrasts_with
from reflr.inference.exports import Columns, Exportable, number_text, p_text
from reflr.inference.firth.restricted import penalised_deviances
from reflr.inference.hypotheses.submodels import (
    Hypothesis,
    containing_terms,
    hypothesis_on,
    terms_of,
)
from reflr.inference.likelihood.deviance import deviance_of
from reflr.inference.separation.extended_mle import extended_mle
from reflr.inference.summary.coefficients import Coefficients
from reflr.inputs.names import chosen
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import Floats, Indices, floats, read_only
from reflr.problem import formula_terms, with_terms


@dataclass(frozen=True, repr=False, eq=False)
class TermTests(Exportable):
    """A test of each term. Each array has an entry for each of ``names``.

    Attributes
    ----------
    names : tuple of str
        The terms of the formula or, without one, the columns. The tests of the proportional odds
        start with ``"all terms"``, and a joint test is named as ``a + b``.
    statistics : ndarray
        Chi-square statistics: likelihood ratios or Wald's, as the printed title says. One that the
        data do not give is NaN, and a printed note says why.
    df : ndarray of int
        How many parameters each test constrains, over all the classes or cuts.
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
    _notes: tuple[str, ...]

    @property
    def p_values(self) -> Floats:
        """The upper tail of the F or the chi-square distribution."""
        if math.isinf(self.denominator_df):
            return floats(chdtrc(self.df, self.statistics))
        return floats(fdtrc(self.df, self.denominator_df, self.statistics / self.df))

    def _columns(self) -> Columns:
        return {
            "term": list(self.names),
            "statistic": self.statistics,
            "df": self.df,
            "p_value": self.p_values,
        }

    def _table(self) -> Table:
        rows = [
            [name, number_text(statistic), f"{df:,}", p_text(p)]
            for name, statistic, df, p in zip(
                self.names, self.statistics, self.df, self.p_values, strict=True
            )
        ]
        return Table(self._title, ["", "chi-square", "df", "p"], rows, self._notes)


def tests_of(
    names: Sequence[str],
    found: Sequence[tuple[float, int, str]],
    denominator_df: float,
    title: str,
    notes: Sequence[str],
) -> TermTests:
    """From each test's statistic, its degrees of freedom, and any reason that there is none."""
    statistics, df, reasons = (np.array(each) for each in zip(*found, strict=True))
    gaps = {f"There is no test of {{}}: {each}.": reasons == each for each in reasons if each}
    statistics, why = with_gaps(np.maximum(statistics, 0.0), names, gaps)
    of_f = [
        f"p is from F = chi-square / df, whose denominator has {denominator_df:,.10g} degrees of "
        "freedom."
    ] * math.isfinite(denominator_df)
    return TermTests(
        (*names,),
        read_only(statistics),
        read_only(df),
        denominator_df,
        title,
        (*notes, *of_f, *why),
    )


def type_two_tests(table: Coefficients, wanted: object) -> TermTests:
    """Those of the ``wanted`` terms, or of all if that is ``None``."""
    note = "Each term is tested against the model of all terms that do not contain it."
    return _tests(table, [[k] for k in _positions(table, wanted)], "Type II {} tests", [note])


def joint_test(table: Coefficients, wanted: object) -> TermTests:
    """One of all the ``wanted`` terms together."""
    places = sorted({*_positions(table, wanted)})
    others = listing([repr(term.name) for term in containing_terms(table._problem, places)])
    note = f"Both models leave out {others}, which would contain a tested term."
    return _tests(table, [places], "Joint {} test", [note] * bool(others))


def _positions(table: Coefficients, wanted: object) -> list[int]:
    return chosen(terms_of(table._data.sample), wanted, "term", formula_terms(table._problem))


@np.errstate(all="ignore")
def _tests(table: Coefficients, groups: list[list[int]], title: str, notes: list[str]) -> TermTests:
    """One for each group of terms. The ``title`` has a place for their kind."""
    found = []
    for places in tracked(groups, len(groups)):
        hypothesis = hypothesis_on(table._data, places)
        if not len(hypothesis.tested):
            statistic, reason = np.nan, "the other terms determine all of the columns"
        elif table.errors == "model":
            statistic, reason = _likelihood_ratio(table, hypothesis), ""
        else:
            statistic, reason = _wald(table, hypothesis)
        found.append((statistic, len(hypothesis.tested) * table._scores, reason))
    if table.errors == "model":
        title = title.format("penalised " * table.firth + "likelihood-ratio")
    else:
        title = f"{title.format('Wald')}, with {table.errors} errors"
    terms = terms_of(table._data.sample)
    names = [" + ".join(terms[k] for k in places) for places in groups]
    return tests_of(names, found, table.df, title, notes)


def _likelihood_ratio(table: Coefficients, hypothesis: Hypothesis) -> float:
    data = hypothesis.data
    is_whole = not len(hypothesis.containing)
    is_one_estimate = len(hypothesis.tested) == 1 and table._scores == 1
    is_profiled = is_one_estimate and hypothesis.tested[0] in table._profiled
    if is_whole and is_profiled and data is table._data:
        return float(table.statistics[hypothesis.tested[0]])  # the table has made this very test
    smaller = data.map(partial(with_terms, hypothesis.smaller))
    larger = data if is_whole else data.map(partial(with_terms, hypothesis.larger))
    if table.firth:
        before, after = penalised_deviances(smaller.sample, larger.sample)
        return before - after
    after = table.deviance if is_whole else deviance_of(extended_mle(larger).objective)
    return deviance_of(extended_mle(smaller).objective) - after


def _wald(table: Coefficients, hypothesis: Hypothesis) -> tuple[float, str]:
    """Wald's statistic of the term and those that contain it, less that of the latter alone.

    With TᵀT the covariance of their estimates b, and T a triangle, the first is ‖T⁻ᵀb‖². If the
    containing terms come first, the second is the start of that sum of squares. If there is no
    test, the text says why.
    """
    data, baseline = hypothesis.data, table._fitted.baseline
    estimates, covariance = table.estimates, table._fitted.covariance
    if data is not table._data:  # the model had to be coded again
        found = by_likelihood(extended_mle(data, baseline), contrasts_with(baseline, data.sample))
        estimates, covariance = found.values, found.covariance(covariance.design)
    by_class = np.arange(len(estimates)).reshape(-1, data.sample.observations.width)
    containing = by_class[:, hypothesis.containing].ravel()
    places = np.append(containing, by_class[:, hypothesis.tested])
    if not np.isfinite(estimates[places]).all():
        return np.nan, "the data are separated, and a Wald test needs finite estimates"
    if len(places) > table.df:
        return np.nan, (
            "a Wald test needs a degree of freedom for each parameter, those of the terms that "
            f"contain it included, and there are {table.df:,.10g}"
        )
    if len(places) > MOST_FITTED_PARAMETERS:
        return np.nan, f"a Wald test takes at most {MOST_FITTED_PARAMETERS:,} parameters"
    if covariance.design and covariance.lacks_a_combination(places):
        return np.nan, covariance.design.why_missing
    triangle = np.linalg.qr(covariance.root.among(places).T, mode="r")
    whitened = solve_triangular(triangle, estimates[places], trans="T")
    return float(np.sum(whitened[len(containing) :] ** 2)), ""
