"""Hamiltonian Monte Carlo on a state's eigenvalues and eigenvectors, for a stack of chains.

Turning eigenvectors i and j into each other moves the state in proportion to λi - λj, so the
speed of each turn is set from the current eigenvalues. As that speed does not depend on what it
moves, each step keeps the Haar volume, and the usual Metropolis test makes the chain exact. This
is what lets one sampler serve pure and mixed states, from a few shots to billions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.reconstruction.priors import SpectralPrior

# With more shots, single precision cannot resolve the probability of a rare outcome.
SINGLE_PRECISION_SHOTS = 2e6


class Point(NamedTuple):
    """Where each chain stands, and the log posterior's slopes there."""

    position: FloatArray  # The eigenvalues' coordinates.
    bras: ComplexArray  # The eigenvectors, conjugated, one a row.
    values: FloatArray
    state: ComplexArray
    log_density: FloatArray
    force: FloatArray  # The slope along `position`.
    gradient: ComplexArray  # The log-likelihood's gradient, in the eigenbasis.


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """The posterior in the sampler's coordinates x, where λi ∝ knee_i · log(1 + exp(x_i)).

    Above its knee an eigenvalue is fixed by the data, and x is linear in it. Below, only its
    order of magnitude is known, and x is its logarithm.
    """

    likelihood: Likelihood
    prior: SpectralPrior
    knees: FloatArray

    def position(self, values: FloatArray) -> FloatArray:
        """The coordinates of these eigenvalues."""
        heights = values / self.knees
        return np.asarray(heights + np.log(-np.expm1(-heights)))

    def values(self, position: FloatArray) -> FloatArray:
        """The eigenvalues at these coordinates."""
        weights = self.knees * np.logaddexp(0, position)
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def at(self, position: FloatArray, bras: ComplexArray, *, rough: bool = False) -> Point:
        """Evaluate the posterior. A `rough` point has slopes to steer by, and no `log_density`."""
        heights = np.logaddexp(0, position)
        weights = self.knees * heights
        trace = weights.sum(axis=-1, keepdims=True)
        values = weights / trace
        # Errors in the steering cost acceptance, never exactness.
        single = rough and self.likelihood.total < SINGLE_PRECISION_SHOTS
        rows = bras.astype(np.complex64) if single else bras
        kets = dagger(rows)
        state = kets @ (values[..., None].astype(rows.dtype) * rows)
        fit, gradient = self.likelihood.evaluate(state, with_value=not rough)
        gradient = rows @ gradient @ kets
        gradient = (gradient + dagger(gradient)) / 2  # Exactly Hermitian, so turns stay unitary.
        belief, slope = self.prior(values)
        slope = slope + gradient.diagonal(axis1=-2, axis2=-1).real
        slope -= (slope * values).sum(axis=-1, keepdims=True)
        # The weights' trace means nothing. A log-normal of about its natural width holds it.
        log_trace, stiffness, dim = np.log(trace), 1 / (self.knees @ self.knees), len(self.knees)
        slope -= stiffness * log_trace + dim
        log_stretch = position - heights
        stretch = np.exp(log_stretch)
        force = slope * stretch * self.knees / trace + 1 - stretch
        if not rough:
            volume = (
                log_stretch.sum(axis=-1) - (log_trace * (stiffness * log_trace / 2 + dim))[:, 0]
            )
            fit = fit + belief + volume
        return Point(position, bras, values, state, fit, force, gradient)


@dataclass(frozen=True, eq=False)
class InverseMetric:
    """How far each coordinate moves for a unit of momentum: about its posterior width."""

    spectrum: FloatArray  # A square root of the covariance of `position`.
    information: FloatArray  # The Fisher information of each element in the eigenbasis.

    def turning(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The angular speed for each pair of eigenvectors, and the gap λi - λj of the pair."""
        gaps = values[..., :, None] - values[..., None, :]
        # Where the data leave a pair free, each eigenvector turns by about a radian in all.
        return 1 / np.sqrt(gaps * gaps * self.information + 2 * values.shape[-1]), gaps


class Transition(NamedTuple):
    """The chains' new points, their probabilities of acceptance, and the forces met on the way."""

    point: Point
    acceptance: FloatArray
    forces: FloatArray


def transition(
    posterior: LogPosterior,
    metric: InverseMetric,
    start: Point,
    step: FloatArray,
    steps: int,
    rng: np.random.Generator,
) -> Transition:
    """One trajectory for each chain, at its own `step`, accepted or not."""
    chains, dim = start.position.shape
    identity, short, wide = np.eye(dim), step[:, None], step[:, None, None]
    momentum = rng.standard_normal((chains, dim))
    noise = rng.standard_normal((chains, dim, 2 * dim)).view(complex)
    spin = (noise - dagger(noise)) * ((1 - identity) / 2)
    forces = np.empty((steps, chains, dim))

    def energy(point: Point) -> FloatArray:
        kinetic = (momentum**2).sum(axis=-1) + (np.abs(spin) ** 2).sum(axis=(-2, -1))
        return np.asarray(kinetic / 2 - point.log_density)

    def kick(point: Point, share: float) -> None:
        turning, gaps = metric.turning(point.values)
        momentum[...] += (share * short) * (point.force @ metric.spectrum)
        spin[...] -= (turning * gaps * (share * wide)) * point.gradient

    # A trajectory that diverges overflows on its way to being rejected.
    with np.errstate(all="ignore"):
        point, before = start, energy(start)
        kick(point, 0.5)
        for left in reversed(range(steps)):
            drift = (short / 2) * (momentum @ metric.spectrum.T)
            midway = point.position + drift
            turning, _ = metric.turning(posterior.values(midway))
            # Cayley's transform is exactly unitary, and is undone by the opposite spin.
            bras = np.linalg.solve((turning * (wide / 4)) * spin + identity / 2, point.bras)
            point = posterior.at(midway + drift, bras - point.bras, rough=left > 0)
            kick(point, 1.0 if left else 0.5)
            forces[left] = point.force
        acceptance = np.nan_to_num(np.exp(np.minimum(before - energy(point), 0)))
    rejected = rng.random(chains) >= acceptance
    for new, old in zip(point, start, strict=True):
        new[rejected] = old[rejected]
    return Transition(point, acceptance, forces[:, ~rejected].reshape(-1, dim))
