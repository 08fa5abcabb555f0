"""What a report is made of. None of it loads matplotlib until a figure is drawn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from qdecide.estimators.statistics.claims import Claim
from qdecide.estimators.statistics.measured import Measured

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A tuple is an estimate with the two ends of its interval.
Cell: TypeAlias = str | int | float | Measured | tuple[float, float, float] | None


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
    """A figure that `draw` fills in, `size` inches large. It becomes `name`.svg and `name`.pdf.

    The terminal shows `text` in its place, if there is any.
    """

    name: str
    caption: str
    draw: Callable[["Figure"], object]
    size: tuple[float, float] = (7.0, 4.2)
    text: str = ""


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and plots, with the claims that they support.

    Attributes:
        title: The heading.
        parts: The paragraphs, tables and plots, in order.
        claims: The claims, which a report judges.
        chapter: The heading that a long report puts over this section and its neighbours.
        typeset: Whether `$...$` and `$$...$$` in paragraphs and captions are LaTeX formulas. Never
            set it for a section that holds a user's text.
    """

    title: str
    parts: Sequence[str | Table | Plot]
    claims: Sequence[Claim] = ()
    chapter: str = ""
    typeset: bool = False


def cell_text(cell: Cell) -> str:
    """A cell as people read it: numbers to six digits, and a measured one to two of its error."""
    if isinstance(cell, Measured):
        if not 1e-12 < cell.stderr < math.inf:
            return f"{cell.mean:.6g} ± {cell.stderr if cell.stderr > 1e-12 else 0:g}"
        places = max(1 - math.floor(math.log10(float(f"{cell.stderr:.2g}"))), 0)
        return f"{cell.mean:z.{places}f} ± {cell.stderr:.{places}f}"
    if isinstance(cell, float):
        return f"{cell:.6g}"
    return "" if cell is None else str(cell)
