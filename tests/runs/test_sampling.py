import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from filelock import FileLock
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit.transpiler import InstructionProperties
from qiskit_aer import AerSimulator
from support.random_circuits import T1, waiting_device

from qdecide.circuits.preparation import product_state_angles, product_state_circuit
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators import InputError
from qdecide.estimators.states import haar_vectors
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments import measure_clustering, measure_risk
from qdecide.experiments.backends.aer import aer_result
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


@pytest.mark.parametrize("backend", ["aer", "fake_manila", AerSimulator(), BasicSimulator()])
def test_tasks_with_unequal_shots_each_get_their_own(backend):
    device, angles = find_device(backend), np.array([0.0, np.pi])
    tasks = [Task("", 100 + n, {"angle": np.roll(angles, n)}) for n in range(9)]
    tasks.insert(3, Task("", 5, {"angle": np.zeros(0)}))
    sampler = local_sampler(device, compile_for(device, coin(reset=False)))
    for task, bits in zip(tasks, sampler.sample(tasks, np.random.default_rng(0)), strict=True):
        assert (bits.shape, bits.num_shots) == ((task.rows,), task.shots)
        ones = to_integers(bits).mean(axis=1)
        np.testing.assert_allclose(ones, task.parameters["angle"] / np.pi, atol=0.15)


def test_rows_with_similar_shots_share_a_call_to_aer(monkeypatch):
    calls, run = [], AerSimulator.run
    monkeypatch.setattr(AerSimulator, "run", lambda *a, **k: calls.append(k) or run(*a, **k))
    tasks = [Task("", 500 + n, {"angle": np.ones(1)}) for n in range(200)]
    local_sampler(find_device("aer"), coin(reset=False)).sample(tasks, np.random.default_rng(0))
    assert len(calls) <= 4


def test_a_long_call_in_its_own_process_gives_the_same_shots(monkeypatch):
    draw = partial(sample, AerSimulator(), coin(reset=True), np.array([1.0, 2.0]), 50)
    near = draw()
    monkeypatch.setattr("qdecide.experiments.backends.aer._LONGEST_CALL_SECONDS", 0)
    monkeypatch.setattr("qiskit_aer.AerSimulator.run", None)
    np.testing.assert_array_equal(draw(), near)


def test_ctrl_c_ends_one_long_call_to_aer():
    circuit = QuantumCircuit(22)
    for _ in range(300):
        circuit.rx(0.3, range(22))
        circuit.cz(range(21), range(1, 22))
    circuit.measure_all()
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 1)
        start = time.process_time()
        with pytest.raises(KeyboardInterrupt):
            aer_result(AerSimulator(), circuit, 60, {})
    finally:
        signal.signal(signal.SIGALRM, before)
    # In this process, Aer would have worked for a minute before the signal was handled.
    assert time.process_time() - start < 3


@pytest.mark.parametrize("unit", ["us", "dt"])
def test_the_length_of_a_delay_may_be_a_parameter(unit):
    device, circuit = find_device("fake_manila"), QuantumCircuit(1, 1)
    t1, flip = device.target.qubit_properties[0].t1, device.target["measure"][0,].error
    circuit.x(0)
    circuit.delay(Parameter("wait"), 0, unit)
    circuit.measure(0, 0)
    seconds = 1e-6 if unit == "us" else device.target.dt
    waits = 16 * np.round(np.array([1, 0, 2, 1]) * t1 / seconds / 16)
    sampler = local_sampler(device, compile_for(device, circuit, layout=[0]))
    (bits,) = sampler.sample([Task("", 20_000, {"wait": waits})], np.random.default_rng(0))
    expected = flip + (1 - 2 * flip) * np.exp(-waits * seconds / t1)
    np.testing.assert_allclose(to_integers(bits).mean(axis=1), expected, atol=0.016)


@pytest.mark.parametrize("backend", ["aer", "fake_manila", AerSimulator()])
def test_a_negative_delay_is_refused(backend):
    circuit = QuantumCircuit(1, 1)
    circuit.delay(Parameter("angle"), 0, "us")
    circuit.measure(0, 0)
    with pytest.raises(InputError, match="must be positive"):
        sample(backend, circuit, np.array([1.0, -1.0]), 5)


def test_a_misread_qubit_steers_the_circuit_but_keeps_its_state():
    backend = waiting_device()
    backend.target.update_instruction_properties("measure", (0,), InstructionProperties(0, 0.2))
    circuit = QuantumCircuit(3, 3)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(2)
    circuit.cx(0, 1)
    circuit.measure([1, 2], [1, 2])
    device = find_device(backend)
    sampler = local_sampler(device, compile_for(device, circuit, layout=[0, 1, 2]))
    counts = sampler.sample([Task("", 2000)], np.random.default_rng(0))[0].get_counts()
    assert counts.keys() == {"000", "101"}
    assert counts["101"] == pytest.approx(400, abs=80)


@pytest.mark.parametrize("taken", [0, 1])
def test_waiting_beside_control_flow_lasts_as_long_as_the_branch_taken(taken):
    circuit = QuantumCircuit(4, 4)
    circuit.x([1, 2, 3] + [0] * taken)
    circuit.measure(0, 0)
    circuit.barrier()
    with circuit.if_test((0, 1)):
        circuit.delay(T1, 1, "s")
    circuit.delay(T1 / 2, 2, "s")
    circuit.barrier()
    circuit.measure([1, 2, 3], [1, 2, 3])
    device = find_device(waiting_device())
    sampler = local_sampler(device, compile_for(device, circuit))
    (bits,) = sampler.sample([Task("", 3000)], np.random.default_rng(0))
    ones = bits.to_bool_array(order="little")[0].mean(axis=0)[1:]
    np.testing.assert_allclose(ones, np.exp(-1 if taken else -0.5), atol=0.04)


def test_a_long_call_reports_progress_and_ends_when_its_caller_is_killed(tmp_path):
    """The child holds a lock for as long as it lives."""
    child = f"import filelock, time; lock = filelock.FileLock({str(tmp_path / 'lock')!r})\n"
    child += f"with lock: open({str(tmp_path / 'started')!r}, 'w'); time.sleep(60)"
    caller = f"""
import os
from qdecide.estimators.progress import listening
from qdecide.experiments.backends.aer import run_in_process
with listening(lambda *_: os.path.exists({str(tmp_path / "started")!r}) and os._exit(9)):
    run_in_process({child!r}, b"", 60)
"""
    assert subprocess.run([sys.executable, "-c", caller]).returncode == 9
    with FileLock(tmp_path / "lock", timeout=20):
        pass
