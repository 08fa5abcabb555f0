"""What the benchmarks share: timing a call or a command, and reporting a row beside its target.

A benchmark is a module with `rows()`, which yields `Row`s. `run.py` runs them and saves the rows.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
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


def within(what: str, usage: Usage, seconds: float | None = None, note: str = "") -> Row:
    """The row of a process, which meets its target if it took at most `seconds`."""
    met = None if seconds is None else usage.seconds <= seconds
    return Row(what, f"{usage}{note}", "" if seconds is None else f"{seconds} s", met)


# A child's peak memory starts from its parent's, so a small process launches and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(file=sys.stderr)
print(time.perf_counter() - start, peak, file=sys.stderr)
sys.exit(status)
"""


def _process(words: list[str]) -> Usage:
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *words], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words} ended with {done.returncode}: {done.stderr}")
    seconds, peak = map(float, done.stderr.splitlines()[-1].split())
    return Usage(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)
