"""``Problem``: the data and the objective, validated once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial, wraps
from inspect import signature
from operator import attrgetter
from typing import Any, Literal, ParamSpec, TypeVar

import numpy as np
from scipy import sparse

from reflr import checker
from reflr.data.data import Data
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs import hexadecimal
from reflr.inputs.conflicts import refuse_conflicts
from reflr.inputs.containers import require_type
from reflr.inputs.dask import DaskData, read_dask
from reflr.inputs.features import Features, column_names, intercept_name, threshold_names
from reflr.inputs.formulas import Term
from reflr.inputs.formulas.aliasing import without_aliased
from reflr.inputs.frames import is_dask
from reflr.inputs.moments import moments_of
from reflr.inputs.numbers import SMALLEST_NORMAL, flag
from reflr.inputs.penalty_factors import read_penalty_factor
from reflr.inputs.reading import (
    Checked,
    Known,
    Options,
    name_of_weights,
    of_changed_inputs,
    read_inputs,
    read_strength,
)
from reflr.limits import MOST_WRITTEN_ENTRIES
from reflr.models import Binomial, Softmax
from reflr.numerics.arrays import Floats, Indices, read_only

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_values = attrgetter(*(field.name for field in fields(Checked)))


class Problem(Checked, Printable):
    r"""A logistic regression to be solved: the data, and any penalty.

    It asks for the :math:`w` and :math:`b` that minimise

    .. math:: F(w, b) = \sum_i s_i \left[\log(1 + e^{z_i}) - y_i z_i\right]
              + \frac{\lambda}{2} \lVert w \rVert^2 + \alpha \lVert w \rVert_1,
              \qquad z = Xw + b + \text{offset}

    A multinomial problem has a :math:`w_k` and a :math:`b_k` for each class, the row loss
    :math:`\log \sum_k e^{z_{ik}} - z_{i y_i}`, and both penalties on every :math:`w_k`.

    An ordinal problem has increasing thresholds :math:`t_k` in place of :math:`b`, and
    :math:`P(y \le k) = \sigma(t_k - z)`. A matched problem has no :math:`b`, and one loss for each
    set, given its number of cases. :mod:`reflr.ordinal` and :mod:`reflr.conditional` have the
    losses.

    A problem is frozen. It does not copy a float64 ``X``, so leave that array unchanged for as
    long as you use the problem. reflr itself never writes to it.

    Parameters
    ----------
    X : table
        The features, one row an observation: a list, an array, a SciPy sparse matrix, or any table
        with named columns, such as a frame or a dict of columns. A 1-D ``X`` is one column. A
        Dask array or frame stays where it is.
    y : column
        Two distinct labels of any one kind or, with ``trials``, counts of successes.
    sample_weight : column or float, optional
        :math:`s`, which is all that :func:`fit` needs. A row of weight 0 takes no part. Errors and
        tests depend on what the weights mean, so for those pass one of the next two instead.
    frequency_weight : column or float, optional
        How many identical observations each row stands for: a weight of k is k copies of the row.
    sampling_weight : column or float, optional
        How many members of a population each row stands for. The estimates are those of the same
        ``sample_weight``, but :func:`infer`'s errors are a survey's, whatever the weights' scale.
    clusters, strata : column, optional
        A label for each row. Rows of one cluster may be correlated, and clusters were drawn within
        each stratum. They change only the errors of :func:`infer`.
    trials : column or int, optional
        The number of trials in each grouped row.
    offset : column or float, optional
        A known term of each row's score.
    l2 : float, default 0
        :math:`\lambda`, the strength of the ridge. scikit-learn's ``C`` is ``1 / l2``.
    l1 : float, default 0
        :math:`\alpha`, the strength of the lasso. With ``l2`` too, it is the elastic net.
    penalty_factor : list or dict, optional
        A number for each column, by which both strengths are multiplied. A dict names only some
        columns or terms, and the others have 1. A column with 0 is not penalised.
    standardize : bool, default False
        Whether the penalties act on each coefficient times its column's weighted standard
        deviation, as in glmnet. The coefficients stay in the columns' own units.
    intercept : bool, default True
        Whether to fit :math:`b`. It is never penalised.
    positive : label, optional
        The label that counts as 1. By default it is the last in sorted order. It must be given
        if ``y`` is a categorical that declares its two levels in the other order.
    multinomial : bool, default False
        Whether to fit one score a class, for two or more classes. It goes with neither
        ``trials``, ``offset`` nor ``positive``.
    ordinal : bool, default False
        Whether ``y`` holds ordered levels, to be fitted by proportional odds. Their order is a
        categorical's, or that of numbers. It goes with neither ``trials`` nor ``positive``.
    matched : column, optional
        A label for each row's matched set, which asks for conditional logistic regression. Each set
        has a risk of its own, which is not estimated, so there is no intercept. A set with only one
        outcome takes no part. A weight counts a whole set, so its rows must share it, or have 0.

    Attributes
    ----------
    X : ndarray or scipy.sparse.csr_array
        The features in float64. Sparse input, or a frame with sparse columns, gives a CSR copy.
    y : ndarray
        The position of each label in ``classes`` or, with ``trials``, the successes.
    sample_weight, frequency_weight, sampling_weight, trials, offset : ndarray or None
        One number a row, if it was given. Weights of any kind are also the ``sample_weight``.
    clusters, strata, matched : ndarray or None
        One label a row, if it was given.
    source : Source or None
        If it came from a formula: its ``design``, the ``frame`` of the variables that it uses, the
        position of each of its ``rows`` in the given frame, and how many were ``dropped``.
    l2, l1 : float
        The strengths of the penalties.
    penalty_factor : ndarray or None
        One number a column, if any was given.
    column_strengths : ndarray
        Two rows: each column's own ``l2``, and its own ``l1``.
    intercept, standardize, multinomial, ordinal : bool
        As given. A matched problem has no intercept.
    classes : ndarray
        The labels. The positive one of two is last. A multinomial or ordinal problem has them in
        the order that a categorical declares, and else in sorted order.
    feature_names : tuple of str or None
        The names of the columns, if they have any.
    term_names : list of str
        A name for each column and for any intercept.
    parameter_names : list of str
        A name for each parameter.
    data : Data
        The problem as chunks that reflr's solvers sum over. A problem in memory is one chunk.
    chunked : Data or None
        The same, but only if ``X`` is a Dask array or frame. The inputs by row then stay as given.
    first_row : int
        0, unless the problem is a chunk of a larger one.
    in_memory : Problem
        The problem itself or, if Dask holds its rows, a bounded sample of them.
    data_hash : str
        What the checker prints for a proof file of this problem.
    observations : Observations
        The same problem in the form that reflr's solvers read.
    factors : PenaltyFactors
        Likewise its ``penalty_factor``, and any standard deviations.
    remainders : dict or None
        For each input that conversion to float64 changed, by its name, the numbers as given less
        those held here. It is ``None`` if nothing was changed.

    Raises
    ------
    InputError
        With the cause, and the row or column counted from 0.

    Examples
    --------
    >>> import reflr
    >>> reflr.Problem([1, 2, 3, 4], ["no", "yes", "no", "yes"], l2=0.5).classes.tolist()
    ['no', 'yes']
    """

    chunked: "Data[Problem] | None"

    def __init__(
        self,
        X: object,
        y: object,
        *,
        sample_weight: object = None,
        frequency_weight: object = None,
        sampling_weight: object = None,
        clusters: object = None,
        strata: object = None,
        trials: object = None,
        offset: object = None,
        l2: float = 0.0,
        l1: float = 0.0,
        penalty_factor: object = None,
        standardize: bool = False,
        intercept: bool = True,
        positive: object = None,
        multinomial: bool = False,
        ordinal: bool = False,
        matched: object = None,
    ) -> None:
        by_row = {"sample_weight": sample_weight, "frequency_weight": frequency_weight}
        by_row |= {"sampling_weight": sampling_weight, "clusters": clusters, "strata": strata}
        by_row |= {"trials": trials, "offset": offset, "matched": matched}
        inputs = {"X": X, "y": y} | {name: x for name, x in by_row.items() if x is not None}
        kinds = flag(multinomial, "multinomial"), flag(ordinal, "ordinal")
        options = Options(l2, l1, intercept, positive, *kinds)
        refuse_conflicts(inputs, options)
        if positive is not None and trials is not None:
            raise InputError("positive has no meaning with trials: y counts the successes.")
        if any(map(is_dask, inputs.values())):
            chunked = read_dask(inputs, options).map(_problem_of)
            by_row |= {"X": X, "y": y, "sample_weight": inputs.get(name_of_weights(inputs))}
            # It has no observations, lest the sample's be taken for those of all the rows.
            read: Checked = altered(chunked.sample, **by_row, chunked=chunked, observations=None)
        else:
            read = read_inputs(inputs, options)
        super().__init__(*_values(read))
        if flag(standardize, "standardize") or penalty_factor is not None:
            super().__init__(*_values(_with_options(self, penalty_factor, standardize)))

    @classmethod
    def from_formula(
        cls,
        formula: str,
        frame: object,
        *,
        missing: Literal["raise", "drop"] = "raise",
        context: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> "Problem":
        """A problem from a raw table, with its factors, interactions and transforms.

        Its model predicts from a raw table too, with the training data's levels and knots. With
        no penalty, it leaves out a level or a cell that earlier columns determine, as R does.

        Parameters
        ----------
        formula : str
            Such as ``"low ~ log(lwt) + C(race, Treatment('white')) * smoke + bs(age, df=4)"``, in
            the language of formulaic. Text and categorical columns are factors, whose first level
            is the reference. ``strata(set)`` names the column of matched sets, as for ``clogit``.
            It can hold Python, so take none from a source that you do not trust.
        frame : table
            A pandas or polars frame, or any other table with named columns.
        missing : {"raise", "drop"}, default "raise"
            Whether to leave out each row in which a term, the response or an option has no value.
            The model then predicts NaN for such a row.
        context : dict, optional
            Your own functions and constants, by the names that the formula has for them.
        **options
            Those of :class:`Problem`. One that has a value for each row may be a column's name.

        Returns
        -------
        Problem

        Raises
        ------
        InputError
            With the variable, and the row of ``frame`` counted from 0.

        Examples
        --------
        >>> import reflr
        >>> frame = {"ill": [0, 1, 1, 0, 1], "dose": [1, 2, 4, 8, None], "arm": [*"ababa"]}
        >>> reflr.Problem.from_formula("ill ~ log(dose) + arm", frame, missing="drop").term_names
        ['log(dose)', 'arm[T.b]', 'intercept']
        """
        from reflr.inputs.formulas.reading import ModelFrame

        factor = options.pop("penalty_factor", None)  # it may name terms, so it waits for those
        read = ModelFrame(formula, frame, missing, context or {}, options)
        with read.in_users_terms():
            problem = cls(read.features, read.labels, **read.options)
        problem = altered(problem, source=read.source)
        return _without_aliased(problem if factor is None else _with_options(problem, factor))

    @property
    def data(self) -> "Data[Problem]":
        """The problem as chunks that reflr's solvers sum over."""
        return self.chunked or Data(self)

    @property
    def in_memory(self) -> "Problem":
        """The problem itself or, if Dask holds its rows, a bounded sample of them."""
        return self.data.sample

    @property
    def term_names(self) -> list[str]:
        """The names of the columns, then ``intercept`` if there is one.

        If a column has that name, the intercept is called ``(intercept)``. An ordinal problem has
        its thresholds there, each named ``low|high`` by the levels that it parts.
        """
        names = column_names(self.feature_names, self.in_memory.X.shape[1])
        if self.ordinal:
            return [*names, *threshold_names(self.classes.tolist())]
        return [*names, intercept_name(self.feature_names)] if self.intercept else names

    @property
    def parameter_names(self) -> list[str]:
        """:attr:`term_names` or, for a multinomial problem, each ``class:term`` class by class."""
        return self.in_memory.observations.predictor.names(self.term_names, self.classes.tolist())

    @property
    def penalty_factor(self) -> Floats | None:
        """The number by which each column's strengths are multiplied, if any was given."""
        return self.factors.given

    @property
    def standardize(self) -> bool:
        """Whether the penalties act on each coefficient times its column's standard deviation."""
        return self.factors.deviations is not None

    @property
    def column_strengths(self) -> Floats:
        """Each column's own ``l2`` and, in a second row, its own ``l1``.

        They include its ``penalty_factor`` and any standard deviation, and are rounded to float64.
        A fit, a certificate and a proof file are those of exactly these numbers.
        """
        data = self.in_memory.observations
        return np.array([data.penalty.l2, data.penalty.l1])[:, : data.columns]

    @property
    def data_hash(self) -> str:
        """The SHA-256 that the checker prints for a proof file of this problem.

        It covers the numbers and the penalties, but no names. Dense and sparse data agree in it.
        """
        return checker.problem_of(written(self)).hash()

    def with_penalty(self, *, l2: float | None = None, l1: float | None = None) -> "Problem":
        """The same data under another penalty. Nothing is read again.

        A penalty brings back any levels that a formula left out.

        Parameters
        ----------
        l2, l1 : float, optional
            The new strengths. One that is not given stays as it is.

        Returns
        -------
        Problem

        Examples
        --------
        >>> import reflr
        >>> reflr.Problem([1, 2, 3], [0, 1, 0], l1=0.5).with_penalty(l2=2).l1
        0.5
        """
        lost = dict(self.remainders or {})
        l2 = self.l2 if l2 is None else read_strength(l2, "l2", lost)
        l1 = self.l1 if l1 is None else read_strength(l1, "l1", lost)
        whole = with_all_columns(self) if l2 or l1 else self
        return penalised(whole, l2=l2, l1=l1, remainders=of_changed_inputs(lost))

    def _table(self) -> Table:
        given = {"weights": self.sample_weight, "trials": self.trials, "offset": self.offset}
        given |= {"clusters": self.clusters, "strata": self.strata, "matched sets": self.matched}
        given |= {"penalty factors": self.penalty_factor, "standardised": self.factors.deviations}
        classes = ["ordered levels" if self.ordinal else "classes", f"{len(self.classes):,}"]
        rows = [
            ["columns", f"{self.in_memory.X.shape[1]:,}"],
            classes
            if self.multinomial or self.ordinal
            else ["positive class", repr(self.classes.tolist()[-1])],
            ["intercept", "yes" if self.intercept else "no"],
            ["l2", f"{self.l2:g}"],
            *([["l1", f"{self.l1:g}"]] if self.l1 else []),
            *([name, "yes"] for name, values in given.items() if values is not None),
        ]
        count = self.chunked.rows if isinstance(self.chunked, DaskData) else len(self.y)
        return Table("Logistic regression problem", ["rows", f"{count:,}"], rows)


def require_problem(problem: object, needing_all_rows: str | None = "This") -> None:
    """Catch ``X`` in place of a problem, and Dask's rows where all are needed at once."""
    if not isinstance(problem, Problem) and not hasattr(type(problem), "problem"):
        raise _not_a_problem(f"got type {type(problem).__name__}")
    require_type(problem, Problem)
    if needing_all_rows and getattr(problem, "chunked", None):
        raise InputError(
            f"{needing_all_rows} needs all the rows in one place, and this problem's are in Dask "
            "chunks. There fit, penalty_path, audit.coefficients and infer work, as do a table's "
            "effects, margins and tests. If the rows fit in memory, make the problem from "
            "their .compute()."
        )


def require_softmax(problem: Problem, what: str) -> Softmax:
    """The family of a binary or a multinomial problem. Any other is refused."""
    family = problem.in_memory.observations.family
    if not isinstance(family, Softmax):
        raise InputError(f"{what} is for binary and multinomial problems, not {family.name} ones.")
    return family


def takes_problem(verb: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Check a verb's first argument before Python can object to the others, as in ``fit(X, y)``."""
    first = next(iter(signature(verb).parameters))

    @wraps(verb)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if not args and first not in kwargs:
            raise _not_a_problem("got none")
        require_problem(args[0] if args else kwargs[first], None)
        return verb(*args, **kwargs)

    return checked


def altered(problem: Checked, **attributes: Any) -> Problem:
    """``dataclasses.replace`` for a problem, which does not read its inputs again."""
    return _problem_of(replace(Checked(*_values(problem)), **attributes))


def _problem_of(checked: Checked) -> Problem:
    problem = object.__new__(Problem)
    Checked.__init__(problem, *_values(checked))
    return problem


def penalised(problem: Problem, **attributes: Any) -> Problem:
    """:func:`altered` for ``l2``, ``l1`` and ``factors``, with the penalty that they then make."""
    if problem.chunked:
        chunked = problem.chunked.map(partial(penalised, **attributes))
        return altered(problem, **attributes, chunked=chunked)
    l2, l1, factors = (attributes.get(x, getattr(problem, x)) for x in ("l2", "l1", "factors"))
    data = problem.observations
    penalty = factors.penalty(data.columns, data.intercepts, l2, l1)
    for name, strength, each in (("l2", l2, penalty.l2), ("l1", l1, penalty.l1)):
        if strength and not factors.are_all_one:
            is_held = np.isfinite(each) & (each >= SMALLEST_NORMAL)
            is_lost = ~is_held[: data.columns] & (factors.given is None or factors.given > 0)
            if is_lost.any():
                raise InputError(
                    f"float64 cannot hold the {name} of {problem.term_names[is_lost.argmax()]!r}, "
                    "with its penalty_factor and its standard deviation. Rescale that column."
                )
    return altered(problem, **attributes, observations=replace(data, penalty=penalty))


def standardised(problem: Problem) -> Problem:
    """With the deviations of its own rows. A constant column has none, and so keeps its units."""
    deviations = problem.data.reduce(moments_of).deviations
    deviations = read_only(np.where(deviations > 0, deviations, 1.0))
    return penalised(problem, factors=replace(problem.factors, deviations=deviations))


def _with_options(problem: Problem, penalty_factor: object, standardize: bool = False) -> Problem:
    if penalty_factor is not None:
        names = problem.term_names[: problem.in_memory.X.shape[1]]
        given = read_penalty_factor(penalty_factor, names, formula_terms(problem))
        problem = penalised(problem, factors=replace(problem.factors, given=given))
    return standardised(problem) if standardize else problem


def formula_terms(problem: Problem) -> Sequence[Term]:
    """Those of its formula, if it has one."""
    return problem.source.design.terms if problem.source else ()


def with_terms(places: Indices, problem: Problem) -> Problem:
    """The problem on some of its terms, in ascending order. Any intercepts count as the last."""
    data = problem.observations.keep(places)
    columns, names = places[: data.columns], problem.term_names
    return altered(
        problem,
        X=problem.X if data.columns == problem.X.shape[1] else problem.X[:, columns],
        intercept=data.columns < len(places),
        feature_names=tuple(names[j] for j in columns),
        observations=data,
        factors=problem.factors.keep(columns),
        remainders=None,
        source=None,
    )


def read_again(chunk: Problem, intercept: bool | None = None, **changes: object) -> Problem:
    """A problem in memory with some inputs replaced, which need not leave it every class.

    It has no names, and its classes are numbered. A new last column has penalty factors of 1.
    """
    data = chunk.observations
    by_row = "y", "sample_weight", "trials", "offset", "matched"
    inputs = {name: getattr(chunk, name) for name in by_row}
    inputs |= {"X": Features(chunk.X, None, data.resolution)} | changes
    present = {name: values for name, values in inputs.items() if values is not None}
    intercept = chunk.intercept if intercept is None else intercept
    options = Options(chunk.l2, chunk.l1, intercept, None, chunk.multinomial, chunk.ordinal)
    family = data.family if chunk.matched is None else Binomial()  # the sets make it conditional
    known = Known(np.arange(len(chunk.classes)), family, chunk.first_row)
    read = _problem_of(read_inputs(present, options, known))
    return penalised(read, factors=chunk.factors.keep(np.arange(read.X.shape[1])))


def renamed(problem: Problem, names: Sequence[str]) -> Problem:
    """The same problem with these names for its columns."""
    return altered(problem, feature_names=tuple(names))


def sample_weights(problem: Problem) -> Floats:
    """The weight of each row in memory, which is 1 if none was given."""
    return np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight


def written(problem: Problem) -> dict[str, Any]:
    """The problem as a proof file holds it."""
    require_problem(problem, "data_hash")
    if (entries := problem.X.size + len(problem.y)) > MOST_WRITTEN_ENTRIES:
        raise InputError(
            f"A proof file holds at most {MOST_WRITTEN_ENTRIES:,} entries of X and y, but the "
            f"problem has {entries:,}. certify takes more."
        )

    def by_row(values: Floats | None, default: float) -> Floats:
        return np.full(len(problem.y), float(default)) if values is None else values

    shared = {
        "X": hexadecimal.of_matrix(problem.X),
        "y": [*map(int, problem.y.tolist())],
        "columns": problem.X.shape[1],
        "weights": hexadecimal.of_floats(by_row(problem.sample_weight, 1)),
        "offset": hexadecimal.of_floats(by_row(problem.offset, 0)),
        "l2": problem.l2.hex(),
        "l1": problem.l1.hex(),
    }
    if (problem.l2 or problem.l1) and not problem.factors.are_all_one:
        l2, l1 = ([x.hex() for x in each] for each in problem.column_strengths.tolist())
        shared |= {"l2": l2, "l1": l1}
    if problem.ordinal:
        return shared | {"levels": len(problem.classes)}
    if problem.matched is not None:
        numbers: dict[object, int] = {}  # by first rows, so that the labels' names do not count
        sets = [numbers.setdefault(label, len(numbers)) for label in problem.matched.tolist()]
        return shared | {"sets": sets}
    return shared | {
        "classes": len(problem.classes),
        "multinomial": problem.multinomial,
        "intercept": problem.intercept,
        "trials": [*map(int, by_row(problem.trials, 1).tolist())],
    }


def with_all_columns(problem: Problem) -> Problem:
    """The problem with any levels that its formula left out, which a penalty would determine."""
    return (problem.source and problem.source.with_all_columns) or problem


def _without_aliased(problem: Problem) -> Problem:
    """A formula's problem, less the levels that only a penalty could give a coefficient."""
    if problem.source is None or problem.l2 or problem.l1:
        return problem
    data = problem.observations
    rows = slice(None) if data.source is None else np.flatnonzero(np.bincount(data.source))
    X = problem.X if data.source is None else problem.X[rows]
    sets = None if problem.matched is None else problem.matched[rows]
    levels = data.rows.levels if data.source is None else None
    design, kept = without_aliased(problem.source.design, X, sets, levels)
    if not design.relations:
        return problem
    return altered(
        problem,
        X=problem.X[:, kept] if sparse.issparse(problem.X) else read_only(problem.X[:, kept]),
        feature_names=design.names,
        observations=data.keep(data.with_intercept(kept)),
        factors=problem.factors.keep(kept),
        source=replace(problem.source, design=design, with_all_columns=problem),
    )


def _not_a_problem(found: str) -> InputError:
    return InputError(
        f"Expected a reflr.Problem, but {found}. Make one with reflr.Problem(X, y), which also "
        "takes options such as l2 and sample_weight, and pass that in place of X and y."
    )
