"""The fidelity of given states, and the checks on what a user asks about an estimate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.reconstruction.fisher import inner
from qdecide.estimators.reconstruction.subsystems import qubit_count
from qdecide.estimators.reconstruction.targets import observable_matrix, target_matrix
from qdecide.estimators.reconstruction.witnesses import negative_fidelity

__all__ = [
    "check_quantities",
    "fidelity",
    "fidelity_operator",
    "observable_matrix",
    "qubit_count",
    "target_matrix",
    "target_root",
]

# A target's eigenvalues below this are taken for rounding errors.
_ROUNDING = 1e-12


def target_root(target: ComplexArray) -> ComplexArray:
    """A matrix R for which R R† is the target, with one column if that is pure."""
    values, vectors = np.linalg.eigh(target)
    return np.asarray((vectors * np.sqrt(values.clip(0)))[:, values > _ROUNDING])


def fidelity_operator(states: ComplexArray, target: Any) -> ComplexArray:
    """The fidelity's gradient C at each state, for which Tr(C ρ) is the fidelity itself.

    It is the target, if that is pure.
    """
    return -negative_fidelity(target_root(target_matrix(target, states.shape[-1])), states)


def fidelity(states: ComplexArray, target: Any) -> FloatArray:
    """(Tr √(√σ ρ √σ))² for each state ρ and the target σ."""
    return inner(fidelity_operator(states, target), states).clip(0, 1)


def check_quantities(qubits: int, target: Any, observables: Sequence[str]) -> None:
    """Refuse a target or an observable that fits no state of this size, before one is estimated."""
    if target is not None:
        target_matrix(target, 2**qubits)
    for observable in observables:
        observable_matrix(observable, 2**qubits)
