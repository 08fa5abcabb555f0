"""Looking at, finishing and extending a run from its folder."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from qiskit.providers import BackendV2

from qdecide.estimators.checks import flag, whole_number
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import find_device, reopen_device
from qdecide.experiments.backends.ledger import Job, read_jobs
from qdecide.experiments.backends.runner import Cost
from qdecide.experiments.io.files import PathLike, as_path
from qdecide.experiments.runs.experiment import MAX_BUDGET, Study
from qdecide.experiments.runs.folder import RunFolder, locked, stored_format
from qdecide.experiments.runs.format_1 import Format1Folder
from qdecide.experiments.runs.options import Progress, check_helpers
from qdecide.experiments.runs.plan import Execution, Plan
from qdecide.experiments.runs.run import Manifest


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


def open_folder(path: PathLike) -> RunFolder:
    """Read the records of a run in any format, without changing its folder."""
    folder = as_path(path)
    return (Format1Folder if stored_format(folder) == 1 else RunFolder).load(folder)


def status_of(folder: RunFolder) -> RunStatus:
    """How far the run in an open folder is."""
    manifest, sizes = folder.run.manifest, folder.run.manifest.block_sizes
    done, jobs = sum(sizes[index] for index in folder.measured()), read_jobs(folder.path).jobs
    return RunStatus(manifest, folder.run.experiment.study, done, manifest.budget, jobs)


def run_status(path: PathLike) -> RunStatus:
    """Read a run's progress from its folder alone. It changes nothing.

    Args:
        path: The run's folder.

    Returns:
        The progress of the run and the recorded state of its jobs.

    Raises:
        InputError: The folder holds no run, or is damaged.
    """
    return status_of(open_folder(path))


def analyse(path: PathLike) -> Any:
    """Conclude from a run's finished blocks, from its folder alone. It changes nothing.

    Args:
        path: The run's folder.

    Returns:
        The result of the run's study.

    Raises:
        InputError: The folder holds no run or no finished block, or is damaged.
    """
    folder = open_folder(path)
    if not (scores := folder.scores()):
        raise InputError(f"{path} holds no finished block yet")
    return folder.run.conclude(scores, folder.path)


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
    stored_format(out := as_path(path))
    check_helpers(executor, progress, approve)
    retry = flag("retry", retry)
    given = None if backend is None else find_device(backend)
    with locked(out):
        folder = open_folder(out)
        status, old, experiment = status_of(folder), folder.run.manifest, folder.run.experiment
        total = old.budget if budget is None else budget
        total = whole_number(status.study.unit, total, least=old.budget, most=MAX_BUDGET)
        # A damaged folder is refused here, before it is changed.
        scores = folder.scores()
        if status.finished and total == old.budget:
            return folder.run.conclude(scores, out)
        experiment.check_budget(total)
        run, circuits = folder.run.changed(budget=total, stopped=False), dict(folder.run.circuits)
        device = reopen_device(old.device, given)
        ready = Plan(experiment, device, circuits, run.manifest, out, executor, progress)
        ready.runner.check()
        # A run that ended early was approved up to its cap, but may now spend what it had left.
        added = total - (sum(old.block_sizes) if old.stopped else old.budget)
        going = Execution(ready, run, out, scores, retry)
        has_failed = any(job.state == "failed" for job in status.jobs)
        if device.is_paid and (added or (retry and has_failed) or not run.is_approved):
            further = ready.cost_of(experiment.forecast(added) if added else [])
            cost = further + ready.runner.remaining_cost(going.work())
            ready.runner.check(cost)
            if approve is not None:
                approve(ready, cost)
            # A run that goes on may still spend what was approved for its later rounds.
            earlier = 0 if old.stopped else old.approved_shots or 0
            going.run = run.changed(approved_shots=max(earlier, run.planned_shots) + further.shots)
        if isinstance(folder, Format1Folder):
            folder.migrate()
        return going.finish()
