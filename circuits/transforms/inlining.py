"""A user's circuit in standard operations alone.

Qiskit's transpiler, its `control` and Aer all know a gate by its name, and would take a user's own
gate for its namesake. Here an operation is known by its class, and any other is written out.
"""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    BoxOp,
    BreakLoopOp,
    CircuitInstruction,
    ContinueLoopOp,
    ControlFlowOp,
    ControlledGate,
    ControlModifier,
    Delay,
    ForLoopOp,
    Gate,
    InverseModifier,
    Measure,
    Operation,
    Parameter,
    ParameterExpression,
    Reset,
    WhileLoopOp,
)
from qiskit.circuit.library import MCMTGate, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Kraus, Operator
from qiskit.transpiler.passes import HighLevelSynthesis

from qdecide.circuits.transforms.channels import (
    GIVEN_STATE,
    KRAUS,
    amplitudes,
    channel,
    given_state,
    without_preparations,
)
from qdecide.circuits.transforms.structure import (
    STANDARD,
    alone,
    extend,
    nested_instructions,
    tracked,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.estimators.transfer_matrices import positive_factor

# Gates that call each other, and loops in loops, can double a circuit with every line of a file.
MAX_INSTRUCTIONS = 500_000
# A fractional power is taken of a gate's matrix.
MAX_POWER_QUBITS = 10
_LIBRARY = "qiskit.circuit.library"
_KEPT = (Barrier, BreakLoopOp, ContinueLoopOp, Delay, Measure, Reset, UnitaryGate)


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


def plain_form(instruction: CircuitInstruction) -> QuantumCircuit | None:
    """Say what one of IBM's own measurements and resets, such as `measure_2`, does.

    Args:
        instruction: Any instruction.

    Returns:
        A plain measurement, a reset or both; None for any other instruction.
    """
    if not instruction.name.startswith(("measure_", "reset_")):
        return None
    if instruction.operation.definition is not None or len(instruction.qubits) != 1:
        return None
    circuit = QuantumCircuit(1, len(instruction.clbits))
    if instruction.clbits:
        circuit.measure(0, 0)
    if "reset" in instruction.name:
        circuit.reset(0)
    return circuit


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
            _check_operation(operation)
            if _is_primitive(instruction):
                result._append(_with_own_matrices(instruction))
                size += 1
            elif _stays_control_flow(operation):
                blocks = [self.circuit(block) for block in operation.blocks]
                operation = operation.replace_blocks(blocks)
                if isinstance(operation, WhileLoopOp) and not _can_end(blocks[0]):
                    raise InputError("a while loop would never end: it has no measurement or break")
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
        body = self.circuit(_definition(operation))
        return _as_namesake(operation, body) or body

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


def _can_end(body: QuantumCircuit) -> bool:
    """Whether a while loop's body could change its condition, or leave it."""
    return any(each.name.startswith(("measure", "break")) for each in nested_instructions(body))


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


def _is_primitive(instruction: CircuitInstruction) -> bool:
    """Whether it is one of Qiskit's standard operations, a matrix, a channel or a state."""
    operation = instruction.operation
    kind = getattr(operation, "base_class", None)
    if instruction.is_standard_gate():
        return _module(operation).startswith("qiskit.") and operation.name == instruction.name
    if operation.name in (KRAUS, GIVEN_STATE):
        return operation.definition is None and len(operation.params) > 0
    return kind in _KEPT or amplitudes(operation) is not None or plain_form(instruction) is not None


def _with_own_matrices(instruction: CircuitInstruction) -> CircuitInstruction:
    """Copy the matrices of a gate or a channel. Aer misreads those that are slices of others."""
    operation = instruction.operation
    if instruction.name == KRAUS:
        return instruction.replace(operation=channel(np.array(operation.params, dtype=complex)))
    if instruction.name == "unitary":
        gate = UnitaryGate(operation.params[0].copy(), label=operation.label, check_input=False)
        return instruction.replace(operation=gate)
    return instruction


def _check_operation(operation: Operation) -> None:
    """Refuse an operation that cannot run anywhere."""
    if operation.name == "store":
        raise InputError("the circuit stores classical values: only measured bits may steer it")
    if isinstance(operation, BoxOp) and operation.duration is not None:
        raise InputError("the circuit has a box with a duration: write its waiting as a delay")
    if isinstance(operation, Delay) and operation.unit == "expr":
        raise InputError("the length of a delay is a classical expression: give it as a number")
    parameters = getattr(operation, "params", ())
    if not all(math.isfinite(each) for each in parameters if isinstance(each, float)):
        raise InputError(f"the gate {quoted(operation.name)} has an angle that is not finite")
    if operation.name == KRAUS and operation.definition is None and parameters:
        shapes = {np.shape(each) for each in parameters}
        if shapes != {(2**operation.num_qubits,) * 2} or not Kraus(parameters).is_cptp():
            raise InputError("the circuit has Kraus operators that do not make up a channel")
    if operation.name == GIVEN_STATE and operation.definition is None and parameters:
        fits = np.shape(parameters[0])[:-1] == (2**operation.num_qubits,)
        if not (fits and np.isclose(np.linalg.norm(parameters[0]), 1)):
            raise InputError("the circuit has a given state that is not a state of its qubits")


def _definition(operation: Operation) -> QuantumCircuit:
    """An operation's definition, or else its matrix, or else Qiskit's synthesis of it."""
    if _module(operation).startswith("qiskit_aer") and (own := _of_aer(operation)) is not None:
        return own
    has_own_matrix = not _author(operation, "__array__").startswith("qiskit")
    # A subclass of a library gate that states its own matrix inherits a wrong definition.
    is_overruled = has_own_matrix and _author(operation, "_define").startswith(_LIBRARY)
    definition = None if is_overruled else getattr(operation, "definition", None)
    if definition is not None:
        return _rebound(definition, operation.params)
    if has_own_matrix:
        return alone(UnitaryGate(np.asarray(operation, dtype=complex)))
    if _module(operation).startswith((_LIBRARY, "qiskit.quantum_info")):
        synthesis = HighLevelSynthesis(basis_gates=list(STANDARD), qubits_initially_zero=False)
        return synthesis(alone(operation))
    # An opaque gate can mean nothing but its namesake, if that fits.
    if (namesake := _namesake(operation)) is None:
        raise InputError(f"the circuit's operation {quoted(operation.name)} has no definition")
    return alone(namesake)


def _of_aer(operation: Operation) -> QuantumCircuit | None:
    """What Aer's errors do, and its instructions that save or set a state."""
    circuit = QuantumCircuit(operation.num_qubits)
    if operation.name == "quantum_channel":
        # A coherent error is defined as a gate, but must count as noise.
        return alone(channel(np.array(operation.definition.data[0].operation.params)))
    if operation.name in ("set_statevector", "set_density_matrix"):
        state = np.asarray(operation.params[0], dtype=complex)
        circuit.reset(circuit.qubits)
        factor = state[:, None] if state.ndim == 1 else positive_factor(state)
        return circuit.compose(given_state(factor), circuit.qubits)
    return circuit if operation.name.startswith("save_") else None


def _as_namesake(operation: Operation, body: QuantumCircuit) -> QuantumCircuit | None:
    """The standard gate that a file's own gate equals, which so keeps its name and its noise."""
    if (standard := _namesake(operation)) is None or standard.is_parameterized():
        return None
    own, expected = Operator(body), Operator(standard)
    if not own.equiv(expected, atol=1e-10, rtol=0):
        return None
    result = alone(standard)
    result.global_phase = np.angle(np.vdot(expected.data, own.data)).round(14)
    return result


def _rebound(definition: QuantumCircuit, values: list[Any]) -> QuantumCircuit:
    """Qiskit binds the parameters of a gate under a control, but not those of its definition."""
    unbound = {
        p for each in values if isinstance(each, ParameterExpression) for p in each.parameters
    }
    if unbound.issuperset(definition.parameters):
        return definition
    return definition.assign_parameters(dict(zip(definition.parameters, values, strict=False)))


def _namesake(operation: Operation) -> Gate | None:
    """The standard gate with an operation's name, qubits and parameters, if there is one."""
    standard = STANDARD.get(operation.name)
    if not (isinstance(operation, Gate) and isinstance(standard, Gate)):
        return None
    if (standard.num_qubits, len(standard.params)) != (operation.num_qubits, len(operation.params)):
        return None
    return standard.base_class(*operation.params, label=operation.label)


def _module(operation: Operation) -> str:
    return str(getattr(operation, "base_class", type(operation)).__module__)


def _author(operation: Operation, method: str) -> str:
    """The module that defines one of an operation's methods."""
    return getattr(getattr(operation, method, None), "__module__", "qiskit")
