"""A long simulation in a process of its own, which ends when its caller does, for any reason."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import Any

from qdecide.estimators.errors import QdecideError
from qdecide.estimators.progress import report_progress

# Inside Aer no thread can run, so a second process watches. Its input closes when the caller dies.
_WATCHER = """
import os, signal, sys
sys.stdin.read()
os.kill(int(sys.argv[1]), signal.SIGTERM)
"""
_WORK = "Simulating one wide circuit"


def run_in_process(code: str, given: bytes, seconds: float) -> bytes:
    """Run Python code in a new process, and report the progress by the clock.

    Args:
        code: The program.
        given: Its standard input.
        seconds: How long it is expected to take.

    Returns:
        Its standard output.

    Raises:
        QdecideError: If it fails or is killed.
    """
    with TemporaryFile() as source, TemporaryFile() as output, TemporaryFile() as errors:
        source.write(given)
        source.seek(0)
        with (
            _python(code, stdin=source, stdout=output, stderr=errors) as child,
            _python(_WATCHER, str(child.pid), stdin=subprocess.PIPE, stderr=subprocess.DEVNULL),
        ):
            start = time.monotonic()
            while child.poll() is None:
                # An estimate that has run out grows, and never claims that the work is done.
                passed = time.monotonic() - start
                report_progress(_WORK, passed, max(seconds, 1.2 * passed))
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.5)
        report_progress(_WORK, 1, 1)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            lines = errors.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else "it was killed, perhaps for lack of memory"
            raise QdecideError(f"the simulation failed: {cause}")
        return output.read()


@contextmanager
def _python(*arguments: str, **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([sys.executable, "-Pc", *arguments], **streams) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait()
