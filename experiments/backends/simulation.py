"""How a compiled circuit is best simulated, and which are refused as too large.

The times here are rough formulas for one core. They only choose between exact methods, and cut
work into calls.
"""

from functools import partial
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.providers import BackendV2

from qdecide.circuits.assembly import is_prepared
from qdecide.circuits.transforms.channels import GIVEN_STATE, KRAUS, dilated, given_state
from qdecide.circuits.transforms.simplifying import (
    finishing_early,
    fused,
    fused_channels,
    independent_parts,
    light_cone,
    on_a_line,
    reusing_qubits,
)
from qdecide.circuits.transforms.structure import (
    active_qubits,
    halves,
    measures_last,
    nested_instructions,
    with_instructions,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.transfer_matrices import positive_factor
from qdecide.experiments.backends.aer import AerSampler, with_aer_states, with_initial_statevector
from qdecide.experiments.backends.branching import MAX_JOINT_QUBITS, BranchingSampler, stages_of
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.noise import with_noise
from qdecide.experiments.backends.prediction import MAX_STATEVECTOR_QUBITS, reduced_state
from qdecide.experiments.backends.samplers import (
    BackendSampler,
    BindingSampler,
    Method,
    ProductSampler,
    Sampler,
)
from qdecide.experiments.backends.scheduling import timing_parameters

# Shot by shot, instructions times amplitudes may be this many, which is about 20 ms a shot.
MAX_SHOT_WORK = 5_000_000
# Up to this many qubits a statevector costs less than a further call to Aer.
_CHEAP_QUBITS = 10
# Up to this many, a circuit without noise is simply given to Aer as it is.
_PLAIN_QUBITS = 22
_STATEVECTOR: dict[str, Any] = {"method": "statevector"}


def local_sampler(
    device: Device, compiled: QuantumCircuit, *, method: str = "statevector"
) -> Sampler:
    """Make the sampler of a circuit on a simulator.

    Args:
        device: A device that is a simulator.
        compiled: A circuit from `compile_for`.
        method: `"matrix_product_state"` for a circuit that is known to suit it without noise.

    Returns:
        The sampler.

    Raises:
        InputError: If the circuit is too large to be simulated.
    """
    if not device.is_builtin_simulator:
        return _users_simulator(compiled, device.backend, is_noisy=device.is_noisy)
    if device.is_noisy:
        if names := timing_parameters(compiled):
            return BindingSampler(compiled, names, partial(local_sampler, device))
        circuit = light_cone(with_noise(compiled, device.target))
    elif method == "matrix_product_state":
        return _matrix_product_state(light_cone(compiled))
    else:
        circuit = _prepared_once(light_cone(compiled))
    parts = independent_parts(circuit, 0 if device.is_noisy else _CHEAP_QUBITS)
    return ProductSampler(circuit, [_methods(part, device) for part in parts])


def _methods(circuit: QuantumCircuit, device: Device) -> list[Method]:
    """The methods that can simulate a circuit without barriers or idle qubits."""
    methods: list[Method] = []
    if circuit.has_control_flow_op():
        held = with_aer_states(circuit)
    else:
        if not device.is_noisy and (pure := _dilated(circuit)) is not None:
            methods.append(_statevector(pure))
            widest = max(_CHEAP_QUBITS, min(circuit.num_qubits, _PLAIN_QUBITS))
            # A dilated channel is a dense gate, which another method may well outrun.
            if pure.num_qubits <= widest and KRAUS not in circuit.count_ops():
                return methods
        ordered = finishing_early(fused_channels(circuit))
        if (stages := stages_of(ordered, MAX_JOINT_QUBITS)) is not None:
            methods.append(BranchingSampler(circuit, stages))
        held = reusing_qubits(with_aer_states(ordered))

    size = _size(held)
    most = (MAX_SHOT_WORK // size).bit_length() - 1
    if not device.is_noisy and circuit.num_qubits <= MAX_STATEVECTOR_QUBITS:
        most = MAX_STATEVECTOR_QUBITS
    if held.num_qubits <= most:
        shot_seconds = _shot_seconds(size, held.num_qubits)
        methods.append(AerSampler(held, 1e-4 + 2e-5 * size, shot_seconds, options=_STATEVECTOR))
    if not methods:
        raise InputError(
            f"the measured bits depend on {circuit.num_qubits} qubits, {held.num_qubits} of them "
            f"at once, and at the circuit's length at most {most} can be simulated at once on "
            f"{device.name}"
        )
    return methods


def _size(circuit: QuantumCircuit) -> int:
    return sum(1 for _ in nested_instructions(circuit))


def _shot_seconds(size: int, width: int) -> float:
    """The time of a shot that Aer simulates on its own."""
    return size * (1.5e-6 + 4e-9 * 2.0**width)


def _row_seconds(size: int, width: int) -> float:
    """The time of one statevector."""
    return 1e-4 + size * (1e-6 + 1e-9 * 2.0**width)


def _is_pure(circuit: QuantumCircuit) -> bool:
    """Whether nothing in a circuit is random before its final measurements."""
    return circuit.count_ops().keys().isdisjoint([KRAUS, "reset"]) and measures_last(circuit)


def _dilated(circuit: QuantumCircuit) -> QuantumCircuit | None:
    """The circuit as one statevector describes it, unless that is too wide."""
    names = circuit.count_ops()
    if circuit.num_qubits + names.get(KRAUS, 0) > MAX_STATEVECTOR_QUBITS:
        return None
    pure = circuit if _is_pure(circuit) and GIVEN_STATE not in names else dilated(circuit)
    return pure if pure.num_qubits <= MAX_STATEVECTOR_QUBITS else None


def _statevector(pure: QuantumCircuit) -> AerSampler:
    circuit, options = with_initial_statevector(pure), _STATEVECTOR
    seconds = _row_seconds(len(pure), pure.num_qubits)
    if pure.num_qubits >= _CHEAP_QUBITS:
        circuit, options = fused(circuit, 5), options | {"fusion_enable": False}
    return AerSampler(circuit, seconds, 2e-7 * (2 + pure.num_clbits), True, options)


def _matrix_product_state(circuit: QuantumCircuit) -> AerSampler:
    is_static = not circuit.has_control_flow_op()
    line = on_a_line(fused(with_aer_states(dilated(circuit) if is_static else circuit), 7))
    # Aer's guess at the memory assumes the worst of every gate, and refuses circuits that fit.
    options = {"method": "matrix_product_state", "max_memory_mb": -1}
    seconds = 1e-6 * len(line) * 1.35 ** min(line.num_qubits, 30)
    return AerSampler(line, seconds, 1e-4 if is_static else seconds, options=options)


def _users_simulator(compiled: QuantumCircuit, backend: BackendV2, *, is_noisy: bool) -> Sampler:
    from qiskit_aer import AerSimulator

    if not isinstance(backend, AerSimulator):
        return BackendSampler(compiled, backend)
    circuit = with_aer_states(compiled)
    size, width = _size(circuit), len(active_qubits(circuit))
    # Under noise Aer holds a density matrix, unless single shots are quicker.
    row_seconds = _row_seconds(size, min(width * (1 + is_noisy), MAX_STATEVECTOR_QUBITS))
    shot_seconds = 1e-6 if _is_pure(circuit) else _shot_seconds(size, min(width, _PLAIN_QUBITS))
    sampler = partial(
        AerSampler, row_seconds=row_seconds, shot_seconds=shot_seconds, simulator=backend
    )
    # Aer's noise on a delay depends on its length, which it cannot bind late.
    names = timing_parameters(circuit)
    return BindingSampler(circuit, names, sampler) if names else sampler(circuit)


def _prepared_once(circuit: QuantumCircuit) -> QuantumCircuit:
    """Where many settings measure a few qubits of one costly state, simulate that state once."""
    if not (circuit.parameters and is_prepared(circuit)) or circuit.has_control_flow_op():
        return circuit
    head, tail = halves(circuit)
    used = active_qubits(head)
    kept = sorted({*used} & {*active_qubits(tail)})
    is_costly = len(used) > max(_CHEAP_QUBITS, 2 * len(kept)) or len(head) > 300
    if head.parameters or "measure" in head.count_ops() or not (is_costly and 0 < len(kept) <= 8):
        return circuit
    if (state := reduced_state(head, kept, MAX_STATEVECTOR_QUBITS)) is None:
        return circuit
    start = CircuitInstruction(given_state(positive_factor(state)), [head.qubits[i] for i in kept])
    return with_instructions(circuit, [start, *tail.data])
