"""A problem's inputs, read and checked: all of its rows, or one chunk of them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.data.sparse import rows_of
from reflr.data.thresholds import ThresholdRows
from reflr.errors import InputError
from reflr.inputs.chunks import Inputs
from reflr.inputs.containers import as_column, refuse_where, require_same_index
from reflr.inputs.features import read_features
from reflr.inputs.formulas import Source
from reflr.inputs.labels import (
    Labels,
    encode,
    encode_many,
    encode_ordered,
    read_labels,
    read_with_levels,
)
from reflr.inputs.matching import in_sets
from reflr.inputs.numbers import Converted, flag, non_negative, row_counts, row_numbers
from reflr.inputs.remainders import remainder
from reflr.limits import LEAST_LEVEL_SHARE
from reflr.models import Binomial, Family, Multinomial, Ordinal, Penalty, PenaltyFactors
from reflr.numerics.arrays import AnyArray, Floats, Matrix, read_only

WEIGHTS = ("sample_weight", "frequency_weight", "sampling_weight")

Remainders = dict[str, Any]  # by each input's name: a float, a vector or a sparse matrix


@dataclass(frozen=True)
class Options:
    """The arguments of a problem that are the same for all rows, as they were given."""

    l2: object
    l1: object
    intercept: object
    positive: object
    multinomial: bool
    ordinal: bool = False


class Known(NamedTuple):
    """What a chunk is told of the whole problem, and of its own place in it."""

    classes: AnyArray
    family: Family
    first_row: int = 0


@dataclass(frozen=True, repr=False, eq=False)
class Checked:
    """The attributes of a problem, which :class:`reflr.Problem` describes."""

    X: Matrix
    y: Floats
    sample_weight: Floats | None
    frequency_weight: Floats | None
    sampling_weight: Floats | None
    clusters: AnyArray | None
    strata: AnyArray | None
    trials: Floats | None
    offset: Floats | None
    l2: float
    l1: float
    intercept: bool
    multinomial: bool
    classes: AnyArray
    feature_names: tuple[str, ...] | None
    observations: Observations
    remainders: Remainders | None
    matched: AnyArray | None = None
    ordinal: bool = False
    first_row: int = 0
    source: Source | None = None
    chunked: "Data[Checked] | None" = None
    factors: PenaltyFactors = PenaltyFactors()  # noqa: RUF009 (it is frozen)


def read_inputs(inputs: Inputs, options: Options, known: Known | None = None) -> Checked:
    """Check and convert every input. If the classes are ``known``, these rows are only a chunk."""
    is_whole = known is None
    lost: Remainders = {}
    l2 = read_strength(options.l2, "l2", lost)
    l1 = read_strength(options.l1, "l1", lost)
    intercept = flag(options.intercept, "intercept") and "matched" not in inputs
    features = read_features(inputs["X"], or_sparse=True)
    has_terms = features.values.shape[1] or (intercept and features is inputs["X"])  # as y ~ 1 has
    if not (has_terms and features.values.shape[0]):
        hint = " For an intercept alone, pass a column of ones and intercept=False."
        hint = hint if features.values.shape[0] else ""
        raise InputError(f"The data are empty: X has shape {features.values.shape}.{hint}")
    rows = features.values.shape[0]
    lost["X"] = features.remainders
    weights = offsets = trials = None
    if (given := _read_weights(inputs, rows, is_whole)) is not None:
        weights = _noted(given, "sample_weight", lost)
    if "offset" in inputs:
        offsets = _noted(row_numbers(inputs["offset"], "offset", rows), "offset", lost)
    if "trials" in inputs:
        trials = _noted(row_counts(inputs["trials"], "trials", rows), "trials", lost)
        outcomes = _noted(row_counts(inputs["y"], "y", rows, trials), "y", lost)
        refuse_where(outcomes > trials, "y", "more successes than trials")
        classes = np.array([0, 1])
        family: Family = Binomial()
    else:
        labels = read_with_levels(inputs["y"], rows)
        classes, outcomes, family = (
            _among(known, labels) if known else _classes_in(labels, weights, options)
        )
    clusters, strata, matched = (
        read_groups(inputs[name], name, rows) if name in inputs else None
        for name in ("clusters", "strata", "matched")
    )
    require_same_index(**inputs)
    data = Observations(
        rows=rows_of(features.values, intercept and not isinstance(family, Ordinal)),
        y=read_only(outcomes),
        family=family,
        penalty=Penalty.on_columns(features.values.shape[1], intercept, l2, l1),
        resolution=features.resolution,
        weight_factors=() if weights is None else (weights,),
        offset=offsets,
    )
    if weights is not None and not weights.all():
        data = data.take(np.flatnonzero(weights))
    if trials is not None:
        data = _ungroup(data, trials[data.sources()])
        if is_whole and (not data.y.any() or data.y.all()):
            absent = "failure" if data.y.any() else "success"
            raise InputError(f"y has one class only: no row of positive weight has a {absent}.")
    if isinstance(family, Ordinal):
        if is_whole and weights is not None:
            _require_gaps(data, classes)
        data = _between_thresholds(data, len(classes))
    if matched is not None and len(classes) > 1:
        shared = {name_of_weights(inputs): weights, "clusters": clusters, "strata": strata}
        if not len(data := in_sets(data, matched, shared)) and is_whole:
            raise InputError(
                "No matched set has both a case and a control, so the data hold no information. "
                "matched must give the rows of one set the same label."
            )
    return Checked(
        X=features.values,
        y=read_only(outcomes),
        sample_weight=weights,
        frequency_weight=weights if "frequency_weight" in inputs else None,
        sampling_weight=weights if "sampling_weight" in inputs else None,
        clusters=clusters,
        strata=strata,
        trials=trials,
        offset=offsets,
        l2=l2,
        l1=l1,
        intercept=intercept,
        multinomial=options.multinomial,
        classes=read_only(classes),
        feature_names=features.names,
        observations=data,
        remainders=of_changed_inputs(lost),
        matched=matched,
        ordinal=options.ordinal,
        first_row=known.first_row if known else 0,
    )


def _classes_in(
    labels: Labels, weights: Floats | None, options: Options
) -> tuple[AnyArray, Floats, Family]:
    """The classes, each row's place among them, and the family."""
    exists = None if weights is None or weights.all() else weights > 0
    if options.ordinal:
        return *encode_ordered(labels, exists), Ordinal()
    if not options.multinomial:
        return *encode(labels, exists, options.positive), Binomial()
    classes, outcomes = encode_many(labels, exists)
    # Contrasts with a rare class would all share its uncertainty.
    commonest = int(np.bincount(outcomes.astype(np.intp), weights).argmax())
    return classes, outcomes, Multinomial(len(classes), baseline=commonest)


def _among(known: Known, labels: Labels) -> tuple[AnyArray, Floats, Family]:
    """The same for classes that are known. Any other label is in a row of no weight."""
    outcomes = np.zeros(len(labels.values))
    for k, label in enumerate(known.classes[1:], 1):
        outcomes[labels.values == label] = k
    return known.classes, outcomes, known.family


def read_strength(value: object, name: str, lost: Remainders) -> float:
    strength = non_negative(value, name)
    lost[name] = remainder(value, strength) or None
    return strength


def of_changed_inputs(lost: Remainders) -> Remainders | None:
    return {name: each for name, each in lost.items() if each is not None} or None


def name_of_weights(inputs: Inputs) -> str:
    """The one option that holds the weights, or ``sample_weight`` if none does."""
    names = [name for name in WEIGHTS if name in inputs]
    if len(names) > 1:
        raise InputError(
            f"Pass {names[0]} or {names[1]}, but not both. A frequency_weight counts copies of a "
            "row, a sampling_weight is a survey's, and a sample_weight leaves that unsaid."
        )
    return names[0] if names else "sample_weight"


def _read_weights(inputs: Inputs, rows: int, must_have_any: bool) -> Converted | None:
    if (name := name_of_weights(inputs)) not in inputs:
        return None
    weights = row_numbers(inputs[name], name, rows)
    refuse_where(weights.values < 0, name, "a negative value")
    if must_have_any and not weights.values.any():
        raise InputError(f"The data are empty: every {name} is zero.")
    return weights


def read_groups(labels: object, name: str, rows: int) -> AnyArray:
    """The name of each row's cluster, stratum or matched set."""
    column = as_column(labels, name, rows)
    if column.dtype.kind in "mM":  # days, say, each of which is a cluster
        refuse_where(np.isnat(column), name, "a missing value")
        return read_only(column.astype(str))
    return read_only(read_labels(column, rows, name).copy())


def _noted(column: Converted, name: str, lost: Remainders) -> Floats:
    """The column's values, once its remainders are noted in ``lost``."""
    lost[name] = column.remainders
    return read_only(column.values)


def _require_gaps(data: Observations, levels: AnyArray) -> None:
    """The gap between a level's two thresholds is in proportion to its share of the weight."""
    totals = np.bincount(data.y.astype(np.intp), data.weights() / data.weights().max())
    for level, share in zip(levels.tolist()[1:-1], totals[1:-1] / totals.sum(), strict=True):
        if share < LEAST_LEVEL_SHARE:
            raise InputError(
                f"The level {level!r} has a share of {share:.1e} of the weight, so float64 could "
                "hardly tell its two thresholds apart. Merge it with a neighbour, or give its rows "
                "the weight 0."
            )


def _between_thresholds(data: Observations, levels: int) -> Observations:
    """An ordinal observation becomes a binary row for each threshold beside it, and their gap."""
    rows, y = ThresholdRows.of(data.rows, data.y.astype(np.intp), levels)
    l2, l1 = (
        np.pad(each[: data.columns], (0, levels - 1)) for each in (data.penalty.l2, data.penalty.l1)
    )
    return replace(
        data,
        rows=rows,
        y=y,
        penalty=Penalty(l2, l1, levels - 1),
        source=data.sources()[rows.source],
        weight_factors=tuple(factor[rows.source] for factor in data.weight_factors),
        offset=None if data.offset is None else data.offset[rows.source] * rows.has_features,
    )


def _ungroup(groups: Observations, trials: Floats) -> Observations:
    """k successes in m trials become a positive row of weight k and a negative one of m − k."""
    counts = np.column_stack([trials - groups.y, groups.y])
    group, label = np.nonzero(counts)
    split = groups.take(group)
    factors = (*split.weight_factors, counts[group, label])
    return replace(split, y=label.astype(np.float64), weight_factors=factors)
