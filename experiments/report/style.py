"""How figures look: each series differs in colour, marker and dash, so any one tells it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from qdecide.estimators.statistics.measured import Measured

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


def exact_curve(
    axes: "Axes", x: ArrayLike, y: ArrayLike, series: int, label: str | None = None, **look: Any
) -> None:
    """Draw a computed curve in the look of series number `series`."""
    own: dict[str, Any] = {"color": COLOURS[series], "linestyle": DASHES[series], "linewidth": 1.5}
    axes.plot(x, y, label=label, **own | look)


def measured_points(
    axes: "Axes", x: ArrayLike, points: Sequence[Measured], series: int, label: str | None = None
) -> None:
    """Draw measured figures, with bars of two standard errors."""
    axes.errorbar(
        x,
        [point.mean for point in points],
        yerr=[2 * point.stderr for point in points],
        label=label,
        fmt=MARKERS[series],
        color=COLOURS[series],
        markerfacecolor="none",
        markersize=5.5,
        capsize=2.5,
        linewidth=1,
    )
