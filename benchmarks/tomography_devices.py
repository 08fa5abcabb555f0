"""The tomography study on two fake devices, through whole runs with their calibration."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from harness import Row
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector, partial_trace
from tomography_cases import Case, target_vector
from tomography_study import coverage, losses, scored
from tomography_trials import Cell, intervals, states

from qdecide.circuits.transforms.structure import ready_position
from qdecide.estimators.data.dataset import Dataset
from qdecide.experiments import tomography
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.noise import with_noise

DEVICES = {name: find_device(name) for name in ("fake_boston", "fake_manila")}


@dataclass(frozen=True)
class DeviceCase(Case):
    """A case whose counts and calibration come from a run."""

    data: Dataset

    def arguments(self) -> dict:
        """The run's data, for `estimate_state`."""
        return {"counts": self.data}


def rows() -> Iterator[Row]:
    """The coverage and the loss. Manila has too few qubits for the SIC's ancillas beyond two."""
    sources = dict.fromkeys(DEVICES, run)

    def fits(cell: Cell) -> bool:
        return cell.measurement == "pauli" or cell.qubits <= 2 + (cell.noise == "fake_boston")

    yield from coverage(scored(sources, intervals, {1: 5, 2: 5, 3: 5, 4: 5, 5: 2}, fits))
    yield from losses(scored(sources, states, {1: 5, 2: 5, 3: 2, 4: 1}, fits))


def run(family: str, phases: bool, cell: Cell, rng: np.random.Generator) -> Case:
    """Measure a state of the family. Its truth is the noisy state before the measurement begins."""
    circuit, device = preparation(family, cell.qubits, rng, phases=phases), DEVICES[cell.noise]
    shots = cell.shots * (3**cell.qubits if cell.measurement == "sic" else 1)
    found = tomography(
        circuit, None, cell.measurement, shots, method="linear", backend=device, seed=rng
    )
    compiled = next(c for name, c in found.provenance.circuits.items() if name.startswith("state"))
    noisy = with_noise(compiled, device.backend.target)
    truth = DensityMatrix.from_int(0, 2**noisy.num_qubits)
    for each in noisy.data[: ready_position(noisy)]:
        if each.name not in ("barrier", "delay"):
            truth = truth.evolve(each.operation, [noisy.find_bit(q).index for q in each.qubits])
    truth = partial_trace(truth, range(cell.qubits, noisy.num_qubits)).data
    table, target = found.likelihood.counts, Statevector(circuit).data
    return DeviceCase((truth + truth.conj().T) / 2, target, cell.measurement, table, found.data)


def preparation(
    family: str, qubits: int, rng: np.random.Generator, *, phases: bool
) -> QuantumCircuit:
    """The usual circuit for a state of the family, on a line of qubits."""
    circuit, pairs = (
        QuantumCircuit(qubits),
        list(zip(range(qubits - 1), range(1, qubits), strict=True)),
    )
    if family == "ghz":
        circuit.h(0)
        for pair in pairs:
            circuit.cx(*pair)
    elif family == "w":
        circuit.x(0)
        for first, second in pairs:
            circuit.cry(2 * np.arccos((qubits - first) ** -0.5), first, second)
            circuit.cx(second, first)
    elif family == "random":
        circuit.prepare_state(target_vector(family, qubits, rng, phases=False))
    else:
        circuit.h(range(qubits))
        for pair in pairs * (family == "graph"):
            circuit.cz(*pair)
    for qubit in range(qubits * phases):
        circuit.rz(rng.uniform(0, 2 * np.pi), qubit)
    return circuit
