"""Any POVM as a circuit: a unitary on the system and ancillas, then a plain measurement."""

from dataclasses import dataclass

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qdecide.circuits.bits import bits_value, qubits_for
from qdecide.circuits.povm.structured import structured_dilations
from qdecide.circuits.synthesis import circuit_columns, isometry_circuit, padded
from qdecide.estimators.arrays import ComplexArray, IntArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import projectors

# Synthesis takes about (total rank) x (dimension) gates, and checking it as many again.
MAX_ISOMETRY_ENTRIES = 2**14
EFFECT_ERROR = 1e-10
_NEGLIGIBLE = 1e-13


@dataclass(frozen=True)
class PovmCircuit:
    """A circuit that measures `povm` on its first qubits; all others start in 0.

    `outcomes[v]` is the index of the effect for the bit string of value v. A string that only
    noise can give decodes like the nearest one that a state can.
    """

    circuit: QuantumCircuit
    povm: Povm
    outcomes: IntArray

    def decode(self, bits: str | int) -> int:
        """The index into `povm.effects` for a key of `get_counts()`."""
        return int(self.outcomes[bits_value(bits, self.circuit.num_clbits)])


def povm_circuit(povm: Povm) -> PovmCircuit:
    """The Naimark dilation of a POVM in standard gates, checked against its effects to 1e-10.

    SICs, other orbits of a fiducial and the six-outcome Pauli measurement, also reordered or (on
    a qubit) rotated, are recognised from their effects and get short circuits.
    """
    require_type("povm", povm, Povm)
    values, bases = np.linalg.eigh(povm.effects)
    owners, columns = np.nonzero(values > _NEGLIGIBLE)
    vectors = bases[owners, :, columns]
    for gates in structured_dilations(vectors):
        rows = circuit_columns(gates, povm.dim)
        nearest = owners[np.abs(rows @ vectors.T).argmax(axis=1)]
        if (found := _checked(gates, rows, nearest, povm)) is not None:
            return found
    isometry = padded(np.sqrt(values[owners, columns])[:, None] * vectors.conj())
    if isometry.size > MAX_ISOMETRY_ENTRIES:
        raise InputError(
            f"the POVM is too large for a circuit: its total rank {len(vectors)}, rounded up to a "
            f"power of two, times its dimension {povm.dim} exceeds {MAX_ISOMETRY_ENTRIES}"
        )
    gates = isometry_circuit(isometry)
    labels = np.pad(owners, (0, len(isometry) - len(owners)))
    if (found := _checked(gates, circuit_columns(gates, povm.dim), labels, povm)) is None:
        raise QdecideError("the synthesised circuit does not reproduce the POVM's effects")
    return found


def _checked(
    gates: QuantumCircuit, rows: ComplexArray, labels: IntArray, povm: Povm
) -> PovmCircuit | None:
    """Finish a dilation, if its rows add up to the effects that `labels` assigns them to."""
    possible = (np.abs(rows) ** 2).sum(axis=1) > _NEGLIGIBLE / 2
    strings, reached = np.arange(len(rows)), np.flatnonzero(possible)
    outcomes = labels.copy()
    for string in strings[~possible]:
        outcomes[string] = labels[reached[np.bitwise_count(reached ^ string).argmin()]]
    effects = np.zeros_like(povm.effects)
    np.add.at(effects, outcomes, projectors(rows.conj()))
    if np.abs(effects - povm.effects).max() > EFFECT_ERROR:
        return None
    inputs = qubits_for(povm.dim)
    sizes = {"system": inputs, "ancilla": gates.num_qubits - inputs}
    registers = [QuantumRegister(size, name) for name, size in sizes.items() if size]
    circuit = QuantumCircuit(
        *registers, ClassicalRegister(gates.num_qubits, "outcome"), name="povm"
    )
    circuit.compose(gates, inplace=True)
    circuit.measure(circuit.qubits, circuit.clbits)
    return PovmCircuit(circuit, povm, outcomes)
