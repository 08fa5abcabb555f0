"""Circuits for a few qubits that a numerical search found: rotations between CZ gates."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from qiskit import QuantumCircuit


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
        ShortCircuit(systems, entry["success"], _build(systems, entry, "zyz", "xy"))
        for entry in _read("short.json")
        if entry["systems"] == systems
    )


def short_schur(qubits: int) -> QuantumCircuit | None:
    """An exact Schur transform without ancillas, where one is known."""
    entries = (entry for entry in _read("short_schur.json") if entry["qubits"] == qubits)
    return next((_build(qubits, entry, "y", "y") for entry in entries), None)


def _read(name: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = json.loads((files(__package__) / name).read_bytes())
    return entries


def _build(systems: int, entry: dict[str, Any], opening: str, after_cz: str) -> QuantumCircuit:
    """Rotate each qubit about the `opening` axes, and both qubits of each CZ about `after_cz`."""
    circuit = QuantumCircuit(max(systems, 1 + max(map(max, entry["cz"]))))
    angles = iter(entry["angles"])

    def rotate(qubits: Any, axes: str) -> None:
        for qubit in qubits:
            for axis in axes:
                getattr(circuit, f"r{axis}")(next(angles), qubit)

    rotate(circuit.qubits, opening)
    for pair in entry["cz"]:
        circuit.cz(*pair)
        rotate(pair, after_cz)
    return circuit
