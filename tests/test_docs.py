import builtins
import doctest
import inspect
import json
import re
import runpy
from importlib import import_module

import pytest
from support.public import PACKAGES, PUBLIC, ROOT, module_name, source_files

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFRESH = runpy.run_path(ROOT / "docs/refresh.py")


def read(page):
    return page.read_text(encoding="utf-8")


def fractions(text):
    return [float(each) for each in re.findall(r"\b[01]\.\d+\b(?!%)", text)]


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in read(p)], ids=lambda p: p.name)
def test_python_blocks_print_and_draw_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fresh = REFRESH["run_blocks"](read(page))
    assert "```text\n```" not in read(page) + fresh
    # Other versions of the libraries draw other shots, so only a clear difference fails.
    assert fractions(fresh) == pytest.approx(fractions(read(page)), abs=0.1)
    if page.parent.name == "tutorials":
        drawn = sorted(file.name for file in tmp_path.glob("*.svg"))
        assert drawn == sorted(REFRESH["pictures"](read(page))) != []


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


@pytest.mark.parametrize(
    "program", sorted(ROOT.glob("tests/released/*/*.py")), ids=lambda p: p.name
)
def test_the_programs_that_a_release_documented_run_unchanged(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(program, run_name="__main__")


def test_the_names_that_a_release_documented_are_still_there():
    documented = json.loads(read(ROOT / "tests/released/0.2.0/names.json"))
    gone = [
        name
        for package, names in documented.items()
        for name in names
        if not hasattr(import_module(package), name)
    ]
    assert gone == []


@pytest.mark.parametrize(
    "name", [module_name(file) for file in source_files("*.py") if ">>> " in read(file)]
)
def test_the_examples_in_docstrings_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The site draws an example as code only under the heading "Examples".
    assert "Example:" not in inspect.getsource(import_module(name))
    failed, attempted = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("name", [n for n, value in PUBLIC.items() if inspect.isfunction(value)])
def test_a_public_function_describes_its_arguments_result_and_errors(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    needed = [rf"^ +\**{argument}: " for argument in signature.parameters]
    needed += ["^Raises:"] * bool(signature.parameters)
    needed += ["^(Returns|Yields):"] * (signature.return_annotation is not None)
    assert [part for part in needed if not re.search(part, text, re.MULTILINE)] == []


INNER_PAGES = ("architecture.md", "contributing.md", "CHANGELOG.md")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name not in INNER_PAGES], ids=lambda p: p.name
)
def test_a_function_or_class_that_a_page_names_can_be_imported(page):
    code = "".join(map(read, source_files("*.py")))
    defined = set(re.findall(r"^(?:def|class) (\w+)", code, re.MULTILINE))
    # An argument, a field or a command may share its name with a private function.
    others = set(re.findall(r"^ +(?:def )?(\w+)[:(]", code, re.MULTILINE)) | set(dir(builtins))
    named = set(re.findall(r"`([A-Z]\w+|\w+_\w+)(?:\([^`]*\))?`", read(page)))
    assert named & defined - others - PUBLIC.keys() == set()


def test_the_map_of_the_papers_names_real_functions_and_tests():
    code = "".join(map(read, [*source_files("*.py"), *ROOT.glob("tests/**/*.py")]))
    names = re.findall(r"`(\w+)`", read(ROOT / "docs/papers.md"))
    assert len(names) > 50
    assert [name for name in names if not re.search(rf"\b(def|class) {name}\b", code)] == []


def test_every_public_package_is_listed():
    listed = re.findall(r"^\| `([\w.]+)`", read(ROOT / "docs/api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(package.__name__ for package in PACKAGES)


def test_the_benchmarks_tables_are_those_of_the_saved_results():
    with_tables = runpy.run_path(ROOT / "benchmarks/tables.py")["with_tables"]
    assert [page.name for page in PAGES if with_tables(read(page)) != read(page)] == []


def test_only_the_backends_ask_which_kind_a_device_is():
    asking = re.compile(r"(device|backend)\w*\.kind\s*(==|!=|in\b|not\b)|IBMBackend|AerSimulator")
    outside = [file for file in source_files("*.py") if "backends" not in file.parts]
    assert [file.name for file in outside if asking.search(read(file))] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", read(ROOT / "README.md"), re.MULTILINE)
    assert command in read(ROOT / ".ci/run").splitlines()
