"""The validated POVM."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, trace
from qdecide.estimators.checks import TOLERANCE, complex_array, positive_matrices
from qdecide.estimators.errors import InputError
from qdecide.estimators.states import from_spectrum

# An outcome with a smaller chance cannot be told from an impossible one.
ZERO_CHANCE = 1e-15


class Povm:
    """A measurement: positive matrices, one for each outcome, that sum to the identity.

    Effects are accepted within 1e-8 of that, and then made to sum to the identity exactly.
    """

    def __init__(self, effects: ArrayLike | Iterable[ArrayLike]) -> None:
        matrices = positive_matrices("effects", effects)  # type: ignore[arg-type]
        if matrices.ndim != 3 or matrices.shape[-1] < 2:
            raise InputError(
                f"effects must have the shape (outcomes, d, d) with d >= 2, not {matrices.shape}"
            )
        total = matrices.sum(axis=0)
        excess = np.abs(total - np.eye(len(total))).max()
        if excess > TOLERANCE:
            raise InputError(f"effects do not sum to the identity: an entry is off by {excess:.3g}")
        if excess > 1e-13:
            matrices = positive_matrices("effects", summing_to_identity(matrices))
        matrices.flags.writeable = False
        self._effects = matrices
        # Adding zero turns -0.0 into 0.0, so that equal effects have equal bytes.
        self._bytes = (matrices + 0).tobytes()

    @property
    def effects(self) -> ComplexArray:
        """The read-only effects, of shape (outcomes, d, d)."""
        return self._effects

    @property
    def dim(self) -> int:
        """The dimension d of the measured system."""
        return int(self._effects.shape[-1])

    def __len__(self) -> int:
        return len(self._effects)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Povm) and self._bytes == other._bytes and self.dim == other.dim

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __repr__(self) -> str:
        return f"<Povm with {len(self)} outcomes in dimension {self.dim}>"

    def is_two_design(self) -> bool:
        """Whether the effects are of rank one, with the second moments of uniform pure states.

        SICs are, and for a qubit this is the estimation paper's optimal class.
        """
        if len(self) < self.dim**2:
            return False
        sizes = trace(self._effects)
        flat = self._effects[sizes > 0].reshape(-1, self.dim**2)
        moments = (flat.conj().T / sizes[sizes > 0]) @ flat
        identity = np.eye(self.dim).ravel()
        uniform = (np.eye(self.dim**2) + np.outer(identity, identity)) / (self.dim + 1)
        return bool(np.abs(moments - uniform).max() <= TOLERANCE)

    def probabilities(self, states: ArrayLike) -> FloatArray:
        """Tr(E ρ) for each state and effect, of shape (..., outcomes)."""
        states = complex_array("states", states)
        if states.shape[-2:] != (self.dim, self.dim):
            raise InputError(
                f"the measurement acts in dimension {self.dim}, "
                f"but the state has the shape {states.shape[-2:]}"
            )
        born = np.tensordot(states, self._effects, axes=([-2, -1], [2, 1])).real
        # Rounding must not make an impossible outcome possible: its loss may be infinite.
        return np.where(born > ZERO_CHANCE, born, 0.0)


def summing_to_identity(effects: ComplexArray) -> ComplexArray:
    """S^(-1/2) E S^(-1/2) for positive matrices E whose sum S is close to the identity."""
    values, vectors = np.linalg.eigh(effects.sum(axis=0))
    correction = from_spectrum(values**-0.5, vectors)
    return correction @ effects @ correction
