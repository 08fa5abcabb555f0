"""A device's noise on the few qubits that a circuit uses, relaxation while they wait included."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import PassManager, Target
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit.utils import apply_prefix
from qiskit_aer.noise import NoiseModel, ReadoutError, pauli_error, thermal_relaxation_error
from qiskit_aer.noise.device import basic_device_gate_errors

from qdecide.circuits.assembly import is_prepared, ready_qubits
from qdecide.circuits.transforms.structure import active_qubits, measures_last


@dataclass(frozen=True)
class NoisyCircuit:
    """A compiled circuit cut down to its own qubits, with the noise on them.

    Its qubits are numbered as they were before compiling, at the barrier where the states are
    ready. `flips[q]` is the chance that qubit q is read wrongly. `model` holds those and the gate
    errors; relaxation during delays is in the circuit itself.
    """

    circuit: QuantumCircuit
    model: NoiseModel
    flips: tuple[float, ...]


def with_noise(compiled: QuantumCircuit, target: Target) -> NoisyCircuit:
    """Apply the calibration data in `target` to a circuit that was compiled for it."""
    active = active_qubits(compiled)
    ready = ready_qubits(compiled) if is_prepared(compiled) else []
    physical = [qubit for qubit in dict.fromkeys(ready + active) if qubit in active]
    timed = scheduled(compiled, target)
    local = {timed.qubits[qubit]: index for index, qubit in enumerate(physical)}
    circuit = QuantumCircuit(len(physical))
    circuit.add_bits(timed.clbits)
    circuit.add_register(*timed.cregs)

    @cache
    def relaxation(qubit: int, seconds: float) -> object:
        properties = target.qubit_properties[physical[qubit]]
        t1 = properties.t1 or np.inf
        error = thermal_relaxation_error(t1, min(properties.t2 or np.inf, 2 * t1), seconds)
        return error.to_quantumchannel().to_instruction()

    # Waiting matters only between a qubit's first operation and its last.
    steps = [(step, [local[q] for q in step.qubits if q in local]) for step in timed.data]
    busy: dict[int, list[int]] = {}
    for position, (step, qubits) in enumerate(steps):
        for qubit in qubits if step.name not in ("barrier", "delay") else ():
            busy.setdefault(qubit, []).append(position)
    for position, (step, qubits) in enumerate(steps):
        if step.name == "barrier":
            if qubits:
                circuit.barrier(qubits, label=step.label)
        elif step.name != "delay":
            circuit.append(step.operation, qubits, step.clbits, copy=False)
        elif qubits and busy[qubits[0]][0] < position < busy[qubits[0]][-1]:
            seconds = _seconds(step.operation.duration, step.operation.unit, target)
            circuit.append(relaxation(qubits[0], seconds), qubits, copy=False)

    model = NoiseModel(basis_gates=list(target.operation_names))
    for name, qubits, error in basic_device_gate_errors(target=_restricted(target, physical)):
        model.add_quantum_error(error, name, qubits)
    readouts = [target["measure"].get((qubit,)) for qubit in physical]
    flips = tuple(float(getattr(readout, "error", 0) or 0) for readout in readouts)
    is_read_last = measures_last(compiled)
    for qubit, flip in enumerate(flips):
        # Where nothing follows, flipping the qubit is the same, and halves Aer's time for a shot.
        if is_read_last:
            model.add_quantum_error(pauli_error([("X", flip), ("I", 1 - flip)]), "measure", [qubit])
        else:
            model.add_readout_error(ReadoutError([[1 - flip, flip], [flip, 1 - flip]]), [qubit])
    return NoisyCircuit(circuit, model, flips)


def scheduled(compiled: QuantumCircuit, target: Target) -> QuantumCircuit:
    """The circuit with its waits written as delays. Qiskit cannot time control flow."""
    if compiled.has_control_flow_op() or target.dt is None:
        return compiled
    passes = [ALAPScheduleAnalysis(target=target), PadDelay(target=target)]
    return PassManager(passes).run(compiled)


def _seconds(duration: float, unit: str, target: Target) -> float:
    return float(duration * target.dt if unit == "dt" else apply_prefix(duration, unit))


def _restricted(target: Target, physical: list[int]) -> Target:
    """The part of `target` on some qubits, which it numbers from 0."""
    local = {qubit: index for index, qubit in enumerate(physical)}
    part = Target(
        num_qubits=len(physical), qubit_properties=[target.qubit_properties[q] for q in physical]
    )
    for name in target.operation_names:
        kept = {
            tuple(local[qubit] for qubit in qubits): properties
            for qubits, properties in target[name].items()
            if qubits is not None and local.keys() >= set(qubits)
        }
        if kept:
            part.add_instruction(target.operation_from_name(name), kept)
    return part
