r"""DeLong's interval for the area under the ROC curve.

A positive row's *placement* V is the share of the negative rows that it is ranked above, and a
negative row's is the share of the positive rows above it. The area is the mean of either, so with
m positive and n negative rows its variance is

.. math:: \frac{\operatorname{var}(V_+)}{m} + \frac{\operatorname{var}(V_-)}{n}
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.numbers import confidence
from reflr.metrics.predictions import read_predictions
from reflr.metrics.ranking import ranked_by, require_each_class, weight_below
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask


@dataclass(frozen=True, repr=False)
class AucInterval(Printable):
    """The area under the ROC curve, with DeLong's standard error and interval.

    Attributes
    ----------
    estimate, standard_error : float
        The area, and its error. The error is NaN if a class has only one row.
    lower, upper : float
        The ends of Wald's interval, cut off at 0 and at 1, as in R's pROC.
    level : float
        The confidence of the interval.

    Examples
    --------
    >>> import reflr
    >>> reflr.metrics.auc_interval([0, 0, 1, 1], scores=[1, 3, 2, 4]).estimate
    0.75
    """

    estimate: float
    standard_error: float
    lower: float
    upper: float
    level: float

    def _limits(self) -> str:
        return f"{self.lower:.4f} to {self.upper:.4f}"

    def _table(self) -> Table:
        rows = [["std. error", f"{self.standard_error:.4f}"]]
        rows += [[f"{100 * self.level:.10g}% interval", self._limits()]]
        return Table("The AUC, by DeLong's method", ["AUC", f"{self.estimate:.4f}"], rows)


def auc_interval(
    y: object,
    *,
    scores: object = None,
    probabilities: object = None,
    positive: object = None,
    frequency_weight: object = None,
    level: float = 0.95,
) -> AucInterval:
    """The :func:`auc` of two classes, with DeLong's interval. The rows must be independent.

    Parameters
    ----------
    y : column
        The true labels.
    scores, probabilities : array_like
        One of the two, as for :func:`auc`.
    positive : label, optional
        The class that a single column is about.
    frequency_weight : column, optional
        How many identical observations each row stands for.
    level : float, default 0.95
        The confidence of the interval.

    Returns
    -------
    AucInterval

    Raises
    ------
    InputError
        If there are more than two classes, or one of them has no row.

    Examples
    --------
    >>> import reflr
    >>> found = reflr.metrics.auc_interval([0, 0, 0, 1, 1, 1], scores=[1, 2, 4, 3, 5, 6])
    >>> print(round(found.estimate, 3), round(found.lower, 3), found.upper)
    0.889 0.581 1.0
    """
    options = {"scores": scores, "probabilities": probabilities}
    given = read_predictions(y, options, positive, frequency_weight, None)
    if given.classes > 2:
        raise InputError("DeLong's interval is for two classes. Judge one against the rest.")
    require_each_class(given)
    rows = np.arange(len(given.own))
    ranked, ones = ranked_by(given)[:, 0], np.ones(len(rows))
    return delong(ranked, given.own > 0, ones, rows, given.weights, confidence(level))


@np.errstate(all="ignore")
def delong(
    scores: Floats,
    is_positive: Mask,
    weights: Floats,
    units: Indices,
    copies: AnyArray,
    level: float,
) -> AucInterval:
    """For rows in independent ``units``, each with some ``copies``. A unit's rows add up first."""
    places, influence = np.unique(scores, return_inverse=True)[1], np.zeros(len(scores))
    totals = weights * copies[units]
    for own, order in ((~is_positive, places.max() - places), (is_positive, places)):
        placements = weight_below(order, totals * ~own)[own] / totals[~own].sum()
        area = np.average(placements, weights=totals[own])
        count = copies[np.unique(units[own])].sum()
        shares = weights[own] / totals[own].sum() * np.sqrt(count / (count - 1.0))
        influence[own] = shares * (placements - area)
    error = np.sqrt(copies @ np.bincount(units, influence) ** 2)
    lower, upper = np.clip(area + np.array([-error, error]) * ndtri((1 + level) / 2), 0, 1).tolist()
    return AucInterval(float(area), float(error), lower, upper, level)
