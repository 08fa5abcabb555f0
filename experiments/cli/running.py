"""Running a study from the command line: its workers, the question before device time, progress."""

import multiprocessing
import shlex
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import typer

from qdecide.estimators.arrays import whole_number
from qdecide.estimators.errors import InputError
from qdecide.experiments.cli.terminal import console, deliver, progress_bar, show
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.runs.cost import Cost
from qdecide.experiments.runs.plan import Plan, plan
from qdecide.experiments.runs.study import Study

MAX_WORKERS = 1024


def run_study(study: Study[Any, Any], budget: int, options: dict[str, Any]) -> None:
    """Plan, run and show a study. `options` is the command's `context.params`.

    It holds those of `cli.options`, as backend, seed, out, workers, scheduler, yes, dry_run and
    as_json.
    """
    with executor_for(options["workers"], options["scheduler"]) as executor:
        asked = {key: options[key] for key in ("backend", "seed", "out")}
        ready = plan(study, budget, executor=executor, **asked)
        if options["dry_run"]:
            facts = {**asdict(ready.cost), "expected": ready.expected, "backend": ready.device.name}
            deliver(_plan_section(ready, ready.cost), facts, as_json=options["as_json"])
            return
        if ready.device.kind == "ibm":
            confirm(ready, ready.cost, yes=options["yes"])
            ready = ready.with_folder()
        with resumable(ready.out), progress_bar("Sampling") as progress:
            result = replace(ready, progress=progress).run()
    show_result(ready.study, result, ready.out, as_json=options["as_json"])


def show_result(study: Study[Any, Any], result: Any, out: Path | None, *, as_json: bool) -> None:
    """Print a study's result, and write its report into its folder."""
    deliver(study.section(result), study.summary(result), as_json=as_json, out=out)


def confirm(ready: Plan[Any], cost: Cost, *, yes: bool) -> None:
    """Show what is about to be sent, and stop unless the user agrees."""
    screen = console(stderr=True)
    show(_plan_section(ready, cost), screen)
    if yes:
        return
    screen.print(f"Send it to {ready.device.name}? [y/N] ", end="")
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
            print(
                f"Stopped. Go on with: qdecide resume {shlex.quote(str(folder))}", file=sys.stderr
            )
        raise


@contextmanager
def executor_for(workers: int | None, scheduler: str | None) -> Iterator[Executor | None]:
    """The executor that `--workers` or `--scheduler` asks for."""
    if workers is not None and scheduler is not None:
        raise InputError("give --workers or --scheduler, not both")
    if scheduler is not None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs the dask extra: pip install '.[dask]'") from None
        try:
            client = Client(scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        with client:
            yield client.get_executor(pure=False)
    elif workers is not None:
        count = whole_number("workers", workers, most=MAX_WORKERS)
        # A forked child would inherit Qiskit's threads in an unknown state.
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield None


def _start_worker() -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)


def _plan_section(ready: Plan[Any], cost: Cost) -> Section:
    seconds = cost.device_seconds
    rows: list[tuple[Cell, Cell]] = [
        ("jobs", cost.jobs),
        ("shots", f"{cost.shots:,}"),
        ("two-qubit gates in each circuit", ", ".join(map(str, cost.two_qubit_gates))),
        ("estimated device time", "none" if seconds is None else f"{seconds:,.0f} s"),
        ("expected result", ready.expected),
    ]
    table = Table("plan", "What it takes", ("what", "amount"), rows)
    return Section(f"Plan for {ready.device.name}", [table])
