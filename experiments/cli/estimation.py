"""`qdecide risk`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from qdecide.estimators.errors import InputError
from qdecide.experiments.cli import options

commands = typer.Typer()


@commands.command()
def risk(
    context: typer.Context,
    measurement: Annotated[
        str | None,
        typer.Option(
            help="sic (the default), pauli, pauli6, projective, tetrahedron, octahedron, cube, "
            "icosahedron or uniform."
        ),
    ] = None,
    copies: Annotated[
        int | None, typer.Option(help="Copies measured for each estimate: 1 by default.")
    ] = None,
    bloch: Annotated[
        str | None, typer.Option(help="The true qubit state as x,y,z. By default one is drawn.")
    ] = None,
    dim: Annotated[int | None, typer.Option(help="The dimension: 2 by default.")] = None,
    estimator: Annotated[
        Path | None, typer.Option(help="An estimator that qdecide minimax saved, with its design.")
    ] = None,
    trials: options.Trials = 100_000,
    backend: options.Backend = "aer",
    seed: options.Seed = None,
    out: options.Out = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Measure an estimator's risk on sampled circuits, beside the exact risk."""
    from qdecide.experiments.cli.running import run_study
    from qdecide.experiments.cli.terminal import progress_bar
    from qdecide.experiments.estimation.asking import risk_study
    from qdecide.experiments.runs.plan import checked_options

    saved = None
    if estimator is not None:
        from qdecide.experiments.minimax import load_estimator

        saved = load_estimator(estimator)
    settled = checked_options(trials, {"backend": backend, "seed": seed, "out": out})
    with progress_bar("Finding the estimator") as bar:
        bar(0, 1)
        study = risk_study(
            measurement,
            copies=copies,
            bloch=None if bloch is None else _vector(bloch),
            dim=dim,
            estimator=saved,
            seed=settled["seed"],
        )
    run_study(study, trials, {**context.params, **settled})


def _vector(text: str) -> list[float]:
    try:
        x, y, z = map(float, re.split(r"\s*[,;\s]\s*", text.strip("()[] ")))
    except ValueError:
        raise InputError(f"--bloch takes three numbers, as in 0,0,0.5, not {text!r}") from None
    return [x, y, z]
