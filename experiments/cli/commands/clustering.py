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
        int | None, typer.Option(help="The number of systems, each in one of the random states.")
    ] = None,
    dim: Annotated[int | None, typer.Option(help="Their dimension: 2 by default.")] = None,
    kinds: Annotated[int, typer.Option(help="The number of random states.")] = 2,
    radius: Annotated[
        float, typer.Option(help="The Bloch radius of the random states, for mixed qubits.")
    ] = 1,
    qubits: Annotated[
        str | None,
        typer.Option(help="The qubits of each file that hold its system, as in 2,0. Default: all."),
    ] = None,
    estimate: Annotated[
        bool,
        typer.Option("--estimate", help="Also estimate the larger cluster's state, for qubits."),
    ] = False,
    cost: Annotated[str, typer.Option(help="error, hamming, trace or infidelity.")] = "error",
    protocol: Annotated[
        str, typer.Option(help="quantum, classical, known_quantum, known_classical or unambiguous.")
    ] = "quantum",
    circuit: Annotated[
        str,
        typer.Option(
            help="optimal, short-5, blocks-3+2 or the like; blocks or auto take the best."
        ),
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
    """Find which of your own systems share a state, or measure the success on random ones."""
    from qdecide.experiments.cli.running import presented, run_study

    if files:
        from qdecide.experiments.clustering.user_circuits.api import input_study

        unused = "systems dim kinds radius protocol circuit shots without_circuits"
        _refuse(context, "circuit files", unused)
        chosen = None if qubits is None else options.qubit_list(qubits)
        run_study(input_study(files, qubits=chosen, cost=cost, estimate=estimate), trials, flags)
        return
    if systems is None:
        raise InputError("give --systems N, or a circuit file for each of your own systems")
    _refuse(context, "--systems", "qubits")
    if estimate:
        from qdecide.experiments.clustering.survival import survival_study

        unused = "kinds radius cost protocol circuit without_circuits" + " dim" * (dim != 2)
        _refuse(context, "--estimate", unused)
        run_study(survival_study(systems, estimate=True, shots=shots), trials, flags)
        return
    from qdecide.experiments.clustering.api import clustering_study, clustering_without_circuits

    dim = 2 if dim is None else dim
    if not without_circuits:
        study = clustering_study(
            systems,
            dim,
            protocol=protocol,
            cost=cost,
            circuit=circuit,
            kinds=kinds,
            radius=radius,
            shots=shots,
        )
        run_study(study, trials, flags)
        return
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.io.files import check_new_folder

    unused = "kinds radius protocol circuit shots backend workers scheduler dry_run"
    _refuse(context, "--without-circuits", unused)
    folder = None if flags.out is None else check_new_folder(flags.out)
    result = clustering_without_circuits(systems, dim, cost=cost, trials=trials, seed=flags.seed)
    deliver(*presented(result), as_json=flags.as_json, out=folder)


def _refuse(context: typer.Context, mode: str, unused: str) -> None:
    """An option that would have no effect is an error, never ignored."""
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in unused.split() and context.params[name] != parameter.default:
            raise InputError(f"--{name.replace('_', '-')} does not go with {mode}")
