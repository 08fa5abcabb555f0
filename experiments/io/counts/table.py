"""The table that every format of file becomes, and the options that say how to read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from qdecide.estimators.data.labels import setting_letters, state_letters, worded_outcomes
from qdecide.estimators.data.reading import Reading
from qdecide.experiments.io.counts.cells import is_number, is_projector
from qdecide.experiments.io.counts.headings import Roles, role_of


@dataclass(frozen=True)
class FileReading(Reading):
    """The checked `FileOptions`, with their defaults.

    Attributes:
        has_side: Whether the caller or the file named the side of qubit 0.
        as_process: Whether a column of inputs belongs to one process, and not to several states.
    """

    columns: Roles = field(default_factory=dict)
    pool: bool = False
    first_plate: Literal["qwp", "hwp"] | None = None
    measurement_indices: Sequence[int] | None = None
    has_side: bool = False
    as_process: bool = False


@dataclass(eq=False)
class Column:
    """A heading and its cells, of which a blank one is "".

    Attributes:
        name: The heading.
        cells: A cell for each row.
        role: One of `ROLES`; "block" if it numbers the parts of a file; or "" if nothing tells.
        is_certain: Whether the caller or the file's structure gave the role, and not the heading.
        is_stated: Whether its cells were written once for many rows, as in "# shots: 1000".
    """

    name: str
    cells: Sequence[Any]
    role: str = ""
    is_certain: bool = False
    is_stated: bool = False

    @classmethod
    def headed(cls, name: str, cells: Sequence[Any], roles: Roles, is_stated: bool = False) -> Self:
        """Make a column with the role that the caller's `roles`, or else its heading, give it."""
        return cls(name, cells, role_of(name, roles), name.lower() in roles, is_stated)

    @cached_property
    def sample(self) -> list[Any]:
        """Some of the cells that are not blank, from all along the column. Lists become text."""
        some = [*self.cells[:100], *self.cells[100 :: len(self.cells) // 101 + 1]]
        return [c if isinstance(c, tuple) else str(c)[:2000] for c in some if c != ""]

    @cached_property
    def holds(self) -> str:
        """What most cells are: "pauli", "projector", "number", or "" for anything else."""
        different = {*self.sample}
        if len(different) > 1 and len(worded_outcomes(different)) == len(different):
            return ""
        if self.mostly(setting_letters):
            return "pauli"
        if self.mostly(state_letters) and any(map(is_projector, different)):
            return "projector"
        return "number" if self.mostly(lambda cell: is_number(str(cell))) else ""

    @property
    def has_labels(self) -> bool:
        """Whether most cells are settings or projectors."""
        return self.holds in ("pauli", "projector") and not self.is_stated

    @property
    def varies(self) -> bool:
        """Whether the cells differ."""
        return len({*self.sample}) > 1

    def mostly(self, test: Callable[[Any], object]) -> bool:
        """Whether at least half of the cells pass a test."""
        return 2 * sum(bool(test(cell)) for cell in self.sample) >= max(len(self.sample), 1)


@dataclass(eq=False)
class Table:
    """Columns of equal length.

    Attributes:
        columns: The columns.
        lines: The number of each row in its file, if it has one.
        separator: What stood between the cells of a text file.
        name: What tells this table from the others of its file.
        title: The last words above its header.
        notes: What a reader should know of how it was found.
        calibration: The content of a calibration that came with the counts.
        is_poisson: Whether each row was counted by itself, as behind a projector.
    """

    columns: list[Column]
    lines: Sequence[int] | None = None
    separator: str = ","
    name: str = ""
    notes: tuple[str, ...] = ()
    title: str = ""
    calibration: Any = None
    is_poisson: bool = False

    def take(self, rows: Sequence[int], columns: Sequence[Column], *new: Column) -> None:
        """Keep some rows, which may come again, of some columns; and add columns of that length."""
        for column in columns:
            column.cells = [column.cells[row] for row in rows]
        self.columns = [*columns, *new]
        self.lines = self.lines and [self.lines[row] for row in rows]


def filled(cells: Sequence[object]) -> list[str]:
    """The cells as text. A blank one repeats the one above, as under a merged cell."""
    above = ""
    return [above := str(cell) or above for cell in cells]
