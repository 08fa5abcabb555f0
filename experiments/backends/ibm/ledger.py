"""`jobs.json`: which blocks went into which job on IBM's service, and what became of it."""

from typing import Literal

from qdecide.estimators.schema import Record
from qdecide.experiments.runs.folder import RunFolder

_FILE = "jobs.json"


class Job(Record):
    """A job. `sending` is written before the request, so a crash leaves a trace to look for."""

    blocks: list[int]
    attempt: int = 1
    state: Literal["planned", "sending", "sent", "done", "failed"] = "planned"
    id: str | None = None
    reason: str = ""
    duplicates: tuple[str, ...] = ()


class Ledger(Record):
    """A run's jobs, numbered from 0."""

    jobs: list[Job]


def read_jobs(folder: RunFolder) -> list[Job]:
    """The recorded jobs; none for a run that has sent nothing."""
    return list(folder.read(_FILE, Ledger).jobs) if (folder.path / _FILE).exists() else []


def write_jobs(folder: RunFolder, jobs: list[Job]) -> None:
    """Record the jobs."""
    folder.write(_FILE, Ledger(jobs=jobs))


def job_tags(run_id: str, number: int, job: Job) -> list[str]:
    """The tags that find a job again: one for its run, and one for this attempt at its blocks."""
    return [run_tag(run_id), f"job-{number}-try-{job.attempt}"]


def run_tag(run_id: str) -> str:
    """The tag that all jobs of a run carry."""
    return f"qdecide-{run_id[:16]}"
