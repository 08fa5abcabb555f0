"""A user's circuit in standard operations alone.

Qiskit's transpiler, its `control` and Aer all know a gate by its name, and would take a user's own
gate for its namesake. Here an operation is known by its class, and any other is written out.
"""

from collections.abc import Hashable
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    BreakLoopOp,
    ContinueLoopOp,
    ControlFlowOp,
    ControlledGate,
    ControlModifier,
    ForLoopOp,
    InverseModifier,
    Operation,
    Parameter,
    WhileLoopOp,
)
from qiskit.circuit.library import MCMTGate, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

from qdecide.circuits.transforms.definitions import (
    STANDARD,
    alone,
    as_namesake,
    check_operation,
    definition_of,
    is_primitive,
    with_own_matrices,
)
from qdecide.circuits.transforms.initialising import without_preparations
from qdecide.circuits.transforms.rewriting import extend
from qdecide.circuits.transforms.structure import tracked
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# Gates that call each other, and loops in loops, can double a circuit with every line of a file.
MAX_INSTRUCTIONS = 500_000
# A fractional power is taken of a gate's matrix.
MAX_POWER_QUBITS = 10


def inlined(circuit: QuantumCircuit) -> QuantumCircuit:
    """Write out every operation that is not one of Qiskit's standard ones, at any depth.

    Args:
        circuit: Any circuit. It may have unbound parameters.

    Returns:
        A circuit that does the same, with only standard gates, matrices, Kraus channels, state
        preparations, measurements, resets, delays, barriers and control flow. Boxes are opened, and
        `for` loops are unrolled unless they can end early.

    Raises:
        InputError: If an operation has no meaning, an angle is not finite, the circuit computes
            with classical variables, or it has more than `MAX_INSTRUCTIONS` once written out.

    Examples:
        >>> own = QuantumCircuit(1, name="h")
        >>> _ = own.x(0)
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.append(own.to_gate(), [0])
        >>> dict(inlined(circuit).count_ops())
        {'x': 1}
    """
    try:
        return _Inliner().circuit(circuit)
    except RecursionError:
        raise InputError("the circuit's gates are nested too deeply") from None


class _Inliner:
    """Remembers each body that it writes out, so that an overlong circuit is refused quickly."""

    def __init__(self) -> None:
        self._bodies: dict[Hashable, tuple[Operation, QuantumCircuit]] = {}
        # The outermost gate from an OpenQASM 2 file. Inside it, a name has one meaning.
        self._file_gate: Operation | None = None
        self._namesakes = 0

    def circuit(self, source: QuantumCircuit) -> QuantumCircuit:
        if source.num_vars or source.num_stretches:
            raise InputError(
                "the circuit has classical variables or stretches: give them values first"
            )
        check_size(len(source))
        result, size = source.copy_empty_like(), 0
        for instruction in tracked(source, "Reading the circuit"):
            operation = instruction.operation
            check_operation(operation)
            if is_primitive(instruction):
                result.append(with_own_matrices(instruction), copy=False)
                size += 1
            elif _stays_control_flow(operation):
                blocks = [self.circuit(block) for block in operation.blocks]
                operation = operation.replace_blocks(blocks)
                check_size(size := size + _nested_size(operation))
                result.append(instruction.replace(operation=operation), copy=False)
            else:
                body = self._remembered(operation)
                check_size(size := size + _size(body))
                extend(result, body, instruction.qubits, instruction.clbits)
        return result

    def _remembered(self, operation: Operation) -> QuantumCircuit:
        outer = self._file_gate
        key: Hashable = id(operation)
        if type(operation).__module__.startswith("qiskit.qasm2"):
            self._file_gate = outer or operation
            key = (id(self._file_gate), operation.name, *operation.params)
        if key not in self._bodies:
            try:
                # The operation is kept too, so that no other object can take its id.
                self._bodies[key] = operation, self._body(operation)
            except (QiskitError, ArithmeticError, TypeError) as error:
                name = quoted(operation.name)
                raise InputError(f"the gate {name} cannot be built: {error}") from None
        self._file_gate = outer
        self._namesakes += operation.name in STANDARD
        return self._bodies[key][1]

    def _body(self, operation: Operation) -> QuantumCircuit:
        if isinstance(operation, BoxOp):
            return self.circuit(operation.body)
        if isinstance(operation, ForLoopOp):
            return self._unrolled(*operation.params)
        if isinstance(operation, AnnotatedOperation):
            body = self._gates(operation.base_op)
            for modifier in operation.modifiers:
                body = self._modified(body, modifier)
            return body
        if type(operation) is MCMTGate or self._controls_a_namesake(operation):
            return self._controlled(operation)
        body = self.circuit(definition_of(operation))
        return as_namesake(operation, body) or body

    def _unrolled(
        self, values: range | tuple[int, ...], variable: Parameter | None, body: QuantumCircuit
    ) -> QuantumCircuit:
        result = body.copy_empty_like()
        result.global_phase, turn = 0, None
        for value in values:
            if turn is None or variable in body.parameters:
                bound = {variable: value} if variable in body.parameters else {}
                turn = self.circuit(body.assign_parameters(bound))
                check_size(max(1, _size(turn)) * len(values))
            extend(result, turn, result.qubits, result.clbits)
        return result

    def _gates(self, operation: Operation) -> QuantumCircuit:
        return without_preparations(self.circuit(alone(operation)))

    def _modified(self, body: QuantumCircuit, modifier: Any) -> QuantumCircuit:
        if isinstance(modifier, InverseModifier):
            return self.circuit(body.inverse())
        if isinstance(modifier, ControlModifier):
            is_one_gate = len(body) == 1 and list(body.data[0].qubits) == body.qubits
            gate = (
                body.data[0].operation if is_one_gate and not body.global_phase else body.to_gate()
            )
            controls, state = modifier.num_ctrl_qubits, modifier.ctrl_state
            return self._gates(gate.control(controls, ctrl_state=state, annotated=False))
        if float(modifier.power).is_integer():
            turn = body.inverse() if modifier.power < 0 else body
            return self._unrolled(range(abs(int(modifier.power))), None, turn)
        if body.num_qubits > MAX_POWER_QUBITS:
            raise InputError(
                f"a fractional power takes a gate of at most {MAX_POWER_QUBITS} qubits, "
                f"not {body.num_qubits}"
            )
        return alone(UnitaryGate(Operator(body).power(modifier.power)))

    def _controls_a_namesake(self, operation: Operation) -> bool:
        """Whether Qiskit may have built a controlled gate's definition from the wrong gate."""
        if type(operation) is not ControlledGate:
            return False
        before = self._namesakes
        # A remembered body would hide the namesakes inside it.
        self._bodies.clear()
        self._gates(operation.base_gate)
        return self._namesakes > before

    def _controlled(self, gate: ControlledGate) -> QuantumCircuit:
        base = self._gates(gate.base_gate)
        controls = gate.num_ctrl_qubits
        one = self._modified(base, ControlModifier(controls, gate.ctrl_state))
        result = QuantumCircuit(gate.num_qubits)
        for first in range(controls, gate.num_qubits, base.num_qubits):
            targets = range(first, first + base.num_qubits)
            result.compose(one, [*range(controls), *targets], inplace=True)
        return result


def _stays_control_flow(operation: Operation) -> bool:
    if isinstance(operation, ForLoopOp):
        return _ends_early(operation.blocks[0])
    return isinstance(operation, ControlFlowOp) and not isinstance(operation, BoxOp)


def _ends_early(body: QuantumCircuit) -> bool:
    """Whether a loop's body has a `break` or `continue` of its own."""
    return any(
        isinstance(each.operation, BreakLoopOp | ContinueLoopOp)
        or (
            each.is_control_flow()
            and not isinstance(each.operation, ForLoopOp | WhileLoopOp)
            and any(map(_ends_early, each.operation.blocks))
        )
        for each in body.data
    )


def _size(circuit: QuantumCircuit) -> int:
    """The instructions of a circuit with all branches, and with every turn of its `for` loops."""
    if not circuit.has_control_flow_op():
        return len(circuit)
    return sum(
        _nested_size(each.operation) if each.is_control_flow() else 1 for each in circuit.data
    )


def _nested_size(operation: ControlFlowOp) -> int:
    turns = len(operation.params[0]) if isinstance(operation, ForLoopOp) else 1
    return 1 + turns * sum(map(_size, operation.blocks))


def check_size(size: int) -> None:
    """Refuse a circuit that is too long.

    Args:
        size: Its number of instructions, once they are all written out.

    Raises:
        InputError: If that is more than `MAX_INSTRUCTIONS`.
    """
    if size > MAX_INSTRUCTIONS:
        raise InputError(
            f"with its loops and its own gates written out, the circuit has more than "
            f"{MAX_INSTRUCTIONS:,} instructions"
        )
