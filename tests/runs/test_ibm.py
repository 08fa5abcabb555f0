"""What the real IBM client sends, decoded by a stand-in. This tests the client's side only."""

import io
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Clbit, Parameter
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider import FakeFractionalBackend
from support.echo import Echo, Echoing, Uncompiled, Waiting, as_given, echo
from support.service import DEVICE

from qdecide.estimators import InputError, QdecideError
from qdecide.experiments import (
    Round,
    clustering_study,
    measure_risk,
    measure_survival,
    plan,
    resume,
    to_integers,
    tomography,
)

ON_DEVICE = f"--backend {DEVICE} --seed 1 --json"
RISK = f"risk --bloch 0.3,-0.5,0.6 {ON_DEVICE}"
QASM = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; '


@pytest.mark.parametrize(
    "line",
    [
        "cluster --systems 3 --trials 203 --shots 20",
        "cluster --systems 2 --trials 30 --shots 1",
        "cluster --systems 2 --trials 1310 --shots 131",
        "cluster --systems 2 --trials 2600 --shots 260",
        "cluster --systems 2 --trials 30 --protocol classical",
        "cluster a.qasm b.qasm a.qasm --trials 77",
        "risk --trials 77",
        "risk --trials 77 --measurement pauli --copies 3",
        "risk --trials 77 --measurement uniform",
        "risk --trials 17 --measurement adaptive --copies 7",
        "risk --trials 77 --measurement collective --copies 2",
        "tomography a.qasm --shots 77 --method ml",
        "tomography a.qasm --shots 77 --method ml --measurement sic",
        "tomography a.qasm --total-shots 3000 --method ml",
        "tomography a.qasm b.qasm --shots 70 --method ml",
        "tomography a.qasm --marginals 0 --shots 70 --method ml",
        "process a.qasm --shots 70",
    ],
)
def test_the_shots_that_are_sent_are_the_shots_that_were_shown(line, service, qdecide):
    Path("a.qasm").write_text(QASM + "h q[0];")
    Path("b.qasm").write_text(QASM + "x q[0];")
    shown = qdecide(f"{line} {ON_DEVICE} --dry-run").json
    assert qdecide(f"{line} {ON_DEVICE} --yes").json
    assert (len(service.jobs), service.shots) == (shown["jobs"], shown["shots"])
    assert not service.refusals


def test_a_precision_is_approved_once_and_stays_under_its_cap(service, qdecide):
    Path("a.qasm").write_text(QASM + "h q[0];")
    line = f"tomography a.qasm --precision 0.03 --method ml {ON_DEVICE}"
    shown, found = (qdecide(f"{line} {flag}").json for flag in ("--dry-run", "--yes"))
    assert service.shots == found["total_shots"] <= shown["shots"]
    assert found["fidelity"]["high"] - found["fidelity"]["low"] <= 0.06


@pytest.mark.parametrize(
    ("shapes", "jobs"),
    [([(3, 20), (0, 60), (2, 50), (0, 10)], 1), ([(2, 2003), (0, 7), (1, 100_003)], 2)],
)
def test_every_shot_returns_to_its_row(shapes, jobs, service):
    ready = echo(shapes, DEVICE, blocks=2)
    assert ready.run() == service.shots == ready.cost.shots
    assert len(service.jobs) == ready.cost.jobs == jobs
    assert not list(Path("run/jobs").iterdir())


def test_a_survival_run_sends_its_trials(service):
    assert measure_survival(2, trials=77, backend=DEVICE, seed=1).measured.mean == 1
    assert service.shots == 77


def test_a_circuit_that_goes_on_after_a_measurement_is_never_twirled(service, monkeypatch):
    monkeypatch.setattr(Uncompiled, "twirl", True)
    circuit = QuantumCircuit(1, 2)
    circuit.measure(0, 0)
    circuit.x(0)
    circuit.measure(0, 1)
    assert as_given(circuit, DEVICE).run() == {0b10: 10}
    assert service.jobs["job0"].circuits == [circuit]


def test_each_round_is_sent_when_the_last_has_come_back(service):
    study = Echo(shapes=[(2, 10)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Echoing, "next_round", lambda self, history: Round(sizes=[1]))
        assert plan(study, 7, backend=DEVICE).run() == service.shots == 140
    jobs = list(service.jobs.values())
    assert all(first.ends < second.created for first, second in itertools.pairwise(jobs))
    assert (len(jobs), service.refusals) == (7, [])


def test_wide_outcomes_and_bits_outside_registers_come_back(service):
    bits = [Clbit() for _ in range(70)]
    circuit = QuantumCircuit(QuantumRegister(5, "q"), bits)
    circuit.add_register(ClassicalRegister(name="odd", bits=[bits[69], bits[2]]))
    circuit.x([0, 1])
    circuit.measure([0, 1, 2], [69, 65, 2])
    assert as_given(circuit, DEVICE).run() == {2**69 + 2**65: 10}


def test_a_users_gates_and_barriers_reach_the_device(service):
    circuit = QuantumCircuit(2)
    for _ in range(100):
        circuit.x(0)
        circuit.cx(0, 1)
        circuit.barrier()
    ready = tomography(circuit, shots=10, method="linear", calibration=False, backend=DEVICE)
    (job,) = service.jobs.values()
    assert job.circuits
    for counts in (sent.count_ops() for sent in job.circuits):
        assert (counts["x"], counts["cx"], "delay" in counts) == (100, 100, False)
        assert counts["barrier"] >= 100
    assert ready.counts["ZZ"] == {"00": 10}


def test_delays_that_are_parameters_are_bound_on_the_devices_grid_and_counted(service):
    lengths = [0, 13.37, 40_000]
    ready = plan(Waiting(microseconds=lengths), 1000, backend=DEVICE)
    assert ready.run() == [0, 1, 0]
    (job,) = service.jobs.values()
    ticks = [circuit.get_instructions("delay")[0].params[0] for circuit in job.circuits]
    np.testing.assert_allclose(
        np.multiply(ticks, service.configuration["dt"]) / 1e3, lengths, atol=0.004
    )
    assert not any(tick % 16 for tick in ticks)
    assert ready.cost.device_seconds == pytest.approx(2 + 3000 * 250e-6 + 40.013, abs=0.03)


def test_our_circuits_are_twirled_and_only_their_qubits_are_decoupled(service):
    # On the plain circuit: the default may copy readings onto every spare qubit of this small chip.
    ready = plan(clustering_study(3, circuit="optimal", shots=256), 1024, backend=DEVICE, seed=1)
    ready.run()
    job = service.jobs["job0"]
    assert (job.program.shots, job.program.items[0].shape) == (64, (4, 4))
    for sent, layout in zip(job.circuits, ready.manifest.layouts.values(), strict=False):
        pulsed = {sent.find_bit(each.qubits[0]).index for each in sent.get_instructions("x")}
        assert pulsed
        assert pulsed <= set(layout)
        assert len(layout) < sent.num_qubits


@pytest.mark.parametrize("twirl", [False, True])
def test_under_asymmetric_readout_rows_are_independent_and_shots_only_without_twirling(
    twirl, service, monkeypatch
):
    def errors(self, block, shots):
        return (to_integers(shots[0]) ^ block.metadata["0"][:, None]) & 1, block.metadata["0"] & 1

    service.readout = (0.0, 0.4)
    monkeypatch.setattr(Echoing, "twirl", twirl)
    monkeypatch.setattr(Echoing, "score", errors)
    monkeypatch.setattr(Echoing, "conclude", lambda self, scores, provenance: scores[0])
    wrong, bits = echo([(200, 32)], DEVICE).run()
    rates = wrong[bits == 1].mean(axis=1)
    expected, error = (0.2 if twirl else 0.4), rates.std() / np.sqrt(len(rates))
    assert abs(rates.mean() - expected) < 4.5 * error
    assert abs(np.corrcoef(rates[1:], rates[:-1])[0, 1]) < 4.5 / np.sqrt(len(rates))
    over_binomial = rates.std() / np.sqrt(expected * (1 - expected) / 32)
    assert over_binomial > 2 if twirl else over_binomial == pytest.approx(1, abs=0.3)


def test_a_risk_whose_errors_are_taken_across_shots_is_not_twirled(service):
    measure_risk(trials=640, backend=DEVICE)
    assert service.jobs["job0"].program.shots == 640


def test_circuits_that_the_service_would_fail_are_refused_before_anything_is_sent(service):
    def circuit(register="c"):
        return QuantumCircuit(QuantumRegister(5), ClassicalRegister(1, register))

    service.use_device(FakeFractionalBackend)
    backend = QiskitRuntimeService().backend(DEVICE, use_fractional_gates=None)
    foreign, apart, steep, branching = (circuit() for _ in range(4))
    foreign.h(0)
    apart.cz(0, 4)
    steep.rzz(2.0, 0, 1)
    with branching.if_test((0, 1)):
        branching.measure(0, 0)
    for cause, wrong in {
        "h on qubits": foreign,
        "cz on qubits": apart,
        "pi/2": steep,
        "no measurement": branching,
        "values": circuit("values"),
        "keywords": circuit("class"),
    }.items():
        with pytest.raises(InputError, match=cause):
            as_given(wrong, backend).run()
    assert not Path("run").exists()
    swept = circuit()
    swept.rzz(Parameter("angle"), 0, 1)
    swept.measure(0, 0)
    with pytest.raises(InputError, match="pi/2"):
        as_given(swept, backend, angle=-0.1).run()
    assert not service.jobs


def test_fractional_gates_keep_their_bounds_and_resume_by_name(service):
    service.use_device(FakeFractionalBackend)
    backend = QiskitRuntimeService().backend(DEVICE, use_fractional_gates=True)
    circuit = QuantumCircuit(2)
    circuit.h([0, 1])
    circuit.rzz(-2.5, 0, 1)
    tomography(circuit, shots=100, method="ml", calibration=False, backend=backend, out="run")
    found = resume("run", budget=500)
    assert all("rzz" in job.circuits[0].count_ops() for job in service.jobs.values())
    assert found.fidelity(found.ideal).mean > 0.95


def test_long_work_is_paced_and_fits_its_batches(service):
    service.quota, service.configuration["default_rep_delay"] = 5000, 1e6
    ready = echo([(1, 1000)], DEVICE)
    assert ready.run() == 1000
    assert len(service.batches) > 1
    assert all(job.ends - job.starts < job.request["cost"] <= 600 for job in service.jobs.values())


def test_many_jobs_keep_to_the_rate_and_to_their_batches(service, monkeypatch):
    monkeypatch.setattr("qdecide.experiments.backends.runner.MAX_JOB_SHOTS", 1)
    assert echo([(0, 27)], DEVICE).run() == 27
    assert (len(service.jobs), len(service.batches), service.refusals) == (27, 2, [])


@pytest.mark.parametrize(
    ("lifted", "value", "cause"),
    [
        ("runner.MAX_JOB_SECONDS", 5000, "batch has ended"),
        ("ibm.pubs.validate", print, "no h"),
    ],
)
def test_the_stand_in_fails_what_the_runner_keeps_from_it(
    lifted, value, cause, service, monkeypatch
):
    service.quota, service.configuration["default_rep_delay"] = 5000, 1e6
    monkeypatch.setattr(f"qdecide.experiments.backends.{lifted}", value)
    circuit = QuantumCircuit(1)
    (circuit.h if cause == "no h" else circuit.x)(0)
    with pytest.raises(QdecideError, match=cause):
        as_given(circuit.measure_all(inplace=False), DEVICE, shots=700).run()


def test_what_does_not_fit_the_accounts_time_is_not_started(service, qdecide):
    service.quota = 20
    assert qdecide(RISK, "--trials", 40_000, "--yes", "--out", "run").status == 0
    planned = qdecide(RISK, "--trials", 40_000, "--dry-run").json
    assert planned["remaining_seconds"] == pytest.approx(20 - 12)
    for line in (f"{RISK} --trials 40000 --out again --yes", "resume run --trials 80000 --yes"):
        refused = qdecide(line)
        assert refused.status == 2
        assert re.search("has [78] s left", refused.err)
    assert len(service.jobs) == 1
    assert not Path("again").exists()


def test_nothing_is_sent_or_written_without_consent(service, qdecide, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    asked = qdecide(RISK)
    assert asked.status == 1
    assert all(word in asked.err for word in ("jobs", "shots", "two-qubit", "600 s", "expected"))
    planned = qdecide(RISK, "--trials", 12_000_000, "--dry-run").json
    assert planned["shots"] == 12_000_000
    assert 12_000_000 * 250e-6 < planned["device_seconds"] < planned["jobs"] * 300
    assert not service.jobs
    assert not list(Path().iterdir())


def test_extending_a_hardware_run_asks_first(service, qdecide, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\nn\ny\n"))
    assert qdecide(RISK, "--trials", 2000, "--out", "run").status == 0
    assert qdecide("resume run --trials 3000").status == 1
    assert qdecide("status run --json").json["budget"] == 2000
    assert qdecide("resume run --trials 3000 --json").json["trials"] == 3000
    assert (len(service.jobs), service.shots) == (2, 3000)


def test_python_keeps_a_folder_and_shows_its_path(service, caplog):
    result = measure_risk(trials=100, backend=DEVICE)
    assert (result.provenance.folder / "jobs.json").exists()
    assert str(result.provenance.folder) in caplog.text


def test_without_an_account_or_the_extra_one_line_says_what_to_do(qdecide, monkeypatch):
    qdecide("risk --backend ibm_nowhere").assert_refused("save_account")
    monkeypatch.setattr("qdecide.experiments.backends.device.has_ibm_extra", lambda: False)
    qdecide("risk --backend ibm_nowhere").assert_refused("[ibm]")


def test_a_device_that_the_account_lacks(service, qdecide):
    qdecide("risk --backend ibm_nowhere").assert_refused("no such device")
