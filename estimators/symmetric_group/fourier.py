"""The Fourier transform over the symmetric group, one system at a time."""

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

    Example:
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
