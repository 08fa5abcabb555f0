"""`qdecide estimate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import printable, quoted
from qdecide.experiments.cli import options, state_options

if TYPE_CHECKING:
    from qdecide.estimators.arrays import ComplexArray
    from qdecide.estimators.data.dataset import Dataset
    from qdecide.experiments.report.content import Section

commands = typer.Typer()


def _reading(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="How the file is read")


@commands.command()
def estimate(
    counts_file: Annotated[Path, typer.Argument(help="A table, a workbook or JSON.")],
    target: state_options.Target = None,
    observables: state_options.Observables = None,
    target_qubit0: Annotated[
        Literal["right", "left"] | None,
        typer.Option(
            help="Beside --qubit0 left: the side of qubit 0 in amplitudes and observables."
        ),
    ] = None,
    qubits: Annotated[
        str | None, typer.Option(help="Some of the qubits, as in 7,6; the first becomes qubit 0.")
    ] = None,
    postselect: state_options.Postselect = None,
    calibration: state_options.SavedCalibration = None,
    qubit0: Annotated[
        Literal["right", "left"] | None,
        _reading("The end of its labels at which qubit 0 stands: right by default."),
    ] = None,
    circular: Annotated[
        Literal["plus", "minus"], _reading("The sign in R = (H ± iV)/√2.")
    ] = "plus",
    bright: Annotated[int | None, _reading("The bit, 0 or 1, of the outcome 'bright'.")] = None,
    first_plate: Annotated[
        Literal["qwp", "hwp"] | None, _reading("The wave plate that the light meets first.")
    ] = None,
    indices: Annotated[
        str | None,
        _reading(
            "Those of a mitigated qiskit-experiments run, as in 0,1.", "--measurement-indices"
        ),
    ] = None,
    outcomes: Annotated[
        Literal["bits", "unpadded", "decimal"] | None,
        _reading("How outcomes are written, where they do not show it."),
    ] = None,
    shots: Annotated[
        int | None, _reading("The shots behind each setting's probabilities or expectation value.")
    ] = None,
    seconds: Annotated[float | None, _reading("The time behind each rate.")] = None,
    measurement: Annotated[
        str | None, _reading("For a plain list of counts: sic, pauli6 or a POVM's JSON file.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        _reading(
            "What a column holds, as in N=count or day=experiment. May be repeated.", "--column"
        ),
    ] = None,
    experiment: Annotated[str | None, _reading("The one of its experiments to estimate.")] = None,
    pool: Annotated[
        bool, _reading("Add its experiments up, as repeats on one state.", "--pool")
    ] = False,
    method: state_options.Method = "bayes",
    estimator: Annotated[
        Path | None, typer.Option(help="Apply an estimator that qdecide minimax --out saved.")
    ] = None,
    prior: state_options.PriorName = None,
    effective_draws: state_options.EffectiveDraws = None,
    max_steps: Annotated[
        int | None, typer.Option(help="Steps before the sampler gives up: 200,000 by default.")
    ] = None,
    seed: options.Seed = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Estimate a state from saved counts, with intervals; one for each experiment in the file."""
    from qdecide.estimators.progress import report_progress
    from qdecide.estimators.reconstruction.estimate import estimate_state
    from qdecide.estimators.statistics.seeds import recorded_seed
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.io.files import check_new_folder
    from qdecide.experiments.reconstruction.estimate_report import (
        estimate_section,
        estimate_summary,
    )
    from qdecide.experiments.reconstruction.saved import read_calibration, read_datasets

    if out is not None:
        check_new_folder(out)
    chosen, measured = _method(method, estimator, measurement)
    side: dict[str, Any] = {} if qubit0 is None else {"qubit0": qubit0}
    datasets = read_datasets(
        counts_file,
        **side,
        bright=bright,
        first_plate=first_plate,
        measurement_indices=None if indices is None else options.qubit_list(indices),
        circular=circular,
        outcomes=outcomes,
        shots=shots,
        exposures=seconds,
        measurement=measured,
        qubits=None if qubits is None else options.qubit_list(qubits),
        postselect=None if postselect is None else state_options.postselected_bits(postselect),
        calibration=None if calibration is None else read_calibration(calibration, **side),
        columns=column_roles(columns or []),
        experiment=experiment,
        pool=pool,
    )
    given = {"prior": prior, "effective_draws": effective_draws, "max_steps": max_steps}
    fit: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    typed = observables or []
    # What is asked for is checked against every experiment before any is estimated.
    asked = [_quantities(each, target, typed, target_qubit0) for each in datasets.values()]
    sections: dict[str, Section] = {}
    summaries, seed = {}, recorded_seed(seed)
    for (name, dataset), (reference, labels) in zip(datasets.items(), asked, strict=True):
        if len(datasets) > 1:
            report_progress("Experiments", len(sections), len(datasets))
        with state_options.warnings_as_lines(as_json=as_json):
            found = estimate_state(
                replace(dataset, qubit0="right"), method=chosen, seed=seed, **fit
            )
        sections[name] = estimate_section(found, target=reference, observables=labels)
        summaries[name] = summary = estimate_summary(found, target=reference, observables=labels)
        values = summary["observables"]
        summary["observables"] = {own: values[at] for own, at in zip(typed, labels, strict=True)}
    if len(datasets) == 1:
        deliver(sections[name], summary, as_json=as_json, out=out)
    else:
        each = [{"name": name} | summary for name, summary in summaries.items()]
        deliver(_together(sections), {"experiments": each, "seed": seed}, as_json=as_json, out=out)


def _method(name: str, file: Path | None, measurement: str | None) -> tuple[Any, Any]:
    """The `method` of `estimate_state`, and the `measurement` of the counts."""
    measured = None if measurement is None else options.measurement_or_file(measurement)
    if file is None:
        return name, measured
    from qdecide.estimators.reconstruction.estimate import Minimax
    from qdecide.experiments.minimax.files import load_estimator

    if name not in ("bayes", "minimax"):
        raise InputError("give --method or --estimator, not both")
    saved = load_estimator(file)
    if (design := getattr(saved, "design", None)) is None:
        raise InputError(f"{file} is for a collective or adaptive measurement, which has no counts")
    return Minimax(saved), design if measured is None else measured


def column_roles(columns: list[str]) -> dict[str, str]:
    """Read `--column` as the role of each heading."""
    for column in columns:
        if "=" not in column:
            raise InputError(
                f"--column takes a heading and a role, as in N=count, not {quoted(column)}"
            )
    return dict(column.rpartition("=")[::2] for column in columns)


def _quantities(
    dataset: "Dataset", target: str | None, observables: list[str], side: str | None
) -> tuple["ComplexArray | None", list[str]]:
    """The target and the observables in Qiskit's order, if they fit the data."""
    import numpy as np

    from qdecide.estimators.reconstruction.targets import (
        observable_matrix,
        reversed_systems,
        target_matrix,
    )

    plain = given = None if target is None else state_options.target_or_file(target)
    if isinstance(given, Path):
        from qdecide.experiments.reconstruction.arguments import target_state

        plain = target_state(dataset.dim.bit_length() - 1, None, given)
    reference = turned = None if plain is None else target_matrix(plain, dataset.dim)
    # A circuit numbers its own qubits.
    if reference is not None and not isinstance(given, Path):
        turned = reversed_systems(reference, dataset.dims)
    labels = [label.strip().upper() for label in observables]
    for label in labels:
        observable_matrix(label, dataset.dim)
    if side == "left":
        return turned, [label[::-1] for label in labels]
    is_symmetric = turned is None or reference is None or np.allclose(turned, reference)
    is_symmetric &= all(label == label[::-1] for label in labels)
    if side is None and dataset.qubit0 == "left" and not is_symmetric:
        raise InputError(
            "the counts have qubit 0 on the left: say with --target-qubit0 left or right which "
            "order the target's amplitudes and the observables have"
        )
    return reference, labels


def _together(sections: dict[str, "Section"]) -> "Section":
    """One section for several experiments, in which no two tables or plots share a file."""
    from qdecide.experiments.report.content import Section

    parts: list[Any] = []
    for number, (name, section) in enumerate(sections.items(), start=1):
        parts.append(f"Experiment {number} of {len(sections)}: {printable(name)}")
        parts += [
            part if isinstance(part, str) else replace(part, name=f"{number}-{part.name}")
            for part in section.parts
        ]
    return Section("States", parts)
