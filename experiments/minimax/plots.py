"""Pictures of a minimax estimator. Each function draws on the axes given, and returns them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.bayes.prior import Prior, direction_density
from qdecide.estimators.checks import number_between, require_function, require_type
from qdecide.estimators.minimax.model import StateFunction
from qdecide.estimators.states import bloch_state, bloch_vector, purity
from qdecide.experiments.report.style import COLOURS, MARKERS, exact_curve, require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RAYS, PURE_RADIUS = 24, 1 - 1e-6
# A prior's finer detail is not unique, since the counts cannot tell it apart. In radians.
SMOOTHING = 0.3


def plot_prior(axes: Any, prior: Prior) -> Any:
    """Draw a qubit prior in the Bloch ball. The area of each marker is its weight.

    Args:
        axes: Matplotlib axes made with `projection="3d"`.
        prior: A prior on qubit states.

    Returns:
        The axes.

    Raises:
        InputError: If an argument is not of its kind.
    """
    require_axes(axes, "3d")
    require_type("prior", prior, Prior)
    turn = np.linspace(0, 2 * np.pi, 121)
    circle = np.array([np.cos(turn), np.sin(turn), 0 * turn])
    for shift in range(3):
        axes.plot(*np.roll(circle, shift, axis=0), color="0.7", linewidth=0.7)
    vectors = bloch_vector(prior.states)
    areas = min(120, 2500 * prior.weights.max()) * prior.weights / prior.weights.max()
    pure = np.linalg.norm(vectors, axis=1) > PURE_RADIUS
    for series, (label, chosen) in enumerate((("pure", pure), ("mixed", ~pure))):
        if chosen.any():
            share = f"{label} states: {prior.weights[chosen].sum():.1%}"
            look = {"color": COLOURS[series], "marker": MARKERS[series], "linewidths": 0}
            axes.scatter(*vectors[chosen].T, s=areas[chosen], **look)
            axes.scatter([], [], [], s=30, label=share, **look)
    ticks = (-1, 0, 1)
    axes.set(xlabel="x", ylabel="y", zlabel="z", xticks=ticks, yticks=ticks, zticks=ticks)
    axes.set_box_aspect((1, 1, 1), zoom=0.9)
    axes.legend(loc="upper left")
    return axes


def draw_prior(figure: "Figure", prior: Prior, effects: ComplexArray | None) -> None:
    """A qubit prior's weight by Bloch radius, and by direction beside a measurement's effects."""
    radii = np.linalg.norm(bloch_vector(prior.states), axis=1)
    pure, cells = radii > PURE_RADIUS, figure.add_gridspec(1, 2, width_ratios=(2, 3))
    axes = figure.add_subplot(cells[0])
    shells, edges = np.histogram(radii[~pure], 20, (0, 1), weights=prior.weights[~pure])
    share = prior.weights[pure].sum()
    axes.bar(
        edges[:-1], shells, 0.045, align="edge", color=COLOURS[1], label=f"mixed: {1 - share:z.1%}"
    )
    axes.bar(1, share, 0.015, align="edge", color=COLOURS[0], label=f"pure: {share:.1%}")
    axes.set(xlabel="Bloch radius", ylabel="weight", xlim=(0, 1.05), ylim=(0, 1))
    axes.legend(loc="upper left")

    axes = figure.add_subplot(cells[1])
    longitudes, heights = np.meshgrid(
        np.linspace(-180, 180, 91), np.sin(np.linspace(-1, 1, 46) * np.pi / 2)
    )
    plane = np.sqrt(1 - heights**2) * np.exp(1j * np.radians(longitudes))
    directions = np.stack([plane.real, plane.imag, heights], axis=-1).reshape(-1, 3)
    density = direction_density(prior, directions, SMOOTHING).reshape(plane.shape).round(6)
    filled = axes.contourf(longitudes, heights, density, levels=10, cmap="cividis")
    figure.colorbar(filled, ax=axes, label="density / uniform")
    if effects is not None:
        x, y, z = bloch_vector(effects).T
        places = np.degrees(np.arctan2(y, x)), np.sin(np.arctan2(z, np.hypot(x, y)))
        axes.scatter(*places, 60, "white", marker="X", edgecolors="black", clip_on=False, zorder=3)
    axes.set(xlabel="longitude (degrees from +X)", ylabel="z", xticks=range(-180, 181, 90))
    axes.grid(False)


def plot_risk_slice(axes: "Axes", risk: StateFunction) -> "Axes":
    """Draw a qubit estimator's risk over the x-z plane of the Bloch ball.

    Args:
        axes: Matplotlib axes.
        risk: A function from density matrices to risks, as `risk_function` makes it.

    Returns:
        The axes.

    Raises:
        InputError: If an argument is not of its kind.
    """
    require_axes(axes)
    require_function("risk", risk)
    radii, turn = np.meshgrid(np.sin(np.linspace(0, np.pi / 2, 25)), np.linspace(0, 2 * np.pi, 97))
    x, z = radii * np.cos(turn), radii * np.sin(turn)
    risks = risk(bloch_state(np.stack([x, 0 * x, z], axis=-1).reshape(-1, 3))).reshape(x.shape)
    filled = axes.contourf(x, z, risks, levels=14, cmap="cividis")
    axes.figure.colorbar(filled, ax=axes, shrink=0.8)
    axes.set_title("risk (nats) at y = 0", fontsize="medium")
    axes.set(xlabel="x", ylabel="z", aspect="equal", xticks=(-1, 0, 1), yticks=(-1, 0, 1))
    return axes


def plot_risk_rays(axes: "Axes", risk: StateFunction, prior: Prior, upper: float) -> "Axes":
    """Draw the risk along lines from the maximally mixed state to some states of a prior.

    Args:
        axes: Matplotlib axes.
        risk: A function from density matrices to risks, as `risk_function` makes it.
        prior: The prior, in any dimension.
        upper: The bound on the risk, which is drawn as a level.

    Returns:
        The axes.

    Raises:
        InputError: If an argument is not of its kind.
    """
    require_axes(axes)
    require_function("risk", risk)
    require_type("prior", prior, Prior)
    upper = number_between("upper", upper, 0, 1e100)
    ends = prior.states[np.unique(np.linspace(0, len(prior) - 1, RAYS).astype(int))]
    shares = np.sin(np.linspace(0, np.pi / 2, 40))[:, None, None]
    for index, end in enumerate(ends):
        states = shares * end + (1 - shares) * np.eye(prior.dim) / prior.dim
        label = None if index else "along rays"
        exact_curve(axes, purity(states), risk(states), 0, label, linewidth=0.7)
    exact_curve(axes, [1 / prior.dim, 1], [upper, upper], 3, "upper bound")
    axes.set(xlabel=r"purity $\mathrm{Tr}\,\sigma^2$", ylabel="risk (nats)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, columnspacing=1)
    return axes
