import csv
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
    assert found["fidelity"]["low"] == pytest.approx(same.fidelity(oracles.ASYMMETRIC).low)
    assert found["observables"]["IY"]["low"] > 0.99


def test_warnings_reach_the_reader_in_either_form(capsys, tmp_path):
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
        ("estimate counts.json --calibration counts.json", "counts.json: a calibration"),
        ("tomography state.qasm --marginals pairs --precision 0.1", "only --shots"),
        ("tomography state.qasm --settings XX=1,XX=2", "each label once"),
        ("tomography state.qasm --sweep t=1:2", "START:STOP:POINTS"),
        ("tomography state.qasm --sweep t=1,2 --sweep t=3,4", "twice"),
        ("tomography state.qasm --postselect 7=1", "7"),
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


def test_a_run_shows_its_qubits_errors_and_circuit_and_keeps_full_precision(qdecide, tmp_path):
    line = "tomography state.qasm --backend fake_manila --physical-qubits 3,1 --total-shots 6000"
    shown = qdecide(f"{line} --method ml --observable IY --target 0,0,1,i --seed 1 --out run")
    for part in ("physical qubits 3, 1", "6,000 shots", "0 read as 1", "uncalibrated", "┤ S ├"):
        assert part in shown.out
    assert "figures/circuit.svg" in (tmp_path / "run/index.html").read_text()
    found = json.loads((tmp_path / "run/result.json").read_text())
    assert found["uncalibrated_fidelity"]["high"] < found["fidelity"]["low"]
    assert (found["physical_qubits"], found["total_shots"]) == ([3, 1], 6000)
    heading, first, *_ = csv.reader((tmp_path / "run/data/summary.csv").read_text().splitlines())
    assert heading[1:3] == ["estimate", "estimate_low [95% confidence interval]"]
    assert list(map(float, first[1:])) == [
        found["fidelity"][end] for end in ("mean", "low", "high")
    ]
    again = qdecide("estimate run/result.json --method ml --observable IY --json").json
    assert again["observables"]["IY"] == pytest.approx(found["observables"]["IY"])


def test_a_sweep_comes_from_several_files_or_from_a_parameter(qdecide, tmp_path):
    source = 'OPENQASM 3; include "stdgates.inc"; input float a; qubit q; ry(a) q;'
    (tmp_path / "turn.qasm").write_text(source)
    found = qdecide(
        "tomography turn.qasm --sweep a=0:2:3 --observable Z --shots 4000 --seed 1 --json --out run"
    ).json
    assert found["parameter_values"] == {"a": [0, 1, 2]}
    means = [each["observables"]["Z"]["mean"] for each in found["results"]]
    assert means == pytest.approx(np.cos([0, 1, 2]), abs=0.06)
    assert (tmp_path / "run/figures/sweep-2.svg").exists()
    both = qdecide("tomography state.qasm state.qasm --settings ZY=30,XX=5 --method ml --json").json
    assert (len(both["results"]), both["total_shots"]) == (2, 70)


def test_one_value_holds_along_a_sweep_and_a_target_file_keeps_the_same_qubits(qdecide, tmp_path):
    source = 'OPENQASM 3; include "stdgates.inc"; input float a; input float b; qubit[2] q;'
    (tmp_path / "two.qasm").write_text(f"{source} ry(a) q[0]; ry(b) q[1];")
    line = "tomography two.qasm --sweep a=0,1 --sweep b=2 --qubits 1 --target state.qasm"
    found = qdecide(f"{line} --shots 4000 --method ml --seed 1 --json").json
    fidelities = [each["fidelity"]["mean"] for each in found["results"]]
    assert fidelities == pytest.approx([np.sin(1) ** 2] * 2, abs=0.03)


@pytest.mark.parametrize(
    "groups", [["1,0 0"], ["1,0;0"], ["1-0,0"], ["(1, 0), (0,)"], ["1,0", "0"]]
)
def test_groups_of_qubits_may_be_written_in_any_usual_way(qdecide, groups):
    words = [word for each in groups for word in ("--marginals", each)]
    found = qdecide("tomography state.qasm --method linear --seed 1 --json", *words).json
    assert [each["group"] for each in found["marginals"]] == [[1, 0], [0]]
    assert found["marginals"][0]["state"]["imag"][3][1] == pytest.approx(0.5, abs=0.04)
