"""Transpiling a whole experiment, preparation included, for a device."""

import textwrap
from collections.abc import Collection, Sequence
from copy import deepcopy
from functools import partial

from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import Barrier, CircuitInstruction, Operation
from qiskit.circuit.controlflow import CONTROL_FLOW_OP_NAMES
from qiskit.exceptions import QiskitError
from qiskit.transpiler import Target
from qiskit.transpiler.passes import SabreSwap, WrapAngles
from qiskit.transpiler.preset_passmanagers import generate_translation_passmanager

from qdecide.circuits.assembly import is_prepared
from qdecide.circuits.transforms.channels import GIVEN_STATE, KRAUS, opened
from qdecide.circuits.transforms.inlining import inlined, plain_form
from qdecide.circuits.transforms.structure import (
    STANDARD,
    extend,
    halves,
    indices_of,
    nested_instructions,
    ready_position,
    substituted,
    two_qubit_gates,
    with_instructions,
)
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.scheduling import aligned_delays

# Devices report a broken coupler as having error 1.
DEAD_ERROR = 0.5
_ROUTING_ATTEMPTS = 8
_SIMULATED_ONLY = {KRAUS: "a channel", GIVEN_STATE: "a Statevector or DensityMatrix"}
_CONTROL_FLOW = {*CONTROL_FLOW_OP_NAMES, "break_loop", "continue_loop"}
_UNTRANSLATABLE = {*_CONTROL_FLOW, "reset", "delay"}
_AER_OPERATIONS = {
    *("u", "h", "x", "y", "z", "s", "sdg", "t", "tdg", "sx", "p", "rx", "ry", "rz", "id"),
    *("cx", "cz", "cp", "swap", "ccx", "cswap", "measure", "reset", "delay", "barrier", "unitary"),
    *(KRAUS, GIVEN_STATE),
    *_CONTROL_FLOW,
}


def compile_for(
    device: Device,
    circuit: QuantumCircuit,
    *,
    layout: Sequence[int] | None = None,
    optimise: bool = True,
    at_barrier: bool = False,
) -> QuantumCircuit:
    """Transpile a whole circuit, whose qubits all start in 0.

    Args:
        device: Where it will run.
        circuit: The circuit. Gates of one's own count by what they do, as in `inlined`.
        layout: The physical qubit on which each qubit starts. By default they are the best ones
            that live couplers join. The ideal simulator ignores it.
        optimise: Whether gates may be cancelled and merged. If not, each is only placed, routed
            and translated, except in the measurement of a `prepared` circuit.
        at_barrier: Whether `layout` says where the qubits of a `prepared` circuit stand when their
            states are ready. Routing may then start them elsewhere.

    Returns:
        A circuit of the device's own instructions, with every angle within its bounds.

    Raises:
        InputError: If the device has too few qubits, or cannot run one of the instructions.
    """
    try:
        if device.backend is None:
            return for_aer(circuit)
        compiled = _for_backend(device, circuit, layout, optimise, at_barrier)
    except QiskitError as error:
        reason = textwrap.shorten(error.message, 200)
        raise InputError(f"{device.name} cannot run the circuit: {reason}") from None
    # No measurement sees it, and Aer cannot bind one that depends on the parameters.
    compiled.global_phase = 0
    return compiled


def for_aer(circuit: QuantumCircuit) -> QuantumCircuit:
    """Translate a whole circuit for the ideal simulator, which needs no layout.

    Args:
        circuit: A circuit whose qubits all start in 0.

    Returns:
        A circuit on the same qubits, without a global phase.
    """

    # The transpiler would first spend up to seconds on loading every installed plugin.
    def definition(instruction: CircuitInstruction) -> QuantumCircuit | None:
        if instruction.name in _AER_OPERATIONS:
            return None
        return plain_form(instruction) or substituted(instruction.operation.definition, definition)

    exact = ["initialize", "state_preparation"]
    translated = substituted(opened(inlined(circuit), exact=exact), definition)
    translated.global_phase = 0
    return translated


def total_error(compiled: QuantumCircuit, target: Target) -> float:
    """Add up the reported errors of a circuit's gates and measurements.

    Args:
        compiled: A circuit that was compiled for `target`.
        target: The device's properties.

    Returns:
        The sum. A shot escapes all errors with a probability of about exp(-sum).
    """
    reported = (
        target[each.name].get(indices_of(compiled, each.qubits))
        for each in compiled.data
        if each.name in target
    )
    return sum(getattr(each, "error", 0) or 0 for each in reported)


def live_target(
    source: Target, *, bounded_gates: bool = True, also: Collection[str] = ()
) -> Target:
    """Copy a target without its dead couplers, and without operations that Aer lacks.

    Args:
        source: A backend's target. One without a coupling map is returned as it is.
        bounded_gates: Whether to keep the gates whose angles have bounds. Qiskit offers no way to
            copy the bounds themselves.
        also: The names of operations to keep although Aer lacks them.

    Returns:
        The target.
    """
    if not source.num_qubits or source.build_coupling_map() is None:
        return source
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
        elif (name in STANDARD or name in also) and (
            bounded_gates or not source.gate_has_angle_bounds(name)
        ):
            live = {
                qubits: properties
                for qubits, properties in source[name].items()
                if len(qubits or ()) < 2 or (getattr(properties, "error", 0) or 0) < DEAD_ERROR
            }
            target.add_instruction(operation, live)
    return target


def _for_backend(
    device: Device,
    circuit: QuantumCircuit,
    layout: Sequence[int] | None,
    optimise: bool,
    at_barrier: bool,
) -> QuantumCircuit:
    source = _wide_enough(device, circuit.num_qubits)
    noisy = set(getattr(device.noise_model, "noise_instructions", ()))
    exact = ["initialize"] if device.is_simulator and "initialize" in device.target else []
    # Only a real device has its own kinds of measurement and reset.
    own = {*source.operation_names} if device.is_paid else set()
    circuit = substituted(inlined(circuit), lambda i: None if i.name in own else plain_form(i))
    circuit = opened(circuit, exact=exact, keep_resets="reset" in noisy)
    circuit, hidden = _hiding(device, aligned_delays(circuit, source), noisy)
    used = {each.name for each in nested_instructions(circuit)}
    if lacking := sorted(used & _UNTRANSLATABLE - {*source.operation_names}):
        raise InputError(
            f"{device.name} cannot run the circuit: it has no {lacking[0]} instruction"
        )
    # An unbound angle of a gate on two qubits cannot be brought within bounds.
    is_bound = not any(
        each.is_parameterized() and len(each.qubits) > 1 for each in nested_instructions(circuit)
    )
    target = live_target(source, bounded_gates=is_bound, also=used)
    attempt = partial(_transpiled, circuit, target, layout, optimise, at_barrier)
    attempts = [attempt(0)]
    # Routing is a random search that counts swaps, not their errors, so try it a few times.
    if device.is_calibrated and two_qubit_gates(circuit) < two_qubit_gates(attempts[0]) < 500:
        attempts += map(attempt, range(1, _ROUTING_ATTEMPTS))
    compiled = min(attempts, key=lambda each: total_error(each, source))
    if source.has_angle_bounds():
        translation = generate_translation_passmanager(source, qubits_initially_zero=False)
        wrapped = translation.run(WrapAngles(source)(compiled))
        compiled = with_instructions(compiled, wrapped.data)
    return substituted(compiled, lambda each: hidden.get(each.label)) if hidden else compiled


def _wide_enough(device: Device, width: int) -> Target:
    """The device's target. Aer's matrix product states take more qubits than theirs admits."""
    target, options = device.target, getattr(device.backend, "options", None)
    if width <= (target.num_qubits or width):
        return target
    if getattr(options, "method", None) != "matrix_product_state" or target.build_coupling_map():
        raise InputError(f"the circuit needs {width} qubits; {device.name} has {target.num_qubits}")
    return Target.from_configuration(sorted(STANDARD.keys() & target.operation_names), width)


def _transpiled(
    circuit: QuantumCircuit,
    target: Target,
    layout: Sequence[int] | None,
    optimise: bool,
    at_barrier: bool,
    seed: int,
) -> QuantumCircuit:
    is_routed = target.build_coupling_map() is not None
    if at_barrier and layout and is_routed:
        circuit, layout = _routed_backwards(circuit, target, layout, seed), range(target.num_qubits)
    preset = partial(
        generate_preset_pass_manager,
        target=target,
        initial_layout=layout and list(layout),
        qubits_initially_zero=False,
        seed_transpiler=seed,
    )
    # Higher levels drop rotations too small to matter on a device, but not on a simulator.
    level = 3 if is_routed else 1
    passes = preset(level)
    if optimise:
        return passes.run(circuit)
    passes.init, passes.optimization = preset(0).init, None
    compiled = passes.run(circuit)
    if not is_prepared(compiled):
        return compiled
    # Level 3 would look for a new layout.
    tail = preset(min(level, 2)).optimization.run(halves(compiled)[1])
    return with_instructions(compiled, [*compiled.data[: ready_position(compiled) + 1], *tail.data])


def _routed_backwards(
    circuit: QuantumCircuit, target: Target, layout: Sequence[int], seed: int
) -> QuantumCircuit:
    """A `prepared` circuit on all physical qubits, whose preparation ends on those of `layout`."""
    plain = generate_preset_pass_manager(0, target=target, qubits_initially_zero=False)
    placed = QuantumCircuit(target.num_qubits, name=circuit.name)
    placed.add_bits(circuit.clbits)
    placed.add_register(*circuit.cregs)
    extend(placed, plain.init.run(circuit), layout, circuit.clbits)
    cut = ready_position(placed)
    backwards = with_instructions(placed, reversed(placed.data[:cut]))
    routed = SabreSwap(target, "decay", seed=seed, trials=4)(backwards)
    return with_instructions(placed, [*reversed(routed.data), *placed.data[cut:]])


def _hiding(
    device: Device, circuit: QuantumCircuit, noisy: Collection[str]
) -> tuple[QuantumCircuit, dict[str, Operation]]:
    """Put a labelled barrier, which the transpiler carries along, for what it must not touch."""
    hidden: dict[str, Operation] = {}

    def barrier(each: CircuitInstruction) -> Operation | None:
        if each.name in _SIMULATED_ONLY and not (device.is_builtin_simulator or device.is_aer):
            raise InputError(
                f"{_SIMULATED_ONLY[each.name]} can only be simulated, on aer or a fake device, "
                f"and not run on {device.name}"
            )
        is_unbound = each.name == "delay" and each.operation.is_parameterized()
        # Translation would copy a label, and so its noise, to several gates.
        has_own_noise = each.label in noisy and each.name not in device.target
        if not (each.name in _SIMULATED_ONLY or is_unbound or has_own_noise):
            return None
        hidden[label := f"hidden {len(hidden)}"] = each.operation
        return Barrier(len(each.qubits), label=label)

    return substituted(circuit, barrier), hidden
