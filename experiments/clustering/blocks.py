"""Blocks of systems side by side on a chip: which sizes, on which qubits, with what success."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.blocks import MAX_BLOCK_SYSTEMS, block_circuit, block_decoder
from qdecide.circuits.line_preparation import MAX_LINE_QUBITS, line_state_angles
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.clustering.blocks import MAX_BLOCKED_SYSTEMS, BlockDecoder, block_success
from qdecide.estimators.schema import Record
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.limits import Probability, noisy_block_seconds
from qdecide.experiments.clustering.placement import Chip
from qdecide.experiments.runs.experiment import vector_parameters

BLOCKS = "blocks"
# The noise of a wider block could not be simulated or predicted. At this width it takes many
# minutes, so the default circuit has no threes that are wider than the second limit.
MAX_BLOCK_QUBITS, DEFAULT_BLOCK_QUBITS = 12, 10
_PREDICTION_SECONDS = 8


class Blocks(Record):
    """Blocks of consecutive systems, each with a short circuit, and one joint decoding.

    Attributes:
        sizes: The number of systems in each block.
        dim: The dimension of each system.
        intact: The probability, as the decoding takes it, that noise leaves a system alone.
        layout: The physical qubits, a line for each block. It is None where any two share a gate.
    """

    sizes: Annotated[
        tuple[Annotated[int, Field(gt=0, le=MAX_BLOCK_SYSTEMS)], ...],
        Field(min_length=1, max_length=MAX_BLOCKED_SYSTEMS),
    ]
    dim: Annotated[int, Field(ge=2, le=2**MAX_LINE_QUBITS)]
    intact: Probability
    layout: tuple[NonNegativeInt, ...] | None

    @cached_property
    def decoder(self) -> BlockDecoder:
        """The joint decoding."""
        return block_decoder(self.sizes, self.dim, self.intact)

    def circuit(self) -> QuantumCircuit:
        """Build the whole circuit, with the preparation of the systems."""
        return block_circuit(self.sizes, self.dim, on_line=self.layout is not None)

    def compile(self, device: Device) -> QuantumCircuit:
        """Transpile the circuit onto its lines."""
        return compile_for(device, self.circuit(), layout=self.layout)

    def noiseless(self) -> Measured:
        """Compute the success without noise."""
        frames = 2000 if self.dim <= 4 else 128
        return block_success(self.decoder, self.dim, self.decoder.outcome_probabilities, frames)

    def predicted(self, compiled: QuantumCircuit, device: Device) -> Measured:
        """Compute the success under the noise that the device reports, preparation included."""
        from qdecide.experiments.backends.prediction import part_probabilities

        def probabilities(states: ComplexArray) -> list[FloatArray]:
            values = vector_parameters(state=line_state_angles(states))
            parts = part_probabilities(compiled, device.target, values)
            return [table for _, table in sorted(parts, key=lambda part: part[0])]

        # Few frames are enough for wide blocks, whose success varies little between frames.
        seconds = 2 ** max(self.sizes) * noisy_block_seconds(self.sizes, self.dim)
        frames = int(np.clip(_PREDICTION_SECONDS / seconds, 4, 4000 // self.dim))
        return block_success(self.decoder, self.dim, probabilities, frames)


def block_sizes(
    systems: int, dim: int, widest: int = MAX_BLOCK_QUBITS
) -> dict[str, tuple[int, ...]]:
    """Name the ways to cut the systems into threes and pairs, with at most one left over."""
    if systems > MAX_BLOCKED_SYSTEMS or qubits_for(dim) > MAX_LINE_QUBITS:
        return {}
    most = systems // 3 if 3 * qubits_for(dim) <= widest else 0
    cuts = [
        (3,) * threes + (2,) * (rest // 2) + (1,) * (rest % 2)
        for threes, rest in enumerate(range(systems, systems - 3 * most - 1, -3))
    ]
    return {f"{BLOCKS}-{'+'.join(map(str, sizes))}": sizes for sizes in cuts}


def placed_blocks(
    cuts: dict[str, tuple[int, ...]], dim: int, device: Device
) -> Iterator[tuple[str, Blocks, float]]:
    """Place each cut that fits the device, and estimate its success from the expected errors."""
    chip = Chip(device.target)
    for name, sizes in cuts.items():
        layout, errors = None, [0.0] * len(sizes)
        if chip.needs_routing:
            lines = chip.side_by_side([block_circuit([n], dim, on_line=True) for n in sizes])
            if lines is None:
                continue
            layout, errors = sum((line.qubits for line in lines), ()), [x.errors for x in lines]
        # The decoding must allow for some noise, or one unlucky block would overrule the others.
        intact = min(np.exp(-sum(errors) / sum(sizes)), 0.99 if device.is_noisy else 0.999)
        blocks = Blocks(sizes=sizes, dim=dim, intact=intact, layout=layout)
        struck = partial(blocks.decoder.outcome_probabilities, errors=errors)
        yield name, blocks, block_success(blocks.decoder, dim, struck, 32, samples=10_000).mean
