"""Options that several commands share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

if TYPE_CHECKING:
    from qdecide.estimators.measurements.povm import Povm

_RUN = "Where and how it runs"

Backend = Annotated[
    str,
    Option(
        help="aer, a fake device such as fake_boston, or a real one such as ibm_kingston.",
        rich_help_panel=_RUN,
    ),
]
Seed = Annotated[
    int | None,
    Option(help="Decides the whole run. By default one is drawn and shown.", rich_help_panel=_RUN),
]
Out = Annotated[
    Path | None,
    Option(help="A new folder for the results and their report.", rich_help_panel=_RUN),
]
Workers = Annotated[
    int | None, Option(help="Simulate on this many processes.", rich_help_panel=_RUN)
]
Scheduler = Annotated[
    str | None,
    Option(help="Simulate on the Dask scheduler at this address.", rich_help_panel=_RUN),
]
Yes = Annotated[
    bool, Option("--yes", help="Use device time without asking first.", rich_help_panel=_RUN)
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show what the run would take, and stop.", rich_help_panel=_RUN)
]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
Dim = Annotated[int | None, Option(help="The dimension: 2 by default.")]
Trials = Annotated[int, Option(help="The number of estimates or guesses.")]


@dataclass(frozen=True)
class RunFlags:
    """The options of every command that samples."""

    backend: Backend = "aer"
    seed: Seed = None
    out: Out = None
    workers: Workers = None
    scheduler: Scheduler = None
    yes: Yes = False
    dry_run: DryRun = False
    as_json: Json = False


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options in `RunFlags` that it lacks, as its first argument."""
    _, *own = signature(command).parameters.values()
    names = {parameter.name for parameter in own}
    shared = [each for name, each in signature(RunFlags).parameters.items() if name not in names]

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(RunFlags(**{each.name: arguments.pop(each.name) for each in shared}), **arguments)

    # Typer reads a command's options from these two.
    run.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return run


def listed_words(text: str) -> list[str]:
    """The items of a list as people type it: in brackets or not, with commas or spaces between."""
    return re.split(r"\s*[,;]\s*|\s+", text.strip("()[] "))


def qubit_list(text: str, option: str = "--qubits") -> list[int]:
    """The indices that an option lists."""
    try:
        return [int(word) for word in listed_words(text)]
    except ValueError:
        raise InputError(f"{option} takes indices, as in 2,0, not {quoted(text)}") from None


def measurement_or_file(text: str) -> "str | Povm":
    """A measurement's name as it is, or the POVM in a JSON file."""
    if not text.lower().endswith(".json"):
        return text
    from qdecide.experiments.cli.terminal import note
    from qdecide.experiments.io.povm_file import read_povm

    povm = read_povm(text)
    for line in povm.notes:
        note(line)
    return povm
