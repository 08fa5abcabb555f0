"""What a release wrote. The folders in format-1 must never be made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from qdecide.estimators import InputError
from qdecide.experiments import analyse, resume
from qdecide.experiments.io.records import write_record
from qdecide.experiments.minimax import load_estimator

SAVED = Path(__file__).parent / "format-1"
RANDOM = ["risk", "uniform", "cluster", "noisy", "rival", "survival"]
STATES = ["tomography", "calibrated", "calibrated-sic"]


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.parametrize("name", [*RANDOM, *STATES, "inputs"])
def test_folders_of_format_1_still_open(name, qdecide):
    shutil.copytree(SAVED / name, "run")
    expected, found = (
        json.loads(Path("run/result.json").read_text()),
        qdecide("status run --json").json["result"],
    )
    if name in STATES:
        assert (found["counts"], found["calibration"]) == (
            expected["counts"],
            expected["calibration"],
        )
        # A sampled mean repeats only on one machine.
        for part in ("real", "imag"):
            np.testing.assert_allclose(
                found["state"][part],
                expected["state"][part],
                atol=0.05 if expected["convergence"] else 1e-6,
            )
    else:
        keys = ["together"] if name == "inputs" else ["empirical", "stderr", "analytic", "trials"]
        for key in keys:
            np.testing.assert_allclose(found[key], expected[key], atol=1e-9)
    assert contents(Path("run")) == contents(SAVED / name)


@pytest.mark.parametrize("name", [*RANDOM, *STATES])
def test_folders_of_format_1_extend_to_the_right_answer(name, tmp_path):
    result = resume(shutil.copytree(SAVED / name, tmp_path / "run"), budget=3000)
    if name in STATES:
        assert result.fidelity(result.ideal).mean > 0.96
    else:
        exact = getattr(result, "predicted", None) or result.analytic
        assert abs(result.measured.distance(exact)) < 4.5


def test_a_migration_that_is_cut_short_leaves_the_old_folder_whole(tmp_path, monkeypatch):
    run = shutil.copytree(SAVED / "cluster", tmp_path / "run")
    before = analyse(run).measured

    def killed(file, record):
        if file == run / "run.json":
            raise KeyboardInterrupt
        write_record(file, record)

    with monkeypatch.context() as patch:
        patch.setattr("qdecide.experiments.runs.folder.write_record", killed)
        with pytest.raises(KeyboardInterrupt):
            resume(run, budget=120)
    assert analyse(run).measured == before
    assert resume(run, budget=120).measured == analyse(run).measured
    assert json.loads((run / "run.json").read_text())["format"] == 2
    assert contents(SAVED / "cluster" / "bits") == contents(run / "bits")


def test_an_estimator_of_version_1_still_opens(qdecide):
    saved = load_estimator(SAVED / "estimator.json")
    assert saved.upper == pytest.approx(0.5882895, rel=1e-4)
    found = qdecide("risk --trials 2000 --seed 1 --json --estimator", SAVED / "estimator.json").json
    assert found["analytic"] <= saved.upper
    assert abs(found["distance"]) < 4.5


@pytest.mark.parametrize(
    ("budget", "names"),
    [
        (60, ["run.json", "study.json", "draws/000000.npz", "bits/000000.npz"]),
        (66, ["run.json", "experiment.json", "blocks/000000.npz", "shots/000000.npz"]),
    ],
    ids=["format 1", "format 2"],
)
def test_damaged_folders_are_refused_or_read_and_never_crash(budget, names, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    resume(shutil.copytree(SAVED / "cluster", tmp_path / "run"), budget=budget)
    for name in names:
        file = tmp_path / "run" / name
        intact = file.read_bytes()
        for cut in rng.integers(len(intact) - 2, size=15):
            for damaged in (intact[:cut], intact[:cut] + rng.bytes(1) + intact[cut + 1 :]):
                file.write_bytes(damaged)
                try:
                    analyse(tmp_path / "run")
                except InputError:
                    refused += 1
        file.write_bytes(intact)
    assert refused > 60


def test_a_stored_estimator_that_is_none_is_refused(qdecide):
    file = shutil.copytree(SAVED / "risk", Path("run")) / "study.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"estimator": None}))
    qdecide("status run").assert_refused("damaged")


def test_a_newer_format_is_named(qdecide):
    Path("run").mkdir()
    qdecide("status run").assert_refused("not a run folder")
    Path("run/run.json").write_text('{"format": 3}')
    qdecide("resume run").assert_refused("format 3")


@pytest.mark.parametrize(
    ("file", "change"),
    [
        (
            "bits/000000.npz",
            lambda arrays: {name: -each.astype(int) for name, each in arrays.items()},
        ),
        ("bits/000000.npz", lambda arrays: {name: each | 128 for name, each in arrays.items()}),
        ("bits/000000.npz", lambda arrays: {"circuit_0": arrays["circuit_0"]}),
        ("draws/000000.npz", lambda arrays: arrays | {"truth_labels": arrays["truth_labels"][:1]}),
        ("run.json", lambda record: record | {"block_sizes": [7]}),
        ("run.json", lambda record: record | {"parameters": []}),
        ("study.json", lambda record: record | {"systems": 10**9}),
        ("study.json", lambda record: record | {"systems": 6}),
        ("study.json", lambda record: record | {"table": []}),
    ],
)
def test_a_folder_that_contradicts_itself_is_refused_and_left_alone(qdecide, file, change):
    path = shutil.copytree(SAVED / "cluster", Path("run")) / file
    if path.suffix == ".npz":
        np.savez(path, **change(dict(np.load(path))))
    else:
        path.write_text(json.dumps(change(json.loads(path.read_text()))))
    before = Path("run/run.json").read_bytes()
    qdecide("resume run --trials 120").assert_refused("damaged")
    assert Path("run/run.json").read_bytes() == before
