"""MkDocs hooks: a reference page for each public package, and formulas that need no script."""

import html
import re
import tempfile
from importlib import import_module
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
SOURCE = ("estimators", "circuits", "experiments")
STUBS = {
    ".".join(("qdecide", *stub.parent.relative_to(ROOT).parts)): stub
    for folder in SOURCE
    for stub in sorted((ROOT / folder).rglob("__init__.pyi"), key=lambda s: (len(s.parts), s))
}
_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
_layout = tempfile.TemporaryDirectory()


@event_priority(100)
def on_config(config):
    """List the reference pages, and show mkdocstrings the source as it is installed."""
    installed = Path(_layout.name, "qdecide")
    if not installed.exists():
        installed.mkdir()
        (installed / "__init__.py").touch()
        for folder in SOURCE:
            (installed / folder).symlink_to(ROOT / folder)
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_layout.name]
    config.nav.append({"Reference": [f"reference/{package}.md" for package in STUBS]})


def on_files(files, config):
    """Add a page for each package, with every name that it exports."""
    homes = {}
    for name, stub in STUBS.items():
        exports = re.findall(r"^from (\S+) import \(?\s*(\w+)", stub.read_text(), re.MULTILINE)
        lines = [f"# `{name}`", import_module(name).__doc__]
        for module, public in sorted(exports, key=lambda export: export[1].lower()):
            # A name that two packages export is described once.
            if (home := homes.setdefault(public, name)) == name:
                lines.append(f"::: {name}{module}.{public}")
            else:
                lines.insert(2, f"`{public}` is described under [`{home}`]({home}.md).")
        files.append(File.generated(config, f"reference/{name}.md", content="\n\n".join(lines)))


def on_page_content(page_html, **_):
    """Turn each formula into MathML, which browsers draw themselves."""
    return _FORMULA.sub(
        lambda found: convert(
            html.unescape(found[2]), display="block" if found[1] == "div" else "inline"
        ),
        page_html,
    )
