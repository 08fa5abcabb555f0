"""Circuits that a numerical search found, stored as rotations between CZ gates."""

import json
from importlib.resources import files
from typing import Any

from qiskit import QuantumCircuit


def stored_entries(package: str) -> list[dict[str, Any]]:
    """The circuits in a package's `short.json`."""
    entries: list[dict[str, Any]] = json.loads((files(package) / "short.json").read_bytes())
    return entries


def layered_circuit(
    systems: int, entry: dict[str, Any], opening: str, after_cz: str
) -> QuantumCircuit:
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
