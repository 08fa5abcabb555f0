"""`qdecide tomography` and `qdecide estimate`."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.cli import options, state_options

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


_WHAT, _SHOTS = "What is measured", "How many shots"


@commands.command()
@options.with_run_flags
def tomography(
    flags: options.RunFlags,
    circuit_files: Annotated[
        list[Path], typer.Argument(help="OpenQASM 2, OpenQASM 3 or QPY. Several are a sweep.")
    ],
    qubits: Annotated[
        str | None,
        typer.Option(
            help="Up to 8, or 10 by SIC, as in 2,0; the first becomes qubit 0. Default: all.",
            rich_help_panel=_WHAT,
        ),
    ] = None,
    marginals: Annotated[
        list[str] | None,
        typer.Option(
            help='Groups of a wide circuit, as in "0,1 1,2"; or neighbours, or pairs.',
            rich_help_panel=_WHAT,
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            help="A parameter's values, as in theta=0,0.5,1 or theta=START:STOP:POINTS.",
            rich_help_panel=_WHAT,
        ),
    ] = None,
    postselect: state_options.Postselect = None,
    physical_qubits: Annotated[
        str | None,
        typer.Option(help="The device's qubits for the state, as in 3,4.", rich_help_panel=_WHAT),
    ] = None,
    measurement: Annotated[
        str,
        typer.Option(
            help="pauli (product bases); or as one circuit sic, pauli6 or a JSON file.",
            rich_help_panel=_WHAT,
        ),
    ] = "pauli",
    target: state_options.Target = None,
    observable: state_options.Observables = None,
    shots: Annotated[
        int | None,
        typer.Option(help="Equal shots for each setting: 1000 by default.", rich_help_panel=_SHOTS),
    ] = None,
    total_shots: Annotated[
        int | None,
        typer.Option(
            help="Shots in all, spent where they narrow the fidelity or the observables most.",
            rich_help_panel=_SHOTS,
        ),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            help="Stop once the 95% interval is within this; --total-shots is then the cap.",
            rich_help_panel=_SHOTS,
        ),
    ] = None,
    settings: Annotated[
        str | None,
        typer.Option(
            help="Your own: XX,ZZ or XX=500,ZZ=2000; or how many to draw at random.",
            rich_help_panel=_SHOTS,
        ),
    ] = None,
    calibrate: Annotated[
        bool | None, typer.Option(help="Calibrate in the same run: the default under noise.")
    ] = None,
    calibration: state_options.SavedCalibration = None,
    method: state_options.Method = "bayes",
    prior: state_options.PriorName = None,
    effective_draws: state_options.EffectiveDraws = None,
) -> None:
    """Measure the state that a circuit prepares, and estimate it with intervals."""
    from qdecide.experiments.cli.running import run_study
    from qdecide.experiments.reconstruction import api, marginal_study, read_calibration

    if calibration is not None and calibrate:
        raise InputError("give --calibrate or --calibration, not both")
    circuit = circuit_files if len(circuit_files) > 1 else circuit_files[0]
    pins = (
        None
        if physical_qubits is None
        else options.qubit_list(physical_qubits, "--physical-qubits")
    )
    shared: dict[str, Any] = {
        "physical_qubits": pins,
        "postselect": None if postselect is None else state_options.postselected_bits(postselect),
        "calibration": calibrate if calibration is None else read_calibration(calibration),
        "method": method,
        "effective_draws": effective_draws,
    } | ({} if prior is None else {"prior": prior})
    listed = None if settings is None else _settings(settings)
    if marginals:
        unused = (qubits, sweep, target, observable, total_shots, precision, settings)
        if any(each is not None for each in unused) or measurement != "pauli" or circuit_files[1:]:
            raise InputError(
                "--marginals takes one file, and chooses its own qubits and settings: "
                "of the options on shots, only --shots applies"
            )
        study: Any = marginal_study(circuit_files[0], _groups(marginals), **shared)
    else:
        is_asked = (target is not None or bool(observable)) and settings is None
        study = api.tomography_study(
            circuit,
            None if qubits is None else options.qubit_list(qubits),
            options.measurement_or_file(measurement),
            unit=api.budget_unit(shots, total_shots, precision, is_asked),
            target=None if target is None else state_options.read_target(target),
            observables=observable or None,
            precision=precision,
            settings=listed,
            parameter_values=dict(map(_swept, sweep)) if sweep else None,
            **shared,
        )
    with state_options.warnings_as_lines(as_json=flags.as_json):
        run_study(study, api.budget_for(study, shots, total_shots, listed), flags)


def _settings(text: str) -> int | list[str] | dict[str, int]:
    if re.fullmatch("[0-9]{1,9}", text.strip()):
        return int(text)
    words = [word.split("=") for word in options.listed_words(re.sub(r"\s*[=:]\s*", "=", text))]
    if all(len(word) == 1 for word in words):
        return [label for (label,) in words]
    with suppress(ValueError):
        if len(shots := {label: int(count) for label, count in words}) == len(words):
            return shots
    raise InputError(f"--settings takes each label once, as in XX=500,ZZ=2000, not {quoted(text)}")


def _groups(texts: list[str]) -> str | list[list[int]]:
    """Groups as people type them: 0,1 1,2 or 0,1;1,2 or 0-1,1-2 or (0, 1), (1, 2)."""
    text = re.sub(r"\s*([,-])\s*", r"\1", ";".join(texts)).strip()
    if text.isalpha():
        return text
    if re.search(r"\d-\d", text):
        text = text.replace(",", ";").replace("-", ",")
    parts = (part.strip(",") for part in re.split(r"[][(); ]+", text))
    return [options.qubit_list(part, "--marginals") for part in parts if part]


def _swept(text: str) -> tuple[str, list[float]]:
    name, _, values = text.rpartition("=")
    try:
        if ":" not in values:
            return name.strip(), [float(word) for word in options.listed_words(values)]
        start, stop, points = values.split(":")
        step = (float(stop) - float(start)) / max(1, int(points) - 1)
        return name.strip(), [float(start) + step * i for i in range(min(int(points), 10**5))]
    except ValueError:
        raise InputError(
            f"--sweep takes NAME=0,0.5,1 or NAME=START:STOP:POINTS, not {quoted(text)}"
        ) from None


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
    prior: PriorName = "adaptive",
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
    from qdecide.experiments.reconstruction.estimate_report import (
        estimate_section,
        estimate_summary,
    )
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
