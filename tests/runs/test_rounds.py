"""An experiment in rounds, written from public names alone."""

import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2

from qdecide.estimators import InputError, QdecideError
from qdecide.experiments import (
    Block,
    Experiment,
    Round,
    Study,
    Task,
    analyse,
    clustering_study,
    plan,
    resume,
    run_status,
    to_integers,
    tomography,
)
from qdecide.experiments.reconstruction import tomography_study


class Search(Study):
    """Find a secret number by bisection: each round asks whether it is below a bound."""

    secret: int
    cost: int = 10

    def resolve(self, device, budget):
        return Bisection(study=self)


class Bisection(Experiment):
    kind: ClassVar[str] = "test-bisection"
    study: Search

    def circuits(self):
        # Named against the alphabet, so that columns bound by their order would be swapped.
        ask, wide = QuantumCircuit(2), QuantumCircuit(1, 70)
        ask.ry(Parameter("z"), 0)
        ask.ry(Parameter("a"), 1)
        ask.measure_all()
        wide.x(0)
        wide.measure(0, 69)
        return {"ask": ask, "wide": wide}

    def next_round(self, history):
        low, high = self.conclude(history.scores, None)
        if high - low == 1:
            return None
        return Round(sizes=[self.study.cost], choices={"bound": (low + high) // 2})

    def block(self, size, choices, rng):
        turn = np.pi * (self.study.secret < choices["bound"])
        asked = Task("ask", size - 3, {"z": np.array([turn]), "a": np.zeros(1)})
        return Block([asked, Task("wide", 3)], {"bound": choices["bound"]})

    def score(self, block, shots):
        assert shots[1].get_int_counts() == {2**69: 3}
        (answer,) = set(to_integers(shots[0]).ravel().tolist())
        return int(block.metadata["bound"]), {0: False, 1: True}[answer]

    def conclude(self, scores, provenance):
        low = max([0, *(bound for bound, is_below in scores if not is_below)])
        return low, min([32, *(bound for bound, is_below in scores if is_below)])


def test_rounds_follow_the_data_and_stop_early(tmp_path):
    ready = plan(Search(secret=21), 200, out=tmp_path)
    assert ready.cost.shots == 200
    assert ready.run() == analyse(tmp_path) == resume(tmp_path) == (21, 22)
    status = run_status(tmp_path)
    assert (status.done, status.budget, status.finished) == (50, 200, True)
    assert [each.choices["bound"] for each in status.manifest.rounds] == [16, 24, 20, 22, 21]


def test_a_run_stopped_between_rounds_resumes_and_extends(tmp_path):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        plan(Search(secret=5), 30, out=tmp_path, progress=stop).run()
    assert analyse(tmp_path) == (0, 8)
    assert resume(tmp_path) == (4, 8)
    assert resume(tmp_path, budget=100) == (5, 6)


def test_no_round_may_pass_the_budget():
    with pytest.raises(QdecideError, match="only 5 are left"):
        plan(Search(secret=5), 25).run()


def test_the_command_line_shows_a_result_of_any_type(qdecide):
    plan(Search(secret=9), 50, out="run").run()
    assert qdecide("status run --json").json["result"] == {"result": [9, 10]}
    assert "(9, 10)" in qdecide("resume run").out


def test_a_folder_never_causes_an_import(qdecide):
    plan(Search(secret=9), 10, out="run").run()
    manifest = Path("run/run.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"kind": "this"}))
    qdecide("status run").assert_refused("unknown kind 'this'")


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (Task("absent", 1), "does not exist"),
        (Task("ask", 1, {"z": np.zeros(1)}), "lacks the parameter 'a'"),
        (Task("ask", 1, {"z": np.zeros(1), "a": np.zeros(2)}), "differ in length"),
        (Task("wide", 0), "at least 1"),
    ],
)
def test_tasks_that_do_not_fit_their_circuits_are_refused_in_the_plan(task, cause, monkeypatch):
    monkeypatch.setattr(Bisection, "block", lambda *_: Block([task]))
    with pytest.raises(InputError, match=cause):
        plan(Search(secret=1), 10)


def test_a_study_planned_twice_keeps_nothing_of_the_first_device():
    first = plan(tomography_study(QuantumCircuit(1), method="ml"), 100, backend="aer")
    assert first.run().calibration is None
    assert plan(first.study, 100, backend="fake_manila").run().calibration is not None
    with pytest.raises(InputError, match="must be a Study"):
        plan(first.experiment, 100)


def test_a_study_says_what_it_expects_before_it_is_planned():
    assert "optimum 0.4167, classical 0.3750" in clustering_study(3).expectation()


def test_an_extension_that_could_not_be_analysed_changes_nothing(tmp_path):
    first = tomography(QuantumCircuit(1), method="minimax", shots=2, out=tmp_path, seed=1)
    with pytest.raises(InputError, match="copies"):
        resume(tmp_path, budget=1000)
    np.testing.assert_allclose(analyse(tmp_path).state, first.state)


def test_any_array_is_kept_as_metadata_and_other_objects_are_refused(tmp_path, monkeypatch):
    def block(self, size, choices, rng):
        kept = {"text": np.array(["a"]), "drawn": np.full(rng.integers(1, 99), np.inf)}
        return Block([Task("wide", 1)], kept)

    monkeypatch.setattr(Bisection, "block", block)
    monkeypatch.setattr(Bisection, "score", lambda _, b, s: (len(b.metadata["drawn"]), False))
    assert plan(Search(secret=1), 10, out=tmp_path).run() == analyse(tmp_path)
    monkeypatch.setattr(Bisection, "block", lambda *_: Block([Task("wide", 1)], {"bad": None}))
    with pytest.raises(InputError, match="metadata 'bad'"):
        plan(Search(secret=1), 10)


def test_an_experiments_gates_are_not_cancelled(monkeypatch):
    train = QuantumCircuit(1)
    for _ in range(100):
        train.x(0)
    train.measure_all()
    monkeypatch.setattr(Bisection, "circuits", lambda _: {"train": train})
    monkeypatch.setattr(Bisection, "block", lambda *_: Block([Task("train", 1)]))
    ready = plan(Search(secret=1), 10, backend=GenericBackendV2(2, seed=1))
    assert ready.circuits["train"].count_ops()["x"] == 100
