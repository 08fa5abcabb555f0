"""A state estimated from a run, with the counts and the calibration that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.user import user_state
from qdecide.estimators.arrays import ComplexArray, IntArray
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.data.calibration import Calibration
from qdecide.estimators.reconstruction.data.labels import LabelledCounts
from qdecide.estimators.reconstruction.result import Interval, StateEstimate
from qdecide.experiments.runs.study import Provenance
from qdecide.experiments.sampling.cutting import light_cone

MAX_IDEAL_QUBITS = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TomographyResult(StateEstimate):
    """A `StateEstimate` of the first qubits of `preparation`.

    `counts`, `measurement` and `calibration` are the arguments with which `estimate_state`
    estimates it again, under another prior or method.
    """

    counts: LabelledCounts | IntArray
    measurement: Povm | None
    calibration: Calibration | None
    preparation: QuantumCircuit
    provenance: Provenance

    @cached_property
    def ideal(self) -> ComplexArray | None:
        """The state without noise; None if a measurement, a reset or over 20 qubits bear on it."""
        return ideal_state(self.preparation, len(self.state))

    def figures(self) -> dict[str, Interval]:
        if self.ideal is None:
            return super().figures()
        return {"fidelity with the ideal circuit": self.fidelity(self.ideal)} | super().figures()


def ideal_state(circuit: QuantumCircuit, dim: int) -> ComplexArray | None:
    """The state of dimension `dim` on a circuit's first qubits, if one statevector gives it."""
    if circuit.has_control_flow_op():
        return None
    own = range(qubits_for(dim))
    circuit = user_state(light_cone(circuit, own), own).circuit
    width = circuit.num_qubits
    if width > MAX_IDEAL_QUBITS or not _is_deterministic(circuit, set(), range(width)):
        return None
    try:
        amplitudes = Statevector(circuit).data.reshape(-1, dim)
    except QiskitError:
        return None
    state: ComplexArray = amplitudes.T @ amplitudes.conj()
    return state


def _is_deterministic(circuit: QuantumCircuit, used: set[int], places: Sequence[int]) -> bool:
    """Whether one statevector is the whole outcome: Qiskit would draw a reset's at random."""
    for instruction in circuit.data:
        operation = instruction.operation
        qubits = [places[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
        if instruction.clbits or instruction.is_control_flow():
            return False
        if operation.name == "reset" and not used.isdisjoint(qubits):
            return False
        if isinstance(operation, Gate):
            used.update(qubits)
        elif (inner := getattr(operation, "definition", None)) and not _is_deterministic(
            inner, used, qubits
        ):
            return False
    return True
