"""``Quantities``: functions of the parameters, with their errors and intervals."""

from dataclasses import dataclass
from typing import Any, Literal

from reflr.display import Table
from reflr.inference.exports import Columns, Exportable, number_text, p_text
from reflr.numerics.arrays import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Quantities(Exportable):
    """Predictions, margins, effects or contrasts. Each array has an entry for each of ``names``.

    A number that the data do not give is NaN. It prints as a dash, with a note that says why.

    Attributes
    ----------
    names : tuple of str
        What is estimated. With many classes, predictions and effects go class by class.
    estimates : ndarray
        The values at the table's estimates.
    standard_errors : ndarray
        By the delta method, from the table's covariance.
    lower, upper : ndarray
        The ends of each Wald interval, on the table's degrees of freedom.
    p_values : ndarray or None
        Of each Wald test against 0 or, for a ratio, against 1. Probabilities have none.
    level : float
        The confidence of the intervals.

    Examples
    --------
    >>> import reflr
    >>> table = reflr.infer(reflr.Problem({"treated": [0, 1]}, [3, 9], trials=10))
    >>> effects = table.effects()
    >>> print(effects.names, effects.estimates.round(3), effects.standard_errors.round(3))
    ('treated: 1 vs 0',) [0.6] [0.173]
    """

    names: tuple[str, ...]
    estimates: Floats
    standard_errors: Floats
    lower: Floats
    upper: Floats
    p_values: Floats | None
    level: float
    _title: str
    _notes: tuple[str, ...]
    _index: Any = None  # for predictions, that of any pandas frame whose rows they are of

    def to_frame(self, backend: Literal["pandas", "polars"] = "pandas") -> Any:
        """The quantities as a data frame, at full precision.

        Parameters
        ----------
        backend : {"pandas", "polars"}, default "pandas"
            The library, which must be installed.

        Returns
        -------
        DataFrame
            A column for each array. With pandas the names are the index, but predictions for a
            pandas frame keep that frame's index. With many classes, it is below a level ``class``.

        Raises
        ------
        InputError
            If the backend is neither of those.

        Examples
        --------
        >>> import pandas as pd
        >>> import reflr
        >>> table = reflr.infer(reflr.Problem({"dose": [1, 2, 3, 4]}, [2, 7, 13, 18], trials=20))
        >>> table.predict(pd.DataFrame({"dose": [2.5]}, ["Ann"])).to_frame().index.tolist()
        ['Ann']
        """
        frame = super().to_frame(backend)
        return frame if self._index is None or backend != "pandas" else frame.set_axis(self._index)

    def _columns(self) -> Columns:
        columns: Columns = {
            "name": list(self.names),
            "estimate": self.estimates,
            "standard_error": self.standard_errors,
            "lower": self.lower,
            "upper": self.upper,
        }
        return columns if self.p_values is None else columns | {"p_value": self.p_values}

    def _table(self) -> Table:
        header = ["", "estimate", "std. error", "lower", "upper"]
        numbers = self.estimates, self.standard_errors, self.lower, self.upper
        cells = [[*map(number_text, column.tolist())] for column in numbers]
        if self.p_values is not None:
            header.append("p")
            cells.append([*map(p_text, self.p_values.tolist())])
        return Table(self._title, header, list(zip(self.names, *cells, strict=True)), self._notes)
