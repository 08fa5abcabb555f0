"""A device's noise, written into a circuit as channels: errors of gates and readout, and waiting.

It is the model that Aer makes of a device's properties, with relaxation of waiting qubits added.
Aer's own takes seconds to build for a device, and again for each call.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, CircuitInstruction, Instruction, Qubit, Reset
from qiskit.circuit.library import CXGate
from qiskit.transpiler import Target

from qdecide.circuits.assembly import is_prepared, ready_qubits
from qdecide.circuits.transforms.channels import channel
from qdecide.circuits.transforms.simplifying import fused_channels
from qdecide.circuits.transforms.structure import (
    active_qubits,
    indices_of,
    measures_last,
    nested_instructions,
    on_qubits,
    tracked,
)
from qdecide.estimators.transfer_matrices import gate_noise, kraus_operators
from qdecide.experiments.backends.scheduling import scheduled

# The parts of the last circuit, each with its noisy form.
Memo: TypeAlias = list[tuple[object, QuantumCircuit]]


def with_noise(
    compiled: QuantumCircuit, target: Target, memo: Memo | None = None
) -> QuantumCircuit:
    """Apply a device's reported errors to a circuit, and merge them with its gates.

    Args:
        compiled: A circuit that was compiled for `target`.
        target: The device's instructions, with their errors and durations.
        memo: A list that is passed to every call for circuits on this target, which is empty at
            first. A part that the next circuit repeats, such as its preparation, is then reused.

    Returns:
        A circuit on the qubits in use alone, whose outcomes on a perfect machine are the noisy
        ones. The qubits are in the order that they had before compiling, at the barrier where the
        states are ready. If a measurement is not final, one more qubit follows them.
    """
    active, memo = active_qubits(compiled), [] if memo is None else memo
    ready = ready_qubits(compiled) if is_prepared(compiled) else []
    physical = {compiled.qubits[i]: i for i in dict.fromkeys(ready + active) if i in active}
    spare = [] if measures_last(compiled) else [Qubit()]
    used = list(dict.fromkeys(qubit for each in compiled.data for qubit in each.qubits))
    places = indices_of(compiled, used)
    # Where one of our barriers stops all qubits, the two sides can be timed apart.
    stops = [
        index
        for index, each in enumerate(compiled.data if not spare else ())
        if each.name == "barrier" and each.label and len(each.qubits) == len(used)
    ]
    parts: Memo = []
    for first, stop in pairwise([0, *stops, len(compiled)]):
        part = on_qubits(compiled, used, compiled.data[first:stop])
        ends = {"has_begun": first > 0, "goes_on": stop < len(compiled)}
        # To Qiskit, two delays are equal whatever their lengths.
        delays = [each.params for each in nested_instructions(part) if each.name == "delay"]
        key = physical, spare, ends, delays, list(part.data)
        if (noisy := next((known for own, known in memo if own == key), None)) is None:
            timed = scheduled(part, target, places, **ends)
            noisy = fused_channels(_Noise(target, spare).circuit(timed, physical))
        parts.append((key, noisy))
    memo[:] = parts
    return on_qubits(compiled, [*physical, *spare], (each for _, own in parts for each in own.data))


class _Noise:
    """A misread qubit must keep its state for what follows, so a `spare` one is read instead."""

    def __init__(self, target: Target, spare: list[Qubit]) -> None:
        self._target, self._spare = target, spare

    def circuit(self, timed: QuantumCircuit, physical: dict[Qubit, int]) -> QuantumCircuit:
        noisy = (
            new for each in tracked(timed, "Adding noise") for new in self._noisy(each, physical)
        )
        return on_qubits(timed, [*physical, *self._spare], noisy)

    def _noisy(
        self, instruction: CircuitInstruction, physical: dict[Qubit, int]
    ) -> Iterator[CircuitInstruction]:
        name, qubits = instruction.name, [each for each in instruction.qubits if each in physical]
        places = tuple(physical[qubit] for qubit in qubits)
        if name == "barrier":
            yield CircuitInstruction(Barrier(len(qubits), label=instruction.label), qubits)
        elif instruction.is_control_flow():
            blocks = [
                self.circuit(block, dict(zip(block.qubits, places, strict=True)))
                for block in instruction.operation.blocks
            ]
            operation = instruction.operation.replace_blocks(blocks)
            yield instruction.replace(operation=operation, qubits=[*qubits, *self._spare])
        elif name == "measure":
            if self._spare:
                yield CircuitInstruction(Reset(), self._spare)
                yield CircuitInstruction(CXGate(), [*qubits, *self._spare])
            read = self._spare or qubits
            yield CircuitInstruction(_bit_flip(self._error_and_duration(name, places)[0]), read)
            yield instruction.replace(qubits=read)
        elif name == "delay":
            yield from self._noise_after(qubits, places, 0.0, instruction.params[0])
        else:
            yield instruction
            error, seconds = self._error_and_duration(name, places)
            yield from self._noise_after(qubits, places, 0.0 if name == "reset" else error, seconds)

    def _error_and_duration(self, name: str, places: tuple[int, ...]) -> tuple[float, float]:
        properties = self._target[name].get(places) if name in self._target else None
        if properties is None:
            return 0.0, 0.0
        return properties.error or 0.0, properties.duration or 0.0

    def _noise_after(
        self, qubits: list[Qubit], places: tuple[int, ...], error: float, seconds: float
    ) -> Iterator[CircuitInstruction]:
        if qubits and (error or seconds):
            properties = [self._target.qubit_properties[place] for place in places]
            lifetimes = tuple((each.t1 or np.inf, each.t2 or np.inf) for each in properties)
            yield CircuitInstruction(_gate_noise(error, seconds, lifetimes), qubits)


@lru_cache(maxsize=10_000)
def _gate_noise(
    error: float, seconds: float, lifetimes: tuple[tuple[float, float], ...]
) -> Instruction:
    return channel(kraus_operators(gate_noise(error, seconds, lifetimes)))


def _bit_flip(probability: float) -> Instruction:
    return channel(kraus_operators(np.diag([1, 1, 1 - 2 * probability, 1 - 2 * probability])))
