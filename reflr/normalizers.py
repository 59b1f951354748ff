"""Put columns on a common scale, which first-order optimizers need and ``fit`` does not.

A normalizer is fitted once, on the training rows, and then applied to any rows. A column that is
constant but for its rounding counts as constant, as it does in ``fit``. A column of float32
numbers keeps float32's precision, so that ``fit`` can still tell how far to trust it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reflr.data.dense import DenseRows
from reflr.data.rounding import SLACK_ULPS, resolutions
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.containers import refuse_where, require_type
from reflr.inputs.features import column_names, read_features, read_matching, shaped_like
from reflr.inputs.frames import readable
from reflr.model import Model
from reflr.numerics.arrays import EPSILON, AnyArray, Floats, Mask, floats, read_only, spans
from reflr.numerics.formulas import CACHED_ENTRIES, in_blocks


@dataclass(frozen=True, repr=False, eq=False)
class Normalizer(Printable):
    """The frozen map ``(X - centre) / scale``, column by column.

    The centre is held in two parts, because the mean of large numbers that lie close together need
    not be a float. All is held in units of ``2**exponent``, so that no square or range overflows.

    Attributes
    ----------
    method : str
        ``"min_max"`` or ``"z_score"``.
    feature_names : tuple of str or None
        The names of the columns, if they have any.
    centre : ndarray
        What each column loses.
    scale : ndarray
        What each column is then divided by. It is 1 for a constant column.

    Examples
    --------
    >>> import reflr
    >>> normalizer = reflr.normalizers.z_score([1.0, 5.0])
    >>> normalizer.centre.tolist(), normalizer.scale.tolist()
    ([3.0], [2.0])
    """

    method: str
    feature_names: tuple[str, ...] | None
    _exponent: AnyArray
    _anchor: Floats
    _remainder: Floats
    _width: Floats
    # In a column that is constant up to rounding, a value this near the centre is the centre.
    _slack: Floats | float = 0.0
    # A column that was rounded to float32 stays so, or a fit would take its rounding for signal.
    _single: Mask | bool = False

    @property
    def centre(self) -> Floats:
        """What each column loses."""
        return np.ldexp(self._anchor + self._remainder, self._exponent)

    @property
    @np.errstate(over="ignore")
    def scale(self) -> Floats:
        """What each column is then divided by. It is 1 for a constant column."""
        return np.ldexp(self._width, self._exponent)

    def apply(self, X: object) -> Any:
        """Normalise rows.

        Parameters
        ----------
        X : table
            Raw rows. Named columns are matched by name, and others left out.

        Returns
        -------
        table
            The normalised rows, with their names, in the kind of container that ``X`` is. A list
            comes back as an array, records as a dict of columns, and an Arrow stream as a table.

        Raises
        ------
        InputError
            If a column is missing, or a value is not a finite number or would overflow.

        Examples
        --------
        >>> import reflr
        >>> normalizer = reflr.normalizers.z_score([1.0, 5.0])
        >>> print(normalizer.apply([3.0, 7.0]))
        [0. 2.]
        """
        return self._mapped(X, self._normalised)

    def inverse(self, X: object) -> Any:
        """Turn normalised rows back into raw ones.

        Parameters
        ----------
        X : table
            Normalised rows. Named columns are matched by name, and others left out.

        Returns
        -------
        table
            The raw rows, with their names, in the kind of container that ``X`` is. A list
            comes back as an array, records as a dict of columns, and an Arrow stream as a table.

        Raises
        ------
        InputError
            If a column is missing, or a value is not a finite number or would overflow.

        Examples
        --------
        >>> import reflr
        >>> normalizer = reflr.normalizers.z_score([1.0, 5.0])
        >>> print(normalizer.inverse([0.0, 2.0]))
        [3. 7.]
        """
        return self._mapped(
            X, lambda u: np.ldexp(u * self._width + self._remainder + self._anchor, self._exponent)
        )

    def raw_model(self, model: Model) -> Model:
        r"""A model fitted on normalised columns, as one that gives the same scores on raw ones.

        .. math:: w_j' = \frac{w_j}{\text{scale}_j}, \qquad b' = b - \sum_j w_j' \, \text{centre}_j

        An ordinal or a conditional model has no intercept, so all its scores move alike, and so do
        any thresholds. Its probabilities stay the same.

        Parameters
        ----------
        model : Model
            A fit of the columns that :meth:`apply` gives.

        Returns
        -------
        Model

        Raises
        ------
        InputError
            If the model's columns are not the normalizer's.

        Examples
        --------
        >>> import reflr
        >>> normalizer = reflr.normalizers.z_score([1.0, 5.0])
        >>> model = reflr.fit(reflr.Problem(normalizer.apply([1, 2, 3, 4]), [0, 1, 0, 1]))
        >>> print(normalizer.raw_model(model).coef.round(3))
        [0.908]
        """
        require_type(model, Model)
        names = self.feature_names
        columns = len(self._width)
        found = np.shape(model.coef)[-1]
        if found != columns or (names and model.feature_names not in (None, names)):
            raise InputError(
                f"The model's columns are {column_names(model.feature_names, found)}, "
                f"but the normalizer's are {column_names(names, columns)}."
            )
        coef = model.coef / self._width
        intercept = model.intercept - coef @ self._remainder - coef @ self._anchor
        thresholds = None if model.thresholds is None else read_only(model.thresholds - intercept)
        if model.conditional or thresholds is not None:
            intercept = 0.0
        return replace(
            model,
            coef=read_only(np.ldexp(coef, -self._exponent)),
            intercept=read_only(intercept) if model.multinomial else float(intercept),
            feature_names=names or model.feature_names,
            thresholds=thresholds,
        )

    def _normalised(self, x: Floats) -> Floats:
        centred = np.ldexp(x, -self._exponent) - self._anchor - self._remainder
        u = floats(centred / self._width)
        u[np.abs(centred) <= self._slack] = 0.0
        single = np.flatnonzero(np.broadcast_to(self._single, self._width.shape))
        digits, exponent = np.frexp(u[:, single])
        u[:, single] = np.ldexp(floats(digits.astype(np.float32)), exponent)
        return u

    def _mapped(self, X: object, function: Callable[[Floats], Floats]) -> Any:
        X = readable(X, "X")
        features = read_matching(X, self.feature_names, len(self._width))
        with np.errstate(over="ignore", under="ignore"):
            values = in_blocks(function)(features.values)
        refuse_where(np.isinf(values), "X", "a value too far from the fitted rows for float64")
        return shaped_like(X, values, features.names)

    def _table(self) -> Table:
        names = column_names(self.feature_names, len(self._width))
        rows = zip(names, self.centre, self.scale, strict=True)
        return Table(
            f"{self.method}: (X - centre) / scale",
            ["", "centre", "scale"],
            [[name, f"{centre:.6g}", f"{scale:.6g}"] for name, centre, scale in rows],
        )


def min_max(X: object) -> Normalizer:
    r"""Map each column of these rows onto 0 to 1. A constant column becomes zeros.

    .. math:: u = \frac{x - \min x}{\max x - \min x}

    Parameters
    ----------
    X : table
        The training rows.

    Returns
    -------
    Normalizer

    Raises
    ------
    InputError
        If ``X`` is empty or a SciPy sparse matrix, or a value is not a finite number.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.normalizers.min_max([2.0, 4.0, 10.0]).apply([2.0, 4.0, 12.0]))
    [0.   0.25 1.25]
    """
    columns = _Shrunk(X)
    least, most = columns.least, columns.most
    return columns.normalizer("min_max", least, np.zeros_like(least), most - least)


@np.errstate(under="ignore")
def z_score(X: object) -> Normalizer:
    r"""Give each column of these rows mean 0 and variance 1. A constant column becomes zeros.

    .. math:: u = \frac{x - \bar x}{\sqrt{\frac{1}{n} \sum_i (x_i - \bar x)^2}}

    Parameters
    ----------
    X : table
        The training rows.

    Returns
    -------
    Normalizer

    Raises
    ------
    InputError
        If ``X`` is empty or a SciPy sparse matrix, or a value is not a finite number.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.normalizers.z_score([1.0, 3.0]).apply([1.0, 2.0, 5.0]))
    [-1.  0.  3.]
    """
    columns = _Shrunk(X)
    x = columns.x
    mean = x.mean(axis=0).clip(columns.least, columns.most)  # a constant column's may round off it
    x -= mean
    remainder = x.mean(axis=0)  # what rounding took from the mean
    x -= remainder
    deviation = np.sqrt(np.square(x, out=x).mean(axis=0))
    return columns.normalizer("z_score", mean, remainder, deviation)


class _Shrunk:
    """A copy ``x`` of each column over a power of two that brings it within ±1, exactly."""

    @np.errstate(under="ignore")
    def __init__(self, X: object) -> None:
        features = read_features(X)
        values = features.values
        self.names = features.names
        if not values.size:
            raise InputError(f"The data are empty: X has shape {values.shape}.")
        # NumPy sums a contiguous column in pairs, which loses far fewer digits.
        self.x = np.empty(values.shape, order="F")
        for span in spans(len(values), max(CACHED_ENTRIES // values.shape[1], 64)):
            self.x[span] = values[span]
        ends = np.array([self.x.min(axis=0), self.x.max(axis=0)])
        largest, self.exponent = np.frexp(np.abs(ends).max(axis=0))
        self.least, self.most = np.ldexp(ends, -self.exponent)
        np.ldexp(self.x, -self.exponent, out=self.x)
        self.resolution = resolutions(DenseRows(values, intercept=False), features.resolution)
        # Rounding may have moved one entry up by its slack, and another down.
        self.slack = 2 * SLACK_ULPS * self.resolution * largest

    @np.errstate(under="ignore")
    def normalizer(
        self, method: str, anchor: Floats, remainder: Floats, width: Floats
    ) -> Normalizer:
        """A constant column is only shifted, in its own units."""
        constant = self.most - self.least <= self.slack
        to_own_units = np.where(constant, self.exponent, 0)
        slack = np.where(constant & (width > 0), self.slack, 0.0)
        return Normalizer(
            method,
            self.names,
            _exponent=read_only(self.exponent - to_own_units),
            _anchor=read_only(np.ldexp(anchor, to_own_units)),
            _remainder=read_only(np.ldexp(remainder, to_own_units)),
            _width=read_only(np.where(constant, 1.0, width)),
            _slack=read_only(np.ldexp(slack, to_own_units)),
            _single=read_only(self.resolution > EPSILON),
        )
