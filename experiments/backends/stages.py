"""A static circuit as a list of transfer matrices, which the branching sampler applies in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterExpression

from qdecide.circuits.transforms.channels import GIVEN_STATE
from qdecide.circuits.transforms.definitions import STANDARD
from qdecide.estimators.arrays import FloatArray, IntArray, dagger
from qdecide.estimators.transfer_matrices import pauli_vector, transfer_matrix
from qdecide.experiments.backends.fusion import instruction_transfer_matrix
from qdecide.experiments.backends.samplers import distinct_rows

_MAX_GATE_QUBITS = 4
# The gates whose transfer matrix is A + B cos θ + C sin θ.
_ROTATIONS = {"rx", "ry", "rz", "p", "u1", "cp", "rxx", "ryy", "rzx", "rzz"}
_ZERO, _TRACE = np.array([[1.0], [0], [0], [1]]), np.array([[1.0, 0, 0, 0]])
# The probabilities of 0 and 1, and the states that they leave, one below the other.
_READ = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
_MEASURE = np.vstack([2 * np.outer(effect, effect) for effect in _READ])


class _Rotation(NamedTuple):
    """A gate whose angle is `offset`, plus each parameter times its slope."""

    name: str
    offset: float
    slopes: dict[str, float]

    def matrices(self, parameters: Mapping[str, FloatArray]) -> FloatArray:
        angles = self.offset + sum(slope * parameters[name] for name, slope in self.slopes.items())
        weights = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=-1)
        return np.tensordot(weights, _rotation_terms(self.name), 1)


@dataclass(frozen=True)
class Stage:
    """Instructions on a few qubits that act as one matrix.

    Attributes:
        inputs: The qubits that it takes from the state, with the highest digit first. A qubit's
            first stage has none.
        outputs: The qubits that it gives back. A qubit's last stage has none.
        factors: The matrices and rotations, in the order in which they act.
        clbit: The bit that it measures into, if any. The matrix then gives both outcomes' states.
        width: The number of qubits in the joint state that it acts on.
    """

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    factors: Sequence[FloatArray | _Rotation]
    clbit: int | None
    width: int

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that it depends on."""
        rotations = (each for each in self.factors if isinstance(each, _Rotation))
        return list(dict.fromkeys(name for each in rotations for name in each.slopes))

    def matrices(self, parameters: Mapping[str, FloatArray]) -> tuple[FloatArray, IntArray]:
        """Give its distinct matrices for some rows of values, and the index of each row's."""
        kinds, own = np.zeros(0, dtype=np.int64), {}
        if names := self.parameters:
            firsts, kinds = distinct_rows(parameters[name] for name in names)
            own = {name: parameters[name][firsts] for name in names}
        factors = [f.matrices(own) if isinstance(f, _Rotation) else f[None] for f in self.factors]
        return reduce(lambda earlier, later: later @ earlier, factors), kinds


def stages_of(circuit: QuantumCircuit, most: int) -> list[Stage] | None:
    """Turn a circuit into stages.

    Args:
        circuit: A circuit from `finishing_early`.
        most: The most qubits that one joint state may have.

    Returns:
        The stages. They are None if a state would be wider, a gate has more than four qubits, or
        an unbound angle is anything but a linear function in a rotation.
    """
    last = {qubit: index for index, each in enumerate(circuit.data) for qubit in each.qubits}
    builder = _Builder()
    for position, instruction in enumerate(circuit.data):
        qubits = tuple(circuit.find_bit(qubit).index for qubit in reversed(instruction.qubits))
        ending = [circuit.find_bit(q).index for q in instruction.qubits if last[q] == position]
        if instruction.name == "measure":
            builder.measure(qubits[0], circuit.find_bit(instruction.clbits[0]).index, bool(ending))
            continue
        if instruction.name == GIVEN_STATE and len(qubits) <= most:
            factor = instruction.params[0]
            builder.start(qubits, pauli_vector(factor @ dagger(factor))[:, None])
        elif (gate := _factor(instruction)) is not None:
            builder.apply(qubits, gate)
        else:
            return None
        for qubit in ending:
            builder.discard(qubit)
    return builder.stages if all(stage.width <= most for stage in builder.stages) else None


class _Builder:
    """Gathers what happens to a qubit alone into one stage, and tracks the joint states."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self._pending: dict[int, list[FloatArray | _Rotation]] = {}
        self._groups: dict[int, set[int]] = {}

    def apply(self, qubits: tuple[int, ...], factor: FloatArray | _Rotation) -> None:
        if len(qubits) == 1:
            self._own(qubits[0]).append(factor)
            return
        for qubit in qubits:
            self._flush(qubit, (qubit,))
        self._add(qubits, qubits, [factor])

    def measure(self, qubit: int, clbit: int, is_last: bool) -> None:
        self._own(qubit).append(_READ if is_last else _MEASURE)
        self._flush(qubit, () if is_last else (qubit,), clbit)

    def discard(self, qubit: int) -> None:
        self._own(qubit).append(_TRACE)
        self._flush(qubit, ())

    def start(self, qubits: tuple[int, ...], state: FloatArray) -> None:
        for qubit in qubits:
            if qubit in self._groups or qubit in self._pending:
                self.discard(qubit)
        self._add((), qubits, [state])

    def _own(self, qubit: int) -> list[FloatArray | _Rotation]:
        return self._pending.setdefault(qubit, [] if qubit in self._groups else [_ZERO])

    def _flush(self, qubit: int, outputs: tuple[int, ...], clbit: int | None = None) -> None:
        if factors := self._own(qubit):
            self._add((qubit,) if qubit in self._groups else (), outputs, factors, clbit)
        del self._pending[qubit]

    def _add(
        self,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        factors: list[FloatArray | _Rotation],
        clbit: int | None = None,
    ) -> None:
        group = set(outputs).union(*map(self._groups.pop, inputs))
        self.stages.append(Stage(inputs, outputs, factors, clbit, len(group)))
        group -= set(inputs) - set(outputs)
        self._groups |= dict.fromkeys(group, group)


def _factor(instruction: CircuitInstruction) -> FloatArray | _Rotation | None:
    if len(instruction.qubits) > _MAX_GATE_QUBITS or instruction.name == GIVEN_STATE:
        return None
    if not instruction.is_parameterized():
        return instruction_transfer_matrix(instruction)
    if instruction.name not in _ROTATIONS:
        return None
    angle = instruction.params[0]
    slopes = {each.name: angle.gradient(each) for each in angle.parameters}
    if any(isinstance(each, ParameterExpression) and each.parameters for each in slopes.values()):
        return None
    offset = float(angle.bind(dict.fromkeys(angle.parameters, 0)))
    return _Rotation(
        instruction.name, offset, {name: float(slopes[name]) for name in sorted(slopes)}
    )


@cache
def _rotation_terms(name: str) -> FloatArray:
    gates = (STANDARD[name].base_class(angle) for angle in (0, np.pi / 2, np.pi))
    none, quarter, half = (transfer_matrix(gate.to_matrix()[None]) for gate in gates)
    return np.array([none + half, none - half, 2 * quarter - none - half]) / 2
