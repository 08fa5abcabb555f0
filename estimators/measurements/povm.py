"""The validated POVM."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger, trace
from qdecide.estimators.checks import TOLERANCE, complex_array, positive_matrices
from qdecide.estimators.errors import InputError
from qdecide.estimators.states import from_spectrum

# An outcome with a smaller probability cannot be told from an impossible one.
ZERO_PROBABILITY = 1e-15


class Povm:
    """A measurement: positive matrices, one for each outcome, that sum to the identity.

    Args:
        effects: The matrices. They are accepted within 1e-8 of a POVM, and then made exact.

    Attributes:
        adjustment: The most that `from_rounded` moved an entry, or 0.

    Raises:
        InputError: If they are further from a POVM.

    Examples:
        >>> Povm([np.diag([1, 0.25]), np.diag([0, 0.75])]).probabilities(np.eye(2) / 2)
        array([0.625, 0.375])
    """

    adjustment: float = 0.0

    def __init__(self, effects: ArrayLike | Iterable[ArrayLike]) -> None:
        matrices = positive_matrices("effects", effects)  # type: ignore[arg-type]
        if matrices.ndim != 3 or matrices.shape[-1] < 2:
            raise InputError(
                f"effects must have the shape (outcomes, d, d) with d >= 2, not {matrices.shape}"
            )
        total = matrices.sum(axis=0)
        excess = np.abs(total - np.eye(len(total))).max()
        if excess > TOLERANCE:
            raise InputError(
                f"effects do not sum to the identity: an entry is off by {excess:.3g}"
                + " (Povm.from_rounded takes effects that are rounded)" * bool(excess < 1e-3)
            )
        if excess > 1e-13:
            matrices = positive_matrices("effects", summing_to_identity(matrices))
        matrices.flags.writeable = False
        self._effects = matrices
        # Adding zero turns -0.0 into 0.0, so that equal effects have equal bytes.
        self._bytes = (matrices + 0).tobytes()

    @classmethod
    def from_rounded(cls, effects: ArrayLike) -> Self:
        """Make an exact POVM from effects that were typed to three digits or more.

        Args:
            effects: The matrices.

        Returns:
            The POVM. An eigenvalue that rounding alone explains becomes zero.

        Raises:
            InputError: If rounding cannot explain how far they are from a POVM.
        """
        typed = complex_array("effects", effects)
        try:
            return cls(typed)
        except InputError:
            if typed.ndim != 3 or not typed.size or typed.shape[1] != typed.shape[2]:
                raise
            digits = next(
                (n for n in range(3, 8) if np.allclose(typed, typed.round(n), 0, 1e-12)), 6
            )
            values, vectors = np.linalg.eigh((typed + dagger(typed)) / 2)
            rounding = len(typed[0]) * 10.0**-digits
            kept = from_spectrum(np.where(values > rounding / 2, values, 0), vectors)
            excess = np.abs(kept.sum(axis=0) - np.eye(len(kept[0]))).max()
            if max(excess / len(kept), np.abs(kept - typed).max()) > rounding or excess > 0.01:
                raise
        povm = cls(summing_to_identity(kept))
        povm.adjustment = float(np.abs(povm.effects - typed).max())
        return povm

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should be told if the effects were made exact."""
        note = f"The POVM was made exact, which moved no entry by more than {self.adjustment:.1e}."
        return (note,) if self.adjustment else ()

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

        Returns:
            True for a SIC, and on a qubit for the estimation paper's whole optimal class.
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
        """Apply the Born rule.

        Args:
            states: Density matrices, of shape (..., d, d).

        Returns:
            Tr(E ρ) for each state and effect, of shape (..., outcomes).

        Raises:
            InputError: If the states have another dimension.
        """
        states = complex_array("states", states)
        if states.shape[-2:] != (self.dim, self.dim):
            raise InputError(
                f"the measurement acts in dimension {self.dim}, "
                f"but the state has the shape {states.shape[-2:]}"
            )
        born = np.tensordot(states, self._effects, axes=([-2, -1], [2, 1])).real
        # Rounding must not make an impossible outcome possible: its loss may be infinite.
        return np.where(born > ZERO_PROBABILITY, born, 0.0)


def summing_to_identity(effects: ComplexArray) -> ComplexArray:
    """S^(-1/2) E S^(-1/2) for positive matrices E whose sum S is close to the identity."""
    values, vectors = np.linalg.eigh(effects.sum(axis=0))
    correction = from_spectrum(values**-0.5, vectors)
    return correction @ effects @ correction
