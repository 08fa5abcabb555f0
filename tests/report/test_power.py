"""The report's sampled claims fail when what they rule out is put in place of the real thing."""

from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit

from qdecide.circuits import ClusteringCircuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators import Measured, cluster_symbols
from qdecide.estimators.statistics.claims import Alternative, judge
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.clustering import experiment, variants
from qdecide.experiments.papers import (
    clustering,
    collective,
    device,
    many_copies,
    one_copy,
    outlook,
)
from qdecide.experiments.papers.evidence import BLIND, Point
from qdecide.experiments.risk import collective as collective_runs
from qdecide.experiments.risk import experiment as risk_runs
from qdecide.experiments.risk import uniform


def options():
    return {"seed": np.random.default_rng(1)}


def verdicts_against(alternative, sections):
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
    # These take time, and run no quantum circuit.
    unused = Point("", Measured(0, 1, 9, 9), 0, Alternative("", 0), "")
    monkeypatch.setattr(clustering, "_classical_point", lambda *_: unused)
    monkeypatch.setattr(clustering, "_WITHOUT_CIRCUITS", {})


@pytest.mark.parametrize(
    ("step", "leads"),
    [(clustering.qubits, 7), (clustering.qudits, 11), (outlook.kinds_and_mixed, 7)],
)
def test_a_classical_circuit_fails_every_claim_of_a_lead(classical_clustering, step, leads):
    assert verdicts_against("the classical optimum", step(options())) == [False] * leads


def test_a_classical_circuit_fails_on_the_device_too(classical_clustering, monkeypatch, tmp_path):
    monkeypatch.setattr(device, "_LEAST_BLOCK_QUBITS", 1000)
    plans = device.device_plans(find_device("fake_boston"), tmp_path, options())
    sections = device.device_noise(plans[:2])
    assert verdicts_against("the classical optimum", sections) == [False] * 2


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
    monkeypatch.setattr(collective, "_separate", lambda *_: None)
    monkeypatch.setattr(collective, "SIZES", {"sic": collective.SAMPLED})
    section, _ = collective.best_measurement(options())
    assert verdicts_against("", [section]) == [False] * 12


@pytest.mark.parametrize(
    ("step", "claims"), [(one_copy.figure_one, 24), (many_copies.higher_dimensions, 16)]
)
def test_a_circuit_that_ignores_the_state_fails_every_estimation_claim(monkeypatch, step, claims):
    def maximally_mixed(state):
        return mixed_state_circuit(np.eye(len(state)) / len(state))

    for module in (risk_runs, uniform):
        monkeypatch.setattr(module, "mixed_state_circuit", maximally_mixed)
    assert verdicts_against(BLIND, step(options())) == [False] * claims
