import atexit
import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass

import pytest
from support.offline import go_offline

# The suite runs on several processes, whose thread pools would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
_home = tempfile.mkdtemp(prefix="qdecide-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
go_offline(_home)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def assert_refused(self, cause, status=2):
        assert (self.status, self.out) == (status, ""), self.err
        assert self.err.count("\n") == 1
        assert cause in self.err


@pytest.fixture
def qdecide(capsys, tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder."""
    from qdecide.experiments.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        capsys.readouterr()
        status = main([*line.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run


def pytest_collection_modifyitems(items):
    # The longest test goes first, so that no process is left to finish it alone.
    items.sort(key=lambda item: item.name != "test_the_whole_report")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
