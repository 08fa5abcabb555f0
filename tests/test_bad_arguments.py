"""Every public name, with each of its arguments in turn replaced by values that make no sense."""

import inspect
import itertools
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

import qdecide.estimators.bayes as bayes
import qdecide.estimators.minimax as minimax
import qdecide.estimators.reconstruction as reconstruction
import qdecide.experiments.minimax as minimax_files
import qdecide.experiments.reconstruction as state_files
from qdecide import circuits, estimators, experiments
from qdecide.estimators import InputError

PACKAGES = (
    *(estimators, bayes, minimax, reconstruction, circuits),
    *(experiments, minimax_files, state_files),
)
PUBLIC = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
ODD = (
    *(None, True, -1, 0, 10**30, 2.5, float("nan"), float("inf"), 1j),
    *("", "nonsense", b"x", object(), len, [], [None], [[1, 2], [3]], {}, {"X": 1}),
    *(np.ones(3), np.full((2, 2), np.nan), np.zeros((2, 2, 2)), np.zeros((0, 3))),
)
RUN_OPTIONS = ("backend", "seed", "out", "executor", "progress")

SIC, MIXED, ROOT = estimators.sic_povm(), np.eye(2) / 2, Path(__file__).parent
DESIGN, PRIOR = estimators.measurement_design("sic", 1), estimators.sphere_prior()
BAYES, PAIRS = estimators.BayesEstimator(PRIOR, DESIGN), estimators.haar_prior(4, 3, seed=0)
COUNTS = {setting: {"0": 3, "1": 2} for setting in "XYZ"}
FINITE = {"prior": PRIOR, "effective_draws": 20}
ESTIMATE = estimators.estimate_state(COUNTS, **FINITE)
FEW, QUBIT = [MIXED, np.diag([1, 0])], QuantumCircuit(1)


def sampler_result():
    return StatevectorSampler().run([QUBIT.measure_all(inplace=False)], shots=2).result()


def sic_circuit():
    return circuits.povm_circuit(SIC)


def new_axes(**options):
    return Figure().add_subplot(**options)


def call(*arguments, **keywords):
    return arguments, keywords


# A quick, valid call of each name. It is a function, since some arguments are used up.
CALLS = {
    "BayesEstimator": lambda: call(PRIOR, DESIGN),
    "BayesPredictor": lambda: call(PAIRS, SIC),
    "Calibration": lambda: call(readout_errors=[0.1], counts=None),
    "Design": lambda: call((SIC,), 1),
    "HedgedLikelihood": lambda: call(DESIGN),
    "Povm": lambda: call(SIC.effects),
    "Prior": lambda: call(FEW),
    "all_states": call,
    "analyse": lambda: call(ROOT / "runs/format-1/risk"),
    "best_hedged_likelihood": lambda: call(DESIGN),
    "bloch_cap": lambda: call(0.5),
    "bloch_disc": call,
    "bloch_povm": lambda: call([(0, 0, 1), (0, 0, -1)]),
    "bloch_state": lambda: call([0, 0, 1]),
    "bloch_vector": lambda: call(MIXED),
    "bounded_purity": lambda: call(0.7),
    "bures_prior": lambda: call(degree=2),
    "classical_family": lambda: call(lambda p: [p, 1 - p], [(0, 1)]),
    "cluster_circuits": lambda: call([QUBIT, QUBIT], trials=2),
    "cluster_symbols": lambda: call("abab"),
    "clustering_circuit": lambda: call(2),
    "clustering_study": lambda: call(2),
    "clustering_success": lambda: call(2),
    "clustering_without_circuits": lambda: call(2, trials=2),
    "conditional_information": lambda: call(PRIOR, DESIGN),
    "counts_from_experiment": lambda: call(
        [{"counts": {"0": 1}, "metadata": {"m_idx": [0], "clbits": [0]}}]
    ),
    "counts_from_sampler": lambda: call(sampler_result(), ["Z"]),
    "dominating_estimator": lambda: call(BAYES, family=FEW, tolerance=0.1),
    "dominating_predictor": lambda: call([MIXED] * 4, PAIRS.states, SIC),
    "estimate_file": lambda: call("counts.csv", **FINITE),
    "estimate_state": lambda: call(COUNTS, **FINITE),
    "exact_risk": lambda: call(BAYES, MIXED),
    "failure_chance": lambda: call("linear inversion", DESIGN, MIXED),
    "finite_family": lambda: call(FEW),
    "frame_angles": lambda: call([[(0, 0, 1)]]),
    "frame_circuit": call,
    "guess_distribution": lambda: call(4, 1, 0.5),
    "haar_prior": lambda: call(2, 2),
    "helstrom_success": lambda: call(2, 0.5),
    "hilbert_schmidt_prior": lambda: call(degree=2),
    "holevo_information": lambda: call(PAIRS, SIC),
    "input_study": lambda: call([QUBIT, QUBIT]),
    "is_optimal_povm": lambda: call(SIC),
    "is_optimal_prior": lambda: call(PRIOR),
    "load_estimator": lambda: call(ROOT / "runs/format-1/estimator.json"),
    "measure_clustering": lambda: call(2, trials=2),
    "measure_risk": lambda: call(trials=2),
    "measure_survival": lambda: call(2, trials=60, shots=1),
    "measured_information": lambda: call(PAIRS, SIC, SIC),
    "measurement_design": lambda: call("sic", 1),
    "minimax_estimator": lambda: call("sic", 2, family=FEW),
    "minimax_predictor": lambda: call(PAIRS.states, SIC),
    "no_observation_risk": lambda: call(0.5),
    "one_copy_risk": lambda: call(MIXED),
    "optimal_guessing": lambda: call(3),
    "parametric_family": lambda: call(lambda p: np.diag([p, 1 - p]), [(0, 1)]),
    "pauli_povm": call,
    "plan": lambda: call(experiments.risk_study(), 2),
    "plot_bloch": lambda: call(ESTIMATE, 0, Figure()),
    "plot_fidelity": lambda: call(ESTIMATE, MIXED, new_axes()),
    "plot_matrix": lambda: call(ESTIMATE, Figure()),
    "plot_prior": lambda: call(new_axes(projection="3d"), PRIOR),
    "plot_risk_rays": lambda: call(new_axes(), estimators.one_copy_risk, PRIOR, 0.7),
    "plot_risk_slice": lambda: call(new_axes(), estimators.one_copy_risk),
    "polyhedron_povm": lambda: call("cube"),
    "polyhedron_prior": lambda: call("cube"),
    "povm_circuit": lambda: call(SIC),
    "predictive_risk": lambda: call([MIXED] * 4, SIC, PAIRS.states),
    "pure_states": call,
    "qubit_risk": lambda: call(0.5),
    "rank_measurements": lambda: call(["sic"], 1),
    "rank_one_risk": lambda: call(SIC, [0, 0, 1]),
    "read_calibration": lambda: call("calibration.json"),
    "read_circuit": lambda: call("circuit.qasm"),
    "read_counts": lambda: call("counts.csv"),
    "relative_entropy": lambda: call(MIXED, MIXED),
    "reproduce": lambda: call("report", backend="aer", approve=stop),
    "resume": lambda: call(finished_run()),
    "risk_function": lambda: call(BAYES),
    "risk_study": call,
    "run_status": lambda: call(ROOT / "runs/format-1/risk"),
    "sample_guesses": lambda: call([0, 1, 1], 0.5, 2),
    "save_estimator": lambda: call(BAYES, "estimator.json"),
    "schur_label": lambda: call("000", 3),
    "schur_transform": lambda: call(2),
    "search_measurement": lambda: call(2, family=FEW, progress=stop),
    "sic_povm": call,
    "size_circuit": lambda: call(2),
    "sorting_order": lambda: call([0, 1]),
    "sphere_prior": call,
    "success_asymptote": lambda: call(2),
    "tomography": lambda: call(QUBIT, shots=2, method="linear"),
    "tomography_study": lambda: call(QUBIT),
    "worst_case": lambda: call(BAYES, family=FEW),
}
METHODS = {
    "estimate": (lambda: BAYES, lambda: call([1, 0, 0, 0])),
    "predict": (lambda: bayes.BayesPredictor(PAIRS, SIC), lambda: call(0)),
    "probabilities": (lambda: SIC, lambda: call(MIXED)),
    "decode": (sic_circuit, lambda: call("01")),
    "fidelity": (lambda: ESTIMATE, lambda: call(MIXED)),
    "expectation": (lambda: ESTIMATE, lambda: call("X")),
    "element": (lambda: ESTIMATE, lambda: call(0, 1)),
    "interval": (lambda: ESTIMATE, lambda: call(np.trace)),
    "intervals": (lambda: ESTIMATE, lambda: call(np.real)),
}
# These arguments' defaults start long work, or open a window.
SLOW = {("reproduce", "approve"), ("reproduce", "backend"), ("search_measurement", "progress")}


class Stopped(Exception):
    pass


def stop(*_):
    raise Stopped


def finished_run():
    if not Path("finished").exists():
        experiments.measure_risk(trials=2, out="finished")
    return "finished"


def faults(name, function, valid):
    """The calls that end in anything but a result or a one-line refusal."""
    signature = inspect.signature(function)
    named = [p.name for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    extra = RUN_OPTIONS if "Unpack" in str(signature) else valid()[1]
    for argument, odd in itertools.product(dict.fromkeys([*named, *extra]), ODD):
        if (name, argument) in SLOW and (odd is None or odd is len):
            continue
        positional, keywords = valid()
        try:
            function(**dict(zip(named, positional, strict=False)) | keywords | {argument: odd})
        except (Stopped, FileNotFoundError):
            pass
        except InputError as error:
            if "\n" in str(error) or len(str(error)) > 300:
                yield f"{argument}={odd!r}: {error}"
        except Exception as error:
            # A function of the caller's own may fail as it likes.
            if odd is not len:
                yield f"{argument}={odd!r}: {error!r}"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("counts.csv").write_text("".join(f"{setting},0,3\n" for setting in "XYZ"))
    Path("calibration.json").write_text('{"readout_errors": [0.1]}')
    Path("circuit.qasm").write_text("OPENQASM 2.0; qreg q[1];")
    warnings.simplefilter("ignore", UserWarning)


def test_every_public_function_has_a_call():
    functions = {name for name, value in PUBLIC.items() if inspect.isfunction(value)}
    assert functions - CALLS.keys() == set()


@pytest.mark.parametrize("name", [*CALLS, *METHODS])
def test_odd_arguments_are_refused_in_one_line(name):
    if name in CALLS:
        function, valid = PUBLIC[name], CALLS[name]
    else:
        function, valid = getattr(METHODS[name][0](), name), METHODS[name][1]
    positional, keywords = valid()
    with suppress(Stopped):
        function(*positional, **keywords)
    assert list(faults(name, function, valid)) == []
