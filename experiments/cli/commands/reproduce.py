"""`qdecide reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qdecide.experiments.cli import options

commands = typer.Typer()


@commands.command()
@options.with_run_flags
def reproduce(
    flags: options.RunFlags,
    out: Annotated[Path, typer.Option(help="A new folder for the report.")] = Path("report"),
    backend: Annotated[
        str | None,
        typer.Option(
            help="The device for the section on noise: fake_boston by default, and aer for none. "
            "The papers' own claims are always tested without noise."
        ),
    ] = None,
) -> None:
    """Reproduce both papers on sampled circuits, as a report. Exits with 1 if a claim fails."""
    from qdecide.experiments import reproduction
    from qdecide.experiments.cli.running import confirm, show_plans
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.cli.workers import executor_for
    from qdecide.experiments.report.content import Section

    def approve(plans: list[Any]) -> None:
        if flags.dry_run:
            show_plans(plans, as_json=flags.as_json)
            raise typer.Exit
        if plans and plans[0].device.is_paid:
            confirm([(each, each.cost) for each in plans], yes=flags.yes)

    with executor_for(flags.workers, flags.scheduler) as executor:
        done = reproduction.reproduce(
            out, seed=flags.seed, backend=backend, executor=executor, approve=approve
        )
    failed = [verdict.claim.text for verdict in done.failures]
    holding = f"{len(done.verdicts) - len(failed)} of {len(done.verdicts)} claims hold"
    lines = [*(f"FAILS: {text}" for text in failed), f"Open {done.page} (seed {done.seed})."]
    summary = {"page": done.page, "seed": done.seed, "claims": len(done.verdicts), "failed": failed}
    deliver(Section(holding, lines), summary, as_json=flags.as_json)
    raise typer.Exit(bool(failed))
