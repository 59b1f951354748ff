"""Standardised probabilities and average effects: predict on changed rows, average, and compare."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reflr.data.data import Data
from reflr.errors import InputError
from reflr.inference.delta_method.contrasts import in_the_limit
from reflr.inference.delta_method.fitted import (
    AS_IT_IS,
    AT_INFINITY,
    LOG,
    LOG_ODDS,
    UNDETERMINED,
    Fitted,
    Linearised,
    with_wald_intervals,
)
from reflr.inference.delta_method.quantities import Quantities
from reflr.inference.effects.averages import NEEDS_LEFT_OUT, Average, Averager, ScoreAverager
from reflr.inference.effects.changes import Change, value_text
from reflr.inference.effects.columns import levels_of_columns
from reflr.inference.effects.population import (
    Group,
    Population,
    Setting,
    described,
    read_at,
    read_by,
    require_few,
    values_in,
    variables_of,
)
from reflr.inference.effects.scales import SCALES, Scale
from reflr.inputs.names import chosen
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import floats
from reflr.problem import Problem

# An average has a little of every level's variance. It loses its error only if most is left out.
MOST_LEFT_OUT = 0.5
NO_RISKS = (
    "A conditional model has no {}. They depend on each set's own risk, which conditioning removes "
    'without estimating it. effects(scale="odds ratio") compares rows within a set.'
)
TOO_MANY_LEVELS = (
    "There are no effects of {!r}, which has over {:,} levels. between= compares two of them."
)

Averages = dict[Group, list[list[Average]]]  # for each group, by setting and then by quantity
Question = Callable[[Population], Callable[[Population], list[Average]]]
"""From a chunk's rows as observed, the function that answers for some of them as changed."""


def margins(fitted: Fitted, data: Data[Problem], at: object, by: object) -> Quantities:
    """The mean probability in each setting and group."""
    if data.sample.matched is not None:
        raise InputError(NO_RISKS.format("standardised probabilities"))
    averages = _averages(data, partial(_margin_in, fitted), at, by)
    found = _linearised(fitted, averages, SCALES["odds ratio"], ())
    title = f"Mean predicted probability of {fitted.event}"
    return with_wald_intervals(fitted, title, found, MOST_LEFT_OUT, LOG_ODDS)


def marginal_effects(
    fitted: Fitted,
    data: Data[Problem],
    wanted: object,
    scale: object,
    between: object,
    at: object,
    by: object,
) -> Quantities:
    """Those of the ``wanted`` variables, or of all if that is ``None``."""
    if not (isinstance(scale, str) and scale in SCALES):
        raise InputError(f'scale must be "difference", "ratio" or "odds ratio", but is {scale!r}.')
    problem = data.sample
    if (has_sets := problem.matched is not None) and scale != "odds ratio":
        raise InputError(NO_RISKS.format("marginal effects on the probability"))
    names = variables_of(problem)
    if problem.source:  # one that is only in the offset has no effect to estimate
        names = [*dict.fromkeys(x for f in problem.source.design.factors for x in f.variables)]
    names = [names[j] for j in chosen(names, wanted, "variable")]
    ends = None if between is None else values_in(between, "between")
    if ends is not None and (len(ends) != 2 or len(names) != 1):
        raise InputError(
            'between takes one variable and two values, as in ("age", between=(5, 7)).'
        )
    too_wide = [] if ends else _with_too_many_levels(problem, names)
    if too_wide and (wanted is not None or too_wide == names):
        raise InputError(TOO_MANY_LEVELS.format(too_wide[0], MOST_FITTED_PARAMETERS))
    names = [name for name in names if name not in too_wide]
    question = _Effects(
        fitted,
        ScoreAverager if has_sets else Averager,
        names,
        [] if problem.source or ends else levels_of_columns(data),
        ends,
        wanted is None,
        [*read_at(at, variables_of(problem))[0]],
    )
    averages = _averages(data, question, at, by)
    notes = _notes(problem, averages, scale)
    notes += [TOO_MANY_LEVELS.format(name, MOST_FITTED_PARAMETERS) for name in too_wide]
    found = _linearised(fitted, averages, SCALES["difference" if has_sets else scale], notes)
    title = f"Average marginal effects on the probability of {fitted.event}"
    if scale != "difference":
        title = f"{scale.capitalize()}s of the mean probability of {fitted.event}"
    if has_sets:
        title = f"Odds ratios of {fitted.event} within a set, as geometric means over the rows"
        found = in_the_limit(fitted, found)
    back = AS_IT_IS if scale == "difference" else LOG
    return with_wald_intervals(fitted, title, found, MOST_LEFT_OUT, back)


def _with_too_many_levels(problem: Problem, names: list[str]) -> list[str]:
    """Without a formula, nothing says which dummies are one factor, so they must be named."""
    if not problem.source:
        if len(names) > MOST_FITTED_PARAMETERS:
            raise InputError(
                f"effects takes at most {MOST_FITTED_PARAMETERS:,} columns, not {len(names):,}. "
                "Name the ones that matter."
            )
        return []
    wide = (
        f for f in problem.source.design.factors if len(f.levels or ()) > MOST_FITTED_PARAMETERS
    )
    return [*dict.fromkeys(name for factor in wide for name in factor.variables if name in names)]


def _margin_in(fitted: Fitted, _: Population) -> Callable[[Population], list[Average]]:
    return lambda rows: [Averager(fitted, rows).margin()]


@dataclass(frozen=True)
class _Effects:
    """A :data:`Question`. The rows as observed decide whether a variable has levels or a slope.

    Attributes:
        levels: Without a formula, those of each column that has just two.
        between: Two values to compare in any case.
        is_default: Whether no variable was named, so that those which ``at`` has ``set`` may go.
    """

    fitted: Fitted
    kind: type[Averager]
    names: Sequence[str]
    levels: Sequence[list[float]]
    between: list[Any] | None
    is_default: bool
    set: Sequence[str]

    def __call__(self, observed: Population) -> Callable[[Population], list[Average]]:
        plans = {name: self._plan(observed, name) for name in self.names}
        for name in (name for name in self.set if name in plans and plans[name][0]):
            if not self.is_default or len(plans) == 1:
                raise InputError(
                    f"The effect of {name!r} sets its values itself. Take it out of at."
                )
            del plans[name]
        return lambda rows: [*self._answers(plans, rows)]

    def _plan(self, observed: Population, name: str) -> tuple[list[Change], Any]:
        if self.between is None:
            variable = observed.variable(name, self.levels)
            return variable.changes, variable.values if variable.changes else None
        for value in self.between:
            try:
                observed.take(np.arange(1)).at({name: value})
            except InputError as error:
                if "cannot be predicted" not in str(error):  # that gets a note, and no number
                    raise InputError(re.sub(r" in row \d+", "", str(error))) from None
        import pandas as pd

        label = " vs ".join(map(value_text, self.between[::-1]))
        return [Change(label, 0, 1)], pd.Series(self.between)

    def _answers(
        self, plans: Mapping[str, tuple[list[Change], Any]], rows: Population
    ) -> Iterator[Average]:
        averager = self.kind(self.fitted, rows)
        for name, (changes, values) in plans.items():
            variable = rows.variable(name)
            if changes:
                yield from averager.changes(variable, changes, getattr(values, "array", values))
            elif (is_present := variable.is_present).all():
                yield averager.slope(variable)
            elif is_present.any():
                present = rows.take(np.flatnonzero(is_present))
                yield self.kind(self.fitted, present).slope(present.variable(name))
            else:
                raise InputError(f"{name!r} has no slope in rows where it is always missing.")


def _averages(data: Data[Problem], question: Question, at: object, by: object) -> list[Average]:
    """One pass. They come quantity by quantity, then by setting, and then by group."""
    settings = read_at(at, variables_of(data.sample))
    grouping = read_by(by, data.sample, data.is_in_memory)
    found: Averages = data.reduce(partial(_in_chunk, question, settings, grouping), _merged)
    require_few(len(found), "by")
    groups = sorted(found)

    def named(average: Average, setting: Setting, group: Group) -> Average:
        name = ", ".join(filter(None, [average.name, described(setting), group[1]]))
        return replace(average, name=name or "all rows")

    return [
        named(found[group][s][k], setting, group)
        for k in range(len(found[groups[0]][0]))
        for s, setting in enumerate(settings)
        for group in groups
    ]


@np.errstate(under="ignore")
def _in_chunk(
    question: Question, settings: list[Setting], by: Mapping[str, Any], chunk: Problem
) -> Averages:
    observed = Population.of(chunk)
    answer = question(observed)
    return {group: [answer(rows.at(x)) for x in settings] for group, rows in observed.groups(by)}


def _merged(first: Averages, second: Averages) -> Averages:
    both = {
        group: [[*map(Average.__add__, a, b)] for a, b in zip(each, second[group], strict=True)]
        for group, each in first.items()
        if group in second
    }
    return first | second | both


@np.errstate(all="ignore")
def _linearised(
    fitted: Fitted, averages: Sequence[Average], scale: Scale, notes: Sequence[str]
) -> Linearised:
    """Class by class."""
    values, slopes = zip(*map(scale.of, averages), strict=True)
    estimates = floats(values).T.ravel()
    gradients = np.stack(slopes, axis=1).reshape(len(estimates), -1)
    gaps = {}
    for reason in (NEEDS_LEFT_OUT, UNDETERMINED, AT_INFINITY):
        table = np.zeros((len(averages), len(fitted.reported)), bool)
        for row, each in zip(table, averages, strict=True):
            for mean in filter(None, (each.level, each.after, each.slope)):
                row |= mean.gaps.get(reason, False)
        gaps[reason] = table.T.ravel()
    gaps[UNDETERMINED] |= np.isnan(estimates)  # as a ratio of two limits of 0 is
    gaps[AT_INFINITY] |= np.isinf(estimates)
    estimates[gaps[NEEDS_LEFT_OUT] | gaps[UNDETERMINED]] = np.nan
    gradients[~np.isfinite(estimates)] = 0
    names = fitted.by_class([average.name for average in averages])
    return Linearised(names, estimates, gradients, gaps, notes)


def _notes(problem: Problem, averages: Sequence[Average], scale: str) -> list[str]:
    sloping = {average.name.split(", ")[0] for average in averages if average.slope}
    notes = ["A variable with a slope has its ratio for each unit."] * (
        bool(sloping) and scale != "difference"
    )
    frame = Population.of(problem).source.frame if problem.source else {}  # type: ignore[union-attr]
    return notes + [
        f"The slope of {name!r} is averaged over the rows in which it is not missing."
        for name in frame
        if name in sloping and frame[name].hasnans
    ]
