"""Circuits that a numerical search found, stored as rotations between CZ gates."""

import json
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from qiskit import QuantumCircuit


def stored_entries(package: str, file: str = "short.json") -> list[dict[str, Any]]:
    """Read the circuits that are stored beside a package's code.

    Args:
        package: The package's name.
        file: The file's name.

    Returns:
        An entry for each circuit, with the pairs of qubits of its `"cz"` gates and its `"angles"`.
    """
    entries: list[dict[str, Any]] = json.loads((files(package) / file).read_bytes())
    return entries


def layered_circuit(
    systems: int, entry: dict[str, Any], opening: str, after_cz: str
) -> QuantumCircuit:
    """Build a stored circuit.

    Args:
        systems: The least number of qubits.
        entry: One of `stored_entries`.
        opening: The axes about which each qubit is first rotated, such as `"zyz"`.
        after_cz: The axes about which both qubits of a CZ gate are rotated after it.

    Returns:
        The circuit.
    """
    circuit = QuantumCircuit(max(systems, 1 + max(map(max, entry["cz"]))))
    angles = iter(entry["angles"])

    def rotate(qubits: Iterable[int], axes: str) -> None:
        for qubit in qubits:
            for axis in axes:
                getattr(circuit, f"r{axis}")(next(angles), qubit)

    rotate(range(circuit.num_qubits), opening)
    for pair in entry["cz"]:
        circuit.cz(*pair)
        rotate(pair, after_cz)
    return circuit
