"""Run the named benchmarks, or all. Keep the machine idle meanwhile.

    python benchmarks/run.py [GROUP ...]

Each group's rows are saved as `results/GROUP.json`, from which the docs' tables are made.
"""

import importlib
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from tables import RESULTS, markdown_row, write_tables

from qdecide.experiments.report.versions import versions

GROUPS = sorted(
    file.stem
    for file in Path(__file__).parent.glob("*.py")
    if "\ndef rows(" in file.read_text(encoding="utf-8")
)


def run(group: str) -> bool:
    """Run one benchmark and save its rows. Say whether it met every target."""
    rows = []
    for row in importlib.import_module(group).rows():
        rows.append(asdict(row) | {"met": None if row.met is None else bool(row.met)})
        print(markdown_row(rows[-1]), flush=True)
    saved = {"cores": os.cpu_count(), "versions": versions(), "rows": rows}
    text = json.dumps(saved, indent=1, ensure_ascii=False)
    (RESULTS / f"{group}.json").write_text(f"{text}\n", encoding="utf-8")
    return all(row["met"] is not False for row in rows)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(GROUPS)}.")
    met = [run(group) for group in sys.argv[1:] or GROUPS]
    write_tables()
    sys.exit(not all(met))
