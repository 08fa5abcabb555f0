"""The baselines' measurements, which treat each system alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import measured_alike
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.preparation import (
    append_multiplexed,
    multiplexed_angles,
    product_state_angles,
    product_state_circuit,
    unprepare_circuit,
)
from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.clustering.classical import classical_guesses
from qdecide.estimators.clustering.known import helstrom_frame, likelier_distribution


@dataclass(frozen=True)
class LocalCircuit:
    """One measurement on each system, which may be tuned to a known pair of states.

    Attributes:
        name: The name of the measurement.
        gates: The gates on one system and its ancillas, all of which are then read.
        systems: The number of systems.
        dim: Their dimension.
        settings: Maps pairs of states, (rows, 2, dim), to the values of each parameter vector.
        rule: Maps those pairs and the systems' readings to labels. By default, reading 0 means the
            first state and any other the second.
    """

    name: str
    gates: QuantumCircuit
    systems: int
    dim: int
    settings: Callable[[ComplexArray], dict[str, FloatArray]] = lambda pairs: {}
    rule: Callable[[ComplexArray, IntArray], IntArray] = lambda pairs, readings: np.sign(readings)

    @property
    def circuit(self) -> QuantumCircuit:
        """The measurement of all the systems."""
        return measured_alike(self.gates, self.systems, qubits_for(self.dim), "local")

    def guesses(self, shots: BitArray, pairs: ComplexArray) -> IntArray:
        """Guess the labels for each shot, given the pair of states in each row."""
        return self.rule(pairs, self._readings(shots))

    def is_conclusive(self, shots: BitArray) -> NDArray[np.bool_]:
        """Tell for each shot whether every ancilla was read as 0."""
        return np.asarray((self._readings(shots) >> qubits_for(self.dim) == 0).all(axis=-1))

    def _readings(self, shots: BitArray) -> IntArray:
        bits = shots.to_bool_array(order="little").reshape(
            *shots.shape, -1, self.systems, self.gates.num_qubits
        )
        return np.asarray(bits @ (1 << np.arange(bits.shape[-1])))


def classical_circuit(systems: int, dim: int) -> LocalCircuit:
    """Read each system as a symbol, and guess as Appendix F of the clustering paper does."""
    gates = QuantumCircuit(qubits_for(dim))
    return LocalCircuit(
        "computational-basis",
        gates,
        systems,
        dim,
        rule=lambda _, symbols: classical_guesses(symbols),
    )


def known_classical_circuit(systems: int, dim: int) -> LocalCircuit:
    """Read each system as a symbol, and guess as Appendix G of the clustering paper does."""
    return replace(classical_circuit(systems, dim), rule=likelier_distribution)


def helstrom_circuit(systems: int, dim: int) -> LocalCircuit:
    """Make Helstrom's measurement on each system: Eq. (33) of the clustering paper."""

    def settings(pairs: ComplexArray) -> dict[str, FloatArray]:
        return {"basis": -product_state_angles(helstrom_frame(pairs).first[:, None])}

    return LocalCircuit("Helstrom", unprepare_circuit(dim, "basis"), systems, dim, settings)


def unambiguous_circuit(systems: int, dim: int) -> LocalCircuit:
    """Identify each system without error, or give up: Eq. (46) of the clustering paper.

    An ancilla takes part of the amplitude along the states' bisector, which leaves them orthogonal
    for Helstrom's measurement. Where the ancilla is read as 1, the shot is inconclusive.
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

    return LocalCircuit("unambiguous", gates, systems, dim, settings)


BASELINE_CIRCUITS = {
    "classical": classical_circuit,
    "known_classical": known_classical_circuit,
    "known_quantum": helstrom_circuit,
    "unambiguous": unambiguous_circuit,
}
