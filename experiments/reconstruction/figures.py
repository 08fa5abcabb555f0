"""Figures of an estimated state. Each draws into what it is given, or into a new pyplot figure."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import flag, require_type, whole_number
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import quantities
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.targets import checked_side, qubit_count
from qdecide.estimators.states import bloch_vector
from qdecide.experiments.report.style import COLOURS, MARKERS, figure_for, require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MATRIX_SIZE = (8.0, 7.0)
CITY_SIZE = (10.0, 5.0)
BLOCH_SIZE = (10.0, 2.9)
MAX_BARS = 256
_PLOTTED_ELEMENTS, _PLOTTED_DRAWS = 16, 500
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
    ideal = _checked_target(estimate, target, qubit0)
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
        target: A state to draw as outlines.
        qubit0: The side of a plain target on which qubit 0 stands, as in `StateEstimate.fidelity`.

    Returns:
        The figure.

    Raises:
        InputError: If an argument is of the wrong kind, or the target does not fit the state.
    """
    from matplotlib.artist import setp

    ideal = _checked_target(estimate, target, qubit0)
    figure = figure_for(figure, CITY_SIZE)
    levels, blocks, remark = _shown_blocks(estimate, ideal, _CITY_LEVELS)
    extent, edges = _both_parts(blocks), np.arange(len(levels) + 1) - 0.5
    for place, (_, part, title) in enumerate(_PARTS, start=1):
        axes: Any = figure.add_subplot(1, 2, place, projection="3d", computed_zorder=False)
        floor = *np.meshgrid(edges, edges), np.zeros((len(edges),) * 2)
        axes.plot_wireframe(*floor, color="0.75", linewidth=0.4, zorder=2)
        for index, heights in enumerate(part(blocks)):
            _bars(axes, heights, abs(extent).max(), is_outline=index > 0)
        _label_levels(axes, estimate, levels, rotation=45)
        axes.tick_params(pad=-2)
        axes.tick_params(axis="z", pad=3)
        setp(axes.get_xticklabels(), ha="right", rotation_mode="anchor")
        setp(axes.get_yticklabels(), ha="left", va="center", rotation=-15, rotation_mode="anchor")
        axes.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]])
        axes.set_zlim(min(extent.min(), 0), extent.max())
        axes.set_title(title, y=0.95)
        axes.set_box_aspect(None, zoom=0.9)
        axes.locator_params(axis="z", nbins=4)
        for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
            axis.set_pane_color((1, 1, 1, 0))
        axes.grid(visible=False)
    if captions := [*["black squares: the target"] * (len(blocks) - 1), *[remark] * bool(remark)]:
        figure.supxlabel("; ".join(captions), fontsize="small")
    return figure


def plot_paulis(
    estimate: StateEstimate,
    axes: "Axes | None" = None,
    *,
    target: Any = None,
    count: int = 32,
    qubit0: Side | None = None,
) -> "Axes":
    """Draw the largest expectations of Pauli strings as bars, with their intervals.

    Args:
        estimate: The estimate, of qubits.
        axes: The axes to draw into. The default is those of a new figure.
        target: A state to draw as outlines. Its largest expectations are shown too.
        count: The most strings to show, up to 256.
        qubit0: The side of a plain target on which qubit 0 stands, as in `StateEstimate.fidelity`.

    Returns:
        The axes, whose labels have qubit 0 on the right.

    Raises:
        InputError: If an argument is of the wrong kind, or the target does not fit the state.
    """
    from qiskit.quantum_info import SparsePauliOp

    ideal = _checked_target(estimate, target, qubit0)
    count = whole_number("count", count, 1, MAX_BARS)
    labels = _largest_strings([each for each in (estimate.state, ideal) if each is not None], count)
    # Each string has one entry in each row, so it reads d elements of a state.
    sparse = [SparsePauliOp(label).to_matrix(sparse=True) for label in labels]
    columns, phases = np.array([each.indices for each in sparse]), [each.data for each in sparse]

    def expectations(states: ComplexArray) -> FloatArray:
        return np.asarray((states[:, columns, np.arange(states.shape[-1])] * phases).real.sum(-1))

    axes = figure_for(None, (8.0, 3.6)).add_subplot() if axes is None else axes
    require_axes(axes)
    if estimate.undetermined:
        each = [estimate.expectation(label, qubit0="right") for label in labels]
        mean, low, high = np.transpose(each)
    else:
        mean, low, high = estimate.intervals(expectations).clip(-1, 1)
    errors = np.clip([mean - low, high - mean], 0, None)
    axes.bar(
        labels,
        mean,
        yerr=errors,
        color=COLOURS[6],
        capsize=2,
        label=f"estimate, {estimate.legend}",
    )
    if ideal is not None:
        axes.bar(labels, expectations(ideal[None])[0], fill=False, lw=0.5, label="target")
    axes.axhline(0, color="0.4", linewidth=0.6)
    axes.tick_params(axis="x", labelrotation=90, labelsize="small", labelfontfamily="monospace")
    strings = estimate.state.size - 1
    shown = f"the {len(labels)} largest of {strings:,} " * (len(labels) < strings)
    axes.set(xlabel=f"{shown}Pauli strings", ylabel="expectation", xlim=(-0.7, len(labels) - 0.3))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize="small")
    return axes


def plot_bloch(estimate: StateEstimate, qubit: int = 0, figure: "Figure | None" = None) -> "Figure":
    """Draw one qubit's posterior in the Bloch ball, and close up in the three coordinate planes.

    Args:
        estimate: A Bayesian estimate.
        qubit: The qubit to show.
        figure: The figure to draw into. The default is a new one.

    Returns:
        The figure.

    Raises:
        InputError: If the estimate has no posterior or no such qubit.
    """
    require_type("estimate", estimate, StateEstimate)
    alone = estimate.reduced([qubit])
    draws = _draws(alone)
    cloud = bloch_vector(draws[:: -(-len(draws) // _PLOTTED_DRAWS)])
    mean = bloch_vector(alone.state)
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
    shows_edge = np.hypot.reduce(np.sort(np.abs(centre))[1:] + reach) > 1
    for place, (across, up) in enumerate(combinations(range(3), 2), start=2):
        axes = figure.add_subplot(1, 4, place, aspect="equal")
        axes.plot(cloud[:, across], cloud[:, up], label="posterior draws", **dots)
        axes.plot(mean[across], mean[up], label="mean", **cross)
        axes.plot(*circle[:2], label="edge of the ball" if shows_edge else None, **edge)
        axes.set(xlabel=f"⟨{'XYZ'[across]}⟩", xlim=centre[across] + reach * np.array([-1, 1]))
        axes.set(ylabel=f"⟨{'XYZ'[up]}⟩", ylim=centre[up] + reach * np.array([-1, 1]))
        axes.locator_params(nbins=3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_fidelity(
    estimate: StateEstimate,
    target: Any = None,
    axes: "Axes | None" = None,
    *,
    qubit0: Side | None = None,
) -> "Axes":
    """Draw the fidelity's estimate and interval, over a histogram of the posterior's draws.

    Args:
        estimate: A Bayesian estimate.
        target: The target, as in `StateEstimate.fidelity`.
        axes: The axes to draw into. The default is those of a new figure.
        qubit0: The side of a plain target on which qubit 0 stands.

    Returns:
        The axes.

    Raises:
        InputError: If the estimate has no posterior, or the target does not fit the state.
    """
    require_type("estimate", estimate, StateEstimate)
    values = quantities.fidelity(_draws(estimate), estimate._target_matrix(target, qubit0))
    interval = estimate.fidelity(target, qubit0=qubit0)
    axes = figure_for(None, (7.0, 4.2)).add_subplot() if axes is None else axes
    require_axes(axes)
    axes.hist(values, bins=30, density=True, color=COLOURS[6], label="posterior")
    axes.axvline(interval.mean, color="black", label=f"estimate {interval}")
    axes.axvline(interval.low, color="black", linestyle="--", label=estimate.legend)
    axes.axvline(interval.high, color="black", linestyle="--")
    axes.set(xlabel="fidelity", ylabel="posterior density")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return axes


def _both_parts(matrices: ComplexArray) -> FloatArray:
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
        ends = estimate.intervals(lambda states: _both_parts(states[:, rows, columns]))
        # A population lies from 0 to 1, and no coherence passes a half.
        return np.asarray(ends.clip((rows == columns) / 2 - 0.5, (rows == columns) / 2 + 0.5))
    if len(places) * len(estimate.state) <= _SEARCHED_ENTRIES:
        return np.array([estimate.element(*place) for place in places]).T
    values = _both_parts(estimate.state[None, rows, columns])[0]
    return np.array([values, values * np.nan, values * np.nan])


def element_label(estimate: StateEstimate, row: int, column: int) -> str:
    """An element's row and column, as bit strings where the state is of qubits."""
    return f"{_level(estimate, row)},{_level(estimate, column)}"


def _checked_target(
    estimate: StateEstimate, target: Any, qubit0: Side | None
) -> ComplexArray | None:
    """The density matrix of a figure's target, if it has one."""
    require_type("estimate", estimate, StateEstimate)
    checked_side(qubit0)
    return None if target is None else estimate._target_matrix(target, qubit0)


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
        ends -= _both_parts(ideal[None, *np.transpose(places)])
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


def _bars(axes: Any, heights: FloatArray, largest: float, *, is_outline: bool) -> None:
    """A bar for each entry that is high enough to see. The nearer to zero, the paler it is."""
    from matplotlib.colors import LinearSegmentedColormap

    shades = LinearSegmentedColormap.from_list("signed", [COLOURS[1], "white", COLOURS[6]])
    # The floor, whose order is 2, lies between the negative bars and the positive ones.
    for sign in (-1, 1):
        rows, columns = np.nonzero(sign * heights > 0.01 * largest)
        if not len(own := heights[rows, columns]):
            continue
        place = columns - 0.35, rows - 0.35
        look: dict[str, Any] = {"shade": False, "zorder": 2 + sign}
        if is_outline:
            axes.bar3d(*place, own, 0.7, 0.7, 0, color=(0, 0, 0, 0), ec="black", lw=0.6, **look)
        else:
            look |= {"color": shades(0.5 + own / largest / 2), "ec": "0.25", "lw": 0.3}
            axes.bar3d(*place, own.clip(max=0), 0.7, 0.7, abs(own), **look)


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


def _largest_strings(states: list[ComplexArray], count: int) -> list[str]:
    """The labels, other than the identity's, with the largest expectation in any of the states."""
    from qiskit.quantum_info import SparsePauliOp, pauli_basis

    width = qubit_count(states[0])
    # Zeros are dropped from a decomposition, so a small state lists every string from the start.
    sizes = dict.fromkeys(pauli_basis(width).to_labels() if 4**width <= count + 1 else (), 0.0)
    for state in states:
        terms = SparsePauliOp.from_operator(state, atol=0, rtol=0)
        for label, value in terms[np.argsort(-abs(terms.coeffs))[: count + 1]].to_list():
            sizes[label] = max(sizes.get(label, 0), abs(value))
    sizes.pop("I" * width)
    return sorted(sorted(sizes, key=sizes.__getitem__, reverse=True)[:count])


def _draws(estimate: StateEstimate) -> ComplexArray:
    if estimate.draws is None:
        raise InputError(f"the method {estimate.method!r} has no posterior to plot: use 'bayes'")
    return estimate.draws if estimate.widened is None else estimate.widened
