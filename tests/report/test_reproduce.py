import csv
import json
import re
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from qdecide.circuits import clustering_circuit
from qdecide.experiments import reproduction
from qdecide.experiments.clustering import experiment, variants


def test_the_whole_report(qdecide):
    outcome = qdecide("reproduce --out report --seed 1 --json")
    assert outcome.json["failed"] == []
    assert "Reproducing the papers" in outcome.err
    page = Path("report/index.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="([^#"][^"]*)"', page)
    assert len(links) > 30
    assert all(Path("report", link).stat().st_size for link in links)
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r'id="([^"]*)"', page))
    assert page[: page.index("<nav>")].count("<img") == 3
    assert ("$" in page, "\\" in page, "<details open" in page) == (False, False, False)
    assert json.loads(Path("report/data/about.json").read_text())["seed"] == 1

    with Path("report/data/claims.csv").open(encoding="utf-8") as file:
        claims = list(csv.DictReader(file))
    assert len(claims) == outcome.json["claims"] > 200
    for claim in (each for each in claims if each["stderr"]):
        assert claim["alternative"], claim
        # No figure could agree both with theory and with the alternative.
        band = 2 * float(claim["limit"]) * float(claim["stderr"])
        apart = abs(float(claim["theory"]) - float(claim["its value"]))
        assert claim["relation"] != "equals" or apart > band, claim


def test_the_circuits_for_two_and_three_qubits_are_those_that_the_report_names():
    assert [clustering_circuit(n).circuit.num_nonlocal_gates() for n in (2, 3)] == [1, 7]


def test_a_wrong_circuit_fails_the_command(qdecide, monkeypatch):
    def without_its_last_gate(*arguments):
        right = variants.variant_circuit(*arguments)
        circuit = right.circuit.copy()
        del circuit.data[max(i for i, each in enumerate(circuit.data) if len(each.qubits) > 1)]
        return replace(right, circuit=circuit)

    monkeypatch.setattr(experiment, "variant_circuit", without_its_last_gate)
    monkeypatch.setattr(reproduction, "STEPS", {"Other costs": reproduction.STEPS["Other costs"]})
    outcome = qdecide("reproduce --out report --seed 1 --backend aer")
    assert outcome.status == 1
    assert "FAILS: misplaced systems" in outcome.out
    assert 'class="fails"' in Path("report/index.html").read_text(encoding="utf-8")


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from qdecide.experiments.cli.main import main; main(['--help']);"
        "sys.exit(sorted({'qiskit', 'matplotlib', 'numpy'} & sys.modules.keys()) or 0)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "reproduce" in shown.stdout


def test_version(qdecide):
    assert qdecide("--version").out == f"qdecide {version('qdecide')}\n"
