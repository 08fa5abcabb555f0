"""A run's blocks and shots on disk. Each file is written once, and checked when it is read."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import CircuitError
from qiskit.primitives import BitArray

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.io.files import write_atomically
from qdecide.experiments.runs.run import Run

Arrays = Mapping[str, NDArray[Any]]


class BlockStore:
    """The blocks of a run in a folder: their tasks in `blocks/`, and their shots in `shots/`."""

    def __init__(self, path: Path, run: Run[Any]) -> None:
        self.path, self.run = path, run

    def has(self, part: Literal["blocks", "shots"], index: int) -> bool:
        """Whether a block has been drawn, or measured."""
        return self._file(part, index).exists()

    def measured(self) -> list[int]:
        """The numbers of the blocks that have been measured."""
        blocks = range(len(self.run.manifest.block_sizes))
        return [index for index in blocks if self.has("shots", index)]

    def write_block(self, index: int, block: Block) -> None:
        """Store a block's parameter values and metadata."""
        self._save("blocks", index, _named_arrays(block))

    def read_block(self, index: int) -> Block:
        """Read a block."""
        outline = self.run.outlines[index]
        shapes = {f"task_{i}": (t.rows, len(t.parameters)) for i, t in enumerate(outline.tasks)}
        arrays, tasks = load_arrays(self._file("blocks", index), shapes), []
        for number, task in enumerate(outline.tasks):
            columns = dict(zip(_names(task), arrays[f"task_{number}"].T, strict=True))
            tasks.append(Task(task.circuit, task.shots, columns))
        kept = (name for name in arrays if name.startswith("metadata_"))
        return Block(tasks, {name.removeprefix("metadata_"): arrays[name] for name in kept})

    def write_shots(self, index: int, shots: Sequence[BitArray]) -> None:
        """Store a block's shots."""
        self._save("shots", index, {f"task_{i}": bits.array for i, bits in enumerate(shots)})

    def read_shots(self, index: int) -> list[BitArray]:
        """Read a block's shots."""
        file, tasks = self._file("shots", index), self.run.outlines[index].tasks
        widths = [self.run.circuits[task.circuit].num_clbits for task in tasks]
        shapes = {
            f"task_{number}": (task.rows, task.shots, (width + 7) // 8)
            for number, (task, width) in enumerate(zip(tasks, widths, strict=True))
        }
        arrays = load_arrays(file, shapes)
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

    def _save(self, part: str, index: int, arrays: Arrays) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        write_atomically(self._file(part, index), buffer.getvalue())


def load_arrays(file: Path, shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
    """Read a file that must hold finite numbers of these shapes, under these names."""
    content = file.read_bytes()
    try:
        arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    except Exception as error:  # NumPy and zipfile share no class of error.
        raise InputError(f"{file} is damaged: {error}") from None
    for name, shape in shapes.items():
        array = arrays.get(name, np.array("missing"))
        is_numeric = array.dtype.kind in "biufc" and np.isfinite(array).all()
        if not is_numeric or array.shape != shape:
            raise InputError(f"{file} is damaged: {name} is not numbers of the shape {shape}")
    return arrays


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
    """Report stored values that an experiment cannot use as damage to its folder."""
    try:
        yield
    except QdecideError:
        raise
    except (LookupError, ValueError, CircuitError) as error:
        raise InputError(f"{path} is damaged: its files contradict each other ({error})") from error


def _names(task: Task) -> list[str]:
    return sorted(task.parameters)


def _named_arrays(block: Block) -> Arrays:
    arrays = {f"metadata_{name}": np.asarray(array) for name, array in block.metadata.items()}
    for number, task in enumerate(block.tasks):
        columns = [task.parameters[name] for name in _names(task)]
        arrays[f"task_{number}"] = np.reshape(columns, (len(columns), task.rows)).T
    return arrays
