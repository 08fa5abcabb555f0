"""`qdecide tomography`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.cli import options, state_options

commands = typer.Typer()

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
    from qdecide.experiments.reconstruction import api, read_calibration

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
    if marginals:
        unused = (qubits, sweep, target, observable, total_shots, precision, settings)
        if any(each is not None for each in unused) or measurement != "pauli" or circuit_files[1:]:
            raise InputError(
                "--marginals takes one file, and chooses its own qubits and settings: "
                "of the options on shots, only --shots applies"
            )
        study = api.marginal_study(circuit_files[0], _groups(marginals), **shared)
    else:
        study = api.tomography_study(
            circuit,
            None if qubits is None else options.qubit_list(qubits),
            options.measurement_or_file(measurement),
            unit=api.budget_unit(shots, total_shots),
            target=None if target is None else state_options.read_target(target),
            observables=observable or None,
            precision=precision,
            settings=None if settings is None else _settings(settings),
            parameter_values=dict(map(swept_values, sweep)) if sweep else None,
            **shared,
        )
    with state_options.warnings_as_lines(as_json=flags.as_json):
        run_study(study, api.budget_for(study, shots, total_shots), flags)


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


def swept_values(text: str) -> tuple[str, list[float]]:
    """Read one `--sweep` as a parameter's name and its values."""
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
