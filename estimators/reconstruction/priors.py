"""Priors that favour no basis: uniformly random eigenvectors, and a density for the spectrum."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import one_of
from qdecide.estimators.errors import InputError

# Maps eigenvalues of shape (..., d) to the log of their density on the simplex, up to a constant,
# and to its partial derivatives. It must not depend on the eigenvalues' order.
SpectralPrior: TypeAlias = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


def broad(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Heavy tails in the eigenvalues' ratios, so that the data choose the rank.

    The density of the log-eigenvalues is Π exp(-φ/(d-1)) over the pairs, where φ = r/2 + log r
    and r² = 2 + log²(λi/λj). Hilbert-Schmidt charges a nearly pure state d² - d nats for each
    factor e in its impurity; this charges half a nat, as Jeffreys' prior does for a coin.
    """
    logs = np.log(values)
    ratios = logs[..., :, None] - logs[..., None, :]
    roots = np.sqrt(ratios * ratios + 2)
    others = values.shape[-1] - 1
    cost = (roots / 2 + np.log(roots)).sum(axis=(-2, -1)) / (2 * others)
    pull = (ratios / roots * (0.5 + 1 / roots)).sum(axis=-1) / others
    return -cost - logs.sum(axis=-1), -(pull + 1) / values


def hilbert_schmidt(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The flat measure on density matrices: Π (λi - λj)² over the pairs."""
    identity = np.eye(values.shape[-1])
    gaps = values[..., :, None] - values[..., None, :] + identity
    return np.log(np.abs(gaps)).sum(axis=(-2, -1)), 2 * (1 / gaps - identity).sum(axis=-1)


def bures(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The volume of the Bures metric: Π (λi - λj)²/(λi + λj) over the pairs, over Π √λi."""
    value, slope = hilbert_schmidt(values)
    sums = values[..., :, None] + values[..., None, :]
    return value - np.log(sums).sum(axis=(-2, -1)) / 2, slope - (1 / sums).sum(axis=-1)


# The default is the broad prior, whose posterior is then checked against held-out counts.
DEFAULT_PRIOR = "adaptive"
PRIORS: dict[str, SpectralPrior] = {
    DEFAULT_PRIOR: broad,
    "broad": broad,
    "hilbert-schmidt": hilbert_schmidt,
    "bures": bures,
}


def prior_name(prior: object) -> str:
    """The key of `PRIORS` that a user's word stands for."""
    return one_of("prior", prior, PRIORS, besides="a Prior or a function")


def spectral_prior(prior: str | SpectralPrior, dim: int) -> SpectralPrior:
    """A prior by name, or a user's function once it is seen to treat all eigenvalues alike."""
    if not callable(prior):
        return PRIORS[prior_name(prior)]
    spectrum = np.arange(1, dim + 1) * 2 / (dim * (dim + 1))
    nudge = 1e-4 * spectrum[0] * (np.eye(dim)[0] - np.eye(dim)[1])
    probes = np.array([spectrum, np.roll(spectrum, 1), spectrum + nudge, spectrum - nudge])
    found = prior(probes)
    if not isinstance(found, tuple) or list(map(np.shape, found)) != [(4,), (4, dim)]:
        raise InputError(
            "a prior function maps eigenvalues of shape (..., d) to a pair: "
            "the log-density, of shape (...), and its gradient, of shape (..., d)"
        )
    value, slope = found
    if not np.isclose(value[0], value[1]):
        raise InputError("the prior function must be finite, and ignore the eigenvalues' order")
    if not np.isclose(value[2] - value[3], 2 * slope[0] @ nudge, rtol=1e-3, atol=1e-9):
        raise InputError("the prior function's gradient does not match its log-density")
    return prior
