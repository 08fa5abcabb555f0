"""The entry point: it gathers the commands, and turns errors into one line."""

import atexit
import gc
import sys
from errno import EACCES, EISDIR, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, EPERM
from typing import Annotated

import typer

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.text import printable
from qdecide.experiments.cli.commands import (
    clustering,
    estimate,
    minimax,
    process,
    reconstruction,
    reproduce,
    risk,
    runs,
)
from qdecide.experiments.cli.progress import showing_progress

_BAD_PATH = (ENOENT, EISDIR, ENOTDIR, EACCES, EPERM, ENAMETOOLONG, ELOOP)

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (reproduce, risk, clustering, minimax, reconstruction, process, estimate, runs):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("qdecide", version("qdecide"))
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Optimal decisions from few copies of unknown quantum states."""


def main(arguments: list[str] | None = None) -> int:
    """Run a command. The status is 2 for bad input, 1 for a job that failed, 130 for Ctrl-C."""
    words = sys.argv[1:] if arguments is None else arguments
    # Importing Qiskit makes many lasting objects. Collecting would only rescan them, and at the
    # exit that takes a quarter of a small command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        with showing_progress():
            return int(app(words or ["--help"], prog_name="qdecide", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except InputError as error:
        return _fail(str(error), 2)
    except QdecideError as error:
        return _fail(str(error), 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(cause, 2 if error.errno in _BAD_PATH else 1)
    except MemoryError:
        return _fail("the machine ran out of memory", 1)


def _fail(message: str, status: int) -> int:
    print("qdecide:", printable(" ".join(message.split())), file=sys.stderr)
    return status
