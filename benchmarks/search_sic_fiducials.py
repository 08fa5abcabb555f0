"""Search for a SIC fiducial, and print it as a line of estimators/measurements/fiducials.json.

python benchmarks/search_sic_fiducials.py DIMENSION

Users' counts are in the order of the stored SICs' effects, so a stored line must never change.
"""

import json
import sys

import numpy as np
from scipy.optimize import least_squares

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.measurements.sic import fourier_matrix
from qdecide.estimators.states import haar_vectors


def find_fiducial(dim: int) -> ComplexArray:
    """Solve |<f|D|f>|² = 1/(d+1) for every displacement D, by least squares from fixed starts."""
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
    raise RuntimeError(f"no SIC fiducial was found in dimension {dim}")


if __name__ == "__main__":
    dimension = int(sys.argv[1])
    print(f'"{dimension}": {json.dumps(find_fiducial(dimension).view(float).tolist())}')
