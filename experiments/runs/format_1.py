"""Reading and migrating run folders of format 1, which had one round and unnamed circuits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ConfigDict, NonNegativeInt, PositiveInt, ValidationError
from qiskit.primitives import BitArray

from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.backends.tasks import Block, Task, from_integers
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.io.records import read_arrays, read_record
from qdecide.experiments.runs.experiment import Experiment, experiment_class
from qdecide.experiments.runs.folder import RunFolder, as_damage
from qdecide.experiments.runs.run import Manifest, Run


class _Manifest(Record):
    format: int
    id: str
    kind: str
    backend: str
    backend_kind: str
    seed: NonNegativeInt
    block_sizes: list[PositiveInt]
    parameters: list[list[str]]
    layouts: list[list[int]]
    versions: dict[str, str]
    noise_digest: str | None = None


class _Circuits(Record):
    compiled: list[CircuitField]


class _Study(Record):
    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class Format1Folder(RunFolder):
    """A folder of format 1, which is only read. `parameters` names each circuit's columns."""

    _BLOCKS: ClassVar[str] = "draws"
    _SHOTS: ClassVar[str] = "bits"

    parameters: list[list[str]] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> Self:
        old = read_record(path / "run.json", _Manifest)
        device = {"name": old.backend, "kind": old.backend_kind, "noise_digest": old.noise_digest}
        compiled = read_record(path / "circuits.json", _Circuits).compiled
        with as_damage(path):
            experiment = _experiment(path / "study.json", old.kind)
            names = list(experiment.circuits())
            manifest = Manifest.model_validate(
                old.model_dump(include={"id", "kind", "seed", "versions"})
                | {
                    "device": device,
                    "budget": sum(old.block_sizes),
                    "rounds": [{"sizes": old.block_sizes}],
                    "layouts": dict(zip(names, old.layouts, strict=True)),
                }
            )
            circuits = dict(zip(names, compiled, strict=True))
        return cls(path, Run(manifest, experiment, circuits), old.parameters)

    def read_block(self, index: int) -> Block:
        outline = self.run.outlines[index]
        pairs = list(zip(outline.tasks, self.parameters, strict=True))
        shapes = {f"values_{i}": (task.rows, len(names)) for i, (task, names) in enumerate(pairs)}
        arrays, tasks = read_arrays(self._file(self._BLOCKS, index), shapes), []
        for key, (task, names) in zip(shapes, pairs, strict=True):
            columns = dict(zip(names, arrays[key].T, strict=True))
            tasks.append(Task(task.circuit, task.shots, {n: columns[n] for n in task.parameters}))
        # An experiment may have gained metadata since, which it must be able to do without.
        kept = {n: arrays[f"truth_{n}"] for n in outline.metadata if f"truth_{n}" in arrays}
        for name, array in kept.items():
            if array.shape != outline.metadata[name].shape or not np.isfinite(array).all():
                raise ValueError(f"truth_{name} does not fit block {index}")
        return Block(tasks, kept)

    def read_shots(self, index: int) -> list[BitArray]:
        file, tasks = self._file(self._SHOTS, index), self.run.outlines[index].tasks
        shapes = {f"circuit_{i}": (task.rows, task.shots) for i, task in enumerate(tasks)}
        arrays, shots = read_arrays(file, shapes), []
        for key, task in zip(shapes, tasks, strict=True):
            width = self.run.circuits[task.circuit].num_clbits
            if arrays[key].dtype.kind != "u" or int(arrays[key].max(initial=0)) >> width:
                raise InputError(f"{file} is damaged: {key} is not outcomes of {width} bits")
            shots.append(from_integers(arrays[key], width))
        return shots

    def migrate(self) -> None:
        """Write the files of the present format beside the old ones.

        The two formats share only the name `run.json`, which is replaced last. So a migration that
        is cut short leaves a whole folder of format 1.
        """
        new, measured = RunFolder(self.path, self.run), set(self.measured())
        with as_damage(self.path):
            for index in range(len(self.run.outlines)):
                if index in measured:
                    new.write_shots(index, self.read_block(index), self.read_shots(index))
                elif self.is_drawn(index):
                    new.write_block(index, self.read_block(index))
        new.create()


def _experiment(file: Path, kind: str) -> Experiment[Any, Any]:
    """Format 1 kept the request and the choices for the device in one record."""
    fields, schema = read_record(file, _Study).model_dump(), experiment_class(kind)
    study: Any = schema.model_fields["study"].annotation
    asked = {name: fields[name] for name in fields.keys() & study.model_fields}
    chosen = {
        name: fields[name] for name in fields if name in schema.model_fields or name not in asked
    }
    try:
        return schema.model_validate({"study": asked, **chosen})
    except ValidationError as error:
        raise InputError(f"{file} is damaged: {first_fault(error)}") from None
