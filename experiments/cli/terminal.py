"""What commands print. Results go to standard output, and all else to standard error."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from qdecide.estimators.text import printable
from qdecide.experiments.io.files import write_atomically
from qdecide.experiments.report.content import Section, Table, cell_text
from qdecide.experiments.report.page import json_text, write_report


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: a user's file name is never markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def deliver(
    section: Section, summary: Mapping[str, Any], *, as_json: bool, out: Path | None = None
) -> None:
    """Print a result, and write it with its report into `out`."""
    try:
        if as_json:
            print(json_text(summary), end="", flush=True)
        else:
            show(section, console())
    finally:  # A closed pipe must not cost the files, nor a full disk the printed result.
        if out is not None:
            write_atomically(out / "result.json", json_text(summary))
            facts = {key: summary[key] for key in ("backend", "seed") if key in summary}
            write_report(out, "qdecide", [section], facts)
            note(f"Report: {out / 'index.html'}")


def note(text: str) -> None:
    """Print one line on standard error."""
    console(stderr=True).print(printable(text), soft_wrap=True)


def show(section: Section, screen: Console) -> None:
    """Print a section's text and tables."""
    screen.print(printable(section.title), style="bold")
    for part in section.parts:
        if isinstance(part, str):
            screen.print(part)
        elif isinstance(part, Table) and part.shown:
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False)
            for column in part.columns:
                table.add_column(column, overflow="fold")
            for row in part.rows:
                table.add_row(*map(cell_text, row))
            screen.print("", part.caption, table, "", sep="\n")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield a function that takes the work done, the work in all and, if it changes, the label.

    Away from a terminal there is no bar, and each new label is printed as a line.
    """
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:3]
    bar = Progress(*columns, TimeElapsedColumn(), console=screen, transient=True)
    task = bar.add_task(label, total=None)

    def advance(done: float, total: float, new_label: str | None = None) -> None:
        # The bar starts only now, so that it never draws over a question.
        if screen.is_terminal:
            bar.start()
        elif new_label is not None:
            screen.print(new_label)
        bar.update(task, completed=done, total=total, description=new_label)

    try:
        yield advance
    finally:
        if screen.is_terminal:
            bar.stop()
