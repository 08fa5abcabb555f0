import numpy as np
import pytest
from reconstruction import oracles

from qdecide.estimators import InputError, Povm, bloch_state, estimate_state, sic_povm
from qdecide.estimators.reconstruction import Calibration

# The chances of each reading (columns) for a true 0 and 1 (rows), for qubits 0 and 1.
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
        ({"readout_errors": [0.5]}, "no better than by chance"),
        ({"readout_errors": [0.1, 0.1]}, "2 entries"),
        ({"counts": [[[0.9, 0.1], [0.1, 0.9]]]}, "whole numbers"),
        ({"counts": [[[9, 1], [0, 0]]]}, "no shots"),
        ({"counts": [np.ones((6, 4))]}, "needs \\(2, 2\\)"),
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
