"""What is measured is what the user wrote, for random circuits of every kind of instruction."""

import numpy as np
import pytest
from support.random_circuits import RandomCircuit, p_value, reduced, waiting_device

from qdecide.experiments import tomography


def measured(random, seed, shots, backend="aer"):
    qubits = np.random.default_rng(seed).permutation(random.width)[:2].tolist()
    options = {"method": "linear", "calibration": False, "backend": backend, "seed": seed}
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
    result, truth = measured(random, seed, 300 if is_dynamic else 4000, waiting_device())
    assert p_value(result.counts, truth) > 1e-5


def test_the_comparison_tells_nearby_states_apart():
    result, truth = measured(RandomCircuit(0), 0, 4000)
    assert p_value(result.counts, 0.9 * truth + 0.1 * np.diag([1, 0, 0, 0])) < 1e-5
