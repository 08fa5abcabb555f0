"""The shots that tomography saves by choosing its settings, and whether its intervals still hold.

Every figure comes from whole runs. One has 1000 shots in each Pauli setting. The other chooses its
settings, with as many times fewer shots in all as the target says. The saving is that factor times
the squared ratio of the mean widths of their fidelities' intervals.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from harness import Row
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix
from tomography_cases import NOISES, Case, X, Y, Z, channel, on, target_vector
from tomography_devices import preparation

from qdecide.experiments import tomography
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.prediction import Prediction

SHOTS = 1000
# The family, its qubits, the saving to reach, and the runs.
SAVINGS = [
    ("ghz", 3, 3, 12),
    ("ghz", 4, 4.5, 8),
    ("ghz", 5, 6, 4),
    ("w", 4, 4.5, 5),
    ("random", 2, 4, 12),
    ("random", 3, 4, 12),
]
PEERS = ("linear_inversion", "cvxpy_gaussian_lstsq")


def rows() -> Iterator[Row]:
    """Savings, the error beside the peer's, and coverage."""
    yield from (saving(*each) for each in SAVINGS)
    for device in ("fake_boston", "fake_manila"):
        yield from (saving_on(device, family) for family in ("ghz", "graph"))
    yield from (against_the_peer(*each) for each in (("ghz", 3), ("random", 2)))
    yield coverage("a total of shots", 200, total_shots=9000)
    yield coverage("a precision of 0.01", 200, precision=0.01)
    yield coverage_on_a_device(100)


def noisy(target: np.ndarray) -> np.ndarray:
    """The state after 1% damping, 1% dephasing and 0.25% other flips on each qubit."""
    damping = np.diag([1, 0.99**0.5]), np.array([[0, 0.1], [0, 0]])
    flips = 0.9875**0.5 * np.eye(2), 0.00125**0.5 * X, 0.00125**0.5 * Y, 0.1 * Z

    def struck(state: np.ndarray, qubit: int) -> np.ndarray:
        state = channel(state, *(on(state, {qubit: each}) for each in damping))
        return channel(state, *(on(state, {qubit: each}) for each in flips))

    return reduce(struck, range(len(target).bit_length() - 1), np.outer(target, target.conj()))


def run(source: object, target: object, rng: np.random.Generator, **options: object) -> tuple:
    """The fidelity and the result of one run. Intervals do not depend on the method."""
    found = tomography(source, target=target, method="linear", seed=rng, **options)
    return replace(found, reports_fit=False).fidelity(), found


def saved(what: str, pairs: list[tuple], wanted: float) -> Row:
    """The row of some runs, each a pair of intervals under equal and under chosen shots."""
    equal, chosen = np.diff(np.array(pairs)[..., 1:]).mean(axis=(0, 2))
    factor = wanted * (equal / chosen) ** 2
    measured = f"{factor:.1f}x (widths {equal:.4f} and {chosen:.4f}, {len(pairs)} runs)"
    return Row(f"Shots saved: {what}", measured, f"{wanted}x", bool(factor >= wanted))


def saving(family: str, qubits: int, wanted: float, runs: int) -> Row:
    """Under a perfect readout. Each run of the random family has its own state."""
    rng, pairs = np.random.default_rng(qubits), []
    for _ in range(runs):
        target = target_vector(family, qubits, rng, phases=False)
        source = DensityMatrix(noisy(target))
        budgets = {"shots": SHOTS}, {"total_shots": int(SHOTS * 3**qubits / wanted)}
        pairs.append([run(source, target, rng, **budget)[0] for budget in budgets])
    return saved(f"{family}, {qubits} qubits", pairs, wanted)


def saving_on(device: str, family: str) -> Row:
    """Both runs calibrate, and every shot counts."""
    rng, pairs = np.random.default_rng(4), []
    circuit = preparation(family, 4, rng, phases=False)
    for _ in range(4):
        equal, found = run(circuit, None, rng, shots=SHOTS, backend=device)
        chosen, _ = run(circuit, None, rng, total_shots=found.total_shots // 2, backend=device)
        pairs.append([equal, chosen])
    return saved(f"{family}, 4 qubits, on {device}", pairs, 2)


def against_the_peer(family: str, qubits: int, runs: int = 40) -> Row:
    """The peer's better fitter, on equal shots in all Pauli settings."""
    rng, errors = np.random.default_rng(qubits), []
    for _ in range(runs):
        target = target_vector(family, qubits, rng, phases=False)
        truth = noisy(target)
        case = Case.measure(truth, target, "pauli", SHOTS, rng)
        theirs = [np.vdot(target, case.peer_fit(fitter) @ target).real for fitter in PEERS]
        ours, _ = run(DensityMatrix(truth), target, rng, total_shots=SHOTS * 3**qubits)
        errors.append(np.array([ours.mean, *theirs]) - np.vdot(target, truth @ target).real)
    ours, *theirs = np.mean(np.square(errors), axis=0)
    what = f"Squared error over qiskit-experiments' best: {family}, {qubits} qubits"
    return Row(
        what, f"{ours / min(theirs):.2f} ({runs} runs)", "0.33", bool(3 * ours <= min(theirs))
    )


def covered(what: str, held: list[bool], note: str = "") -> Row:
    """The row of a share of intervals that held the truth."""
    share = np.mean(held)
    return Row(f"Coverage {what}", f"{share:.1%} of {len(held)}{note}", "92%", bool(share >= 0.92))


def coverage(what: str, runs: int, **budget: float) -> Row:
    """Two and three qubits, under each kind of noise. One target in five is not the state's own."""
    rng, held = np.random.default_rng(7), []
    for trial in range(runs):
        family, qubits = (
            ("ghz", "w", "graph", "product", "random")[rng.integers(5)],
            2 + (trial % 7 < 1),
        )
        vector = target_vector(family, qubits, rng, phases=True)
        truth = list(NOISES.values())[trial % len(NOISES)](np.outer(vector, vector.conj()), rng)
        target = (
            vector if rng.random() < 0.8 else target_vector("random", qubits, rng, phases=False)
        )
        (_, low, high), _ = run(DensityMatrix((truth + truth.conj().T) / 2), target, rng, **budget)
        held.append(low - 1e-9 <= np.vdot(target, truth @ target).real <= high + 1e-9)
    return covered(f"under {what}", held)


def coverage_on_a_device(runs: int) -> Row:
    """Random states need tilted bases, and Manila's readout needs its calibration."""
    rng, device, held = np.random.default_rng(8), find_device("fake_manila"), []
    for trial in range(runs):
        circuit: QuantumCircuit = preparation("random", 2, rng, phases=False)
        budget = {"precision": 0.008} if trial % 2 else {"total_shots": 30_000}
        (_, low, high), found = run(circuit, None, rng, backend=device, **budget)
        compiled = next(iter(found.provenance.circuits.values()))
        compiled = compiled.assign_parameters(np.zeros(compiled.num_parameters))
        truth = Prediction(compiled, device.target, 2).prepared({}, [range(2)])[0, 0]
        held.append(low <= np.trace(truth @ found.ideal).real <= high)
    return covered("on fake_manila, under either", held)
