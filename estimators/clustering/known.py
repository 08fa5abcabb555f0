"""Guessing when the two states, or the two distributions, are known."""

from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray


@dataclass(frozen=True)
class HelstromFrame:
    """Pairs of states written as cos α |e0> ± sin α |e1>: Eq. (28) of the clustering paper.

    Attributes:
        first: For each pair, the Helstrom vector (e0 + e1)/√2.
        bisector: The vector e0.
        kept: tan α, the share of the amplitude along e0 that leaves the two states orthogonal.
    """

    first: ComplexArray
    bisector: ComplexArray
    kept: FloatArray


def helstrom_frame(pairs: ComplexArray) -> HelstromFrame:
    """Find the frames of pairs of different states, which have the shape (rows, 2, dim)."""
    first, second = pairs[:, 0], pairs[:, 1]
    aligned = second * np.exp(1j * np.angle((second.conj() * first).sum(axis=1, keepdims=True)))
    middle, apart = first + aligned, first - aligned
    long, short = (np.linalg.norm(each, axis=1, keepdims=True) for each in (middle, apart))
    helstrom = (middle / long + apart / short) / np.sqrt(2)
    return HelstromFrame(helstrom, middle / long, np.minimum(short / long, 1)[:, 0])


def likelier_distribution(pairs: ComplexArray, symbols: IntArray) -> IntArray:
    """Label symbols that come from two known distributions: Appendix G of the clustering paper.

    Args:
        pairs: The amplitudes of the two states in each row, of shape (rows, 2, dim).
        symbols: The symbols that were read, of shape (rows, ...).

    Returns:
        For each symbol, the state of its row that gives it more often. A symbol past the
        dimension, which only noise can give, goes to the first.
    """
    second = np.abs(pairs[:, 1]) > np.abs(pairs[:, 0])
    table = np.pad(second, ((0, 0), (0, 1))).astype(np.int64)
    flat = np.minimum(symbols, pairs.shape[-1]).reshape(len(pairs), -1)
    return np.take_along_axis(table, flat, axis=1).reshape(symbols.shape)
