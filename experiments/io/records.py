"""The JSON records and the arrays of a run's folder, checked when they are read."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record, first_fault
from qdecide.experiments.io.files import write_atomically

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Stored = TypeVar("Stored", bound=Record)


def read_record(file: Path, schema: type[Stored]) -> Stored:
    """Read a JSON file that must fit a schema."""
    try:
        return schema.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(f"{file} is damaged: {first_fault(error)}") from None


def write_record(file: Path, record: Record) -> None:
    """Write a JSON file in one step."""
    write_atomically(file, record.model_dump_json() + "\n")


def read_arrays(file: Path, shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
    """Read a NumPy archive that must hold finite numbers of these shapes, under these names."""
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


def write_arrays(file: Path, arrays: Arrays) -> None:
    """Write a NumPy archive in one step."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_atomically(file, buffer.getvalue())
