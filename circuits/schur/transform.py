"""The Schur transform of qubits, and the meaning of its output."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import bits_value
from qdecide.circuits.schur.cascade import Cascade, shape_width
from qdecide.circuits.schur.counter import increment
from qdecide.circuits.stored import layered_circuit, stored_entries
from qdecide.circuits.synthesis import circuit_columns
from qdecide.estimators.checks import whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.symmetric_group.irreps import Path, paths, schur_vector

MAX_QUBITS = 64


@dataclass(frozen=True)
class SchurLabel:
    """The transform takes |j, m, path> to `sign` times the bit string with this label.

    `path[n]` is 1 where qubit n lowers the total spin. A qubit in 0 has m = +1/2, and the basis
    has Condon and Shortley's signs. `sign` is a factor in (j, m) times one in the path.
    """

    j: float
    m: float
    path: Path
    sign: int


def schur_transform(qubits: int) -> QuantumCircuit:
    """The Schur transform of the first `qubits` qubits, for 1 to 64 of them; others start in 0.

    It takes O(N³) gates and O(log N) ancillas, and maps each vector of the Schur basis to one
    bit string, which `schur_label` decodes.
    """
    qubits = whole_number("qubits", qubits, most=MAX_QUBITS)
    gates = QuantumCircuit(1) if qubits == 1 else short_schur(qubits)
    if gates is None:
        gates = _cascade(qubits).circuit
    return QuantumCircuit(gates.num_qubits, name="schur").compose(gates)


def schur_label(bits: str | int, qubits: int) -> SchurLabel:
    """Decode all the output bits of `schur_transform(qubits)`, qubit 0 rightmost."""
    qubits = whole_number("qubits", qubits, most=MAX_QUBITS)
    if table := _table(qubits):
        return table[bits_value(bits, qubits)]
    cascade = _cascade(qubits)
    value = bits_value(bits, cascade.circuit.num_qubits)
    shape, weight = (
        sum((value >> qubit & 1) << place for place, qubit in enumerate(counter))
        for counter in (cascade.shape_bits, cascade.weight_bits)
    )
    later = [value >> qubit & 1 for qubit in range(2, qubits)]
    path = [0, shape - sum(later[:-1]), *later] if later else [0, shape]
    sign = cascade.signs.get((sum(path), weight), 0)
    if weight == 0 and sum(path) == path[-1] == 1 and qubits == 2 ** len(cascade.weight_bits):
        path[-1], weight = 0, qubits
    shapes = np.cumsum(path)
    counters = {*range(qubits), *cascade.shape_bits, *cascade.weight_bits}
    if (
        path[1] not in (0, 1)
        or (2 * shapes > np.arange(1, qubits + 1)).any()
        or not shapes[-1] <= weight <= qubits - shapes[-1]
        or value & ~sum(1 << qubit for qubit in counters)
    ):
        raise InputError(f"no state gives the bits {bits!r} under schur_transform({qubits})")
    for n in range(2, qubits - 1):
        sign *= increment(shape_width(n + 1)).signs[path[n], shapes[n - 1]]
    return _label(tuple(path), weight, int(sign))


def _label(path: Path, weight: int, sign: int) -> SchurLabel:
    return SchurLabel(len(path) / 2 - sum(path), len(path) / 2 - weight, path, sign)


@lru_cache(maxsize=4)
def _cascade(qubits: int) -> Cascade:
    cascade = Cascade(QuantumCircuit(qubits), range(qubits))
    cascade.couple_all(wrap=True)
    return cascade


@lru_cache
def _table(qubits: int) -> dict[int, SchurLabel]:
    """The labels of a transform without counters, read from its matrix; else nothing."""
    if qubits > 1 and short_schur(qubits) is None:
        return {}
    matrix, table = circuit_columns(schur_transform(qubits), 2**qubits).real, {}
    for shape in range(qubits // 2 + 1):
        for path in paths(qubits, shape):
            for weight in range(shape, qubits - shape + 1):
                image = matrix @ schur_vector(path, weight)
                table[int(np.abs(image).argmax())] = _label(path, weight, round(image.sum()))
    return table


def short_schur(qubits: int) -> QuantumCircuit | None:
    """An exact Schur transform without ancillas, where one is known."""
    entries = (entry for entry in stored_entries(__package__) if entry["qubits"] == qubits)
    return next((layered_circuit(qubits, entry, "y", "y") for entry in entries), None)
