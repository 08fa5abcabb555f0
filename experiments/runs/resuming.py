"""Looking at, finishing and extending a run from its folder."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from qiskit.providers import BackendV2

from qdecide.estimators.checks import flag, whole_number
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import find_device, reopen_device
from qdecide.experiments.backends.ledger import recorded_jobs
from qdecide.experiments.backends.runner import Cost, Job
from qdecide.experiments.io.files import PathLike, as_path
from qdecide.experiments.runs.blocks import BlockStore
from qdecide.experiments.runs.experiment import MAX_BUDGET, Study
from qdecide.experiments.runs.folder import FORMAT, RunFolder
from qdecide.experiments.runs.migration import migrate, readable
from qdecide.experiments.runs.options import Progress, check_helpers
from qdecide.experiments.runs.plan import Plan
from qdecide.experiments.runs.run import Manifest
from qdecide.experiments.runs.work import RunWork


@dataclass(frozen=True)
class RunStatus:
    """How far a run is.

    Attributes:
        manifest: The record of the run.
        study: What was asked.
        done: The part of the budget that has been measured, in the study's `unit`.
        budget: The whole budget.
        jobs: The jobs that were sent to a service, or are about to be.
    """

    manifest: Manifest
    study: Study[Any]
    done: int
    budget: int
    jobs: list[Job]

    @property
    def finished(self) -> bool:
        """Whether the run has used its budget, or has ended early by its own rule."""
        return self.manifest.stopped or self.done == self.budget


def run_status(path: PathLike) -> RunStatus:
    """Read a run's progress from its folder alone. It changes nothing.

    Args:
        path: The run's folder.

    Returns:
        The progress of the run and the recorded state of its jobs.

    Raises:
        InputError: The folder holds no run, or is damaged.
    """
    with readable(as_path(path)) as store:
        return _status(store, recorded_jobs(as_path(path)))


def _status(store: BlockStore, jobs: list[Job]) -> RunStatus:
    manifest, sizes = store.run.manifest, store.run.manifest.block_sizes
    done = sum(sizes[index] for index in store.measured())
    return RunStatus(manifest, store.run.experiment.study, done, manifest.budget, jobs)


def analyse(path: PathLike) -> Any:
    """Conclude from a run's finished blocks, from its folder alone. It changes nothing.

    Args:
        path: The run's folder.

    Returns:
        The result of the run's study.

    Raises:
        InputError: The folder holds no run or no finished block, or is damaged.
    """
    with readable(as_path(path)) as store:
        scores = store.scores()
    if not scores:
        raise InputError(f"{path} holds no finished block yet")
    return store.run.conclude(scores, as_path(path))


def resume(
    path: PathLike,
    *,
    budget: int | None = None,
    retry: bool = False,
    backend: str | BackendV2 | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    approve: Callable[[Plan[Any], Cost], None] | None = None,
) -> Any:
    """Finish or extend a run.

    Args:
        path: The run's folder.
        budget: A larger number of trials or shots in all, which extends the run.
        retry: Whether to send failed jobs again.
        backend: The run's backend, where that was an object that no name finds.
        executor: An executor to simulate on.
        progress: Called with the blocks done and the blocks in all.
        approve: Called with the plan and the further cost before any shot is paid for beyond the
            first plan. It may raise an error to stop that.

    Returns:
        The result of the run's study.

    Raises:
        InputError: The folder holds no run or is damaged, the backend is not the run's own, or the
            study could not be analysed at that budget. The folder is then unchanged.
        QdecideError: Another process is working on the folder, or a job failed.
    """
    folder = RunFolder(as_path(path))
    folder.format()
    check_helpers(executor, progress, approve)
    retry = flag("retry", retry)
    given = None if backend is None else find_device(backend)
    with folder.locked(), readable(folder.path) as store:
        run, status = store.run, _status(store, recorded_jobs(folder.path))
        total = status.budget if budget is None else budget
        total = whole_number(status.study.unit, total, least=status.budget, most=MAX_BUDGET)
        # A damaged folder is refused here, before it is changed.
        scores = store.scores()
        if status.finished and total == status.budget:
            return run.conclude(scores, folder.path)
        run.experiment.check_budget(total)
        manifest = run.manifest.model_copy(update={"budget": total, "stopped": False})
        device = reopen_device(manifest.device, given)
        circuits = dict(run.circuits)
        ready = Plan(run.experiment, device, circuits, manifest, folder.path, executor, progress)
        ready.runner.check()
        # A run that ended early was approved up to its cap, but may now spend what it had left.
        spent = sum(manifest.block_sizes) if run.manifest.stopped else status.budget
        further = run.experiment.forecast(total - spent) if total > spent else []
        has_failed = any(job.state == "failed" for job in status.jobs)
        if ready.runner.is_paid and (further or (retry and has_failed) or not run.is_approved):
            work = RunWork(run.experiment, manifest.rounds, manifest.seed)
            missing = [index for index in range(len(run.outlines)) if index not in scores]
            unsent = ready.runner.remaining_cost(work, missing, folder=folder.path, retry=retry)
            ready.runner.check(cost := ready.cost_of(further, unsent))
            if approve is not None:
                approve(ready, cost)
            # A run that goes on may still spend what was approved for its later rounds.
            earlier = 0 if run.manifest.stopped else run.manifest.approved_shots or 0
            approved = max(earlier, run.planned_shots) + cost.shots - unsent.shots
            manifest = manifest.model_copy(update={"approved_shots": approved})
        if folder.format() != FORMAT:
            migrate(folder, folder)
        return ready.finish(manifest, folder, scores, retry=retry)
