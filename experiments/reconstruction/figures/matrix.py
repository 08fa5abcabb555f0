"""The figure of an estimated density matrix, and the names of its elements."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import flag, require_type
from qdecide.estimators.reconstruction import quantities
from qdecide.estimators.reconstruction.result import LEVEL, StateEstimate
from qdecide.experiments.report.style import COLOURS, MARKERS, figure_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MATRIX_SIZE = (8.0, 7.0)
_PLOTTED_ELEMENTS = 16


def plot_matrix(
    estimate: StateEstimate,
    figure: "Figure | None" = None,
    *,
    target: ArrayLike | None = None,
    intervals: bool = True,
) -> "Figure":
    """Hinton diagrams of the real and imaginary parts, over the largest elements' intervals.

    A `target` vector or matrix is drawn as outlines, and the intervals are then of the difference
    from it. `intervals=False` leaves out the lower panel.
    """
    require_type("estimate", estimate, StateEstimate)
    ideal = None if target is None else quantities.target_state(target, estimate.state)
    rows = [["real", "imag"], ["errors", "errors"]][: 1 + flag("intervals", intervals)]
    figure = figure_for(figure, MATRIX_SIZE if intervals else (MATRIX_SIZE[0], 4.9))
    panels = figure.subplot_mosaic(rows, height_ratios=(3, 2)[: len(rows)])  # type: ignore[arg-type]
    largest = max(float(np.abs(each).max()) for each in (estimate.state, ideal) if each is not None)
    for name, part, title in (("real", np.real, "Re ρ"), ("imag", np.imag, "Im ρ")):
        _matrix_axes(panels[name], estimate, title)
        shares = part(estimate.state) / largest
        _squares(panels[name], shares, COLOURS[0], "none", label="positive")
        _squares(panels[name], -shares, "none", COLOURS[1], label="negative")
        if ideal is not None:
            shares = np.abs(part(ideal)) / largest
            _squares(
                panels[name], shares, "none", "black", label="size in the target", linestyles=":"
            )
    handles, labels = panels["real"].get_legend_handles_labels()
    scale = f"area ∝ size; a whole cell is {largest:.2g}"
    figure.legend(handles, labels, title=scale, loc="outside upper center", ncols=3, frameon=False)
    if intervals:
        _element_intervals(panels["errors"], estimate, ideal)
    return figure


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


def _element_intervals(axes: "Axes", estimate: StateEstimate, ideal: ComplexArray | None) -> None:
    places = largest_elements(estimate, _PLOTTED_ELEMENTS)
    rows, columns = np.transpose(places)
    origin = 0 if ideal is None else ideal[rows, columns]

    def parts(states: ComplexArray) -> FloatArray:
        elements = states[:, rows, columns] - origin
        return np.stack([elements.real, elements.imag], axis=1)

    ends = estimate.intervals(parts)
    for series, name in enumerate(("real", "imaginary")):
        mean, low, high = ends[:, series]
        across = np.arange(len(places)) + 0.3 * (series - 0.5)
        errors = None if estimate.draws is None else np.clip([mean - low, high - mean], 0, None)
        look: dict[str, Any] = {"color": COLOURS[series], "markersize": 2.5, "capsize": 3.5}
        axes.errorbar(across, mean, errors, fmt=MARKERS[series], linewidth=1, label=name, **look)
    axes.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    labels = [element_label(estimate, i, j) for i, j in places]
    axes.set_xticks(range(len(places)), labels, rotation=45, ha="right", fontsize="small")
    bars = "ρ" if ideal is None else "ρ − target"
    if estimate.draws is not None:
        bars += f", with {LEVEL:.0%} intervals"
    axes.set(xlabel="largest elements on and above the diagonal", ylabel=bars)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)


def _squares(axes: "Axes", shares: FloatArray, face: str, edge: str, **look: Any) -> None:
    """A square for each positive entry, which covers that share of its cell."""
    from matplotlib.collections import PolyCollection

    dim = len(shares)
    # Smaller squares are below a pixel, and would be drawn as their outline alone.
    rows, columns = np.nonzero(shares > (dim / 300) ** 2)
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * 0.47
    squares = (
        np.c_[columns, rows][:, None] + np.sqrt(shares[rows, columns])[:, None, None] * corners
    )
    look |= {"facecolors": face, "edgecolors": edge, "linewidths": min(1.2, 20 / dim)}
    axes.add_collection(PolyCollection(list(squares), **look))


def _matrix_axes(axes: "Axes", estimate: StateEstimate, title: str) -> None:
    dim = len(estimate.state)
    ticks = np.unique(np.linspace(0, dim - 1, 8).round().astype(int)).tolist()
    labels = [_level(estimate, tick) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=90 * (dim > 8), fontsize="small")
    axes.set_yticks(ticks, labels, fontsize="small")
    axes.set(xlim=(-0.7, dim - 0.3), ylim=(dim - 0.3, -0.7), aspect="equal")
    axes.set(xlabel="column", ylabel="row", title=title)
