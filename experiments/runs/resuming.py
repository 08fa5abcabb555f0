"""Looking at, finishing and extending a run from its folder."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from qiskit.providers import BackendV2

from qdecide.estimators.checks import whole_number
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device, find_device, ibm_device
from qdecide.experiments.backends.ibm.ledger import Job, read_jobs
from qdecide.experiments.io.files import PathLike, as_path
from qdecide.experiments.runs.blocks import BlockStore, Scores
from qdecide.experiments.runs.cost import Cost
from qdecide.experiments.runs.folder import Manifest, RunFolder
from qdecide.experiments.runs.options import MAX_BUDGET, Progress, check_helpers
from qdecide.experiments.runs.plan import Plan, checked_blocks, concluded
from qdecide.experiments.runs.study import Study


@dataclass(frozen=True)
class RunStatus:
    """How far a run is. `done` and `budget` count the study's unit; `jobs` are on hardware."""

    manifest: Manifest
    study: Study[Any, Any]
    done: int
    budget: int
    jobs: list[Job]


def run_status(path: PathLike) -> RunStatus:
    """Read a run's progress from its folder alone. It changes nothing."""
    folder = RunFolder(as_path(path))
    manifest = folder.manifest()
    store = BlockStore(folder.path, folder.study(), manifest.block_sizes)
    done = sum(size for index, size in enumerate(store.sizes) if store.has("bits", index))
    return RunStatus(manifest, store.study, done, sum(store.sizes), read_jobs(folder))


def analyse(path: PathLike) -> Any:
    """The result of a run's finished blocks, from its folder alone."""
    status = run_status(path)
    if not status.done:
        raise InputError(f"{path} holds no finished block yet")
    BlockStore(as_path(path), status.study, status.manifest.block_sizes).add_scores(
        scores := Scores()
    )
    return concluded(status.study, status.manifest, scores, as_path(path))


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
    """Finish a run, and return its result.

    A larger `budget` (the trials or shots in all) extends it, and `retry` sends failed jobs again.
    `backend` is needed only where the run's backend was an object that no name finds. `approve` is
    called before device time beyond the first plan is spent, and may raise to stop that.
    """
    folder = RunFolder(as_path(path))
    folder.manifest()
    check_helpers(executor, progress, approve)
    with folder.locked():
        status = run_status(path)
        manifest, study = status.manifest, status.study
        total = status.budget if budget is None else budget
        extra = (
            whole_number(study.unit, total, least=status.budget, most=MAX_BUDGET) - status.budget
        )
        if status.done == total:
            return analyse(path)
        sizes = manifest.block_sizes + (checked_blocks(study, extra) if extra else [])
        extended = manifest.model_copy(update={"block_sizes": sizes})
        device = _same_device(manifest, backend)
        ready = Plan(study, device, folder.compiled(), extended, folder.path, executor, progress)
        failed = [i for job in status.jobs if retry and job.state == "failed" for i in job.blocks]
        if approve is not None and device.kind == "ibm" and (extra or failed):
            added = sizes[len(manifest.block_sizes) :]
            approve(ready, ready.cost_of([*(sizes[index] for index in failed), *added]))
        return ready.finish(folder, retry=retry)


def service_states(status: RunStatus) -> dict[str, str]:
    """Ask IBM's service for the state of each job of a run, by its id."""
    from qdecide.experiments.backends.ibm.remote import listed_jobs
    from qdecide.experiments.backends.ibm.service import service_errors

    backend = _same_device(status.manifest, None).backend
    listed = listed_jobs(backend, status.manifest.id)
    with service_errors(backend):
        return {job.job_id(): str(job.status()).lower() for job in listed}


def _same_device(manifest: Manifest, backend: str | BackendV2 | None) -> Device:
    name = manifest.backend
    if backend is None and manifest.backend_kind == "ibm":
        return ibm_device(name)
    if backend is None and manifest.backend_kind != "ideal" and not name.startswith("fake_"):
        raise InputError(f"the run was on the backend object {name}: pass it to resume, in Python")
    device = find_device(name if backend is None else backend)
    if (device.name, device.kind) != (name, manifest.backend_kind):
        raise InputError(f"the run was on {name}, so it cannot go on with {device.name}")
    if manifest.noise_digest not in (None, device.noise_digest):
        raise InputError(f"the run was on {name} under another noise model than this backend's")
    return device
