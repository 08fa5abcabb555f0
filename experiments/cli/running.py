"""Running a study from the command line: its workers, the question before device time, progress."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from qdecide.experiments.backends.runner import Cost
from qdecide.experiments.cli.options import RunFlags
from qdecide.experiments.cli.terminal import console, deliver, note, show
from qdecide.experiments.cli.workers import executor_for
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.report.presenting import section_of, summary_of
from qdecide.experiments.runs.experiment import Study
from qdecide.experiments.runs.plan import Plan, plan


def run_study(study: Study[Any], budget: int, flags: RunFlags) -> None:
    """Plan, run and show a study."""
    with executor_for(flags.workers, flags.scheduler) as executor:
        ready = plan(
            study, budget, backend=flags.backend, seed=flags.seed, out=flags.out, executor=executor
        )
        if flags.dry_run:
            show_plans([ready], as_json=flags.as_json)
            return
        if ready.device.is_paid:
            confirm([(ready, ready.cost)], yes=flags.yes)
            ready = ready.with_folder()
        with resumable(ready.out):
            result = ready.run()
    deliver(*presented(result), as_json=flags.as_json, out=ready.out)


def presented(result: object) -> tuple[Section, dict[str, Any]]:
    """A result as a section and as the keys of `--json`."""
    package = type(result).__module__.rpartition(".")[0]
    if package.startswith("qdecide.experiments."):
        import_module(f"{package}.report")
    return section_of(result), summary_of(result)


def show_plans(plans: Sequence[Plan[Any]], *, as_json: bool) -> None:
    """Print what some runs on one device would take."""
    total = _total([each.cost for each in plans])
    summary = asdict(total) | {
        "two_qubit_gates": [gates for each in plans for gates in each.cost.two_qubit_gates],
        "device_seconds": total.device_seconds or 0,
        "expected": "; ".join(each.expected for each in plans),
    }
    tables = [_plan_table(each, each.cost) for each in plans]
    deliver(Section("Plan", tables or ["Nothing runs on a device."]), summary, as_json=as_json)


def confirm(plans: Sequence[tuple[Plan[Any], Cost]], *, yes: bool) -> None:
    """Show what is about to be sent, and stop unless the user agrees."""
    screen = console(stderr=True)
    show(Section("Plan", [_plan_table(*each) for each in plans]), screen)
    for ready, _ in plans:
        # One account pays for them all.
        ready.runner.check(_total([cost for _, cost in plans]))
    if yes:
        return
    screen.print(f"Send it to {plans[0][0].device.name}? [y/N] ", end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        screen.print("\nNothing was sent. --yes sends without asking.")
        raise typer.Exit(1)


@contextmanager
def resumable(folder: Path | None) -> Iterator[None]:
    """On Ctrl-C, say how the run goes on."""
    try:
        yield
    except KeyboardInterrupt:
        if folder is not None and (folder / "run.json").exists():
            note(f"Stopped. Go on with: qdecide resume {shlex.quote(str(folder))}")
        else:
            note("Stopped. Only a run with --out can be resumed.")
        raise


def _total(costs: Sequence[Cost]) -> Cost:
    return sum(costs[1:], costs[0]) if costs else Cost(0, 0, (), None)


def _plan_table(ready: Plan[Any], cost: Cost) -> Table:
    seconds = cost.device_seconds
    about, at_most = ("about ", "at most ") if cost.is_forecast else ("", "")
    gates = [
        f"{count} ({circuits} circuits)" if circuits > 1 else str(count)
        for count, circuits in Counter(cost.two_qubit_gates).items()
    ]
    rows: list[tuple[Cell, Cell]] = [
        ("jobs", f"{about}{cost.jobs:,}"),
        ("shots", f"{at_most}{cost.shots:,}"),
        ("two-qubit gates in each circuit", ", ".join(gates)),
        ("estimated device time", "none" if seconds is None else f"{seconds:,.0f} s"),
        ("expected result", ready.expected),
    ]
    if cost.circuits is not None:
        rows.insert(1, ("circuits", f"{about}{cost.circuits:,}"))
    if cost.remaining_seconds is not None:
        rows.insert(-1, ("device time left in the account", f"{cost.remaining_seconds:,.0f} s"))
    return Table("plan", f"{ready.manifest.kind} on {ready.device.name}", ("what", "amount"), rows)
