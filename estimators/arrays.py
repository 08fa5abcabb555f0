"""Array types, and operations on stacks of any size."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
ComplexArray: TypeAlias = NDArray[np.complexfloating[Any, Any]]
IntArray: TypeAlias = NDArray[np.int64]


def dagger(matrices: ComplexArray) -> ComplexArray:
    """The conjugate transpose of each matrix in a stack."""
    return matrices.conj().swapaxes(-1, -2)


def trace(matrices: ComplexArray) -> FloatArray:
    """The trace of each Hermitian matrix in a stack."""
    return np.asarray(np.einsum("...ii", matrices).real)


def row_chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices that take a table of `rows` by `width` numbers about 2 MB at a time."""
    step = max(1, 2**18 // width)
    return (slice(start, start + step) for start in range(0, rows, step))
