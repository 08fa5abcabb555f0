"""A run that is ready to start: what it will cost, and carrying it out round by round."""

import logging
import shlex
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Unpack

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.checks import require_type, whole_number
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.seeds import recorded_seed
from qdecide.experiments.backends.device import Device, DeviceRecord, find_device
from qdecide.experiments.backends.factory import make_runner
from qdecide.experiments.backends.runner import Cost, Program, Runner
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.io.files import check_new_folder
from qdecide.experiments.report.versions import versions
from qdecide.experiments.runs.blocks import BlockStore
from qdecide.experiments.runs.experiment import Experiment, History, Result, Round, Study
from qdecide.experiments.runs.folder import RunFolder
from qdecide.experiments.runs.options import Progress, RunOptions, checked_options
from qdecide.experiments.runs.run import Manifest, Run, outlines
from qdecide.experiments.runs.work import RunWork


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

    def cost_of(self, rounds: Iterable[Round], *others: Cost) -> Cost:
        """Count what some rounds take, together with any other costs. No job spans two rounds."""
        costs = [*others, *(self.runner.cost(outlines(self.experiment, [r])) for r in rounds)]
        totals: dict[str, Any] = {
            name: sum(getattr(cost, name) for cost in costs)
            for name in ("jobs", "shots", "device_seconds", "circuits")
            if getattr(costs[0], name) is not None
        }
        return replace(costs[0], **totals)

    def blocks(self, start: int = 0) -> Iterator[Block]:
        """Make the blocks of the rounds chosen so far, from the one numbered `start` on."""
        seeded = RunWork(self.experiment, self.manifest.rounds, self.manifest.seed)
        return map(seeded.block, range(start, len(self.manifest.block_sizes)))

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
        # What cannot be simulated or sent is refused before a folder is made.
        self.runner.check(self.cost if self.runner.is_paid else None)
        out = self.with_folder().out if self.runner.is_paid else self.out
        if out is None:
            return self.finish(self.manifest, None, {})
        folder = RunFolder(check_new_folder(out))
        with folder.locked():
            if (out / "run.json").exists():
                raise InputError(f"{out} has just been taken by another run")
            # Only a folder needs the whole record, which takes seconds for a large noise model.
            record = self.device.record()
            approved = self.cost.shots if self.runner.is_paid else None
            manifest = self.manifest.model_copy(
                update={"device": record, "approved_shots": approved}
            )
            folder.create(Run(manifest, self.experiment, self.circuits))
            return self.finish(manifest, folder, {})

    def finish(
        self,
        manifest: Manifest,
        folder: RunFolder | None,
        scores: dict[int, Any],
        *,
        retry: bool = False,
    ) -> Result:
        """Run the blocks that have no score yet, then the further rounds, in a locked folder."""
        path = None if folder is None else folder.path
        run = Run(manifest, self.experiment, self.circuits)
        while True:
            if folder is not None:
                folder.write("run.json", run.manifest)
            if not run.is_approved:
                raise QdecideError(
                    f"the next round would bring the run to {run.planned_shots:,} shots, past the "
                    f"{run.manifest.approved_shots:,} of its plan, and was not sent: "
                    f"qdecide resume {shlex.quote(str(path))} shows its cost and asks"
                )
            self._sample(run, scores, None if path is None else BlockStore(path, run), retry)
            ordered = [scores[index] for index in sorted(scores)]
            history = History(run.manifest.budget, run.manifest.rounds, ordered, run.manifest.seed)
            if run.manifest.stopped or not history.remaining:
                return run.conclude(scores, path)
            following = _checked_round(self.experiment, history)
            change = {"rounds": [*history.rounds, following]} if following else {"stopped": True}
            run = replace(run, manifest=run.manifest.model_copy(update=change))

    def _sample(
        self, run: Run[Result], scores: dict[int, Any], store: BlockStore | None, retry: bool
    ) -> None:
        """Add the scores of the missing blocks, and keep their shots in `store`."""
        manifest, total = run.manifest, len(run.manifest.block_sizes)
        missing = [index for index in range(total) if index not in scores]
        if not missing:
            return
        work = RunWork(run.experiment, manifest.rounds, manifest.seed, keep=store is not None)
        if store is not None and self.runner.is_paid:
            for index in missing:
                if not store.has("blocks", index):
                    store.write_block(index, work.block(index))
            work = replace(work, sent=store)
        self._report(len(scores), total)
        arriving = self.runner.run(
            work,
            missing,
            run_id=manifest.id,
            folder=None if store is None else store.path,
            executor=self.executor,
            retry=retry,
        )
        with closing(arriving):
            for index, (scores[index], kept) in arriving:
                if store is not None and kept is not None:
                    store.write_block(index, kept[0])
                    store.write_shots(index, kept[1])
                self._report(len(scores), total)

    def _report(self, done: int, total: int) -> None:
        report_progress(f"Sampling on {self.device.name}", done, total)
        if self.progress is not None:
            self.progress(done, total)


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
    experiment.check_budget(budget)
    seed = recorded_seed(options["seed"])
    if (first := _checked_round(experiment, History(budget, seed=seed))) is None:
        raise InputError(f"a budget of {budget:,} {study.unit} is too small for this study")
    circuits = experiment.compile(device)
    _check_block(
        experiment.block(first.sizes[0], first.choices, np.random.default_rng(0)), circuits
    )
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
    return Plan(
        experiment,
        device,
        circuits,
        manifest,
        out,
        options.get("executor"),
        options.get("progress"),
    )


def _checked_round(experiment: Experiment[Any, Any], history: History[Any]) -> Round | None:
    """The experiment's next round, which may never spend more than was approved."""
    following = experiment.next_round(history)
    if following is not None and sum(following.sizes) > history.remaining:
        raise QdecideError(
            f"the experiment chose a round of {sum(following.sizes):,} {experiment.study.unit}, "
            f"but only {history.remaining:,} are left"
        )
    return following


def _check_block(block: Block, circuits: dict[str, QuantumCircuit]) -> None:
    """Refuse a block that cannot be run or stored now, and not in the middle of a run."""
    for name, value in block.metadata.items():
        if np.asarray(value).dtype.hasobject:
            raise InputError(f"a block's metadata {name!r} must be an array of numbers or text")
    for task in block.tasks:
        whole_number("the shots of a task", task.shots)
        if task.circuit not in circuits:
            raise InputError(f"a task names the circuit {task.circuit!r}, which does not exist")
        needed = {parameter.name for parameter in circuits[task.circuit].parameters}
        if missing := needed - task.parameters.keys():
            raise InputError(f"a task for {task.circuit!r} lacks the parameter {min(missing)!r}")
        if any(len(column) != task.rows for column in task.parameters.values()):
            raise InputError(f"the parameters of a task for {task.circuit!r} differ in length")
