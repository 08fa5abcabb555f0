"""Any POVM as a circuit: a unitary on the system and ancillas, then a plain measurement."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import bits_value, qubits_for
from qdecide.circuits.components import Component, StageBuilder, StagedCircuit, flattened
from qdecide.circuits.povm.structured import structured_dilations
from qdecide.circuits.synthesis import circuit_columns, isometry_circuit, padded
from qdecide.estimators.arrays import ComplexArray, IntArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import nearest_isometry, projectors

# Synthesis takes about (total rank) x (dimension) gates, and checking it as many again.
MAX_ISOMETRY_ENTRIES = 2**14
EFFECT_ERROR = 1e-10
_NEGLIGIBLE = 1e-13


class Dilation(Component):
    """The Naimark dilation of a POVM: a gate after which measuring all its qubits measures that.

    Its registers are `system` and `ancilla`, which starts in 0. SICs, other orbits of a fiducial
    and the six-outcome Pauli measurement are recognised from their effects and get short circuits,
    also when they are reordered or, on a qubit, rotated. Every circuit is checked against the
    effects to 1e-10.

    Args:
        povm: The measurement.

    Attributes:
        outcomes: The index of the effect for each value of the gate's qubits. A value that only
            noise can give decodes like the nearest one that a state can.

    Raises:
        InputError: If `povm` is not a `Povm`, or has no known structure and is too large.

    Examples:
        >>> from qdecide.estimators import pauli_povm
        >>> Dilation(pauli_povm()).registers
        {'system': 1, 'ancilla': 2}
    """

    def __init__(self, povm: Povm) -> None:
        require_type("povm", povm, Povm)
        for rows, labels, gates in _candidates(povm):
            if (outcomes := _checked_outcomes(rows, labels, povm)) is not None:
                inputs, self.outcomes, self._gates = qubits_for(povm.dim), outcomes, gates
                registers = {"system": inputs, "ancilla": qubits_for(len(rows)) - inputs}
                super().__init__("dilation", "Dilation", registers, self._append_gates)
                return
        raise QdecideError("no isometry reproduces the POVM's effects")

    def _append_gates(self, circuit: QuantumCircuit) -> None:
        circuit.compose(self._gates(), inplace=True)


@dataclass(frozen=True)
class PovmCircuit(StagedCircuit):
    """A circuit that measures a POVM on its first qubits. All others start in 0.

    Attributes:
        circuit: The circuit in standard gates.
        stages: The same circuit as a `Dilation`, for drawing.
        povm: The measurement.
        outcomes: The index of the effect for each bit string, taken as a number.
    """

    povm: Povm
    outcomes: IntArray

    def decode(self, bits: str | int) -> int:
        """Decode one shot.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            An index into `povm.effects`.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        return int(self.outcomes[bits_value(bits, self.circuit.num_clbits)])


def povm_circuit(povm: Povm) -> PovmCircuit:
    """Build a circuit that measures a POVM: its `Dilation`, then a measurement of every qubit.

    Args:
        povm: The measurement.

    Returns:
        The circuit, with its decoder.

    Raises:
        InputError: If `povm` is not a `Povm`, or has no known structure and is too large.

    Examples:
        >>> from qdecide.estimators import sic_povm
        >>> povm_circuit(sic_povm(2)).circuit.num_nonlocal_gates()
        1
    """
    gate = Dilation(povm)
    builder, qubits = StageBuilder(qubits_for(povm.dim)), range(gate.num_qubits)
    builder.take("ancilla", gate.registers.get("ancilla", 0))
    builder.add(gate, qubits)
    stages = builder.measured(qubits, "povm")
    return PovmCircuit(flattened(stages), povm, gate.outcomes, stages=stages)


def _candidates(
    povm: Povm,
) -> Iterator[tuple[ComplexArray, IntArray, Callable[[], QuantumCircuit]]]:
    """From the shortest: an isometry, the effect of each of its rows, and how to build it."""
    values, bases = np.linalg.eigh(povm.effects)
    owners, columns = np.nonzero(values > _NEGLIGIBLE)
    vectors = bases[owners, :, columns]
    for gates in structured_dilations(vectors):
        rows = circuit_columns(flattened(gates), povm.dim)
        yield rows, owners[np.abs(rows @ vectors.T).argmax(axis=1)], gates.copy
    isometry = padded(np.sqrt(values[owners, columns])[:, None] * vectors.conj())
    if isometry.size > MAX_ISOMETRY_ENTRIES:
        raise InputError(
            f"the POVM is too large for a circuit: its total rank {len(vectors)}, rounded up to a "
            f"power of two, times its dimension {povm.dim} exceeds {MAX_ISOMETRY_ENTRIES}"
        )
    labels = np.pad(owners, (0, len(isometry) - len(owners)))
    yield nearest_isometry(isometry), labels, partial(isometry_circuit, isometry)


def _checked_outcomes(rows: ComplexArray, labels: IntArray, povm: Povm) -> IntArray | None:
    """The effect of each row, if the rows add up to the effects that `labels` assigns them to."""
    possible = (np.abs(rows) ** 2).sum(axis=1) > _NEGLIGIBLE / 2
    strings, reached = np.arange(len(rows)), np.flatnonzero(possible)
    outcomes = labels.copy()
    for string in strings[~possible]:
        outcomes[string] = labels[reached[np.bitwise_count(reached ^ string).argmin()]]
    effects = np.zeros_like(povm.effects)
    np.add.at(effects, outcomes, projectors(rows.conj()))
    return outcomes if np.abs(effects - povm.effects).max() <= EFFECT_ERROR else None
