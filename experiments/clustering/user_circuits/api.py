"""From a user's circuits to the study that clusters their systems."""

from collections.abc import Sequence
from typing import Unpack

from qiskit import QuantumCircuit

from qdecide.circuits.clustering.measurement import (
    checked_circuit_size,
)
from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.clustering.costs import Cost
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.errors import InputError
from qdecide.experiments.clustering.user_circuits.experiment import InputStudy
from qdecide.experiments.clustering.user_circuits.result import InputResult
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.io.files import PathLike
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan


def cluster_circuits(
    circuits: Sequence[QuantumCircuit | PathLike],
    *,
    cost: Cost = "error",
    trials: int = 4000,
    **options: Unpack[RunOptions],
) -> InputResult:
    """Cluster the systems that these circuits, or OpenQASM or QPY files, prepare: one each."""
    return plan(input_study(circuits, cost=cost), trials, **options).run()


def input_study(
    circuits: Sequence[QuantumCircuit | PathLike], *, cost: Cost = "error"
) -> InputStudy:
    """The study behind `cluster_circuits`, for `plan`."""
    if isinstance(circuits, str | QuantumCircuit) or not isinstance(circuits, Sequence):
        raise InputError("give a list of circuits, one for each system")
    checked_circuit_size(len(circuits), 2)
    states = [user_state(as_circuit(each)) for each in circuits]
    for state in states:
        if state.qubits != states[0].qubits:
            raise InputError(
                f"the systems differ in dimension: {states[0].circuit.name} has "
                f"{states[0].qubits} qubits, and {state.circuit.name} has {state.qubits}"
            )
    systems, dim = checked_circuit_size(len(states), 2 ** states[0].qubits)
    return InputStudy(
        sources=[state.circuit for state in states],
        qubits=states[0].qubits,
        sizes=guess_sizes(systems, dim, cost),
        dropped=sum(state.dropped for state in states),
    )
