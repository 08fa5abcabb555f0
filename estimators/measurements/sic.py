"""Symmetric informationally complete POVMs, as orbits of a fiducial vector."""

from functools import cache, reduce

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import haar_vectors, projectors

MAX_SIC_DIM = 32


def sic_povm(dim: int = 2) -> Povm:
    """A SIC-POVM: d² rank-one effects with equal overlaps, for 2 <= d <= 32.

    It is the tetrahedron for d = 2, Hesse's SIC for d = 3 and Hoggar's for d = 8. Other dimensions
    have a numerical fiducial, with overlaps right to 1e-13.
    """
    return _sic_povm(whole_number("dim", dim, least=2, most=MAX_SIC_DIM))


def orbit(fiducial: ComplexArray, factors: tuple[int, ...]) -> ComplexArray:
    """The d² images of a vector under the shifts and clocks of qudits of the sizes `factors`."""
    positions = np.arange(len(fiducial)).reshape(factors)
    axes = tuple(range(len(factors)))
    shifted = fiducial[[np.roll(positions, shift, axes).ravel() for shift in np.ndindex(factors)]]
    clocks = reduce(np.kron, [fourier_matrix(size) * size**0.5 for size in factors])
    return np.asarray((shifted[:, None, :] * clocks).reshape(-1, len(fiducial)))


def fourier_matrix(dim: int) -> ComplexArray:
    """The unitary with entries exp(2πi jk/d)/√d."""
    return np.asarray(np.fft.ifft(np.eye(dim), norm="ortho"))


@cache
def _sic_povm(dim: int) -> Povm:
    known = {2: [1, (3**0.5 - 1) * (1 + 1j) / 2], 3: [0, 1, -1], 8: [-1 + 2j, *[1] * 7]}
    fiducial = np.array(known[dim], dtype=complex) if dim in known else _find_fiducial(dim)
    vectors = orbit(fiducial / np.linalg.norm(fiducial), (2, 2, 2) if dim == 8 else (dim,))
    return Povm(projectors(vectors) / dim)


def _find_fiducial(dim: int) -> ComplexArray:
    """Solve |<f|D|f>|² = 1/(d+1) for every displacement D, by least squares from fixed starts."""
    from scipy.optimize import least_squares

    levels = np.arange(dim)
    ahead, behind = (levels[:, None] + levels) % dim, (levels - levels[:, None]) % dim
    clocks = fourier_matrix(dim) * dim**0.5
    target = np.full(dim * dim, 1 / (dim + 1))
    target[0] = 1

    def overlaps(vector: ComplexArray) -> ComplexArray:
        return np.asarray((vector[ahead].conj() * vector) @ clocks)

    def residuals(point: FloatArray) -> FloatArray:
        return np.asarray(np.abs(overlaps(point.view(complex)).ravel()) ** 2 - target)

    def jacobian(point: FloatArray) -> FloatArray:
        vector = point.view(complex)
        by_vector = vector[ahead].conj()[:, None, :] * clocks
        by_conjugate = vector[behind][:, None, :] * clocks[:, behind].swapaxes(0, 1)
        weight = overlaps(vector)[:, :, None]
        slope = 2 * (weight * by_vector.conj() + weight.conj() * by_conjugate)
        return np.asarray(np.ascontiguousarray(slope.reshape(-1, dim)).view(float))

    # Fiducials are eigenvectors of Zauner's unitary of order three, and the steps keep that.
    chirp = np.exp(1j * np.pi * ((dim + 1) * levels**2 / dim + (dim - 1) / 12))
    zauner = chirp[:, None] * fourier_matrix(dim)
    symmetrise = np.eye(dim) + zauner + zauner @ zauner
    for start in haar_vectors(dim, 5000, np.random.default_rng(dim)) @ symmetrise.T:
        point = (start / np.linalg.norm(start)).view(float)
        fit = least_squares(residuals, point, jacobian, ftol=1e-4, gtol=1e-15, xtol=1e-15)
        if np.abs(fit.fun).max() < 1e-14:
            return np.asarray(fit.x.view(complex))
    raise QdecideError(f"no SIC fiducial was found in dimension {dim}")
