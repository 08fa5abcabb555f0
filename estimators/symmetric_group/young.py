"""Shapes with any number of rows, their tableaux, and Young's orthogonal form of their irreps."""

import math
from functools import cache

import numpy as np

from qdecide.estimators.arrays import FloatArray

# The lengths of a Young diagram's rows, from the longest.
Shape = tuple[int, ...]
# A standard tableau, written as the row to which each system in turn adds a box.
Path = tuple[int, ...]


def partitions(systems: int, rows: int, longest: int | None = None) -> list[Shape]:
    """List the shapes of some systems, from the longest first row down.

    Args:
        systems: The number of boxes.
        rows: The largest number of rows.
        longest: The largest length of a row, if there is one.

    Returns:
        The shapes. With two rows, shape (N-k, k) has the index k.

    Examples:
        >>> partitions(4, 3)
        [(4,), (3, 1), (2, 2), (2, 1, 1)]
    """
    if systems == 0:
        return [()]
    lengths = range(min(systems, longest or systems), (systems - 1) // rows, -1)
    return [(n, *rest) for n in lengths for rest in partitions(systems - n, rows - 1, n)]


def shape_of(path: Path) -> Shape:
    """Count the boxes that a path puts in each row.

    Args:
        path: The row of each system.

    Returns:
        The shape at which the path ends.
    """
    return tuple(path.count(row) for row in range(len(set(path))))


@cache
def tableaux(shape: Shape) -> tuple[Path, ...]:
    """List the paths to a shape, which number a basis of its irrep of the symmetric group.

    Args:
        shape: The lengths of the rows.

    Returns:
        The paths, sorted by their last row, then by the one before it, and so on.

    Examples:
        >>> tableaux((2, 1))
        ((0, 1, 0), (0, 0, 1))
    """
    if not any(shape):
        return ((),)
    return tuple(
        (*path, row)
        for row, (length, below) in enumerate(zip(shape, (*shape[1:], 0), strict=True))
        if length > below
        for path in tableaux((*shape[:row], length - 1, *shape[row + 1 :]))
    )


@cache
def transposition(shape: Shape, first: int, second: int) -> FloatArray:
    """Give the matrix that exchanges two systems, in Young's orthogonal form.

    For two rows this is how the exchange acts on the paths of the Schur basis of qubits.

    Args:
        shape: The irrep.
        first: One system, counted from 0.
        second: A later system.

    Returns:
        A real orthogonal matrix, in the order of `tableaux`.
    """
    if second > first + 1:
        neighbours = transposition(shape, second - 1, second)
        return np.asarray(neighbours @ transposition(shape, first, second - 1) @ neighbours)
    index = {path: place for place, path in enumerate(tableaux(shape))}
    matrix = np.zeros((len(index), len(index)))
    for path, place in index.items():
        earlier, later = (path[:n].count(path[n]) - path[n] for n in (first, second))
        matrix[place, place] = 1 / (later - earlier)
        if abs(later - earlier) > 1:
            exchanged = (*path[:first], path[second], path[first], *path[second + 1 :])
            matrix[index[exchanged], place] = math.sqrt(1 - (later - earlier) ** -2)
    return matrix
