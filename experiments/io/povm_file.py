"""A POVM of the user's own, in a JSON file."""

from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.schema import complex_from_json
from qdecide.experiments.io.counts.cells import parse_amplitudes
from qdecide.experiments.io.counts.documents import parse_document
from qdecide.experiments.io.files import PathLike, read_text

MAX_MEGABYTES = 100


def read_povm(path: PathLike) -> Povm:
    """Read a POVM, and make it exact if it was typed to a few digits.

    Args:
        path: JSON with effects of shape (outcomes, d, d), alone or under the key "effects". They
            are nested lists of numbers or of text such as "0.5-0.5i", or two such lists under
            "real" and "imag".

    Returns:
        The POVM. Its `adjustment` says how far the effects had to be moved.

    Raises:
        InputError: If the file holds no effects, or they are off by more than rounding.
    """
    text = read_text(path, MAX_MEGABYTES)
    try:
        value = parse_document(text)
        value = value.get("effects", value) if isinstance(value, dict) else value
        effects = complex_from_json(parse_amplitudes(value))
    except (InputError, RecursionError) as error:
        raise InputError(f"{path} is not a list of effects: {error}") from None
    try:
        return Povm.from_rounded(effects)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
