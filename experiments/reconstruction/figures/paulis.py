"""The figure of a state's largest Pauli expectations."""

from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp, pauli_basis

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.targets import qubit_count
from qdecide.experiments.reconstruction.figures.matrix import checked_target
from qdecide.experiments.report.style import COLOURS, figure_for, require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 256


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
    ideal, count = (
        checked_target(estimate, target, qubit0),
        whole_number("count", count, 1, MAX_BARS),
    )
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
        label=f"estimate, with its {estimate.legend}",
    )
    if ideal is not None:
        axes.bar(labels, expectations(ideal[None])[0], fill=False, linestyle=":", label="target")
    axes.axhline(0, color="0.4", linewidth=0.6)
    axes.tick_params(axis="x", labelrotation=90, labelsize="small", labelfontfamily="monospace")
    strings = estimate.state.size - 1
    shown = f"the {len(labels)} largest of {strings:,} " * (len(labels) < strings)
    axes.set(xlabel=f"{shown}Pauli strings", ylabel="expectation", xlim=(-0.7, len(labels) - 0.3))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return axes


def _largest_strings(states: list[ComplexArray], count: int) -> list[str]:
    """The labels, other than the identity's, with the largest expectation in any of the states."""
    width = qubit_count(states[0])
    # Zeros are dropped from a decomposition, so a small state lists every string from the start.
    sizes = dict.fromkeys(pauli_basis(width).to_labels() if 4**width <= count + 1 else (), 0.0)
    for state in states:
        terms = SparsePauliOp.from_operator(state, atol=0, rtol=0)
        for label, value in terms[np.argsort(-abs(terms.coeffs))[: count + 1]].to_list():
            sizes[label] = max(sizes.get(label, 0), abs(value))
    sizes.pop("I" * width)
    return sorted(sorted(sizes, key=sizes.__getitem__, reverse=True)[:count])
