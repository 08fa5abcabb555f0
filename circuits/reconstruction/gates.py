"""The single-qubit gates of tomography, with no pulse that a basis or a known state does not need.

A turn about Z is free on most devices, so the pulses are the X and √X gates.
"""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qdecide.estimators.data.calibration.gates import SEQUENCES


def basis_gates(pulses: Sequence[int]) -> QuantumCircuit:
    """Turn an axis of each qubit into Z.

    Args:
        pulses: For each qubit, 0 if its axis is Z, 1 if it lies on the equator, or 2 for any axis.

    Returns:
        Gates in which `basis[2q]` is qubit q's polar angle and `basis[2q + 1]` its azimuth. An
        angle that the number of pulses fixes does not occur.

    Examples:
        >>> dict(basis_gates([0, 1]).count_ops())
        {'rz': 1, 'sx': 1}
    """
    angles, gates = ParameterVector("basis", 2 * len(pulses)), QuantumCircuit(len(pulses))
    for qubit, (count, polar, azimuth) in enumerate(
        zip(pulses, angles[::2], angles[1::2], strict=True)
    ):
        for turn in ([], [np.pi / 2 - azimuth], [-azimuth, np.pi - polar])[count]:
            gates.rz(turn, qubit)
            gates.sx(qubit)
    return gates


def eigenstate_gates(kinds: str) -> QuantumCircuit:
    """Prepare an eigenstate of X, Y or Z on each qubit.

    Args:
        kinds: From qubit 0 on, `0`, `1`, or `+` for any state on the equator.

    Returns:
        Gates in which `azimuth[q]` is the azimuth of qubit q, if it lies on the equator.
    """
    azimuths, gates = ParameterVector("azimuth", len(kinds)), QuantumCircuit(len(kinds))
    for qubit, kind in enumerate(kinds):
        if kind == "1":
            gates.x(qubit)
        elif kind == "+":
            gates.sx(qubit)
            gates.rz(azimuths[qubit] + np.pi / 2, qubit)
    return gates


def sequence_gates(name: str, qubits: int) -> QuantumCircuit:
    """Repeat a gate on every qubit, so that its error stands out from the readout's.

    Args:
        name: A key of the calibration's `SEQUENCES`.
        qubits: The number of qubits.

    Returns:
        The gates, with barriers that keep any later transpiler from merging them.
    """
    gates = QuantumCircuit(qubits)
    for index, (turn, pulse) in enumerate(SEQUENCES[name]):
        if index:
            gates.barrier()
        if turn is not None:
            gates.rz(turn, gates.qubits)
        getattr(gates, pulse)(gates.qubits)
    return gates
