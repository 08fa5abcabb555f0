"""From a user's circuits or states to the study that clusters their systems."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.quantum_info import DensityMatrix, Statevector

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import checked_circuit_size
from qdecide.circuits.transforms.user import UserState, user_state
from qdecide.estimators.checks import complex_array, flag
from qdecide.estimators.clustering.costs import CostFunction, checked_cost
from qdecide.estimators.clustering.decision import MisfitWarning
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.errors import InputError
from qdecide.experiments.clustering.user_circuits.experiment import InputStudy
from qdecide.experiments.clustering.user_circuits.result import MISFIT, InputResult
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.io.files import PathLike
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan

System: TypeAlias = QuantumCircuit | PathLike | Statevector | DensityMatrix | NDArray[Any]
Qubits: TypeAlias = Sequence[int] | Sequence[Sequence[int]] | None


def cluster_circuits(
    circuits: Sequence[System],
    *,
    qubits: Qubits = None,
    cost: CostFunction = "error",
    estimate: bool = False,
    trials: int = 4000,
    **options: Unpack[RunOptions],
) -> InputResult:
    """Find which of your systems share a state, and how sure that is.

    In each trial one collective measurement of all the systems gives a guess, and about N/2 pairs
    take a swap test. The guesses decide for two pure states without noise. Otherwise the swap tests
    do, which allow for mixed states and for more than two.

    Args:
        circuits: For each system, the circuit that prepares it, an OpenQASM or QPY file, or its
            state as a `Statevector`, a `DensityMatrix` or a NumPy array.
        qubits: The qubits that hold a system, in every circuit, or a list of them for each circuit.
            By default all do.
        cost: The cost that each single guess minimises, as in `optimal_guessing`.
        estimate: Whether the same circuit also estimates the larger cluster's state, for qubits.
        trials: The number of trials.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        The best clustering with its confidence, and the guesses behind it.

    Raises:
        InputError: If an argument is wrong, the systems differ in dimension, or they are too many.

    Warns:
        MisfitWarning: If two pure states do not explain the trials.

    Examples:
        >>> zero, plus = QuantumCircuit(1), QuantumCircuit(1)
        >>> _ = plus.h(0)
        >>> found = cluster_circuits([zero, plus, zero, plus], seed=1)
        >>> found.best, found.confidence > 0.999
        ((0, 1, 0, 1), True)
    """
    study = input_study(circuits, qubits=qubits, cost=cost, estimate=estimate)
    result = plan(study, trials, **options).run()
    if not result.fits:
        warnings.warn(MISFIT, MisfitWarning, stacklevel=2)
    return result


def input_study(
    circuits: Sequence[System],
    *,
    qubits: Qubits = None,
    cost: CostFunction = "error",
    estimate: bool = False,
) -> InputStudy:
    """Make the study behind `cluster_circuits`, for `plan`.

    Args:
        circuits: A circuit, a file or a state for each system.
        qubits: The qubits that hold a system, in every circuit or for each one.
        cost: The cost that each single guess minimises.
        estimate: Whether the same circuit also estimates the larger cluster's state.

    Returns:
        The study.

    Raises:
        InputError: If an argument is wrong, the systems differ in dimension, or they are too many.
    """
    if isinstance(circuits, str | QuantumCircuit) or not isinstance(circuits, Sequence):
        raise InputError("give a list of circuits, one for each system")
    checked_circuit_size(len(circuits), 2)
    cost, estimate = checked_cost(cost), flag("estimate", estimate)
    chosen, states = _qubits_of_each(qubits, len(circuits)), list[UserState]()
    known: dict[tuple[str | int, int], UserState] = {}
    for index, (given, own) in enumerate(zip(circuits, chosen, strict=True)):
        key = str(given) if isinstance(given, str | Path) else id(given), id(own)
        if key not in known:
            known[key] = _system(index, given, own)
        states.append(known[key])
    for state in states:
        if state.qubits != states[0].qubits:
            raise InputError(
                f"the systems differ in dimension: {states[0].circuit.name} has "
                f"{states[0].qubits} qubits, and {state.circuit.name} has {state.qubits}"
            )
    systems, dim = checked_circuit_size(len(states), 2 ** states[0].qubits)
    if estimate and (dim, cost) != (2, "error"):
        raise InputError("the state is estimated only for systems of one qubit and the error cost")
    return InputStudy(
        sources=[state.circuit for state in states],
        qubits=states[0].qubits,
        sizes=guess_sizes(systems, dim, cost),
        dropped=sum(state.dropped for state in states),
        estimate=estimate,
        may_be_mixed=any(map(_may_be_mixed, circuits, states)),
    )


def _qubits_of_each(qubits: Any, systems: int) -> Sequence[Any]:
    if not (isinstance(qubits, Sequence) and qubits and all(map(np.iterable, qubits))):
        return [qubits] * systems
    if len(qubits) != systems:
        raise InputError(
            f"qubits must be one list of indices, or one for each of the {systems} circuits, "
            f"not {len(qubits)} lists"
        )
    return qubits


def _system(index: int, given: System, qubits: Sequence[int] | None) -> UserState:
    if not isinstance(given, Statevector | DensityMatrix | np.ndarray):
        return user_state(as_circuit(given), qubits)
    array = complex_array(f"system {index}", np.asarray(given))
    if array.ndim not in (1, 2):
        raise InputError(f"system {index} must be a vector or a matrix, not of shape {array.shape}")
    dim = len(array)
    # A qudit takes the lowest levels of its qubits.
    padded = np.pad(array, (0, 2 ** qubits_for(dim) - dim))
    state = user_state((Statevector if array.ndim == 1 else DensityMatrix)(padded), qubits)
    state.circuit.name = f"state {index}"
    return state


def _may_be_mixed(given: System, state: UserState) -> bool:
    """Go by the kinds of the instructions alone, since the decision must not see the states."""
    is_vector = isinstance(given, Statevector) or (
        isinstance(given, np.ndarray) and given.ndim == 1
    )
    is_unitary = all(
        isinstance(each.operation, Gate) or each.name in ("barrier", "delay", "initialize")
        for each in state.circuit.data
    )
    return state.circuit.num_qubits > state.qubits or not (is_vector or is_unitary)
