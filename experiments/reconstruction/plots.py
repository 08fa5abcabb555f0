"""Figures of many states at once: a quantity along a sweep, and the entanglement between pairs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import one_of, real_array, require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.interval import Interval
from qdecide.estimators.text import printable
from qdecide.experiments.reconstruction.result import Marginals, TomographyResult, TomographySweep
from qdecide.experiments.report.style import COLOURS, figure_for, require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAP_SIZE = (10.0, 4.6)
_NAMED = ("fidelity", "purity", "entropy", "concurrence")
_MOST_LABELLED_PAIRS = 25


def plot_sweep(
    sweep: TomographySweep,
    quantity: str | Callable[[TomographyResult], Interval] = "fidelity",
    axes: "Axes | None" = None,
    *,
    x: ArrayLike | None = None,
) -> "Axes":
    """Plot a quantity of each state of a sweep, with its 95% interval.

    Args:
        sweep: The states.
        quantity: `"fidelity"`, `"purity"`, `"entropy"` or `"concurrence"`; a Pauli label; or a
            function from a result to an interval, such as `lambda r: r.negativity([0])`.
        axes: Where to draw. By default a new figure is made.
        x: The position of each point. By default it is the value of the one parameter that varies,
            or else the point's number.

    Returns:
        The axes.

    Raises:
        InputError: An argument is wrong, or the quantity does not apply to these states.
    """
    require_type("sweep", sweep, TomographySweep)
    varying = {name: column for name, column in sweep.values.items() if np.ptp(column)}
    name, positions = varying.popitem() if len(varying) == 1 else ("point", np.arange(len(sweep)))
    if x is not None and (positions := real_array("x", x)).shape != (len(sweep),):
        raise InputError(f"x needs one number for each of the {len(sweep)} points")
    label, function = _quantity(quantity)
    intervals = [function(each) for each in sweep]
    for interval in intervals:
        require_type("what the quantity's function returns", interval, Interval)
    axes = figure_for(None, (6.4, 4.0)).add_subplot() if axes is None else axes
    require_axes(axes)
    _error_bars(axes, positions, np.array(intervals))
    axes.set_xlabel(printable(name) if x is None else "", parse_math=False)
    axes.set_ylabel(label)
    return axes


def _quantity(quantity: Any) -> tuple[str, Callable[[TomographyResult], Any]]:
    if callable(quantity):
        return "", quantity
    if isinstance(quantity, str) and quantity and not quantity.upper().strip("IXYZ"):
        return f"⟨{quantity.upper()}⟩", lambda result: result.expectation(quantity)
    name = one_of("quantity", quantity, _NAMED, besides="a Pauli label or a function")
    return name + " (nats)" * (name == "entropy"), lambda result: getattr(result, name)()


def plot_entanglement(
    marginals: Marginals, quantity: str = "concurrence", figure: "Figure | None" = None
) -> "Figure":
    """Map the entanglement of every measured pair, beside each pair's 95% interval.

    Args:
        marginals: The result of `marginal_tomography`.
        quantity: `"concurrence"` or `"negativity"`.
        figure: Where to draw. By default a new figure is made.

    Returns:
        The figure. Pairs that were not measured are grey on its map. If all pairs are consecutive
        qubits, it shows a bar between each two instead.

    Raises:
        InputError: An argument is wrong, or no group is a pair.
    """
    require_type("marginals", marginals, Marginals)
    name = one_of("quantity", quantity, ("concurrence", "negativity"))
    pairs = {group: each for group, each in marginals.estimates()[0].items() if len(group) == 2}
    if not pairs:
        raise InputError("none of the groups is a pair of qubits")
    is_concurrence = name == "concurrence"
    ends = np.array(
        [e.concurrence() if is_concurrence else e.negativity([0]) for e in pairs.values()]
    )
    first, second = np.transpose(list(pairs))
    if (abs(first - second) == 1).all():
        # The map of a chain would be empty but for two diagonals.
        axes = figure_for(figure, (MAP_SIZE[0], 3.2)).add_subplot()
        axes.bar((first + second) / 2, ends[:, 0], color=COLOURS[6])
        _error_bars(axes, (first + second) / 2, ends, fmt="none", color="black")
        axes.set(xlabel="qubit", ylabel=f"{name} of neighbours", xmargin=0.01)
        axes.locator_params(axis="x", integer=True)
        return cast("Figure", axes.figure)
    low, high = min(first.min(), second.min()), max(first.max(), second.max())
    grid = np.full((high - low + 1,) * 2, np.nan)
    grid[first - low, second - low] = grid[second - low, first - low] = ends[:, 0]
    figure = figure_for(figure, MAP_SIZE)
    left, right = figure.subplots(1, 2)
    extent = (low - 0.5, high + 0.5, high + 0.5, low - 0.5)
    image = left.imshow(
        grid, vmin=0, vmax=max(ends[:, 0].max(), 0.1), extent=extent, interpolation="nearest"
    )
    left.set(xlabel="qubit", ylabel="qubit", facecolor="0.93")
    left.grid(visible=False)
    left.locator_params(integer=True)
    figure.colorbar(image, ax=left, label=name)
    _error_bars(right, np.arange(len(pairs)), ends)
    shown = range(0, len(pairs), -(-len(pairs) // _MOST_LABELLED_PAIRS))
    right.set_xticks(shown, [f"{first[i]}, {second[i]}" for i in shown], rotation=90)
    right.set(xlabel="pair", ylabel=name)
    return figure


def _error_bars(axes: "Axes", x: ArrayLike, ends: FloatArray, **look: Any) -> None:
    mean, low, high = ends.T
    sides, size = np.clip([mean - low, high - mean], 0, None), 4 if len(ends) < 60 else 2
    usual: dict[str, Any] = {"fmt": "o", "markersize": size, "capsize": size / 2, "linewidth": 1}
    axes.errorbar(x, mean, sides, **usual | look)
