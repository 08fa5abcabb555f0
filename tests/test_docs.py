import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in read(p)], ids=lambda p: p.name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "blocks.py"
    script.write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", read(page), re.DOTALL)), encoding="utf-8"
    )
    runpy.run_path(script)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_examples_run_and_say_something(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(example, run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", read(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_map_of_the_papers_names_real_functions_and_tests():
    folders = ("circuits", "estimators", "experiments", "tests")
    code = "".join(read(file) for folder in folders for file in ROOT.glob(f"{folder}/**/*.py"))
    names = re.findall(r"`(\w+)`", read(ROOT / "docs/papers.md"))
    assert len(names) > 50
    assert [name for name in names if not re.search(rf"\b(def|class) {name}\b", code)] == []


def test_the_api_reference_is_current():
    assert read(ROOT / "docs/api.md") == runpy.run_path(ROOT / "docs/build_api.py")["reference"]()


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", read(ROOT / "README.md"), re.MULTILINE)
    assert command in read(ROOT / ".ci/run").splitlines()
