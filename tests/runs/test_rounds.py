"""An experiment in rounds, written from public names alone."""

import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2
from support.echo import Waiting, Waits

from qdecide.estimators import ComplexField, InputError, QdecideError
from qdecide.experiments import (
    Block,
    CircuitField,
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
        (Task("ask", 1, {"z": 0.0, "a": 0.0}), "a value for each row"),
        (Task("ask", 1, {"z": [], "a": []}), "a value for each row"),
        (Task("ask", 1, {"z": [np.nan], "a": [0]}), "'z'.*finite"),
        (Task("ask", 1, {"z": [1j], "a": [0]}), "'z' must be real"),
        (Task("ask", 1, {Parameter("z"): [0]}), "must be a str"),
        ("ask", "must be a Task"),
    ],
)
def test_tasks_that_do_not_fit_their_circuits_are_refused_in_the_plan(task, cause, monkeypatch):
    monkeypatch.setattr(Bisection, "block", lambda *_: Block([task]))
    with pytest.raises(InputError, match=cause):
        plan(Search(secret=1), 10)


@pytest.mark.parametrize(
    ("method", "mistake", "cause"),
    [
        ("block", lambda *_: [Task("wide", 1)], "must be a Block"),
        ("block", lambda *_: Block(Task("wide", 1)), "a list of at least one"),
        ("block", lambda *given: Block([Task("wide", given[3].integers(1, 999))]), "on its rng"),
        ("circuits", lambda _: [QuantumCircuit(1, 1)], "must return a dict"),
        ("circuits", lambda _: {"ask": QuantumCircuit(1)}, "measures nothing"),
        ("next_round", lambda *_: [10], "must be a Round"),
    ],
)
def test_other_mistakes_are_named_in_the_plan(method, mistake, cause, monkeypatch):
    monkeypatch.setattr(Bisection, method, mistake)
    with pytest.raises(InputError, match=cause):
        plan(Search(secret=1), 10)


def test_a_small_remainder_or_extension_never_leaves_rows_without_shots(tmp_path, monkeypatch):
    def block(self, size, choices, rng):
        return Block([Task("wait", size // 4, {"wait": [0] * 4, "angle": [np.pi] * 4})])

    monkeypatch.setattr(Waits, "block", block)
    assert plan(Waiting(microseconds=[]), 100_003, out=tmp_path).run() == [1] * 4
    with pytest.raises(InputError, match=r"block of 3 trials.*at least 1"):
        resume(tmp_path, budget=100_006)
    assert run_status(tmp_path).finished


def test_a_subclass_reopens_as_itself_and_keeps_its_arrays_and_circuits(tmp_path):
    class Carrying(Search):
        amplitudes: ComplexField
        circuit: CircuitField

        def resolve(self, device, budget):
            return Returning(study=self)

    class Returning(Bisection):
        study: Carrying

        def conclude(self, scores, provenance):
            return (0, 2) if provenance is None else self.study

    circuit = QuantumCircuit(1)
    circuit.delay(3, 0, unit="us")
    plan(Carrying(secret=1, amplitudes=[0.6, 0.8j], circuit=circuit), 10, out=tmp_path).run()
    assert (analyse(tmp_path).amplitudes.tolist(), analyse(tmp_path).circuit) == (
        [0.6, 0.8j],
        circuit,
    )


def test_a_study_that_would_not_reopen_is_refused_before_it_runs(tmp_path):
    class Raw(Search):
        values: np.ndarray

        def resolve(self, device, budget):
            return (Declared if self.secret else Bisection)(study=self)

    class Declared(Bisection):
        study: Raw

    for secret, cause in enumerate(["needs `study: Raw`", "FloatField"]):
        with pytest.raises(InputError, match=cause):
            plan(Raw(secret=secret, values=np.zeros(2)), 10, out=tmp_path).run()
    assert not list(tmp_path.iterdir())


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
