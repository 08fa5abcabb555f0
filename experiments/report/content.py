"""What a report is made of. None of it loads matplotlib until a figure is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from qdecide.estimators.statistics.claims import Claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell: TypeAlias = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Rows under column headings. A report also writes them to `name`.csv, at full precision.

    A table that is not `shown` holds the numbers behind a figure, and is only linked.
    """

    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shown: bool = True


@dataclass(frozen=True)
class Plot:
    """A figure that `draw` fills in, `size` inches large. It becomes `name`.svg and `name`.pdf."""

    name: str
    caption: str
    draw: Callable[["Figure"], object]
    size: tuple[float, float] = (7.0, 4.2)


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs of plain text, tables and plots, with the claims they support."""

    title: str
    parts: Sequence[str | Table | Plot]
    claims: Sequence[Claim] = ()


def cell_text(cell: Cell) -> str:
    """A cell as people read it: numbers to six significant digits."""
    if isinstance(cell, float):
        return f"{cell:.6g}"
    return "" if cell is None else str(cell)
