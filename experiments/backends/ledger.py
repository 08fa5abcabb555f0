"""`jobs.json`: which shots went into which job on a service, and what became of it."""

from pathlib import Path

from pydantic import ValidationError

from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.backends.runner import Job

_FILE = "jobs.json"


class _Jobs(Record):
    jobs: list[Job]


def recorded_jobs(folder: Path) -> list[Job]:
    """Read the jobs of a run.

    Args:
        folder: The run's folder.

    Returns:
        The jobs in the order in which they were planned. A run on a simulator has none.

    Raises:
        InputError: The record is damaged.
    """
    file = folder / _FILE
    try:
        return _Jobs.model_validate_json(file.read_bytes()).jobs if file.exists() else []
    except ValidationError as error:
        raise InputError(f"{file} is damaged: {first_fault(error)}") from None
