"""The real IBM client against a stand-in. This tests the client's side only."""

import errno
import io
import itertools
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import offline
from support.service import DEVICE, TOKEN, Hangup, Service

from qdecide.experiments import measure_risk, plan, resume, risk_study
from qdecide.experiments.backends.ibm import remote
from qdecide.experiments.runs import blocks, cost, folder

RISK = f"risk --bloch 0.3,-0.5,0.6 --backend {DEVICE} --seed 1 --json"
LINES = {
    "risk": f"{RISK} --trials 2000",
    "cluster": f"cluster --systems 3 --trials 3003 --shots 20 --backend {DEVICE} --seed 1 --json",
    "tomography": f"tomography state.qasm --shots 300 --backend {DEVICE} --seed 1 --json",
}


@pytest.fixture
def service(monkeypatch, tmp_path):
    stand_in = Service()
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(remote, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(remote, "LISTING_DELAY", 0)
    monkeypatch.setattr("urllib3.util.retry.Retry.sleep", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    yield stand_in
    stand_in.close()
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert TOKEN.encode() not in written


@pytest.fixture
def small_jobs(monkeypatch):
    """A job for every 100 trials."""
    monkeypatch.setattr("qdecide.experiments.risk.experiment.MAX_SHOTS", 100)
    monkeypatch.setattr(cost, "MAX_JOB_EXECUTIONS", 100)


def once(action):
    calls = itertools.count()
    return lambda argument: action(argument) if next(calls) == 0 else None


def hang_up(_):
    raise Hangup


@pytest.mark.parametrize("command", LINES)
def test_submit_kill_and_resume_gives_the_uninterrupted_result(command, service, qdecide):
    Path("state.qasm").write_text(
        'OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; x q[1]; h q[0]; s q[0];'
    )
    expected = qdecide(LINES[command], "--yes", "--out", "whole").json
    jobs = len(service.jobs)
    if command == "tomography":
        assert expected["state"]["imag"][3][2] == pytest.approx(0.5, abs=0.05)
    else:
        exact = expected.get("noiseless") or expected["analytic"]
        assert abs(expected["empirical"] - exact) < 4.5 * expected["stderr"]

    child = subprocess.Popen(
        [sys.executable, offline.__file__, *LINES[command].split(), "--yes", "--out", "killed"]
    )
    service.on_accept = once(lambda job: child.kill())
    assert child.wait() == -9
    assert qdecide("status killed --json").json["jobs"][0]["state"] == "sending"
    assert qdecide("resume killed --json").json == expected
    assert len(service.jobs) == 2 * jobs


def test_jobs_go_in_a_batch_with_twirling_and_decoupling(service, qdecide):
    assert qdecide(LINES["cluster"], "--yes").status == 0
    request = service.jobs["job0"].request
    options = json.dumps(request["params"]["quantum_program"]["passthrough_data"])
    assert request["session_id"] == "batch"
    assert '"enable_gates": true' in options
    assert '"enable": true' in options
    assert len(list(Path().glob("qdecide-run-*/index.html"))) == 1


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
def test_a_stop_or_a_full_disk_at_each_write_loses_and_repeats_nothing(
    fault, service, small_jobs, monkeypatch
):
    ready = plan(risk_study(bloch=(0.3, -0.5, 0.6)), 200, backend=DEVICE, seed=1, out="whole")
    expected, write = ready.run().measured, folder.write_atomically
    for step in itertools.count():
        writes, out = itertools.count(), Path(f"run{step}")

        def failing(path, content, writes=writes, step=step):
            if next(writes) >= step:
                raise fault
            write(path, content)

        service.jobs.clear()
        with monkeypatch.context() as patch:
            for module in (folder, blocks):
                patch.setattr(module, "write_atomically", failing)
            try:
                replace(ready, out=out).run()
                break
            except (KeyboardInterrupt, OSError):
                pass
        if not (out / "run.json").exists():
            assert not service.jobs
            continue
        assert resume(out, backend=ready.device).measured == expected
        assert len(service.jobs) == 2
    assert step > 10


def test_a_duplicate_from_the_clients_own_retry_is_cancelled(service, qdecide):
    def accept_but_time_out(job):
        job.state = {"status": "Queued"}
        return 504

    service.on_accept = once(accept_but_time_out)
    assert qdecide(LINES["risk"], "--yes", "--out", "run").json["trials"] == 2000
    assert [job.state["status"] for job in service.jobs.values()] == ["Cancelled", "Completed"]
    assert qdecide("status run --json").json["jobs"][0]["duplicates"] == ["job0"]


def test_a_finished_duplicate_is_counted_once(service, qdecide):
    service.on_accept = once(lambda job: 504)
    assert qdecide(LINES["risk"], "--yes").json["trials"] == 2000
    assert len(service.jobs) == 2


def test_a_connection_dropped_after_acceptance_sends_nothing_again(service, qdecide):
    service.on_accept = hang_up
    stopped = qdecide(LINES["risk"], "--yes", "--out", "run")
    assert stopped.status == 1
    assert "qdecide resume run" in stopped.err
    assert qdecide("resume run --json").json["trials"] == 2000
    assert len(service.jobs) == 1


def test_a_connection_lost_while_waiting_is_tried_again(service, qdecide):
    dropped = itertools.count()
    service.on_request = lambda line: "/results" in line and next(dropped) < 10 and hang_up(line)
    assert qdecide(LINES["risk"], "--yes").json["trials"] == 2000
    assert next(dropped) > 10


def test_failed_jobs_are_named_and_sent_again_only_on_request(service, small_jobs, qdecide):
    states = iter(
        [
            {"status": "Completed"},
            {"status": "Failed", "reason": f"fridge warm {TOKEN}", "reason_code": 1517},
            {"status": "Cancelled"},
            {"status": "Cancelled", "reason": "slow", "reason_code": 1305},
        ]
    )
    service.on_accept = lambda job: setattr(job, "state", next(states, job.state))
    for outcome in (qdecide(RISK, "--trials", 400, "--yes", "--out", "run"), qdecide("resume run")):
        assert outcome.status == 1
        assert all(
            word in outcome.err
            for word in ("job1", "fridge warm", "job2 (cancelled)", "ran longer")
        )
        assert TOKEN not in outcome.err
    assert len(service.jobs) == 4
    assert qdecide("status run --json").json["result"]["trials"] == 100
    assert qdecide("resume run --retry --yes --json").json["trials"] == 400
    assert len(service.jobs) == 7


def test_more_jobs_than_a_page_are_all_found(service, small_jobs, qdecide):
    service.on_accept = lambda job: hang_up(job) if len(service.jobs) == 22 else None
    assert qdecide(RISK, "--trials", 2300, "--yes", "--out", "run").status == 1
    assert qdecide("resume run --json").json["trials"] == 2300
    assert len(service.jobs) == 23


def test_nothing_is_sent_or_written_without_consent(service, qdecide, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    asked = qdecide(LINES["risk"])
    assert asked.status == 1
    assert all(
        word in asked.err for word in ("jobs", "shots", "two-qubit", "device time", "expected")
    )
    planned = qdecide(RISK, "--trials", 12_000_000, "--dry-run").json
    assert (planned["jobs"], planned["shots"]) == (3, 12_000_000)
    assert planned["device_seconds"] > 12_000_000 * 250e-6
    assert not service.jobs
    assert not list(Path().iterdir())


def test_extending_a_hardware_run_asks_first(service, qdecide, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\nn\ny\n"))
    assert qdecide(LINES["risk"], "--out", "run").status == 0
    assert qdecide("resume run --trials 3000").status == 1
    assert qdecide("status run --json").json["budget"] == 2000
    assert qdecide("resume run --trials 3000 --json").json["trials"] == 3000
    assert len(service.jobs) == 2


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
