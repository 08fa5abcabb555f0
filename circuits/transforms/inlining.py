"""A user's own gates, written out. Qiskit and Aer would take any of them for its namesake."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    CircuitInstruction,
    Clbit,
    ControlledGate,
    Gate,
    Instruction,
    Operation,
    Qubit,
)
from qiskit.circuit.library import PauliEvolutionGate, get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

from qdecide.circuits.transforms.cutting import with_steps
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# Gates that call each other can double in length with every line of a file.
MAX_INLINED_STEPS = 500_000
_STANDARD: dict[str, Any] = get_standard_gate_name_mapping()


def inlined(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit in Qiskit's own operations alone, each with finite angles."""
    if circuit.num_vars or circuit.num_stretches:
        raise InputError("the circuit has classical variables or stretches: give them values first")
    try:
        return _Inliner().circuit(circuit)
    except RecursionError:
        raise InputError("the circuit's gates are nested too deeply") from None


class _Inliner:
    def __init__(self) -> None:
        self._steps = 0

    def circuit(self, source: QuantumCircuit) -> QuantumCircuit:
        return with_steps(source, self._expanded(source, source.qubits, source.clbits))

    def _expanded(
        self, source: QuantumCircuit, qubits: Sequence[Qubit], clbits: Sequence[Clbit]
    ) -> Iterator[CircuitInstruction]:
        place = dict(zip([*source.qubits, *source.clbits], [*qubits, *clbits], strict=True))
        for step in source.data:
            _check_step(step)
            on = [place[bit] for bit in step.qubits], [place[bit] for bit in step.clbits]
            if step.is_standard_gate():
                yield step.replace(qubits=on[0], clbits=on[1])
            elif isinstance(step.operation, BoxOp):
                opened = source.copy_empty_like().compose(
                    step.operation.body, step.qubits, step.clbits
                )
                yield from self._expanded(opened, qubits, clbits)
            elif step.is_control_flow():
                blocks = [self.circuit(block) for block in step.operation.blocks]
                yield CircuitInstruction(step.operation.replace_blocks(blocks), *on)
            elif (body := _own_definition(step.operation)) is not None:
                yield from self._own_gate(step, body, *on)
            elif not _is_snapshot(step.operation):
                yield CircuitInstruction(_safely_named(step.operation), *on)

    def _own_gate(
        self,
        step: CircuitInstruction,
        body: QuantumCircuit,
        qubits: list[Qubit],
        clbits: list[Clbit],
    ) -> Iterator[CircuitInstruction]:
        self._steps += len(body) + 1
        if self._steps > MAX_INLINED_STEPS:
            raise InputError(
                f"the circuit's own gates expand to more than {MAX_INLINED_STEPS:,} steps"
            )
        # Qiskit's files define some standard gates, which must keep their name and so their noise.
        namesake: Any = _STANDARD.get(step.name)
        are_gates = isinstance(step.operation, Gate) and isinstance(namesake, Gate)
        if are_gates and _signature(namesake) == _signature(step.operation):
            standard = namesake.base_class(*step.params, label=step.label)
            if Operator(self.circuit(body)).equiv(standard, atol=1e-10, rtol=0):
                yield CircuitInstruction(standard, qubits)
                return
        yield from self._expanded(body, qubits, clbits)


def _signature(gate: Gate) -> tuple[int, int]:
    return gate.num_qubits, len(gate.params)


def _check_step(step: CircuitInstruction) -> None:
    if step.name == "store":
        raise InputError("the circuit stores classical values: only measured bits may steer it")
    if not all(math.isfinite(each) for each in step.params if isinstance(each, float)):
        raise InputError(f"the gate {quoted(step.name)} has an angle that is not finite")


def _is_snapshot(operation: Operation) -> bool:
    """Whether it is one of Aer's instructions that only look at a simulation."""
    return operation.name.startswith("save_") and "qiskit_aer" in str(type(operation).__module__)


def _safely_named(operation: Operation) -> Operation:
    """A control or power keeps its gate whole, so a gate of one's own gives up its name."""
    if not isinstance(operation, AnnotatedOperation):
        return operation
    base = _safely_named(operation.base_op)
    if base.name in _STANDARD and _own_definition(base) is not None:
        base = base.copy(name=f"own_{base.name}")
    return AnnotatedOperation(base, operation.modifiers)


def _own_definition(operation: Operation) -> QuantumCircuit | None:
    """The body of an operation that a user or a file defined; None for one from a library."""
    kind = getattr(operation, "base_class", type(operation))
    is_library = kind.__module__.startswith("qiskit") and "qasm" not in kind.__module__
    # An evolution runs as its product formula, whereas its matrix is the exact exponential.
    if is_library and kind not in (Gate, ControlledGate, Instruction, PauliEvolutionGate):
        return None
    try:
        body = getattr(operation, "definition", None)
    except (QiskitError, ArithmeticError) as error:
        raise InputError(f"the gate {quoted(operation.name)} cannot be built: {error}") from None
    # An opaque gate can mean nothing but its namesake, if that fits.
    if body is None and _signature(_STANDARD.get(operation.name, operation)) != _signature(
        operation
    ):
        raise InputError(f"the circuit's own gate {quoted(operation.name)} has no definition")
    return body
