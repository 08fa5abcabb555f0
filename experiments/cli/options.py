"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
Trials = Annotated[int, Option(help="The number of estimates or guesses.")]
Dim = Annotated[int, Option(help="The dimension of each system.")]
