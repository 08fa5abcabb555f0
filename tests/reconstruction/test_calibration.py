import json
from functools import reduce

import numpy as np
import pytest
from reconstruction import oracles
from scipy.spatial.transform import Rotation

from qdecide.estimators import InputError, Povm, bloch_state, estimate_state, sic_povm
from qdecide.estimators.data.calibration import uncertainty, varied_detectors
from qdecide.estimators.data.calibration.gates import SEQUENCES, fit_gate_errors, real_axes
from qdecide.estimators.reconstruction import Calibration

# The probability of each reading (columns) for a true 0 and 1 (rows), for qubits 0 and 1.
READOUTS = np.array([[[0.98, 0.02], [0.15, 0.85]], [[0.9, 0.1], [0.03, 0.97]]])


def test_known_readout_errors_are_undone_on_the_right_qubits():
    rng = np.random.default_rng(1)
    truth = oracles.random_state(4, rng)
    counts = oracles.pauli_counts(truth, 10**6, rng, confusion=np.kron(*READOUTS[::-1]).T)
    calibration = Calibration(readout_errors=[[0.02, 0.15], [0.1, 0.03]])
    for method in ("linear", "ml"):
        found = estimate_state(counts, calibration=calibration, method=method)
        assert np.abs(found.state - truth).max() < 3e-3
    assert np.abs(estimate_state(counts, method="linear").state - truth).max() > 0.03


def test_a_short_calibration_widens_the_interval_by_its_own_error():
    """<Z> = (f1 + f0 - 2f)/(f1 - f0) for the share f of ones, whose error is propagated by hand."""
    truth, table = bloch_state([0.3, 0, 0.4]), 1000 * READOUTS[0]
    counts = oracles.pauli_counts(truth, 10**8, np.random.default_rng(2), confusion=READOUTS[0].T)
    found = estimate_state(counts, calibration=Calibration(counts=[table.round()]), seed=1)
    error = 2 / 0.83 * ((0.7**2 * 0.02 * 0.98 + 0.3**2 * 0.15 * 0.85) / 1000) ** 0.5
    _, low, high = found.expectation("Z")
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_intervals_cover_under_a_calibrated_povm():
    """The calibration's noise rules. Twenty intervals miss five times in 0.3% of runs."""
    rng = np.random.default_rng(3)
    turn = np.array([[np.cos(0.1), -np.sin(0.1)], [np.sin(0.1), np.cos(0.1)]])
    real = Povm(0.9 * turn @ sic_povm(2).effects @ turn.T + 0.1 * np.eye(2) / 4)
    known = bloch_state([sign * axis for axis in np.eye(3) for sign in (1, -1)])
    truth, held = bloch_state([0.2, -0.7, 0.4]), 0
    for _ in range(20):
        found = estimate_state(
            rng.multinomial(10**6, real.probabilities(truth)),
            measurement="sic",
            calibration=Calibration(counts=[rng.multinomial(3000, real.probabilities(known))]),
            effective_draws=100,
            seed=rng,
        )
        _, low, high = found.expectation("Y")
        held += low < -0.7 < high
        assert high - low < 0.12
    assert held >= 16


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "either counts or"),
        ({"errors": [0.1]}, "errors"),
        ({"readout_errors": [1.5]}, "from 0 to 1"),
        ({"readout_errors": [0.5]}, "no better than at random"),
        ({"readout_errors": [0.1, 0.1]}, "2 entries"),
        ({"counts": [[[0.9, 0.1], [0.1, 0.9]]]}, "whole numbers"),
        ({"counts": [[[9, 1], [0, 0]]]}, "no shots"),
        ({"counts": [{"0": 9}, {"1": 9}, {"1": 9}]}, "lists 3 states"),
        ({"counts": [{"0": 9}, {"11": 9}]}, "differ in length"),
        ({"counts": [{"up": 9}, {"1": 9}]}, "key 'up'"),
        ({"counts": [{"1": 9}, {"0": 9}]}, "no better than at random"),
        ({"confusion": [[0.9, 0.3], [0.3, 0.9]]}, "sum to 1"),
        ({"readout_errors": [0.1], "gate_errors": [[0, 0, 0]]}, "standard errors"),
        ({"counts": [np.ones((2, 4))]}, "needs \\(2, 2\\)"),
    ],
)
def test_a_bad_calibration_names_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        estimate_state({"Z": {"0": 5}}, calibration=Calibration(**fields))


def test_a_calibrations_shot_noise_is_no_misfit_but_its_bias_is():
    """Both overstate the errors, which puts a pure state's counts outside the ball."""
    rng, table = np.random.default_rng(4), np.array([[975, 25], [150, 850]])
    counts = oracles.pauli_counts(bloch_state([0, 0, 1]), 10**6, rng, confusion=READOUTS[0].T)
    for scale, is_misfit in ((1, False), (1000, True)):
        calibration = Calibration(counts=[scale * table])
        found = estimate_state(counts, calibration=calibration, method="linear")
        assert found.goodness.is_misfit == is_misfit


def joint_of(readouts):
    return np.kron(*readouts[::-1])


def keyed(row):
    return {f"{bits:02b}": round(count) for bits, count in enumerate(row)}


JOINT = 10**6 * joint_of(READOUTS)
CORRELATED = 0.85 * joint_of(READOUTS) + 0.15 * np.eye(4)[[3, 2, 0, 0]]


@pytest.mark.parametrize(
    ("real", "fields"),
    [
        (JOINT, {"counts": [keyed(JOINT[0]), keyed(JOINT[3])]}),
        (JOINT, {"counts": {"1 0": keyed(JOINT[2]), "01": keyed(JOINT[1])}}),
        (JOINT, {"counts": [dict(enumerate(JOINT[row].round())) for row in (0, 3)]}),
        (JOINT, {"confusion": READOUTS.swapaxes(1, 2)}),
        (CORRELATED, {"counts": (10**7 * CORRELATED).round()}),
        (CORRELATED, {"counts": [keyed(10**7 * row) for row in CORRELATED]}),
        (CORRELATED, {"confusion": CORRELATED.T.tolist()}),
    ],
)
def test_each_form_of_a_calibration_gives_the_real_confusion(real, fields):
    calibration = Calibration(**fields)
    again = Calibration(**json.loads(calibration.model_dump_json()))
    found = reduce(np.kron, [each.confusion for each in again.detectors(None, 2)])
    assert np.allclose(found, real / real.sum(axis=1, keepdims=True), atol=1e-5)


def test_a_subset_of_a_joint_matrix_is_its_marginal():
    calibration = Calibration(confusion=joint_of(READOUTS), physical_qubits=[7, 4])
    assert np.allclose(calibration.subset([1]).confusion, READOUTS[1:])
    assert np.allclose(calibration.subset([1, 0]).confusion, [np.kron(*READOUTS)])
    assert calibration.subset([1, 0]).physical_qubits == (4, 7)


def test_a_joint_matrix_moves_a_state_as_its_factors_do():
    """A change of one qubit's rates is a change of the joint matrix too."""
    state = oracles.random_state(4, np.random.default_rng(5))
    high, low = Calibration(counts=1000 * READOUTS).detectors(None, 2)
    varied = varied_detectors([high, low]).statistical[5]
    joint, moved = (
        Calibration(confusion=np.kron(a.confusion, b.confusion)).detectors(None, 2)
        for a, b in ((high, low), varied)
    )
    expected = uncertainty.state_shift(state, [high, low], varied)
    assert np.abs(expected).max() > 1e-4
    assert np.allclose(uncertainty.state_shift(state, joint, moved), expected)


def noisy_gate(name, rate, angle):
    """A gate's matrix on Bloch vectors."""
    turn = {"x": np.pi + 2 * angle, "sx": np.pi / 2 + angle}[name]
    return (1 - rate) * Rotation.from_euler("x", turn).as_matrix()


def test_repeated_gates_give_their_errors_and_the_axes_that_they_measure():
    def about_z(angle):
        return Rotation.from_euler("z", angle or 0).as_matrix()

    rows = []
    for sequence in SEQUENCES.values():
        vector = np.array([0, 0, 1.0])
        for angle, name in sequence:
            vector = noisy_gate(name, {"x": 0.03, "sx": 0.01}[name], 0.02) @ about_z(angle) @ vector
        rows.append(10**7 * np.array([1 + vector[2], 1 - vector[2]]) / 2 @ READOUTS[0])
    errors = fit_gate_errors(np.array(rows))
    assert errors[0] == pytest.approx([0.015, 0.01, 0.02], rel=0.01)
    (detector,) = Calibration(counts=[np.round(rows[:2])], gate_errors=[errors]).detectors(None, 1)
    assert np.allclose(detector.confusion, READOUTS[0], atol=5e-4)

    polar, azimuth, gate = 1.1, 2.3, noisy_gate("sx", 0.01, 0.02)
    meant = Rotation.from_euler("yz", [polar, azimuth]).apply([0, 0, 1])
    measured = (gate @ about_z(np.pi - polar) @ gate @ about_z(-azimuth))[2]
    assert np.allclose(real_axes(meant, 0.01, 0.02), measured)
