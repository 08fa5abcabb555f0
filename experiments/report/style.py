"""How figures look: each series differs in colour, marker and dash, so any one tells it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.checks import require_type
from qdecide.estimators.statistics.measured import Measured

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which the colour-blind can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 3)), (0, (1, 3)))

SETTINGS: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "0.92",
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "qdecide",
}


def figure_for(given: "Figure | None", size: tuple[float, float]) -> "Figure":
    """A caller's figure or subfigure, or else a new pyplot figure of this size in inches."""
    from matplotlib.figure import FigureBase

    if given is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="constrained")
    require_type("figure", given, FigureBase)
    return given


def require_axes(axes: object, projection: str = "rectilinear") -> None:
    """Refuse anything but matplotlib axes of this projection."""
    from matplotlib.projections import get_projection_class

    require_type("axes", axes, get_projection_class(projection))


def exact_curve(
    axes: "Axes", x: ArrayLike, y: ArrayLike, series: int, label: str | None = None, **look: Any
) -> None:
    """Draw a computed curve in the look of series number `series`."""
    own: dict[str, Any] = {"color": COLOURS[series], "linestyle": DASHES[series], "linewidth": 1.5}
    axes.plot(x, y, label=label, **own | look)


def measured_points(
    axes: "Axes",
    x: ArrayLike,
    points: Sequence[Measured],
    series: int,
    label: str | None = None,
    scale: ArrayLike = 1,
) -> None:
    """Draw measured figures, each multiplied by its `scale`, with bars of two standard errors."""
    axes.errorbar(
        x,
        np.multiply(scale, [point.mean for point in points]),
        yerr=np.multiply(scale, [2 * point.stderr for point in points]),
        label=label,
        fmt=MARKERS[series],
        color=COLOURS[series],
        markerfacecolor="none",
        markersize=5.5,
        capsize=2.5,
        linewidth=1,
    )


def log_ticks(axes: "Axes", places: Sequence[int]) -> None:
    """Make the x axis logarithmic, with plain numbers at these places alone."""
    axes.set_xscale("log")
    axes.set_xticks(places, map(str, places))
    axes.set_xticks([], minor=True)
