"""What was measured, and what was prepared: both are products over the systems."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import complex_array, qubit_indices, real_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.products import ProductEffects
from qdecide.estimators.measurements.qubit import bloch_povm, pauli_settings, polyhedron
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.states import bloch_state, density_matrix
from qdecide.estimators.text import quoted

# The measurements of one qubit that have a letter. I has one outcome, and so says nothing.
LETTERS = {"I": Povm([np.eye(2)]), "S": sic_povm(2)} | dict(
    zip("XYZ", pauli_settings(), strict=True)
)
LETTER_OF = {povm: letter for letter, povm in LETTERS.items()}
# The Pauli eigenstates, under the labels of Qiskit's `Statevector.from_label`.
STATES = dict(zip("+-rl01", bloch_state(polyhedron("octahedron")), strict=True))
_LABEL_OF = {(state + 0).tobytes(): letter for letter, state in STATES.items()}


@dataclass(frozen=True)
class Measurement:
    """A POVM on each system. A joint measurement of several qubits has them as one system.

    Args:
        parts: The POVMs, from system 0 on. System 0 is the rightmost factor of a state.

    Raises:
        InputError: If `parts` is not a list of one or more POVMs.

    Examples:
        >>> measurement = Measurement.from_label("XZ")
        >>> measurement.probabilities(np.diag([0, 1, 0, 0])).round(3).tolist()
        [0.0, 0.5, 0.0, 0.5]
    """

    parts: tuple[Povm, ...]

    def __post_init__(self) -> None:
        parts = tuple(self.parts) if isinstance(self.parts, Iterable) else ()
        if set(map(type, parts)) != {Povm}:
            raise InputError(f"parts must be a Povm for each system, not {quoted(self.parts)}")
        object.__setattr__(self, "parts", parts)

    @classmethod
    def from_label(cls, label: str) -> Self:
        """Make the measurement that a label names.

        Args:
            label: X, Y or Z for a qubit measured in that basis, S for one measured by the SIC, and
                I for one that is not measured. Qubit 0 is the rightmost.

        Returns:
            The measurement. Outcome 0 of a Pauli letter is the eigenvalue +1.

        Raises:
            InputError: If the label has another letter.
        """
        if not isinstance(label, str) or not label or not LETTERS.keys() >= set(label):
            raise InputError(
                f"unknown setting {quoted(label)}: write X, Y, Z or I for each qubit, "
                "or S for each under the SIC"
            )
        return cls(tuple(LETTERS[letter] for letter in reversed(label)))

    @classmethod
    def from_angles(cls, angles: ArrayLike) -> Self:
        """Make a measurement of each qubit along an axis of its own.

        Args:
            angles: For each qubit from qubit 0 on, the polar angle and the azimuth of outcome 0.

        Returns:
            The measurement. A qubit measured along X, Y or Z gets that letter.

        Raises:
            InputError: If `angles` does not have the shape (qubits, 2).
        """
        table = real_array("angles", angles)
        if table.ndim != 2 or table.shape[1] != 2:
            raise InputError(f"angles must have the shape (qubits, 2), not {table.shape}")
        (cos_polar, cos), (sin_polar, sin) = np.cos(table.T), np.sin(table.T)
        axes = np.column_stack([sin_polar * cos, sin_polar * sin, cos_polar])
        axes[np.abs(axes) < 1e-12] = 0
        return cls(tuple(bloch_povm([axis, -axis]) for axis in axes))

    @cached_property
    def label(self) -> str | None:
        """The letters with qubit 0 rightmost, or None if some part has no letter."""
        letters = [LETTER_OF.get(part, "") for part in reversed(self.parts)]
        return "".join(letters) if all(letters) else None

    @cached_property
    def dims(self) -> tuple[int, ...]:
        """The dimension of each system."""
        return tuple(part.dim for part in self.parts)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The number of outcomes on each system."""
        return tuple(map(len, self.parts))

    @property
    def dim(self) -> int:
        """The dimension of the systems together."""
        return math.prod(self.dims)

    def __repr__(self) -> str:
        return f"<Measurement {self.label or f'with {self.shape} outcomes'}>"

    def marginal(self, systems: Iterable[int]) -> "Measurement":
        """Keep some of the systems.

        Args:
            systems: Their indices. The first becomes system 0.

        Returns:
            The measurement of those systems alone.

        Raises:
            InputError: If an index is repeated or out of range.
        """
        return Measurement(tuple(self.parts[i] for i in qubit_indices(systems, len(self.parts))))

    def probabilities(self, states: ArrayLike) -> FloatArray:
        """Apply the Born rule.

        Args:
            states: Hermitian matrices, of shape (..., d, d).

        Returns:
            Tr(E ρ), of shape (..., outcomes), with the outcome of system 0 varying fastest.

        Raises:
            InputError: If the matrices have another dimension.
        """
        matrices = complex_array("states", states)
        if matrices.shape[-2:] != (self.dim, self.dim):
            raise InputError(f"states must be {self.dim} by {self.dim}, not {matrices.shape[-2:]}")
        return self._effects.probabilities(matrices)

    def combination(self, weights: ArrayLike) -> ComplexArray:
        """Apply the adjoint of `probabilities`.

        Args:
            weights: A real number for each outcome, of shape (..., outcomes).

        Returns:
            The sum of the effects under these weights, of shape (..., d, d).

        Raises:
            InputError: If there is not one weight for each outcome.
        """
        values, outcomes = real_array("weights", weights), math.prod(self.shape)
        if values.shape[-1:] != (outcomes,):
            raise InputError(f"weights need {outcomes} entries, not the shape {values.shape}")
        return self._effects.combination(values)

    @cached_property
    def _effects(self) -> ProductEffects:
        choices = np.zeros((1, len(self.parts)), dtype=np.int64)
        return ProductEffects([part.effects[None] for part in self.parts], choices)


class Preparation:
    """The product state that went into a process.

    Args:
        states: A unit vector or a density matrix for each system, from system 0 on.

    Raises:
        InputError: If an entry is not a state.
    """

    def __init__(self, states: Sequence[ArrayLike]) -> None:
        if not isinstance(states, Sequence | np.ndarray) or not len(states):
            raise InputError(f"states must be a state for each system, not {quoted(states)}")
        self.states = tuple(density_matrix("an input", state) for state in states)
        self._bytes = tuple((state + 0).tobytes() for state in self.states)

    @staticmethod
    def from_label(label: str) -> "Preparation":
        """Make a product of Pauli eigenstates.

        Args:
            label: One of 0, 1, +, -, r and l for each qubit, with qubit 0 rightmost.

        Returns:
            The preparation.

        Raises:
            InputError: If the label has another character.
        """
        if not isinstance(label, str) or not label or not STATES.keys() >= set(label):
            raise InputError(
                f"unknown input {quoted(label)}: write 0, 1, +, -, r or l for each qubit"
            )
        return _labelled_preparation(label)

    @property
    def label(self) -> str | None:
        """The label with qubit 0 rightmost, or None unless all states are Pauli eigenstates."""
        letters = [_LABEL_OF.get(key, "") for key in reversed(self._bytes)]
        return "".join(letters) if all(letters) else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Preparation) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __repr__(self) -> str:
        return f"<Preparation {self.label or f'of {len(self.states)} systems'}>"


@lru_cache(maxsize=6**3)
def _labelled_preparation(label: str) -> Preparation:
    """Each input comes again for every setting, and checking its states is the slow part."""
    return Preparation([STATES[letter] for letter in reversed(label)])
