"""The report's sampled claims fail when what they rule out is put in place of the real thing."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit
from scipy.spatial.transform import Rotation

from qdecide.circuits import ClusteringCircuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators import bloch_state, cluster_symbols, clustering_success, minimax_estimator
from qdecide.estimators.clustering.success import PROTOCOLS
from qdecide.estimators.papers import orthogonal_axes_risk
from qdecide.estimators.statistics.claims import judge
from qdecide.estimators.statistics.measured import Tally, pooled, share
from qdecide.experiments import clustering_without_circuits, measure_clustering, measure_risk
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.clustering import experiment, variants
from qdecide.experiments.papers import (
    clustering,
    corrections,
    devices,
    estimation,
    new_clustering,
    new_estimation,
)
from qdecide.experiments.papers.evidence import BLIND, DIRECTION
from qdecide.experiments.risk import collective as collective_runs
from qdecide.experiments.risk import experiment as risk_runs
from qdecide.experiments.risk import frames


def options():
    return {"seed": np.random.default_rng(1)}


def verdicts_against(alternative, *sections):
    """Whether each claim holds that names this alternative."""
    verdicts = judge([claim for section in sections for claim in section.claims])
    return [
        v.holds for v in verdicts if v.claim.alternative and alternative in v.claim.alternative.name
    ]


def each_qubit_alone(qubits):
    circuit = QuantumCircuit(qubits, qubits)
    circuit.measure(range(qubits), range(qubits))
    return circuit


@pytest.fixture
def classical_clustering(monkeypatch):
    """Measure each system alone, and group the symbols as well as can be."""

    def classical(variant, systems, dim, cost="error", kinds=2):
        width = (dim - 1).bit_length()

        def labels(symbols):
            if kinds == 2:
                return cluster_symbols(symbols)
            return [min(list(dict.fromkeys(symbols)).index(each), kinds - 1) for each in symbols]

        def rule(bits):
            symbols = bits.reshape(-1, systems, width) @ 2 ** np.arange(width)
            _, first, which = np.unique(symbols @ 2 ** (width * np.arange(systems)), True, True)
            table = np.array([labels(row) for row in symbols[first].tolist()])
            return table[which].reshape(*bits.shape[:-1], systems)

        circuit = each_qubit_alone(systems * width)
        return ClusteringCircuit(circuit, systems, dim, rule, stages=circuit)

    for module in (experiment, variants):
        monkeypatch.setattr(module, "variant_circuit", classical)
    monkeypatch.setattr(clustering, "_WITHOUT_CIRCUITS", {})


def test_a_classical_circuit_fails_every_claim_of_a_lead(classical_clustering, monkeypatch):
    monkeypatch.setattr(clustering, "measure_clustering", blind_run)
    qubits, qudits = clustering.qubits(options()), clustering.qudits(options())
    new = new_clustering.more_kinds(options()), new_clustering.mixed_states(options())
    assert verdicts_against("the classical optimum", qubits, qudits, *new) == [False] * 25
    assert verdicts_against("a blind guess", qubits, qudits) == [False] * 9
    assert verdicts_against("the same as for qubits", qudits)[0] is False
    assert verdicts_against("Eq. (5)", corrections.misprints(options())) == [False]


def blind_run(systems, dim, *, trials, protocol, seed, **_):
    """The result of a run whose guesses are drawn without a look at the systems."""
    truths, guesses = seed.integers(2, size=(2, trials, systems))
    misplaced = np.minimum((truths != guesses).sum(axis=1), (truths == guesses).sum(axis=1))
    exact = clustering_success(systems, dim, protocol)
    return SimpleNamespace(measured=pooled([Tally.of(misplaced == 0)]), analytic=exact)


def test_each_protocol_fails_the_claims_on_the_other(monkeypatch):
    def exchanged(*_, systems, dim, protocol="quantum", **__):
        other = "classical" if protocol == "quantum" else "quantum"
        success = clustering_success(systems, dim, other)
        run = clustering_without_circuits(systems, dim, trials=10)
        found = share(rng.binomial(24_000, success), 24_000)
        return replace(run, measured=found, analytic=clustering_success(systems, dim, protocol))

    rng = np.random.default_rng(1)
    monkeypatch.setattr(clustering, "optimal_run", exchanged)
    monkeypatch.setattr(
        clustering, "measure_clustering", lambda n, d, **more: exchanged(systems=n, dim=d, **more)
    )
    assert verdicts_against("", clustering.qudits(options())) == [False] * 24


def test_the_nearest_protocol_fails_the_claim_on_each_baseline(monkeypatch):
    def nearest(systems, dim, protocol, trials, **arguments):
        exact = {name: clustering_success(systems, dim, name) for name in PROTOCOLS}
        own = exact.pop(protocol)
        other = min(exact, key=lambda name: abs(exact[name] - own))
        run = measure_clustering(systems, dim, protocol=other, trials=trials, **arguments)
        return replace(run, analytic=own)

    monkeypatch.setattr(clustering, "measure_clustering", nearest)
    assert verdicts_against("protocol", clustering.protocols(options())) == [False] * 4


def test_a_source_that_ignores_the_clustering_fails_every_claim_on_costs(monkeypatch):
    def all_in_zero(variant, systems, *arguments):
        right = variant_circuit(variant, systems, *arguments)
        source = right.circuit.copy_empty_like()
        source.add_bits(spare := [Qubit() for _ in range(systems)])
        source.swap(range(systems), spare)
        return replace(right, circuit=source.compose(right.circuit))

    variant_circuit = variants.variant_circuit
    monkeypatch.setattr(experiment, "variant_circuit", all_in_zero)
    assert verdicts_against("blind", clustering.other_costs(options())) == [False] * 3


@pytest.fixture(scope="module")
def on_boston(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return devices.device_plans(find_device("fake_boston"), folder, options())


def in_place_of(ready, run):
    """A plan on the device, which gives the measured figure of another run."""
    found = SimpleNamespace(**vars(run) | vars(ready.experiment))
    found.circuit = getattr(ready.experiment, "variant", None)
    found.classical = getattr(ready.study, "classical", None)
    return SimpleNamespace(
        device=ready.device, study=ready.study, cost=ready.cost, run=lambda: found
    )


def test_the_classical_protocol_fails_every_lead_on_the_device_that_of_blocks_too(on_boston):
    def classical(study):
        size = study.systems, study.dim
        return measure_clustering(*size, protocol="classical", trials=12_000, shots=4, **options())

    plans = [in_place_of(ready, classical(ready.study)) for ready in (*on_boston[:2], on_boston[4])]
    section = devices.device_noise(plans)
    assert "blocks" in plans[2].run().circuit
    assert verdicts_against("the classical optimum", section) == [False] * 3


def test_a_run_without_noise_fails_the_predictions_for_the_device(on_boston):
    runs = [measure_clustering(n, trials=300_000, shots=10_000, **options()) for n in (3, 4)]
    runs += [
        measure_risk("short-collective", copies=n, bloch=DIRECTION, trials=trials, **options())
        for n, trials in ((2, 1_800_000), (3, 300_000))
    ]
    section = devices.device_noise(list(map(in_place_of, on_boston, runs)))
    assert verdicts_against("no noise", section) == [False] * 4


def test_orthogonal_axes_fail_the_lead_of_the_short_circuits(on_boston):
    def single_copies(ready, trials=100_000):
        rng, copies = np.random.default_rng(1), ready.study.copies
        cosines = Rotation.random(trials, random_state=rng).apply(DIRECTION)[:, :copies]
        overlaps = np.where(2 * rng.random(cosines.shape) < 1 + cosines, cosines, -cosines).sum(1)
        length = copies**0.5 / 3
        losses = -np.log((1 - length**2) / 4) / 2 - overlaps / copies**0.5 * np.arctanh(length)
        found = pooled([Tally.of(losses)])
        assert abs(found.distance(orthogonal_axes_risk(copies))) < 4
        return in_place_of(ready, SimpleNamespace(measured=found, analytic=ready.study.analytic))

    section = devices.device_noise([single_copies(ready) for ready in on_boston[2:4]])
    assert verdicts_against("orthogonal axes", section) == [False] * 2


def test_separate_measurements_fail_every_claim_on_the_collective_one(monkeypatch):
    def by_majority(copies):
        return SimpleNamespace(
            circuit=each_qubit_alone(copies),
            spins=lambda outcomes: np.full(outcomes.shape, copies / 2),
            directions=lambda outcomes: np.outer(
                np.where(2 * np.bitwise_count(outcomes) > copies, -1, 1), (0, 0, 1)
            ),
        )

    monkeypatch.setattr(collective_runs, "collective_circuit", by_majority)
    sic = {n: minimax_estimator("sic", n) for n in (2, 3, 4, 6, 8, 10)}
    assert verdicts_against("", new_estimation.collective({"sic": sic}, options())) == [False] * 12


def test_the_sic_fails_every_claim_on_the_adaptive_measurement(monkeypatch):
    def under_the_sic(estimator, bloch, **arguments):
        run = measure_risk(estimator=solved["sic"][estimator.copies], bloch=bloch, **arguments)
        return replace(run, analytic=float(estimator.risk(bloch_state(bloch))))

    monkeypatch.setattr(new_estimation, "measure_risk", under_the_sic)
    unsolved = SimpleNamespace(lower=1, upper=1)
    solved = defaultdict(lambda: defaultdict(lambda: unsolved))
    for name in ("sic", "adaptive"):
        solved[name] |= {n: minimax_estimator(name, n, gap=0.01) for n in (6, 10, 18)}
    assert verdicts_against("the SIC", new_estimation.separate(solved, options())) == [False] * 3


@pytest.mark.parametrize(
    ("step", "claims"),
    [
        (estimation.figure_one, 24),
        (partial(estimation.many_copies, figures=lambda *_: []), 12),
        (new_estimation.higher_dimensions, 16),
    ],
)
def test_a_circuit_that_ignores_the_state_fails_every_estimation_claim(monkeypatch, step, claims):
    def maximally_mixed(state):
        return mixed_state_circuit(np.eye(len(state)) / len(state))

    for module in (risk_runs, frames):
        monkeypatch.setattr(module, "mixed_state_circuit", maximally_mixed)
    assert verdicts_against(BLIND, step(options())) == [False] * claims


def test_the_sic_fails_the_claims_on_the_projective_measurement(monkeypatch):
    monkeypatch.setattr(estimation, "_OPTIMAL", {})
    monkeypatch.setattr(estimation, "measure_risk", lambda estimator, **more: measure_risk(**more))
    assert verdicts_against("a minimax measurement", estimation.figure_one(options())) == [False]


@pytest.mark.parametrize(
    ("spoil", "alternative", "claims"),
    [(lambda x: x[::2].repeat(2), "counted twice", 5), (lambda x: x + 0.05, "a bias", 1)],
)
def test_spoilt_shots_fail_the_claims_on_shot_noise(monkeypatch, spoil, alternative, claims):
    losses = risk_runs.RiskExperiment.losses
    monkeypatch.setattr(
        risk_runs.RiskExperiment, "losses", lambda *given: [spoil(losses(*given)[0])]
    )
    assert verdicts_against(alternative, devices.shot_noise(options())) == [False] * claims
