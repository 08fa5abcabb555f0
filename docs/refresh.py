"""Run a page's Python blocks, and put what they print and draw into the page.

`python docs/refresh.py PAGE...` fills each `text` block that follows a Python block, and keeps the
pictures that the page shows beside it.
"""

import contextlib
import io
import os
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

from matplotlib import rc_context

_BLOCK = re.compile(r"(```python\n(.*?)```\n)(\s*```text\n.*?```\n)?", re.DOTALL)


def run_blocks(text: str) -> str:
    """Run a page's blocks as one script in the current folder, and fill in their output."""
    for file in Path(__file__).parent.glob("tutorials/*"):
        if file.suffix in (".csv", ".json"):  # The data that the tutorials read.
            shutil.copy(file, ".")
    script = Path("blocks.py")
    script.write_text(
        "".join(f"{code}print(end='\\f')\n" for _, code, _ in _BLOCK.findall(text)),
        encoding="utf-8",
    )
    # With a fixed salt, a picture's file changes only where the picture does.
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        rc_context({"svg.hashsalt": "qdecide"}),
    ):
        runpy.run_path(str(script))
    outputs = iter(printed.getvalue().split("\f"))

    def filled(block: re.Match) -> str:
        output = next(outputs)
        return f"{block[1]}\n```text\n{output}```\n" if block[3] else block[1]

    return _BLOCK.sub(filled, text)


def pictures(text: str) -> list[str]:
    """The files of the pictures that a page shows."""
    return re.findall(r"!\[[^]]*\]\(([^)]+)\)", text)


def refresh(page: Path) -> None:
    """Bring a page's output and pictures up to date."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = run_blocks(page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
        for name in filter(lambda name: Path(name).exists(), pictures(text)):
            shutil.copy(name, page.parent / name)


if __name__ == "__main__":
    os.environ["SOURCE_DATE_EPOCH"] = "0"  # Otherwise each picture would hold today's date.
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
