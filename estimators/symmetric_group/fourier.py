"""The Fourier transform over the symmetric group, on two-row shapes, one system at a time."""

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.symmetric_group.irreps import paths, schur_vector


def coset_swaps(last: int) -> list[list[tuple[int, int]]]:
    """For each bit of a number t <= `last`, from the lowest: the systems that it exchanges.

    Applied in that order they move system `last` to place `last - t`, so the values of t pick one
    permutation from each coset of those that leave it alone.
    """
    return [
        [(last - t, last - t - 2**bit) for t in range(2**bit) if t + 2**bit <= last]
        for bit in range(last.bit_length())
    ]


def fourier_step(last: int, shape: int) -> dict[int, FloatArray]:
    """Extend the transform to system `last`, given the shape of those before it.

    For each row to which that system may add a box, `[q, r, t]` is the amplitude from the
    earlier basis vector r and the coset t to the new basis vector q.
    """
    systems, earlier = last + 1, paths(last, shape)
    step = {}
    for row in (0, 1):
        if not (later := paths(systems, shape + row)):
            continue
        basis = np.array([schur_vector(path, shape + row) for path in later])
        columns = []
        for t in range(systems):
            moved = basis[[later.index((*path, row)) for path in earlier]]
            moved = moved.reshape(-1, *(2,) * systems)
            for bit, swaps in enumerate(coset_swaps(last)):
                for first, second in swaps if t >> bit & 1 else ():
                    moved = moved.swapaxes(systems - first, systems - second)
            columns.append(basis @ moved.reshape(len(earlier), -1).T)
        step[row] = np.stack(columns, axis=-1) * (len(later) / (systems * len(earlier))) ** 0.5
    return step
