import csv
import json
import re
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from qdecide.estimators import BayesEstimator, Measured, Prior, bloch_state
from qdecide.estimators.statistics.claims import Claim, judge
from qdecide.experiments.clustering import experiment as study
from qdecide.experiments.clustering import variants
from qdecide.experiments.papers import report
from qdecide.experiments.risk import api as asking


def only(monkeypatch, *steps):
    monkeypatch.setattr(report, "STEPS", {name: report.STEPS[name] for name in steps})


def test_the_whole_report(qdecide):
    outcome = qdecide("reproduce --out report --seed 1 --json")
    assert outcome.json["failed"] == []
    assert "Clustering qubits" in outcome.err
    page = Path("report/index.html").read_text()
    links = re.findall(r'(?:src|href)="([^#"][^"]*)"', page)
    assert len(links) > 30
    assert all(Path("report", link).stat().st_size for link in links)
    with Path("report/data/claims.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == outcome.json["claims"] > 100
    assert json.loads(Path("report/data/about.json").read_text())["seed"] == 1


def test_a_wrong_circuit_fails_a_claim(qdecide, monkeypatch):
    def without_its_last_gate(*arguments):
        right = variants.variant_circuit(*arguments)
        circuit = right.circuit.copy()
        del circuit.data[max(i for i, step in enumerate(circuit.data) if len(step.qubits) > 1)]
        return replace(right, circuit=circuit)

    monkeypatch.setattr(study, "variant_circuit", without_its_last_gate)
    only(monkeypatch, "Other costs")
    outcome = qdecide("reproduce --out report --seed 1 --backend aer")
    assert outcome.status == 1
    assert "FAILS: Least mean" in outcome.out
    assert 'class="fails"' in Path("report/index.html").read_text()


def test_a_wrong_estimator_fails_a_claim(tmp_path, monkeypatch):
    timid = Prior(bloch_state(0.8 * np.vstack([np.eye(3), -np.eye(3)])))
    monkeypatch.setattr(asking, "minimax_estimator", lambda design: BayesEstimator(timid, design))
    only(monkeypatch, "Estimation from one copy")
    failures = report.reproduce(tmp_path, seed=1, backend="aer").failures
    assert any("Eq. (17): sic" in verdict.claim.text for verdict in failures)


def test_verdicts_allow_for_the_number_of_comparisons():
    off = Claim("", 0, Measured(3.6, 1, 1000, 1000))
    fine = Claim("", 0, Measured(0.1, 1, 1000, 1000))
    assert not judge([off])[0].holds
    assert judge([off, *[fine] * 99])[0].holds


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        (Claim("", 1, float("nan")), False),
        (Claim("", 1, Measured(float("nan"), 1, 9, 9)), False),
        (Claim("", 1, Measured(5, float("inf"), 1, 1)), False),
        (Claim("", 1, Measured(1.1, 0, 9, 9)), False),
        (Claim("", 1, Measured(1.1, 0.1, 99, 99), ">"), False),
        (Claim("", 1, Measured(2, 0.1, 99, 99), ">"), True),
        (Claim("", 1, 0.5, "<"), True),
    ],
)
def test_verdicts_at_the_edges(claim, holds):
    assert judge([claim])[0].holds is holds


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from qdecide.experiments.cli.main import main; main(['--help']);"
        "sys.exit(sorted({'qiskit', 'matplotlib', 'numpy'} & sys.modules.keys()) or 0)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "reproduce" in shown.stdout


def test_version(qdecide):
    assert qdecide("--version").out == f"qdecide {version('qdecide')}\n"
