"""Figures of an estimated density matrix, and the names of its elements."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import flag, require_type
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.targets import checked_side
from qdecide.experiments.report.style import COLOURS, MARKERS, figure_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MATRIX_SIZE = (8.0, 7.0)
CITY_SIZE = (10.0, 5.0)
_PLOTTED_ELEMENTS = 16
# More basis states than these cannot be told apart, so only the most populated are drawn.
_HINTON_LEVELS, _CITY_LEVELS = 32, 16
# Elements times the dimension, up to which their ranges take a few seconds at most.
_SEARCHED_ENTRIES = 256
_PARTS = (("real", np.real, "Re ρ"), ("imag", np.imag, "Im ρ"))


def plot_matrix(
    estimate: StateEstimate,
    figure: "Figure | None" = None,
    *,
    target: Any = None,
    intervals: bool = True,
    qubit0: Side | None = None,
) -> "Figure":
    """Draw Hinton diagrams of the real and imaginary parts, over the largest elements' intervals.

    Beyond five qubits, the diagrams show up to 32 of the most populated basis states.

    Args:
        estimate: The estimate.
        figure: The figure to draw into. The default is a new one.
        target: A state to draw as outlines. The intervals are then of the difference from it.
        intervals: Whether to draw the lower panel.
        qubit0: The side of a plain target on which qubit 0 stands, as in `StateEstimate.fidelity`.

    Returns:
        The figure.

    Raises:
        InputError: If an argument is of the wrong kind, or the target does not fit the state.
    """
    ideal = checked_target(estimate, target, qubit0)
    rows = [["real", "imag"], ["errors", "errors"]][: 1 + flag("intervals", intervals)]
    figure = figure_for(figure, MATRIX_SIZE if intervals else (MATRIX_SIZE[0], 4.9))
    panels = figure.subplot_mosaic(rows, height_ratios=(3, 2)[: len(rows)])  # type: ignore[arg-type]
    levels, blocks, remark = _shown_blocks(estimate, ideal, _HINTON_LEVELS)
    largest, size = float(np.abs(blocks).max()), len(levels)
    for name, part, title in _PARTS:
        axes, (shares, *wanted) = panels[name], part(blocks) / largest
        _label_levels(axes, estimate, levels, rotation=90 * (len(estimate.state) > 8))
        axes.set(xlim=(-0.7, size - 0.3), ylim=(size - 0.3, -0.7), aspect="equal")
        axes.set(xlabel="column", ylabel="row", title=title)
        _squares(axes, shares, COLOURS[0], "none", label="positive")
        _squares(axes, -shares, "none", COLOURS[1], label="negative")
        for each in wanted:
            _squares(axes, abs(each), "none", "black", label="size in the target", linestyles=":")
    handles, labels = panels["real"].get_legend_handles_labels()
    scale = f"area ∝ size; a whole cell is {largest:.2g}{remark and '; '}{remark}"
    figure.legend(handles, labels, title=scale, loc="outside upper center", ncols=3, frameon=False)
    if intervals:
        _element_intervals(panels["errors"], estimate, ideal)
    return figure


def plot_city(
    estimate: StateEstimate,
    figure: "Figure | None" = None,
    *,
    target: Any = None,
    qubit0: Side | None = None,
) -> "Figure":
    """Draw the real and imaginary parts of the density matrix as bars in three dimensions.

    Beyond four qubits, it shows up to 16 of the most populated basis states.

    Args:
        estimate: The estimate.
        figure: The figure to draw into. The default is a new one.
        target: A state to draw as wire frames.
        qubit0: The side of a plain target on which qubit 0 stands, as in `StateEstimate.fidelity`.

    Returns:
        The figure.

    Raises:
        InputError: If an argument is of the wrong kind, or the target does not fit the state.
    """
    from matplotlib.artist import setp

    ideal = checked_target(estimate, target, qubit0)
    figure = figure_for(figure, CITY_SIZE)
    levels, blocks, remark = _shown_blocks(estimate, ideal, _CITY_LEVELS)
    rows, columns = np.indices(blocks.shape[1:]).reshape(2, -1) - 0.35
    extent = both_parts(blocks)
    for place, (_, part, title) in enumerate(_PARTS, start=1):
        axes: Any = figure.add_subplot(1, 2, place, projection="3d")
        heights, *wanted = part(blocks).reshape(len(blocks), -1)
        colours = np.where(heights < 0, COLOURS[1], COLOURS[6]).tolist()
        axes.bar3d(columns, rows, heights.clip(max=0), 0.7, 0.7, abs(heights), color=colours)
        for each in wanted:
            if (seen := abs(each) > 1e-3 * extent.max()).any():
                box = columns[seen], rows[seen], each[seen].clip(max=0), 0.7, 0.7, abs(each[seen])
                axes.bar3d(*box, color=(0, 0, 0, 0), edgecolor="black", linewidth=0.4, shade=False)
        _label_levels(axes, estimate, levels, rotation=45)
        axes.tick_params(pad=-2)
        axes.tick_params(axis="z", pad=3)
        setp(axes.get_xticklabels(), ha="right", rotation_mode="anchor")
        setp(axes.get_yticklabels(), ha="left", va="center", rotation=-15, rotation_mode="anchor")
        axes.set(title=title, zlim=(min(extent.min(), 0), extent.max()))
        axes.set_box_aspect(None, zoom=0.88)
        axes.invert_yaxis()
    if captions := [*["wire frames: the target"] * len(wanted), *[remark] * bool(remark)]:
        figure.suptitle("; ".join(captions), fontsize="medium")
    return figure


def checked_target(
    estimate: StateEstimate, target: Any, qubit0: Side | None
) -> ComplexArray | None:
    """The density matrix of a figure's target, if it has one."""
    require_type("estimate", estimate, StateEstimate)
    checked_side(qubit0)
    return None if target is None else estimate._target_matrix(target, qubit0)


def both_parts(matrices: ComplexArray) -> FloatArray:
    """The real and the imaginary parts of a stack, along a new second axis."""
    return np.stack([matrices.real, matrices.imag], axis=1)


def largest_elements(estimate: StateEstimate, count: int) -> list[tuple[int, int]]:
    """The rows and columns of the largest elements on and above the diagonal, in matrix order."""
    rows, columns = np.triu_indices(len(estimate.state))
    chosen = np.sort(np.argsort(-np.abs(estimate.state[rows, columns]), kind="stable")[:count])
    return list(zip(rows[chosen].tolist(), columns[chosen].tolist(), strict=True))


def element_ends(estimate: StateEstimate, places: list[tuple[int, int]]) -> FloatArray:
    """The estimates and both ends of these elements, of shape (3, real or imaginary, places).

    Under undetermined settings each end takes a search. Too many of them are left as NaN.
    """
    rows, columns = np.transpose(places)
    if not estimate.undetermined or estimate.is_credible:
        return estimate.intervals(lambda states: both_parts(states[:, rows, columns]))
    if len(places) * len(estimate.state) <= _SEARCHED_ENTRIES:
        return np.array([estimate.element(*place) for place in places]).T
    values = both_parts(estimate.state[None, rows, columns])[0]
    return np.array([values, values * np.nan, values * np.nan])


def element_label(estimate: StateEstimate, row: int, column: int) -> str:
    """An element's row and column, as bit strings where the state is of qubits."""
    return f"{_level(estimate, row)},{_level(estimate, column)}"


def _level(estimate: StateEstimate, index: int) -> str:
    dim = len(estimate.state)
    return format(index, f"0{dim.bit_length() - 1}b") if dim.bit_count() == 1 else str(index)


def _shown_blocks(
    estimate: StateEstimate, ideal: ComplexArray | None, most: int
) -> tuple[IntArray, ComplexArray, str]:
    """The basis states to draw, the state's and any target's block on them, and a remark."""
    matrices = np.array([each for each in (estimate.state, ideal) if each is not None])
    populations = np.einsum("sii->si", matrices).real
    sizes, dim = populations.max(axis=0), len(estimate.state)
    count = dim if dim <= most else np.clip((sizes > 0.03 * sizes.max()).sum(), 8, most)
    levels = np.sort(np.argsort(-sizes, kind="stable")[:count])
    held = populations[0, levels].sum()
    remark = f"{count} of {dim} basis states, with {held:.1%} of the population" * (dim > most)
    return levels, matrices[:, levels[:, None], levels], remark


def _label_levels(axes: "Axes", estimate: StateEstimate, levels: IntArray, rotation: int) -> None:
    labels = [_level(estimate, level) for level in levels]
    size = "small" if len(levels) <= 8 else 6 if len(levels) <= 16 else 5
    axes.set_xticks(range(len(levels)), labels, rotation=rotation, fontsize=size)
    axes.set_yticks(range(len(levels)), labels, fontsize=size)


def _element_intervals(axes: "Axes", estimate: StateEstimate, ideal: ComplexArray | None) -> None:
    places = largest_elements(estimate, _PLOTTED_ELEMENTS)
    ends = element_ends(estimate, places)
    if ideal is not None:
        ends -= both_parts(ideal[None, *np.transpose(places)])
    for series, name in enumerate(("real", "imaginary")):
        mean, low, high = ends[:, series]
        across = np.arange(len(places)) + 0.3 * (series - 0.5)
        errors = np.clip([mean - low, high - mean], 0, None)
        look: dict[str, Any] = {"color": COLOURS[series], "markersize": 2.5, "capsize": 3.5}
        axes.errorbar(across, mean, errors, fmt=MARKERS[series], linewidth=1, label=name, **look)
    axes.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    labels = [element_label(estimate, i, j) for i, j in places]
    size = "small" if len(estimate.state) <= 32 else 6
    axes.set_xticks(range(len(places)), labels, rotation=45, ha="right", fontsize=size)
    bars = "" if np.isnan(ends).any() else f", with {estimate.legend}s"
    axes.set_xlabel(f"largest elements on and above the diagonal{bars}")
    axes.set_ylabel("ρ" if ideal is None else "ρ − target")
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
