"""Symmetric informationally complete POVMs, as orbits of a fiducial vector."""

import json
from functools import cache, reduce
from importlib.resources import files

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import projectors

MAX_SIC_DIM = 32


def sic_povm(dim: int = 2) -> Povm:
    """Make a SIC-POVM, which has d² effects of rank one with equal overlaps.

    It is the tetrahedron for d = 2, Hesse's SIC for d = 3 and Hoggar's for d = 8. Other dimensions
    have a stored numerical fiducial, with overlaps right to 1e-13.

    Args:
        dim: The dimension d.

    Returns:
        The POVM.

    Raises:
        InputError: If d is not from 2 to 32.

    Examples:
        >>> sic_povm(3)
        <Povm with 9 outcomes in dimension 3>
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
    fiducial = np.array(known[dim], dtype=complex) if dim in known else _stored_fiducial(dim)
    vectors = orbit(fiducial / np.linalg.norm(fiducial), (2, 2, 2) if dim == 8 else (dim,))
    return Povm(projectors(vectors) / dim)


def _stored_fiducial(dim: int) -> ComplexArray:
    """Found once by benchmarks/search_sic_fiducials.py, so that it is the same on any machine."""
    parts = json.loads((files(__package__) / "fiducials.json").read_bytes())[str(dim)]
    return np.array(parts).view(complex)
