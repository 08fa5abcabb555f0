"""What one operation means, judged by its class and its contents, and never by its name alone."""

import math
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    Barrier,
    BoxOp,
    BreakLoopOp,
    CircuitInstruction,
    ContinueLoopOp,
    Delay,
    Gate,
    Measure,
    Operation,
    ParameterExpression,
    Reset,
)
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Kraus, Operator
from qiskit.transpiler.passes import HighLevelSynthesis

from qdecide.circuits.transforms.channels import GIVEN_STATE, KRAUS, channel, given_state
from qdecide.circuits.transforms.initialising import amplitudes
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.estimators.transfer_matrices import positive_factor

STANDARD: dict[str, Any] = get_standard_gate_name_mapping()
_LIBRARY = "qiskit.circuit.library"
_KEPT = (Barrier, BreakLoopOp, ContinueLoopOp, Delay, Measure, Reset, UnitaryGate)


def is_primitive(instruction: CircuitInstruction) -> bool:
    """Tell whether an instruction needs no writing out.

    Args:
        instruction: Any instruction.

    Returns:
        Whether it is one of Qiskit's standard operations, a matrix, a channel or a state.
    """
    operation = instruction.operation
    kind = getattr(operation, "base_class", None)
    if instruction.is_standard_gate():
        return _module(operation).startswith("qiskit.") and operation.name == instruction.name
    if operation.name in (KRAUS, GIVEN_STATE):
        return operation.definition is None and len(operation.params) > 0
    return kind in _KEPT or amplitudes(operation) is not None or plain_form(instruction) is not None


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


def with_own_matrices(instruction: CircuitInstruction) -> CircuitInstruction:
    """Copy the matrices of a gate or a channel. Aer misreads those that are slices of others.

    Args:
        instruction: A primitive instruction.

    Returns:
        An equal instruction.
    """
    operation = instruction.operation
    if instruction.name == KRAUS:
        return instruction.replace(operation=channel(np.array(operation.params, dtype=complex)))
    if instruction.name == "unitary":
        gate = UnitaryGate(operation.params[0].copy(), label=operation.label, check_input=False)
        return instruction.replace(operation=gate)
    return instruction


def check_operation(operation: Operation) -> None:
    """Refuse an operation that cannot run anywhere.

    Args:
        operation: Any operation.

    Raises:
        InputError: If it stores a classical value, has an angle that is not finite, waits for
            a computed time, or holds matrices that are not the channel or state that they claim.
    """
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


def definition_of(operation: Operation) -> QuantumCircuit:
    """Say what an operation does, in terms of other operations.

    Args:
        operation: An operation that is neither primitive nor control flow.

    Returns:
        Its definition, or else its matrix, or else Qiskit's synthesis of it. Aer's instructions
        that only look at a simulation give an empty circuit.

    Raises:
        InputError: If it has none of those, and is not a standard gate's opaque namesake.
    """
    if operation.name.startswith("save_") and _module(operation).startswith("qiskit_aer"):
        return QuantumCircuit(operation.num_qubits)
    if operation.name in ("set_statevector", "set_density_matrix") and _module(
        operation
    ).startswith("qiskit_aer"):
        state, circuit = np.asarray(operation.params[0]), QuantumCircuit(operation.num_qubits)
        circuit.reset(circuit.qubits)
        factor = state[:, None] if state.ndim == 1 else positive_factor(state)
        return circuit.compose(given_state(factor.astype(complex)), circuit.qubits)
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
        raise InputError(f"the circuit's own gate {quoted(operation.name)} has no definition")
    return alone(namesake)


def as_namesake(operation: Operation, body: QuantumCircuit) -> QuantumCircuit | None:
    """Recognise a standard gate that a file defines, so that it keeps its name and its noise.

    Args:
        operation: A user's own operation.
        body: What it does, in primitive instructions.

    Returns:
        The standard gate of its name with the global phase that makes them equal, or None if they
        differ by more.
    """
    if (standard := _namesake(operation)) is None or standard.is_parameterized():
        return None
    own, expected = Operator(body), Operator(standard)
    if not own.equiv(expected, atol=1e-10, rtol=0):
        return None
    result = alone(standard)
    result.global_phase = np.angle(np.vdot(expected.data, own.data)).round(14)
    return result


def alone(operation: Operation) -> QuantumCircuit:
    """Put an operation in a circuit of its own.

    Args:
        operation: An operation without classical bits.

    Returns:
        A circuit of that one instruction.
    """
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits, copy=False)
    return circuit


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
