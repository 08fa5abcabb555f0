"""The versions that a run or a report records."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version


def versions() -> dict[str, str]:
    """Python's version, and that of each installed package that can affect a result."""
    found = {"python": platform.python_version()}
    for package in ("qdecide", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy", "scipy"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
