"""Coefficients: along a path of penalties, and with their intervals."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from reflr.errors import InputError
from reflr.inference import Inference
from reflr.inference.summary.printing import odds_of
from reflr.inputs.containers import require_type
from reflr.inputs.features import column_names
from reflr.models.predictor import names_by_class
from reflr.plot.style import COLOURS, DASHES, axes_for, legend, padded, tick_ratios
from reflr.selection.cross_validation import CrossValidation
from reflr.selection.path import PenaltyPath

MOST_LINES = 300  # more grey lines would only merge into a smear
MOST_ROWS = 200  # the figure grows with them, and is then over 5 feet tall
LARGEST_LOG = 400  # of an odds ratio that is drawn: with the axis's margins, exp is still finite


def penalty_path(path: PenaltyPath, *, ax: Axes | None = None) -> Axes:
    """Each coefficient against the strength of the penalty, which weakens to the right.

    The seven that grow largest are named, and any others are grey.

    Parameters
    ----------
    path : PenaltyPath
        What :func:`reflr.penalty_path` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If ``path`` is not a ``PenaltyPath``.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1])
    >>> reflr.plot.penalty_path(reflr.penalty_path(problem, l2=[10, 1, 0.1])).get_xlabel()
    'l2'
    """
    require_type(path, PenaltyPath)
    order = np.argsort(path.strengths)
    model = path.models[0]
    strengths = path.strengths[order]
    coefs = path.coefs[order].reshape(len(order), -1)
    names = column_names(model.feature_names, np.shape(model.coef)[-1])
    if model.multinomial:
        names = names_by_class(model.classes.tolist(), names)
    sizes = np.abs(coefs).max(axis=0)
    ranked = np.argsort(-sizes, kind="stable")
    ax = axes_for(ax)
    lines = []
    named = np.sort(ranked[: len(COLOURS)])
    rest = ranked[len(COLOURS) :]
    ax.plot(strengths, coefs[:, rest[sizes[rest] > 0][:MOST_LINES]], color="#BBBBBB", linewidth=0.7)
    for j, colour, dashes in zip(named, COLOURS, cycle(DASHES)):
        marker = "o" if len(order) == 1 else ""
        lines += ax.plot(strengths, coefs[:, j], color=colour, linestyle=dashes, marker=marker)
    ax.axhline(0, color="black", linewidth=0.6, zorder=0)
    _along_strengths(ax, path, "coefficient")
    return legend(ax, lines, [names[j] for j in named])


def cross_validation(found: CrossValidation, *, ax: Axes | None = None) -> Axes:
    """The loss of the rows held out against the strength, which weakens to the right.

    Each bar reaches one standard error to either side. Lines mark the two chosen strengths.

    Parameters
    ----------
    found : CrossValidation
        What :func:`reflr.cross_validate` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import reflr
    >>> flowers = reflr.datasets.iris()
    >>> problem = reflr.Problem(flowers.X, flowers.y, multinomial=True)
    >>> ax = reflr.plot.cross_validation(reflr.cross_validate(problem, l2=[100, 1, 0.01]))
    >>> ax.get_xlabel()
    'l2'
    """
    require_type(found, CrossValidation)
    ax = axes_for(ax)
    style = {"color": COLOURS[0], "ecolor": "#AAAAAA", "markersize": 4}
    ax.errorbar(found.strengths, found.losses, found.standard_errors, fmt="o", **style)  # type: ignore[arg-type]
    chosen = {
        "best": (found.best, found.model),
        "within one error": (found.within_one_error, found.model_within_one_error),
    }
    lines, names = [], []
    for (name, (strength, model)), colour, dashes in zip(
        chosen.items(), COLOURS[1:3], DASHES[:2], strict=True
    ):
        lines.append(ax.axvline(strength, color=colour, linestyle=dashes, zorder=0))
        names.append(f"{name}: {strength:.3g}, with {np.count_nonzero(model.coef):,} not zero")
    _along_strengths(ax, found, "mean loss of the rows held out")
    return legend(ax, lines, names, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _along_strengths(ax: Axes, path: PenaltyPath | CrossValidation, name: str) -> None:
    strengths = path.strengths
    if strengths.all():
        ax.set_xscale("log")
    else:  # a logarithmic axis has no place for 0
        ax.set_xscale("symlog", linthresh=strengths.min(where=strengths > 0, initial=1))
        ax.set_xlim(left=0)
    ax.xaxis.set_inverted(True)
    ax.set(xlabel=path.penalty, ylabel=name)


def forest(
    table: Inference, *, terms: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Each odds ratio with its interval, on a logarithmic axis. Intercepts are left out.

    An arrow stands for an end that is infinite. An infinite estimate has no point.

    Parameters
    ----------
    table : Inference
        What :func:`reflr.infer` returned.
    terms : str or sequence of str, optional
        The terms or columns to draw, in this order. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If ``table`` is not an ``Inference``, or has more than 200 odds ratios.

    Examples
    --------
    >>> import reflr
    >>> reflr.plot.forest(reflr.infer(reflr.Problem([0, 1], [3, 9], trials=10))).get_xlabel()
    'odds ratio, with 95% interval'
    """
    require_type(table, Inference)
    shown = np.flatnonzero(~table._intercepts)
    if terms is not None:
        shown = table._places_of(terms)
    if len(shown) > MOST_ROWS:
        raise InputError(
            f"A forest plot shows at most {MOST_ROWS} odds ratios, not {len(shown):,}. Choose some "
            "with terms=."
        )
    logs = np.array([table.lower, table.estimates, table.upper])[:, shown]
    finite = np.append(logs[np.isfinite(logs)].clip(-LARGEST_LOG, LARGEST_LOG), 0)
    ends = np.exp(padded(finite, 0.12))
    lower, middle, upper = np.exp(logs.clip(*np.log(ends)))
    ax = axes_for(ax, height=1.2 + 0.32 * max(len(shown), 3))
    rows = np.arange(len(shown))
    ax.hlines(rows, lower, upper, color=COLOURS[0])
    beyond = np.abs(logs) > LARGEST_LOG
    for x, where, marker in zip(
        (lower, middle, upper),
        (beyond[0], np.abs(logs[1]) <= LARGEST_LOG, beyond[2]),
        "<o>",
        strict=True,
    ):
        ax.plot(x[where], rows[where], marker, color=COLOURS[0], clip_on=False, in_layout=False)
    ax.axvline(1, color="black", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlim=ends, ylim=(len(shown) - 0.4, -0.6))
    ax.set_xlabel(f"odds ratio, with {100 * table.level:.10g}% interval")
    ax.set_title(odds_of(table), fontsize="medium", parse_math=False, wrap=True)
    tick_ratios(ax.xaxis)
    said = {"inf": " (infinite)", "-inf": " (zero)", "nan": " (undetermined)"}
    lacks = np.where(np.isnan(table.standard_errors), " (no interval)", "")
    names = [table.names[j] + said.get(str(table.estimates[j]), lacks[j]) for j in shown]
    ax.set_yticks(rows, names, parse_math=False)
    return ax
