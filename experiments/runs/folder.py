"""A run on disk. Each file is written in one step and checked when read, and none is pickled."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from filelock import FileLock, Timeout
from qiskit.circuit import CircuitError
from qiskit.primitives import BitArray

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.schema import Record
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.io.files import LOCK_NAME, replaceable
from qdecide.experiments.io.records import read_arrays, read_record, write_arrays, write_record
from qdecide.experiments.runs.experiment import experiment_class
from qdecide.experiments.runs.run import Manifest, Run

FORMAT = 2


class _Compiled(Record):
    circuits: dict[str, CircuitField]


@dataclass(frozen=True)
class RunFolder:
    """The files of one run: its records, its tasks in `blocks/` and their outcomes in `shots/`."""

    _BLOCKS: ClassVar[str] = "blocks"
    _SHOTS: ClassVar[str] = "shots"

    path: Path
    run: Run[Any]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the records of a folder."""
        manifest = read_record(path / "run.json", Manifest)
        experiment = read_record(path / "experiment.json", experiment_class(manifest.kind))
        circuits = read_record(path / "compiled.json", _Compiled).circuits
        if circuits.keys() != manifest.layouts.keys():
            raise InputError(f"{path} is damaged: compiled.json does not fit run.json")
        return cls(path, Run(manifest, experiment, circuits))

    def create(self) -> None:
        """Write the records. The manifest goes last, so a folder that has one is whole."""
        with replaceable(self.path, "experiment.json", "compiled.json"):
            write_record(self.path / "experiment.json", self.run.experiment)
            write_record(self.path / "compiled.json", _Compiled(circuits=dict(self.run.circuits)))
            self.write_manifest()

    def write_manifest(self) -> None:
        """Write `run.json`, which is the one record that changes."""
        write_record(self.path / "run.json", self.run.manifest)

    def is_drawn(self, index: int) -> bool:
        """Whether a block's tasks are stored."""
        return self._file(self._BLOCKS, index).exists()

    def measured(self) -> list[int]:
        """The numbers of the blocks whose shots are stored."""
        blocks = range(len(self.run.manifest.block_sizes))
        return [index for index in blocks if self._file(self._SHOTS, index).exists()]

    def write_block(self, index: int, block: Block) -> None:
        """Store a block's parameter values and metadata."""
        arrays = {f"metadata_{name}": np.asarray(array) for name, array in block.metadata.items()}
        for number, task in enumerate(block.tasks):
            columns = [task.parameters[name] for name in sorted(task.parameters)]
            arrays[f"task_{number}"] = np.reshape(columns, (len(columns), task.rows)).T
        write_arrays(self._file(self._BLOCKS, index), arrays)

    def write_shots(self, index: int, block: Block, shots: Sequence[BitArray]) -> None:
        """Store a block, and then its shots."""
        self.write_block(index, block)
        arrays = {f"task_{number}": bits.array for number, bits in enumerate(shots)}
        write_arrays(self._file(self._SHOTS, index), arrays)

    def read_block(self, index: int) -> Block:
        """Read a block."""
        outline = self.run.outlines[index]
        shapes = {f"task_{i}": (t.rows, len(t.parameters)) for i, t in enumerate(outline.tasks)}
        arrays, tasks = read_arrays(self._file(self._BLOCKS, index), shapes), []
        for key, task in zip(shapes, outline.tasks, strict=True):
            columns = dict(zip(sorted(task.parameters), arrays[key].T, strict=True))
            tasks.append(Task(task.circuit, task.shots, columns))
        kept = (name for name in arrays if name.startswith("metadata_"))
        return Block(tasks, {name.removeprefix("metadata_"): arrays[name] for name in kept})

    def read_shots(self, index: int) -> list[BitArray]:
        """Read a block's shots."""
        file, tasks = self._file(self._SHOTS, index), self.run.outlines[index].tasks
        widths = [self.run.circuits[task.circuit].num_clbits for task in tasks]
        shapes = {
            f"task_{number}": (task.rows, task.shots, (width + 7) // 8)
            for number, (task, width) in enumerate(zip(tasks, widths, strict=True))
        }
        arrays = read_arrays(file, shapes)
        for name, width in zip(shapes, widths, strict=True):
            array = arrays[name]
            if array.dtype != np.uint8 or int(array[..., 0].max(initial=0)) >> (width % 8 or 8):
                raise InputError(f"{file} is damaged: {name} is not outcomes of {width} bits")
        return [BitArray(arrays[name], width) for name, width in zip(shapes, widths, strict=True)]

    def scores(self) -> dict[int, Any]:
        """Score each block that has been measured, under its number."""
        measured, scores = self.measured(), {}
        with as_damage(self.path):
            for done, index in enumerate(measured, 1):
                block, shots = self.read_block(index), self.read_shots(index)
                scores[index] = self.run.experiment.score(block, shots)
                report_progress("Reading the run", done, len(measured))
        return scores

    def _file(self, part: str, index: int) -> Path:
        return self.path / part / f"{index:06}.npz"


def stored_format(path: Path) -> int:
    """Read the number of a folder's format, and refuse one that is not known."""
    if not (file := path / "run.json").is_file():
        raise InputError(f"{path} is not a run folder: it has no run.json")
    try:
        version = json.loads(file.read_bytes())["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged: it is not a run's manifest") from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{file} has format {version!r}, and this qdecide reads formats up to {FORMAT}"
        )
    return int(version)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from working on a run. The lock ends with its process."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path / LOCK_NAME).acquire(timeout=0)
    except Timeout:
        raise QdecideError(f"another process is working on {path}") from None
    with held:
        yield


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
    """Report stored values that an experiment cannot use as damage to its folder."""
    try:
        yield
    except QdecideError:
        raise
    except (LookupError, TypeError, ValueError, CircuitError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged, or its experiment has changed ({cause})") from error
