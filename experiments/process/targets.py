"""Gates, circuits and Qiskit's channels as the Choi states that a process is compared with."""

import os
from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit.quantum_info import Choi
from qiskit.quantum_info.operators.channel.quantum_channel import QuantumChannel

from qdecide.circuits.process.readout import choi_circuit
from qdecide.circuits.transforms.channels import KRAUS
from qdecide.circuits.transforms.structure import alone, substituted
from qdecide.circuits.transforms.user import user_process
from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import complex_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.channels import checked_choi_state
from qdecide.experiments.backends.prediction import ideal_state
from qdecide.experiments.io.circuit_files import as_circuit


def circuit_channel(process: QuantumCircuit, qubits: int) -> ComplexArray | None:
    """Compute the Choi state of a circuit from `user_process`, where `ideal_state` can."""
    return ideal_state(choi_circuit(process, qubits), 4**qubits)


def without_noise(process: QuantumCircuit) -> QuantumCircuit:
    """Leave out the channels that a user wrote into a circuit to stand for noise."""

    def nothing(instruction: CircuitInstruction) -> QuantumCircuit | None:
        return QuantumCircuit(len(instruction.qubits)) if instruction.name == KRAUS else None

    return substituted(process, nothing)


def target_state(target: Any, qubits: int, chosen: Sequence[int] | None = None) -> ComplexArray:
    """Read a user's target.

    Args:
        target: A circuit or its file, a gate, a Qiskit operator or channel, a unitary matrix, a
            list of Kraus operators, or a Choi matrix.
        qubits: The number of qubits of the process.
        chosen: The qubits to take, if the target is a wider circuit.

    Returns:
        Its Choi state.

    Raises:
        InputError: If it is none of those, or has another size.
    """
    if isinstance(target, Instruction):
        target = alone(target)
    if isinstance(target, QuantumCircuit | str | os.PathLike):
        process = user_process(circuit := as_circuit(target))
        if process.qubits > qubits and chosen is not None:
            process = user_process(circuit, chosen)
        _check_qubits(process.qubits, qubits)
        if (state := circuit_channel(process.circuit, qubits)) is None:
            raise InputError("the target circuit's channel cannot be computed: give it as a matrix")
        return state
    if hasattr(target, "num_qubits"):
        _check_qubits(target.num_qubits, qubits)
    if isinstance(target, QuantumChannel) or hasattr(target, "to_quantumchannel"):
        target = Choi(target).data
    elif hasattr(target, "to_matrix"):
        target = target.to_matrix()
    return checked_choi_state(complex_array("target", target), 2**qubits)


def _check_qubits(own: int | None, qubits: int) -> None:
    if own != qubits:
        raise InputError(
            f"the target acts on {own or 0} qubit{'s' * (own != 1)}, and the process on {qubits}"
        )
