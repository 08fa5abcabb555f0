"""Long work shows its progress, and survives being stopped, killed or starved of disk."""

import errno
import io
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from support import offline

from qdecide.estimators.progress import report_progress
from qdecide.experiments.cli import progress

LONG = "cluster --systems 2 --trials 60000 --shots 5 --seed 1 --json"


@contextmanager
def running(line):
    """A command in a process of its own, once it has stored its first block."""
    with subprocess.Popen(
        [sys.executable, offline.__file__, *line.split(), "--out", "run"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        while not Path("run/shots/000000.npz").exists() and child.poll() is None:
            time.sleep(0.01)
        yield child


def workers_of(child):
    return [p for p in psutil.Process(child.pid).children() if "spawn_main" in str(p.cmdline())]


def messages(child):
    return [line for line in child.communicate()[1].splitlines() if not re.search(r"\d%", line)]


def test_ctrl_c_leaves_a_folder_that_resumes(qdecide):
    with running(LONG) as child:
        child.send_signal(signal.SIGINT)
        assert messages(child) == ["Stopped. Go on with: qdecide resume run"]
    assert child.returncode == 130
    assert qdecide("resume run --json").json == qdecide(LONG).json


def test_a_killed_worker_gives_one_line_and_a_folder_that_resumes(qdecide):
    with running(f"{LONG} --workers 1") as child:
        workers_of(child)[0].kill()
        (line,) = messages(child)
    assert (child.returncode, "worker" in line) == (1, True)
    assert qdecide("resume run --json").json["trials"] == 60_000


def test_workers_end_with_their_parent(qdecide):
    with running(f"{LONG} --workers 1") as child:
        (worker,) = workers_of(child)
        child.kill()
        # The worker shares the pipe, which closes only when it has ended too.
        child.communicate(timeout=60)
    with suppress(psutil.NoSuchProcess):
        assert worker.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("writes", range(5))
def test_a_kill_at_any_write_of_a_new_folder_leaves_one_that_resumes_or_is_reused(qdecide, writes):
    line = "risk --trials 9 --seed 1 --json"
    expected = qdecide(line).json
    left = iter(range(writes, -1, -1))

    def killed(descriptor):
        if not next(left):
            # A real kill runs no clean-up, so keep the folder as it is at this moment.
            subprocess.run(["cp", "-r", "run", "killed"], check=True)
            raise OSError(errno.EIO, "killed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", killed)
        assert qdecide(line, "--out", "run").status == 1
    if Path("killed/run.json").exists():
        assert qdecide("resume killed --json").json == expected
    else:
        assert qdecide(line, "--out", "killed").json == expected


def test_a_full_disk_under_the_report_does_not_lose_the_printed_result(qdecide, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr("qdecide.experiments.cli.terminal.write_atomically", full)
    done = qdecide("risk --trials 9 --out run --json")
    assert (done.status, '"trials": 9' in done.out, "No space" in done.err) == (1, True, True)


def test_a_full_disk_under_standard_output_moves_the_result_to_standard_error(qdecide):
    class Full(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", Full())
        done = qdecide("risk --trials 9 --json")
    assert (done.status, '"trials": 9' in done.err) == (1, True)


def test_only_long_work_prints_its_progress_with_the_time_left(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.showing_progress():
        for now[0] in (0.0, 1.0, 3.0, 4.0, 15.0, 60.0):
            report_progress("Sampling", now[0], 60)
    assert capsys.readouterr().err.splitlines() == [
        "Sampling: 5%, about 57 s left",
        "Sampling: 25%, about 45 s left",
    ]
