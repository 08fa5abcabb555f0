"""What release 0.3.0 wrote. The files in format-2 must never be made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.service import INSTANCE
from support.service_jobs import Job

from qdecide.experiments import analyse, resume, run_status
from qdecide.experiments.cli.running import presented
from qdecide.experiments.kinds import MODULES
from qdecide.experiments.minimax import load_estimator

SAVED = Path(__file__).parent / "format-2"
# For each folder, the figures of `--json` that its shots decide.
EXPECTED = json.loads((SAVED / "expected.json").read_text())


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def assert_holds(found, expected, tolerance=1e-9):
    if isinstance(expected, dict):
        for key, value in expected.items():
            # A later release may fit the same counts a little better.
            assert_holds(found[key], value, 0.01 if key in ("state", "choi") else tolerance)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair, tolerance)
    else:
        assert found == pytest.approx(expected, abs=tolerance)


def test_each_kind_of_experiment_has_a_sample():
    manifests = SAVED.parent.glob("format-*/*/run.json")
    assert {json.loads(file.read_text())["kind"] for file in manifests} >= MODULES.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_folder_opens_and_is_left_as_it_is(name, tmp_path):
    run = shutil.copytree(SAVED / name, tmp_path / "run")
    assert_holds(presented(analyse(run))[1], EXPECTED[name])
    assert contents(run) == contents(SAVED / name)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_folder_resumes_and_extends_to_the_right_answer(name, tmp_path):
    run = shutil.copytree(SAVED / name, tmp_path / "run")
    max((run / "shots").iterdir()).unlink()
    found = presented(resume(run, budget=10 * run_status(run).budget))[1]
    assert run_status(run).finished
    if "empirical" in found:
        assert found["trials"] > 5 * EXPECTED[name]["trials"]
        exact = found.get("predicted") or found.get("noiseless") or found["analytic"]
        assert abs(found["empirical"] - exact) < 4.5 * found["stderr"] + 1e-9
    elif "best" in found:
        assert found["best"][0] == found["best"][2] != found["best"][1]
    else:
        parts = found.get("results") or found.get("marginals") or [found]
        assert min(part["fidelity"]["mean"] for part in parts) > 0.95


def test_pending_jobs_are_collected_and_only_the_rest_is_paid_for(service, tmp_path):
    """Of its second round, one job has been fetched, one is out and one was never accepted."""
    run = shutil.copytree(SAVED / "pending-jobs", tmp_path / "run")
    _, *jobs = run_status(run).jobs
    assert [job.state for job in jobs] == ["done", "sent", "sending"]
    saved = json.loads((run / "service.json").read_text())
    for name in ("job0", "job1", "job2"):
        job = saved.get(name, {"tags": [], "result": None})
        service.jobs[name] = Job(job, INSTANCE, result=job["result"])
    found = resume(run)
    assert (len(service.jobs), found.total_shots) == (4, 2000)
    assert service.jobs["job3"].shots == jobs[-1].packed.total_shots
    assert found.fidelity(found.ideal).mean > 0.95
    assert resume(run, budget=3000).total_shots == 3000


@pytest.mark.parametrize(("name", "upper"), [("collective", 0.500402), ("adaptive", 0.398136)])
def test_an_estimator_of_version_2_opens_and_runs(name, upper, qdecide):
    file = SAVED / f"{name}-estimator.json"
    assert json.loads(file.read_text())["version"] == 2
    np.testing.assert_allclose(load_estimator(file).upper, upper, rtol=1e-4)
    found = qdecide(
        "risk --trials 1000 --bloch 0.3,-0.5,0.6 --seed 1 --json --estimator", file
    ).json
    assert found["analytic"] <= upper
    assert abs(found["distance"]) < 4.5
