"""Showing the progress of long work, with an estimate of the time that it still needs."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from qdecide.estimators.progress import listening
from qdecide.estimators.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# Quick work shows nothing. Away from a terminal, a line is printed this often.
QUIET_SECONDS, LINE_SECONDS = 2.0, 10.0


class _Display:
    """A bar for each piece of work in a terminal, and an occasional line elsewhere."""

    def __init__(self) -> None:
        self.bars: Progress | None = None
        self.tasks: dict[str, TaskID] = {}
        self.starts: dict[str, tuple[float, float]] = {}
        self.due = time.monotonic() + QUIET_SECONDS

    def __call__(self, work: str, done: float, total: float) -> None:
        now = time.monotonic()
        started, first = self.starts.setdefault(work, (now, done))
        if done >= total:
            del self.starts[work]
            if self.bars is not None and work in self.tasks:
                self.bars.remove_task(self.tasks.pop(work))
            return
        left = "estimating the time"
        if done > first:
            left = f"about {_duration((now - started) * (total - done) / (done - first))} left"
        if sys.stderr.isatty():
            self._draw(printable(work), done / total, left)
        elif now >= self.due:
            self.due = now + LINE_SECONDS
            print(f"{printable(work)}: {done / total:.0%}, {left}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Take the bars off the screen."""
        if self.bars is not None:
            self.bars.stop()
        self.bars, self.tasks = None, {}

    def _draw(self, work: str, fraction: float, left: str) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        if self.bars is None:
            self.bars = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TimeElapsedColumn(),
                TextColumn("{task.fields[left]}"),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self.bars.start()
        if work not in self.tasks:
            self.tasks[work] = self.bars.add_task(work, total=1, left=left)
        self.bars.update(self.tasks[work], completed=fraction, left=left)


_displays: list[_Display] = []


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of all work inside the `with` block on standard error."""
    _displays.append(display := _Display())
    try:
        with listening(display):
            yield
    finally:
        _displays.pop().clear()


def clear_progress() -> None:
    """Make way for a result or a question. The bars come back with the next progress."""
    for display in _displays:
        display.clear()


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"
