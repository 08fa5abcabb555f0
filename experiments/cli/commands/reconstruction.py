"""`qdecide tomography` and `qdecide estimate`."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.cli import options

if TYPE_CHECKING:
    from qdecide.estimators.arrays import ComplexArray

commands = typer.Typer()

Method = Annotated[
    str,
    typer.Option(help="bayes, with intervals; the point fits linear, ml and hedged; or minimax."),
]
PriorName = Annotated[str, typer.Option(help="broad, hilbert-schmidt or bures.")]
EffectiveDraws = Annotated[
    int | None,
    typer.Option(help="Independent draws that the intervals rest on: 100 to 1000 by default."),
]
SavedCalibration = Annotated[
    Path | None, typer.Option(help="Saved calibration data, or an earlier run's result.json.")
]


@commands.command()
@options.with_run_flags
def tomography(
    flags: options.RunFlags,
    circuit_file: Annotated[Path, typer.Argument(help="OpenQASM 2, OpenQASM 3 or QPY.")],
    qubits: Annotated[
        str | None,
        typer.Option(help="Up to 6, as in 2,0; the first becomes qubit 0. Default: all."),
    ] = None,
    measurement: Annotated[
        str,
        typer.Option(help="pauli (3^n settings); or as one circuit sic, pauli6 or a JSON file."),
    ] = "pauli",
    shots: Annotated[int, typer.Option(help="Shots for each setting.")] = 1000,
    calibrate: Annotated[
        bool | None, typer.Option(help="Calibrate in the same run: the default under noise.")
    ] = None,
    calibration: SavedCalibration = None,
    method: Method = "bayes",
    prior: PriorName = "broad",
    effective_draws: EffectiveDraws = None,
) -> None:
    """Measure the state that a circuit prepares, and estimate it with credible intervals."""
    from qdecide.experiments.cli.running import run_study
    from qdecide.experiments.io.circuit_files import read_circuit
    from qdecide.experiments.reconstruction import read_calibration, tomography_study

    if calibration is not None and calibrate:
        raise InputError("give --calibrate or --calibration, not both")
    study = tomography_study(
        read_circuit(circuit_file),
        None if qubits is None else _indices(qubits),
        options.measurement_or_file(measurement),
        calibration=calibrate if calibration is None else read_calibration(calibration),
        method=method,
        prior=prior,
        effective_draws=effective_draws,
    )
    with _doubts_as_lines(as_json=flags.as_json):
        run_study(study, shots, flags)


@commands.command()
def estimate(
    counts_file: Annotated[Path, typer.Argument(help="Counts as JSON or CSV.")],
    target: Annotated[
        str | None,
        typer.Option(help="A state for the fidelity: a circuit file, or amplitudes as in 1,0,0,i."),
    ] = None,
    observable: Annotated[
        list[str] | None, typer.Option(help="A Pauli label such as IY. May be repeated.")
    ] = None,
    qubit0: Annotated[
        Literal["right", "left"],
        typer.Option(help="The end of the file's settings and outcomes at which qubit 0 stands."),
    ] = "right",
    calibration: SavedCalibration = None,
    method: Method = "bayes",
    prior: PriorName = "broad",
    effective_draws: EffectiveDraws = None,
    max_steps: Annotated[
        int | None, typer.Option(help="Steps before the sampler gives up: 200,000 by default.")
    ] = None,
    seed: options.Seed = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Estimate a state from saved counts, with credible intervals."""
    from qdecide.estimators.reconstruction.bayesian import MAX_STEPS
    from qdecide.estimators.reconstruction.estimate import estimate_state
    from qdecide.estimators.reconstruction.quantities import check_quantities
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.io.files import check_new_folder
    from qdecide.experiments.reconstruction.report import estimate_section, estimate_summary
    from qdecide.experiments.reconstruction.saved import (
        counts_and_calibration,
        read_calibration,
    )

    if out is not None:
        check_new_folder(out)
    counts, saved = counts_and_calibration(counts_file, qubit0)
    reference, labels = None if target is None else _target(target), observable or []
    check_quantities(len(next(iter(counts))), reference, labels)
    with _doubts_as_lines(as_json=as_json):
        found = estimate_state(
            counts,
            calibration=saved if calibration is None else read_calibration(calibration),
            method=method,
            prior=prior,
            effective_draws=effective_draws,
            max_steps=MAX_STEPS if max_steps is None else max_steps,
            seed=seed,
        )
    deliver(
        estimate_section(found, target=reference, observables=labels),
        estimate_summary(found, target=reference, observables=labels),
        as_json=as_json,
        out=out,
    )


@contextmanager
def _doubts_as_lines(*, as_json: bool) -> Iterator[None]:
    """The printed summary holds the doubts itself; beside JSON they go to standard error."""
    from qdecide.estimators.reconstruction import EstimateWarning

    with warnings.catch_warnings():
        warnings.simplefilter("always" if as_json else "ignore", EstimateWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"qdecide: {message}", err=True)
        yield


def _indices(text: str) -> list[int]:
    try:
        return [int(word) for word in options.listed_words(text)]
    except ValueError:
        raise InputError(f"--qubits takes indices, as in 2,0, not {text!r}") from None


def _target(text: str) -> "ComplexArray":
    import numpy as np

    try:
        amplitudes = np.array(
            [complex(word.replace("i", "j")) for word in options.listed_words(text)]
        )
    except ValueError:
        return _circuit_target(Path(text))
    if not 0 < (norm := np.hypot.reduce(np.abs(amplitudes))) < np.inf:
        raise InputError("the amplitudes of --target must be finite, and not all zero")
    return np.asarray(amplitudes / norm)


def _circuit_target(file: Path) -> "ComplexArray":
    from qdecide.circuits.transforms.user import user_state
    from qdecide.estimators.data.limits import check_qubits
    from qdecide.experiments.backends.ideal import ideal_state
    from qdecide.experiments.io.circuit_files import read_circuit

    if not os.path.exists(file):  # noqa: PTH110 (Path.exists raises for a long text)
        raise InputError(
            f"--target {quoted(str(file))} is neither a file nor amplitudes, as in 1,0,0,i"
        )
    source = user_state(read_circuit(file))
    check_qubits(source.qubits)
    if (state := ideal_state(source.circuit, 2**source.qubits)) is None:
        raise InputError(f"{file} prepares no one state: it measures, resets or has an opaque gate")
    return state
