"""What a noisy device really measures, from its counts on known states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.data.effects import tensor_products
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm, summing_to_identity
from qdecide.estimators.measurements.qubit import pauli_povm
from qdecide.estimators.schema import FloatField, Record, first_fault
from qdecide.estimators.states import from_spectrum

# A readout must tell 0 from 1 by at least this much more than a coin does.
LEAST_CONTRAST = 0.05


def ideal_effects(povm: Povm | None) -> ComplexArray:
    """A POVM's effects, or else the projectors on +X, -X, +Y, -Y, +Z and -Z."""
    return 3 * pauli_povm().effects if povm is None else povm.effects


class Calibration(Record):
    """Counts on known states, or known error rates, for each qubit from qubit 0 on.

    `counts[q]` has a row for each prepared state and a column for each outcome. For Pauli
    settings the states are |0> and |1>. For a POVM they are the eigenstates +X, -X, +Y, -Y, +Z,
    -Z; a joint POVM on n qubits has one table, for all 6^n products of them.

    `readout_errors[q]` holds the chances of reading 0 as 1 and 1 as 0, or one chance for both.
    These are taken as exact, while the shot noise of `counts` widens the intervals.
    """

    counts: list[FloatField] | None = None
    readout_errors: list[FloatField] | None = None

    def __init__(self, /, **fields: object) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(f"calibration: {first_fault(error)}") from None
        if (self.counts is None) == (self.readout_errors is None):
            raise InputError("a calibration needs either counts or readout_errors")
        for qubit, table in enumerate(self.counts or ()):
            if table.ndim != 2 or table.size == 0 or (table < 0).any() or (table % 1).any():
                raise InputError(f"calibration counts[{qubit}] must be a table of whole numbers")
            if not table.sum(axis=1).all():
                raise InputError(f"calibration counts[{qubit}] has a state with no shots")
        for qubit, errors in enumerate(self.readout_errors or ()):
            if errors.shape not in ((), (2,)) or (errors < 0).any() or (errors > 1).any():
                raise InputError(f"readout_errors[{qubit}] must be one or two chances from 0 to 1")

    def detectors(self, povm: Povm | None, systems: int) -> list["Detector"]:
        """Each system's detector, the most significant first, for a POVM or for Pauli settings."""
        ideal, is_pauli = ideal_effects(povm), povm is None
        tables = self.counts if self.counts is not None else self.readout_errors or []
        if len(tables) != systems:
            raise InputError(f"the calibration has {len(tables)} entries, and {systems} are needed")
        qubits = ideal.shape[-1].bit_length() - 1
        shape = (2, 2) if is_pauli else (6**qubits, len(ideal))
        if ideal.shape[-1] != 2**qubits or (self.counts is None and not is_pauli):
            raise InputError("a POVM is calibrated as a whole: by counts, on whole qubits")
        found = []
        for qubit, table in enumerate(tables):
            if self.counts is None:
                up, down = np.broadcast_to(table, 2)
                table = np.array([[1 - up, up], [down, 1 - down]])
            elif table.shape != shape:
                raise InputError(
                    f"calibration counts[{qubit}] has the shape {table.shape}, "
                    f"and this measurement needs {shape}"
                )
            found.append(Detector(ideal, table, is_pauli, is_exact=self.counts is None))
            if is_pauli and np.linalg.det(found[-1].frequencies) < LEAST_CONTRAST:
                raise InputError(
                    f"by the calibration, qubit {qubit} is read no better than by chance"
                )
        return found[::-1]


@dataclass(frozen=True, eq=False)
class Detector:
    """One system's real measurement, as its table of calibration counts or chances shows it."""

    ideal: ComplexArray
    table: FloatArray
    is_pauli: bool
    is_exact: bool

    @property
    def frequencies(self) -> FloatArray:
        """The chance of each outcome in each known state; Jeffreys' half count keeps it off 0."""
        weights = self.table if self.is_exact else self.table + 0.5
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def effects(self) -> ComplexArray:
        """The effects that stand in for the ideal ones."""
        fitted = self._fit(self.frequencies)
        if self.is_pauli:
            return fitted
        # Shot noise can push an effect of nearly rank one below zero.
        values, vectors = np.linalg.eigh(fitted)
        return summing_to_identity(from_spectrum(values.clip(0), vectors))

    def response(self, count: int, rng: np.random.Generator) -> ComplexArray:
        """Random maps on flattened states: how another run of the calibration would move them.

        To first order, effects E + δE explain the same chances by the state ρ - E⁺ δE ρ.
        """
        weights = rng.gamma(self.table + 0.5, size=(count, *self.table.shape))
        errors = self._fit(weights / weights.sum(axis=-1, keepdims=True) - self.frequencies)
        ideal, real = _rows(self.ideal), _rows(self.effects())
        # Noise must not make a direction count as measured that the ideal POVM leaves out.
        inverse = np.linalg.pinv(real @ np.linalg.pinv(ideal, rtol=1e-9) @ ideal, rtol=1e-9)
        return np.asarray(np.eye(len(inverse)) - inverse @ _rows(errors))

    def _fit(self, frequencies: FloatArray) -> ComplexArray:
        """The effects that give these frequencies, by least squares; stacks are carried through."""
        if self.is_pauli:
            mixed = np.einsum("...sm,asij->...amij", frequencies, self.ideal.reshape(3, 2, 2, 2))
            return np.asarray(mixed.reshape(*frequencies.shape[:-2], 6, 2, 2))
        dim = self.ideal.shape[-1]
        states = tensor_products([ideal_effects(None)] * (dim.bit_length() - 1))
        flat = frequencies.swapaxes(-1, -2) @ np.linalg.pinv(_rows(states)).T
        return np.asarray(flat.reshape(*flat.shape[:-1], dim, dim))


def is_uncertain(detectors: Sequence[Detector]) -> bool:
    """Whether the calibration has shot noise of its own."""
    return not all(detector.is_exact for detector in detectors)


def with_calibration_noise(
    draws: ComplexArray, detectors: Sequence[Detector], rng: np.random.Generator
) -> ComplexArray:
    """Each draw as a calibration with other shot noise would have left it: Hermitian, trace 1."""
    count, dim = draws.shape[:2]
    before = 1
    for detector in detectors:
        size = detector.ideal.shape[-1]
        blocks = draws.reshape(count, *(before, size, dim // before // size) * 2)
        maps = detector.response(count, rng).reshape(count, *(size,) * 4)
        draws = np.einsum("sijkl,sakbcld->saibcjd", maps, blocks, optimize=True)
        before *= size
    draws = draws.reshape(count, dim, dim)
    return (draws + dagger(draws)) / 2


def _rows(matrices: ComplexArray) -> ComplexArray:
    """Rows whose product with a flattened state ρ is Tr(M ρ)."""
    return matrices.conj().reshape(*matrices.shape[:-2], -1)
