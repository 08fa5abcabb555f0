"""What is measured is what the user wrote, for random circuits of every kind of instruction."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from support.random_circuits import RandomCircuit, p_value, reduced, waiting_device

from qdecide.experiments import cluster_circuits, tomography


def measured(random, seed, shots, backend="aer", **options):
    qubits = np.random.default_rng(seed).permutation(random.width)[:2].tolist()
    options |= {"method": "linear", "calibration": False, "backend": backend, "seed": seed}
    return tomography(random.circuit, qubits, shots=shots, **options), reduced(random.state, qubits)


@pytest.mark.parametrize("seed", range(24))
def test_static_circuits_give_their_state(seed):
    result, truth = measured(RandomCircuit(seed), seed, 4000)
    assert p_value(result.counts, truth) > 1e-5
    np.testing.assert_allclose(result.ideal, truth, atol=1e-7)


@pytest.mark.parametrize("seed", range(100, 106))
def test_circuits_with_control_flow_give_their_state(seed):
    result, truth = measured(RandomCircuit(seed, dynamic=True), seed, 600)
    assert p_value(result.counts, truth) > 1e-5
    assert result.ideal is None


@pytest.mark.parametrize("seed", range(200, 210))
def test_a_device_routes_them_and_relaxes_while_they_wait(seed):
    is_dynamic = seed % 2 == 1
    random = RandomCircuit(seed, length=5, dynamic=is_dynamic, relaxing=True)
    shots, pins = 300 if is_dynamic else 4000, [4, 1] if seed >= 206 else None
    result, truth = measured(random, seed, shots, waiting_device(), physical_qubits=pins)
    assert p_value(result.counts, truth) > 1e-5


@pytest.mark.parametrize("seed", range(300, 308))
def test_clustering_takes_them_as_tomography_does(seed):
    """Two systems are put together as often as they pass the swap test."""
    on_device, trials = seed % 2 == 1, 4000 if seed >= 306 else 100_000
    random = RandomCircuit(seed, 2, 4, dynamic=seed >= 306, relaxing=on_device)
    truth = reduced(random.state, [1])
    backend = waiting_device() if on_device else "aer"
    other = np.linalg.eigh(truth)[1][:, -1]
    systems = [random.circuit, Statevector(np.kron(other, [1, 0]))]
    found = cluster_circuits(systems, qubits=[1], trials=trials, backend=backend, seed=seed)
    expected = (1 + (other.conj() @ truth @ other).real) / 2
    error = (expected * (1 - expected) / trials + 1e-12) ** 0.5
    assert abs(found.together[0, 1] - expected) < 4.5 * error


def test_the_comparison_tells_nearby_states_apart():
    result, truth = measured(RandomCircuit(0), 0, 4000)
    assert p_value(result.counts, 0.9 * truth + 0.1 * np.diag([1, 0, 0, 0])) < 1e-5
