"""How arrays are written in the project's JSON files: field types for pydantic models."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import complex_array, real_array
from qdecide.estimators.errors import InputError


class Record(BaseModel):
    """A frozen record that is checked when it is read, and keeps infinities when written."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        ser_json_inf_nan="strings",
        defer_build=True,
    )

    def __getstate__(self) -> dict[str, Any]:
        # A worker gets the fields alone, and rebuilds what it needs of the cached properties.
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}


def first_fault(error: ValidationError) -> str:
    """One line for the first thing wrong with a record."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"])
    return f"{place}: {fault['msg']}" if place else fault["msg"]


def complex_to_json(array: ComplexArray) -> dict[str, Any]:
    """A complex array as `{"real": ..., "imag": ...}`."""
    return {"real": array.real.tolist(), "imag": array.imag.tolist()}


def complex_from_json(value: Any) -> ComplexArray:
    """The inverse of `complex_to_json`; a plain array passes through."""
    if not isinstance(value, dict):
        return complex_array("the array", value)
    if value.keys() != {"real", "imag"}:
        raise InputError("a complex array needs exactly the keys 'real' and 'imag'")
    real, imag = real_array("real", value["real"]), real_array("imag", value["imag"])
    if real.shape != imag.shape:
        raise InputError(f"'real' has the shape {real.shape}, but 'imag' has {imag.shape}")
    return real + 1j * imag


def _whole_numbers(value: Any) -> IntArray:
    array = real_array("the array", value)
    if (array != np.round(array)).any() or (np.abs(array) > 2**53).any():
        raise InputError("the array must hold whole numbers")
    return array.astype(np.int64)


_AS_LIST = PlainSerializer(lambda array: array.tolist(), when_used="json")

ComplexField = Annotated[
    ComplexArray,
    PlainValidator(complex_from_json),
    PlainSerializer(complex_to_json, when_used="json"),
]
FloatField = Annotated[
    FloatArray, PlainValidator(lambda value: real_array("the array", value)), _AS_LIST
]
IntField = Annotated[IntArray, PlainValidator(_whole_numbers), _AS_LIST]
