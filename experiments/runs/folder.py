"""A run's records on disk. Nothing is pickled."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import ValidationError

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.io.files import LOCK_NAME, replaceable, write_atomically
from qdecide.experiments.runs.experiment import experiment_class
from qdecide.experiments.runs.run import Manifest, Run

FORMAT = 2
Stored = TypeVar("Stored", bound=Record)


class _Compiled(Record):
    circuits: dict[str, CircuitField]


class RunFolder:
    """The records of one run, each written in one step. `BlockStore` keeps its arrays."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, run: Run[Any]) -> None:
        """Write a run's records. The manifest goes last, so a folder that has one is whole."""
        with replaceable(self.path, "experiment.json", "compiled.json"):
            self.write("experiment.json", run.experiment)
            self.write("compiled.json", _Compiled(circuits=dict(run.circuits)))
            self.write("run.json", run.manifest)

    def format(self) -> int:
        """Read the number of the folder's format, and refuse one that is not known."""
        file = self.path / "run.json"
        if not file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        try:
            version = json.loads(file.read_bytes())["format"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{file} is damaged: it is not a run's manifest") from None
        if version not in range(1, FORMAT + 1):
            raise InputError(
                f"{file} has format {version!r}, and this qdecide reads formats up to {FORMAT}"
            )
        return int(version)

    def load(self) -> Run[Any]:
        """Read the records of a folder in the present format."""
        manifest = self.read("run.json", Manifest)
        experiment = self.read("experiment.json", experiment_class(manifest.kind))
        circuits = self.read("compiled.json", _Compiled).circuits
        if circuits.keys() != manifest.layouts.keys():
            raise InputError(f"{self.path} is damaged: compiled.json does not fit run.json")
        return Run(manifest, experiment, circuits)

    def read(self, name: str, schema: type[Stored]) -> Stored:
        """Read one of the run's JSON records."""
        try:
            return schema.model_validate_json((self.path / name).read_bytes())
        except ValidationError as error:
            raise InputError(f"{self.path / name} is damaged: {first_fault(error)}") from None

    def write(self, name: str, record: Record) -> None:
        """Write one of the run's JSON records."""
        write_atomically(self.path / name, record.model_dump_json() + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from working on this run. The lock ends with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / LOCK_NAME).acquire(timeout=0)
        except Timeout:
            raise QdecideError(f"another process is working on {self.path}") from None
        with held:
            yield
