"""`qdecide cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from qdecide.estimators.errors import InputError
from qdecide.experiments.cli import options

commands = typer.Typer()


@commands.command()
@options.with_run_flags
def cluster(
    flags: options.RunFlags,
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Your own systems: an OpenQASM or QPY file for each."),
    ] = None,
    systems: Annotated[
        int | None, typer.Option(help="The number of systems, each in one of two random states.")
    ] = None,
    dim: Annotated[int | None, typer.Option(help="Their dimension: 2 by default.")] = None,
    cost: Annotated[str, typer.Option(help="error, hamming, trace or infidelity.")] = "error",
    protocol: Annotated[
        str, typer.Option(help="quantum, classical, known_quantum, known_classical or unambiguous.")
    ] = "quantum",
    circuit: Annotated[
        str, typer.Option(help="optimal, a short one such as short-5, or the best for the backend.")
    ] = "auto",
    trials: options.Trials = 40_000,
    shots: Annotated[
        int | None, typer.Option(help="Trials that share a draw of the states. Chosen by default.")
    ] = None,
    without_circuits: Annotated[
        bool,
        typer.Option("--without-circuits", help="Sample the exact distribution, for large N."),
    ] = False,
) -> None:
    """Cluster random systems, or your own, and set the result beside the exact one."""
    from qdecide.experiments.cli.running import run_study

    if files:
        from qdecide.experiments.clustering.user_circuits.api import input_study

        _refuse(context, "circuit files", "systems dim protocol circuit shots without_circuits")
        run_study(input_study(files, cost=cost), trials, flags)
        return
    if systems is None:
        raise InputError("give --systems N, or a circuit file for each of your own systems")
    from qdecide.experiments.clustering.api import clustering_study, clustering_without_circuits

    dim = 2 if dim is None else dim
    if not without_circuits:
        study = clustering_study(
            systems, dim, protocol=protocol, cost=cost, circuit=circuit, shots=shots
        )
        run_study(study, trials, flags)
        return
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.clustering.report import clustering_section, clustering_summary
    from qdecide.experiments.io.files import check_new_folder

    _refuse(
        context, "--without-circuits", "protocol circuit shots backend workers scheduler dry_run"
    )
    folder = None if flags.out is None else check_new_folder(flags.out)
    result = clustering_without_circuits(systems, dim, cost=cost, trials=trials, seed=flags.seed)
    deliver(
        clustering_section(result), clustering_summary(result), as_json=flags.as_json, out=folder
    )


def _refuse(context: typer.Context, mode: str, unused: str) -> None:
    """An option that would have no effect is an error, never ignored."""
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in unused.split() and context.params[name] != parameter.default:
            raise InputError(f"--{name.replace('_', '-')} does not go with {mode}")
