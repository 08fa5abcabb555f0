"""The migration of run folders from format 1, which had one round and unnamed circuits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ConfigDict, NonNegativeInt, PositiveInt, ValidationError

from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.backends.tasks import Block, Task, from_integers
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.runs.blocks import BlockStore, as_damage, load_arrays
from qdecide.experiments.runs.experiment import experiment_class
from qdecide.experiments.runs.folder import FORMAT, RunFolder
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


@contextmanager
def readable(path: Path) -> Iterator[BlockStore]:
    """Open a run without changing its folder. One of format 1 is migrated into a passing copy."""
    folder = RunFolder(path)
    if folder.format() == FORMAT:
        yield BlockStore(path, folder.load())
        return
    with TemporaryDirectory(prefix="qdecide-") as copy:
        yield migrate(folder, RunFolder(Path(copy)))


def migrate(source: RunFolder, target: RunFolder) -> BlockStore:
    """Write a run of format 1 in the present format, which may be into the same folder.

    The two formats share only the name `run.json`, which is replaced last. So a migration that is
    cut short leaves a whole folder of format 1, and the old arrays are never touched.
    """
    old = source.read("run.json", _Manifest)
    with as_damage(source.path):
        store = BlockStore(target.path, _records(source, old))
        for index, outline in enumerate(store.run.outlines):
            draws, bits = (source.path / part / f"{index:06}.npz" for part in ("draws", "bits"))
            if draws.exists() or bits.exists():
                store.write_block(index, _block(draws, outline, old.parameters))
            if bits.exists():
                store.write_shots(index, _shots(bits, outline, store.run))
    target.create(store.run)
    return store


def _records(source: RunFolder, old: _Manifest) -> Run[Any]:
    """Format 1 kept the request and the choices for the device in one record."""
    fields, schema = source.read("study.json", _Study).model_dump(), experiment_class(old.kind)
    study: Any = schema.model_fields["study"].annotation
    asked = {name: fields[name] for name in fields.keys() & study.model_fields}
    chosen = {
        name: fields[name] for name in fields if name in schema.model_fields or name not in asked
    }
    try:
        experiment = schema.model_validate({"study": asked, **chosen})
    except ValidationError as error:
        raise InputError(f"{source.path / 'study.json'} is damaged: {first_fault(error)}") from None
    names = list(experiment.circuits())
    manifest = Manifest.model_validate(
        old.model_dump(include={"id", "kind", "seed", "versions"})
        | {
            "device": dict(name=old.backend, kind=old.backend_kind, noise_digest=old.noise_digest),  # noqa: C408
            "budget": sum(old.block_sizes),
            "rounds": [{"sizes": old.block_sizes}],
            "layouts": dict(zip(names, old.layouts, strict=True)),
        }
    )
    compiled = source.read("circuits.json", _Circuits).compiled
    return Run(manifest, experiment, dict(zip(names, compiled, strict=True)))


def _block(file: Path, outline: Block, parameters: list[list[str]]) -> Block:
    """Format 1 had one task for each circuit, whose columns `run.json` named."""
    pairs = list(zip(outline.tasks, parameters, strict=True))
    shapes = {f"values_{i}": (task.rows, len(names)) for i, (task, names) in enumerate(pairs)}
    truths = {f"truth_{name}": array.shape for name, array in outline.metadata.items()}
    arrays, tasks = load_arrays(file, shapes | truths), []
    for key, (task, names) in zip(shapes, pairs, strict=True):
        columns = dict(zip(names, arrays[key].T, strict=True))
        tasks.append(Task(task.circuit, task.shots, {n: columns[n] for n in task.parameters}))
    return Block(tasks, {name: arrays[f"truth_{name}"] for name in outline.metadata})


def _shots(file: Path, outline: Block, run: Run[Any]) -> list[Any]:
    """Format 1 kept each shot as an integer."""
    shapes = {f"circuit_{i}": (task.rows, task.shots) for i, task in enumerate(outline.tasks)}
    arrays, shots = load_arrays(file, shapes), []
    for key, task in zip(shapes, outline.tasks, strict=True):
        width = run.circuits[task.circuit].num_clbits
        if arrays[key].dtype.kind != "u" or int(arrays[key].max(initial=0)) >> width:
            raise InputError(f"{file} is damaged: {key} is not outcomes of {width} bits")
        shots.append(from_integers(arrays[key], width))
    return shots
