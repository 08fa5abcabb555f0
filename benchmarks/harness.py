"""What the benchmarks share: timing a call or a command, and reporting a row beside its target.

A benchmark is a module with `rows()`, which yields `Row`s. `run.py` runs them all.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Row:
    """One measured figure. `met` is None where there is no target."""

    what: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Usage:
    """The wall time and peak memory of a process, and what it printed."""

    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"

    def json(self) -> Any:
        """The output of a command that was given `--json`."""
        return json.loads(self.output)


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least wall time of a call in this process, and its last result."""
    best, result = float("inf"), None
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
    return best, result


def command(*arguments: object) -> Usage:
    """Run `qdecide` as a whole process."""
    return _process([str(Path(sys.executable).with_name("qdecide")), *map(str, arguments)])


def script(code: str) -> Usage:
    """Run Python code as a whole process, imports included."""
    return _process([sys.executable, "-c", code])


def print_rows(rows: Iterable[Row]) -> bool:
    """Print rows as a Markdown table as they come, and say whether every target was met."""
    print("| What | Measured | Target | Met |\n|---|---|---|---|", flush=True)
    verdicts = []
    for row in rows:
        verdicts.append(row.met is None or bool(row.met))
        word = "" if row.met is None else "yes" if row.met else "**no**"
        print(f"| {row.what} | {row.measured} | {row.target} | {word} |", flush=True)
    return all(verdicts)


def _process(words: list[str]) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=output, stderr=errors)
        _, status, resources = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise RuntimeError(f"{words} ended with {child.returncode}: {errors.read()}")
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return Usage(seconds, resources.ru_maxrss / unit, output.read())
