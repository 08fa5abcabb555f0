import math
from dataclasses import dataclass

import numpy as np
import pytest

from qdecide.estimators import Design, bloch_state, measurement_design, one_copy_risk, qubit_risk
from qdecide.experiments import analyse, measure_risk

BLOCH = (0.3, -0.5, 0.6)


@pytest.mark.parametrize("name", ["sic", "pauli6", "cube", "icosahedron", "uniform"])
def test_measured_risk_is_equation_17(name):
    result = measure_risk(name, bloch=BLOCH, trials=4000, seed=1)
    assert result.analytic == pytest.approx(qubit_risk(np.linalg.norm(BLOCH)), abs=1e-12)
    assert abs(result.distance) < 4.5
    assert result.measured.stderr < 0.003


@pytest.mark.parametrize("name", ["sic", "uniform"])
def test_a_constant_loss_is_measured_exactly(name, qdecide):
    found = qdecide(f"risk --measurement {name} --bloch 0,0,0 --trials 500 --json").json
    assert found["empirical"] == pytest.approx(math.log(3) - 1.5 * math.log(2), abs=1e-9)
    assert found["stderr"] < 1e-9
    assert found["distance"] == 0


@pytest.mark.parametrize("dim", [3, 5, 8, 16])
def test_sic_risk_of_a_mixed_qudit(dim):
    factor = np.random.default_rng(dim).normal(size=(dim, 4)).view(complex)
    state = factor @ factor.conj().T / np.vdot(factor, factor)
    result = measure_risk(state=state, trials=20_000, seed=1)
    assert result.analytic == pytest.approx(one_copy_risk(state), abs=1e-10)
    assert abs(result.distance) < 4.5


@pytest.mark.parametrize(("name", "copies"), [("sic", 4), ("pauli", 6)])
def test_several_copies_with_the_minimax_estimator(name, copies):
    result = measure_risk(name, copies=copies, bloch=BLOCH, trials=20_000, seed=1)
    assert abs(result.distance) < 4.5


def test_standardised_errors_have_unit_variance():
    errors = [measure_risk(bloch=BLOCH, trials=300, seed=seed).distance for seed in range(150)]
    assert abs(np.mean(errors)) < 4.5 / 150**0.5
    assert abs(np.var(errors) - 1) < 4.5 * (2 / 150) ** 0.5


@dataclass
class Shrunk:
    """Linear inversion of Pauli counts, pulled in by `factor`."""

    design: Design
    factor: float

    def estimate(self, counts):
        return bloch_state(self.factor * -np.diff(counts)[..., ::2] / self.design.shots)


def test_a_users_estimator_is_measured_and_stored(tmp_path):
    estimator = Shrunk(measurement_design("pauli", 9), 0.5)
    result = measure_risk(estimator=estimator, bloch=BLOCH, trials=5000, seed=1, out=tmp_path)
    assert abs(result.distance) < 4.5
    assert analyse(tmp_path).measured == result.measured


def test_an_infinite_risk_is_reported_as_infinite():
    estimator = Shrunk(measurement_design("pauli", 3), 3**-0.5)
    result = measure_risk(estimator=estimator, bloch=BLOCH, trials=100, seed=1)
    assert result.measured.mean == result.analytic == math.inf
    assert result.distance == 0


def test_an_unseeded_run_records_a_seed_that_repeats_it(qdecide):
    first = qdecide("risk --trials 1000 --json").json
    assert qdecide("risk --trials 1000 --json --seed", first["seed"]).json == first
    assert qdecide("risk --trials 1000 --json").json["seed"] != first["seed"]


def test_noisy_risks_match_their_predictions(qdecide):
    found = qdecide(
        "risk --bloch 0.6,0,0.8 --backend fake_manila --trials 200000 --seed 1 --json"
    ).json
    assert found["distance"] > 10
    assert abs(found["empirical"] - found["predicted"]) < 4.5 * found["stderr"]
    assert (
        abs(found["calibrated_empirical"] - found["calibrated_predicted"]) < 4.5 * found["stderr"]
    )
    assert found["calibrated_predicted"] != found["predicted"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--bloch 1,1,0", "outside the unit ball"),
        ("--bloch 1,0", "three numbers"),
        ("--bloch nan,0,0", "finite"),
        ("--trials 0", "trials must be at least 1"),
        ("--trials many", "--trials"),
        ("--trials 100000000000000", "at most"),
        ("--backend nowhere", "unknown backend"),
        ("--backend fake_bostn", "fake_boston"),
        ("--measurement what", "unknown measurement"),
        ("--measurement pauli --copies 4", "multiple of 3"),
        ("--measurement uniform --copies 2", "uniform circuit must be at most 1"),
        ("--copies 0", "at least 1"),
        ("--copies 5000", "too many"),
        ("--dim 3 --bloch 0,0,1", "dimension"),
        ("--dim 1000", "at most 32"),
        ("--seed -1", "seed"),
        ("--workers 0", "workers"),
        ("--estimator missing.json", "missing.json"),
        ("--colour", "--colour"),
    ],
)
def test_bad_input_gets_one_line(qdecide, line, cause):
    qdecide(f"risk {line}").assert_refused(cause)
