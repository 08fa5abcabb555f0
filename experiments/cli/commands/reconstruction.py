"""`qdecide tomography`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.cli import options, state_options
from qdecide.experiments.cli.state_options import SHOTS, WHAT, option

commands = typer.Typer()


@commands.command()
@options.with_run_flags
def tomography(
    flags: options.RunFlags,
    circuit_files: Annotated[
        list[Path], typer.Argument(help="OpenQASM 2, OpenQASM 3 or QPY. Several are a sweep.")
    ],
    qubits: Annotated[
        str | None,
        option("Up to 8, or 10 by SIC, as in 2,0; the first becomes qubit 0. Default: all.", WHAT),
    ] = None,
    marginals: Annotated[
        list[str] | None,
        option('Groups of a wide circuit, as in "0,1 1,2"; or neighbours, or pairs.', WHAT),
    ] = None,
    sweep: state_options.Sweep = None,
    postselect: state_options.Postselect = None,
    physical_qubits: state_options.PhysicalQubits = None,
    measurement: Annotated[
        str, option("pauli (product bases); or as one circuit sic, pauli6 or a JSON file.", WHAT)
    ] = "pauli",
    target: state_options.Target = None,
    observable: state_options.Observables = None,
    shots: Annotated[
        int | None, option("Equal shots for each setting: 1000 by default.", SHOTS)
    ] = None,
    total_shots: Annotated[
        int | None, option("Shots in all, spent where they narrow what is asked most.", SHOTS)
    ] = None,
    precision: state_options.Precision = None,
    settings: Annotated[
        str | None,
        option("Your own: XX,ZZ or XX=500,ZZ=2000; or how many to draw at random.", SHOTS),
    ] = None,
    calibrate: state_options.Calibrate = None,
    calibration: state_options.SavedCalibration = None,
    method: state_options.Method = "bayes",
    prior: state_options.PriorName = None,
    effective_draws: state_options.EffectiveDraws = None,
) -> None:
    """Measure the state that a circuit prepares, and estimate it with intervals."""
    from qdecide.experiments.cli.running import run_study
    from qdecide.experiments.reconstruction import api, read_calibration

    saved = None if calibration is None else read_calibration(calibration)
    shared = state_options.run_arguments(physical_qubits, calibrate, saved)
    shared |= {"method": method, "effective_draws": effective_draws}
    if prior is not None:
        shared["prior"] = prior
    if postselect is not None:
        shared["postselect"] = state_options.postselected_bits(postselect)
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
            circuit_files if circuit_files[1:] else circuit_files[0],
            None if qubits is None else options.qubit_list(qubits),
            options.measurement_or_file(measurement),
            unit=api.budget_unit(shots, total_shots),
            target=None if target is None else state_options.target_or_file(target),
            observables=observable or None,
            precision=precision,
            settings=None if settings is None else _settings(settings),
            parameter_values=state_options.swept_values(sweep),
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
