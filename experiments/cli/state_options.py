"""What the commands that estimate a state or a process share."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.cli.options import listed_words, qubit_list

if TYPE_CHECKING:
    from qdecide.estimators.arrays import ComplexArray

WHAT, SHOTS = "What is measured", "How many shots"


def option(text: str, panel: str, *names: str) -> Any:
    """Describe an option that stands in one panel of the help."""
    return typer.Option(*names, help=text, rich_help_panel=panel)


Sweep = Annotated[
    list[str] | None,
    option("A parameter's values, as in theta=0,0.5,1 or theta=START:STOP:POINTS.", WHAT),
]
PhysicalQubits = Annotated[str | None, option("The device's qubits to use, as in 3,4.", WHAT)]
Precision = Annotated[
    float | None,
    option("Stop once the 95% interval is within this; --total-shots is then the cap.", SHOTS),
]
Calibrate = Annotated[
    bool | None, typer.Option(help="Calibrate in the same run: the default under noise.")
]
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


def run_arguments(pins: str | None, calibrate: bool | None, saved: object) -> dict[str, Any]:
    """Read `--physical-qubits`, and `--calibrate` beside any saved calibration."""
    if saved is not None and calibrate:
        raise InputError("give --calibrate or --calibration, not both")
    return {
        "physical_qubits": None if pins is None else qubit_list(pins, "--physical-qubits"),
        "calibration": calibrate if saved is None else saved,
    }


def swept_values(texts: list[str] | None) -> dict[str, list[float]] | None:
    """Read each `--sweep` as a parameter's name and its values."""
    swept: dict[str, list[float]] = {}
    for text in texts or ():
        name, _, values = (part.strip() for part in text.rpartition("="))
        if name in swept:
            raise InputError(f"--sweep names {quoted(name)} twice")
        try:
            swept[name] = _spaced(values) if ":" in values else [*map(float, listed_words(values))]
        except ValueError:
            raise InputError(
                f"--sweep takes NAME=0,0.5,1 or NAME=START:STOP:POINTS, not {quoted(text)}"
            ) from None
    return swept or None


def _spaced(text: str) -> list[float]:
    start, stop, points = text.split(":")
    step = (float(stop) - float(start)) / max(1, int(points) - 1)
    return [float(start) + step * index for index in range(min(int(points), 10**5))]


def postselected_bits(text: str) -> dict[int, int]:
    """Read `--postselect` as the value that each bit must have."""
    pairs = [pair.split("=") for pair in text.split(",")]
    try:
        if len(bits := {int(bit): int(value) for bit, value in pairs}) == len(pairs):
            return bits
    except ValueError:
        pass
    raise InputError(f"--postselect takes bits and their values, as in 2=1, not {quoted(text)}")


def target_or_file(text: str) -> "ComplexArray | Path":
    """Read `--target` as amplitudes, which need not be normalised, or as a circuit's file."""
    import numpy as np

    try:
        vector = np.array([complex(word.replace("i", "j")) for word in listed_words(text)])
    except ValueError:
        if os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a long text)
            return Path(text)
        raise InputError(
            f"--target {quoted(text)} is neither a file nor amplitudes, as in 1,0,0,i"
        ) from None
    if not 0 < (norm := np.hypot.reduce(np.abs(vector))) < np.inf:
        raise InputError("the amplitudes of --target must be finite, and not all zero")
    return np.asarray(vector / norm)
