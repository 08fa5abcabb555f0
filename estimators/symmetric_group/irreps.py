"""Two-row shapes (N-k, k): their dimensions, the Schur basis and Clebsch-Gordan coefficients.

A qubit in 0 has spin up, so a string of weight w has m = N/2 - w, and shape k has j = N/2 - k.
A path lists the row, 0 or 1, to which each qubit in turn adds a box.
"""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from qdecide.estimators.arrays import FloatArray

Path = tuple[int, ...]


def unitary_dimension(systems: int, shape: int, dim: int) -> int:
    """The dimension of the SU(d) irrep, Eq. (B6). Shape 0 is the symmetric subspace."""
    rows = math.comb(systems - shape + dim - 1, dim - 1) * math.comb(shape + dim - 2, dim - 2)
    return rows * (systems - 2 * shape + 1) // (systems - shape + 1)


def shape_weight(systems: int, size: int, shape: int, dim: int) -> float:
    """The chance of a shape, given a cluster of `size` and two uniformly random states."""
    if shape > min(size, systems - size):
        return 0.0
    symmetric = unitary_dimension(size, 0, dim) * unitary_dimension(systems - size, 0, dim)
    return unitary_dimension(systems, shape, dim) / symmetric


def coupling_angle(coupled: int, shape: int, weight: int) -> float:
    """The angle θ at which a further qubit joins `coupled` others of a shape, at a total weight.

    Row 0 is cos θ |0> + sin θ |1> of the new qubit, and row 1 is -sin θ |0> + cos θ |1>.
    """
    return math.atan2(math.sqrt(weight - shape), math.sqrt(coupled + 1 - shape - weight))


def paths(systems: int, shape: int) -> list[Path]:
    """The paths to a shape, which number a basis of its irrep of the symmetric group."""
    if not 0 <= 2 * shape <= systems:
        return []
    if systems == 0:
        return [()]
    return [(*path, row) for row in (0, 1) for path in paths(systems - 1, shape - row)]


@lru_cache(maxsize=8192)
def schur_vector(path: Path, weight: int) -> FloatArray:
    """A vector of the Schur basis with Condon and Shortley's signs, as 2^N amplitudes."""
    if not sum(path) <= weight <= len(path) - sum(path):
        return np.zeros(2 ** len(path))
    if not path:
        return np.ones(1)
    angle = coupling_angle(len(path) - 1, sum(path[:-1]), weight) + path[-1] * math.pi / 2
    up, down = schur_vector(path[:-1], weight), schur_vector(path[:-1], weight - 1)
    return np.concatenate([math.cos(angle) * up, math.sin(angle) * down])


def coupling_matrix(first: int, second: int, weight: int) -> tuple[range, FloatArray, FloatArray]:
    """J² for the symmetric states of two groups of qubits, at a total weight.

    Returns the weights that the first group can have, and the matrix's diagonal and the one
    beside it. Its eigenvectors, from the largest eigenvalue down, belong to shapes 0, 1, ...
    """
    shares = range(max(0, weight - second), min(first, weight) + 1)
    own = np.array(shares, dtype=float)
    other = weight - own
    diagonal = 2 * (first / 2 - own) * (second / 2 - other)
    diagonal += first / 2 * (first / 2 + 1) + second / 2 * (second / 2 + 1)
    return shares, diagonal, np.sqrt((own + 1) * (first - own) * other * (second - other + 1))[:-1]


def clebsch_gordan_squares(first: int, second: int) -> FloatArray:
    """`[a, b, k]`: the chance of shape k for two symmetric groups of qubits, of weights a and b."""
    squares = np.zeros((first + 1, second + 1, min(first, second) + 1))
    for weight in range(first + second + 1):
        shares, diagonal, beside = coupling_matrix(first, second, weight)
        vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))[1]
        own = np.array(shares)
        squares[own, weight - own, : len(own)] = vectors[:, ::-1] ** 2
    return squares


def seed_overlaps(systems: int, small: int, large: int, shared: int) -> list[Fraction]:
    """|<Ω_S|Ω_T>|² in each shape, for clusters of sizes small <= large <= N/2 that share some.

    Ω_S is the one vector of the shape that permutations within S, and within the rest, fix. The
    overlap is a Hahn polynomial, summed exactly since its terms cancel.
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
