"""A POVM of the user's own, in a JSON file."""

from pydantic import TypeAdapter, ValidationError

from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.schema import ComplexField, first_fault
from qdecide.experiments.io.files import PathLike, read_text

MAX_MEGABYTES = 100


def read_povm(path: PathLike) -> Povm:
    """Read effects of shape (outcomes, d, d): nested lists, or those under "real" and "imag"."""
    text = read_text(path, MAX_MEGABYTES)
    try:
        return Povm(TypeAdapter(ComplexField).validate_json(text))
    except ValidationError as error:
        raise InputError(f"{path} is not a list of effects: {first_fault(error)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
