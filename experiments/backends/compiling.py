"""Transpiling a whole experiment, preparation included, for a device."""

import textwrap
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit.controlflow import CONTROL_FLOW_OP_NAMES
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qdecide.circuits.transforms.structure import two_qubit_gates
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device

# Devices report a broken coupler as having error 1.
DEAD_ERROR = 0.5
_ROUTING_ATTEMPTS = 8
_AER_OPERATIONS = [
    *("u", "h", "x", "y", "z", "s", "sdg", "t", "tdg", "sx", "p", "rx", "ry", "rz"),
    *("cx", "cz", "cp", "swap", "ccx", "cswap", "measure", "reset", "delay"),
]


def compile_for(
    device: Device,
    circuit: QuantumCircuit,
    *,
    layout: Sequence[int] | None = None,
    optimise: bool = True,
) -> QuantumCircuit:
    """Transpile `circuit`, onto the physical qubits `layout` or else onto the best live ones.

    Without `optimise`, gates are placed, routed and translated, but none is cancelled or merged.
    """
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
        preset = partial(
            generate_preset_pass_manager,
            qubits_initially_zero=False,
            seed_transpiler=seed,
            **settings,
        )
        # Higher levels drop rotations too small to matter on a device, but not on a simulator.
        passes = preset(3 if routed else 1)
        if not optimise:
            passes.init, passes.optimization = preset(0).init, None
        return passes.run(circuit)

    try:
        attempts = [attempt(0)]
        # Routing is a random search that counts swaps, not their errors, so try it a few times.
        if device.is_calibrated and two_qubit_gates(circuit) < two_qubit_gates(attempts[0]) < 500:
            attempts += map(attempt, range(1, _ROUTING_ATTEMPTS))
            attempts.sort(key=lambda compiled: _total_error(compiled, device.target))
    except QiskitError as error:
        reason = textwrap.shorten(error.message, 200)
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
