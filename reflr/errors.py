"""The ways in which reflr declines to answer."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Literal


class ReflrError(Exception):
    """The base class of every error that reflr raises.

    Examples
    --------
    >>> import reflr
    >>> issubclass(reflr.SeparationError, reflr.ReflrError)
    True
    """


class InputError(ReflrError, ValueError):
    """The input is invalid, ambiguous or past a size limit.

    Examples
    --------
    >>> import reflr
    >>> reflr.Problem([1, 2], [0, 1], l2=-1)
    Traceback (most recent call last):
    reflr.errors.InputError: l2 must not be negative, but is ...
    """


class RankDeficientError(ReflrError):
    """Some columns are linearly dependent, so the optimum is not unique.

    Attributes
    ----------
    columns : tuple of str
        The names of the columns that take part in a dependence.
    up_to_rounding : bool
        Whether some dependence holds only within a few ulps of the entries.
    relations : list of lists of fractions.Fraction
        Each has a number for each column and then any intercept, and scores every row 0. With fewer
        rows than parameters, they are those among the first columns. A lasso's tie has none.

    Examples
    --------
    >>> import reflr
    >>> reflr.fit(reflr.Problem({"a": [1, 2, 3, 4], "b": [2, 4, 6, 8]}, [0, 1, 0, 1]))
    Traceback (most recent call last):
    reflr.errors.RankDeficientError: The columns are linearly dependent: a combination ...
    """

    def __init__(
        self,
        message: str,
        *,
        columns: Sequence[str] = (),
        up_to_rounding: bool = False,
        relations: Callable[[], list[list[Fraction]]] = list,
    ) -> None:
        super().__init__(message)
        self.columns = tuple(columns)
        self.up_to_rounding = up_to_rounding
        self._relations = relations

    @cached_property
    def relations(self) -> list[list[Fraction]]:
        """Wide data are refused at once, and searched for a relation only if one is asked for."""
        return self._relations()


class SeparationError(ReflrError):
    """A hyperplane splits the classes, so the loss falls for ever and no optimum exists.

    Attributes
    ----------
    kind : str
        ``"complete"`` if no row lies on the hyperplane, else ``"quasi-complete"``.
    direction : list of fractions.Fraction
        The hyperplane in exact rationals: the coefficients, then the intercept if there is
        one. It scores every positive row at least 0 and every negative row at most 0. For a
        multinomial problem it goes class by class, and no class outscores a row's own.
    columns : tuple of str
        The names of the columns that the direction uses.
    rows : tuple of int
        The positions of the rows that it predicts perfectly, counted from 0. For a
        multinomial problem, those in which it rules out some class.
    up_to_rounding : bool
        Whether the other rows lie on the hyperplane only within a few ulps.
    classes : tuple
        For a multinomial problem, the classes that it separates from all the others or, if
        there is none, those that it rules out in some rows.

    Examples
    --------
    >>> import reflr
    >>> reflr.fit(reflr.Problem([1, 2, 3, 4], [0, 0, 1, 1]))
    Traceback (most recent call last):
    reflr.errors.SeparationError: Complete separation: column 'x0' predicts the class ...
    """

    def __init__(
        self,
        message: str,
        *,
        kind: Literal["complete", "quasi-complete"] = "complete",
        direction: Sequence[Fraction] = (),
        columns: Sequence[str] = (),
        rows: Sequence[int] = (),
        up_to_rounding: bool = False,
        classes: Sequence[object] = (),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.direction = list(direction)
        self.columns = tuple(columns)
        self.rows = tuple(rows)
        self.classes = tuple(classes)
        self.up_to_rounding = up_to_rounding


class ConvergenceError(ReflrError):
    """No answer of the promised accuracy was reached, so none is given.

    Examples
    --------
    >>> import reflr
    >>> reflr.textbook.fit([1, 2, 3, 4], [0, 0, 1, 1])
    Traceback (most recent call last):
    reflr.errors.ConvergenceError: No optimum was found. reflr.fit finds ...
    """
