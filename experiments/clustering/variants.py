"""The circuits that can cluster on a device, and the one whose predicted success is best."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    clustering_circuit,
    noiseless_probabilities,
    short_measurement,
)
from qdecide.circuits.clustering.short import ShortCircuit, read_three_times, short_circuits
from qdecide.circuits.preparation import product_state_angles, product_state_circuit
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.source import clustering_index
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.clustering.tables import noisy_mean_states, table_success
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.channels import probe_vectors
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.blocks import (
    BLOCKS,
    DEFAULT_BLOCK_QUBITS,
    Blocks,
    block_sizes,
    placed_blocks,
)
from qdecide.experiments.clustering.limits import check_simulable, is_within
from qdecide.experiments.clustering.placement import Chip
from qdecide.experiments.runs.experiment import vector_parameters

AUTO, OPTIMAL = "auto", "optimal"
# Decoding by a table takes all the outcomes, and the states as dense matrices.
_MAX_TABLE_WIDTH = 10
# Repeated readings gain little, so they may not make a prediction slow.
_MAX_REPEATED_WIDTH = 9
# How far the true success of blocks may lie above its estimate from the expected errors.
_ESTIMATE_MARGIN = 1.03


@dataclass(frozen=True)
class Choice:
    """A circuit, its decoding and its success.

    Attributes:
        variant: The circuit's name.
        noiseless: Its success without noise.
        predicted: Its success under the noise that the device reports.
        predicted_stderr: The error of that, where it is not exact.
        table: The row of `all_clusterings` for each outcome, if a table decodes it.
        repeated: The qubits of a short circuit that are read three times.
        blocks: Its blocks, if it has any.
        compiled: The circuit as it was transpiled for the prediction.
    """

    variant: str
    noiseless: float | None = None
    predicted: float | None = None
    predicted_stderr: float | None = None
    table: IntArray | None = None
    repeated: tuple[int, ...] = ()
    blocks: Blocks | None = None
    compiled: QuantumCircuit | None = None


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


def choose(variant: str, systems: int, dim: int, device: Device) -> Choice:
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
        if device.is_calibrated and ceiling > (best.predicted or 0):
            best = max(best, assess(), key=lambda choice: choice.predicted or 0)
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
) -> Iterator[tuple[float, Callable[[], Choice]]]:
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
            yield choice.noiseless or 0, partial(_with_prediction, choice, measurement, device)
    for name, blocks, estimate in placed_blocks(cuts, dim, device):
        yield estimate * _ESTIMATE_MARGIN, partial(_block_choice, name, blocks, device)


def _block_choice(name: str, blocks: Blocks, device: Device) -> Choice:
    choice = Choice(name, blocks.noiseless().mean, blocks=blocks, compiled=blocks.compile(device))
    if not device.is_calibrated:
        return choice
    predicted = blocks.predicted(choice.compiled, device)
    return replace(choice, predicted=predicted.mean, predicted_stderr=predicted.stderr)


def _noiseless_choice(name: str, measurement: ClusteringCircuit) -> Choice:
    if name == OPTIMAL:
        return Choice(name, clustering_success(measurement.systems, measurement.dim))
    table = _own_table(measurement)
    clean = noiseless_probabilities(measurement.circuit, measurement.systems, measurement.dim)
    return Choice(name, table_success(clean, table), table=table)


def _with_prediction(choice: Choice, measurement: ClusteringCircuit, device: Device) -> Choice:
    """Predict a circuit's success. A short one gets the likeliest guesses under that noise."""
    from qdecide.experiments.backends.prediction import is_predictable

    circuit, systems, dim = measurement.circuit, measurement.systems, measurement.dim
    if not device.is_calibrated or circuit.num_qubits > _MAX_TABLE_WIDTH:
        return choice
    layout, chip = None, Chip(device.target)
    if choice.variant != OPTIMAL and dim == 2 and chip.needs_routing:
        spare = (_MAX_REPEATED_WIDTH - circuit.num_qubits) // 2
        if place := chip.with_repeated_readings(circuit, spare):
            circuit, layout = read_three_times(circuit, place.repeated), place.qubits
            choice = replace(choice, repeated=place.repeated)
    compiled = compile_for(device, with_source(circuit, systems, dim), layout=layout)
    choice = replace(choice, compiled=compiled)
    if not is_predictable(compiled):
        return choice
    noisy = _noisy_probabilities(compiled, systems, dim, device)
    if choice.variant == OPTIMAL:
        return replace(choice, predicted=table_success(noisy, _own_table(measurement)))
    table, clean = noisy.argmax(axis=0), noiseless_probabilities(circuit, systems, dim)
    noiseless, predicted = table_success(clean, table), table_success(noisy, table)
    return replace(choice, table=table, noiseless=noiseless, predicted=predicted)


def _own_table(measurement: ClusteringCircuit) -> IntArray:
    return clustering_index(measurement.guesses(np.arange(2**measurement.circuit.num_clbits)))


def _noisy_probabilities(
    compiled: QuantumCircuit, systems: int, dim: int, device: Device
) -> FloatArray:
    """`[x, v]`: the probability of outcome v in clustering x, with noise in the preparation too."""
    from qdecide.experiments.backends.prediction import Prediction

    width, probes = qubits_for(dim), probe_vectors(dim)
    prediction = Prediction(compiled, device.target, systems * width)
    groups = [range(system * width, (system + 1) * width) for system in range(systems)]
    angles = product_state_angles(np.repeat(probes[:, None], systems, axis=1))
    made = prediction.prepared(vector_parameters(state=angles), groups)
    return prediction.probabilities(noisy_mean_states(probes, made))
