"""Hermitian matrices as real vectors, in which Tr AB is the dot product."""

import math

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray


def to_coordinates(matrices: ComplexArray) -> FloatArray:
    """Re M + Im M, flattened. One part is symmetric and one antisymmetric, so nothing is lost."""
    return (matrices.real + matrices.imag).reshape(*matrices.shape[:-2], matrices.shape[-1] ** 2)


def to_matrices(coordinates: FloatArray) -> ComplexArray:
    """The inverse of `to_coordinates`."""
    dim = math.isqrt(coordinates.shape[-1])
    square = coordinates.reshape(*coordinates.shape[:-1], dim, dim)
    return np.asarray((0.5 + 0.5j) * square + (0.5 - 0.5j) * square.swapaxes(-1, -2))


def traces(coordinates: FloatArray) -> FloatArray:
    """The trace of each matrix."""
    return np.asarray(coordinates[..., :: math.isqrt(coordinates.shape[-1]) + 1].sum(axis=-1))


def basis_changes(unitaries: ComplexArray) -> FloatArray:
    """The orthogonal maps of coordinates that take M to U† M U, for a stack of unitaries."""
    columns = unitaries.swapaxes(-1, -2)
    products = columns.conj()[:, :, None, :, None] * columns[:, None, :, None, :]
    size = unitaries.shape[-1] ** 2
    return np.asarray((products.real + products.imag.swapaxes(-1, -2)).reshape(-1, size, size))
