"""Figures of an estimated state. Each draws into what it is given, or into a new pyplot figure."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import quantities
from qdecide.estimators.reconstruction.result import LEVEL, StateEstimate
from qdecide.estimators.states import bloch_vector
from qdecide.experiments.report.style import COLOURS, MARKERS, figure_for, require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MATRIX_SIZE = (8.0, 7.0)
BLOCH_SIZE = (10.0, 2.9)
_PLOTTED_ELEMENTS = 16
_PLOTTED_DRAWS = 500


def plot_matrix(estimate: StateEstimate, figure: "Figure | None" = None) -> "Figure":
    """Hinton diagrams of the real and imaginary parts, over the largest elements' intervals."""
    require_type("estimate", estimate, StateEstimate)
    figure = figure_for(figure, MATRIX_SIZE)
    panels = figure.subplot_mosaic([["real", "imag"], ["errors", "errors"]], height_ratios=(3, 2))
    largest = float(np.abs(estimate.state).max())
    _hinton(panels["real"], estimate, estimate.state.real / largest, "Real part")
    _hinton(panels["imag"], estimate, estimate.state.imag / largest, "Imaginary part")
    figure.suptitle(
        f"Area is size, and a whole cell is {largest:.3g}. Filled is positive, hollow is negative.",
        fontsize="medium",
    )
    axes, places = panels["errors"], largest_elements(estimate, _PLOTTED_ELEMENTS)
    intervals = np.array([estimate.element(i, j) for i, j in places])
    for part, name in enumerate(("real", "imaginary")):
        mean, low, high = intervals[:, part].T
        axes.errorbar(
            np.arange(len(places)) + 0.3 * (part - 0.5),
            mean,
            None if estimate.draws is None else np.clip([mean - low, high - mean], 0, None),
            fmt=MARKERS[part],
            color=COLOURS[part],
            markerfacecolor="none",
            markersize=4,
            capsize=3,
            label=name,
        )
    axes.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    labels = [element_label(estimate, i, j) for i, j in places]
    axes.set_xticks(range(len(places)), labels, rotation=45, ha="right", fontsize="small")
    bars = "value" if estimate.draws is None else f"mean, {LEVEL:.0%} interval"
    axes.set(xlabel="largest elements on and above the diagonal", ylabel=bars)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return figure


def plot_bloch(estimate: StateEstimate, qubit: int = 0, figure: "Figure | None" = None) -> "Figure":
    """One qubit's posterior in the Bloch ball, and close up in the three coordinate planes."""
    draws = _draws(estimate)
    shown = draws[:: -(-len(draws) // _PLOTTED_DRAWS)]
    cloud = bloch_vector(quantities.reduced(shown, [qubit]))
    mean = bloch_vector(quantities.reduced(estimate.state, [qubit]))
    figure = figure_for(figure, BLOCH_SIZE)
    turn = np.linspace(0, 2 * np.pi, 2001)
    circle = np.array([np.cos(turn), np.sin(turn), np.zeros_like(turn)])
    dots: dict[str, Any] = {"marker": ".", "color": COLOURS[6], "markersize": 2.5, "linestyle": ""}
    cross: dict[str, Any] = {"marker": "+", "color": "black", "markersize": 11, "linestyle": ""}
    edge: dict[str, Any] = {"color": "0.5", "linewidth": 0.7}

    ball: Any = figure.add_subplot(1, 4, 1, projection="3d")
    for shift, name in enumerate("XYZ"):
        tip = np.eye(3)[shift]
        ball.plot(*np.roll(circle[:, ::20], shift, axis=0), **edge)
        ball.plot(*np.outer(tip, (-1, 1.15)), linestyle=":", **edge)
        ball.text(*(1.3 * tip), name, ha="center", va="center")
    ball.plot(*cloud.T, **dots)
    ball.plot(*mean[:, None], **cross)
    ball.set(xlim=(-1, 1), ylim=(-1, 1), zlim=(-1, 1))
    ball.text2D(0, 0, f"Qubit {qubit}", transform=ball.transAxes)
    ball.set_box_aspect((1, 1, 1), zoom=1.35)
    ball.view_init(20, 35)
    ball.set_axis_off()

    centre = (cloud.max(axis=0) + cloud.min(axis=0)) / 2
    reach = max(0.55 * np.ptp(cloud, axis=0).max(), 1e-6)
    for place, (across, up) in enumerate(combinations(range(3), 2), start=2):
        axes = figure.add_subplot(1, 4, place, aspect="equal")
        axes.plot(cloud[:, across], cloud[:, up], label="posterior draws", **dots)
        axes.plot(mean[across], mean[up], label="mean", **cross)
        axes.plot(*circle[:2], label="edge of the ball", **edge)
        axes.set(xlabel=f"⟨{'XYZ'[across]}⟩", xlim=centre[across] + reach * np.array([-1, 1]))
        axes.set(ylabel=f"⟨{'XYZ'[up]}⟩", ylim=centre[up] + reach * np.array([-1, 1]))
        axes.locator_params(nbins=3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_fidelity(estimate: StateEstimate, target: ArrayLike, axes: "Axes | None" = None) -> "Axes":
    """The posterior distribution of the fidelity with `target`, with its mean and interval."""
    values, interval = quantities.fidelity(_draws(estimate), target), estimate.fidelity(target)
    axes = figure_for(None, (7.0, 4.2)).add_subplot() if axes is None else axes
    require_axes(axes)
    axes.hist(values, bins=30, density=True, color=COLOURS[6], label="posterior")
    axes.axvline(interval.mean, color="black", label=f"mean {interval}")
    axes.axvline(interval.low, color="black", linestyle="--", label=f"{LEVEL:.0%} interval")
    axes.axvline(interval.high, color="black", linestyle="--")
    axes.set(xlabel="fidelity", ylabel="posterior density")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return axes


def largest_elements(estimate: StateEstimate, count: int) -> list[tuple[int, int]]:
    """The rows and columns of the largest elements on and above the diagonal, in matrix order."""
    rows, columns = np.triu_indices(len(estimate.state))
    chosen = np.sort(np.argsort(-np.abs(estimate.state[rows, columns]), kind="stable")[:count])
    return list(zip(rows[chosen].tolist(), columns[chosen].tolist(), strict=True))


def element_label(estimate: StateEstimate, row: int, column: int) -> str:
    """An element's row and column, as bit strings where the state is of qubits."""
    return f"{_level(estimate, row)},{_level(estimate, column)}"


def _level(estimate: StateEstimate, index: int) -> str:
    dim = len(estimate.state)
    return format(index, f"0{dim.bit_length() - 1}b") if dim.bit_count() == 1 else str(index)


def _hinton(axes: "Axes", estimate: StateEstimate, shares: FloatArray, title: str) -> None:
    from matplotlib.collections import PolyCollection

    dim = len(shares)
    # Smaller squares are below a pixel, and would be drawn as their outline alone.
    rows, columns = np.nonzero(np.abs(shares) > (dim / 300) ** 2)
    values = shares[rows, columns]
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * 0.47
    squares = np.c_[columns, rows][:, None] + np.sqrt(np.abs(values))[:, None, None] * corners
    for chosen, face, line in ((values > 0, COLOURS[0], "none"), (values < 0, "none", COLOURS[1])):
        look: dict[str, Any] = {
            "facecolors": face,
            "edgecolors": line,
            "linewidths": min(1.2, 20 / dim),
        }
        axes.add_collection(PolyCollection(list(squares[chosen]), **look))
    ticks = np.unique(np.linspace(0, dim - 1, 8).round().astype(int)).tolist()
    labels = [_level(estimate, tick) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=90 * (dim > 8), fontsize="small")
    axes.set_yticks(ticks, labels, fontsize="small")
    axes.set(xlim=(-0.7, dim - 0.3), ylim=(dim - 0.3, -0.7), aspect="equal")
    axes.set(xlabel="column", ylabel="row", title=title)


def _draws(estimate: StateEstimate) -> ComplexArray:
    require_type("estimate", estimate, StateEstimate)
    if estimate.draws is None:
        raise InputError(f"the method {estimate.method!r} has no posterior to plot: use 'bayes'")
    return estimate.draws if estimate.widened is None else estimate.widened
