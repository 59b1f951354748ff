"""What the plots share."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from reflr.errors import InputError
from reflr.numerics.arrays import Floats

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
MARKERS = "os^Dv<>"
DASHES = ("-", "--", "-.", ":")
GRID = 120  # points along each axis: enough for a contour to look smooth


def axes_for(ax: Axes | None, height: float = 4.8) -> Axes:
    return plt.subplots(figsize=(6.4, height), layout="constrained")[1] if ax is None else ax


def require_colours(count: int, what: str, advice: str = "") -> None:
    if count > len(COLOURS):
        limit = f"The plot tells at most {len(COLOURS)} {what} apart, not {count:,}."
        raise InputError(f"{limit} {advice}".rstrip())


def padded(values: Floats, share: float = 0.25) -> tuple[float, float]:
    margin = share * np.ptp(values) or 1.0
    return values.min() - margin, values.max() + margin


def tick_ratios(axis: Axis) -> None:
    """Plain numbers along a logarithmic axis."""
    low, high = axis.get_view_interval()
    if high / low < 300:  # a short axis would hold too few powers of ten
        axis.set_major_locator(MaxNLocator(6) if high / low < 6 else LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(
        FuncFormatter(lambda x, _: f"{x:.10g}" if 1e-5 < x < 1e5 else f"{x:g}")
    )
    axis.set_minor_formatter(NullFormatter())


def label(ax: Axes, names: Sequence[str]) -> None:
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)


def legend(ax: Axes, artists: Iterable[Artist], names: Sequence[str], **placing: Any) -> Axes:
    """Matplotlib would read dollar signs as maths, and hide a name that starts with ``_``."""
    legend = ax.legend(artists, ["-"] * len(names), **placing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    return ax
