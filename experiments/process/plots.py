"""Figures of a channel: its Pauli transfer matrix, and what its error is made of."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.process.channels import pauli_errors
from qdecide.estimators.transfer_matrices import pauli_labels, transfer_matrices
from qdecide.experiments.process.estimate import ProcessEstimate
from qdecide.experiments.report.style import COLOURS, figure_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TRANSFER_SIZE = (10.0, 4.8)
SPLIT_SIZE = (10.0, 4.0)
_MOST_LABELS = 16
_MOST_BARS = 15


def plot_transfer_matrix(
    estimate: ProcessEstimate, figure: "Figure | None" = None, *, target: Any = None
) -> "Figure":
    """Draw the Pauli transfer matrix, and beside it the difference from the target's.

    A dot marks each difference whose 95% interval excludes zero. Noise alone marks one in twenty.

    Args:
        estimate: The estimate.
        figure: The figure to draw into. The default is a new one.
        target: As in `ProcessEstimate.fidelity`. Without any, the matrix is drawn alone.

    Returns:
        The figure.

    Raises:
        InputError: If an argument is of the wrong kind, or the target does not fit the process.
    """
    require_type("estimate", estimate, ProcessEstimate)
    is_compared = target is not None or estimate.has_target
    ideal = transfer_matrices(estimate.target_state(target)) if is_compared else None
    figure, matrix = figure_for(figure, TRANSFER_SIZE), estimate.transfer_matrix
    panels = figure.subplots(1, 1 + is_compared, squeeze=False)[0]
    _heat_map(panels[0], matrix, 1, "Pauli transfer matrix")
    if ideal is not None:
        difference = matrix - ideal
        reach = max(np.abs(difference).max(), 1e-4)
        _heat_map(panels[1], difference, reach, "Difference from the target")
        _, low, high = estimate.transfer_intervals()
        rows, columns = np.nonzero((ideal < low - 1e-9) | (ideal > high + 1e-9))
        panels[1].scatter(columns, rows, s=300 / len(matrix), c="black", edgecolors="white", lw=0.5)
        panels[1].set_xlabel("input; a dot where the interval excludes the target")
    return figure


def plot_error_split(
    estimate: ProcessEstimate, figure: "Figure | None" = None, *, target: Any = None
) -> "Figure":
    """Draw the coherent and the incoherent error, and the Pauli errors that make them up.

    The totals have their 95% intervals. The largest Pauli errors after the gate are the fit's.

    Args:
        estimate: The estimate.
        figure: The figure to draw into. The default is a new one.
        target: The gate, as in `ProcessEstimate.fidelity`.

    Returns:
        The figure.

    Raises:
        InputError: If an argument is of the wrong kind, or the target is no gate on these qubits.
    """
    require_type("estimate", estimate, ProcessEstimate)
    gate, figure = estimate.gate_state(target), figure_for(figure, SPLIT_SIZE)
    totals, paulis = figure.subplots(1, 2, width_ratios=(1, 3))
    split, parts = (
        estimate.error_split(target),
        np.array(pauli_errors(estimate.choi_state.state, gate)),
    )
    largest = np.argsort(-parts.sum(axis=0), kind="stable")[:_MOST_BARS]
    labels, bottom = np.array(pauli_labels(estimate.qubits)[1:])[largest], 0
    for series, (name, (mean, low, high)) in enumerate(split._asdict().items()):
        look = {"color": COLOURS[1 - series], "hatch": "//" * (1 - series), "label": name}
        totals.bar(
            name, mean, yerr=[[max(mean - low, 0)], [max(high - mean, 0)]], capsize=4, **look
        )
        paulis.bar(labels, parts[series, largest], bottom=bottom, **look)
        bottom = parts[series, largest]
    totals.set(ylabel="process infidelity")
    paulis.set(xlabel="Pauli error after the gate", ylabel="probability")
    paulis.legend()
    return figure


def _heat_map(axes: "Axes", matrix: FloatArray, reach: float, title: str) -> None:
    image = axes.imshow(matrix, cmap="RdBu", vmin=-reach, vmax=reach, interpolation="nearest")
    shown = range(0, len(matrix), -(-len(matrix) // _MOST_LABELS))
    labels = pauli_labels(len(matrix).bit_length() // 2)[:: shown.step]
    axes.set_xticks(shown, labels, rotation=90 * (len(labels) > 4))
    axes.set_yticks(shown, labels)
    axes.set(xlabel="input", ylabel="output", title=title)
    axes.grid(visible=False)
    axes.figure.colorbar(image, ax=axes, shrink=0.8)
