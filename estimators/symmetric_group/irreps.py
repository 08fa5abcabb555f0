"""Two-row shapes (N-k, k): their dimensions, the Schur basis and Clebsch-Gordan coefficients.

A qubit in 0 has spin up, so a string of weight w has m = N/2 - w, and shape k has j = N/2 - k.
A path lists the row, 0 or 1, to which each qubit in turn adds a box.
"""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.symmetric_group.young import Path, tableaux


def unitary_dimension(systems: int, shape: int, dim: int) -> int:
    """Give the dimension of an irrep of SU(d), by Eq. (B6) of the clustering paper.

    Args:
        systems: The number of systems, N.
        shape: The k of the shape (N-k, k). Shape 0 is the symmetric subspace.
        dim: The dimension d of each system.

    Returns:
        The dimension.

    Examples:
        >>> unitary_dimension(3, 1, dim=3)
        8
    """
    rows = math.comb(systems - shape + dim - 1, dim - 1) * math.comb(shape + dim - 2, dim - 2)
    return rows * (systems - 2 * shape + 1) // (systems - shape + 1)


def shape_weight(systems: int, size: int, shape: int, dim: int) -> float:
    """Give the probability of a shape, for two clusters in uniformly random states.

    Args:
        systems: The number of systems, N.
        size: The size of either cluster.
        shape: The k of the shape (N-k, k).
        dim: The dimension of each system.

    Returns:
        The probability.
    """
    if shape > min(size, systems - size):
        return 0.0
    symmetric = unitary_dimension(size, 0, dim) * unitary_dimension(systems - size, 0, dim)
    return unitary_dimension(systems, shape, dim) / symmetric


def coupling_angle(coupled: int, shape: int, weight: int) -> float:
    """Give the Clebsch-Gordan coefficients with which a further qubit joins some others.

    Args:
        coupled: The number of the other qubits.
        shape: Their k.
        weight: The total weight, with the new qubit.

    Returns:
        An angle θ. Row 0 is cos θ |0> + sin θ |1> of the new qubit, and row 1 is
        -sin θ |0> + cos θ |1>.
    """
    return math.atan2(math.sqrt(weight - shape), math.sqrt(coupled + 1 - shape - weight))


def paths(systems: int, shape: int) -> list[Path]:
    """List the `tableaux` of a shape with two rows.

    Args:
        systems: The number of systems, N.
        shape: The k of the shape (N-k, k), up to N/2.

    Returns:
        The paths to that shape.
    """
    return list(tableaux((systems - shape, shape)))


@lru_cache(maxsize=8192)
def schur_vector(path: Path, weight: int) -> FloatArray:
    """Give a vector of the Schur basis of qubits, with Condon and Shortley's signs.

    Args:
        path: The row of each qubit.
        weight: The Hamming weight of the vector's strings.

    Returns:
        The 2^N amplitudes, which are all zero if the path's shape has no such weight.

    Examples:
        >>> schur_vector((0, 1), weight=1)[1:3].round(3).tolist()
        [-0.707, 0.707]
    """
    if not sum(path) <= weight <= len(path) - sum(path):
        return np.zeros(2 ** len(path))
    if not path:
        return np.ones(1)
    angle = coupling_angle(len(path) - 1, sum(path[:-1]), weight) + path[-1] * math.pi / 2
    up, down = schur_vector(path[:-1], weight), schur_vector(path[:-1], weight - 1)
    return np.concatenate([math.cos(angle) * up, math.sin(angle) * down])


def coupling_matrix(first: int, second: int, weight: int) -> tuple[range, FloatArray, FloatArray]:
    """Give J² on the symmetric states of two groups of qubits, which is a tridiagonal matrix.

    Its eigenvectors, from the largest eigenvalue down, belong to the shapes 0, 1, and so on.

    Args:
        first: The number of qubits in one group.
        second: The number in the other.
        weight: Their total weight.

    Returns:
        The weights that the first group can have, the matrix's diagonal, and the one beside it.
    """
    shares = range(max(0, weight - second), min(first, weight) + 1)
    own = np.array(shares, dtype=float)
    other = weight - own
    diagonal = 2 * (first / 2 - own) * (second / 2 - other)
    diagonal += first / 2 * (first / 2 + 1) + second / 2 * (second / 2 + 1)
    return shares, diagonal, np.sqrt((own + 1) * (first - own) * other * (second - other + 1))[:-1]


def clebsch_gordan_squares(first: int, second: int) -> FloatArray:
    """Give the probability of each shape, for two groups of qubits in symmetric states.

    Args:
        first: The number of qubits in one group.
        second: The number in the other.

    Returns:
        A table whose entry `[a, b, k]` is for the shape k and groups of the weights a and b.
    """
    squares = np.zeros((first + 1, second + 1, min(first, second) + 1))
    for weight in range(first + second + 1):
        shares, diagonal, beside = coupling_matrix(first, second, weight)
        vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))[1]
        own = np.array(shares)
        squares[own, weight - own, : len(own)] = vectors[:, ::-1] ** 2
    return squares


def seed_overlaps(systems: int, small: int, large: int, shared: int) -> list[Fraction]:
    """Give the squared overlap of the seeds Ω_S and Ω_T of two clusters S and T.

    Ω_S is the one vector of the shape that permutations within S, and within the rest, fix. The
    overlap is a Hahn polynomial, summed exactly since its terms cancel.

    Args:
        systems: The number of systems, N.
        small: The size of S.
        large: The size of T, from that of S to N/2.
        shared: The number of systems in both.

    Returns:
        The squared overlap in each shape k, up to `small`.
    """
    squares = []
    for shape in range(small + 1):
        total, denominator = 1, 1
        for r in reversed(range(min(shape, small - shared))):
            above = (r - shape) * (r + shape - systems - 1) * (r - small + shared)
            below = (r - small) * (r + large - systems) * (r + 1)
            total, denominator = below * denominator + above * total, below * denominator
        squares.append(
            Fraction(
                total**2 * math.perm(small, shape) * math.perm(systems - large, shape),
                denominator**2 * math.perm(systems - small, shape) * math.perm(large, shape),
            )
        )
    return squares
