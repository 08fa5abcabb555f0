"""The decision from many guesses, on exact distributions and on circuits."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import DensityMatrix, Kraus, Statevector, random_statevector
from support.brute import clusterings

from qdecide.circuits.assembly import ready_qubits
from qdecide.estimators import InputError, bloch_vector, sample_guesses
from qdecide.estimators.clustering.decision import MisfitWarning
from qdecide.estimators.clustering.distribution import product_guess_probabilities
from qdecide.estimators.clustering.evidence import decide_clustering
from qdecide.estimators.clustering.source import clustering_index
from qdecide.estimators.clustering.swap_tests import SwapTests
from qdecide.experiments import analyse, cluster_circuits, input_study, plan, resume
from qdecide.experiments.runs.resuming import open_folder


def qubit(tilt, turn=0.0):
    circuit = QuantumCircuit(1)
    circuit.u(tilt, turn, 0, 0)
    return circuit


def named(labels):
    return tuple(np.bitwise_xor(labels, labels[0]).tolist())


@pytest.mark.parametrize("trials", [1, 4, 12])
def test_the_posterior_against_dense_states(trials):
    """The small allowance for mixed states moves it a little."""
    guesses = sample_guesses([0, 1, 1, 0, 0], 0.6, trials, seed=trials)
    nodes, weights = np.polynomial.legendre.leggauss(16)
    evidence = dict.fromkeys(clusterings(5), 0)
    for node, weight in zip(nodes, weights, strict=True):
        pair = np.sqrt([[1, 0], [(1 + node) / 2, (1 - node) / 2]]).astype(complex)
        for labels in evidence:
            probabilities = product_guess_probabilities(pair[list(labels)], (0, 1, 2))
            evidence[labels] += weight * probabilities[clustering_index(guesses)].prod()
    found, total = decide_clustering(guesses), sum(evidence.values())
    for labels, probability in {found.best: found.confidence, **found.runners_up}.items():
        assert probability == pytest.approx(evidence[labels] / total, abs=0.02)
    assert found.confidence == pytest.approx(max(evidence.values()) / total, abs=0.02)


@pytest.mark.parametrize(
    ("systems", "dim", "cost"),
    [(4, 2, "error"), (5, 5, "hamming"), (7, 2, "trace"), (9, 200, "error"), (22, 2, "error")],
)
def test_many_trials_find_overlapping_states(systems, dim, cost):
    rng = np.random.default_rng(systems)
    for overlap in (0, 0.7, 0.92):
        truth = rng.permutation(systems) < rng.integers(1, systems // 2 + 1)
        guesses = sample_guesses(truth, overlap, 6000, dim=dim, cost=cost, seed=rng)
        found = decide_clustering(guesses, dim=dim, cost=cost)
        assert (found.best, found.fits) == (named(truth.astype(int)), True)
        assert found.confidence > 0.99
        assert abs(found.overlap.mean - overlap) < 1.5 * (found.overlap.high - found.overlap.low)


def test_a_rule_that_guesses_only_halves_cannot_find_a_single_odd_system():
    guesses = sample_guesses([0, 0, 1, 0], 0.3, 5000, cost="hamming", seed=1)
    found = decide_clustering(guesses, cost="hamming")
    assert sum(found.best) in (1, 3)
    assert found.confidence == pytest.approx(1 / 4, abs=0.01)


def test_the_overlaps_interval_holds_the_truth():
    rng, held = np.random.default_rng(1), 0
    for overlap in np.sqrt(rng.uniform(0, 0.9, 150)):
        _, low, high = decide_clustering(sample_guesses([0, 1, 1], overlap, 400, seed=rng)).overlap
        held += low <= overlap <= high
    assert 132 <= held < 150


def test_the_most_frequent_guess_is_not_the_answer(qdecide, tmp_path):
    for name, circuit in {"zero": qubit(0), "plus": qubit(np.pi / 2)}.items():
        (tmp_path / f"{name}.qasm").write_text(qasm2.dumps(circuit))
    files = [tmp_path / f"{name}.qasm" for name in ("zero", "plus", "zero", "plus")]
    found = qdecide("cluster --seed 1 --json --trials 4000", *files).json
    assert found["guesses"][0]["labels"] == [0, 0, 0, 0]
    assert (found["best"], found["order"], found["fits"]) == ([0, 1, 0, 1], [0, 2, 1, 3], True)
    assert found["confidence"] > 0.9999
    assert found["overlap"]["mean"] == pytest.approx(0.5**0.5, abs=0.03)


def test_three_states_are_told_apart_and_said_not_to_fit():
    with pytest.warns(MisfitWarning, match="more than two"):
        found = cluster_circuits([qubit(0), qubit(3), qubit(0), qubit(2, 1), qubit(0)], seed=1)
    assert (found.best, found.order, found.overlap) == ((0, 1, 0, 2, 0), (0, 2, 4, 1, 3), None)
    assert found.confidence > 0.99
    guesses = [guess for guess, x in found.guesses.items() for _ in range(round(4000 * x.mean))]
    assert decide_clustering(guesses).confidence < 1e-3


@pytest.mark.parametrize("truth", [(0, 0, 0, 0), (0, 0, 1, 0), (0, 1, 0, 1)])
def test_noisy_circuits_as_inputs(truth):
    sources = [qubit(1.1, 0.4), qubit(2.0, 1.2)]
    for circuit in sources:
        circuit.append(Kraus([np.diag([1, 0.75**0.5]), np.array([[0, 0.5], [0, 0]])]), [0])
    with pytest.warns(MisfitWarning):
        found = cluster_circuits([sources[label] for label in truth], trials=100_000, seed=1)
    assert (found.best, found.exact) == (truth, None)
    assert found.confidence > 0.8


@pytest.mark.filterwarnings("ignore::qdecide.estimators.clustering.decision.MisfitWarning")
@pytest.mark.parametrize("truth", [(0, 0, 0), (0, 1, 0), (0, 1, 1, 0)])
def test_a_devices_bias_is_not_taken_for_a_cluster(truth, tmp_path):
    sources, device = [qubit(0.7, 2.0), qubit(1.6, 1.7)], {3: "fake_manila", 4: "fake_boston"}
    circuits, backend = [sources[label] for label in truth], device[len(truth)]
    cluster_circuits(circuits, backend=backend, trials=5, seed=1, out=tmp_path)
    found = resume(tmp_path, budget=90_000)
    assert found.best == analyse(tmp_path).best == truth
    assert found.confidence > 0.9
    assert sum(each.mean for each in found.guesses.values()) == pytest.approx(1)


@pytest.mark.parametrize("truth", [(0, 1, 1, 0, 1, 0), (0, 0, 1, 0, 0, 0, 0), (0, 0)])
def test_close_states_on_a_device_from_the_default_trials(truth):
    """The optimal circuit for six has 267 CZ there, and its guesses are close to noise."""
    sources = [qubit(0.7, 2.0), qubit(1.5, 1.6)]
    found = cluster_circuits([sources[label] for label in truth], backend="fake_torino", seed=1)
    assert (found.best, found.trials, bool(found.guesses)) == (truth, 4000, len(truth) < 7)
    assert found.confidence > 0.9
    overlap = abs(Statevector(sources[0]).inner(Statevector(sources[1])))
    assert found.overlap.mean == pytest.approx(overlap, abs=0.03) if any(truth) else found.fits


def test_swap_tests_run_on_the_same_qubits_and_measure_the_distances():
    circuits = [real_amplitudes(2, reps=1).assign_parameters([1, 2, 0.5, x]) for x in (0, 1.2)]
    labels = (0, 1, 1, 0, 1, 0)
    study = input_study([circuits[label] for label in labels])
    ready = plan(study, 4000, backend="fake_boston", seed=1)
    assert len({tuple(ready_qubits(each)) for each in ready.compiled}) == 1
    assert ready.run().best == labels
    states = np.array([DensityMatrix(circuits[label]).data for label in labels])
    exact = np.linalg.norm(states[:, None] - states, axis=(2, 3)) ** 2
    np.testing.assert_allclose(plan(study, 90_000, seed=1).run().distances, exact, atol=0.06)


@pytest.mark.filterwarnings("ignore::qdecide.estimators.clustering.decision.MisfitWarning")
@pytest.mark.parametrize(("third", "best"), [(0, (0, 1, 0)), (-1, (0, 1, 2))])
def test_a_long_run_goes_on_with_swap_tests_only_after_a_misfit(third, best, tmp_path):
    cluster_circuits([qubit(0), qubit(2), qubit(third)], seed=1, out=tmp_path)
    found = resume(tmp_path, budget=150_000)
    assert (found.best, analyse(tmp_path).best, found.trials) == (best, best, 150_000)
    assert len(open_folder(tmp_path).read_block(1).tasks) == (7 if third else 1)


def test_a_cost_that_guesses_only_halves_still_finds_an_odd_system():
    circuits = [qubit(0), qubit(0), qubit(2), qubit(0)]
    assert cluster_circuits(circuits, cost="hamming", seed=1).best == (0, 0, 1, 0)


def swap_tests(bloch, trials, rng):
    shots = np.full((len(bloch),) * 2, trials // len(bloch))
    failed = np.triu(rng.binomial(shots, (1 - bloch @ bloch.T).clip(min=0) / 4))
    return SwapTests(failed + np.triu(failed, 1).T, shots, 2)


def test_the_confidence_holds_where_each_system_has_its_own_noise():
    rng, found = np.random.default_rng(1), []
    for _ in range(200):
        labels, pair = rng.integers(2, size=6), rng.normal(size=(2, 3))
        bloch = (pair / np.linalg.norm(pair, axis=1)[:, None])[labels] * rng.uniform(0.7, 1, (6, 1))
        decision = swap_tests(bloch, 300, rng).decide(0)
        found.append((decision.confidence, decision.best == named(labels)))
    said, right = np.transpose(found)
    assert abs(said.mean() - right.mean()) < 4.5 * (said * (1 - said)).sum() ** 0.5 / 200
    assert right[said > 0.9].mean() > 0.9


@pytest.mark.parametrize("kinds", [1, 2, 4])
def test_swap_tests_of_many_systems(kinds):
    rng = np.random.default_rng(kinds)
    labels = np.r_[:kinds, rng.integers(kinds, size=20 - kinds)]
    states = np.array([[0, 0, 1], [0.6, 0, 0.8], [0, 1, 0], [0, -0.8, 0.6]])
    found = swap_tests(states[labels] * rng.uniform(0.8, 0.95, (20, 1)), 40_000, rng).decide(0)
    assert found.best == tuple(labels)


def test_states_that_differ_only_in_purity_are_two_clusters():
    bloch = np.array([[0, 0, 0.9], [0, 0, 0.4]])[[0, 1, 1, 0, 1]]
    assert swap_tests(bloch, 40_000, np.random.default_rng(1)).decide(0).best == (0, 1, 1, 0, 1)


def test_states_of_any_dimension_as_inputs():
    first, second = (random_statevector(3, seed=seed) for seed in (1, 2))
    found = cluster_circuits([first, second.data, DensityMatrix(first)], seed=1)
    assert found.best == (0, 1, 0)
    assert found.overlap.low < abs(first.inner(second)) < found.overlap.high


def test_some_qubits_of_wider_circuits():
    wide = QuantumCircuit(3)
    wide.ry(1.0, [0, 2])
    wide.ry(2.0, 1)
    assert cluster_circuits([wide] * 3, qubits=[[0], [1], [2]], seed=1).best == (0, 1, 0)
    assert cluster_circuits([wide] * 2, qubits=[1, 0], seed=1).best == (0, 0)
    with pytest.raises(InputError, match="one for each of the 3"):
        cluster_circuits([wide] * 3, qubits=[[0], [1]])


def test_the_larger_clusters_state_is_estimated_with_the_guess():
    larger, smaller = qubit(2.1, -0.8), qubit(0.9, 0.5)
    found = cluster_circuits([smaller, larger, larger, smaller, larger], estimate=True, seed=1)
    truth = bloch_vector(DensityMatrix(larger).data)
    assert found.best == (0, 1, 1, 0, 1)
    assert found.state.bloch @ truth > 0.97
    assert abs(found.state.fidelity.distance(found.state.exact)) < 4.5
    assert cluster_circuits([larger] * 3, estimate=True, trials=50).state.exact == pytest.approx(
        0.8
    )
    assert cluster_circuits([larger, Statevector(smaller)], estimate=True, seed=1).state is None
