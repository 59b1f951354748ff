"""Put columns on a common scale, which first-order optimizers need and ``fit`` does not.

A normalizer is fitted once, on the training rows, and then applied to any rows. It takes
the numbers at their word: a column that is constant but for its last bit is stretched like any
other, where ``fit`` on the raw column would refuse it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reflr.arrays import AnyArray, Floats, read_only
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.containers import refuse_where, require_type
from reflr.inputs.features import column_names, read_features, read_matching, shaped_like
from reflr.model import Model


@dataclass(frozen=True, repr=False, eq=False)
class Normalizer(Printable):
    """The frozen map ``(X - centre) / scale``, column by column.

    The centre is held in two parts, because the mean of large numbers that lie close together need
    not be a float. All is held in units of ``2**exponent``, so that no square or range overflows.
    """

    method: str
    feature_names: tuple[str, ...] | None
    _exponent: AnyArray
    _anchor: Floats
    _remainder: Floats
    _width: Floats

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
        """Normalise rows. A frame is read by name, and comes back as a frame of the same kind."""
        return self._mapped(
            X,
            lambda x: (np.ldexp(x, -self._exponent) - self._anchor - self._remainder) / self._width,
        )

    def inverse(self, X: object) -> Any:
        """Turn normalised rows back into raw ones."""
        return self._mapped(
            X, lambda u: np.ldexp(u * self._width + self._remainder + self._anchor, self._exponent)
        )

    def raw_model(self, model: Model) -> Model:
        r"""A model fitted on normalised columns, as one that gives the same scores on raw ones.

        .. math:: w_j' = \frac{w_j}{\text{scale}_j}, \qquad b' = b - \sum_j w_j' \, \text{centre}_j
        """
        require_type(model, Model)
        names, columns = self.feature_names, len(self._width)
        found = np.shape(model.coef)[-1]
        if found != columns or (names and model.feature_names not in (None, names)):
            raise InputError(
                f"The model's columns are {column_names(model.feature_names, found)}, "
                f"but the normalizer's are {column_names(names, columns)}."
            )
        coef = model.coef / self._width
        intercept = model.intercept - coef @ self._remainder - coef @ self._anchor
        return replace(
            model,
            coef=read_only(np.ldexp(coef, -self._exponent)),
            intercept=read_only(intercept) if model.multinomial else float(intercept),
            feature_names=names or model.feature_names,
        )

    def _mapped(self, X: object, function: Callable[[Floats], Floats]) -> Any:
        features = read_matching(X, self.feature_names, len(self._width))
        with np.errstate(over="ignore", under="ignore"):
            values = function(features.values)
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

    >>> print(min_max([2.0, 4.0, 10.0]).apply([2.0, 4.0, 12.0]))
    [0.   0.25 1.25]
    """
    x, exponent, names = _shrunk(X)
    least = x.min(axis=0)
    width = x.max(axis=0) - least
    return _normalizer("min_max", names, exponent, least, np.zeros_like(least), width)


@np.errstate(under="ignore")
def z_score(X: object) -> Normalizer:
    r"""Give each column of these rows mean 0 and variance 1. A constant column becomes zeros.

    .. math:: u = \frac{x - \bar x}{\sqrt{\frac{1}{n} \sum_i (x_i - \bar x)^2}}

    >>> print(z_score([1.0, 3.0]).apply([1.0, 2.0, 5.0]))
    [-1.  0.  3.]
    """
    x, exponent, names = _shrunk(X)
    mean = x.mean(axis=0).clip(x.min(axis=0), x.max(axis=0))
    remainder = (x - mean).mean(axis=0)  # what rounding took from the mean
    deviation = np.sqrt(np.square(x - mean - remainder).mean(axis=0))
    return _normalizer("z_score", names, exponent, mean, remainder, deviation)


@np.errstate(under="ignore")
def _shrunk(X: object) -> tuple[Floats, AnyArray, tuple[str, ...] | None]:
    """Each column over a power of two that brings it within ±1, which rounds nothing."""
    features = read_features(X)
    if not features.values.size:
        raise InputError(f"The data are empty: X has shape {features.values.shape}.")
    exponent = np.frexp(np.abs(features.values).max(axis=0))[1]
    # NumPy sums a contiguous column in pairs, which loses far fewer digits.
    return np.ldexp(features.values, -exponent, order="F"), exponent, features.names


def _normalizer(
    method: str,
    names: tuple[str, ...] | None,
    exponent: AnyArray,
    anchor: Floats,
    remainder: Floats,
    width: Floats,
) -> Normalizer:
    constant = width == 0  # such a column is only shifted, in its own units
    anchor = np.where(constant, np.ldexp(anchor, exponent), anchor)
    exponent, width = np.where(constant, 0, exponent), np.where(constant, 1.0, width)
    return Normalizer(method, names, *map(read_only, (exponent, anchor, remainder, width)))
