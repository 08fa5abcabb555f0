"""The Schur transform of qubits, and the meaning of its output."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import bits_value
from qdecide.circuits.components import CARRY, Component, flattened, named, place, register
from qdecide.circuits.schur.cascade import MAX_QUBITS as MAX_QUBITS
from qdecide.circuits.schur.cascade import Cascade, CouplingStep, place_step
from qdecide.circuits.schur.counter import Increment, carry_width
from qdecide.circuits.schur.multiplexor import prepare_amplitudes
from qdecide.circuits.stored import layered_circuit, stored_entries
from qdecide.circuits.synthesis import circuit_columns
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.checks import flag, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.symmetric_group.irreps import paths, schur_vector
from qdecide.estimators.symmetric_group.young import Path


@dataclass(frozen=True)
class SchurLabel:
    r"""A vector $|j, m, \text{path}\rangle$ of the Schur basis, with Condon and Shortley's signs.

    Attributes:
        j: The total spin.
        m: Its component along Z. A qubit in 0 has m = +1/2.
        path: For each qubit, 1 if it lowers the total spin of those before it, and else 0.
        sign: The transform takes the vector to this sign times its bit string. It is a factor in
            (j, m) times one in the path, and always 1 for the binary transform.
    """

    j: float
    m: float
    path: Path
    sign: int


class SchurTransform(Component):
    r"""The Schur transform as a gate, which takes each $|j, m, \text{path}\rangle$ to a bit string.

    The input is on the first `qubits` qubits, and all others start in 0. It takes $O(N^3)$ gates
    and $O(\log N)$ ancillas. The basis is that of Appendices A and B of the clustering paper.

    By default it is the shortest circuit known, and only `schur_label` can read its output. The
    binary transform is for use inside other circuits. It has no sign of its own, and leaves:

    - `path`, which held the input: bit n is 1 if qubit n lowers the total spin.
    - `two_j`: the number 2j, from its lowest bit.
    - `two_m`: the number 2m, from its lowest bit, in two's complement.
    - `carry`, from 8 qubits on: 0.

    Args:
        qubits: The number N of qubits to transform, from 1 to 64.
        binary: Whether to hold j, m and the path in plain binary.

    Raises:
        InputError: If an argument has the wrong type or is out of range.

    Examples:
        >>> SchurTransform(5, binary=True).registers
        {'path': 5, 'two_j': 3, 'two_m': 4}
        >>> SchurTransform(5).inverse().name
        'schur_5_dg'
    """

    def __init__(self, qubits: int, *, binary: bool = False) -> None:
        self._qubits = qubits = whole_number("qubits", qubits, most=MAX_QUBITS)
        name, bits = f"schur_{qubits}", qubits.bit_length()
        if flag("binary", binary):
            sizes = {"path": qubits, "two_j": bits, "two_m": bits + 1, CARRY: carry_width(bits)}
            super().__init__(f"{name}_binary", "Schur transform", sizes, self._append_binary)
        else:
            self._short = _short_transform(qubits)
            sizes = {"system": qubits} if self._short is not None else _cascade(qubits).registers
            super().__init__(name, "Schur transform", sizes, self._append_shortest)

    def _append_shortest(self, circuit: QuantumCircuit) -> None:
        gates = Cascade(self._qubits, wrap=True).definition if self._short is None else self._short
        circuit.compose(gates, inplace=True)

    def _append_binary(self, circuit: QuantumCircuit) -> None:
        path, two_j, two_m = (register(circuit, name) for name in ("path", "two_j", "two_m"))
        # The counters k and w grow where the higher bits of 2j = N - 2k and 2m = N - 2w will be.
        qubits, shape, weight = len(path), two_j[1:], two_m[1:]
        circuit.cx([path[0], weight[0]], [weight[0], path[0]])
        for n in range(1, qubits):
            place_step(circuit, CouplingStep(n), path[n], weight, shape)
            if n == 1:
                circuit.cx(path[1], shape[0])
        to_j, j_signs = _subtraction_from(qubits // 2, len(shape))
        to_m, m_signs = _subtraction_from(qubits // 2, len(weight))
        signs = CouplingStep(qubits - 1).signs if qubits > 1 else {}
        corrections = {
            w | k << len(weight): [signs.get((k, w), 1) * j_signs[k] * m_signs[w]]
            for k in range(qubits // 2 + 1)
            for w in range(k, qubits - k + 1)
        }
        gates = QuantumCircuit(1 + len(weight) + len(shape))
        prepare_amplitudes(gates, gates.qubits[1:], gates.qubits[:1], corrections)
        place(circuit, named(f"{self.name}_signs", "Signs", gates), path[:1], weight, shape)
        for subtraction, counter, name in ((to_j, shape, "j"), (to_m, weight, "m")):
            if counter:
                place(circuit, named(f"{self.name}_{name}", f"To {name}", subtraction), counter)
        if qubits % 2:
            circuit.x([two_j[0], two_m[0]])


def schur_transform(qubits: int, *, binary: bool = False) -> QuantumCircuit:
    """Build the Schur transform in standard gates, which any simulator runs as they are.

    Args:
        qubits: The number of qubits to transform, from 1 to 64. They are the circuit's first, and
            all others start in 0.
        binary: Whether to hold j, m and the path in plain binary; see `SchurTransform`.

    Returns:
        A circuit that maps each vector of the Schur basis to one bit string, which `schur_label`
        decodes.

    Raises:
        InputError: If an argument has the wrong type or is out of range.

    Examples:
        >>> schur_transform(4).num_nonlocal_gates()
        18
    """
    qubits = whole_number("qubits", qubits, most=MAX_QUBITS)
    return _standard_gates(qubits, flag("binary", binary)).copy("schur")


def schur_label(bits: str | int, qubits: int, *, binary: bool = False) -> SchurLabel:
    """Decode the output of `schur_transform`.

    Args:
        bits: The value of all the transform's qubits, as a key of `get_counts()` or a number.
        qubits: The number of qubits that were transformed.
        binary: Whether the transform was the binary one.

    Returns:
        The vector of the Schur basis that gives these bits.

    Raises:
        InputError: If no state gives the bits, or an argument is of the wrong type or size.

    Examples:
        >>> schur_label("110 10 00", 2, binary=True)
        SchurLabel(j=1.0, m=-1.0, path=(0, 0), sign=1)
    """
    qubits = whole_number("qubits", qubits, most=MAX_QUBITS)
    if not flag("binary", binary) and (table := _table(qubits)):
        return table[bits_value(bits, qubits)]
    sizes = (SchurTransform(qubits, binary=True) if binary else _cascade(qubits)).registers
    value, fields = bits_value(bits, sum(sizes.values())), {}
    for name, size in sizes.items():
        value, fields[name] = divmod(value, 2**size)
    label = (_binary_label if binary else _cascade_label)(qubits, fields)
    shapes = enumerate(accumulate(label.path), 1)
    if (
        fields.get(CARRY)
        or not set(label.path) <= {0, 1}
        or any(2 * shape > coupled for coupled, shape in shapes)
        or label.j != qubits / 2 - sum(label.path)
        or abs(label.m) > label.j
        or (label.j - label.m) % 1
    ):
        raise InputError(
            f"no state gives the bits {bits!r} under this Schur transform of {qubits} qubits"
        )
    return label


@lru_cache(maxsize=4)
def _standard_gates(qubits: int, binary: bool) -> QuantumCircuit:
    return flattened(SchurTransform(qubits, binary=binary).definition)


def _binary_label(qubits: int, fields: dict[str, int]) -> SchurLabel:
    top = 2 ** qubits.bit_length()
    path = tuple(fields["path"] >> qubit & 1 for qubit in range(qubits))
    return SchurLabel(fields["two_j"] / 2, ((fields["two_m"] ^ top) - top) / 2, path, 1)


def _cascade_label(qubits: int, fields: dict[str, int]) -> SchurLabel:
    weight, shape, *later = (fields["system"] >> qubit & 1 for qubit in range(qubits))
    weight, shape = weight + 2 * fields.get("weight", 0), shape + 2 * fields.get("shape", 0)
    path = [0, shape - sum(later[:-1]), *later]
    sign = _cascade(qubits).steps[-1].signs.get((sum(path), weight), 0)
    if weight == 0 and sum(path) == path[-1] == qubits.bit_count() == 1:
        path[-1], weight = 0, qubits
    return _label(tuple(path), weight, sign)


def _label(path: Path, weight: int, sign: int) -> SchurLabel:
    return SchurLabel(len(path) / 2 - sum(path), len(path) / 2 - weight, path, sign)


@lru_cache(maxsize=4)
def _cascade(qubits: int) -> Cascade:
    """The cascade that `schur_label` reads. Its definition is never built, so none is shared."""
    return Cascade(qubits, wrap=True)


@lru_cache
def _table(qubits: int) -> dict[int, SchurLabel]:
    """The labels of a transform without counters, read from its matrix; else nothing."""
    if (gates := _short_transform(qubits)) is None:
        return {}
    matrix, table = circuit_columns(gates, 2**qubits).real, {}
    for shape in range(qubits // 2 + 1):
        for path in paths(qubits, shape):
            for weight in range(shape, qubits - shape + 1):
                image = matrix @ schur_vector(path, weight)
                table[int(np.abs(image).argmax())] = _label(path, weight, round(image.sum()))
    return table


def _short_transform(qubits: int) -> QuantumCircuit | None:
    """An exact Schur transform without ancillas, where one is known."""
    entries = (entry for entry in stored_entries(__package__) if entry["qubits"] == qubits)
    known = (layered_circuit(qubits, entry, "y", "y") for entry in entries)
    return QuantumCircuit(1) if qubits == 1 else next(known, None)


def _subtraction_from(constant: int, bits: int) -> tuple[QuantumCircuit, IntArray]:
    """Gates that take v to `constant` - v modulo 2^bits, and the sign that each v gains."""
    circuit = QuantumCircuit(bits + carry_width(bits - 1))
    values, signs = np.arange(2**bits)[::-1], np.ones(2**bits, dtype=np.int64)
    for bit in range(bits):
        circuit.x(bit)
    # That has given -1 - v. To add a power of two, its bit carries upward and then flips.
    for bit in (bit for bit in range(bits) if constant + 1 >> bit & 1):
        if bit + 1 < bits:
            carry = Increment(bits - bit - 1)
            circuit.append(carry, circuit.qubits[bit : bit + carry.num_qubits])
            signs *= carry.signs[values >> bit & 1, values >> bit + 1]
        circuit.x(bit)
        values = (values + 2**bit) % 2**bits
    return circuit, signs
