"""The circuits that can cluster on a device, and the one whose predicted success is best."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    clustering_circuit,
    noiseless_chances,
    short_measurement,
)
from qdecide.circuits.clustering.short import short_circuits
from qdecide.circuits.preparation import product_state_angles, product_state_circuit
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.costs import Cost
from qdecide.estimators.clustering.source import clustering_index, mean_states
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.channels import apply_to_each, linear_map, probe_vectors
from qdecide.estimators.states import projectors
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device

OPTIMAL = "optimal"
# Decoding a short circuit takes a table of all its outcomes, and the states as dense matrices.
_MAX_SHORT_WIDTH = 10


@dataclass(frozen=True)
class Choice:
    """A variant, the row of `all_clusterings` for each outcome, and its successes."""

    variant: str
    table: IntArray | None
    noiseless: float
    predicted: float | None


def variant_names(systems: int, dim: int) -> list[str]:
    """The optimal circuit, and the short ones: for qudits, a copy on each bit."""
    shorts = short_circuits(systems)
    fits = [
        each.name for each in shorts if each.gates.num_qubits * qubits_for(dim) <= _MAX_SHORT_WIDTH
    ]
    return [*fits, OPTIMAL]


def variant_circuit(
    variant: str, systems: int, dim: int, cost: Cost = "error"
) -> ClusteringCircuit:
    """The circuit with one of `variant_names`."""
    if variant == OPTIMAL:
        return clustering_circuit(systems, dim, cost)
    if variant not in (names := variant_names(systems, dim)):
        raise InputError(
            f"no circuit {variant!r} for this size: choose from auto, {', '.join(names)}"
        )
    (short,) = (each for each in short_circuits(systems) if each.name == variant)
    return short_measurement(short, dim)


def with_source(measurement: QuantumCircuit, systems: int, dim: int) -> QuantumCircuit:
    """A measurement of systems whose states are parameters."""
    source = product_state_circuit(systems, dim)
    return prepared(source, measurement, source.num_qubits)


def choose(variant: str, systems: int, dim: int, device: Device) -> Choice:
    """Assess a variant; for `"auto"`, the best by the device's calibration data alone."""
    if variant != "auto" or not device.is_calibrated:
        variant = OPTIMAL if variant == "auto" else variant
        return _assess(variant, variant_circuit(variant, systems, dim), device)
    built = {name: variant_circuit(name, systems, dim) for name in variant_names(systems, dim)}
    room = device.target.num_qubits
    fitting = [name for name, each in built.items() if each.circuit.num_qubits <= room]
    choices = [_assess(name, built[name], device) for name in fitting or built]
    # A circuit too wide to predict is also too long to win.
    return max(choices, key=lambda choice: choice.predicted or 0)


def _assess(variant: str, measurement: ClusteringCircuit, device: Device) -> Choice:
    circuit, systems, dim = measurement.circuit, measurement.systems, measurement.dim
    if circuit.num_qubits > _MAX_SHORT_WIDTH:
        return Choice(variant, None, clustering_success(systems, dim), None)
    outcomes = np.arange(2**circuit.num_clbits)
    table, predicted = clustering_index(measurement.guesses(outcomes)), None
    noisy = _noisy_chances(circuit, systems, dim, device) if device.is_calibrated else None
    if noisy is not None:
        table = table if variant == OPTIMAL else noisy.argmax(axis=0)
        predicted = float(noisy[table, outcomes].sum() / len(noisy))
    if variant == OPTIMAL:
        return Choice(variant, table, clustering_success(systems, dim), predicted)
    clean = noiseless_chances(circuit, systems, dim)
    return Choice(variant, table, float(clean[table, outcomes].sum() / len(clean)), predicted)


def _noisy_chances(
    measurement: QuantumCircuit, systems: int, dim: int, device: Device
) -> FloatArray | None:
    """`[x, v]`: the chance of outcome v in clustering x, with noise in the preparation too."""
    from qdecide.experiments.backends.prediction import Prediction, is_predictable

    logical, width = with_source(measurement, systems, dim), qubits_for(dim)
    compiled = compile_for(device, logical)
    if not is_predictable(compiled):
        return None
    prediction = Prediction(compiled, device.target, systems * width)
    probes, names = probe_vectors(dim), [parameter.name for parameter in logical.parameters]
    groups = [range(system * width, (system + 1) * width) for system in range(systems)]
    rows = product_state_angles(np.repeat(probes[:, None], systems, axis=1))
    made = prediction.prepared(dict(zip(names, rows.T, strict=True)), groups)
    channels = [linear_map(projectors(probes), made[:, system]) for system in range(systems)]
    return prediction.chances(apply_to_each(channels, mean_states(systems, dim).astype(complex)))
