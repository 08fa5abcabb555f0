"""The usual estimators for all counts of a design at once, so that their risks can be exact.

These are millions of tiny fits, which Newton's method takes as one stack. `reconstruction` fits
one large state, whose Hessian would not fit in memory.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, dagger
from qdecide.estimators.checks import number_between, one_of, require_type
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.minimax.assessment import worst_case
from qdecide.estimators.minimax.stopping import ticking_chunks
from qdecide.estimators.progress import report_progress
from qdecide.estimators.states import density_matrices, from_spectrum

LEAST_HEDGE, MOST_HEDGE = 1e-4, 1e4
MAX_STEPS = 500
# Weight on a fitted kernel below this is the fit's own error.
MISSED_WEIGHT = 1e-6


@dataclass(frozen=True)
class HedgedLikelihood:
    r"""Hedged maximum likelihood: the state that maximises the likelihood times $\det(\rho)^\beta$.

    Args:
        design: The measurements whose counts it takes.
        hedge: The exponent β, from 1e-4 to 1e4.

    Raises:
        InputError: If the hedge lies outside that range.
    """

    design: Design
    hedge: float = 0.5

    def __post_init__(self) -> None:
        require_type("design", self.design, Design)
        number_between("hedge", self.hedge, LEAST_HEDGE, MOST_HEDGE)

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        """Estimate the state from counts.

        Args:
            counts: Counts in the order of the design's effects, of shape (..., outcomes).

        Returns:
            Density matrices of shape (..., d, d).

        Raises:
            InputError: If the design cannot give these counts.
        """
        checked, dim = self.design.checked_counts(counts), self.design.dim
        rows = checked.reshape(-1, checked.shape[-1])
        return _hedged_fits(self.design, rows, self.hedge).reshape(*checked.shape[:-1], dim, dim)


def best_hedged_likelihood(design: Design) -> HedgedLikelihood:
    """Find the hedge with which hedged maximum likelihood has the least worst risk.

    Args:
        design: The measurements.

    Returns:
        The estimator with that hedge, which is found to about 0.3%.

    Raises:
        InputError: If the design is beyond the limits of `worst_case`.
    """
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(
        lambda log_hedge: worst_case(HedgedLikelihood(design, float(np.exp(log_hedge)))).risk,
        bounds=(np.log(1e-2), np.log(1e2)),
        options={"xatol": 3e-3},
    )
    return HedgedLikelihood(design, float(np.exp(best.x)))


def failure_chance(
    method: Literal["linear inversion", "maximum likelihood"], design: Design, states: ArrayLike
) -> FloatArray:
    """The probability that a plain fit has no finite loss.

    The loss is undefined where the estimate has a negative eigenvalue, and infinite where the
    estimate rules out a part of the truth.

    Args:
        method: `"linear inversion"` or `"maximum likelihood"`.
        design: The measurements.
        states: The true states, as density matrices of shape (..., d, d).

    Returns:
        The exact probability at each state, of shape (...).

    Raises:
        InputError: If the states do not fit the design, or its counts are too many to sum over.

    Examples:
        >>> from qdecide.estimators import bloch_state, measurement_design
        >>> design = measurement_design("sic", 4)
        >>> float(failure_chance("linear inversion", design, bloch_state([0, 0, 0])).round(3))
        0.906
    """
    spectra = {"linear inversion": _inversion_spectra, "maximum likelihood": _likelihood_spectra}
    fit = spectra[one_of("method", method, spectra)]
    require_type("design", design, Design)
    truths = density_matrices("states", states)
    flat = truths.reshape(-1, *truths.shape[-2:])
    total, done = np.zeros(len(flat)), 0
    for counts, log_likelihood in design.log_likelihoods(flat, design.dim**4):
        values, vectors = fit(design, counts)
        kernels = to_coordinates(from_spectrum((values == 0).astype(float), vectors))
        fails = (values[:, :1] < 0) | (kernels @ to_coordinates(flat).T > MISSED_WEIGHT)
        total += (np.exp(log_likelihood) * fails).sum(axis=0)
        report_progress("Fitting all counts", done := done + len(counts), design.outcome_count)
    return np.asarray(np.minimum(total, 1).reshape(truths.shape[:-2]))


def _inversion_spectra(design: Design, counts: IntArray) -> tuple[FloatArray, ComplexArray]:
    """The least-squares fits of trace one, with eigenvalues that are zero made exactly so."""
    effects, basis, centre = _linear_model(design)
    excess = counts / max(design.shots, 1) - effects @ centre
    fits = centre + excess @ np.linalg.pinv(effects @ basis.T, rcond=1e-10).T @ basis
    values, vectors = np.linalg.eigh(to_matrices(fits))
    return np.where(np.abs(values) < 1e-10, 0, values), vectors


def _likelihood_spectra(design: Design, counts: IntArray) -> tuple[FloatArray, ComplexArray]:
    """The limits of hedged fits: an eigenvalue that falls with the hedge ends at zero."""
    earlier = _hedged_fits(design, counts, 1e-6)
    values, vectors = np.linalg.eigh(_refitted(design, counts, 1e-8, earlier))
    return np.where(3 * values < np.linalg.eigvalsh(earlier), 0, values), vectors


def _hedged_fits(design: Design, counts: IntArray, hedge: float) -> ComplexArray:
    """Lower the hedge in stages: a fit that nears the boundary too soon can only crawl along it."""
    fits = to_matrices(np.tile(_linear_model(design)[2], (len(counts), 1)))
    stages = max(0, math.ceil(math.log10((design.copies + 1) / hedge)) - 1)
    for part in ticking_chunks(len(counts), design.dim**4):
        for stage in range(stages, -1, -1):
            precision = 0.1 if stage else 0.0
            fits[part] = _refitted(design, counts[part], hedge * 10**stage, fits[part], precision)
    return fits


def _refitted(
    design: Design, counts: IntArray, hedge: float, start: ComplexArray, precision: float = 0.0
) -> ComplexArray:
    """Newton's method, damped by the step's relative size, which keeps every fit positive."""
    effects, basis, centre = _linear_model(design)
    slopes, directions = effects @ basis.T, to_matrices(basis)
    products = (slopes[:, :, None] * slopes[:, None]).reshape(len(slopes), -1)
    fits, rows = to_coordinates(start), np.arange(len(counts))
    # An eigenvalue can be as small as hedge/copies, and rounding blurs it accordingly.
    precision = max(precision, 1e-7, 1e-14 * design.copies / hedge)
    for _ in range(MAX_STEPS):
        values, vectors = np.linalg.eigh(to_matrices(fits[rows]))
        root = (vectors * values[:, None] ** -0.5)[:, None]
        relative = to_coordinates(dagger(root) @ directions @ root)
        born = np.maximum(fits[rows] @ effects.T, 1e-100)
        gradient = counts[rows] / born @ slopes + hedge * design.dim * relative @ centre
        hessian = hedge * relative @ relative.swapaxes(1, 2)
        hessian += (counts[rows] / born**2 @ products).reshape(hessian.shape)
        # Directions that no effect sees are held by the hedge alone, which may be tiny.
        hessian *= 1 + 1e-14 * np.eye(len(basis))
        step = np.linalg.solve(hessian, gradient[..., None])
        size = np.linalg.norm((step * relative).sum(axis=1), axis=1)
        fits[rows] += step[..., 0] @ basis / (1 + size[:, None])
        if not (rows := rows[size > precision]).size:
            return to_matrices(fits)
    raise QdecideError(f"hedged maximum likelihood had not converged after {MAX_STEPS} steps")


def _linear_model(design: Design) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The effects, a basis of the matrices of trace zero, and the mixed state, in coordinates."""
    centre = np.eye(design.dim).ravel() / design.dim
    return to_coordinates(design.effects), np.linalg.svd(centre[None])[2][1:], centre
