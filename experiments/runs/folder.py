"""A run on disk: what was asked, what was drawn and what was measured. Nothing is pickled."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt, ValidationError

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.circuit_files import CircuitField
from qdecide.experiments.files import write_atomically
from qdecide.experiments.runs.catalogue import study_class
from qdecide.experiments.runs.study import Block, Study
from qdecide.experiments.sampling.device import DeviceKind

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
    block_sizes: list[PositiveInt]
    parameters: list[list[str]]
    layouts: list[list[int]]
    versions: dict[str, str]


class _Circuits(Record):
    compiled: list[CircuitField]


class RunFolder:
    """The files of one run. Each is written in one step, and a block's files are never changed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, manifest: Manifest, study: Study[Any, Any], compiled: Sequence[Any]) -> None:
        """Write a new run. The manifest goes last: a folder that has one is whole."""
        self.write("study.json", study)
        self.write("circuits.json", _Circuits(compiled=list(compiled)))
        self.write("run.json", manifest)

    def manifest(self) -> Manifest:
        """Read `run.json`."""
        file = self.path / "run.json"
        if not file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        try:
            version = json.loads(file.read_bytes())["format"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged: it is not a run's manifest") from None
        if version != FORMAT:
            raise InputError(f"{file} has format {version!r}, and this qdecide reads {FORMAT}")
        return self.read("run.json", Manifest)

    def study(self) -> Study[Any, Any]:
        """What was asked."""
        return self.read("study.json", study_class(self.manifest().kind))

    def compiled(self) -> list[Any]:
        """The circuits as they were transpiled when the run began."""
        return self.read("circuits.json", _Circuits).compiled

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
            held = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise QdecideError(f"another process is working on {self.path}") from None
        with held:
            yield

    def has(self, part: Literal["draws", "bits"], index: int) -> bool:
        """Whether a block has been drawn, or measured."""
        return self._file(part, index).exists()

    def write_block(self, index: int, block: Block) -> None:
        """Store what was drawn for a block."""
        arrays = {f"values_{i}": rows for i, rows in enumerate(block.values)}
        truths = {f"truth_{name}": truth for name, truth in block.truths.items()}
        self._save("draws", index, {"shots": np.array(block.shots), **arrays, **truths})

    def read_block(self, index: int) -> Block:
        """What was drawn for a block."""
        arrays = self._load("draws", index)
        values = tuple(rows for name, rows in arrays.items() if name.startswith("values_"))
        truths = {n.removeprefix("truth_"): a for n, a in arrays.items() if n.startswith("truth_")}
        return Block(values, int(arrays["shots"]), truths)

    def write_bits(self, index: int, bits: Sequence[IntArray]) -> None:
        """Store a block's outcomes, in the narrowest type that holds them."""
        narrow = (shots.astype(np.min_scalar_type(shots.max(initial=0))) for shots in bits)
        self._save("bits", index, {f"circuit_{i}": shots for i, shots in enumerate(narrow)})

    def read_bits(self, index: int) -> list[IntArray]:
        """A block's outcomes."""
        return [shots.astype(np.int64) for shots in self._load("bits", index).values()]

    def _file(self, part: str, index: int) -> Path:
        return self.path / part / f"{index:06}.npz"

    def _save(self, part: str, index: int, arrays: dict[str, NDArray[Any]]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        write_atomically(self._file(part, index), buffer.getvalue())

    def _load(self, part: str, index: int) -> dict[str, NDArray[Any]]:
        file = self._file(part, index)
        content = file.read_bytes()
        try:
            return dict(np.load(io.BytesIO(content), allow_pickle=False))
        except Exception as error:  # NumPy and zipfile share no class of error.
            raise InputError(f"{file} is damaged: {error}") from None
