"""What the sections of the report share: their chapters, and sampled points with their claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.content import Plot, Section, Table

BARS = "Bars are two standard errors."
BLIND = "a circuit that ignores the state"


class Chapter(StrEnum):
    """The chapters, in their order. They keep what the papers say apart from what is new."""

    ESTIMATION = "What the estimation paper says"
    CLUSTERING = "What the clustering paper says"
    CORRECTIONS = "Where the papers are wrong"
    NEW_ESTIMATION = "New results on estimation"
    NEW_CLUSTERING = "New results on clustering"
    CIRCUITS = "Circuits and devices"

    def section(
        self, title: str, parts: Sequence[str | Table | Plot], claims: Sequence[Claim] = ()
    ) -> Section:
        """A section of this chapter, whose text may hold formulas."""
        return Section(title, parts, claims, self.value, typeset=True)


@dataclass(frozen=True)
class Point:
    """A sampled figure, its exact value, what it must rule out, and the circuit that made it."""

    label: str
    measured: Measured
    exact: float
    alternative: Alternative
    circuit: str


def claims_of(points: Sequence[Point]) -> list[Claim]:
    """The claims that each point is its exact value, and not its alternative's."""
    return [Claim(p.label, p.exact, p.measured, alternative=p.alternative) for p in points]


def lead_claim(
    text: str, found: Measured, relation: Literal["<", ">"], baseline: Alternative
) -> Claim:
    """The claim that a sampled figure lies above or below that of a baseline."""
    return Claim(text, baseline.value, found, relation, alternative=baseline)


def points_table(name: str, points: Sequence[Point], caption: str = "") -> Table:
    """The points with their circuits. Without a caption they are a figure's, and only linked."""
    rows = [(p.label, p.circuit, p.measured, p.exact, p.measured.trials) for p in points]
    columns = ("what", "circuit", "measured", "exact", "trials")
    linked = "The points of the figure, each with the circuit that made it:"
    return Table(name, caption or linked, columns, rows, shown=bool(caption))
