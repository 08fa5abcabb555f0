"""Other vendors' backends, imitated on Aer with the habits that their providers have."""

import itertools
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2, JobStatus, Options
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.result import Counts
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from support.echo import Waiting, as_given, echo

from qdecide.estimators import QdecideError
from qdecide.experiments import (
    Block,
    Experiment,
    Round,
    Study,
    Task,
    analyse,
    measure_risk,
    plan,
    resume,
    risk_study,
    run_status,
)


class Vendor(BackendV2):
    """`alter` changes each histogram, and `on_result` is called with each job's number."""

    max_circuits = 4
    target = Target.from_configuration(["rx", "ry", "rz", "rxx", "measure", "delay"], num_qubits=4)

    def __init__(self, cap=100, stated_as="max_shots"):
        super().__init__(name="vendor")
        self.cap, self.calls, self.jobs = cap, [], []
        self.alter, self.on_result = lambda counts: counts, lambda number: None
        if stated_as == "max_shots":
            self.max_shots = cap
        elif stated_as == "configuration":
            self.configuration = lambda: SimpleNamespace(max_shots=cap)
        elif stated_as == "validator":
            self.options.set_validator("shots", (1, cap))

    @classmethod
    def _default_options(cls):
        return Options(shots=100)

    @property
    def shots(self):
        return sum(circuits * shots for circuits, shots in self.calls)

    def run(self, circuits, shots):
        assert shots <= self.cap
        assert len(circuits) <= self.max_circuits
        number = len(self.calls)
        self.calls.append((len(circuits), shots))
        done = AerSimulator().run(circuits, shots=shots, seed_simulator=number << 32).result()

        def result():
            self.on_result(number)
            return SimpleNamespace(get_counts=lambda i: Counts(self.alter(done.get_counts(i))))

        job = SimpleNamespace(job_id=lambda: str(number), result=result)
        job.status = lambda: JobStatus.QUEUED
        self.jobs.append(job)
        return job


class FindingVendor(Vendor):
    def retrieve_job(self, job_id):
        return self.jobs[int(job_id)]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fail_once(error, at):
    seen = itertools.count()

    def on_result(number):
        if number == at and next(seen) == 0:
            raise error

    return on_result


@pytest.mark.parametrize(
    ("stated_as", "cap", "circuits"),
    [("max_shots", 500, 19), ("configuration", 500, 19), ("validator", 500, 19), (None, 2000, 9)],
)
def test_jobs_keep_to_the_caps_and_are_what_the_plan_counts(stated_as, cap, circuits):
    vendor = Vendor(cap, stated_as)
    ready = echo([(2, 2011), (0, 1000), (4, 7)], vendor)
    assert ready.run() == vendor.shots == ready.cost.shots
    assert len(vendor.calls) == ready.cost.jobs
    assert sum(count for count, _ in vendor.calls) == ready.cost.circuits <= circuits


def test_a_delay_may_be_a_parameter():
    ready = plan(Waiting(microseconds=[5, 0, 70]), 100, backend=(vendor := Vendor()))
    assert (ready.run(), vendor.calls) == ([0, 1, 0], [(3, 100)])


def test_a_folder_is_kept_and_shots_are_independent():
    result = measure_risk(
        bloch=(0.3, -0.5, 0.6), copies=3, trials=2000, backend=Vendor(1000), seed=1
    )
    assert abs(result.measured.distance(result.analytic)) < 4.5
    assert analyse(result.provenance.folder).measured == result.measured


@pytest.mark.parametrize("excess", [-2, 2])
def test_rounded_totals_are_accepted(excess):
    vendor, circuit = Vendor(), QuantumCircuit(2)
    circuit.measure_all()
    vendor.alter = lambda _: {"00": 50 + excess, "01": 25, "10": 15, "11": 10}
    counts = as_given(circuit, vendor, shots=100).run()
    assert sum(counts.values()) == 100
    np.testing.assert_allclose([counts[n] for n in range(4)], [50, 25, 15, 10], atol=2)


def test_a_total_that_is_far_off_is_a_failed_job():
    vendor = Vendor()
    vendor.alter = lambda counts: {key: count // 2 for key, count in counts.items()}
    with pytest.raises(QdecideError, match="50 shots came back, and 100 were asked"):
        echo([(1, 100)], vendor).run()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ConnectionError("lost")])
def test_a_vendor_that_finds_its_jobs_is_never_paid_twice(error):
    vendor = FindingVendor()
    vendor.on_result = fail_once(error, at=1)
    with pytest.raises((KeyboardInterrupt, QdecideError)):
        echo([(6, 100)], vendor, blocks=2).run()
    assert resume("run", backend=vendor) == vendor.shots == 1200


@pytest.mark.parametrize("error", [KeyboardInterrupt(), RuntimeError("lost")])
def test_with_any_other_vendor_a_stop_loses_one_job_at_most(error):
    vendor = Vendor()
    vendor.on_result = fail_once(error, at=1)
    with pytest.raises((KeyboardInterrupt, QdecideError)):
        echo([(6, 100)], vendor, blocks=2).run()
    with pytest.raises(QdecideError, match="1 of 3 jobs"):
        resume("run", backend=vendor)
    assert vendor.shots == 1200
    assert resume("run", backend=vendor, retry=True) == 1200
    assert vendor.shots == 1600


def test_after_a_refusal_no_further_job_is_sent():
    vendor = Vendor()
    vendor.cap = 1
    with pytest.raises(QdecideError, match="AssertionError"):
        echo([(12, 100)], vendor).run()
    assert [job.state for job in run_status("run").jobs] == ["failed", "planned", "planned"]
    vendor.cap = 100
    assert resume("run", backend=vendor, retry=True) == vendor.shots == 1200
    assert not list(Path("run/jobs").iterdir())


def test_a_job_that_the_vendor_has_lost_does_not_block_the_rest():
    vendor = FindingVendor()
    vendor.on_result = fail_once(KeyboardInterrupt(), at=0)
    with pytest.raises(KeyboardInterrupt):
        echo([(4, 100)], vendor, blocks=3).run()
    lost = vendor.jobs.pop()
    with pytest.raises(QdecideError, match="1 of 3 jobs"):
        resume("run", backend=vendor)
    assert analyse("run") == 800
    vendor.jobs.append(lost)
    assert resume("run", backend=vendor) == vendor.shots == 1200


def test_only_simulators_on_this_machine_are_free():
    class Capped(GenericBackendV2):
        max_shots = 100

        def run(self, circuits, **options):
            return super().run(circuits, **options)

    free = [
        AerSimulator(),
        BasicSimulator(),
        GenericBackendV2(3, noise_info=False),
        GenericBackendV2(3),
    ]
    assert not any(plan(risk_study(), 10, backend=backend).device.is_paid for backend in free)
    for backend in (Vendor(stated_as=None), Capped(3)):
        assert plan(risk_study(), 1000, backend=backend).device.is_paid


def test_no_more_is_paid_for_once_a_result_is_lost(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    vendor = Vendor()

    def lost(number):
        raise ConnectionError

    vendor.on_result = lost
    with pytest.raises(QdecideError, match="gave no result"):
        measure_risk(trials=2000, backend=vendor, out="run")
    assert len(vendor.calls) == 1


def test_a_result_is_fetched_again_while_its_job_is_in_hand(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    vendor = Vendor()
    vendor.on_result = fail_once(ConnectionError(), at=1)
    assert measure_risk(trials=1000, backend=vendor).measured.trials == vendor.shots == 1000


def test_retry_pays_nothing_for_a_result_that_can_be_read_by_then():
    vendor = FindingVendor()
    vendor.alter = lambda counts: {"0": 1}
    with pytest.raises(QdecideError, match="--retry"):
        measure_risk(trials=300, backend=vendor, out="run")
    vendor.alter = lambda counts: counts
    assert resume("run", backend=vendor, retry=True).measured.trials == vendor.shots == 300


class Growing(Study):
    def resolve(self, device, budget):
        return GrowingExperiment(study=self)


class GrowingExperiment(Experiment):
    """Its second round has five times the shots that the default forecast expects."""

    kind: ClassVar[str] = "test-growing"
    study: Growing

    def circuits(self):
        return {"only": QuantumCircuit(1).measure_all(inplace=False)}

    def next_round(self, history):
        if history.rounds:
            return Round(sizes=[history.remaining], choices={"factor": 5})
        return Round(sizes=[50], choices={"factor": 1})

    def block(self, size, choices, rng):
        return Block([Task("only", size * int(choices["factor"]))])

    def score(self, block, shots):
        return shots[0].num_shots

    def conclude(self, scores, provenance):
        return sum(scores)


def test_a_round_past_the_plan_waits_for_approval():
    vendor, asked = Vendor(), []
    ready = plan(Growing(), 100, backend=vendor, out="run")
    with pytest.raises(QdecideError, match="300 shots, past the 100"):
        ready.run()
    assert vendor.shots == 50
    found = resume("run", backend=vendor, approve=lambda plan, cost: asked.append(cost.shots))
    assert (found, vendor.shots, asked) == (300, 300, [250])
    assert ready.cost_of(ready.experiment.forecast(7)).shots == 7
