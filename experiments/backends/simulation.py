"""How a compiled circuit is best simulated, and which are refused as too large.

The times here are rough formulas for one core. They only choose between exact methods, and cut
work into calls. No clock is read, so a seed decides a run on any machine.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qdecide.circuits.assembly import is_prepared
from qdecide.circuits.transforms.channels import (
    KRAUS,
    dilated,
    starting_in,
)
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
    indices_of,
    measures_last,
    nested_instructions,
    with_instructions,
)
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.aer import (
    AerSampler,
    noise_on,
    with_aer_states,
    with_initial_statevector,
)
from qdecide.experiments.backends.branching import BranchingSampler, stages_of
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.noise import Memo, with_noise
from qdecide.experiments.backends.prediction import MAX_STATEVECTOR_QUBITS, reduced_states
from qdecide.experiments.backends.samplers import (
    Outcomes,
    Rows,
    Sampler,
    counted_shots,
    distinct_rows,
)
from qdecide.experiments.backends.scheduling import timing_parameters

# Shot by shot, instructions times amplitudes may be this many, which is about 20 ms a shot.
MAX_SHOT_WORK = 5_000_000
# Up to this many qubits a statevector costs less than a further call to Aer.
_CHEAP_QUBITS = 10
# Up to this many, a circuit without noise is simply given to Aer as it is.
_PLAIN_QUBITS = 22
# Up to this many, no circuit gains from a matrix product state.
_STATEVECTOR_QUBITS = 15
_STATEVECTOR: dict[str, Any] = {"method": "statevector"}

Method: TypeAlias = AerSampler | BranchingSampler


def local_sampler(
    device: Device,
    compiled: QuantumCircuit,
    *,
    method: str = "statevector",
    memo: Memo | None = None,
) -> Sampler:
    """Make the sampler of a circuit on a simulator.

    Args:
        device: A device that is a simulator.
        compiled: A circuit from `compile_for`.
        method: `"matrix_product_state"` for a circuit that is known to suit it without noise.
        memo: As in `with_noise`, for circuits that share a part.

    Returns:
        The sampler.

    Raises:
        InputError: If the circuit is too large to be simulated.
    """
    if names := timing_parameters(compiled):
        return _DelaySampler(compiled, names, partial(local_sampler, device, method=method))
    if not device.is_builtin_simulator:
        return (
            _users_aer(compiled, device)
            if device.is_aer
            else _BackendSampler(compiled, device.backend)
        )
    if device.is_noisy:
        circuit = light_cone(with_noise(compiled, device.target, memo))
    elif method == "matrix_product_state" and compiled.num_qubits > _STATEVECTOR_QUBITS:
        return _matrix_product_state(light_cone(compiled))
    else:
        circuit = _prepared_once(light_cone(compiled))
    parts = independent_parts(circuit, 0 if device.is_noisy else _CHEAP_QUBITS)
    return _ProductSampler(circuit, [_methods(part, device) for part in parts])


@dataclass(frozen=True)
class _ProductSampler(Sampler):
    """Samples the independent parts of a circuit apart, each by the quickest of its methods."""

    parts: Sequence[Sequence[Method]]

    def draw(self, rows: Rows, rng: np.random.Generator, threads: int) -> Outcomes:
        outcomes = self.blank(rows.shots.sum())
        for methods in self.parts:
            outcomes |= min(methods, key=lambda each: each.seconds(rows)).draw(rows, rng, threads)
        return outcomes


@dataclass(frozen=True)
class _DelaySampler(Sampler):
    """Builds a sampler for each length of the delays, on which the noise depends."""

    names: Sequence[str]
    build: Callable[[QuantumCircuit], Sampler]
    _built: dict[bytes, Sampler] = field(default_factory=dict)

    def draw(self, rows: Rows, rng: np.random.Generator, threads: int) -> Outcomes:
        outcomes = self.blank(rows.shots.sum())
        own = Rows({name: rows.parameters[name] for name in self.names}, rows.shots)
        firsts, kinds = distinct_rows(own.parameters.values())
        for kind, first in enumerate(firsts):
            key = np.array([column[first] for column in own.parameters.values()]).tobytes()
            if key not in self._built:
                self._built[key] = self.build(own.bind(self.circuit, first))
            which = np.flatnonzero(kinds == kind)
            outcomes[rows.places(which)] = self._built[key].draw(rows.take(which), rng, threads)
        return outcomes


@dataclass(frozen=True)
class _BackendSampler(Sampler):
    """Samples through the `run` method of any simulator that takes a seed."""

    backend: BackendV2

    def draw(self, rows: Rows, rng: np.random.Generator, threads: int) -> Outcomes:
        outcomes = []
        # A simulator may start every circuit of a call from the same seed, so each has its own.
        for row, shots in enumerate(rows.shots.tolist()):
            circuit, seed = rows.bind(self.circuit, row), int(rng.integers(2**31))
            result = self.backend.run([circuit], shots=shots, seed_simulator=seed).result()
            counts = result.get_counts(0).hex_outcomes()
            outcomes.append(counted_shots([counts], circuit.num_clbits, rng))
        return np.concatenate(outcomes)


def _methods(circuit: QuantumCircuit, device: Device) -> list[Method]:
    """The methods that can simulate a circuit without barriers or idle qubits."""
    methods: list[Method] = []
    if circuit.has_control_flow_op():
        held = with_aer_states(circuit)
    else:
        if not device.is_noisy and (pure := dilated(circuit, MAX_STATEVECTOR_QUBITS)) is not None:
            methods.append(_statevector(pure))
            widest = max(_CHEAP_QUBITS, min(circuit.num_qubits, _PLAIN_QUBITS))
            # A dilated channel is a dense gate, which another method may well outrun.
            if pure.num_qubits <= widest and KRAUS not in circuit.count_ops():
                return methods
        ordered = finishing_early(fused_channels(circuit))
        if (stages := stages_of(ordered)) is not None:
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


def _users_aer(compiled: QuantumCircuit, device: Device) -> Sampler:
    """The qubits keep their indices, under which a noise model knows them."""
    circuit = with_aer_states(compiled)
    if not device.is_noisy or len(active_qubits(circuit)) <= _CHEAP_QUBITS:
        return _whole_on(device, circuit)
    parts = (with_instructions(circuit, part.data) for part in independent_parts(circuit, 0))
    measured = (part for part in parts if any(each.clbits for each in part.data))
    return _ProductSampler(circuit, [[_whole_on(device, part)] for part in measured])


def _whole_on(device: Device, circuit: QuantumCircuit) -> AerSampler:
    size, width, model = _size(circuit), len(active_qubits(circuit)), device.noise_model
    # Under noise Aer holds a density matrix, unless single shots are quicker.
    row_seconds = _row_seconds(size, min(width * (1 + device.is_noisy), MAX_STATEVECTOR_QUBITS))
    is_pure = circuit.count_ops().keys().isdisjoint([KRAUS, "reset"]) and measures_last(circuit)
    shot_seconds = 1e-6 if is_pure else _shot_seconds(size, min(width, _PLAIN_QUBITS))
    used = (qubit for each in circuit.data if each.name != "barrier" for qubit in each.qubits)
    options = {"noise_model": noise_on(model, {*indices_of(circuit, used)})} if model else {}
    return AerSampler(circuit, row_seconds, shot_seconds, options=options, simulator=device.backend)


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
    if (states := reduced_states(head, [kept], {}, MAX_STATEVECTOR_QUBITS)) is None:
        return circuit
    return starting_in(states[0, 0], kept, tail)
