"""`qdecide risk`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from qdecide.estimators.errors import InputError
from qdecide.experiments.cli import options

commands = typer.Typer()


@commands.command()
@options.with_run_flags
def risk(
    flags: options.RunFlags,
    measurement: Annotated[
        str | None,
        typer.Option(
            help="sic (the default), pauli, pauli6, projective, tetrahedron, octahedron, cube, "
            "icosahedron, or a JSON file of effects. For a qubit also uniform, collective (the "
            "best of all measurements), short-collective (2 or 3 copies) and adaptive."
        ),
    ] = None,
    copies: Annotated[
        int | None, typer.Option(help="Copies measured for each estimate: 1 by default.")
    ] = None,
    bloch: Annotated[
        str | None, typer.Option(help="The true qubit state as x,y,z. By default one is drawn.")
    ] = None,
    dim: options.Dim = None,
    estimator: Annotated[
        Path | None, typer.Option(help="An estimator that qdecide minimax saved, with its design.")
    ] = None,
    trials: options.Trials = 100_000,
) -> None:
    """Measure an estimator's risk on sampled circuits, beside the exact risk."""
    from qdecide.estimators.statistics.seeds import recorded_seed
    from qdecide.experiments.cli.running import run_study
    from qdecide.experiments.risk.api import risk_study
    from qdecide.experiments.runs.options import checked_options

    saved = None
    if estimator is not None:
        from qdecide.experiments.minimax import load_estimator

        saved = load_estimator(estimator)
    # Without --bloch, the seed draws the true state too.
    flags = replace(flags, seed=recorded_seed(flags.seed))
    checked_options(trials, {"backend": flags.backend, "seed": flags.seed, "out": flags.out})
    study = risk_study(
        None if measurement is None else options.measurement_or_file(measurement),
        copies=copies,
        bloch=None if bloch is None else _vector(bloch),
        dim=dim,
        estimator=saved,
        seed=flags.seed,
    )
    run_study(study, study.budget_for(trials), flags)


def _vector(text: str) -> list[float]:
    try:
        x, y, z = map(float, options.listed_words(text))
    except ValueError:
        raise InputError(f"--bloch takes three numbers, as in 0,0,0.5, not {text!r}") from None
    return [x, y, z]
