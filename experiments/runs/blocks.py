"""What a run drew and measured. A block's files are written once, and checked when read."""

import io
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import CircuitError

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.experiments.io.files import write_atomically
from qdecide.experiments.runs.study import Block, Study

# The score of each block, under its index.
Scores: TypeAlias = dict[int, Any]


class BlockStore:
    """The blocks of a study, of these sizes, in a run's folder."""

    def __init__(self, path: Path, study: Study[Any, Any], sizes: Sequence[int]) -> None:
        self.path, self.study, self.sizes = path, study, sizes
        self._example = cache(study.example_block)

    def has(self, part: Literal["draws", "bits"], index: int) -> bool:
        """Whether a block has been drawn, or measured."""
        return self._file(part, index).exists()

    def write_block(self, index: int, block: Block) -> None:
        """Store what was drawn for a block."""
        self._save("draws", index, _named_arrays(block))

    def read_block(self, index: int) -> Block:
        """What was drawn for a block."""
        like = self._example(self.sizes[index])
        arrays = self._load("draws", index, {n: a.shape for n, a in _named_arrays(like).items()})
        values = tuple(arrays[f"values_{i}"] for i in range(len(like.values)))
        return Block(values, like.shots, {name: arrays[f"truth_{name}"] for name in like.truths})

    def write_bits(self, index: int, bits: Sequence[IntArray]) -> None:
        """Store a block's outcomes, in the narrowest type that holds them."""
        narrow = (shots.astype(np.min_scalar_type(shots.max(initial=0))) for shots in bits)
        self._save("bits", index, {f"circuit_{i}": shots for i, shots in enumerate(narrow)})

    def read_bits(self, index: int) -> list[IntArray]:
        """A block's outcomes."""
        like = self._example(self.sizes[index])
        shapes = {f"circuit_{i}": (len(rows), like.shots) for i, rows in enumerate(like.values)}
        arrays = self._load("bits", index, shapes)
        for name, width in zip(shapes, self._widths, strict=True):
            if arrays[name].dtype.kind != "u" or int(arrays[name].max(initial=0)) >> width:
                file = self._file("bits", index)
                raise InputError(f"{file} is damaged: {name} is not outcomes of {width} bits")
        return [arrays[name].astype(np.int64) for name in shapes]

    def add_scores(self, scores: Scores) -> None:
        """Score each measured block that `scores` lacks."""
        for index in range(len(self.sizes)):
            if index not in scores and self.has("bits", index):
                try:
                    scores[index] = self.study.score(self.read_block(index), self.read_bits(index))
                except QdecideError:
                    raise
                except (LookupError, ValueError, CircuitError) as error:
                    raise InputError(
                        f"{self.path} is damaged: block {index} does not fit study.json ({error})"
                    ) from error

    @cached_property
    def _widths(self) -> list[int]:
        return [circuit.num_clbits for circuit in self.study.circuits()]

    def _file(self, part: str, index: int) -> Path:
        return self.path / part / f"{index:06}.npz"

    def _save(self, part: str, index: int, arrays: dict[str, NDArray[Any]]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        write_atomically(self._file(part, index), buffer.getvalue())

    def _load(
        self, part: str, index: int, shapes: Mapping[str, tuple[int, ...]]
    ) -> dict[str, NDArray[Any]]:
        file = self._file(part, index)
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


def _named_arrays(block: Block) -> dict[str, NDArray[Any]]:
    values = {f"values_{i}": rows for i, rows in enumerate(block.values)}
    truths = {f"truth_{name}": truth for name, truth in block.truths.items()}
    return {"shots": np.array(block.shots), **values, **truths}
