"""One system's real measurement, fitted to its calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.data.calibration.gates import pulses_for, real_axes
from qdecide.estimators.data.effects import tensor_products
from qdecide.estimators.measurements.povm import Povm, summing_to_identity
from qdecide.estimators.measurements.qubit import pauli_povm, polyhedron
from qdecide.estimators.states import PAULIS, bloch_vector, from_spectrum


def ideal_effects(povm: Povm | None) -> ComplexArray:
    """A POVM's effects, or else the projectors on +X, -X, +Y, -Y, +Z and -Z."""
    return 3 * pauli_povm().effects if povm is None else povm.effects


@dataclass(frozen=True, eq=False)
class Detector:
    """The real measurement of one system, or of several whose readout errors are correlated.

    Attributes:
        ideal: The effects of the POVM that was meant, or a stack of the bases that were meant.
        frequencies: The frequency of each outcome (a column) in each known state (a row).
        shots: The shots of each known state. They are infinite for frequencies taken as exact.
        gate_errors: For each qubit, what `fit_gate_errors` gives. None means perfect gates.
        unmoved: For a detector that is moved by one of its own errors, the one as calibrated.
        is_physical: Whether the fitted effects are made positive.
        relaxation: How far each √X also moves the Bloch vector towards 0, in units of its
            shrinkage. It cannot be measured apart, and only a moved detector has any.
    """

    ideal: ComplexArray
    frequencies: FloatArray
    shots: FloatArray
    gate_errors: FloatArray | None = None
    unmoved: "Detector | None" = None
    is_physical: bool = True
    relaxation: float = 0.0

    @property
    def measures_bases(self) -> bool:
        """Whether gates choose a basis before a plain readout. Otherwise it is one fixed POVM."""
        return self.ideal.ndim == 4

    @property
    def dim(self) -> int:
        """The dimension of what it measures."""
        return len(self.frequencies) if self.measures_bases else int(self.ideal.shape[-1])

    @cached_property
    def confusion(self) -> FloatArray:
        """The probability of each reading (a column) for each true level (a row), gates aside."""
        return np.asarray(self._readout() + self._repair())

    def effects(self, ideal: ComplexArray | None = None) -> ComplexArray:
        """Compute the effects that stand in for the ideal ones.

        Args:
            ideal: Any bases of the system, of shape (..., outcomes, d, d), or the POVM's effects.
                By default they are the detector's own, in one list.

        Returns:
            The real effects, in the same shape.
        """
        if ideal is None:
            return self.effects(self.ideal).reshape(-1, *self.ideal.shape[-2:])
        if not self.measures_bases:
            return np.broadcast_to(self._povm() + self._repair(), ideal.shape)
        if self.gate_errors is not None:
            _, shrinkage, angle = self.gate_errors[0, 0]
            shrinkage += (self.unmoved or self)._shortfall if self.is_physical else 0
            meant = bloch_vector(ideal[..., 0, :, :])
            axes = real_axes(meant, shrinkage, angle)
            offsets = np.multiply.outer(pulses_for(meant) > 0, [np.eye(2), -np.eye(2)])
            ideal = _qubit_matrices(np.stack([axes, -axes], axis=-2))
            ideal += self.relaxation * shrinkage / 2 * offsets
        return np.asarray(np.einsum("sm,...sij->...mij", self.confusion, ideal))

    @cached_property
    def linear_map(self) -> tuple[ComplexArray, ComplexArray]:
        """The matrix from a flattened state to the probabilities, and its pseudo-inverse."""
        ideal, real = born_rows(self.ideal), born_rows(self.effects())
        # Noise must not make a direction count as measured that the ideal POVM leaves out.
        return real, np.linalg.pinv(real @ np.linalg.pinv(ideal, rtol=1e-9) @ ideal, rtol=1e-9)

    def known_states(self) -> ComplexArray:
        """Compute what the gates really prepare in place of the Pauli eigenstates.

        Returns:
            The states +X, -X, +Y, -Y, +Z and -Z, or all their products for several qubits.
        """
        qubits = self.dim.bit_length() - 1
        errors = np.zeros((qubits, 3)) if self.gate_errors is None else self.gate_errors[:, 0]
        factors = []
        for flip, shrinkage, angle in errors[::-1]:
            axes = real_axes(polyhedron("octahedron")[:5], shrinkage, angle)
            axes[:4, 2] += self.relaxation * shrinkage
            factors.append(_qubit_matrices(np.vstack([axes, [0, 0, 2 * flip - 1]])))
        return tensor_products(factors)

    def _readout(self, half_count: float = 0) -> FloatArray:
        frequencies = self._smoothed(half_count)
        if self.gate_errors is None:
            return frequencies
        flip = self.gate_errors[0, 0, 0]
        return np.asarray(np.linalg.solve([[1, 0], [flip, 1 - flip]], frequencies))

    def _povm(self, half_count: float = 0) -> ComplexArray:
        flat = self._smoothed(half_count).T @ np.linalg.pinv(born_rows(self.known_states())).T
        return np.asarray(flat.reshape(self.ideal.shape))

    def _smoothed(self, half_count: float) -> FloatArray:
        weights = self.frequencies + half_count / self.shots[:, None]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _repair(self) -> FloatArray | ComplexArray | float:
        """A moved detector is repaired like the unmoved one, so that its change stays linear."""
        return (self.unmoved or self)._own_repair if self.is_physical else 0.0

    @cached_property
    def _shortfall(self) -> float:
        """How much more negative shot noise left the shrinkage than positive effects allow."""
        shrinkage = 0 if self.gate_errors is None else self.gate_errors[0, 0, 1]
        return float(max(0, -shrinkage - self.confusion.min()))

    @cached_property
    def _own_repair(self) -> FloatArray | ComplexArray:
        """What turns the unbiased fit, which shot noise can push below zero, into a measurement."""
        # Jeffreys' half count keeps a rate off zero. A run's own calibration may be so short that
        # this bias, summed over the qubits, would matter.
        half_count = 0.5 if self.gate_errors is None else 0
        if self.measures_bases:
            confusion = self._readout(half_count).clip(0)
            return np.asarray(confusion / confusion.sum(axis=1, keepdims=True) - self._readout())
        values, vectors = np.linalg.eigh(self._povm(half_count))
        return summing_to_identity(from_spectrum(values.clip(0), vectors)) - self._povm()


def born_rows(matrices: ComplexArray) -> ComplexArray:
    """Flatten matrices M into rows whose product with a flattened state ρ is Tr(M ρ)."""
    return matrices.conj().reshape(-1, matrices.shape[-1] ** 2)


def _qubit_matrices(vectors: FloatArray) -> ComplexArray:
    return np.asarray((np.eye(2) + np.tensordot(vectors, PAULIS, 1)) / 2)
