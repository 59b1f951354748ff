"""Pictures of data, models and runs. This needs matplotlib: install reflr with the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the Axes. The colours are Okabe and
Ito's, which colour-blind readers can tell apart, and markers or dashes say the same again.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.ticker import MaxNLocator

from reflr import activations as functions
from reflr.arrays import Floats
from reflr.errors import InputError
from reflr.inputs.containers import require_same_index, require_type
from reflr.inputs.features import Features, column_names, read_features, read_matching
from reflr.inputs.labels import read_labels
from reflr.model import Model
from reflr.objective import objective_of
from reflr.path import PenaltyPath
from reflr.problem import Problem
from reflr.softmax import softmax
from reflr.training import Run

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
MARKERS = "os^Dv<>"
DASHES = ("-", "--", "-.", ":")
GRID = 120
MOST_LINES = 300

Runs = Run | Sequence[Run] | Mapping[str, Run]


def classes(X: object, y: object, *, ax: Axes | None = None) -> Axes:
    """The rows of two columns as points, with a colour and a marker for each class."""
    return _scatter(read_features(X), X, y, None, ax)


def boundary(
    model: Model, X: object, y: object, *, offset: float | None = None, ax: Axes | None = None
) -> Axes:
    """The classes, the line where the model's probability is 0.5, and that probability as shading.

    For a multinomial model, the lines part the regions in which each class is the likeliest, and
    the shading mixes the classes' colours by their probabilities.

    ``offset`` is the one offset at which to draw a model that was fitted with offsets.
    """
    require_type(model, Model)
    features = read_matching(X, model.feature_names, np.shape(model.coef)[-1])
    ax = _scatter(features, X, y, model.classes.tolist(), ax)
    limits = ax.get_xlim(), ax.get_ylim()
    across, up = np.meshgrid(*(np.linspace(*pair, GRID) for pair in limits))
    points = np.column_stack([across.ravel(), up.ravel()])
    z = model.decision_function(points, offset=offset)
    if model.multinomial:
        _regions(ax, across, up, z.reshape(GRID, GRID, -1))
    else:
        _two_sides(ax, across, up, z.reshape(GRID, GRID), model.classes.tolist()[-1])
    ax.set(xlim=limits[0], ylim=limits[1])
    return ax


def losses(runs: Runs, *, above: float | None = None, ax: Axes | None = None) -> Axes:
    """The mean loss against the step, for one run, several, or a mapping from names to runs.

    With ``above`` as the least possible loss, it shows the excess on a logarithmic axis. A straight
    line then means that each step gains the same number of digits.
    """
    named = _named(runs)
    ax, lines = _axes(ax), []
    # A run that diverged leaves the picture through the top, and does not flatten the others.
    top = 1.1 * max(
        5 * run.losses[0] if run.status == "diverged" else run.losses.max() for _, run in named
    )
    for (_, run), colour, dashes in zip(named, cycle(COLOURS), cycle(DASHES)):
        values = np.minimum(run.losses, 100 * top)
        if above is not None:
            values = np.where(values > above, values - above, np.nan)
        lines += ax.plot(run.steps, values, color=colour, linestyle=dashes)
    if above is None:
        ax.set(xlabel="step", ylabel="mean loss", ylim=(0, top))
    else:
        ax.set(xlabel="step", ylabel="mean loss above its least", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _legend(ax, lines, [name for name, _ in named])


def paths(problem: Problem, runs: Runs, *, ax: Axes | None = None) -> Axes:
    """The iterates of runs over the contours of the mean loss, for a problem of two parameters.

    The picture frames the runs, unless the limits of ``ax`` were set beforehand.
    """
    named, objective = _named(runs), objective_of(problem)
    sizes = {len(problem.parameter_names), *(run.iterates.shape[1] for _, run in named)}
    if sizes != {2}:
        raise InputError(f"paths draws two parameters, intercept included, not {max(sizes - {2})}.")
    ax, lines = _axes(ax), []
    for (_, run), colour, marker in zip(named, cycle(COLOURS), cycle(MARKERS)):
        lines += ax.plot(*run.iterates.T, color=colour, marker=marker, markersize=3, linewidth=1)
    # A run that diverged leaves the picture, unless there is no other.
    framed = [run for _, run in named if run.status != "diverged"] or [run for _, run in named]
    points = np.vstack([run.iterates for run in framed])
    limits = [_padded(values[np.abs(values) < 1e100]) for values in points.T]
    if not ax.get_autoscale_on():
        limits = [ax.get_xlim(), ax.get_ylim()]
    across, up = np.meshgrid(*(np.linspace(*pair, GRID // 2) for pair in limits))
    heights = np.apply_along_axis(objective.loss, 2, np.dstack([across, up]))
    levels = np.unique(np.quantile(heights, np.linspace(0.07, 0.97, 12) ** 2))
    ax.contour(across, up, heights, levels, colors="#999999", linewidths=0.6, zorder=0)
    ax.set(xlim=limits[0], ylim=limits[1])
    _label(ax, problem.parameter_names)
    return _legend(ax, lines, [name for name, _ in named])


def penalty_path(path: PenaltyPath, *, ax: Axes | None = None) -> Axes:
    """Each coefficient against the strength of the penalty, which weakens to the right.

    The seven that grow largest are named, and any others are grey.
    """
    require_type(path, PenaltyPath)
    order, model = np.argsort(path.strengths), path.models[0]
    strengths, coefs = path.strengths[order], path.coefs[order].reshape(len(order), -1)
    names = column_names(model.feature_names, np.shape(model.coef)[-1])
    if model.multinomial:
        names = [f"{label}:{name}" for label in model.classes.tolist() for name in names]
    sizes = np.abs(coefs).max(axis=0)
    ranked, ax, lines = np.argsort(-sizes, kind="stable"), _axes(ax), []
    named, rest = np.sort(ranked[: len(COLOURS)]), ranked[len(COLOURS) :]
    ax.plot(strengths, coefs[:, rest[sizes[rest] > 0][:MOST_LINES]], color="#BBBBBB", linewidth=0.7)
    for j, colour, dashes in zip(named, COLOURS, cycle(DASHES)):
        marker = "o" if len(order) == 1 else ""
        lines += ax.plot(strengths, coefs[:, j], color=colour, linestyle=dashes, marker=marker)
    ax.axhline(0, color="black", linewidth=0.6, zorder=0)
    if strengths[0] > 0:
        ax.set_xscale("log")
    else:  # a logarithmic axis has no place for 0
        ax.set_xscale("symlog", linthresh=strengths.min(where=strengths > 0, initial=1))
        ax.set_xlim(left=0)
    ax.xaxis.set_inverted(True)
    ax.set(xlabel=path.penalty, ylabel="coefficient")
    return _legend(ax, lines, [names[j] for j in named])


def activations(*, derivatives: bool = False, ax: Axes | None = None) -> Axes:
    """The sigmoid, tanh and ReLU, or their derivatives."""
    ax, z, names = _axes(ax), np.linspace(-4, 4, 801), ["sigmoid", "tanh", "relu"]
    lines = []
    for name, colour, dashes in zip(names, COLOURS, DASHES, strict=False):
        function = getattr(functions, f"{name}_derivative" if derivatives else name)
        lines += ax.plot(z, function(z), color=colour, linestyle=dashes)
    ax.set(xlabel="score z", ylabel="slope" if derivatives else "activation")
    ax.set_ylim((-0.05, 1.1) if derivatives else (-1.1, 2))
    ax.grid(alpha=0.3)
    return _legend(ax, lines, ["sigmoid", "tanh", "ReLU"])


def _two_sides(ax: Axes, across: Floats, up: Floats, z: Floats, positive: object) -> None:
    shades = LinearSegmentedColormap.from_list("probability", ["#9CC8E1", "white", "#EFC09C"])
    shading = ax.contourf(
        across, up, functions.sigmoid(z), np.linspace(0, 1, 11), cmap=shades, zorder=0
    )
    ax.figure.colorbar(shading, ax=ax).set_label(f"probability of {positive}", parse_math=False)
    if z.min() < 0 < z.max():  # a contour has no slope to compute, so it may be vertical
        ax.contour(across, up, z, [0], colors="black", linewidths=1.5)


def _regions(ax: Axes, across: Floats, up: Floats, z: Floats) -> None:
    colours = np.array([to_rgb(colour) for colour in COLOURS[: z.shape[-1]]])
    tints = (1 - 0.3 * softmax(z) @ (1 - colours)).clip(0, 1)
    ax.pcolormesh(across, up, tints, shading="nearest", zorder=0, rasterized=True)
    for k in range(z.shape[-1]):
        lead = z[..., k] - np.delete(z, k, axis=-1).max(axis=-1)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors="black", linewidths=1.5)


def _scatter(
    features: Features, X: object, y: object, order: list[object] | None, ax: Axes | None
) -> Axes:
    rows, columns = features.values.shape
    if columns != 2 or not rows:
        raise InputError(f"The plot needs rows of two columns, but X has shape {(rows, columns)}.")
    labels = read_labels(y, rows)
    require_same_index(X=X, y=y)
    present = np.unique(labels).tolist()
    shown = [*(order or []), *(label for label in present if label not in (order or []))]
    if len(shown) > len(COLOURS):
        raise InputError(f"The plot tells at most {len(COLOURS)} classes apart, not {len(shown)}.")
    ax = _axes(ax)
    points = [
        ax.scatter(*features.values[labels == label].T, color=colour, marker=marker, sizes=[22])
        for label, colour, marker in zip(shown, COLOURS, MARKERS, strict=False)
    ]
    _label(ax, column_names(features.names, 2))
    return _legend(ax, points, [str(label) for label in shown])


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _named(runs: Runs) -> list[tuple[str, Run]]:
    each = list(runs.values()) if isinstance(runs, Mapping) else runs
    each = each if isinstance(each, Sequence) else [each]
    if not each:
        raise InputError("There are no runs to draw.")
    for run in each:
        require_type(run, Run)
    names = map(str, runs) if isinstance(runs, Mapping) else (run.optimizer for run in each)
    named = zip(names, each, strict=True)
    return [
        (f"{name} (diverged)" if run.status == "diverged" else name, run) for name, run in named
    ]


def _padded(values: Floats) -> tuple[float, float]:
    margin = 0.25 * np.ptp(values) or 1.0
    return values.min() - margin, values.max() + margin


def _label(ax: Axes, names: Sequence[str]) -> None:
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)


def _legend(ax: Axes, artists: Iterable[Artist], names: Sequence[str]) -> Axes:
    """Matplotlib would read dollar signs as maths, and hide a name that starts with ``_``."""
    legend = ax.legend(artists, ["-"] * len(names))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    return ax
