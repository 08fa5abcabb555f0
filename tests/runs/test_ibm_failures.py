"""Stopping, failing and resuming, with the real IBM client against a stand-in."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from qiskit_ibm_runtime import QiskitRuntimeService
from support import offline
from support.echo import echo
from support.service import DEVICE, INSTANCE, OTHER_INSTANCE, TOKEN, Hangup
from support.service_jobs import Job

from qdecide.estimators import InputError, QdecideError
from qdecide.experiments import analyse, measure_risk, plan, resume, risk_study, run_status

PENDING = Path(__file__).parent / "format-1" / "pending-jobs"


@pytest.fixture
def small_jobs(monkeypatch):
    """A job for every 100 shots."""
    monkeypatch.setattr("qdecide.experiments.backends.runner.MAX_JOB_SHOTS", 100)


def once(action, after=0):
    calls = itertools.count()
    return lambda argument: action(argument) if next(calls) == after else None


def hang_up(_):
    raise Hangup


def stop_while_waiting(ready, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("support.service.Service.sleep", staticmethod(interrupt))
        with pytest.raises(KeyboardInterrupt):
            ready.run()


def test_submit_kill_and_resume_gives_the_uninterrupted_result(service, qdecide):
    line = f"cluster --systems 3 --trials 1000 --shots 20 --backend {DEVICE} --seed 1 --json --yes"
    expected = qdecide(line, "--out", "whole").json
    assert abs(expected["empirical"] - expected["noiseless"]) < 4.5 * expected["stderr"]
    child = subprocess.Popen([sys.executable, offline.__file__, *line.split(), "--out", "killed"])
    service.on_accept = once(lambda job: child.kill())
    assert child.wait() == -9
    assert qdecide("status killed --json").json["jobs"][0]["state"] == "sending"
    assert service.batches["batch1"].is_open
    assert qdecide("resume killed --json").json == expected
    assert len(service.jobs) == 2


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
def test_a_stop_or_a_full_disk_at_each_write_loses_and_repeats_nothing(
    fault, service, small_jobs, monkeypatch
):
    # The second block lies in both jobs.
    ready, sync = echo([(3, 20)], DEVICE, blocks=2), os.fsync
    for step in itertools.count():
        writes, out = itertools.count(), Path(f"run{step}")

        def failing(file, writes=writes, step=step):
            if next(writes) >= step:
                raise fault
            sync(file)

        service.jobs.clear()
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", failing)
            try:
                replace(ready, out=out).run()
                break
            except (KeyboardInterrupt, OSError, QdecideError):
                pass
        if (out / "run.json").exists():
            assert resume(out, backend=ready.device) == service.shots == 120
        else:
            assert not service.jobs
    assert step > 15


@pytest.mark.parametrize("status", [500, 504])
def test_a_request_that_is_accepted_but_fails_is_paid_for_once(status, service):
    service.on_accept = once(lambda job: service.sleep(5) or status)
    assert echo([(2, 10)], DEVICE).run() == service.shots == 20


@pytest.mark.parametrize("state", [{"status": "Queued"}, None])
def test_a_job_that_is_listed_too_late_is_cancelled_or_counted_once(state, service):
    def hide_the_first(job):
        first = service.jobs["job0"]
        first.state, first.is_deleted = state, job is first
        return 504 if job is first else None

    service.on_accept = hide_the_first
    assert echo([(2, 10)], DEVICE).run() == 20
    assert service.jobs["job0"].state == (state and {"status": "Cancelled"})
    assert len(run_status("run").jobs[0].duplicates) == 1


def test_copies_of_a_folder_never_take_each_others_jobs(service):
    measure_risk(trials=100, backend=DEVICE, out="run")
    shutil.copytree("run", "copy")
    resume("run", budget=900)
    assert resume("copy", budget=300).measured.trials == 300
    assert [job.id for job in run_status("copy").jobs] == ["job0", "job2"]
    assert not any(job.state for job in service.jobs.values())


def test_an_adaptive_run_that_is_stopped_at_any_write_pays_its_plan(service, qdecide, monkeypatch):
    study = risk_study("adaptive", copies=7, bloch=(0.3, -0.5, 0.6))
    ready, sync = plan(study, 7 * 4, backend=DEVICE, seed=1), os.fsync
    expected = replace(ready, out=Path("whole")).run().measured
    assert ready.cost.is_forecast
    for step in itertools.count(8, 2):
        writes, out = itertools.count(), Path(f"run{step}")

        def failing(file, writes=writes, step=step):
            if next(writes) >= step:
                raise KeyboardInterrupt
            sync(file)

        service.jobs.clear()
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(os, "fsync", failing)
            replace(ready, out=out).run()
            break
        # Between the rounds no trial is whole, and that is no error.
        assert qdecide("status", out).status == 0
        assert resume(out, backend=ready.device).measured == expected
        assert service.shots == ready.cost.shots
    assert step > 20


def test_connections_dropped_after_acceptance_send_nothing_again(service, small_jobs):
    service.on_accept = hang_up
    assert echo([(7, 100)], DEVICE).run() == service.shots == 700


def test_a_connection_lost_while_waiting_is_tried_again(service):
    dropped = itertools.count()
    service.on_request = lambda line: "/results" in line and next(dropped) < 10 and hang_up(line)
    assert echo([(2, 10)], DEVICE).run() == 20
    assert next(dropped) > 10


def test_a_busy_service_is_asked_again_ever_more_slowly(service):
    times = []

    def busy(line):
        if line.startswith("POST") and line.endswith("/jobs"):
            times.append(service.monotonic())
            return 429 if len(times) < 5 else None
        return None

    service.on_request = busy
    assert echo([(2, 10)], DEVICE).run() == service.shots == 20
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert all(10 < wait < longer / 1.5 for wait, longer in itertools.pairwise(waits))


def test_a_batch_that_ended_early_is_replaced(service, small_jobs):
    service.on_accept = once(lambda job: setattr(service.batches["batch0"], "is_open", False))
    assert echo([(3, 100)], DEVICE).run() == service.shots == 300
    assert service.refusals == ["the batch is closed"]


def test_after_a_refusal_the_sent_jobs_are_collected_and_the_rest_resumes(service, small_jobs):
    service.on_request = lambda line: (
        403 if service.jobs and line.startswith("POST") and line.endswith("/jobs") else None
    )
    with pytest.raises(QdecideError, match=r"403.*qdecide resume run"):
        echo([(1, 100)], DEVICE, blocks=3).run()
    assert analyse("run") == 100
    service.on_request = lambda line: None
    assert resume("run") == service.shots == 300


def test_failed_jobs_are_named_and_sent_again_only_on_request(service, small_jobs, qdecide):
    faults = iter(
        [
            {},
            {"state": {"status": "Failed", "reason": f"fridge warm {TOKEN}", "reason_code": 1517}},
            {"state": {"status": "Cancelled"}},
            {"state": {"status": "Cancelled", "reason": "slow", "reason_code": 1305}},
            {"is_deleted": True},
            {"result": ""},
        ]
    )
    service.on_accept = lambda job: vars(job).update(next(faults, {}))
    with pytest.raises(QdecideError, match="5 of 8 jobs"):
        echo([(1, 100)], DEVICE, blocks=8).run()
    again = qdecide("resume run")
    assert again.status == 1
    for words in ("fridge warm", "job2 (cancelled)", "ran longer", "no longer has", "be read"):
        assert words in again.err
    assert TOKEN not in again.err
    assert (len(service.jobs), analyse("run")) == (8, 300)
    shown = []
    assert resume("run", retry=True, approve=lambda plan, cost: shown.append(cost.shots)) == 800
    assert shown == [service.shots - 800] == [500]


def test_a_retry_pays_only_for_the_failed_part_of_a_block(service, small_jobs):
    service.on_accept = once(lambda job: setattr(job, "state", {"status": "Cancelled"}), after=1)
    with pytest.raises(QdecideError, match="1 of 3 jobs"):
        echo([(6, 50)], DEVICE).run()
    service.jobs["job0"].is_deleted, shown = True, []
    assert resume("run", retry=True, approve=lambda plan, cost: shown.append(cost.shots)) == 300
    assert shown == [service.shots - 300] == [100]


def test_a_job_that_was_out_of_sight_is_collected_without_paying_again(service):
    service.on_accept = lambda job: setattr(job, "is_deleted", True)
    with pytest.raises(QdecideError, match="no longer has it"):
        echo([(2, 10)], DEVICE).run()
    service.jobs["job0"].is_deleted = False
    assert resume("run") == service.shots == 20


def test_a_batch_that_could_not_be_closed_at_once_is_closed_later(service):
    start = service.monotonic()
    service.on_request = lambda line: (
        line.startswith("PATCH") and service.monotonic() < start + 2 and hang_up(line)
    )
    assert echo([(1, 10_000)], DEVICE).run() == 10_000
    assert not service.batches["batch0"].is_open


def test_more_jobs_than_a_page_are_all_found(service, small_jobs):
    service.on_accept = once(hang_up, after=21)
    assert echo([(0, 100)], DEVICE, blocks=23).run() == service.shots == 2300


def test_a_retired_devices_results_are_collected(service, monkeypatch):
    stop_while_waiting(echo([(2, 10)], DEVICE), monkeypatch)
    service.is_retired = True
    assert resume("run") == 20
    with pytest.raises(InputError, match="retired"):
        resume("run", budget=2)


@pytest.mark.parametrize(("change", "cause"), [("is_retired", "retired"), ("quota", "s left")])
def test_sent_jobs_are_collected_also_where_the_rest_cannot_be_sent(
    change, cause, service, small_jobs, monkeypatch
):
    # The sixth job has to wait for the rate limit.
    stop_while_waiting(echo([(1, 100)], DEVICE, blocks=6), monkeypatch)
    setattr(service, change, 1)
    with pytest.raises(InputError, match=cause):
        resume("run")
    assert analyse("run") == service.shots == 500


def test_a_run_stays_on_its_instance(service, monkeypatch):
    other = QiskitRuntimeService(instance=OTHER_INSTANCE).backend(DEVICE)
    stop_while_waiting(echo([(2, 10)], other), monkeypatch)
    with pytest.raises(InputError, match="began on the instance"):
        resume("run", backend=QiskitRuntimeService(instance=INSTANCE).backend(DEVICE))
    assert resume("run", budget=2) == 40
    assert [job.instance for job in service.jobs.values()] == [OTHER_INSTANCE] * 2


@pytest.mark.parametrize("lost", [None, "job0"])
def test_the_pending_jobs_of_format_1_are_collected(lost, service):
    saved = json.loads((PENDING / "service.json").read_text())
    for name, job in saved["jobs"].items():
        service.jobs[name] = Job(job, INSTANCE, result=job["result"], is_deleted=name == lost)
    shutil.copytree(PENDING, "run")
    if lost:
        with pytest.raises(QdecideError, match="1 of 2 jobs"):
            resume("run")
        found = resume("run", retry=True)
        assert service.jobs["job2"].shots == 200 * (3 + 2 * 10)
        assert found.fidelity(found.ideal).mean > 0.97
    else:
        found, expected = resume("run"), saved["collected"]
        assert found.counts == expected["counts"]
        assert [table.tolist() for table in found.calibration.counts] == [[[2500, 0], [0, 2500]]]
        assert len(service.jobs) == 2


@pytest.mark.parametrize("place", range(7))
def test_a_damaged_record_of_jobs_is_refused(place, service, monkeypatch):
    stop_while_waiting(ready := echo([(2, 10)], DEVICE), monkeypatch)
    record = json.loads(Path("run/jobs.json").read_text())
    record["jobs"][0]["packed"][1][0][place] *= 2
    record["jobs"][0]["packed"][1][0][place] += "" if place == 2 else 1
    Path("run/jobs.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=r"jobs\.json is damaged"):
        resume("run", backend=ready.device)
