"""Circuits for a few qubits that a numerical search found: rotations between CZ gates."""

from dataclasses import dataclass
from functools import cache

from qiskit import QuantumCircuit

from qdecide.circuits.stored import layered_circuit, stored_entries


@dataclass(frozen=True)
class ShortCircuit:
    """Gates on the systems and at most one ancilla, and their success without noise."""

    systems: int
    success: float
    gates: QuantumCircuit

    @property
    def name(self) -> str:
        """Its name for `clustering_circuit`, which gives its number of CZ gates."""
        return f"short-{self.gates.num_nonlocal_gates()}"


@cache
def short_circuits(systems: int) -> tuple[ShortCircuit, ...]:
    """The best known clustering circuit of each length, from the shortest."""
    return tuple(
        ShortCircuit(systems, entry["success"], layered_circuit(systems, entry, "zyz", "xy"))
        for entry in stored_entries(__package__)
        if entry["systems"] == systems
    )
