"""``Inference``: the table that ``infer`` returns, and the questions that it answers."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from reflr.display import Table, listing
from reflr.display.progress import shows_progress
from reflr.inference.delta_method.contrasts import contrasts
from reflr.inference.delta_method.predictions import predictions, with_index_of
from reflr.inference.delta_method.quantities import Quantities
from reflr.inference.diagnostics import Diagnostics, diagnostics_of
from reflr.inference.effects.marginal_effects import marginal_effects, margins
from reflr.inference.exports import Columns, Exportable
from reflr.inference.hypotheses.proportional_odds import brant_tests
from reflr.inference.hypotheses.term_tests import TermTests, joint_test, type_two_tests
from reflr.inference.summary.coefficients import Coefficients, odds
from reflr.inference.summary.printing import printed
from reflr.links import Matched
from reflr.model import new_rows
from reflr.problem import require_problem, require_softmax

Contrast = Mapping[str, float]


@dataclass(frozen=True, repr=False, eq=False)
class Inference(Coefficients, Exportable):
    """Estimates, their standard errors, intervals and tests, and how well the model fits.

    Each array has one entry for each of ``names``: the coefficients, and then any intercept or
    thresholds. For a multinomial problem they go class by class, leaving out the ``baseline``.

    Attributes
    ----------
    names : tuple of str
        The terms or, for a multinomial problem, each ``class:term``.
    estimates : ndarray
        Log-odds ratios. Under separation one that diverges is ``inf`` or ``-inf``, and one whose
        sign the data leave open is NaN.
    odds_ratios : ndarray
        Their exponentials.
    standard_errors : ndarray
        Of the kind that ``errors`` names. They are infinite where an estimate is not finite. One
        that a sandwich cannot estimate is NaN, and so are its interval and its test.
    covariance : ndarray
        The inverse Hessian or the sandwich. It is NaN off the diagonal where an error is infinite,
        and throughout the row and the column of an error that is NaN. It is formed when it is
        read, for at most 5,000 estimates.
    lower, upper : ndarray
        The ends of each interval, as log-odds ratios.
    statistics : ndarray
        The chi-square statistic, on one degree of freedom, of each test against 0. If ``df`` is
        finite, it is the square of a t statistic.
    p_values, log_p_values : ndarray
        Those tests' p-values, and their natural logarithms.
    deviance : float
        Twice the log-likelihood below that of a model that fits each row or group exactly. Under
        separation it is the limit. Sampling weights are first scaled to a mean of 1.
    null_deviance : float
        The same for the model with only the intercept and the offset, if there are any. Columns
        that combine to a constant count as an intercept.
    log_likelihood : float
        With groups it includes the binomial coefficients, as R's does. Sampling weights give no
        likelihood, so with them it is NaN, and so are the two criteria.
    aic, bic : float
        Akaike's criterion, and the Bayesian one.
    pseudo_r_squared : float
        McFadden's: the share of the null model's negative log-likelihood that the model removes.
    dispersion : float or None
        For grouped counts, Pearson's statistic over ``residual_df``. It is near 1 if the trials of
        a group are independent. It is ``None`` unless some row has several trials.
    residual_df : float
        The total weight of the rows or groups, less the number of parameters. Conditioning takes
        one more from each matched set, so a pair counts once, here and in ``bic``.
    rows : int
        The rows that take part, which are all but those with no weight or no trials.
    observations : float
        Their total count. A row counts for its ``frequency_weight`` times its trials.
    events : float or None
        The observations of the positive class, or ``None`` for a multinomial or ordinal problem.
    class_counts : dict
        The observations of each label or, with ``trials``, of ``"failure"`` and ``"success"``.
    sets, uninformative_sets : int
        How many matched sets have both outcomes, and how many have only one. The latter carry no
        information, and their rows take no part. Both are 0 unless the problem is matched.
    level : float
        The confidence of the intervals.
    intervals : {"profile", "wald"}
        The kind of the intervals and tests.
    errors : {"model", "robust", "cluster", "survey"}
        The kind of the standard errors. All but the first are sandwiches.
    df : float
        The degrees of freedom of the intervals and tests, or ``inf`` if they are normal. With
        cluster or survey errors it is the clusters less the strata.
    model : Model
        The fitted model. Under separation without ``firth``, reading it raises the ``separation``.
    firth : bool
        Whether the estimates are Firth's.
    baseline : label or None
        The class against which a multinomial problem's others are set.
    separation : SeparationError or None
        The error that ``fit`` raises for these data, if they are separated.

    Examples
    --------
    >>> import reflr
    >>> table = reflr.infer(reflr.Problem([0, 1], [3, 9], trials=10))
    >>> print(table.odds_ratios[0].round(6), table.rows, table.observations, table.events)
    21.0 2 20.0 12.0
    """

    def predict(
        self, X: object, *, offset: object = None, matched: object = None, cases: object = 1
    ) -> Quantities:
        """The probability of each row's positive class or, with many classes or levels, of each.

        A conditional model gives the probability that a row is among the cases of its set.

        The interval is Wald's for the log-odds, mapped through the sigmoid. Under separation a
        probability is its limit. That may be 0 or 1, which has no interval, or NaN if the data do
        not determine it.

        Parameters
        ----------
        X : table
            The new rows, as :meth:`Model.predict_proba` takes them.
        offset : column or float, optional
            A known term of each score. A model with an offset needs one, unless its formula says
            how to find it.
        matched : column, optional
            For a conditional model, the set of each row, or the name of that column of ``X``.
        cases : column or int, default 1
            For a conditional model, how many cases each row's set has.

        Returns
        -------
        Quantities
            Named by each row's position. With many classes or levels the names are ``class:row``,
            so ``estimates.reshape(classes, rows)`` has a row for each class.

        Raises
        ------
        InputError
            If a column or a needed offset is missing, or a value is one that the model cannot take.

        Examples
        --------
        >>> import reflr
        >>> table = reflr.infer(reflr.Problem({"dose": [1, 2, 3, 4]}, [2, 7, 13, 18], trials=20))
        >>> at = table.predict({"dose": [2.5]})
        >>> print(at.estimates.round(3), at.lower.round(3), at.upper.round(3))
        [0.5] [0.366] [0.634]
        """
        link = self._model._link(X, matched, cases)
        sets = link if isinstance(link, Matched) else None
        found = predictions(self._fitted, *new_rows(self._model, X, offset), sets)
        return with_index_of(X, found, self._fitted)

    def margins(self, at: Mapping[str, object] | None = None, *, by: object = None) -> Quantities:
        """Standardised probabilities: the mean prediction, had every row some chosen values.

        The mean counts each row by its weight and its trials, and the errors hold the rows fixed.
        The interval is Wald's for the log-odds of the mean, so it stays between 0 and 1.

        Parameters
        ----------
        at : dict, optional
            A value, or a list of them, for each of some variables. Each combination gives a mean,
            with the other variables as they were observed.
        by : str, list of str or column, optional
            Variables, or a label for each row of the data. Each group that occurs gives a mean.

        Returns
        -------
        Quantities
            Named as ``treated = 1, sex = f``, with the groups in the order of their levels. With
            many classes or levels, each has them all.

        Raises
        ------
        InputError
            If a variable is unknown, the model cannot take a value, or ``at`` or ``by`` asks for
            over 1,000 means. A conditional model is refused, since it estimates no risks.

        Examples
        --------
        >>> import reflr
        >>> table = reflr.infer(reflr.Problem({"treated": [0, 1]}, [3, 9], trials=10))
        >>> risks = table.margins(at={"treated": [0, 1]})
        >>> print(risks.names, risks.estimates.round(3))
        ('treated = 0', 'treated = 1') [0.3 0.9]
        """
        return margins(self._fitted, self._data, at, by)

    def effects(
        self,
        variables: str | Sequence[str] | None = None,
        *,
        scale: Literal["difference", "ratio", "odds ratio"] = "difference",
        between: Sequence[object] | None = None,
        at: Mapping[str, object] | None = None,
        by: object = None,
    ) -> Quantities:
        """Average effects on the probability: risk differences, risk ratios or odds ratios.

        A continuous variable's is the mean derivative, through every term and offset that uses it.
        For a factor, or a variable with two values, each level's is the mean change from the first.
        A number that the formula makes a factor of, as in ``C(race)``, is a factor. One that enters
        only through steps, as in ``I(age > 50)``, has the mean change at each step. The mean counts
        each row by its weight and its trials, and the errors hold the rows fixed.

        Parameters
        ----------
        variables : str or sequence of str, optional
            By default, all that the formula's terms use or, without a formula, every column.
        scale : {"difference", "ratio", "odds ratio"}, default "difference"
            How two mean probabilities are compared. A ratio's interval and test are made on the
            scale of its logarithm. A slope gives the ratio for each unit. A conditional model has
            only ``"odds ratio"``, which is then within a set.
        between : pair, optional
            Two values of one variable. The effect is that of going from the first to the second.
        at : dict, optional
            Values that every row is given first, as for :meth:`margins`.
        by : str, list of str or column, optional
            Groups that each have their own effects, as for :meth:`margins`.

        Returns
        -------
        Quantities
            Named as ``age``, ``race: 2 vs 1`` or ``age: 51 to 89 vs 18 to 50``. With many classes
            or levels, each has them all. One that the data do not determine is NaN.

        Raises
        ------
        InputError
            If a variable is unknown, has both steps and slopes or over 100 steps, or the formula
            has no derivative in it at some row, as ``sqrt(x)`` has none at 0. Otherwise as
            for :meth:`margins`.

        Examples
        --------
        >>> import reflr
        >>> table = reflr.infer(reflr.Problem({"dose": [1, 2, 3, 4]}, [2, 7, 13, 18], trials=20))
        >>> print(table.effects().estimates.round(3))
        [0.224]
        >>> print(table.effects("dose", between=(1, 3), scale="ratio").estimates.round(2))
        [6.28]
        """
        return marginal_effects(self._fitted, self._data, variables, scale, between, at, by)

    def contrast(
        self, weights: Contrast | Sequence[Contrast] | Mapping[str, Contrast]
    ) -> Quantities:
        """Linear combinations of the estimates, as log-odds, with Wald's intervals and tests.

        Under separation a contrast is its limit, which can be finite where its estimates are not.

        Parameters
        ----------
        weights : mapping, or several
            A number for each of some ``names``. Several contrasts come as a list of such mappings,
            or as a mapping from a label to each.

        Returns
        -------
        Quantities

        Raises
        ------
        InputError
            If a name is unknown, a weight is not a finite number, or all of them are 0.

        Examples
        --------
        >>> import reflr
        >>> arms = {"a": [0, 1, 0], "b": [0, 0, 1]}
        >>> table = reflr.infer(reflr.Problem(arms, [3, 9, 5], trials=10))
        >>> difference = table.contrast({"a": 1, "b": -1})
        >>> print(difference.names, difference.estimates.round(3))
        ('a - b',) [2.197]
        """
        return contrasts(self._fitted, weights, self.names)

    @shows_progress
    def term_tests(
        self, terms: str | Sequence[str] | None = None, *, progress: bool | None = None
    ) -> TermTests:
        """A type II test of each term: against the model of all terms that do not contain it.

        With the model's errors the tests are by likelihood ratio, which holds under separation too.
        With Firth's estimates both models have the larger one's penalty. With sandwich errors the
        tests are Wald's, as in R's ``car::Anova``. A Wald test is NaN if it needs an estimate that
        is not finite, or a variance that the sandwich cannot estimate.

        Parameters
        ----------
        terms : str or sequence of str, optional
            By default, all of the formula's but the intercept or, without one, every column.
        progress : bool, optional
            Whether to show a progress bar. By default one appears after two seconds, on a terminal
            or in a notebook.

        Returns
        -------
        TermTests

        Raises
        ------
        InputError
            If a term is unknown.

        Examples
        --------
        >>> import reflr
        >>> frame = {"cured": [3, 9, 5], "arm": ["a", "b", "c"]}
        >>> problem = reflr.Problem.from_formula("cured ~ arm", frame, trials=10)
        >>> tests = reflr.infer(problem).term_tests()
        >>> print(tests.names, tests.df, tests.p_values.round(3))
        ('arm',) [2] [0.014]
        """
        return type_two_tests(self, terms)

    @shows_progress
    def test(self, terms: str | Sequence[str], *, progress: bool | None = None) -> TermTests:
        """One joint test that several terms add nothing.

        It is of the same kind as :meth:`term_tests`: by likelihood ratio with the model's errors,
        and Wald's with a sandwich. As there, a term that contains a tested one, and is not tested
        itself, is left out of both models. A printed note names it.

        Parameters
        ----------
        terms : str or sequence of str
            Terms of the formula or, without one, columns. A term is found however it is spaced,
            and by its variables alone where that is clear.
        progress : bool, optional
            Whether to show a progress bar. By default one appears after two seconds, on a terminal
            or in a notebook.

        Returns
        -------
        TermTests
            With one entry.

        Raises
        ------
        InputError
            If a term is unknown.

        Examples
        --------
        >>> import reflr
        >>> arms = {"a": [0, 1, 0], "b": [0, 0, 1]}
        >>> test = reflr.infer(reflr.Problem(arms, [3, 9, 5], trials=10)).test(["a", "b"])
        >>> print(test.names, test.df, test.p_values.round(3))
        ('a + b',) [2] [0.014]
        """
        return joint_test(self, terms)

    @shows_progress
    def proportional_odds(self, *, progress: bool | None = None) -> TermTests:
        """Brant's Wald test that an ordinal model's odds ratios are the same at every cut.

        It fits a binary model at each threshold, and compares their coefficients: all at once, and
        then term by term. It has the table's kind of errors. Of more than 9 thresholds it takes
        those nearest the deciles of the outcome. An estimate that separation makes infinite at a
        cut is left out of the comparison, and a printed note names it.

        Parameters
        ----------
        progress : bool, optional
            Whether to show a progress bar. By default one appears after two seconds, on a terminal
            or in a notebook.

        Returns
        -------
        TermTests
            The first is named ``"all terms"``.

        Raises
        ------
        InputError
            If the problem is not ordinal, has only two levels, or the binary models would have
            over 5,000 parameters in all.
        SeparationError
            If the rows are on Dask, and a binary model is separated.

        Examples
        --------
        >>> import reflr
        >>> X, counts = {"treated": [0, 0, 0, 1, 1, 1]}, [30, 40, 30, 40, 10, 50]
        >>> problem = reflr.Problem(X, [1, 2, 3] * 2, frequency_weight=counts, ordinal=True)
        >>> tests = reflr.infer(problem).proportional_odds()
        >>> print(tests.names, tests.statistics.round(2), tests.df)
        ('all terms', 'treated') [23.94 23.94] [1 1]
        """
        return brant_tests(self)

    def diagnostics(self) -> Diagnostics:
        """Each row's leverage, Cook's distance, and Pearson and deviance residuals.

        They rest on the Hessian, whichever errors the table has.

        Returns
        -------
        Diagnostics

        Raises
        ------
        SeparationError
            If an estimate is not finite.

        Examples
        --------
        >>> import reflr
        >>> table = reflr.infer(reflr.Problem([1, 2, 3, 4, 5], [0, 1, 0, 1, 1]))
        >>> print(table.diagnostics().pearson_residuals.round(2))
        [-0.46  1.26 -1.37  0.42  0.25]
        """
        require_problem(self._problem, "diagnostics")
        require_softmax(self._problem, "diagnostics")
        if self.separation and len(lacking := np.flatnonzero(~np.isfinite(self.estimates))):
            names = listing([repr(self.names[j]) for j in lacking])
            takes_firth = self.errors == "model" and not self._problem.multinomial
            advice = "Pass firth=True to infer, or merge" if takes_firth else "Merge"
            error = copy(self.separation)
            error.args = (
                "There are no diagnostics: the data are separated, which leaves no finite estimate "
                f"of {names}. {advice} the levels or drop the terms that separate them.",
            )
            raise error.with_traceback(None)
        return diagnostics_of(self._fitted, self._data.sample)

    def to_frame(self, backend: Literal["pandas", "polars"] = "pandas") -> Any:
        """The table as a data frame, with a row for each estimate.

        Parameters
        ----------
        backend : {"pandas", "polars"}, default "pandas"
            The library, which must be installed.

        Returns
        -------
        DataFrame
            Its columns are ``term`` (with pandas, the index), ``estimate``, ``standard_error``,
            ``lower``, ``upper``, ``statistic``, ``p_value``, ``odds_ratio``, ``odds_ratio_lower``,
            ``odds_ratio_upper``, ``event`` and ``against``. The last two are labels: each
            estimate is for the odds of its ``event`` against that other class. An ordinal model's
            coefficients set ``"higher"`` against ``"lower"``, and its thresholds the reverse.

        Raises
        ------
        InputError
            If the backend is neither of those.

        Examples
        --------
        >>> import reflr
        >>> problem = reflr.Problem([1, 2, 3, 4], ["no", "yes", "no", "yes"])
        >>> reflr.infer(problem).to_frame()[["event", "against"]].loc["x0"].tolist()
        ['yes', 'no']
        """
        return super().to_frame(backend)

    def _columns(self) -> Columns:
        labels, base = self._compared()
        events = [label for label in labels for _ in range(len(self.names) // len(labels))]
        against = [base] * len(events)
        if self._problem.ordinal:  # a threshold is the log-odds of the levels below it
            start = 1 - len(self.class_counts)
            events[start:], against[start:] = against[start:], events[start:]
        return {
            "term": list(self.names),
            "estimate": self.estimates,
            "standard_error": self.standard_errors,
            "lower": self.lower,
            "upper": self.upper,
            "statistic": self.statistics,
            "p_value": self.p_values,
            "odds_ratio": self.odds_ratios,
            "odds_ratio_lower": odds(self.lower),
            "odds_ratio_upper": odds(self.upper),
            "event": events,
            "against": against,
        }

    def _table(self) -> Table:
        return printed(self)
