"""What the sections are made of: sampled points, each of which is a claim, and charts of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.report.style import exact_curve, log_ticks, measured_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLIND = "a circuit that ignores the state"
# A direction that no measurement here treats specially.
DIRECTION = np.array([2, -3, 6]) / 7


@dataclass(frozen=True)
class Point:
    """The claim that a sampled figure is its exact value, and not that of an alternative."""

    label: str
    measured: Measured
    exact: float
    alternative: Alternative
    circuit: str


# A section shows each of these, but for the claims, which it lists at its end.
Part: TypeAlias = str | Table | Plot | Claim


class Chapter(StrEnum):
    """The chapters, in their order. They keep what the papers say apart from what is new."""

    ESTIMATION = "What the estimation paper says"
    CLUSTERING = "What the clustering paper says"
    CORRECTIONS = "Where the papers are wrong"
    NEW_ESTIMATION = "New results on estimation"
    NEW_CLUSTERING = "New results on clustering"
    CIRCUITS = "Circuits and devices"

    def section(self, title: str, *parts: Part) -> Section:
        """A section of this chapter, whose text may hold formulas."""
        claims = [part for part in parts if isinstance(part, Claim)]
        shown = [part for part in parts if not isinstance(part, Claim)]
        return Section(title, shown, claims, self.value, typeset=True)


@dataclass(frozen=True)
class Series:
    """An exact curve, sampled points or both, in one of the numbered looks of `report.style`."""

    look: int
    label: str
    x: ArrayLike = ()
    y: ArrayLike = ()
    points: Mapping[Any, Point] = field(default_factory=dict)
    line: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def through(cls, look: int, label: str, points: Mapping[Any, Point]) -> "Series":
        """Some points, and the curve through their exact values."""
        return cls(look, label, list(points), [point.exact for point in points.values()], points)


class Panel:
    """Series on one pair of axes.

    Args:
        *series: What to draw.
        log: The ticks of the x axis, if it is logarithmic.
        scale: A function of x by which every value is multiplied.
        legend: Where the legend goes, if there is one.
        **settings: What `Axes.set` takes.
    """

    def __init__(
        self,
        *series: Series,
        log: Sequence[int] = (),
        scale: Callable[[Any], float] = lambda _: 1,
        legend: Any = "best",
        **settings: Any,
    ) -> None:
        self.series, self.log, self.scale = series, log, scale
        self.legend, self.settings = legend, settings

    def draw(self, axes: "Axes") -> None:
        """Fill in the axes."""
        for each in self.series:
            x, places = np.ravel(each.x).tolist(), list(each.points)
            if x:
                label = each.label + ", exact" * bool(places)
                y = np.multiply(each.y, list(map(self.scale, x)))
                exact_curve(axes, x, y, each.look, label, **each.line)
            if places:
                label = each.label + ", sampled" * bool(x)
                found = [point.measured for point in each.points.values()]
                scales = list(map(self.scale, places))
                measured_points(axes, places, found, each.look, label, scales)
        if self.log:
            log_ticks(axes, self.log)
        axes.set(**self.settings)
        if self.legend:
            axes.legend(loc=self.legend)


def chart(name: str, caption: str, *panels: Panel) -> list[Part]:
    """A figure of panels side by side, the numbers behind it, and the claims of its points."""
    every = [(number, each) for number, panel in enumerate(panels, 1) for each in panel.series]
    points = dict.fromkeys(point for _, each in every for point in each.points.values())
    curves = [
        (number, each.label, x, y)
        for number, each in every
        for x, y in np.column_stack([each.x, each.y]).tolist()
    ]
    caption += " Lines are exact, and bars are two standard errors." * bool(points)
    return [
        Plot(name, caption, partial(_draw, panels), (9.5, 4.0) if panels[1:] else (7.0, 4.2)),
        Table(f"{name}-curves", "Its lines:", ("panel", "line", "x", "y"), curves, shown=False),
        *(tabulated(name, points) if points else ()),
    ]


def tabulated(name: str, points: Collection[Point], caption: str = "") -> list[Part]:
    """A table of points, and their claims. Without a caption the table is only linked."""
    rows = [(p.label, p.circuit, p.measured, p.exact, p.measured.trials) for p in points]
    columns = ("what", "circuit", "measured", "exact", "trials")
    linked = "Its points, each with the circuit that made it:"
    claims = (Claim(p.label, p.exact, p.measured, alternative=p.alternative) for p in points)
    return [Table(name, caption or linked, columns, rows, shown=bool(caption)), *claims]


def lead(text: str, found: Measured, relation: Literal["<", ">"], baseline: Alternative) -> Claim:
    """The claim that a sampled figure lies above or below that of a baseline."""
    return Claim(text, baseline.value, found, relation, alternative=baseline)


def _draw(panels: Sequence[Panel], figure: "Figure") -> None:
    for panel, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel.draw(axes)
