"""A user's own gates, written out. Qiskit and Aer would take any of them for its namesake."""

import math
from collections.abc import Iterator, Sequence

from qiskit import QuantumCircuit
from qiskit.circuit import (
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

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# Gates that call each other can double in length with every line of a file.
MAX_INLINED_STEPS = 500_000


def inlined(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit in Qiskit's own operations alone, each with finite angles."""
    try:
        return _Inliner().circuit(circuit)
    except RecursionError:
        raise InputError("the circuit's gates are nested too deeply") from None


class _Inliner:
    def __init__(self) -> None:
        self._steps = 0

    def circuit(self, source: QuantumCircuit) -> QuantumCircuit:
        result = source.copy_empty_like()
        for step in self._expanded(source, source.qubits, source.clbits):
            result.append(step, copy=False)
        return result

    def _expanded(
        self, source: QuantumCircuit, qubits: Sequence[Qubit], clbits: Sequence[Clbit]
    ) -> Iterator[CircuitInstruction]:
        place = dict(zip([*source.qubits, *source.clbits], [*qubits, *clbits], strict=True))
        for step in source.data:
            if step.name.startswith("save_") and "qiskit_aer" in type(step.operation).__module__:
                continue  # It only looks at a simulation.
            if not all(math.isfinite(each) for each in step.params if isinstance(each, float)):
                raise InputError(f"the gate {quoted(step.name)} has an angle that is not finite")
            on = [place[bit] for bit in step.qubits], [place[bit] for bit in step.clbits]
            if step.name == "box" and step.is_control_flow():
                yield from self._expanded(step.operation.body, *on)
            elif step.is_control_flow():
                blocks = map(self.circuit, step.operation.blocks)
                yield CircuitInstruction(step.operation.replace_blocks(list(blocks)), *on)
            elif step.is_standard_gate() or (body := _own_definition(step.operation)) is None:
                yield step.replace(qubits=on[0], clbits=on[1])
            else:
                self._steps += len(body) + 1
                if self._steps > MAX_INLINED_STEPS:
                    raise InputError(
                        f"the circuit's own gates expand to more than {MAX_INLINED_STEPS:,} steps"
                    )
                yield from self._expanded(body, *on)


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
    if body is None and operation.name in get_standard_gate_name_mapping():
        raise InputError(f"the circuit's own gate {quoted(operation.name)} has no definition")
    return body
