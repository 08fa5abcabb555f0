"""Compiling and sampling the circuits of large experiments, without any estimate."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from harness import Row, script, timed, within
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import random_statevector

from qdecide.circuits import povm_circuit
from qdecide.circuits.assembly import measured, measured_alike, prepared
from qdecide.circuits.transforms.user import user_state
from qdecide.estimators import sic_povm
from qdecide.experiments import read_circuit, tomography
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.backends.tasks import Task

# The polar angle and the azimuth of +X, -X, +Y, -Y, +Z and -Z.
EIGENSTATES = np.pi / 2 * np.array([(1, 0), (1, 2), (1, 1), (1, 3), (0, 0), (2, 0)])
SMALLEST_RUN = """
from qiskit import QuantumCircuit
from qdecide.experiments import tomography
circuit = QuantumCircuit(1)
circuit.h(0)
tomography(circuit, backend="fake_boston").fidelity([0.5**0.5] * 2)
"""


def brickwork(qubits: int, layers: int) -> QuantumCircuit:
    """Random single-qubit gates between layers of CZ on a chain."""
    circuit, rng = QuantumCircuit(qubits), np.random.default_rng()
    for layer in range(layers):
        for qubit in range(qubits):
            circuit.u(*rng.uniform(0, 3, 3), qubit)
        circuit.cz(range(layer % 2, qubits - 1, 2), range(layer % 2 + 1, qubits, 2))
    return circuit


def turns(name: str, qubits: int) -> QuantumCircuit:
    """Take 0 to any state on each qubit."""
    circuit, angles = QuantumCircuit(qubits), ParameterVector(name, 2 * qubits)
    for qubit in range(qubits):
        circuit.ry(angles[2 * qubit], qubit)
        circuit.rz(angles[2 * qubit + 1], qubit)
    return circuit


def columns(name: str, states: np.ndarray) -> dict[str, np.ndarray]:
    """The parameters of `turns`, for rows of indices into `EIGENSTATES`."""
    table = EIGENSTATES[states].reshape(len(states), -1)
    return {f"{name}[{index}]": column for index, column in enumerate(table.T)}


def in_bases(source: QuantumCircuit) -> QuantumCircuit:
    """Measure each qubit along an axis that parameters choose."""
    width = source.num_qubits
    return prepared(source, measured(turns("basis", width).inverse(), range(width), "pauli"), width)


def in_sic(source: QuantumCircuit) -> QuantumCircuit:
    """Measure each qubit by the SIC, with an ancilla."""
    gates = povm_circuit(sic_povm(2)).circuit.remove_final_measurements(inplace=False)
    return prepared(source, measured_alike(gates, source.num_qubits, 1, "sic"), source.num_qubits)


def all_settings(qubits: int) -> dict[str, np.ndarray]:
    """Every Pauli setting."""
    return columns("basis", np.array(list(product((0, 2, 4), repeat=qubits))))


def pair_settings(qubits: int) -> dict[str, np.ndarray]:
    """The nine settings that give every neighbouring pair of a chain."""
    return columns("basis", np.array([np.resize(p, qubits) for p in product((0, 2, 4), repeat=2)]))


def sampled(
    what: str, backend: str, circuit: QuantumCircuit, tasks: list[Task], most: float | None = None
) -> Row:
    """Time the compiling and the sampling of one circuit."""
    device, rng = find_device(backend), np.random.default_rng()

    def run() -> object:
        return local_sampler(device, compile_for(device, circuit, optimise=False)).sample(
            tasks, rng
        )

    return limited(f"{what}, on `{backend}`", timed(run)[0], most)


def limited(what: str, seconds: float, most: float | None) -> Row:
    """The row of a time, which meets its target if it is at most `most`."""
    return Row(what, f"{seconds:.2f} s", f"{most} s" if most else "", most and seconds <= most)


def rows() -> Iterator[Row]:
    """One row for each kind of large experiment."""
    yield within(
        "Tomography of one qubit on `fake_boston`, whole process", script(SMALLEST_RUN), 2.5
    )
    for backend in ("aer", "fake_boston"):
        tasks = [Task("", 1000, all_settings(8))]
        yield sampled(
            "3^8 settings of 8 qubits, 1,000 shots each", backend, in_bases(brickwork(8, 8)), tasks
        )
        settings = all_settings(5)
        tasks = [
            Task("", 50 + 7 * row, {n: v[row : row + 1] for n, v in settings.items()})
            for row in range(243)
        ]
        yield sampled(
            "243 settings of 5 qubits, no two with equal shots",
            backend,
            in_bases(brickwork(5, 5)),
            tasks,
        )
        for qubits, shots in ((6, 100_000), (10, 1_000_000)):
            what = f"The SIC on {qubits} qubits, {shots:,} shots"
            yield sampled(what, backend, in_sic(brickwork(qubits, qubits)), [Task("", shots)])
        process = turns("input", 3).compose(random_circuit(3, 6, max_operands=2))
        table = np.array(list(product(*[range(6)] * 3, *[(0, 2, 4)] * 3)))
        tasks = [Task("", 1000, columns("input", table[:, :3]) | columns("basis", table[:, 3:]))]
        yield sampled(
            "216 inputs by 27 settings, 1,000 shots each", backend, in_bases(process), tasks, 60
        )
    for backend, qubits, layers in (
        ("aer", 100, 2),
        ("aer", 100, 8),
        ("fake_boston", 50, 2),
        ("fake_boston", 50, 6),
    ):
        what = f"9 settings of a chain of {qubits} qubits and {layers} layers, 1,000 shots each"
        tasks = [Task("", 1000, pair_settings(qubits))]
        yield sampled(what, backend, in_bases(brickwork(qubits, layers)), tasks, 60)

    blocks = QuantumCircuit(40)
    for first in range(0, 40, 10):
        blocks.compose(turns(f"input{first}", 10), range(first, first + 10), inplace=True)
        blocks.compose(brickwork(10, 4), range(first, first + 10), inplace=True)
    angles = {each.name: np.random.default_rng().uniform(0, 3, 400) for each in blocks.parameters}
    what = "4 blocks of 10 qubits, 400 inputs of 100 shots"
    yield sampled(
        what, "fake_boston", measured(blocks, range(40), "blocks"), [Task("", 100, angles)]
    )

    for name, opening in (("reset", ()), ("initialize", (random_statevector(2**14),))):
        circuit = QuantumCircuit(14)
        getattr(circuit, name)(*opening, range(14))
        circuit.compose(brickwork(14, 14), inplace=True)
        seconds, _ = timed(lambda c=circuit: tomography(c, [6, 7, 8], method="linear"))
        yield limited(f"Tomography of 3 qubits of 14, after an opening `{name}`", seconds, 3)

    with tempfile.TemporaryDirectory() as folder:
        file, circuit = Path(folder, "long.qasm"), brickwork(20, 1000)
        file.write_text(qasm3.dumps(circuit))
        seconds, _ = timed(lambda: user_state(read_circuit(file)))
        yield Row("Reading OpenQASM 3", f"{len(circuit) / seconds:,.0f} gates a second")
