"""The documented packages, which are those with a stub, and the names that they export."""

from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ("estimators", "circuits", "experiments")


def module_name(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(("qdecide", *parts)).removesuffix(".__init__")


def source_files(pattern):
    return sorted(file for folder in SOURCE for file in (ROOT / folder).rglob(pattern))


PACKAGES = [import_module(module_name(stub)) for stub in source_files("__init__.pyi")]
PUBLIC = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
