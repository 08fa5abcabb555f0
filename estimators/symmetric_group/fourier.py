"""The Fourier transform over the symmetric group, one system at a time."""

import math

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.symmetric_group.young import Shape, shape_of, tableaux, transposition


def coset_swaps(last: int) -> list[list[tuple[int, int]]]:
    """Give swaps that move system `last` to place `last - t`, for any t from 0 to `last`.

    The values of t so pick one permutation from each coset of those that leave the system alone.

    Args:
        last: The system to move, counted from 0.

    Returns:
        For each bit of t, from the lowest, the pairs of systems to exchange if it is set.

    Examples:
        >>> coset_swaps(3)
        [[(3, 2)], [(3, 1), (2, 0)]]
    """
    return [
        [(last - t, last - t - 2**bit) for t in range(2**bit) if t + 2**bit <= last]
        for bit in range(last.bit_length())
    ]


def fourier_step(shape: Shape, row: int) -> FloatArray:
    """Give the amplitudes that extend the transform by one system, which adds a box to a row.

    Args:
        shape: The shape of the earlier systems.
        row: A row of it that can take another box.

    Returns:
        An array whose entry `[q, r, t]` is the amplitude from the earlier basis vector r and the
        coset t of `coset_swaps` to the new basis vector q. Both bases are those of `tableaux`.
    """
    last, earlier = sum(shape), tableaux(shape)
    grown = shape_of((*earlier[0], row))
    later = tableaux(grown)
    columns = []
    for t in range(last + 1):
        moved = np.eye(len(later))[:, [later.index((*path, row)) for path in earlier]]
        for bit, swaps in enumerate(coset_swaps(last)):
            for second, first in swaps if t >> bit & 1 else ():
                moved = transposition(grown, first, second) @ moved
        columns.append(moved)
    return np.asarray(np.stack(columns, axis=-1) * (len(later) / (last + 1) / len(earlier)) ** 0.5)


def growth_rule(boxes: int, shape: int) -> FloatArray:
    """Give the rotation that chooses the row of a box that is carried along a path of two rows.

    With cosets that keep the order of the other systems, a step of the transform is a product of
    these, one for each place on the path.

    Args:
        boxes: The number of boxes before that place.
        shape: How many of them are in the second row.

    Returns:
        A rotation matrix. Its columns are for a carried box that meets one of its own row, 0 or 1,
        and for a box that enters here. Its rows are for the new row: 0, 1, or a third.
    """
    own = _dimension(boxes, shape)
    removed = np.sqrt([boxes * _dimension(boxes - 1, shape - row) / own for row in (0, 1)])
    rows = []
    for row in (0, 1):
        # Young's form gives the inverse of the distance from the removed box to the added one.
        distances = (1, boxes - 2 * shape + 2) if row == 0 else (2 * shape - boxes or 1, 1)
        scale = math.sqrt(_dimension(boxes + 1, shape + row) / own / (boxes + 1))
        # Equal rows take no box in the second one and give none from the first. Pair those up.
        rows.append(scale * np.append(removed / distances, 1) if scale else np.eye(3)[0])
    return np.array([*rows, np.cross(*rows)])


def _dimension(boxes: int, shape: int) -> int:
    """The number of paths to the shape (N-k, k), or 0 if that is no shape."""
    if not 0 <= 2 * shape <= boxes:
        return 0
    return math.comb(boxes, shape) * (boxes - 2 * shape + 1) // (boxes - shape + 1)
