from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from scipy.stats import binomtest

from qdecide.circuits import clustering_circuit
from qdecide.estimators import InputError, guess_distribution, sample_guesses
from qdecide.experiments import (
    analyse,
    cluster_circuits,
    clustering_study,
    clustering_without_circuits,
    measure_clustering,
    measure_survival,
    plan,
    resume,
)
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.tasks import to_integers
from qdecide.experiments.clustering import experiment, variants
from qdecide.experiments.runs.resuming import open_folder


def qubit(tilt, turn=0.0):
    circuit = QuantumCircuit(1)
    circuit.u(tilt, turn, 0, 0)
    return circuit


@pytest.mark.parametrize(("systems", "dim"), [(2, 2), (3, 2), (4, 2), (5, 2), (3, 3), (2, 5)])
def test_quantum_and_classical_success_on_circuits(systems, dim, qdecide):
    found = qdecide(
        f"cluster --systems {systems} --dim {dim} --trials 3005 --shots 4 --seed 1 --json"
    ).json
    assert (found["trials"], found["draws"]) == (3005, 752)
    assert abs(found["empirical"] - found["analytic"]) < 4.5 * found["stderr"] < 0.08
    assert abs(found["classical_empirical"] - found["classical"]) < 4.5 * found["classical_stderr"]


@pytest.mark.parametrize("cost", ["hamming", "trace", "infidelity"])
def test_mean_costs_on_circuits(cost):
    assert abs(measure_clustering(4, cost=cost, trials=4000, shots=5, seed=1).distance) < 4.5


@pytest.mark.parametrize(
    "protocol", ["classical", "known_classical", "known_quantum", "unambiguous"]
)
@pytest.mark.parametrize(("systems", "dim"), [(4, 2), (2, 5)])
def test_baselines_on_circuits(protocol, systems, dim):
    result = measure_clustering(systems, dim, protocol=protocol, trials=6000, shots=10, seed=1)
    assert abs(result.distance) < 4.5


def stored(folder):
    """The first block of a run, and the outcomes of its first task."""
    store = open_folder(folder)
    return store.read_block(0), to_integers(store.read_shots(0)[0])


def test_unambiguous_identification_never_errs(tmp_path):
    measure_clustering(2, 3, protocol="unambiguous", trials=2000, shots=20, seed=1, out=tmp_path)
    block, outcomes = stored(tmp_path)
    readings = outcomes[..., None] >> [0, 3] & 7
    conclusive = readings < 4
    assert 0.3 < conclusive.mean() < 0.7
    assert ((readings > 0) == block.metadata["labels"][:, None, :])[conclusive].all()


def test_each_draw_of_nine_systems_succeeds_as_its_own_states_predict(tmp_path):
    """This is also why errors may be taken across shots: no frame or place changes the success."""
    result = measure_clustering(9, trials=20_000, shots=2000, seed=1, out=tmp_path)
    block, outcomes = stored(tmp_path)
    guesses, drawn = clustering_circuit(9).guesses(outcomes), block.metadata
    for pair, labels, own in zip(drawn["pairs"], drawn["labels"], guesses, strict=True):
        size = min(labels.sum(), 9 - labels.sum())
        exact = guess_distribution(9, size, abs(np.vdot(*pair)))[size, size]
        right = (own == labels ^ labels[0]).all(axis=1).sum()
        assert binomtest(right, 2000, min(exact, 1)).pvalue > 1e-6
    assert abs(result.distance) < 4.5
    assert result.measured.stderr < 0.0025
    assert abs(result.classical_measured.distance(result.classical)) < 4.5


@pytest.mark.parametrize("trials", [1, 3, 7, 8, 30])
def test_runs_too_short_for_the_strata_still_give_a_share(trials):
    found = measure_clustering(4, trials=trials, seed=trials).measured
    assert (found.trials, 0 <= found.mean <= 1, found.stderr > 0) == (trials, True, True)


def test_a_stratified_run_extends(tmp_path):
    first = measure_clustering(3, trials=1000, shots=10, seed=1, out=tmp_path)
    longer = resume(tmp_path, budget=4015)
    assert longer.measured.trials == 4015
    assert longer.measured.stderr < 0.7 * first.measured.stderr
    assert abs(longer.distance) < 4.5


@pytest.mark.parametrize(
    ("source", "exact"),
    [
        ("--systems 3 --dim 3 --kinds 3", 0.329218106996),
        ("--systems 3 --radius 0.9", 0.385),
        ("--systems 4 --radius 0.5", 0.165310329861),
    ],
)
def test_kinds_and_mixed_states_on_circuits(source, exact, qdecide):
    found = qdecide(f"cluster {source} --trials 12000 --shots 12 --seed 1 --json").json
    assert found["analytic"] == pytest.approx(exact)
    assert abs(found["distance"]) < 4.5
    assert found["stderr"] < 0.008
    assert found["classical"] < exact


def test_the_estimate_after_clustering_has_its_exact_fidelity(qdecide):
    found = qdecide("cluster --systems 3 --estimate --trials 12000 --shots 10 --seed 1 --json").json
    # Three copies give 4/5 and one gives 2/3, and they come with a right guess in the ratio 3 : 2.
    assert found["when_right_analytic"] == pytest.approx(0.6 * 4 / 5 + 0.4 * 2 / 3)
    assert abs(found["distance"]) < 4.5
    assert (
        abs(found["when_right"] - found["when_right_analytic"]) < 4.5 * found["when_right_stderr"]
    )


@pytest.mark.parametrize("systems", [3, 4])
def test_a_right_guess_leaves_a_perfect_copy(systems):
    result = measure_survival(systems, trials=1500, seed=1)
    assert result.when_right.mean == 1
    assert result.when_right.trials > 300
    assert abs(result.measured.distance(result.analytic)) < 4.5


def test_without_circuits_says_so_and_agrees(qdecide):
    found = qdecide(
        "cluster --systems 30 --dim 8 --without-circuits --trials 5000 --seed 1 --json"
    ).json
    assert found["circuit"] is None
    assert abs(found["distance"]) < 4.5
    assert "no circuit was run" in " ".join(
        qdecide("cluster --systems 9 --without-circuits --trials 9").out.split()
    )


def test_sampled_guesses_follow_their_distribution():
    truth = np.arange(200) % 5 == 0
    guesses = sample_guesses(truth, 0.1, 4000, seed=1)
    right = guess_distribution(200, 40, 0.1)[40, 40]
    share = (guesses == (truth ^ truth[0])).all(axis=1).mean()
    assert abs(share - right) < 4.5 * (right * (1 - right) / 4000) ** 0.5
    assert right > 0.2


@pytest.mark.parametrize(("truth", "cost"), [("010011", "hamming"), ("010010001", "error")])
def test_a_users_systems_against_their_exact_probabilities(truth, cost):
    """Few trials of nine systems take the matrix product state, its fusion and its routing."""
    states = {"0": qubit(0.4, 1.0), "1": qubit(2.9, -2.0)}
    result = cluster_circuits([states[label] for label in truth], cost=cost, trials=2500, seed=1)
    for guess in list(result.guesses)[:5]:
        assert abs(result.guesses[guess].distance(result.exact[guess])) < 4.5
    assert result.together[1, 4] > result.together[1, 0]
    np.testing.assert_array_equal(np.diag(result.together), 1)
    assert result.best == tuple(map(int, truth))
    if cost == "error":
        assert result.order == (0, 2, 3, 5, 6, 7, 1, 4, 8)


def test_systems_from_files_with_markup_in_their_names(qdecide, tmp_path):
    names = ["=cmd.qasm", "<b>x.qasm", "[red]y.qasm"]
    for name, tilt in zip(names, (0, np.pi, 0), strict=True):
        circuit = qubit(tilt)
        circuit.measure_all()
        Path(name).write_text(qasm2.dumps(circuit))
    shown = qdecide("cluster --seed 1 --trials 500 --out run", *names)
    assert "3 final measurements were dropped" in shown.out
    assert "[red]y.qasm" in shown.out
    assert "<b>x" not in Path("run/index.html").read_text()
    assert "'=cmd.qasm" in Path("run/data/together.csv").read_text()
    assert analyse("run").best == (0, 1, 0)


def test_systems_with_mid_circuit_measurements():
    one = QuantumCircuit(1, 1)
    one.h(0)
    one.measure(0, 0)
    with one.if_test((one.cregs[0], 0)):
        one.x(0)
    same = cluster_circuits([one, one, qubit(np.pi)], trials=200, seed=1)
    assert list(same.guesses) == [(0, 0, 0)]
    assert same.exact is None


def test_systems_too_wide_to_simulate_are_refused():
    with pytest.raises(InputError, match="13 qubits cannot be simulated"):
        cluster_circuits([QuantumCircuit(13)] * 2)


def test_systems_of_different_dimensions_are_refused():
    with pytest.raises(InputError, match="differ in dimension"):
        cluster_circuits([qubit(0), QuantumCircuit(2)])


@pytest.mark.parametrize(("systems", "least"), [(3, 0.4125), (4, 0.2847)])
def test_the_predicted_success_on_a_device_beats_classical(systems, least):
    study = plan(clustering_study(systems), 100, backend="fake_boston").experiment
    assert least <= study.predicted < study.noiseless


def test_a_run_transpiles_only_the_circuit_that_can_win(monkeypatch):
    calls = []
    for module in (experiment, variants):
        monkeypatch.setattr(
            module, "compile_for", lambda *a, **k: calls.append(a) or compile_for(*a, **k)
        )
    assert plan(clustering_study(3), 100, backend="fake_boston").experiment.variant == "short-7"
    assert len(calls) == 1


def test_a_noisy_run_agrees_with_its_prediction_and_not_with_the_optimum():
    result = measure_clustering(3, backend="fake_manila", trials=60_000, shots=20, seed=1)
    assert abs(result.measured.distance(result.predicted)) < 4.5
    assert result.distance < -4.5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "--systems"),
        ("--systems 1", "at least 2"),
        ("--systems 40", "cannot be simulated"),
        ("--systems 5 --dim 16", "cannot be simulated"),
        ("--systems 7 --dim 3", "--circuit blocks"),
        ("--systems 7 --kinds 3", "at most 6"),
        ("--systems 3 --kinds 1", "kinds"),
        ("--systems 3 --dim 3 --radius 0.5", "two kinds of qubit"),
        ("--systems 3 --radius 0.5 --cost trace", "two pure states"),
        ("--systems 3 --kinds 3 --circuit short-5", "two pure states"),
        ("--systems 3 --kinds 3 --without-circuits", "--kinds does not go with"),
        ("--systems 3 --dim 4 --estimate", "--dim does not go with"),
        ("--systems 3 --qubits 0", "--qubits does not go with"),
        ("--systems 4 --dim 8 --backend fake_manila", "no room"),
        ("--systems 12 --backend fake_boston", "simulated"),
        ("--systems 3 --trials 0", "trials"),
        ("--systems 3 --cost l2", "unknown cost"),
        ("--systems 3 --circuit short-1", "short-5"),
        ("--systems 3 --protocol classical --cost hamming", "quantum protocol"),
        ("--systems 3 --without-circuits --backend fake_boston", "--backend does not go with"),
        ("a.qasm b.qasm --systems 2", "--systems does not go with"),
        ("a.qasm b.qasm", "a.qasm"),
    ],
)
def test_bad_input_gets_one_line(qdecide, line, cause):
    qdecide(f"cluster {line}").assert_refused(cause)


@pytest.mark.parametrize(
    ("systems", "dim", "cost"),
    [
        (2, 2, "error"),
        (4, 2, "error"),
        (9, 3, "error"),
        (300, 200, "error"),
        (8, 2, "hamming"),
        (7, 3, "trace"),
        (12, 2, "infidelity"),
    ],
)
def test_trials_without_circuits_reach_the_exact_optimum(systems, dim, cost):
    result = clustering_without_circuits(systems, dim, cost=cost, trials=200_000, seed=systems)
    assert abs(result.distance) < 4.5
