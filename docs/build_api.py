"""Write docs/api.md from the public names' signatures and docstrings."""

import ast
import importlib
import inspect
import textwrap
from functools import cache
from pathlib import Path

PACKAGES = (
    "qdecide.estimators",
    "qdecide.estimators.bayes",
    "qdecide.estimators.minimax",
    "qdecide.estimators.reconstruction",
    "qdecide.circuits",
    "qdecide.experiments",
    "qdecide.experiments.minimax",
    "qdecide.experiments.reconstruction",
)
PAGE = Path(__file__).with_name("api.md")


@cache
def public_names():
    return {name for package in PACKAGES for name in importlib.import_module(package).__all__}


def signature(node, name):
    """The arguments as the source writes them, without their types."""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{name}({ast.unparse(node.args).removeprefix('self').removeprefix(', ')})"


def describe(name, node):
    if isinstance(node, ast.FunctionDef):
        return [f"### `{signature(node, name)}`", ast.get_docstring(node)]
    methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
    makers = [each for each in methods if each.name == "__init__" and each.args.args]
    heading = signature(makers[0], name) if makers else name
    fields = [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
    members = [
        f"- Fields: {', '.join(f'`{field}`' for field in shown)}."
        for shown in [[f for f in fields if f[0] != "_"]]
        if shown
    ]
    if inherited := [base for base in map(ast.unparse, node.bases) if base in public_names()]:
        members.insert(0, f"- Extends {' and '.join(f'`{base}`' for base in inherited)}.")
    for method in methods:
        if method.name[0] != "_" and (text := ast.get_docstring(method)):
            is_property = any("property" in ast.unparse(each) for each in method.decorator_list)
            title = method.name if is_property else signature(method, method.name)
            members.append(f"- `{title}`: {' '.join(text.split())}")
    return [f"### `{heading}`", ast.get_docstring(node), "\n".join(members)]


def reference():
    blocks, seen = (
        ["# API reference", "Written by `python docs/build_api.py` from the docstrings."],
        set(),
    )
    for package in map(importlib.import_module, PACKAGES):
        blocks.append(f"## `{package.__name__}`")
        for name in sorted(package.__all__, key=str.lower):
            value = getattr(package, name)
            if (inspect.isclass(value) or inspect.isfunction(value)) and value not in seen:
                seen.add(value)
                blocks += describe(
                    name, ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]
                )
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
