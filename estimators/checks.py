"""Checks on a caller's arguments. Each refusal names the argument, what it needs and what came."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# How far a given matrix may be from Hermitian, positive or normalised.
TOLERANCE = 1e-8


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it under `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {quoted(value)}")
    number = int(value)
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
    if most is not None and number > most:
        raise InputError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def number_between(name: str, value: object, least: float, most: float) -> float:
    """Return `value` as a float, or refuse it under `name`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {quoted(value)}")
    return float(value)


def flag(name: str, value: object) -> bool:
    """Return `value` as a bool, or refuse it under `name`: any text would count as true."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {quoted(value)}")
    return bool(value)


def require_type(name: str, value: object, kind: type) -> None:
    """Refuse `value` under `name` unless it is a `kind`."""
    if not isinstance(value, kind):
        article = "an" if kind.__name__[0] in "AEIO" else "a"
        raise InputError(
            f"{name} must be {article} {kind.__name__}, not of type {type(value).__name__}"
        )


def require_function(name: str, value: object) -> None:
    """Refuse `value` under `name` unless it can be called."""
    if not callable(value):
        raise InputError(f"{name} must be a function, not of type {type(value).__name__}")


def one_of(name: str, value: object, choices: Collection[str], *, besides: str = "") -> str:
    """The choice that `value` spells, in any letter case and with -, _ or a space between words.

    `besides` tells in the refusal what a program can pass instead.
    """

    def words(text: str) -> list[str]:
        return text.lower().replace("-", " ").replace("_", " ").split()

    for choice in choices if isinstance(value, str) else ():
        if words(choice) == words(str(value)):
            return choice
    shown = quoted(value) if isinstance(value, str) else f"of type {type(value).__name__}"
    offer = f", or in Python give {besides}" if besides else ""
    raise InputError(f"unknown {name} {shown}: choose from {', '.join(choices)}{offer}")


def qubit_indices(qubits: Iterable[int], width: int) -> list[int]:
    """Return one or more different indices into `width` qubits."""
    if isinstance(qubits, str | bytes) or not np.iterable(qubits):
        raise InputError(f"qubits must be a list of indices, not {quoted(qubits)}")
    chosen = [whole_number("a qubit index", qubit, least=0, most=width - 1) for qubit in qubits]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"qubits must be one or more different indices, not {quoted(chosen)}")
    return chosen


def complex_array(name: str, value: ArrayLike) -> ComplexArray:
    """Return a finite complex copy of `value`."""
    if isinstance(value, bool):
        raise InputError(f"{name} must be a number or an array, not {value}")
    try:
        array = np.array(value, dtype=np.complex128)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    # Products of larger numbers would overflow.
    if not (np.abs(array) < 1e150).all():
        raise InputError(f"{name} must be finite and below 1e150, with no NaN")
    return array


def real_array(name: str, value: ArrayLike) -> FloatArray:
    """Return a finite real copy of `value`."""
    array = complex_array(name, value)
    if array.imag.any():
        raise InputError(f"{name} must be real")
    return array.real.copy()


def positive_matrices(name: str, value: ArrayLike) -> ComplexArray:
    """Return `value`, of shape (..., d, d), as exactly Hermitian positive matrices."""
    matrices = complex_array(name, value)
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2] or matrices.size == 0:
        raise InputError(f"{name} must be square matrices, not of shape {matrices.shape}")
    skew = np.abs(matrices - dagger(matrices)).max(axis=(-2, -1))
    if skew.max() > TOLERANCE:
        raise InputError(f"{_entry(name, skew)} is not Hermitian")
    hermitian: ComplexArray = (matrices + dagger(matrices)) / 2
    lowest = np.linalg.eigvalsh(hermitian)[..., 0]
    if lowest.min() < -TOLERANCE:
        raise InputError(
            f"{_entry(name, -lowest)} is not positive: it has the eigenvalue {lowest.min():.3g}"
        )
    return hermitian


def _entry(name: str, badness: FloatArray) -> str:
    worst = np.unravel_index(badness.argmax(), badness.shape)
    return name + "".join(f"[{index}]" for index in worst)
