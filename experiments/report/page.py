"""Writing a report: one page that opens offline, with its figures and numbers beside it."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from qdecide.estimators.statistics.claims import FALSE_ALARM, Verdict, judge
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.io.files import write_atomically
from qdecide.experiments.report.content import Cell, Plot, Section, Table, cell_text
from qdecide.experiments.report.style import SETTINGS
from qdecide.experiments.report.versions import versions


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
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Plot):
            _write_plot(folder / "figures", part)
        elif isinstance(part, Table):
            _write_table(folder / "data", part)
    if verdicts:
        rows = [(section.title, *_claim_row(each)) for section, own in grouped for each in own]
        _write_table(folder / "data", Table("claims", "", ("section", *_CLAIM_COLUMNS), rows))
    about = {**facts, **versions()}
    write_atomically(folder / "data" / "about.json", json_text(about))

    pages = Environment(
        loader=PackageLoader("qdecide.experiments.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    pages.filters |= {"cell": cell_text, "claim_row": _claim_row}
    pages.tests |= {"plot": lambda part: isinstance(part, Plot)}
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


_CLAIM_COLUMNS = ("claim", "relation", "theory", "ours", "stderr", "distance", "limit", "verdict")


def _claim_row(verdict: Verdict) -> tuple[Cell, ...]:
    claim, found = verdict.claim, verdict.claim.found
    ours = (found.mean, found.stderr) if isinstance(found, Measured) else (float(found), None)
    spread = (
        None if x is None else round(x, 2) if math.isfinite(x) else x
        for x in (verdict.distance, verdict.limit)
    )
    relation = {"=": "equal", "<": "below", ">": "above"}[claim.relation]
    outcome = "holds" if verdict.holds else "FAILS"
    return (claim.text, relation, float(claim.expected), *ours, *spread, outcome)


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


def _write_table(folder: Path, table: Table) -> None:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_inert, row) for row in (table.columns, *table.rows))
    write_atomically(folder / f"{table.name}.csv", buffer.getvalue())


def _inert(cell: Cell) -> Cell:
    """Keep a spreadsheet from reading text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
