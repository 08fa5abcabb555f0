import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from reconstruction import oracles

from qdecide.estimators import InputError, estimate_state
from qdecide.experiments.cli.main import main
from qdecide.experiments.reconstruction import plot_bloch, plot_fidelity, plot_matrix

QASM = """OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; creg c[2];
h q[0]; s q[0]; x q[1]; measure q -> c;"""
TRUTH = oracles.projector(oracles.ASYMMETRIC)
COUNTS = oracles.pauli_counts(TRUTH, 1000, np.random.default_rng(1))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "state.qasm").write_text(QASM)
    (tmp_path / "counts.json").write_text(json.dumps(COUNTS))


def as_json(capsys, words):
    assert main([*words.split(), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    return found, np.array(found["state"]["real"]) + 1j * np.array(found["state"]["imag"])


def test_estimate_prints_what_python_gives(capsys):
    found, state = as_json(
        capsys, "estimate counts.json --seed 1 --target state.qasm --observable IY"
    )
    same = estimate_state(COUNTS, seed=1)
    assert np.array_equal(state, same.state)
    assert found["fidelity"] == pytest.approx(same.fidelity(oracles.ASYMMETRIC)._asdict())
    assert found["observables"]["IY"]["low"] > 0.99
    found, _ = as_json(capsys, "estimate counts.json --method ml --qubit0 left --target 0,1,0,i")
    assert found["fidelity"] == {"mean": pytest.approx(1, abs=0.01), "low": None, "high": None}


def test_doubts_reach_the_reader_in_either_form(capsys, tmp_path):
    (tmp_path / "z.json").write_text(json.dumps({"ZZ": COUNTS["ZZ"]}))
    assert main(["estimate", "z.json", "--method", "ml"]) == 0
    assert "do not determine" in capsys.readouterr().out
    assert main(["estimate", "z.json", "--method", "ml", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["undetermined"] == 12
    assert printed.err.startswith("qdecide: The settings do not determine")


def test_a_run_leaves_a_report_and_all_that_estimates_it_again(capsys, tmp_path):
    found, state = as_json(
        capsys, "tomography state.qasm --qubits 0 --calibrate --seed 3 --out run"
    )
    assert np.abs(state - [[0.5, -0.5j], [0.5j, 0.5]]).max() < 0.06
    assert found["dropped_measurements"] == 2
    page = (tmp_path / "run/index.html").read_text()
    assert all(f"figures/{name}.svg" in page for name in ("matrix", "fidelity", "bloch-0"))
    assert np.array_equal(as_json(capsys, "estimate run/result.json --seed 3")[1], state)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("estimate missing.json", "missing.json"),
        ("estimate counts.json --method ml --target 1,0", "shape"),
        ("estimate counts.json --target ghz", "neither a file nor amplitudes"),
        ("estimate counts.json --calibration counts.json", "counts.json: calibration"),
        ("tomography state.qasm --qubits a", "--qubits"),
        ("tomography state.qasm --qubits 0,2", "at most 1"),
    ],
)
def test_bad_input_is_one_line(capsys, words, cause):
    assert main(words.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)


def test_figures_show_the_estimates_own_numbers():
    found = estimate_state(COUNTS, seed=1, effective_draws=100)
    axes = plot_fidelity(found, oracles.ASYMMETRIC, Figure().add_subplot())
    assert [line.get_xdata()[0] for line in axes.lines] == list(found.fidelity(oracles.ASYMMETRIC))
    plane = plot_bloch(found, 0, Figure()).axes[1]
    assert (plane.get_xlabel(), plane.get_ylabel()) == ("⟨X⟩", "⟨Y⟩")
    assert plane.lines[1].get_xydata()[0] == pytest.approx([0, 1], abs=0.06)
    positive, negative = plot_matrix(found, Figure()).axes[1].collections
    for squares, place in ((positive, [2, 3]), (negative, [3, 2])):
        largest = max(squares.get_paths(), key=lambda path: path.get_extents().width)
        assert largest.vertices[:4].mean(axis=0) == pytest.approx(place)
    with pytest.raises(InputError, match="no posterior"):
        plot_bloch(estimate_state(COUNTS, method="ml"), 0, Figure())


@pytest.mark.parametrize(
    ("option", "cause"), [("--observable XYZ", "2 in all"), ("--target 1,0", "shape")]
)
def test_a_wrong_quantity_is_refused_before_the_sampler_runs(qdecide, option, cause):
    qdecide(f"estimate counts.json --max-steps 1 {option}").assert_refused(cause)
