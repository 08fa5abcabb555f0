"""Trace preservation, which is all that sets a channel's Choi state apart from other states.

A Choi state here has the trace 1, and the channel's input as its left factor. It preserves the
trace if its input is left maximally mixed. With an `input_dim` of 1, that is any density matrix.
"""

from collections.abc import Callable

import numpy as np

from qdecide.estimators.arrays import ComplexArray, dagger

_MARGINAL_ERROR, _MOST_STEPS = 1e-6, 1000


def input_marginal(matrices: ComplexArray, input_dim: int) -> ComplexArray:
    """Trace out the output of each matrix in a stack."""
    blocks = matrices.reshape(
        *matrices.shape[:-2], *(input_dim, matrices.shape[-1] // input_dim) * 2
    )
    return np.asarray(np.einsum("...aibi->...ab", blocks))


def plus_on_input(matrices: ComplexArray, added: ComplexArray) -> ComplexArray:
    """Add `added ⊗ I` to each matrix in a stack."""
    input_dim, result = (
        added.shape[-1],
        np.array(matrices, np.result_type(matrices, added), order="C"),
    )
    blocks = result.reshape(*matrices.shape[:-2], *(input_dim, matrices.shape[-1] // input_dim) * 2)
    np.einsum("...aibi->...abi", blocks)[...] += added[..., None]
    return result


def trace_neutral(matrices: ComplexArray, input_dim: int) -> ComplexArray:
    """Project Hermitian matrices on the directions in which a Choi state may move."""
    share = input_dim / matrices.shape[-1]
    return plus_on_input(matrices, -share * input_marginal(matrices, input_dim))


def without_multiplier(gradient: ComplexArray, state: ComplexArray, input_dim: int) -> ComplexArray:
    """Take out of a gradient at `state` the part that trace preservation holds back."""
    force = input_marginal(gradient @ state, input_dim)
    return plus_on_input(gradient, -input_dim / 2 * (force + dagger(force)))


def normalised_factor(
    factor: ComplexArray, input_dim: int
) -> tuple[ComplexArray, Callable[[ComplexArray], ComplexArray]]:
    """Scale the input side of a matrix A, so that A A† preserves the trace.

    Args:
        factor: The matrix A, whose A A† has an input marginal of full rank.
        input_dim: The dimension of the input.

    Returns:
        The scaled matrix, and the chain rule that turns a gradient there into one at A.
    """
    if input_dim == 1:
        norm = float(np.vdot(factor, factor).real) ** 0.5
        unit = factor / norm
        return unit, lambda slope: (slope - np.vdot(unit, slope).real * unit) / norm
    rows = factor.reshape(input_dim, -1)
    values, vectors = np.linalg.eigh(rows @ dagger(rows))
    roots, inverse = np.sqrt(input_dim * values), dagger(vectors)
    scaling = (vectors / roots) @ inverse

    def chain_rule(slope: ComplexArray) -> ComplexArray:
        slope = slope.reshape(rows.shape)
        force = inverse @ (rows @ dagger(slope)) @ vectors
        # The divided differences of the inverse square root.
        force = (force + dagger(force)) / (roots * roots[:, None] * (roots + roots[:, None]))
        held = input_dim * (vectors @ force @ inverse)
        return np.asarray(scaling @ slope - held @ rows).reshape(factor.shape)

    return (scaling @ rows).reshape(factor.shape), chain_rule


def nearest_channel(matrix: ComplexArray, input_dim: int) -> ComplexArray:
    """Find the Choi state that is closest to a Hermitian matrix, in the Frobenius norm.

    It is the positive part of `matrix + Λ ⊗ I`, for the Λ that solves the smooth dual problem.

    Args:
        matrix: A Hermitian matrix.
        input_dim: The dimension of the input.

    Returns:
        A positive matrix that preserves the trace to rounding error.

    Examples:
        >>> reset = nearest_channel(np.diag([0.7, -0.2, 0.7, -0.2]) + 0j, 2)
        >>> reset.diagonal().real.round(6).tolist()
        [0.5, 0.0, 0.5, 0.0]
    """
    wanted, step = np.eye(input_dim, dtype=complex) / input_dim, input_dim / len(matrix)
    multiplier: ComplexArray = np.zeros((input_dim, input_dim), dtype=complex)
    move, before = None, wanted
    for _ in range(_MOST_STEPS):
        values, vectors = np.linalg.eigh(plus_on_input(matrix, multiplier))
        rows = (vectors * np.sqrt(values.clip(0))).reshape(input_dim, -1)
        slope = rows @ dagger(rows) - wanted
        if np.abs(slope).max() < _MARGINAL_ERROR:
            break
        # Barzilai and Borwein's step, from the curvature along the last move.
        if move is not None and (bend := np.vdot(move, slope - before).real) > 0:
            step = bend / np.vdot(slope - before, slope - before).real
        move, before = -step * slope, slope
        multiplier = multiplier + move
    factor, _ = normalised_factor(rows.reshape(matrix.shape), input_dim)
    return factor @ dagger(factor)
