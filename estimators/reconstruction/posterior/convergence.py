"""Whether Markov chains have mixed: split R-hat and the effective number of draws."""

from typing import NamedTuple

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.loss import shannon_terms


class ChainDiagnostics(NamedTuple):
    """The effective number of independent draws, and the ratio R-hat of pooled to own spread."""

    effective_draws: float
    r_hat: float


def mixing(series: FloatArray) -> ChainDiagnostics:
    """Judge series of shape (draws, chains, components), with the components' variances summed.

    Each chain is split in two, so that a drift shows as disagreement. Autocorrelations are
    summed by Geyer's initial monotone sequence.
    """
    length = len(series) // 2
    halves = np.concatenate([series[:length], series[-length:]], axis=1)
    means = halves.mean(axis=0)
    power = (np.abs(np.fft.rfft(halves - means, 2 * length, axis=0)) ** 2).sum(axis=2).mean(axis=1)
    covariance = np.fft.irfft(power)[:length] / length
    within = covariance[0] * length / (length - 1)
    pooled = covariance[0] + means.var(axis=0, ddof=1).sum()
    if not within > 0:
        return ChainDiagnostics(0.0, np.inf)
    correlation = 1 - (within - covariance) / pooled
    correlation[0] = 1
    pairs = np.minimum.accumulate(correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    time = max(2 * pairs[pairs > 0].sum() - 1, 1)
    return ChainDiagnostics(float(length * halves.shape[1] / time), float(np.sqrt(pooled / within)))


def worst_mixing(states: ComplexArray, values: FloatArray) -> ChainDiagnostics:
    """The worst figures among the matrix elements, purity, entropy and a fidelity.

    `states` has the shape (draws, chains, d, d), and `values` holds their eigenvalues.
    """
    elements = to_coordinates(states)
    leading = np.linalg.eigh(states.mean(axis=(0, 1)))[1][:, -1]
    scalars = [
        (values**2).sum(axis=-1),
        shannon_terms(values).sum(axis=-1),
        (states @ leading @ leading.conj()).real,
    ]
    figures = [mixing(elements), *(mixing(_ranks(each)[..., None]) for each in scalars)]
    return ChainDiagnostics(min(each[0] for each in figures), max(each[1] for each in figures))


def _ranks(series: FloatArray) -> FloatArray:
    """Ranks mix as quantiles do, and are not swayed by a long tail."""
    return np.searchsorted(np.sort(series, axis=None), series).astype(float)
