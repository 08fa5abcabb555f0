"""The collective, short and adaptive measurements on circuits."""

from functools import reduce

import numpy as np
import pytest
from minimax import oracles
from qiskit.quantum_info import Statevector

from qdecide.circuits import collective_circuit
from qdecide.estimators import (
    Design,
    InputError,
    bloch_state,
    exact_risk,
    minimax_estimator,
    relative_entropy,
)
from qdecide.estimators.papers import orthogonal_axes_risk
from qdecide.experiments import analyse, measure_risk, plan, resume, risk_study

MIXED, PURE = (0.3, -0.5, 0.6), (2 / 7, -3 / 7, 6 / 7)


@pytest.mark.parametrize("copies", [2, 3, 4, 5, 6])
def test_the_collective_circuit_has_the_exact_risk(copies):
    measurement, rng = collective_circuit(copies), np.random.default_rng(copies)
    circuit, estimator = measurement.circuit, minimax_estimator("collective", copies)
    read = [circuit.find_bit(each.qubits[0]).index for each in circuit.get_instructions("measure")]
    gates, outcomes = circuit.remove_final_measurements(inplace=False), np.arange(2 ** len(read))
    estimates = estimator.estimate(measurement.spins(outcomes), measurement.directions(outcomes))
    for rank in (1, 2):
        state, born = oracles.random_states(1, 2, rng, rank)[0], 0
        values, vectors = np.linalg.eigh(state)
        for flips in range(copies + 1 if rank == 2 else 1):
            which = 1 * (rng.permutation(copies) >= flips)
            vector = np.zeros(2**gates.num_qubits, dtype=complex)
            vector[: 2**copies] = reduce(np.kron, vectors.T[which])
            weight = (np.bitwise_count(np.arange(2**copies)) == flips).sum() * values[which].prod()
            born += weight * Statevector(vector).evolve(gates).probabilities(read)
        risk = born @ relative_entropy(state, estimates)
        assert risk == pytest.approx(exact_risk(estimator, state), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "copies"),
    [("collective", 1), ("collective", 5), ("short-collective", 3), ("adaptive", 7)],
)
def test_a_run_agrees_with_theory_and_its_folder_reopens_and_extends(name, copies, tmp_path):
    result = measure_risk(name, copies=copies, bloch=MIXED, trials=20_011, seed=1, out=tmp_path)
    assert result.measured.trials == 20_011
    assert abs(result.distance) < 4.5
    assert result.measured.stderr < 0.003
    assert analyse(tmp_path).measured == result.measured
    longer = resume(tmp_path, budget=20_030 * (copies if name == "adaptive" else 1))
    assert (longer.measured.trials, abs(longer.distance) < 4.5) == (20_030, True)


@pytest.mark.parametrize("name", ["collective", "short-collective"])
def test_stratified_errors_have_unit_variance(name):
    study = risk_study(name, copies=2, bloch=MIXED)
    errors = [plan(study, 1200, seed=seed).run().distance for seed in range(60)]
    assert abs(np.mean(errors)) < 4.5 / 60**0.5
    assert 0.45 < np.var(errors) < 1.9


def test_ten_copies_beat_the_sic(qdecide):
    found = qdecide(
        "risk --measurement collective --copies 10 --bloch 0.6,0,-0.8 --seed 1 --json"
    ).json
    assert found["analytic"] == pytest.approx(0.28683598)
    assert abs(found["distance"]) < 4.5
    assert found["empirical"] < 0.3607 - 50 * found["stderr"]


def test_the_baseline_of_orthogonal_axes_is_the_best_separate_measurement_tried():
    assert orthogonal_axes_risk(3) == pytest.approx(minimax_estimator("pauli", 3).upper, rel=1e-4)
    rng = np.random.default_rng(0)
    pair = Design(tuple(oracles.random_povm(4, 2, rng) for _ in range(2)), 1)
    others = [minimax_estimator(each, 2).lower for each in ("sic", "icosahedron", pair)]
    assert minimax_estimator("collective", 2).upper < orthogonal_axes_risk(2) < min(others)


@pytest.mark.parametrize("copies", [2, 3])
def test_short_circuits_beat_separate_measurements_under_noise(copies):
    run = measure_risk("short-collective", copies=copies, bloch=PURE, backend="fake_boston", seed=1)
    assert run.analytic == pytest.approx(minimax_estimator("collective", copies).upper, abs=1e-9)
    assert abs(run.measured.distance(run.predicted)) < 4.5
    assert run.measured.distance(orthogonal_axes_risk(copies)) < -5
    inside = [
        risk_study("short-collective", copies=copies, bloch=r * np.array(PURE)).analytic
        for r in (0, 0.5, 0.9, 0.99)
    ]
    assert max(inside) < run.analytic


def test_noise_raises_the_risk_of_purified_copies():
    run = measure_risk("collective", copies=3, bloch=MIXED, backend="fake_boston", seed=1)
    assert run.analytic + 5 * run.measured.stderr < run.measured.mean < run.analytic + 0.05


def test_a_saved_strategy_brings_its_measurement():
    estimator = minimax_estimator("adaptive", 5)
    result = measure_risk(estimator=estimator, bloch=MIXED, trials=100)
    assert result.analytic == pytest.approx(exact_risk(estimator, bloch_state(MIXED)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"measurement": "collective", "copies": 33}, "at most 32"),
        ({"measurement": "collective", "dim": 3}, "for a qubit"),
        (
            {"measurement": "collective", "copies": 4, "bloch": MIXED, "trials": 9},
            "at least 10 trials",
        ),
        ({"measurement": "short-collective", "copies": 4}, "at most 3"),
        (
            {"measurement": "sic", "estimator": minimax_estimator("collective", 2)},
            "another measurement",
        ),
        (
            {"measurement": "collective", "estimator": minimax_estimator("sic", 1)},
            "another measurement",
        ),
        ({"copies": 3, "estimator": minimax_estimator("collective", 2)}, "for 2 copies"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        measure_risk(**arguments)
