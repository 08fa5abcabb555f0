"""Saved benchmark results, and the tables that the docs make of them.

A page asks for a table with `<!-- table: GROUP -->` and `<!-- end -->`. Run this file to write the
rows of `results/GROUP.json` between them.
"""

import json
import re
from pathlib import Path

RESULTS = Path(__file__).with_name("results")
PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
_PLACE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown_row(row: dict) -> str:
    """One row of a table."""
    verdict = {None: "", True: "yes", False: "**no**"}[row["met"]]
    cells = (row["what"], row["measured"], row["target"], verdict)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def table(group: str) -> str:
    """The saved rows of one benchmark, as Markdown."""
    rows = json.loads((RESULTS / f"{group}.json").read_text(encoding="utf-8"))["rows"]
    header = ["| What | Measured | Target | Met |", "|---|---|---|---|"]
    return "\n".join([*header, *map(markdown_row, rows)])


def with_tables(text: str) -> str:
    """A page's text with each of its tables made anew."""

    def filled(place: re.Match) -> str:
        is_saved = (RESULTS / f"{place[2]}.json").exists()
        rows = table(place[2]) if is_saved else "Not yet measured."
        return f"{place[1]}\n{rows}\n\n{place[3]}"

    return _PLACE.sub(filled, text)


def write_tables() -> None:
    """Bring every page up to date with the saved results."""
    for page in PAGES:
        page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    write_tables()
