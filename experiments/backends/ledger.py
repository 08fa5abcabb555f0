"""`jobs.json`: which shots went into which job on a service, and what became of it.

The shots of a finished job wait in `jobs/` until all its blocks are whole and stored.
"""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.backends.packing import PackedJob
from qdecide.experiments.backends.runner import Job
from qdecide.experiments.io.files import write_atomically


class LedgerJob(Job):
    """A job with its content. Format 1 stored none, since its jobs held whole blocks."""

    packed: PackedJob = PackedJob(0, [])


class _Content(Record):
    jobs: list[LedgerJob]
    open_batch: str | None = None


class Ledger:
    """The jobs of the run in a folder. Every change is on the disk before its method returns.

    Attributes:
        file: The path of `jobs.json`.
        jobs: The jobs, numbered from 0.
        open_batch: The id of a batch that has been opened and not yet closed.
    """

    def __init__(self, folder: Path) -> None:
        self.file = folder / "jobs.json"
        content = _Content(jobs=[])
        if self.file.exists():
            try:
                content = _Content.model_validate_json(self.file.read_bytes())
            except ValidationError as error:
                raise InputError(f"{self.file} is damaged: {first_fault(error)}") from None
        self.jobs, self.open_batch = content.jobs, content.open_batch

    def save(self) -> None:
        """Write the jobs as they now are."""
        content = _Content(jobs=self.jobs, open_batch=self.open_batch)
        write_atomically(self.file, content.model_dump_json() + "\n")

    def update(self, number: int, **changes: Any) -> None:
        """Change some fields of a job."""
        changed = self.jobs[number].model_copy(update=changes)
        if changed != self.jobs[number]:
            self.jobs[number] = changed
            self.save()

    def set_open_batch(self, batch: str | None) -> None:
        """Note the batch that must be closed, or that there is none."""
        self.open_batch = batch
        self.save()

    def shots_file(self, number: int) -> Path:
        """Where the shots of a finished job wait."""
        return self.file.with_name("jobs") / f"{number:06}.npz"

    def write_shots(self, number: int, pieces: Sequence[NDArray[np.uint8]]) -> None:
        """Keep the packed bits of each of a job's pieces, and mark the job as done."""
        buffer = io.BytesIO()
        np.savez(buffer, *pieces, allow_pickle=False)
        write_atomically(self.shots_file(number), buffer.getvalue())
        self.update(number, state="done", reason="")

    def read_shots(self, number: int, position: int, into: NDArray[np.uint8]) -> None:
        """Copy the packed bits of the piece at this position of a job into an array."""
        file = self.shots_file(number)
        try:
            with np.load(file, allow_pickle=False) as arrays:
                np.copyto(into, arrays[f"arr_{position}"].reshape(into.shape), casting="no")
        except Exception as error:  # NumPy and zipfile share no class of error.
            raise InputError(f"{file} is damaged ({error}): delete it, and resume") from None


def recorded_jobs(folder: Path) -> list[Job]:
    """Read the jobs of a run.

    Args:
        folder: The run's folder.

    Returns:
        The jobs in the order in which they were planned. A run on a simulator has none.

    Raises:
        InputError: The record is damaged.
    """
    return [Job(**job.model_dump(exclude={"packed"})) for job in Ledger(folder).jobs]
