"""What the commands that estimate a state share."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.cli.options import listed_words

if TYPE_CHECKING:
    from qdecide.estimators.arrays import ComplexArray

Method = Annotated[
    str, typer.Option(help="bayes; the point fits linear, ml and hedged; or minimax.")
]
PriorName = Annotated[
    str | None, typer.Option(help="adaptive (the default), broad, hilbert-schmidt or bures.")
]
EffectiveDraws = Annotated[
    int | None, typer.Option(help="The independent draws that the posterior must be worth.")
]
SavedCalibration = Annotated[
    Path | None, typer.Option(help="Saved calibration data, or an earlier run's result.json.")
]
Target = Annotated[
    str | None,
    typer.Option(help="A state for the fidelity: a circuit file, or amplitudes as in 1,0,0,i."),
]
Observables = Annotated[
    list[str] | None,
    typer.Option("--observable", help="A Pauli label such as IY. May be repeated."),
]
Postselect = Annotated[
    str | None, typer.Option(help="Keep the shots in which some bits have values, as in 2=1,3=0.")
]


@contextmanager
def warnings_as_lines(*, as_json: bool) -> Iterator[None]:
    """Handle an estimate's warnings, which its printed summary holds in any case.

    Args:
        as_json: Whether JSON is printed instead. They then go to standard error.
    """
    from qdecide.estimators.reconstruction import EstimateWarning

    with warnings.catch_warnings():
        warnings.simplefilter("always" if as_json else "ignore", EstimateWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"qdecide: {message}", err=True)
        yield


def postselected_bits(text: str) -> dict[int, int]:
    """Read `--postselect`.

    Args:
        text: Pairs such as 2=1, with commas between them.

    Returns:
        The value that each bit must have.

    Raises:
        InputError: If the text has another form, or names a bit twice.
    """
    pairs = [pair.split("=") for pair in text.split(",")]
    try:
        if len(bits := {int(bit): int(value) for bit, value in pairs}) == len(pairs):
            return bits
    except ValueError:
        pass
    raise InputError(f"--postselect takes bits and their values, as in 2=1, not {quoted(text)}")


def read_target(text: str) -> "ComplexArray":
    """Read `--target`.

    Args:
        text: Amplitudes, which need not be normalised, or the name of a circuit file.

    Returns:
        The state.

    Raises:
        InputError: If it is neither, or the circuit prepares no one state.
    """
    return _circuit_target(Path(text)) if (vector := amplitudes(text)) is None else vector


def amplitudes(text: str) -> "ComplexArray | None":
    """Read a list of amplitudes.

    Args:
        text: Complex numbers, as in 1,0,0,i.

    Returns:
        Their unit vector, or None if the text is no such list.

    Raises:
        InputError: If they are all zero, or not finite.
    """
    import numpy as np

    try:
        vector = np.array([complex(word.replace("i", "j")) for word in listed_words(text)])
    except ValueError:
        return None
    if not 0 < (norm := np.hypot.reduce(np.abs(vector))) < np.inf:
        raise InputError("the amplitudes of --target must be finite, and not all zero")
    return np.asarray(vector / norm)


def _circuit_target(file: Path) -> "ComplexArray":
    from qdecide.circuits.transforms.user import user_state
    from qdecide.estimators.data.limits import MAX_PRODUCT_POVM_QUBITS, check_qubits
    from qdecide.experiments.backends.prediction import ideal_state
    from qdecide.experiments.io.circuit_files import read_circuit

    if not os.path.exists(file):  # noqa: PTH110 (Path.exists raises for a long text)
        raise InputError(
            f"--target {quoted(str(file))} is neither a file nor amplitudes, as in 1,0,0,i"
        )
    source = user_state(read_circuit(file))
    check_qubits(source.qubits, MAX_PRODUCT_POVM_QUBITS)
    if (state := ideal_state(source.circuit, 2**source.qubits)) is None:
        raise InputError(f"{file} prepares no one state: it measures, resets or has an opaque gate")
    return state
