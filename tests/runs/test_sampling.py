import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator

from qdecide.circuits.preparation import product_state_angles, product_state_circuit
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.states import haar_vectors
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments import measure_clustering, measure_risk
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.backends.tasks import Task, to_integers


def sample(backend, circuit, values, shots, seed=0):
    device = find_device(backend)
    sampler = local_sampler(device, compile_for(device, circuit))
    task = Task("", shots, {"angle": values})
    return to_integers(sampler.sample([task], np.random.default_rng(seed))[0])


def coin(*, reset):
    circuit = QuantumCircuit(1, 1)
    if reset:  # Aer then simulates shot by shot.
        circuit.h(0)
        circuit.reset(0)
    circuit.ry(Parameter("angle"), 0)
    circuit.measure(0, 0)
    return circuit


@pytest.mark.parametrize(
    ("backend", "reset", "shots"),
    [
        ("aer", False, 1),
        ("aer", False, 2113),
        ("aer", False, 9000),
        ("aer", True, 7),
        ("aer", True, 4300),
        (AerSimulator(shot_branching_enable=True), True, 7),
    ],
)
def test_shots_are_independent_across_rows_and_seeds(backend, reset, shots):
    """Shared random numbers make the rows' totals, or those of nearby seeds, move together."""
    fair = np.full(40, np.pi / 2)
    totals = np.array(
        [sample(backend, coin(reset=reset), fair, shots, seed).sum(axis=1) for seed in range(5)]
    )
    errors = (totals - shots / 2) / (shots / 4) ** 0.5
    assert abs((errors**2).mean() - 1) < 4.5 * (2 / 200) ** 0.5
    assert abs((errors[:, 1:] * errors[:, :-1]).mean()) < 4.5 / 195**0.5
    assert abs((errors[1:] * errors[:-1]).mean()) < 4.5 / 160**0.5


def test_long_noisy_experiments_that_share_a_call_are_independent():
    shots = 9000
    totals = sample("fake_manila", coin(reset=True), np.full(120, np.pi / 2), shots).sum(axis=1)
    errors = (totals - totals.mean()) / (shots / 4) ** 0.5
    assert abs(errors.var() - 1) < 4.5 * (2 / 120) ** 0.5
    assert abs((errors[1:] * errors[:-1]).mean()) < 4.5 / 119**0.5


def test_shots_are_not_grouped_by_outcome():
    shots = sample("aer", coin(reset=False), np.array([np.pi / 2]), 4000)[0]
    assert abs((shots[1:] == shots[:-1]).mean() - 0.5) < 4.5 * 0.5 / 4000**0.5


@pytest.mark.parametrize("backend", [BasicSimulator(), AerSimulator(), GenericBackendV2(5, seed=1)])
def test_any_backend_object_serves(backend):
    risk = measure_risk(bloch=(0.3, -0.5, 0.6), trials=2000, backend=backend, seed=1)
    assert abs(risk.measured.distance(risk.noisy.predicted if risk.noisy else risk.analytic)) < 4.5
    found = measure_clustering(2, trials=2000, shots=10, backend=backend, seed=1)
    assert abs(found.measured.distance(found.predicted or found.analytic)) < 4.5


def test_waiting_qubits_relax():
    device = find_device("fake_manila")
    t1, flip = device.target.qubit_properties[0].t1, device.target["measure"][0,].error
    circuit = QuantumCircuit(1, 1)
    circuit.x(0)
    circuit.delay(round(t1 / device.target.dt / 16) * 16, 0)
    circuit.measure(0, 0)
    sampler = local_sampler(device, compile_for(device, circuit, layout=[0]))
    ones = to_integers(sampler.sample([Task("", 20_000)], np.random.default_rng(0))[0]).mean()
    assert ones == pytest.approx(flip + (1 - 2 * flip) / np.e, abs=4.5 * 0.5 / 20_000**0.5)


def test_dead_couplers_are_avoided():
    backend = GenericBackendV2(4, coupling_map=[(0, 1), (1, 2), (2, 3), (3, 0)], seed=1)
    backend.target["cx"][0, 1].error = 1.0
    ring = QuantumCircuit(4)
    ring.cx([0, 1, 2, 3], [1, 2, 3, 0])
    compiled = compile_for(find_device(backend), ring)
    pairs = {
        frozenset(compiled.find_bit(q).index for q in step.qubits)
        for step in compiled.get_instructions("cx")
    }
    assert pairs
    assert {0, 1} not in pairs
    assert active_qubits(compiled) == [0, 1, 2, 3]


@pytest.mark.parametrize("dim", [2, 3, 4, 5, 8, 16])
def test_states_are_prepared_in_qiskits_order(dim):
    vectors = np.vstack([haar_vectors(dim, 2, np.random.default_rng(dim)), np.eye(dim)[[0, -1]]])
    pad = (0, 2 ** (dim - 1).bit_length() - dim)
    for pair in vectors.reshape(2, 2, dim):
        circuit = product_state_circuit(2, dim).assign_parameters(
            product_state_angles(pair[None])[0]
        )
        assert Statevector(circuit).equiv(
            np.kron(np.pad(pair[1], pad), np.pad(pair[0], pad)), atol=1e-12
        )


def test_pooled_tallies_equal_one_pass_over_all_draws():
    rng = np.random.default_rng(0)
    means, trials = rng.normal(5, 1, 30), rng.integers(1, 9, 30)
    found = pooled(Tally.of(means[part], trials[part]) for part in np.split(np.arange(30), [1, 12]))
    mean = means @ trials / trials.sum()
    stderr = np.sqrt(((trials * (means - mean)) ** 2).sum() * 30 / 29) / trials.sum()
    assert (found.mean, found.stderr) == pytest.approx((mean, stderr))
