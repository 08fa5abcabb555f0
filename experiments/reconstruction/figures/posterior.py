"""Figures of a posterior: a qubit's Bloch vector, and a fidelity."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import quantities
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.states import bloch_vector
from qdecide.experiments.report.style import COLOURS, figure_for, require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLOCH_SIZE = (10.0, 2.9)
_PLOTTED_DRAWS = 500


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


def _draws(estimate: StateEstimate) -> ComplexArray:
    if estimate.draws is None:
        raise InputError(f"the method {estimate.method!r} has no posterior to plot: use 'bayes'")
    return estimate.draws if estimate.widened is None else estimate.widened
