"""Linear combinations of a table's estimates, as the user writes them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from reflr.errors import InputError
from reflr.inference.delta_method.fitted import (
    AT_INFINITY,
    UNDETERMINED,
    Fitted,
    Linearised,
    with_wald_intervals,
)
from reflr.inference.delta_method.quantities import Quantities
from reflr.inputs.names import position_named
from reflr.numerics.arrays import Floats

EXAMPLE = "{'a': 1, 'b': -1}"


def contrasts(fitted: Fitted, given: object, names: Sequence[str]) -> Quantities:
    """Under separation each is its limit."""
    labels, rows = _read(given, names)
    return with_wald_intervals(fitted, "Contrasts of log-odds", combinations(fitted, labels, rows))


def log_odds_ratios(fitted: Fitted, X: Floats, offsets: Floats, k: int) -> Quantities:
    """Those of class k against the other or the baseline, in each row against the last."""
    weights = np.zeros((len(X) - 1, *fitted.table.shape))
    sign = 1 if k or fitted.multinomial else -1
    weights[:, fitted.scored.searchsorted(k) * fitted.multinomial, : X.shape[1]] = X[:-1] - X[-1]
    found = combinations(fitted, [""] * len(weights), sign * weights.reshape(len(weights), -1))
    estimates = found.estimates + sign * (offsets[:-1] - offsets[-1])
    return with_wald_intervals(fitted, "", replace(found, estimates=estimates))


def combinations(fitted: Fitted, labels: Sequence[str], rows: Floats) -> Linearised:
    """Each row's combination of the estimates."""
    used = rows.any(axis=0)
    estimates = rows[:, used] @ fitted.estimates[used]
    return in_the_limit(fitted, Linearised(labels, estimates, rows, {}, notes=()))


def in_the_limit(fitted: Fitted, linear: Linearised) -> Linearised:
    """Under separation, where these linear functions of the estimates tend."""
    if not fitted.limits:
        return linear
    limits, gaps = fitted.limits.of(linear.gradients), {**linear.gaps}
    for reason, applies in ((UNDETERMINED, np.isnan(limits)), (AT_INFINITY, np.isinf(limits))):
        gaps[reason] = applies | gaps.get(reason, False)
    return replace(linear, estimates=linear.estimates + limits, gaps=gaps)


def _read(given: object, names: Sequence[str]) -> tuple[list[str], Floats]:
    """A label for each contrast, and its row of weights."""
    if isinstance(given, Mapping) and given and all(map(_is_mapping, given.values())):
        return [*map(str, given)], np.array([_weights(each, names) for each in given.values()])
    several = given if isinstance(given, list | tuple) and given else [given]
    weights = np.array([_weights(each, names) for each in several])
    return [_written(each) for each in several], weights


def _is_mapping(value: object) -> bool:
    return hasattr(value, "items")  # a pandas Series is no Mapping


def _weights(contrast: Any, names: Sequence[str]) -> Floats:
    if not _is_mapping(contrast):
        raise InputError(
            f"A contrast maps the names of estimates to numbers, as {EXAMPLE} does, but this one "
            f"has type {type(contrast).__name__}."
        )
    weights = np.zeros(len(names))
    for name, weight in contrast.items():
        place = position_named(names, name, "estimate")
        if not isinstance(weight, Real | Decimal) or not math.isfinite(weight):
            raise InputError(f"The weight of {name!r} must be a finite number, but is {weight!r}.")
        weights[place] += float(weight)
    if not weights.any():
        raise InputError(f"A contrast needs a weight that is not 0, as {EXAMPLE} has.")
    return weights


def _written(contrast: Any) -> str:
    """As in ``2 * a - b``."""
    text = ""
    for name, weight in contrast.items():
        if weight:
            factor = "" if abs(weight) == 1 else f"{abs(float(weight)):.10g} * "
            text += f" {'-' if weight < 0 else '+'} {factor}{name}"
    return text[3:] if text.startswith(" +") else f"-{text[3:]}"
