"""Linear inversion, maximum likelihood with or without a hedge, and the test of the fit."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import gammaincc
from threadpoolctl import ThreadpoolController

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.choi import (
    nearest_channel,
    normalised_factor,
    trace_neutral,
    without_multiplier,
)
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.states import from_spectrum

# A search ends once a round gains fewer nats than this for each hundred parameters: at most a few
# hundredths of a standard error.
GAIN_TOLERANCE = 1e-3
# A round ends after this many steps, or at one that gains less than this share of that.
ROUND_STEPS, LEAST_GAIN = 20, 1e-3
USUAL_ROUNDS, MAX_ROUNDS = 6, 500
# Beyond this dimension a fit takes seconds.
SLOW_DIM = 128
# The share of sound experiments that may be reported as misfits.
FALSE_ALARM = 1e-3


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only slow down products of matrices this small, and greatly on a busy machine."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def nearest_state(matrices: ComplexArray) -> ComplexArray:
    """The density matrix closest to each Hermitian matrix, in the Frobenius norm."""
    values, vectors = np.linalg.eigh(matrices)
    ranks = np.arange(1, values.shape[-1] + 1)
    level = ((np.cumsum(values[..., ::-1], axis=-1) - 1) / ranks).max(axis=-1, keepdims=True)
    return from_spectrum(np.maximum(values - level, 0), vectors)


def linear_inversion(likelihood: Likelihood, *, tolerance: float = 1e-10) -> ComplexArray:
    """The state nearest to the least-squares fit of the frequencies, weighted by shots.

    What the settings leave undetermined is taken from the maximally mixed state.
    """
    effects, dim, settings = likelihood.effects, likelihood.dim, likelihood.settings
    mixed = np.eye(dim).astype(np.complex128) / dim
    shots = likelihood.shots[settings]
    frequencies, weights = likelihood.counts / np.maximum(shots, 1), shots / likelihood.total

    def slope(matrix: ComplexArray) -> FloatArray:
        """Half the gradient of the weighted squares, along the matrices of trace zero."""
        errors = effects.probabilities(matrix)
        if likelihood.sums is None:
            errors = errors - frequencies * np.trace(matrix).real
        else:
            # The intensities are unknown, so a frequency is a share of its setting's whole rate.
            errors = errors - frequencies * np.bincount(settings, errors)[settings]
            errors -= np.bincount(settings, frequencies * errors)[settings]
        gradient = effects.combination(weights * errors)
        return np.asarray(trace_neutral(gradient, likelihood.input_dim).ravel().view(float))

    def unpacked(point: FloatArray) -> ComplexArray:
        return np.asarray(point.view(complex).reshape(dim, dim))

    normal = LinearOperator((2 * dim**2,) * 2, lambda point: slope(unpacked(point)), dtype=float)
    step, _ = cg(normal, -slope(mixed), rtol=tolerance, atol=1e-15)
    if likelihood.input_dim > 1:
        return nearest_channel(mixed + unpacked(step), likelihood.input_dim)
    return nearest_state(mixed + unpacked(step))


@one_thread()
def maximum_likelihood(
    likelihood: Likelihood,
    *,
    hedge: float = 0.0,
    tolerance: float = 0.0,
    start: ComplexArray | None = None,
    bonus: Callable[[ComplexArray], ComplexArray] | None = None,
) -> ComplexArray:
    """The state that maximises the likelihood times det(ρ)^hedge.

    L-BFGS runs on a factor A of ρ = A A†/Tr, in rounds. Each round scales A's columns by their
    curvature, which keeps nearly pure states and millions of shots as quick as the rest. A
    process's Choi state is normalised so that it preserves the trace.
    """
    dim = likelihood.dim
    tolerance = max(tolerance, GAIN_TOLERANCE * max(dim**2 / 100, 1)) + 1e-14 * likelihood.total
    # No column may start at zero, where its gradient vanishes.
    blur = min(0.5, 0.1 * (dim / likelihood.total) ** 0.5)
    if (state := start) is None:
        rough = linear_inversion(likelihood, tolerance=1e-3)
        state = (1 - blur) * rough + blur * np.eye(dim) / dim
    information = float(np.median(likelihood.information(state, np.linalg.eigh(state)[1])[-1]))
    # A bonus pulls along flat directions, where short steps do not mean that the end is near.
    least_gain = LEAST_GAIN * tolerance if bonus is None else 1e-7
    for done in range(MAX_ROUNDS):
        if start is None and dim > SLOW_DIM:
            report_progress("Fitting the state", done, max(done + 1, USUAL_ROUNDS))
        state, gain = _climb(likelihood, state, hedge, information, bonus, least_gain)
        if gain < tolerance:
            return state
    if bonus is not None:
        return state
    raise QdecideError(f"maximum likelihood had not converged after {MAX_ROUNDS} rounds")


def _climb(
    likelihood: Likelihood,
    state: ComplexArray,
    hedge: float,
    information: float,
    bonus: Callable[[ComplexArray], ComplexArray] | None,
    least_gain: float,
) -> tuple[ComplexArray, float]:
    """One round of L-BFGS from `state`: the better state, and the nats that it gains."""
    dim = likelihood.dim

    def evaluate(state: ComplexArray) -> tuple[FloatArray, ComplexArray]:
        value, gradient = likelihood.evaluate(state)
        if bonus is None:
            return value, gradient
        tangent = bonus(state)
        extra = np.vdot(tangent, state).real
        return value + extra, gradient + tangent - extra * np.eye(dim)

    values, basis = np.linalg.eigh(state)
    values = values.clip(1e-17)
    value, gradient = evaluate(state)
    if likelihood.input_dim > 1:
        gradient = without_multiplier(gradient, state, likelihood.input_dim)
    start = float(value) + hedge * np.log(values).sum()
    pressure = np.abs(np.einsum("ji,jk,ki->i", basis.conj(), gradient, basis))
    curvature = np.minimum(information * values, likelihood.total) + pressure + information**0.5
    scales = (2 * (curvature + hedge / values)) ** -0.5
    origin = basis * np.sqrt(values)

    def normalised(
        point: FloatArray,
    ) -> tuple[ComplexArray, Callable[[ComplexArray], ComplexArray]]:
        factor = origin + point.view(complex).reshape(dim, dim) * scales
        return normalised_factor(factor, likelihood.input_dim)

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        factor, chain_rule = normalised(point)
        value, gradient = evaluate(factor @ dagger(factor))
        slope = gradient @ factor
        if hedge:
            value = value + 2 * hedge * np.linalg.slogdet(factor)[1]
            slope += hedge * (dagger(np.linalg.inv(factor)) - dim * factor)
        return start - float(value), (chain_rule(slope) * (-2 * scales)).ravel().view(float)

    options = {"maxiter": ROUND_STEPS, "maxcor": 6, "ftol": least_gain, "gtol": 1e-6}
    fit = minimize(loss, np.zeros(2 * dim**2), jac=True, method="L-BFGS-B", options=options)
    factor, _ = normalised(fit.x)
    return factor @ dagger(factor), -float(fit.fun)


@dataclass(frozen=True)
class Goodness:
    """Pearson's test of whether shot noise explains what the best fit leaves over.

    Attributes:
        chi_squared: The statistic, at the most likely state.
        expected: Its mean, were the counts really those of a state.
        p_value: The probability of at least that statistic.
    """

    chi_squared: float
    expected: float
    p_value: float

    @property
    def is_misfit(self) -> bool:
        """Whether shot noise is too unlikely an explanation."""
        return self.p_value < FALSE_ALARM


def goodness_of_fit(
    likelihood: Likelihood, most_likely: ComplexArray, shifts: Iterable[ComplexArray] = ()
) -> Goodness:
    """Test the counts against the maximum likelihood state.

    Most outcomes of several qubits expect only a few counts, where the χ² distribution fails. So
    no term is divided by less than one count, and the statistic's own moments set its distribution.
    """
    means = likelihood.expected_counts(most_likely)
    shots = likelihood.shots[likelihood.settings]
    scales = np.maximum(means, 1)
    statistic = float(((likelihood.counts - means) ** 2 / scales).sum())
    shares = means * (1 - means / np.maximum(shots, 1)) / scales
    cells = int(np.count_nonzero(shots) - np.count_nonzero(likelihood.shots))
    fitted = fitted_parameters(likelihood, most_likely)
    expected = max(float(shares.sum()) * (1 - fitted / max(cells, 1)), 1.0)
    variance = 2 * expected + float((shares / scales).sum())
    # At most this much misfit comes from the calibration's own errors.
    excess = sum(
        float((shots * likelihood.effects.probabilities(shift)) ** 2 @ (1 / scales))
        for shift in shifts
    )
    expected, variance = expected + excess, variance + excess**2
    p_value = gammaincc(expected**2 / variance, statistic * expected / variance)
    return Goodness(statistic, expected, float(p_value))


def fitted_parameters(likelihood: Likelihood, most_likely: ComplexArray) -> float:
    """The degrees of freedom that the fit spends, which are fewer on the boundary of the states.

    The fit is about the positive part of an unconstrained one, and the divergence of that map
    counts them.
    """
    information = likelihood.information(most_likely, np.linalg.eigh(most_likely)[1])
    _, gradient = likelihood.evaluate(most_likely)
    gradient = without_multiplier(gradient, most_likely, likelihood.input_dim)
    free = np.linalg.eigvalsh(most_likely + gradient / np.median(information[-1]))
    inside, outside = free[free > 0], free[free <= 0]
    count = len(inside) ** 2 + 2 * (inside[:, None] / (inside[:, None] - outside)).sum()
    return float(max(min(count, likelihood.span) - likelihood.input_dim**2, 0))
