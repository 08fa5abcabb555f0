"""A run on disk: what was asked, and the circuits that answer it. Nothing is pickled."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import Field, NonNegativeInt, ValidationError

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.backends.device import DeviceKind
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.io.files import LOCK_NAME, write_atomically
from qdecide.experiments.runs.catalogue import study_class
from qdecide.experiments.runs.options import MAX_BUDGET
from qdecide.experiments.runs.study import Study

FORMAT = 1
Stored = TypeVar("Stored", bound=Record)


class Manifest(Record):
    """`run.json`. `parameters[i]` names the columns of circuit i's values."""

    format: Literal[1] = 1
    id: str
    kind: str
    backend: str
    backend_kind: DeviceKind
    seed: NonNegativeInt
    block_sizes: list[Annotated[int, Field(gt=0, le=MAX_BUDGET)]]
    parameters: list[list[str]]
    layouts: list[list[int]]
    versions: dict[str, str]
    noise_digest: str | None = None


class _Circuits(Record):
    compiled: list[CircuitField]


class RunFolder:
    """The records of one run, each written in one step. `BlockStore` keeps its arrays."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, manifest: Manifest, study: Study[Any, Any], compiled: Sequence[Any]) -> None:
        """Write a new run. The manifest goes last: a folder that has one is whole."""
        records = {"study.json": study, "circuits.json": _Circuits(compiled=list(compiled))}
        try:
            for name, record in (*records.items(), ("run.json", manifest)):
                self.write(name, record)
        finally:
            # Half a folder could be neither resumed nor used again.
            for name in () if (self.path / "run.json").exists() else records:
                (self.path / name).unlink(missing_ok=True)

    def manifest(self) -> Manifest:
        """Read `run.json`."""
        file = self.path / "run.json"
        if not file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        try:
            version = json.loads(file.read_bytes())["format"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{file} is damaged: it is not a run's manifest") from None
        if version != FORMAT:
            raise InputError(f"{file} has format {version!r}, and this qdecide reads {FORMAT}")
        return self.read("run.json", Manifest)

    def study(self) -> Study[Any, Any]:
        """What was asked."""
        return self.read("study.json", study_class(self.manifest().kind))

    def compiled(self) -> list[Any]:
        """The circuits as they were transpiled when the run began."""
        circuits, names = self.read("circuits.json", _Circuits).compiled, self.manifest().parameters
        needed = [{parameter.name for parameter in each.parameters} for each in circuits]
        if not 0 < len(needed) == len(names) or not all(map(set.issubset, needed, names)):
            raise InputError(f"{self.path} is damaged: circuits.json does not fit run.json")
        return circuits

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
