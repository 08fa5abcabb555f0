"""Circuits for a few qubits that a numerical search found: rotations between CZ gates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from qiskit import QuantumCircuit

from qdecide.circuits.assembly import measured
from qdecide.circuits.stored import layered_circuit, stored_entries


@dataclass(frozen=True)
class ShortCircuit:
    """Gates on the systems and at most one ancilla, and their success without noise."""

    systems: int
    success: float
    gates: QuantumCircuit

    @property
    def name(self) -> str:
        """Its name as the `circuit` of a study, which gives its number of CZ gates."""
        return f"short-{self.gates.num_nonlocal_gates()}"


@cache
def short_circuits(systems: int) -> tuple[ShortCircuit, ...]:
    """List the best known clustering circuit of each length, from the shortest."""
    return tuple(
        ShortCircuit(systems, entry["success"], layered_circuit(systems, entry, "zyz", "xy"))
        for entry in stored_entries(__package__)
        if entry["systems"] == systems
    )


def read_three_times(circuit: QuantumCircuit, repeated: Sequence[int]) -> QuantumCircuit:
    """Copy some readings along two further qubits each, so that two can outvote a readout error.

    Args:
        circuit: A circuit that ends by measuring each qubit into the clbit of the same index.
        repeated: The qubits whose readings to copy.

    Returns:
        A circuit of the same kind, with the further qubits last.
    """
    if not repeated:
        return circuit
    gates = QuantumCircuit(circuit.num_qubits + 2 * len(repeated))
    gates.compose(circuit.remove_final_measurements(inplace=False), inplace=True)
    for qubit, copy in zip(repeated, range(circuit.num_qubits, gates.num_qubits, 2), strict=True):
        gates.cx([qubit, copy], [copy, copy + 1])
    return measured(gates, range(gates.num_qubits), circuit.name)
