"""Transpiling a whole experiment, preparation included, for a device."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Qubit
from qiskit.circuit.controlflow import CONTROL_FLOW_OP_NAMES
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qdecide.estimators.errors import InputError
from qdecide.experiments.sampling.device import Device

# Devices report a broken coupler as having error 1.
DEAD_ERROR = 0.5
_ROUTING_ATTEMPTS = 8
_AER_OPERATIONS = [
    *("u", "h", "x", "y", "z", "s", "sdg", "t", "tdg", "sx", "p", "rx", "ry", "rz"),
    *("cx", "cz", "cp", "swap", "ccx", "cswap", "measure", "reset", "delay"),
]


def compile_for(
    device: Device, circuit: QuantumCircuit, *, layout: Sequence[int] | None = None
) -> QuantumCircuit:
    """Transpile `circuit`, onto the physical qubits `layout` or else onto the best live ones."""
    if device.backend is None:
        if circuit.count_ops().keys() <= {*_AER_OPERATIONS, "barrier"}:
            return circuit
        settings: dict[str, Any] = {"basis_gates": [*_AER_OPERATIONS, *CONTROL_FLOW_OP_NAMES]}
    else:
        target = live_target(device.backend)
        if circuit.num_qubits > (target.num_qubits or circuit.num_qubits):
            raise InputError(
                f"the circuit needs {circuit.num_qubits} qubits; "
                f"{device.name} has {target.num_qubits}"
            )
        settings = {"target": target, "initial_layout": layout and list(layout)}
    routed = device.backend is not None and device.backend.coupling_map is not None

    def attempt(seed: int) -> QuantumCircuit:
        # Higher levels drop rotations too small to matter on a device, but not on a simulator.
        level = 3 if routed else 1
        return transpile(
            circuit,
            optimization_level=level,
            qubits_initially_zero=False,
            seed_transpiler=seed,
            **settings,
        )

    try:
        attempts = [attempt(0)]
        # Routing is a random search that counts swaps, not their errors, so try it a few times.
        if device.is_calibrated and two_qubit_gates(circuit) < two_qubit_gates(attempts[0]) < 500:
            attempts += map(attempt, range(1, _ROUTING_ATTEMPTS))
            attempts.sort(key=lambda compiled: _total_error(compiled, device.target))
    except QiskitError as error:
        reason = " ".join(error.message.split())
        raise InputError(f"{device.name} cannot run the circuit: {reason}") from None
    # No measurement sees it, and Aer cannot bind one that depends on the parameters.
    attempts[0].global_phase = 0
    return attempts[0]


def _total_error(compiled: QuantumCircuit, target: Target) -> float:
    calibrations = (
        target[step.name].get(tuple(compiled.find_bit(qubit).index for qubit in step.qubits))
        for step in compiled.data
        if step.name in target
    )
    return sum(getattr(calibration, "error", 0) or 0 for calibration in calibrations)


def live_target(backend: BackendV2) -> Target:
    """The backend's target without its dead couplers, and without operations that Aer lacks."""
    source = backend.target
    if source.build_coupling_map() is None:
        return source
    known = {*get_standard_gate_name_mapping(), *CONTROL_FLOW_OP_NAMES}
    target = Target(
        num_qubits=source.num_qubits,
        dt=source.dt,
        qubit_properties=deepcopy(source.qubit_properties),
        **vars(source.timing_constraints()),
    )
    for name in source.operation_names:
        operation = source.operation_from_name(name)
        if isinstance(operation, type):
            target.add_instruction(operation, name=name)
        elif name in known:
            live = {
                qubits: properties
                for qubits, properties in source[name].items()
                if len(qubits or ()) < 2 or (getattr(properties, "error", 0) or 0) < DEAD_ERROR
            }
            target.add_instruction(operation, live)
    return target


def active_qubits(circuit: QuantumCircuit) -> list[int]:
    """The indices of the qubits on which a circuit does more than wait."""
    used = {
        qubit
        for instruction in circuit.data
        if instruction.name not in ("barrier", "delay")
        for qubit in instruction.qubits
    }
    return [index for index, qubit in enumerate(circuit.qubits) if qubit in used]


def measures_last(circuit: QuantumCircuit) -> bool:
    """Whether a circuit is static, and does nothing to a qubit that it has measured."""
    if circuit.has_control_flow_op():
        return False
    measured: set[Qubit] = set()
    for step in circuit.data:
        if step.name not in ("barrier", "delay") and not measured.isdisjoint(step.qubits):
            return False
        if step.name == "measure":
            measured.update(step.qubits)
    return True


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    """The number of gates on two or more qubits."""
    return int(circuit.num_nonlocal_gates())
