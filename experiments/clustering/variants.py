"""The circuits that can cluster on a device, and the one whose predicted success is best."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.blocks import MAX_BLOCK_SYSTEMS, block_circuit, block_decoder
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    clustering_circuit,
    noiseless_probabilities,
    short_measurement,
)
from qdecide.circuits.clustering.short import ShortCircuit, read_three_times, short_circuits
from qdecide.circuits.line_preparation import MAX_LINE_QUBITS, line_state_angles
from qdecide.circuits.preparation import product_state_angles, product_state_circuit
from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.clustering.blocks import (
    MAX_BLOCKED_SYSTEMS,
    BlockDecoder,
    block_success,
    noisy_mean_states,
    table_success,
)
from qdecide.estimators.clustering.source import clustering_index
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.channels import probe_vectors
from qdecide.estimators.progress import report_progress
from qdecide.estimators.schema import IntField, Record
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.limits import (
    Probability,
    check_simulable,
    is_within,
    noisy_block_seconds,
)
from qdecide.experiments.clustering.placement import Chip
from qdecide.experiments.runs.experiment import vector_parameters

AUTO, OPTIMAL, BLOCKS = "auto", "optimal", "blocks"
# Decoding by a table takes all the outcomes, and the states as dense matrices.
_MAX_TABLE_WIDTH = 10
# Repeated readings gain little, so they may not make a prediction slow.
_MAX_REPEATED_WIDTH = 9
# How far the true success of blocks may lie above its estimate from the expected errors.
_ESTIMATE_MARGIN = 1.03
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


class Choice(Record):
    """A circuit, its decoding and its success.

    Attributes:
        variant: The circuit's name.
        noiseless: Its success without noise.
        predicted: Its success under the noise that the device reports.
        predicted_stderr: The error of that, where it is not exact.
        table: The row of `all_clusterings` for each outcome, if a table decodes it.
        repeated: The qubits of a short circuit that are read three times.
        blocks: Its blocks, if it has any.
    """

    variant: str
    noiseless: NonNegativeFloat | None = None
    predicted: Probability | None = None
    predicted_stderr: Probability | None = None
    table: IntField | None = None
    repeated: tuple[NonNegativeInt, ...] = ()
    blocks: Blocks | None = None


# A choice, with its circuit if that was transpiled for the prediction.
Assessed: TypeAlias = tuple[Choice, QuantumCircuit | None]


def variant_names(systems: int, dim: int) -> list[str]:
    """List the names that `circuit` takes for a size."""
    cuts = block_sizes(systems, dim)
    return [AUTO, OPTIMAL, *_shorts(systems, dim), *[BLOCKS] * bool(cuts), *cuts]


def variant_circuit(
    variant: str, systems: int, dim: int, cost: str = "error", kinds: int = 2
) -> ClusteringCircuit:
    """Build the optimal circuit or a short one, by its name."""
    if variant != OPTIMAL:
        return short_measurement(_shorts(systems, dim)[variant], dim)
    return clustering_circuit(systems, dim, cost, kinds=kinds)


def with_source(measurement: QuantumCircuit, systems: int, dim: int) -> QuantumCircuit:
    """Put a preparation, whose states are parameters, before a measurement."""
    source = product_state_circuit(systems, dim)
    return prepared(source, measurement, source.num_qubits)


def choose(variant: str, systems: int, dim: int, device: Device) -> Assessed:
    """Assess the circuits that a name allows, and take the best by the device's properties alone.

    They are tried from the most promising, and none is transpiled that could no longer win.
    """
    candidates = sorted(_candidates(variant, systems, dim, device), key=lambda each: -each[0])
    if not candidates:
        raise InputError(
            f"{device.name} has no room for the blocks of {systems} systems of dimension {dim}, "
            "each of which needs a line of working qubits"
        )
    best = candidates[0][1]()
    for done, (ceiling, assess) in enumerate(candidates[1:], 1):
        report_progress("Choosing the circuit", done, len(candidates))
        if device.is_calibrated and ceiling > (best[0].predicted or 0):
            best = max(best, assess(), key=lambda each: each[0].predicted or 0)
    report_progress("Choosing the circuit", len(candidates), len(candidates))
    return best


def _shorts(systems: int, dim: int) -> dict[str, ShortCircuit]:
    """The short circuits that a table can decode. For qudits, a copy acts on each bit."""
    most = _MAX_TABLE_WIDTH // qubits_for(dim)
    return {each.name: each for each in short_circuits(systems) if each.gates.num_qubits <= most}


def _allowed(
    variant: str, systems: int, dim: int, device: Device
) -> tuple[list[str], dict[str, tuple[int, ...]]]:
    """The whole circuits, and the cuts into blocks, among which a name asks to choose."""
    if variant != AUTO:
        every = block_sizes(systems, dim)
        cuts = {name: sizes for name, sizes in every.items() if variant in (BLOCKS, name)}
        return [] if cuts else [variant], cuts
    # Blocks of qubits lose to the classical protocol, and one block of two bits is a short circuit.
    suits_blocks = dim > 4 or (dim > 2 and systems > 3)
    cuts = block_sizes(systems, dim, DEFAULT_BLOCK_QUBITS) if suits_blocks else {}
    if not device.is_calibrated:
        # Noise that is not reported is taken to be enough to spoil the circuit for five qudits.
        return ([], cuts) if cuts and device.is_noisy and systems > 4 else ([OPTIMAL], {})
    room = device.target.num_qubits // qubits_for(dim)
    shorts = _shorts(systems, dim).values() if dim <= 4 else ()
    wholes = [each.name for each in shorts if each.gates.num_qubits <= room]
    # A circuit too wide to predict is also too long to win.
    if not (cuts or wholes) or is_within(_MAX_TABLE_WIDTH, systems, dim):
        wholes.append(OPTIMAL)
    return wholes, cuts


def _candidates(
    variant: str, systems: int, dim: int, device: Device
) -> Iterator[tuple[float, Callable[[], Assessed]]]:
    """For each circuit: a success that it cannot exceed on the device, and how to assess it."""
    wholes, cuts = _allowed(variant, systems, dim, device)
    built: list[QuantumCircuit] = []
    for name in wholes:
        if name == OPTIMAL:
            check_simulable(systems, dim, device)
        measurement = variant_circuit(name, systems, dim)
        fits = measurement.circuit.num_qubits <= (device.target.num_qubits or np.inf)
        # The optimal circuit may be a short one. If none fits, transpiling the first says why.
        if measurement.circuit not in built and (fits or not built):
            built.append(measurement.circuit)
            choice = _noiseless_choice(name, measurement)
            yield choice.noiseless or 0, partial(_assess_whole, choice, measurement, device)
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
        estimate = block_success(blocks.decoder, dim, struck, 32, samples=10_000).mean
        yield estimate * _ESTIMATE_MARGIN, partial(_assess_blocks, name, blocks, device)


def _assess_blocks(name: str, blocks: Blocks, device: Device) -> Assessed:
    from qdecide.experiments.backends.prediction import part_probabilities

    decoder, dim = blocks.decoder, blocks.dim
    clean = block_success(decoder, dim, decoder.outcome_probabilities, 2000 if dim <= 4 else 128)
    compiled = compile_for(device, blocks.circuit(), layout=blocks.layout)
    choice = partial(Choice, variant=name, noiseless=clean.mean, blocks=blocks)
    if not device.is_calibrated:
        return choice(), compiled

    def probabilities(states: ComplexArray) -> list[FloatArray]:
        values = vector_parameters(state=line_state_angles(states))
        parts = part_probabilities(compiled, device.target, values)
        return [table for _, table in sorted(parts, key=lambda part: part[0])]

    # Few frames are enough for wide blocks, whose success varies little between frames.
    seconds = 2 ** max(blocks.sizes) * noisy_block_seconds(blocks.sizes, dim)
    frames = int(np.clip(_PREDICTION_SECONDS / seconds, 4, 4000 // dim))
    noisy = block_success(decoder, dim, probabilities, frames)
    return choice(predicted=noisy.mean, predicted_stderr=noisy.stderr), compiled


def _noiseless_choice(name: str, measurement: ClusteringCircuit) -> Choice:
    systems, dim = measurement.systems, measurement.dim
    if name == OPTIMAL:
        return Choice(variant=name, noiseless=clustering_success(systems, dim))
    table, clean = (
        _own_table(measurement),
        noiseless_probabilities(measurement.circuit, systems, dim),
    )
    return Choice(variant=name, noiseless=table_success(clean, table), table=table)


def _assess_whole(choice: Choice, measurement: ClusteringCircuit, device: Device) -> Assessed:
    """Predict a circuit's success. A short one gets the likeliest guesses under that noise."""
    circuit, systems, dim = measurement.circuit, measurement.systems, measurement.dim
    if not device.is_calibrated or circuit.num_qubits > _MAX_TABLE_WIDTH:
        return choice, None
    place, chip, name = None, Chip(device.target), choice.variant
    if name != OPTIMAL and dim == 2 and chip.needs_routing:
        place = chip.with_repeated_readings(
            circuit, (_MAX_REPEATED_WIDTH - circuit.num_qubits) // 2
        )
    repeated = place.repeated if place else ()
    circuit = read_three_times(circuit, repeated)
    layout = place.qubits if place else None
    compiled = compile_for(device, with_source(circuit, systems, dim), layout=layout)
    if (noisy := _noisy_probabilities(compiled, systems, dim, device)) is None:
        return choice.model_copy(update={"repeated": repeated}), compiled
    if name == OPTIMAL:
        predicted = table_success(noisy, _own_table(measurement))
        return choice.model_copy(update={"predicted": predicted}), compiled
    table = noisy.argmax(axis=0)
    return Choice(
        variant=name,
        noiseless=table_success(noiseless_probabilities(circuit, systems, dim), table),
        predicted=table_success(noisy, table),
        table=table,
        repeated=repeated,
    ), compiled


def _own_table(measurement: ClusteringCircuit) -> IntArray:
    return clustering_index(measurement.guesses(np.arange(2**measurement.circuit.num_clbits)))


def _noisy_probabilities(
    compiled: QuantumCircuit, systems: int, dim: int, device: Device
) -> FloatArray | None:
    """`[x, v]`: the probability of outcome v in clustering x, with noise in the preparation too."""
    from qdecide.experiments.backends.prediction import Prediction, is_predictable

    if not is_predictable(compiled):
        return None
    width, probes = qubits_for(dim), probe_vectors(dim)
    prediction = Prediction(compiled, device.target, systems * width)
    groups = [range(system * width, (system + 1) * width) for system in range(systems)]
    angles = product_state_angles(np.repeat(probes[:, None], systems, axis=1))
    made = prediction.prepared(vector_parameters(state=angles), groups)
    return prediction.probabilities(noisy_mean_states(probes, made))
