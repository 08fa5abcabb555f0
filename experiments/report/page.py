"""Writing a report: one page that opens offline, with its figures and numbers beside it."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape
from pydantic_core import to_json

from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.claims import FALSE_ALARM, Verdict, judge
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.io.files import write_atomically
from qdecide.experiments.report.content import Cell, Plot, Section, Table, cell_text
from qdecide.experiments.report.style import SETTINGS
from qdecide.experiments.report.tables import csv_text
from qdecide.experiments.report.versions import versions

_CLAIM_COLUMNS = (
    *("claim", "verdict", "ours", "relation", "theory", "distance"),
    *("alternative", "its value", "separation", "limit"),
)


def write_report(
    folder: Path, title: str, sections: Sequence[Section], facts: Mapping[str, Any]
) -> list[Verdict]:
    """Write `index.html` and its files, and return the verdicts on the sections' claims.

    `facts`, such as the seed, end the page along with the versions.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    verdicts = judge([claim for section in sections for claim in section.claims])
    remaining = iter(verdicts)
    grouped = [(section, [next(remaining) for _ in section.claims]) for section in sections]
    parts = [part for section in sections for part in section.parts]
    plots = {part.name: part for part in parts if isinstance(part, Plot)}
    for done, plot in enumerate(plots.values(), 1):
        _write_plot(folder / "figures", plot)
        report_progress("Drawing the figures", done, len(plots))
    tables = [part for part in parts if isinstance(part, Table)]
    if verdicts:
        rows = [(section.title, *_claim_row(each)) for section, own in grouped for each in own]
        tables.append(Table("claims", "", ("section", *_CLAIM_COLUMNS), rows))
    for table in tables:
        write_atomically(folder / "data" / f"{table.name}.csv", csv_text(table))
    about = {**facts, **versions()}
    write_atomically(folder / "data" / "about.json", json_text(about))

    pages = Environment(
        loader=PackageLoader("qdecide.experiments.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    pages.filters |= {"cell": cell_text, "claim_row": _claim_row, "typeset": _typeset}
    pages.tests |= {
        "plot": lambda part: isinstance(part, Plot),
        "figure": lambda cell: isinstance(cell, int | float | Measured | tuple),
    }
    page = pages.get_template("page.html.jinja").render(
        title=title,
        sections=grouped,
        verdicts=verdicts,
        claim_columns=_CLAIM_COLUMNS,
        false_alarm=FALSE_ALARM,
        about=about,
    )
    write_atomically(folder / "index.html", page)
    return verdicts


def json_text(value: Any) -> str:
    """Strict JSON, in which an infinity is the string "Infinity"."""
    text = to_json(value, indent=2, inf_nan_mode="strings", fallback=lambda array: array.tolist())
    return text.decode() + "\n"


def _typeset(text: str) -> Markup:
    """Text whose formulas are MathML, which a browser draws without scripts or downloads."""
    from latex2mathml.converter import convert

    words, *rest = re.split(r"(\$\$?)(.+?)\1", text)
    page = escape(words)
    for marks, formula, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        # Browsers set no space after a function's name, and too much around / and |.
        spaced = re.sub(r"\\(log|cos|sin)\b(?!\()", r"\\\1\\,", formula)
        markup = convert(spaced, display="block" if marks == "$$" else "inline")
        page += (
            Markup(re.sub(r"<mo[^>]*>(&#x000(?:2F|7C);)</mo>", r"<mi>\1</mi>", markup)) + following
        )
    return page


def _claim_row(verdict: Verdict) -> tuple[Cell, ...]:
    claim, other = verdict.claim, verdict.claim.alternative
    distance, separation, limit = (
        None if x is None else round(x, 1)
        for x in (verdict.distance, verdict.separation, verdict.limit)
    )
    return (
        claim.text,
        "holds" if verdict.holds else "FAILS",
        claim.found if isinstance(claim.found, Measured) else float(claim.found),
        {"=": "equals", "<": "is below", ">": "is above"}[claim.relation],
        float(claim.expected),
        distance,
        *(other or (None, None)),
        separation,
        limit,
    )


def _write_plot(folder: Path, plot: Plot) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(SETTINGS):
        figure = Figure(figsize=plot.size, layout="constrained")
        plot.draw(figure)
        for suffix, date in (("svg", "Date"), ("pdf", "CreationDate")):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, metadata={date: None})
            write_atomically(folder / f"{plot.name}.{suffix}", buffer.getvalue())
            figure.set_layout_engine("none")  # The first file has settled the layout.
