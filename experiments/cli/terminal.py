"""What commands print. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Mapping
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from qdecide.estimators.text import printable
from qdecide.experiments.cli.progress import clear_progress
from qdecide.experiments.io.files import write_atomically
from qdecide.experiments.report.content import Plot, Section, Table, cell_text
from qdecide.experiments.report.page import json_text, write_report


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: a user's file name is never markup."""
    clear_progress()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def deliver(
    section: Section,
    summary: Mapping[str, Any],
    *,
    as_json: bool,
    out: Path | None = None,
    save: Callable[[Path], None] | None = None,
) -> None:
    """Print a result, and write it with its report into `out`, where `save` adds its own files."""
    clear_progress()
    try:
        _print(section, summary, as_json=as_json, stderr=False)
    except OSError as error:
        if error.errno in (ENOSPC, EDQUOT):  # Standard output goes to a full disk.
            _print(section, summary, as_json=as_json, stderr=True)
        raise
    finally:  # A closed pipe must not cost the files, nor a full disk the printed result.
        if out is not None:
            if save is not None:
                save(out)
            write_atomically(out / "result.json", json_text(summary))
            facts = {key: summary[key] for key in ("backend", "seed") if key in summary}
            write_report(out, "qdecide", [section], facts)
            note(f"Report: {out / 'index.html'}")


def _print(section: Section, summary: Mapping[str, Any], *, as_json: bool, stderr: bool) -> None:
    if as_json:
        print(json_text(summary), end="", flush=True, file=sys.stderr if stderr else sys.stdout)
    else:
        show(section, console(stderr=stderr))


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
        elif isinstance(part, Plot) and part.text:
            screen.print("", part.caption, part.text, "", sep="\n", soft_wrap=True)
