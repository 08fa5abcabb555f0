import errno
import itertools
import json
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

from qdecide.estimators import (
    BayesEstimator,
    InputError,
    QdecideError,
    measurement_design,
    sphere_prior,
)
from qdecide.experiments import analyse, clustering_study, measure_risk, plan, resume, run_status
from qdecide.experiments.io.records import write_record
from qdecide.experiments.runs.folder import locked


def small_plan(**options):
    return plan(clustering_study(2, shots=10), 40_000, seed=5, **options)


@pytest.fixture(scope="module")
def whole():
    ready = small_plan()
    assert len(ready.manifest.block_sizes) == 4
    return ready.run().measured


def stop_after(blocks):
    def progress(done, total):
        if done == blocks:
            raise KeyboardInterrupt

    return progress


def test_a_stopped_run_resumes_to_the_same_result(tmp_path, whole):
    with pytest.raises(KeyboardInterrupt):
        small_plan(out=tmp_path, progress=stop_after(2)).run()
    assert analyse(tmp_path).measured.trials == run_status(tmp_path).done == 20_000
    assert resume(tmp_path).measured == whole == analyse(tmp_path).measured


def test_a_larger_budget_extends_a_run_and_keeps_its_bits(qdecide):
    first = qdecide("risk --trials 1000 --seed 1 --out run --json").json
    bits = Path("run/shots/000000.npz").read_bytes()
    longer = qdecide("resume run --trials 5000 --json").json
    assert (first["trials"], longer["trials"]) == (1000, 5000)
    assert longer["stderr"] < first["stderr"] / 2
    assert Path("run/shots/000000.npz").read_bytes() == bits
    assert qdecide("status run --json").json["result"] == longer
    assert json.loads(Path("run/result.json").read_text()) == longer
    qdecide("resume run --trials 10").assert_refused("at least 5000")


def test_an_extension_is_counted_in_the_unit_that_its_option_names(qdecide):
    Path("a.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; h q[0];')
    qdecide("risk --measurement adaptive --copies 7 --trials 10 --out risk")
    assert qdecide("resume risk --trials 140 --json").json["trials"] == 140
    for own, other in itertools.permutations(["--shots", "--total-shots"]):
        out = own.strip("-")
        qdecide(f"tomography a.qasm --method ml {own} 300 --out {out}")
        qdecide(f"resume {out} {other} 900").assert_refused(own)
        spent = qdecide(f"resume {out} {own} 900 --json").json["total_shots"]
        assert spent == (2700 if own == "--shots" else 900)


def test_one_seed_gives_one_result_on_any_executor(whole):
    spawn = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(1), ProcessPoolExecutor(2, spawn)):
        with executor:
            assert small_plan(executor=executor).run().measured == whole


def test_dask_gives_that_result_though_a_worker_is_lost(whole, qdecide):
    distributed = pytest.importorskip("distributed")
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        lost = []

        def lose_a_worker(done, total):
            if done == 1:
                lost.append(cluster.workers[0].pid)
                os.kill(lost[0], signal.SIGKILL)

        ready = small_plan(executor=client.get_executor(pure=False), progress=lose_a_worker)
        assert ready.run().measured == whole
        assert lost
        line = "risk --trials 1000 --seed 1 --json"
        assert qdecide(line, "--scheduler", cluster.scheduler_address).json == qdecide(line).json


def test_a_second_process_is_turned_away_but_may_look(qdecide):
    qdecide("risk --trials 10 --out run")
    with locked(Path("run")):
        with pytest.raises(QdecideError, match="another process"):
            resume("run", budget=20)
        assert qdecide("status run --json").json["finished"]


def test_other_results_are_never_overwritten(qdecide):
    Path("taken").mkdir()
    Path("taken/notes.txt").write_text("mine")
    for command in ("risk", "cluster --systems 2", "reproduce"):
        qdecide(command, "--out", "taken").assert_refused("not empty")
    qdecide("risk --out taken/notes.txt").assert_refused("is a file")
    qdecide("risk --out taken/notes.txt/deeper").assert_refused("cannot write")
    assert [file.name for file in Path("taken").iterdir()] == ["notes.txt"]


def test_a_subclass_that_estimates_in_its_own_way_is_stored_as_such(tmp_path):
    class Timid(BayesEstimator):
        def estimate(self, counts):
            return (super().estimate(counts) + np.eye(2) / 2) / 2

    timid = Timid(sphere_prior(), measurement_design("sic", 2))
    result = measure_risk(estimator=timid, bloch=(0.3, -0.5, 0.6), trials=99, out=tmp_path)
    again = analyse(tmp_path)
    assert (again.measured.mean, again.analytic) == pytest.approx(
        (result.measured.mean, result.analytic)
    )


def test_a_closed_pipe_does_not_cost_the_files(qdecide, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr("qdecide.experiments.cli.terminal.show", closed)
    assert qdecide("cluster --systems 9 --without-circuits --trials 9 --out kept").status == 1
    assert json.loads(Path("kept/result.json").read_text())["trials"] == 9


def test_a_folder_whose_first_write_failed_can_be_used_again(qdecide, monkeypatch):
    def full(file, record):
        if file.name == "compiled.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_record(file, record)

    with monkeypatch.context() as patch:
        patch.setattr("qdecide.experiments.runs.folder.write_record", full)
        qdecide("risk --trials 9 --out run").assert_refused("No space", status=1)
    assert qdecide("risk --trials 9 --out run --json").json["trials"] == 9


def test_a_run_goes_on_only_under_the_same_noise_model(tmp_path):
    def simulator(rate):
        noise = NoiseModel()
        noise.add_all_qubit_quantum_error(
            amplitude_damping_error(rate).tensor(depolarizing_error(rate, 1)), ["cx", "cz"]
        )
        noise.add_all_qubit_readout_error([[0.9, 0.1], [0.2, 0.8]])
        return AerSimulator(noise_model=noise)

    measure_risk(trials=9, backend=simulator(0.1), out=tmp_path)
    for other in (simulator(0.2), AerSimulator()):
        with pytest.raises(InputError, match="another noise model"):
            resume(tmp_path, budget=20, backend=other)
    assert resume(tmp_path, budget=20, backend=simulator(0.1)).measured.trials == 20


def test_a_run_goes_on_only_with_the_same_device_properties(tmp_path):
    first, other = (GenericBackendV2(3, seed=seed) for seed in (1, 2))
    measure_risk(trials=9, backend=first, out=tmp_path)
    with pytest.raises(InputError, match="another noise model"):
        resume(tmp_path, budget=20, backend=other)
    assert resume(tmp_path, budget=20, backend=GenericBackendV2(3, seed=1)).measured.trials == 20
