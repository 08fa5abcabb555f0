import json
from pathlib import Path

import numpy as np
import pytest
from data import oracles
from data.oracles import RHO

from qdecide.estimators import minimax_estimator
from qdecide.experiments.minimax import save_estimator

COUNTS = oracles.pauli_counts(RHO, 100_000)
TARGET = "--target 0.8,0.36,0.48i,0"


def state(summary):
    return np.array(summary["state"]["real"]) + 1j * np.array(summary["state"]["imag"])


def estimated(qdecide, content, options=""):
    Path("counts.json").write_text(json.dumps(content))
    return qdecide(f"estimate counts.json --method linear --json {options}")


def test_two_qubits_of_a_hundred_under_a_herald(qdecide):
    def wide(pair, herald, fill):
        return fill * 20 + pair[1] + fill * 70 + pair[0] + fill * 7 + herald

    counts = {
        wide(s, "Z", "X"): {wide(b, "1", "0"): n for b, n in COUNTS[s].items()}
        | {wide("11", "0", "1"): 999}
        for s in COUNTS
    }
    found = estimated(qdecide, counts, f"--qubits 79,8 --postselect 0=1 {TARGET}").json
    assert found["fidelity"]["mean"] == pytest.approx(0.85, abs=1e-4)
    assert "in which bit 0 is 1" in " ".join(found["notes"])
    estimated(qdecide, counts).assert_refused("--qubits")


def test_each_experiment_gets_a_result(qdecide):
    both = {"first": COUNTS, "second": oracles.pauli_counts(RHO.conj(), 100_000)}
    first, second = estimated(qdecide, both, "--out report").json["experiments"]
    assert (first["name"], second["name"]) == ("name = first", "name = second")
    assert np.allclose([state(first), state(second)], [RHO, RHO.conj()], atol=1e-4)
    assert any(Path("report").rglob("2-summary.csv"))
    assert np.allclose(state(estimated(qdecide, both, "--experiment second").json), state(second))
    assert np.allclose(state(estimated(qdecide, both, "--pool").json), RHO.real, atol=1e-4)
    assert "Experiment 2 of 2: name = second" in qdecide("estimate counts.json --method ml").out


def test_the_result_of_a_sweep_or_of_a_povm_is_read_again(qdecide):
    Path("y.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; h q[0]; s q[0];')
    Path("z.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; x q[0];')
    sweep = qdecide("tomography y.qasm z.qasm --method ml --seed 1 --json").json
    again = estimated(qdecide, sweep, "--method ml").json["experiments"]
    assert np.allclose([*map(state, again)], [*map(state, sweep["results"])])
    run = qdecide("tomography y.qasm --measurement pauli6 --method ml --seed 1 --json").json
    estimated(qdecide, run).assert_refused("measurement")
    again = estimated(qdecide, run, "--measurement pauli6 --method ml").json
    assert np.allclose(state(again), state(run))


def test_beside_counts_on_the_left_a_target_must_state_its_order(qdecide):
    # The same labels, read from the left, are of the state with its qubits exchanged.
    options = f"--qubit0 left {TARGET} --observable YZ"
    estimated(qdecide, COUNTS, options).assert_refused("--target-qubit0")
    left = estimated(qdecide, COUNTS, f"{options} --target-qubit0 left").json
    assert left["fidelity"]["mean"] == pytest.approx(0.85, abs=1e-4)
    assert left["observables"]["YZ"]["mean"] == pytest.approx(0.6144, abs=1e-3)
    right = estimated(qdecide, COUNTS, f"{options} --target-qubit0 right").json
    assert right["observables"]["YZ"]["mean"] == pytest.approx(0, abs=1e-3)
    assert estimated(qdecide, COUNTS, "--qubit0 left --target 1,0,0,1 --observable ZZ").status == 0


def test_a_qutrit_with_its_own_kets_and_three_levels_of_readout(qdecide):
    rng = np.random.default_rng(1)
    truth, confusion = (
        oracles.random_state(3, rng),
        0.8 * np.eye(3) + 0.2 * rng.dirichlet([1] * 3, 3),
    )
    bases = [np.linalg.qr(rng.standard_normal((3, 6)).view(complex))[0] for _ in range(6)]
    content = {
        "kets": [[[str(each) for each in ket] for ket in basis] for basis in bases],
        "counts": [
            np.rint(1e6 * np.diag(basis.conj() @ truth @ basis.T).real @ confusion).tolist()
            for basis in bases
        ],
        "calibration": {"confusion": confusion.tolist()},
    }
    assert np.allclose(state(estimated(qdecide, content).json), truth, atol=1e-4)


def test_a_saved_minimax_estimator_is_applied(qdecide):
    save_estimator(estimator := minimax_estimator("pauli", 6), "saved.json")
    expected = estimator.estimate([2, 0, 1, 1, 0, 2])
    for content in ({"Z": {"1": 2}, "X": {"0": 2}, "Y": [1, 1]}, [2, 0, 1, 1, 0, 2]):
        Path("few.json").write_text(json.dumps(content))
        found = qdecide("estimate few.json --estimator saved.json --json").json
        assert np.allclose(state(found), expected)
    for content, cause in (
        ({"S": [1, 2, 3, 0]}, "another"),
        (dict.fromkeys("XYZ", (2, 1)), "6 copies"),
    ):
        Path("few.json").write_text(json.dumps(content))
        qdecide("estimate few.json --estimator saved.json").assert_refused(cause)


def test_a_rounded_povm_is_made_exact_and_says_so(qdecide):
    kets = [(np.cos(angle), np.sin(angle)) for angle in np.pi / 3 * np.arange(3)]
    trine = [np.round(2 / 3 * np.outer(each, each), 4).tolist() for each in kets]
    Path("trine.json").write_text(json.dumps(trine))
    found = estimated(qdecide, [500, 250, 250], "--measurement trine.json").json
    assert state(found)[0, 0] == pytest.approx(0.75, abs=1e-3)
    assert "made exact, which moved no entry by more than 6.3e-05" in " ".join(found["notes"])


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--qubits 2", "at most 1"),
        ("--postselect 1", "as in 2=1"),
        ("--postselect 0=1", "in the same basis"),
        ("--column count", "as in N=count"),
        ("--column a=b", "unknown role"),
        ("--column a=count", "no column 'a'"),
        ("--experiment B", "only one"),
        ("--circular minus", "does not apply"),
        ("--seconds 5", "does not apply"),
        ("--target 1,0", "dimension 4"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(qdecide, option, cause):
    estimated(qdecide, COUNTS, option).assert_refused(cause)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("basis,bright,dark\nZ,20,80\nX,40,60\nY,30,70", "--bright 1"),
        ("HWP,QWP,counts\n0,0,80\n45,0,20\n22.5,45,60\n-22.5,0,70", "--first-plate qwp"),
        ("basis,ups,shots\nZ,80,100\nX,60,100\nY,70,100", "--column ups=0"),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(qdecide, text, option):
    Path("one.csv").write_text(text)
    qdecide("estimate one.csv").assert_refused(option.split()[0])
    found = qdecide(f"estimate one.csv --method linear --json {option}").json
    assert np.allclose(state(found), [[0.8, 0.1 - 0.2j], [0.1 + 0.2j, 0.2]])
