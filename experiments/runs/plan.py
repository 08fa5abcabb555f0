"""A run that is ready to start: what it will cost, and carrying it out round by round."""

import logging
import shlex
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, Unpack

from qiskit import QuantumCircuit

from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.seeds import recorded_seed
from qdecide.experiments.backends.device import Device, DeviceRecord, find_device
from qdecide.experiments.backends.factory import make_runner
from qdecide.experiments.backends.runner import Cost, Program, Runner, Work
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.io.files import check_new_folder
from qdecide.experiments.report.versions import versions
from qdecide.experiments.runs import checks
from qdecide.experiments.runs.experiment import Experiment, History, Result, Round, Study
from qdecide.experiments.runs.folder import RunFolder, locked
from qdecide.experiments.runs.options import Progress, RunOptions, checked_options
from qdecide.experiments.runs.run import Manifest, Run, drawn_block, outlines


@dataclass(frozen=True)
class Plan(Generic[Result]):
    """A study resolved and compiled for a device. Nothing is written or sent before `run`.

    Attributes:
        experiment: The study with every choice made for the device.
        device: The device.
        circuits: The compiled circuits, by name.
        manifest: The record of the run that its folder will hold.
        out: The folder to keep the run in.
        executor: The executor to simulate on.
        progress: Called with the blocks done and the blocks in all.
    """

    experiment: Experiment[Any, Result]
    device: Device
    circuits: dict[str, QuantumCircuit]
    manifest: Manifest
    out: Path | None = None
    executor: Executor | None = None
    progress: Progress | None = None

    @property
    def study(self) -> Study[Result]:
        """What was asked. It can be planned again, on any device."""
        return self.experiment.study

    @property
    def compiled(self) -> list[QuantumCircuit]:
        """The compiled circuits, in the order of `cost.two_qubit_gates`."""
        return list(self.circuits.values())

    @cached_property
    def expected(self) -> str:
        """What the run should give."""
        return self.experiment.predict(self.device, self.circuits, self.manifest.budget)

    @cached_property
    def runner(self) -> Runner:
        """What submits the tasks to the device, and collects their shots."""
        experiment = self.experiment
        program = Program(self.circuits, experiment.twirl, experiment.simulation_method())
        return make_runner(self.device, program)

    @cached_property
    def cost(self) -> Cost:
        """The jobs, shots, gates and device time of the run, or the most if it may stop early."""
        return self.cost_of(self.experiment.forecast(self.manifest.budget))

    def cost_of(self, rounds: Iterable[Round]) -> Cost:
        """Count what some rounds take. No job spans two rounds."""
        costs = [self.runner.cost(outlines(self.experiment, each)) for each in rounds]
        return replace(sum(costs, self.runner.cost([])), is_forecast=len(costs) > 1)

    def blocks(self, start: int = 0) -> Iterator[Block]:
        """Make the blocks of the rounds chosen so far, from the one numbered `start` on."""
        indices = range(start, len(self.manifest.block_sizes))
        return (drawn_block(self.experiment, self.manifest, index) for index in indices)

    def with_folder(self) -> "Plan[Result]":
        """Return this plan with a folder: the one asked for, or a new one whose path is logged."""
        if self.out is not None:
            return self
        path = Path(f"qdecide-run-{self.manifest.id[:8]}").absolute()
        logging.getLogger("qdecide").warning("This run is kept in %s", path)
        return replace(self, out=path)

    def run(self) -> Result:
        """Run every round and conclude. A run whose shots cost money always keeps a folder.

        Returns:
            The study's result.

        Raises:
            InputError: The folder is taken, or the account has too little device time left.
            QdecideError: A job or a worker failed. The folder then resumes.
        """
        is_paid, run = self.device.is_paid, Run(self.manifest, self.experiment, self.circuits)
        # What cannot be simulated, sent or stored is refused before a folder is made.
        self.runner.check(self.cost if is_paid else None)
        if (out := self.with_folder().out if is_paid else self.out) is None:
            return Execution(self, run).finish()
        checks.check_storable(self.experiment)
        with locked(check_new_folder(out)):
            if (out / "run.json").exists():
                raise InputError(f"{out} has just been taken by another run")
            # Only a folder needs the whole record, which takes seconds for a large noise model.
            approved = self.cost.shots if is_paid else None
            run = run.changed(device=self.device.record(), approved_shots=approved)
            RunFolder(out, run).create()
            return Execution(self, run, out).finish()


@dataclass
class Execution(Generic[Result]):
    """A run that is being carried out, whose folder, if it has one, is locked.

    Attributes:
        ready: The plan, which has the runner and the caller's options.
        run: The run with the rounds chosen so far.
        out: The folder.
        scores: The score of each measured block, under its number.
        retry: Whether to send failed jobs again.
    """

    ready: Plan[Result]
    run: Run[Result]
    out: Path | None = None
    scores: dict[int, Any] = field(default_factory=dict)
    retry: bool = False

    def finish(self) -> Result:
        """Measure the blocks that have no score yet, then the further rounds, and conclude."""
        while True:
            if len(self.scores) < len(self.run.manifest.block_sizes):
                self._save()
                self._measure()
            run, manifest = self.run, self.run.manifest
            ordered = [self.scores[index] for index in sorted(self.scores)]
            history = History(manifest.budget, manifest.rounds, ordered, manifest.seed)
            if not history.remaining:
                break
            if (following := run.experiment.next_round(history)) is None:
                self.run = run.changed(stopped=True)
                self._save()
                report_progress(self._title, 1, 1)
                break
            checks.check_round(run.experiment, run.circuits, following, history.remaining)
            self.run = run.changed(rounds=[*manifest.rounds, following])
        return self.run.conclude(self.scores, self.out)

    def work(self) -> Work:
        """The blocks that have no score yet."""
        manifest, sizes = self.run.manifest, self.run.manifest.block_sizes
        done = sum(sizes[index] for index in self.scores)

        def scored(index: int, score: Any) -> None:
            nonlocal done
            self.scores[index], done = score, done + sizes[index]
            self._report(done, len(sizes))

        return Work(
            indices=[index for index in range(len(sizes)) if index not in self.scores],
            block=partial(drawn_block, self.run.experiment, manifest),
            score=self.run.experiment.score,
            scored=scored,
            store=None if self.out is None else RunFolder(self.out, self.run).write_shots,
            folder=self.out,
            run_id=manifest.id,
            seed=manifest.seed,
            executor=self.ready.executor,
            retry=self.retry,
        )

    def _measure(self) -> None:
        run, work, sizes = self.run, self.work(), self.run.manifest.block_sizes
        if not run.is_approved:
            raise QdecideError(
                f"the next round would bring the run to {run.planned_shots:,} shots, past the "
                f"{run.manifest.approved_shots:,} of its plan, and was not sent: "
                f"qdecide resume {shlex.quote(str(self.out))} shows its cost and asks"
            )
        if self.out is not None and self.ready.device.is_paid:
            # A job may be collected by another release, which could draw other blocks.
            folder = RunFolder(self.out, run)
            for index in work.indices:
                if not folder.is_drawn(index):
                    folder.write_block(index, work.block(index))
            work = replace(work, block=folder.read_block)
        self._report(sum(sizes[index] for index in self.scores), len(sizes))
        self.ready.runner.run(work)

    @property
    def _title(self) -> str:
        return f"Sampling on {self.ready.device.name}"

    def _save(self) -> None:
        if self.out is not None:
            RunFolder(self.out, self.run).write_manifest()

    def _report(self, done: int, blocks: int) -> None:
        report_progress(self._title, done, self.run.manifest.budget)
        if self.ready.progress is not None:
            self.ready.progress(len(self.scores), blocks)


def plan(study: Study[Result], budget: int, **options: Unpack[RunOptions]) -> Plan[Result]:
    """Prepare a study for a backend. It asks nothing and sends nothing.

    Args:
        study: What is to be measured, as from `clustering_study` or `tomography_study`.
        budget: The trials to run, or the shots for tomography.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        The plan, which shows its `cost` and starts with `run`.

    Raises:
        InputError: An argument is wrong, or the backend cannot run the study.

    Examples:
        >>> from qdecide.experiments import clustering_study
        >>> plan(clustering_study(2, shots=10), 500, backend="aer").cost.two_qubit_gates
        (1, 0)
    """
    require_type("study", study, Study)
    options = checked_options(budget, options, study.unit)
    budget, device = int(budget), find_device(options["backend"])
    experiment = study.resolve(device, budget)
    checks.check_experiment(experiment)
    experiment.check_budget(budget)
    seed = recorded_seed(options["seed"])
    if (first := experiment.next_round(History(budget, seed=seed))) is None:
        raise InputError(f"a budget of {budget:,} {study.unit} is too small for this study")
    circuits = experiment.compile(device)
    checks.check_round(experiment, circuits, first, budget)
    manifest = Manifest(
        id=uuid.uuid4().hex,
        kind=experiment.kind,
        device=DeviceRecord(name=device.name, kind=device.kind),
        seed=seed,
        budget=budget,
        rounds=[first],
        layouts={name: active_qubits(circuit) for name, circuit in circuits.items()},
        versions=versions(),
    )
    out = None if options["out"] is None else Path(options["out"])
    helpers = options.get("executor"), options.get("progress")
    return Plan(experiment, device, circuits, manifest, out, *helpers)
