"""`qdecide process`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from qdecide.estimators.errors import InputError
from qdecide.experiments.cli import options, state_options
from qdecide.experiments.cli.state_options import SHOTS, WHAT, option

commands = typer.Typer()

_SAVED = "Saved counts"
# A file with one of these endings holds counts, and any other a circuit.
_COUNTS = (".csv", ".tsv", ".json", ".xlsx", ".xls", ".ods")


@commands.command()
@options.with_run_flags
def process(
    flags: options.RunFlags,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="A circuit as OpenQASM or QPY, and several for a sweep. Or saved counts with "
            "their inputs, as CSV, JSON or a workbook."
        ),
    ],
    qubits: Annotated[
        str | None, option("Up to 3, as in 2,0; the first becomes qubit 0. Default: all.", WHAT)
    ] = None,
    target: Annotated[
        Path | None, option("A circuit of the intended gate. Default: the circuit itself.", WHAT)
    ] = None,
    sweep: state_options.Sweep = None,
    physical_qubits: state_options.PhysicalQubits = None,
    total_shots: Annotated[
        int | None, option("Shots in all. Default: 12,000, 144,000 or 1,728,000.", SHOTS)
    ] = None,
    shots: Annotated[
        int | None,
        option("Equal shots for each input and setting; or those behind probabilities.", SHOTS),
    ] = None,
    precision: state_options.Precision = None,
    calibrate: state_options.Calibrate = None,
    calibration: state_options.SavedCalibration = None,
    method: Annotated[str, typer.Option(help="The fit: ml, hedged or linear.")] = "ml",
    counts: Annotated[
        bool, option("The file holds counts, whatever its ending.", _SAVED, "--counts")
    ] = False,
    qubit0: Annotated[
        Literal["right", "left"] | None,
        option("The end of its labels at which qubit 0 stands: right by default.", _SAVED),
    ] = None,
    circular: Annotated[
        Literal["plus", "minus"] | None, option("The sign in R = (H ± iV)/√2.", _SAVED)
    ] = None,
    bright: Annotated[int | None, option("The bit of the outcome 'bright'.", _SAVED)] = None,
    first_plate: Annotated[
        Literal["qwp", "hwp"] | None, option("The wave plate that the light meets first.", _SAVED)
    ] = None,
    measurement_indices: Annotated[
        str | None, option("Those of a mitigated qiskit-experiments run, as in 0,1.", _SAVED)
    ] = None,
    outcomes: Annotated[
        Literal["bits", "unpadded", "decimal"] | None,
        option("How outcomes are written, where they do not show it.", _SAVED),
    ] = None,
    columns: Annotated[
        list[str] | None,
        option("What a column holds, as in prep=input. May be repeated.", _SAVED, "--column"),
    ] = None,
    experiment: Annotated[str | None, option("The one of its experiments to take.", _SAVED)] = None,
    pool: Annotated[bool, option("Add its experiments up.", _SAVED, "--pool")] = False,
) -> None:
    """Measure the channel that a circuit applies, or estimate one from counts, with intervals."""
    from qdecide.experiments.cli.running import run_study
    from qdecide.experiments.process import api
    from qdecide.experiments.reconstruction import read_calibration
    from qdecide.experiments.reconstruction.api import budget_for, budget_unit

    chosen = None if qubits is None else options.qubit_list(qubits)
    saved = None if calibration is None else read_calibration(calibration, qubit0=qubit0 or "right")
    reading: dict[str, Any] = {"qubit0": qubit0, "circular": circular, "outcomes": outcomes}
    reading |= {"experiment": experiment, "pool": pool or None, "columns": columns}
    reading |= {"bright": bright, "first_plate": first_plate}
    if measurement_indices is not None:
        indices = options.qubit_list(measurement_indices, "--measurement-indices")
        reading["measurement_indices"] = indices
    reading = {name: value for name, value in reading.items() if value is not None}
    if counts or any(file.suffix.lower() in _COUNTS for file in files):
        of_runs = (sweep, physical_qubits, total_shots, precision, calibrate)
        is_run = replace(flags, out=None, as_json=False) != options.RunFlags()
        if files[1:] or is_run or any(each is not None for each in of_runs):
            raise InputError("saved counts come as one file, and take no option of a run")
        reading |= {"qubits": chosen, "calibration": saved, "shots": shots}
        _of_counts(files[0], target, method, reading, flags)
        return
    if reading:
        name = min(reading).replace("columns", "column").replace("_", "-")
        raise InputError(f"--{name} applies to saved counts")
    study = api.process_study(
        files if files[1:] else files[0],
        chosen,
        unit=budget_unit(shots, total_shots),
        target=target,
        precision=precision,
        parameter_values=state_options.swept_values(sweep),
        **state_options.run_arguments(physical_qubits, calibrate, saved),
        method=method,
    )
    with state_options.warnings_as_lines(as_json=flags.as_json):
        run_study(study, budget_for(study, shots, total_shots), flags)


def _of_counts(
    file: Path, target: Path | None, method: str, reading: dict[str, Any], flags: options.RunFlags
) -> None:
    from qdecide.experiments.cli.commands.estimate import column_roles
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.io.files import check_new_folder
    from qdecide.experiments.process.report import process_section, process_summary
    from qdecide.experiments.process.saved import estimate_process

    if flags.out is not None:
        check_new_folder(flags.out)
    reading["columns"] = column_roles(reading.get("columns", []))
    with state_options.warnings_as_lines(as_json=flags.as_json):
        found = estimate_process(file, method=method, **reading)
    section, summary = process_section(found, target), process_summary(found, target)
    deliver(section, summary, as_json=flags.as_json, out=flags.out)
