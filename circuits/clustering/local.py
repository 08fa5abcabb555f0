"""The rivals' measurements, which treat each system alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qdecide.circuits.assembly import measured_alike
from qdecide.circuits.bits import qubits_for, split_outcomes
from qdecide.circuits.preparation import (
    append_multiplexed,
    multiplexed_angles,
    product_state_angles,
    product_state_circuit,
    unprepare_circuit,
)
from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.clustering.known import helstrom_frame


@dataclass(frozen=True)
class LocalCircuit:
    """One measurement on each system, which may be tuned to a known pair of states.

    `settings` maps pairs, (rows, 2, dim), to the values of each parameter vector by name.
    """

    circuit: QuantumCircuit
    systems: int
    settings: Callable[[ComplexArray], dict[str, FloatArray]]

    def readings(self, outcomes: IntArray) -> IntArray:
        """Split outcomes into each system's own, along a new last axis."""
        return split_outcomes(outcomes, self.systems, self.circuit.num_clbits // self.systems)


def symbol_circuit(systems: int, dim: int) -> LocalCircuit:
    """Measure each system in the computational basis: its reading is a symbol."""
    return _on_each(QuantumCircuit(qubits_for(dim)), systems, dim, lambda pairs: {})


def helstrom_circuit(systems: int, dim: int) -> LocalCircuit:
    """The Helstrom measurement of Eq. (33): reading 0 is the first state, any other the second."""

    def settings(pairs: ComplexArray) -> dict[str, FloatArray]:
        return {"basis": -product_state_angles(helstrom_frame(pairs).first[:, None])}

    return _on_each(unprepare_circuit(dim, "basis"), systems, dim, settings)


def unambiguous_circuit(systems: int, dim: int) -> LocalCircuit:
    """Unambiguous identification, dilated by an ancilla for each system.

    The ancilla takes part of the amplitude along the states' bisector, which leaves them
    orthogonal. It is a reading's highest bit and means "inconclusive"; else read as Helstrom's.
    """
    width = qubits_for(dim)
    gates, system = QuantumCircuit(width + 1), range(width)
    gates.compose(unprepare_circuit(dim, "aside"), system, inplace=True)
    append_multiplexed(gates, "y", system, width, iter(ParameterVector("leak", 2**width)))
    gates.compose(product_state_circuit(1, dim, name="back"), system, inplace=True)
    gates.compose(unprepare_circuit(dim, "basis"), system, inplace=True)

    def settings(pairs: ComplexArray) -> dict[str, FloatArray]:
        frame = helstrom_frame(pairs)
        bisector = product_state_angles(frame.bisector[:, None])
        leak = np.pad(2 * np.arccos(frame.kept)[:, None], ((0, 0), (0, 2**width - 1)))
        basis = -product_state_angles(frame.first[:, None])
        return {
            "aside": -bisector,
            "leak": multiplexed_angles(leak),
            "back": bisector,
            "basis": basis,
        }

    return _on_each(gates, systems, dim, settings)


def _on_each(
    gates: QuantumCircuit,
    systems: int,
    dim: int,
    settings: Callable[[ComplexArray], dict[str, FloatArray]],
) -> LocalCircuit:
    return LocalCircuit(measured_alike(gates, systems, qubits_for(dim), "local"), systems, settings)
