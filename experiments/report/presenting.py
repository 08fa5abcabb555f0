"""How a result is shown. The `report` module beside each type of result registers it here."""

from functools import singledispatch
from typing import Any

from pydantic_core import to_jsonable_python

from qdecide.experiments.report.content import Section


@singledispatch
def section_of(result: object) -> Section:
    """A result as the terminal and the report show it."""
    return Section("Result", [str(result)])


@singledispatch
def summary_of(result: object) -> dict[str, Any]:
    """A result as `--json` prints it."""
    return {"result": to_jsonable_python(result, fallback=_plain)}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
