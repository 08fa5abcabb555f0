"""`qdecide status` and `qdecide resume`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.experiments.cli import options

commands = typer.Typer()
Folder = Annotated[Path, typer.Argument(help="The run's folder.")]


@commands.command()
def status(folder: Folder, as_json: options.Json = False) -> None:
    """Show how far a run is, and its result so far. It changes nothing."""
    from qdecide.experiments.backends.device import service_states
    from qdecide.experiments.cli.running import presented
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.report.content import Plot, Section, Table
    from qdecide.experiments.runs.resuming import open_folder, status_of

    stored = open_folder(folder)
    run = status_of(stored)
    about = run.manifest
    parts: list[str | Table | Plot] = [
        f"{about.kind} on {about.backend}, seed {about.seed}: "
        f"{run.done:,} of {run.budget:,} {run.study.unit} are done"
        + (", and it needs no more." if about.stopped else ".")
    ]
    live: dict[str, str] = {}
    if any(job.state in ("sending", "sent") for job in run.jobs):
        try:
            live = service_states(about.device, about.id)
        except QdecideError as error:
            parts.append(f"These are the recorded states, as {error}.")
    jobs: list[dict[str, Any]] = [
        job.model_dump(exclude={"packed", "salt"})
        | {"shots": job.packed.total_shots or None, "service": live.get(job.id or "")}
        for job in run.jobs
    ]
    if jobs:
        rows = [
            (j["id"], j["shots"], j["state"], j["service"], j["reason"], " ".join(j["duplicates"]))
            for j in jobs
        ]
        columns = ("id", "shots", "recorded", "service", "reason", "duplicates")
        parts.append(Table("jobs", "Jobs", columns, rows))
    summary: dict[str, Any] = {
        "done": run.done,
        "budget": run.budget,
        "finished": run.finished,
        "jobs": jobs,
    }
    if scores := stored.scores():
        try:
            section, summary["result"] = presented(stored.run.conclude(scores, folder))
            parts += section.parts
        except InputError as error:
            if run.finished:
                raise
            parts.append(f"There is no result so far, as {error}.")
    deliver(Section(f"Run {folder}", parts), summary, as_json=as_json)


@commands.command()
def resume(
    folder: Folder,
    trials: Annotated[
        int | None,
        typer.Option(
            "--trials", "--shots", help="Extend the run to this many trials, or shots a setting."
        ),
    ] = None,
    total_shots: Annotated[
        int | None, typer.Option(help="Extend a run that counts all its shots to this many.")
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Send failed jobs again.")] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Finish or extend a run, and write its report again."""
    from qdecide.experiments.cli.running import confirm, presented, resumable
    from qdecide.experiments.cli.terminal import deliver
    from qdecide.experiments.cli.workers import executor_for
    from qdecide.experiments.runs import resuming

    budget = None
    if (trials, total_shots) != (None, None):
        study = resuming.run_status(folder).study
        is_total = study.unit == "total shots"
        budget, other = (total_shots, trials) if is_total else (trials, total_shots)
        if budget is None or other is not None:
            right = "--total-shots" if is_total else "--trials or --shots"
            raise InputError(f"this run counts {study.unit}: extend it with {right} alone")
        budget = study.budget_for(budget)
    with executor_for(workers, scheduler) as executor, resumable(folder):
        result = resuming.resume(
            folder,
            budget=budget,
            retry=retry,
            executor=executor,
            approve=lambda plan, cost: confirm([(plan, cost)], yes=yes),
        )
    deliver(*presented(result), as_json=as_json, out=folder)
