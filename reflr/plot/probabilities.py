"""Predicted probability against one variable."""

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from reflr.display import listing, nearest
from reflr.errors import InputError
from reflr.inference import Inference
from reflr.inference.delta_method.contrasts import log_odds_ratios
from reflr.inference.summary.coefficients import odds
from reflr.inputs.containers import as_array, require_type
from reflr.inputs.labels import position_of
from reflr.model import new_rows
from reflr.numerics.arrays import Floats, dense, floats
from reflr.plot.style import (
    COLOURS,
    DASHES,
    MARKERS,
    axes_for,
    label,
    legend,
    require_colours,
    tick_ratios,
)
from reflr.plot.variables import Variable, typical_offset, variables_of
from reflr.problem import require_problem

MOST_LEVELS = 40  # the names of more would overlap along the axis
AXIS_LETTERS = 50  # about this many fit side by side under a figure of the default size
NOTE_LETTERS = 65  # and this many in a line of the smaller type of the note
# Matplotlib's search for a free corner does not see bars, so their legend goes outside.
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


@dataclass(frozen=True)
class _Curve:
    name: str
    estimates: Floats
    lower: Floats
    upper: Floats


def probability(
    table: Inference,
    variable: str,
    *,
    by: str | None = None,
    at: Mapping[str, object] | None = None,
    event: object = None,
    reference: object = None,
    offset: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The predicted probability against one variable, with its confidence band.

    A factor, or a variable with two values, has points with bars instead. The intervals are those
    of ``table.predict``, and hold point by point. Each other variable is held at its median or its
    commonest level, by the fit's weights, and a note under the axis says where.

    Without a formula, every column is a variable of its own. If columns are tied together, as a
    square or a factor's dummies are, use :meth:`reflr.Problem.from_formula`.

    Parameters
    ----------
    table : Inference
        What :func:`reflr.infer` returned.
    variable : str
        The one along the axis. Columns without names are ``"x0"``, ``"x1"`` and so on.
    by : str, optional
        A second variable, with a curve for each of its levels or else for each of its quartiles.
    at : dict, optional
        Values in place of the defaults, by name: one for a variable that is held, and a sequence
        for ``variable`` or ``by``.
    event : label, optional
        The class whose probability is drawn. By default it is the positive one or, for a
        multinomial or an ordinal problem, each class.
    reference : object, optional
        A value of ``variable``. The curve is then the odds ratio against that value, with the
        intervals of ``table.contrast``. A multinomial model's are against its baseline class.
    offset : float, optional
        For a problem that was given a column of offsets, the one to use in place of their median.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If a name, a level or a class is unknown, or there are over 7 curves or 40 levels to draw.
        A conditional model needs a ``reference``, since its probabilities are those within a set.

    Examples
    --------
    >>> import reflr
    >>> flowers = reflr.datasets.iris().to_frame()
    >>> two = flowers[flowers["species"] != "setosa"]
    >>> problem = reflr.Problem.from_formula("species ~ petal_width + sepal_width", two)
    >>> ax = reflr.plot.probability(reflr.infer(problem), "petal_width", at={"sepal_width": 3})
    >>> ax.get_ylabel()
    'probability of virginica'
    """
    require_type(table, Inference)
    require_problem(table._problem, "plot.probability")
    if table.sets and reference is None:
        raise InputError(
            "A conditional model has no probability to draw: a row's depends on the other rows of "
            "its set. Pass reference= with a value of the variable, for odds ratios against it."
        )
    variables = variables_of(table._problem)
    values = _values(variables, variable, by, {} if at is None else at)
    across = values.pop(variable)
    is_factor = variables[variable].is_factor
    if is_factor and len(across) > MOST_LEVELS:
        raise InputError(
            f"The axis shows at most {MOST_LEVELS} levels, but {variable!r} has {len(across):,}. "
            f"Choose some, with at={{{variable!r}: [...]}}."
        )
    groups = [{}] if by is None else [{by: level} for level in values.pop(by)]
    held = {name: value for name, [value] in values.items()}
    events = _events(table, event) if reference is None else _compared(table, event)
    find = _predicted if reference is None else partial(_odds_ratios, {variable: reference})
    advice = "Choose one class with event=, or fewer values of by with at=."
    require_colours(len(events) * len(groups), "curves", advice)
    offset = typical_offset(table._problem) if offset is None else offset
    curves = []
    for (k, name), group in product(events.items(), groups):
        rows = {each: [value] * len(across) for each, value in (held | group).items()}
        rows[variable] = across
        title = ", ".join([name] * (len(events) > 1) + _settings(group))
        curves.append(_Curve(title, *find(table, {n: rows[n] for n in variables}, offset, k)))
    ax = axes_for(ax)
    artists = _points(ax, across, curves) if is_factor else _bands(ax, across, curves)
    subject = "each class" if len(events) > 1 else next(iter(events.values()))
    if reference is None:
        label(ax, [variable, f"probability of {subject}"])
        ax.set_ylim(np.clip(ax.get_ylim(), 0, 1).tolist(), auto=None)
    else:
        label(ax, [variable, f"odds ratio against {variable} = {_text(reference)}"])
        source = table._problem.source
        title = f"{f'{source.response}: odds' if source else 'Odds'} of {subject}"
        ax.set_title(title, fontsize="medium", parse_math=False)
        ax.axhline(1, color="black", linewidth=0.8, zorder=0)
        ax.set_yscale("log")
        tick_ratios(ax.yaxis)
    _note(
        ax, table.level, _settings(held) + ([] if offset is None else _settings({"offset": offset}))
    )
    if curves[0].name:
        legend(ax, artists, [curve.name for curve in curves], **(BESIDE if is_factor else {}))
    return ax


def _values(
    variables: dict[str, Variable], across: str, by: str | None, at: Mapping[str, object]
) -> dict[str, list[Any]]:
    """The values at which to predict, for each variable."""
    if not isinstance(at, Mapping):
        raise InputError(f"at must be a dict from names to values, but is {at!r}.")
    for name in [across, *([] if by is None else [by]), *at]:
        if not isinstance(name, str) or name not in variables:
            known = listing([*map(repr, variables)]) or "none"
            hint = nearest(str(name), variables)
            raise InputError(f"The fit has no variable {name!r}. It has {known}.{hint}")
    if by == across:
        raise InputError(f"{by!r} is along the axis, so by must name another variable.")
    values = {name: [each.typical()] for name, each in variables.items()}
    values[across] = variables[across].span()
    if by is not None:
        values[by] = variables[by].few()
    for name, given in at.items():
        values[name] = as_array(given, f"at[{name!r}]").ravel().tolist()
        varies = name in (across, by)
        if not values[name] or (len(values[name]) > 1 and not varies):
            wanted = "some values" if varies else "one value, unless by names it"
            raise InputError(f"at[{name!r}] must hold {wanted}, but has {len(values[name])}.")
    return values


def _events(table: Inference, event: object) -> dict[int, str]:
    """The places of the classes to draw, and their names."""
    classes = table._problem.classes
    names = dict(enumerate(map(str, table.class_counts)))
    if event is not None:
        k = position_of(event, classes, "event")
        return {k: names[k]}
    return names if table._fitted.has_each_class else {1: names[1]}


def _compared(table: Inference, event: object) -> dict[int, str]:
    """The same for odds ratios, of which a baseline has none."""
    if table._problem.ordinal:
        if event is not None:
            raise InputError("An ordinal model has one odds ratio for all levels. Leave out event.")
        return {1: "a higher level"}
    events = _events(table, event)
    if table._problem.multinomial:
        events.pop(table._fitted.baseline, None)
    if not events:
        raise InputError(f"{event!r} is the baseline, so choose another event.")
    return events


def _odds_ratios(
    reference: dict[str, Any],
    table: Inference,
    rows: dict[str, list[Any]],
    offset: float | None,
    k: int,
) -> tuple[Floats, Floats, Floats]:
    """Those of class k in each row against the ``reference``, and the ends of their intervals."""
    rows = {name: [*values, reference.get(name, values[0])] for name, values in rows.items()}
    count = len(next(iter(rows.values())))
    sets = np.zeros(count) if table.sets else None
    with _asking_for(table, rows) as given:
        X, offsets = new_rows(table._model, given, offset, sets)
    found = log_odds_ratios(table._fitted, dense(X), np.broadcast_to(offsets, count), k)
    return odds(found.estimates), odds(found.lower), odds(found.upper)


@contextmanager
def _asking_for(table: Inference, rows: dict[str, list[Any]]) -> Iterator[object]:
    """The rows as the model reads them. An error says why they were asked for."""
    try:
        yield np.transpose([*rows.values()]) if table._problem.feature_names is None else rows
    except InputError as error:
        first = listing(_settings({name: values[0] for name, values in rows.items()}))
        raise InputError(
            f"The plot asks for a row at each point, starting at {first}. {error} To choose other "
            "values, pass at=."
        ) from None


def _predicted(
    table: Inference, rows: dict[str, list[Any]], offset: float | None, k: int
) -> tuple[Floats, Floats, Floats]:
    """The probability of class k in each row, and the ends of its interval."""
    problem = table._problem
    with _asking_for(table, rows) as given:
        found = table.predict(given, offset=offset)
    if table._fitted.has_each_class:
        shape = len(problem.classes), -1
        return tuple(each.reshape(shape)[k] for each in (found.estimates, found.lower, found.upper))
    if k == 0:
        return 1 - found.estimates, 1 - found.upper, 1 - found.lower
    return found.estimates, found.lower, found.upper


def _bands(ax: Axes, across: list[Any], curves: list[_Curve]) -> list[Artist]:
    order = np.argsort(across)
    x = floats(across)[order]
    lines: list[Artist] = []
    for curve, colour, dashes in zip(curves, COLOURS, cycle(DASHES)):
        ends = curve.lower[order], curve.upper[order]
        ax.fill_between(x, *ends, color=colour, alpha=0.18, linewidth=0)
        marker = "o" if len(x) == 1 else ""
        lines += ax.plot(x, curve.estimates[order], color=colour, linestyle=dashes, marker=marker)
    return lines


def _points(ax: Axes, levels: list[Any], curves: list[_Curve]) -> list[Artist]:
    places = np.arange(len(levels))
    shifts = np.linspace(-0.3, 0.3, len(curves) + 2)[1:-1]  # side by side, so that no bar is hidden
    points: list[Artist] = []
    for curve, shift, colour, marker in zip(curves, shifts, COLOURS, MARKERS, strict=False):
        ax.vlines(places + shift, curve.lower, curve.upper, color=colour)
        points += ax.plot(places + shift, curve.estimates, marker, color=colour, clip_on=False)
    names = [*map(_text, levels)]
    is_crowded = len(names) * (1 + max(map(len, names))) > AXIS_LETTERS
    slant: dict[str, Any] = {
        "rotation": 45,
        "horizontalalignment": "right",
        "rotation_mode": "anchor",
    }
    ax.set_xticks(places, names, parse_math=False, **(slant if is_crowded else {}))
    ax.set_xlim(-0.5, len(levels) - 0.5)
    return points


def _note(ax: Axes, level: float, settings: list[str]) -> None:
    held = f" Held at {listing(settings)}." if settings else ""
    ax.annotate(
        textwrap.fill(f"{100 * level:.10g}% intervals.{held}", NOTE_LETTERS),
        xy=(0.5, 0),
        xycoords=ax.xaxis.label,
        xytext=(0, -5),
        textcoords="offset points",
        horizontalalignment="center",
        verticalalignment="top",
        fontsize="small",
        parse_math=False,
    )


def _settings(values: Mapping[str, object]) -> list[str]:
    return [f"{name} = {_text(value)}" for name, value in values.items()]


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value + 0:.15g}" if value.is_integer() else f"{value:.6g}"
