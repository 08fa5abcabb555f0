"""Array types, and the checks that turn a caller's arguments into them."""

from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdecide.estimators.errors import InputError

FloatArray: TypeAlias = NDArray[np.floating[Any]]
ComplexArray: TypeAlias = NDArray[np.complexfloating[Any, Any]]
IntArray: TypeAlias = NDArray[np.int64]
Seed: TypeAlias = int | np.random.Generator | None

# How far a given matrix may be from Hermitian, positive or normalised.
TOLERANCE = 1e-8


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it under `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
    if most is not None and number > most:
        raise InputError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def number_between(name: str, value: object, least: float, most: float) -> float:
    """Return `value` as a float, or refuse it under `name`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)


def require_type(name: str, value: object, kind: type) -> None:
    """Refuse `value` under `name` unless it is a `kind`."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not of type {type(value).__name__}")


def complex_array(name: str, value: ArrayLike) -> ComplexArray:
    """Return a finite complex copy of `value`."""
    try:
        array = np.array(value, dtype=np.complex128)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, with no NaN or infinity")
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


def generator(seed: Seed) -> np.random.Generator:
    """Return the random generator that `seed` stands for."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, least=0))


def dagger(matrices: ComplexArray) -> ComplexArray:
    """The conjugate transpose of each matrix in a stack."""
    return matrices.conj().swapaxes(-1, -2)


def _entry(name: str, badness: FloatArray) -> str:
    worst = np.unravel_index(badness.argmax(), badness.shape)
    return name + "".join(f"[{index}]" for index in worst)
