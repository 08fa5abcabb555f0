"""Settings chosen for a question, runs to a precision, and their plans."""

import json
import re
from functools import reduce
from itertools import combinations, product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, random_statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from reconstruction import oracles
from scipy.optimize import minimize

from qdecide.estimators import InputError, estimate_state
from qdecide.estimators.design.allocation import ErrorBudget
from qdecide.estimators.design.bases import measurement_at, pauli_angles
from qdecide.estimators.design.covering import covering_settings
from qdecide.estimators.design.optimal import Question, best_bases
from qdecide.experiments import analyse, plan, resume, tomography
from qdecide.experiments.reconstruction import tomography_study

TARGET = random_statevector(4, seed=3).data
NOISY = 0.97 * oracles.projector(TARGET) + 0.03 * oracles.random_state(4, np.random.default_rng(0))


def margin(interval):
    return (interval.high - interval.low) / 2


def bell():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    return circuit


def test_the_search_climbs_to_the_gain_that_it_reports():
    rng = np.random.default_rng(1)
    state, direction = oracles.random_state(8, rng), oracles.random_state(8, rng) - np.eye(8) / 8
    confusion = reduce(np.kron, rng.dirichlet([1, 1], (3, 2)) * 0.2 + 0.8 * np.eye(2))

    def gain(setting):
        p, change = measurement_at(setting).probabilities([state, direction]) @ confusion
        return (change**2 / p).sum()

    found, gains = best_bases(rng.uniform(0, 3, (8, 6)), state, direction[None], confusion)
    best = found[gains.argmax()]
    peak = -minimize(lambda x: -gain(x), best).fun
    assert gain(best) == pytest.approx(gains.max(), rel=0.02)
    assert gain(best) == pytest.approx(peak, rel=0.02)


def test_a_product_target_is_measured_in_its_own_basis():
    """No measurement beats the variance F(1 - F), which the target's own basis reaches."""
    target = oracles.projector(np.kron(*(random_statevector(2, seed=s).data for s in (1, 2))))
    question = Question(0.9 * target + 0.1 * np.eye(4) / 4, target[None])
    settings = pauli_angles(oracles.labels(2))
    found = question.allocate(settings, np.ones(9), 10**4, np.random.default_rng(0))
    assert 1 <= found.variances[0] * (10**4 + 9) / (0.925 * 0.075) < 1.12


def test_shots_are_split_as_a_general_optimiser_splits_them():
    budget = ErrorBudget(np.array([9.0, 1.0, 0.01]), np.array([10.0, 5.0, 40.0]), 0.001)
    best = minimize(
        lambda x: (budget.costs / (budget.spent + x)).sum(),
        np.full(3, 100 / 3),
        bounds=[(0, None)] * 3,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 100},
        tol=1e-14,
    )
    assert budget.split(100) == pytest.approx(best.x, abs=0.05)
    assert budget.shots_for(best.fun + 0.001) == pytest.approx(100, rel=1e-4)


@pytest.mark.parametrize(
    ("groups", "qubits", "most"),
    [
        ([(q, q + step) for step in (1, 10) for q in range(90) if step > 1 or q % 10 < 9], 100, 9),
        ([(q, (q + 1) % 7) for q in range(7)], 7, 9),
        (list(combinations(range(20), 2)), 20, 21),
        (list(combinations(range(9), 2)), 9, 15),
        ([(q + 2, q, q + 1) for q in range(30)] + [(31,)], 32, 27),
        (list(combinations(range(7), 3)), 7, 60),
    ],
)
def test_every_group_meets_all_its_settings(groups, qubits, most):
    labels = covering_settings(groups, qubits)
    assert len(labels) <= most
    for group in groups:
        met = {tuple(label[-1 - qubit] for qubit in group) for label in labels}
        assert met == set(product("XYZ", repeat=len(group)))


def test_chosen_settings_narrow_the_interval_and_keep_it_honest():
    """Twelve intervals at 95% miss four times in 0.2% of runs."""
    truth, asked = np.vdot(TARGET, NOISY @ TARGET).real, {"target": TARGET, "method": "hedged"}
    runs = [tomography(DensityMatrix(NOISY), total_shots=9000, seed=s, **asked) for s in range(12)]
    ends = np.array([each.fidelity() for each in runs])
    _, low, high = tomography(DensityMatrix(NOISY), shots=1000, seed=0, **asked).fidelity()
    assert ((ends[:, 1] < truth) & (truth < ends[:, 2])).sum() >= 9
    assert np.mean(ends[:, 2] - ends[:, 1]) < (high - low) / 1.5
    assert all(each.total_shots == each.data.shots == 9000 for each in runs)
    assert not runs[0].undetermined
    again = estimate_state(runs[0].counts, calibration=runs[0].calibration, method="hedged")
    assert np.allclose(again.state, runs[0].state)


def test_a_state_far_from_its_target_is_still_found():
    wrong = random_statevector(4, seed=8).data
    found = tomography(DensityMatrix(NOISY), target=wrong, total_shots=20_000, seed=1)
    _, low, high = found.fidelity(level=0.999)
    assert low < np.vdot(wrong, NOISY @ wrong).real < high
    assert np.abs(found.state - NOISY).max() < 0.05


def test_shots_go_to_the_observables_that_were_asked_for():
    asked = ["ZX", SparsePauliOp(["YY"], [2])]
    found = tomography(DensityMatrix(np.eye(4) / 4), observables=asked, method="ml", seed=1)
    # The variances 1/n and 4/m are equal, and least, where m = 4n.
    errors = [found.expectation(each).std for each in asked]
    assert errors == pytest.approx([(5 / 8300) ** 0.5] * 2, rel=0.15)


def test_a_precision_is_reached_with_about_the_shots_that_its_plan_predicts(tmp_path):
    study = tomography_study(bell(), precision=0.01, method="hedged")
    ready = plan(study, 200_000, backend="fake_manila", seed=1, out=tmp_path)
    value, shots = re.fullmatch(
        r"fidelity (\S+) ± 0.01 after about (\S+) shots", ready.expected
    ).groups()
    found = ready.run()
    assert 0.005 < margin(found.fidelity()) <= 0.01
    assert found.fidelity().mean == pytest.approx(float(value), abs=0.02)
    assert found.total_shots == pytest.approx(int(shots.replace(",", "")), rel=0.6)
    assert ready.cost.shots == 200_000
    assert analyse(tmp_path).fidelity() == found.fidelity()


def test_a_run_that_meets_its_cap_says_so_and_can_go_on(tmp_path):
    asked = {"target": TARGET, "precision": 0.004, "method": "hedged", "seed": 1}
    found = tomography(DensityMatrix(NOISY), total_shots=3000, out=tmp_path, **asked)
    assert (found.total_shots, "was not reached" in str(found)) == (3000, True)
    assert "larger cap" in found.notes[-1]
    longer = resume(tmp_path, budget=10**6)
    assert margin(longer.fidelity()) <= 0.004
    assert longer.total_shots < 40_000
    assert "was not reached" not in str(longer)


def test_a_folder_that_names_the_adaptive_kind_opens_and_counts_total_shots(tmp_path):
    first = tomography(bell(), total_shots=900, method="linear", seed=1, out=tmp_path)
    files = [tmp_path / "run.json", tmp_path / "experiment.json"]
    manifest, experiment = (json.loads(file.read_text()) for file in files)
    del experiment["study"]["is_total"]
    files[0].write_text(json.dumps(manifest | {"kind": "adaptive-tomography"}))
    files[1].write_text(json.dumps(experiment))
    assert analyse(tmp_path).fidelity() == first.fidelity()
    assert resume(tmp_path, budget=2000).total_shots == 2000


def test_a_precision_that_the_gates_forbid_does_not_burn_the_cap():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.03, 1), ["sx", "x"])
    backend = AerSimulator(noise_model=noise)
    found = tomography(bell(), precision=0.003, method="hedged", backend=backend, seed=1)
    assert "was not reached" in str(found)
    assert "gates that measure leave" in found.notes[-1]
    assert found.total_shots < 100_000


def test_a_plan_without_a_calibration_counts_the_misreadings():
    study = tomography_study(bell(), calibration=False, method="linear")
    ready = plan(study, 5000, backend="fake_manila", seed=1)
    predicted = float(ready.expected.split()[1])
    assert ready.run().uncalibrated.fidelity(study.ideal(0)).mean == pytest.approx(
        predicted, abs=0.012
    )


def test_a_plan_says_what_a_precision_takes_beyond_its_cap():
    study = tomography_study(bell(), precision=0.005)
    short, enough = (plan(study, cap, backend="fake_manila").expected for cap in (10**4, 10**7))
    assert "at the cap" in short
    assert "at the cap" not in enough
    shots = [int(each.split()[-2].replace(",", "")) for each in (short, enough)]
    assert shots[0] == pytest.approx(shots[1], rel=0.3)


def test_nothing_is_paid_for_a_precision_that_the_gates_forbid():
    class Billed(GenericBackendV2):
        max_shots = 10**5

        def run(self, *circuits, **options):
            pytest.fail("a job was sent")

    device = Billed(2, seed=1)
    for qubit in range(2):
        device.target["sx"][qubit,].error = 0.005
    expected = plan(tomography_study(bell(), precision=0.004), 10**6, backend=device).expected
    # Each √X loses 1% of a Bloch vector, so the two take 2% off XX and YY, and 1% off the fidelity.
    assert "never ± 0.004" in expected
    assert float(expected.split("leave ± ")[1].split(",")[0]) >= 1.96 * 0.6 * 0.01
    with pytest.raises(InputError, match="whatever the shots"):
        tomography(bell(), precision=0.004, backend=device)


@pytest.mark.parametrize("is_list", [False, True])
def test_states_that_differ_only_in_a_delay_relax_by_their_own(is_list):
    circuit, device, waits = QuantumCircuit(1), GenericBackendV2(2, seed=1), [0, 60, 200]
    circuit.x(0)
    circuit.delay(wait := Parameter("wait"), unit="us")
    given = [circuit.assign_parameters([each]) for each in waits] if is_list else circuit
    options = {"backend": device, "physical_qubits": [1], "method": "linear", "seed": 0}
    sweep = tomography(given, parameter_values=None if is_list else {wait: waits}, **options)
    excited = np.exp(-np.array(waits) * 1e-6 / device.target.qubit_properties[1].t1)
    assert [each.state[1, 1].real for each in sweep] == pytest.approx(excited, abs=0.06)


def test_the_plan_of_a_sweep_allows_for_its_later_points():
    """The first state is nearly pure, and needs a small part of the shots of the others."""
    circuit = bell()
    circuit.delay(wait := Parameter("wait"), unit="us")
    asked = {"parameter_values": {wait: [0, 60, 120]}, "precision": 0.02, "method": "linear"}
    device = GenericBackendV2(2, seed=1)
    ready = plan(tomography_study(circuit, **asked), 10**6, backend=device, seed=1)
    predicted = int(ready.expected.split()[-2].replace(",", ""))
    assert ready.run().total_shots == pytest.approx(predicted, rel=0.4)


@pytest.mark.parametrize("measurement", ["pauli", "sic"])
def test_a_plan_predicts_the_error_bar_of_a_budget(measurement):
    study = tomography_study(bell(), None, measurement, unit="total shots", method="hedged")
    ready = plan(study, 30_000, backend="fake_manila", seed=1)
    found, predicted = ready.run(), float(ready.expected.split("± ")[1])
    assert (found.fidelity().high - found.fidelity().low) / 2 == pytest.approx(predicted, rel=0.35)
    assert found.total_shots == 30_000
    assert 0 < found.calibration_shots < 20_000


def test_bases_are_not_tilted_where_their_second_pulse_would_widen_the_interval():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 1), ["sx", "x"])
    asked = {"target": TARGET, "total_shots": 100_000, "method": "linear", "seed": 1}
    assert not tomography(DensityMatrix(NOISY), **asked).data.has_labels
    noisy = tomography(DensityMatrix(NOISY), backend=AerSimulator(noise_model=noise), **asked)
    assert noisy.data.has_labels


def test_without_a_question_the_total_is_shared_evenly():
    circuit = QuantumCircuit(1, 1)
    circuit.h(0)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(0)
    found = tomography(circuit, total_shots=9000, calibration=True, method="ml", seed=1)
    shots = [sum(own.values()) for own in found.counts.values()]
    assert (found.ideal, found.total_shots) == (None, 9000)
    assert shots == pytest.approx([2000] * 3, abs=20)
