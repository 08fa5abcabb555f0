"""The check of a real argument."""

from numbers import Real

from qdecide.estimators.errors import InputError


def number_between(name: str, value: object, least: float, most: float) -> float:
    """Return `value` as a float, or refuse it under `name`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)
