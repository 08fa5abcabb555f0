"""Unbiased linear estimates with nearly the best weights, by cross-fitting.

The best weights for Tr(C ρ) depend on ρ. Taken from the very counts that they weigh, they would
bias the estimate. So the shots are dealt into folds, and each fold is weighed by a fit to the
others. The operator C may come from that fit too.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import gammaincinv, ndtri

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.data.calibration import each_state_shift, varied_detectors
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.fisher import Fisher, inner, setting_sums
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood
from qdecide.estimators.statistics.interval import LEVEL, Interval

# The counts added on the long side: between Jeffreys' half and the whole one of an exact interval.
UNSEEN_COUNTS = 0.7
# The shares of noise in a tangent at which it begins to show a kink, and does so wholly.
KINK_NOISE = (0.1, 0.3)
FOLDS = 5
HEDGE = 0.5
# The share of a variance that comes from the counts which the pilots expect, not those seen.
PILOTS_SHARE = 0.3
# Beyond this dimension a fit takes a minute, and a calibration's shifts are too large to keep.
LARGE_DIM = 256


@dataclass(frozen=True)
class Estimate:
    """An estimate whose error is a weighted sum of counts. Arrays hold several estimates.

    Where errors are rare, a few counts carry the whole variance, and the true value may lie much
    farther to one side than to the other. The steps are the weight of such a count: the third
    cumulant over the variance.

    Attributes:
        value: The estimate.
        variance: The variance of its error.
        step_down: The step that sets the low end, which is negative if that side is the long one.
        step_up: The step that sets the high end, which is positive if that side is the long one.
        bias_down: How far below `value` the estimate of the low end stands.
        bias_up: How far above `value` the estimate of the high end stands.
        tied: The share of the variance that counts twice, at the end which has no bias to spare.
        bend: How far a convex function rises above its tangent, one standard error up.
    """

    value: FloatArray
    variance: FloatArray
    step_down: FloatArray
    step_up: FloatArray
    bias_down: FloatArray | float = 0.0
    bias_up: FloatArray | float = 0.0
    tied: FloatArray | float = 0.0
    bend: float = 0.0

    @classmethod
    def of_draws(cls, value: FloatArray, errors: FloatArray, shifts: FloatArray) -> "Estimate":
        """Take the moments from a stack of draws of the error, and one of a calibration's."""
        # The factor is about that by which Student's t widens an interval from so few draws.
        variance = (errors**2).mean(axis=0) * (1 + 2.5 / len(errors)) + (shifts**2).sum(axis=0)
        step = (errors**2 / np.maximum(variance, 1e-300) * errors).mean(axis=0)
        # So few draws show only a strong skew.
        step *= step**2 > 40 / len(errors) * variance
        return cls(value, variance, step, step)

    def debiased(self, gap: FloatArray, scatter: FloatArray, size: FloatArray) -> "Estimate":
        """Add the jackknife's correction to an estimate from the pilots' tangents.

        It is exact where the function is smooth on the scale of the noise. At a kink, such as a
        product state's negativity, none of it is due, and the tangents scatter widely. That part of
        a tangent is the noise of the other folds, so it ties the folds' errors, and counts twice.

        Args:
            gap: The correction.
            scatter: The mean square distance of the pilots' tangents from that of the whole fit.
            size: The square size of that tangent.
        """
        noise = FOLDS * scatter / np.maximum(size, 1e-300)
        unsure = gap * np.minimum(2 * noise, 1)
        return replace(
            self,
            value=self.value + gap - unsure,
            tied=np.interp(noise, KINK_NOISE, (0, 1)),
            bias_down=np.maximum(-unsure, 0),
            bias_up=np.maximum(unsure, 0),
        )

    def ends(
        self, level: float, least: FloatArray | float = -np.inf, most: float = np.inf
    ) -> FloatArray:
        """The estimate and both ends along a new first axis, for a quantity of the given range."""
        tied = self.tied * self.variance
        down = _margin(self.variance + tied * (self.bias_down == 0), -self.step_down, level)
        up = _margin(self.variance + tied * (self.bias_up == 0), self.step_up, level)
        up += self.bend * normal_quantile(level) ** 2
        low = -_inside(self.bias_down - self.value, down, -most)
        high = _inside(self.value + self.bias_up, up, least)
        return np.array([self.value, low, high]).clip(least, most)

    def interval(self, level: float, least: float = -np.inf, most: float = np.inf) -> Interval:
        """The interval of a single estimate."""
        return Interval(*np.append(self.ends(level, least, most), self.std))

    @property
    def std(self) -> FloatArray:
        """The standard error, with half a count that was not seen and any bias that is unsure."""
        unseen = np.maximum(self.step_up, -self.step_down).clip(0) ** 2 / 2
        unsure = (self.bias_down + self.bias_up) / (2 * normal_quantile(LEVEL))
        return np.asarray(np.sqrt(self.variance + unseen) + unsure)


def normal_quantile(level: float) -> float:
    """Half the width of a normal interval, in standard errors."""
    return float(-ndtri((1 - level) / 2))


def _margin(variance: FloatArray, step: FloatArray, level: float) -> FloatArray:
    """How far above an estimate its interval ends.

    The estimate is read as `variance / step²` counts of that weight, and the end is that of a
    Poisson mean: about mid-P on the long side, where it stays open though no count was seen, and
    Garwood's on the short side, where it closes.
    """
    size = np.maximum(np.abs(step), 1e-3 * np.sqrt(variance) + 1e-150)
    counts, tail = variance / size**2, (1 - level) / 2
    long = gammaincinv(counts + UNSEEN_COUNTS, 1 - tail) - counts
    short = counts - gammaincinv(counts + 1e-300, tail)
    return np.asarray(size * np.where(step > 0, long, short))


def _inside(value: FloatArray, margin: FloatArray, least: FloatArray | float) -> FloatArray:
    """`value + margin`, widened so that it stays above `least` when noise puts `value` below."""
    beyond = np.maximum(least - value, 0)
    return np.asarray(value + margin + beyond**2 / np.maximum(beyond + margin, 1e-300))


class CrossFit:
    """Counts dealt into folds, with a pilot fit for each that has not seen it.

    The deal depends on the counts alone, so the same counts always give the same intervals.

    Args:
        likelihood: The counts and their effects.
        shifts: Maps the state to how each of a calibration's sources of error would move it. The
            default is that of the likelihood's detectors.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        shifts: Callable[[ComplexArray], Iterable[ComplexArray]] | None = None,
    ) -> None:
        self.likelihood, self._shifts = likelihood, shifts or self._detector_shifts

    @cached_property
    def state(self) -> ComplexArray:
        """The hedged fit to all the counts."""
        return _hedged_fit(self.likelihood, None)

    @cached_property
    def most_likely(self) -> ComplexArray:
        """The maximum likelihood state."""
        return maximum_likelihood(self.likelihood)

    @cached_property
    def folds(self) -> FloatArray:
        """The counts in each fold."""
        counts, rng = self.likelihood.counts, self.generator(0)
        whole = np.floor(counts).astype(np.int64)
        dealt = rng.multinomial(whole, np.full(FOLDS, 1 / FOLDS)).T
        return np.ascontiguousarray(dealt + (counts - whole) / FOLDS)

    @cached_property
    def pilots(self) -> ComplexArray:
        """For each fold, the fit to all the others."""
        found: list[ComplexArray] = []
        for fold in self.folds:
            report_progress("Fitting the folds", len(found), FOLDS)
            others = self.likelihood.with_counts((self.likelihood.counts - fold).clip(0))
            found.append(_hedged_fit(others, self.state))
        report_progress("Fitting the folds", FOLDS, FOLDS)
        return np.array(found)

    @cached_property
    def fishers(self) -> list[Fisher]:
        """The Fisher information of all the shots, at each pilot."""
        return [Fisher(self.likelihood, pilot) for pilot in self.pilots]

    @cached_property
    def unbiased(self) -> ComplexArray:
        """Each fold's unbiased estimate of the whole matrix, which need not be positive."""
        steps = [
            fisher.solve(fisher.score(residuals))
            for fisher, residuals in zip(self.fishers, self._residuals, strict=True)
        ]
        return np.asarray(self.pilots + steps)

    def generator(self, stream: int) -> np.random.Generator:
        """Random numbers that the counts decide. One fixed seed would err alike on all data."""
        return np.random.default_rng([stream, crc32(self.likelihood.counts.astype("<f8").data)])

    def shifts(self) -> Iterable[ComplexArray]:
        """How each of the calibration's independent errors would move the state."""
        if not self.likelihood.detectors:
            return ()
        is_large = self.likelihood.dim > LARGE_DIM
        return self._shifts(self.most_likely) if is_large else self._kept_shifts

    def calibration_variance(self, operator: ComplexArray) -> float:
        """The variance that the calibration's errors give Tr(C ρ)."""
        return sum(float(np.vdot(shift, operator).real) ** 2 for shift in self.shifts())

    def estimate(self, operators: ComplexArray) -> Estimate:
        """Estimate Tr(C ρ), for one Hermitian matrix C, or the mean over one for each fold.

        A fold's matrix may depend on its pilot. The settings must measure all of them.
        """
        if operators.ndim == 2 and self._unfolded is not None:
            return self._unfolded.estimate(operators[None])
        operators = np.broadcast_to(operators, self.pilots.shape)
        weights = self.weights(operators)
        value = inner(operators, self.pilots).mean() + self.weigh(weights)
        return self.with_errors(value, weights, operators)

    def weights(self, operators: ComplexArray) -> FloatArray:
        """The best weights of each fold's counts, for that fold's operator."""
        pairs = zip(self.fishers, operators, strict=True)
        return np.array([fisher.weights(fisher.solve(operator)) for fisher, operator in pairs])

    def weigh(self, weights: FloatArray) -> float:
        """What weights with the mean zero under each pilot add to the pilots' own value."""
        return float(np.vdot(weights, self._residuals)) / FOLDS

    def with_errors(self, value: float, weights: FloatArray, operators: ComplexArray) -> Estimate:
        """Attach the errors of a sum of the folds' counts, which estimates the operators' mean.

        The counts themselves give the variance, so it holds however poor the pilots are. Rare
        outcomes that did not occur are known to the pilots alone, which therefore have a say.
        """
        squares = weights * weights
        calibration = self.calibration_variance(operators.mean(axis=0))
        tables = self.folds, self._expected
        seen, expected = (np.vdot(each, squares) + calibration for each in tables)
        cubes = np.array([np.vdot(each, squares * weights) for each in tables])
        steps = cubes / np.maximum((seen, expected), 1e-300)
        variance = (1 - PILOTS_SHARE) * seen + PILOTS_SHARE * expected
        return Estimate(np.asarray(value), np.asarray(variance), steps.min(), steps.max())

    def residuals(self, probabilities: FloatArray) -> FloatArray:
        """Each fold's counts less those expected, scaled up to all the shots.

        A fold's random share of a setting's shots is made up with the frequencies of all the
        folds, and `bessel` takes out the bias of that. So weights that all folds agree on give
        exactly the plain weighted sum of the frequencies.
        """
        shots = self.likelihood.shots[self.likelihood.settings]
        centre = np.where(shots > 1, self.likelihood.counts / np.maximum(shots, 1), probabilities)
        own = self.folds - setting_sums(self.likelihood, self.folds) * centre
        return np.asarray(shots * (centre - probabilities) + FOLDS * self.bessel * own)

    @cached_property
    def bessel(self) -> FloatArray:
        """N / (N - 1) for the N shots of each outcome's setting."""
        shots = self.likelihood.shots
        return np.asarray(1 + (shots > 1) / np.maximum(shots - 1, 1))[self.likelihood.settings]

    @cached_property
    def _unfolded(self) -> "CrossFit | None":
        """For a large state with no spare outcomes, the same with one quick pilot for all folds.

        A fixed operator then has only one set of weights, so the pilots cannot bias it.
        """
        likelihood, dim = self.likelihood, self.likelihood.dim
        if dim <= LARGE_DIM or len(likelihood.counts) > dim**2:
            return None
        blur = HEDGE * dim / (dim + likelihood.total)
        pilot = (1 - blur) * self.most_likely + blur * np.eye(dim) / dim
        unfolded = CrossFit(likelihood, self._shifts)
        unfolded.most_likely, unfolded.pilots = self.most_likely, np.array([pilot] * FOLDS)
        return unfolded

    def _detector_shifts(self, state: ComplexArray) -> Iterable[ComplexArray]:
        """Among many bases of each qubit, the weights of the counts decide how an error acts."""
        likelihood, detectors = self.likelihood, self.likelihood.detectors
        is_tilted = detectors[0].measures_bases and not likelihood.dataset.has_labels
        if not is_tilted or likelihood.undetermined:
            return each_state_shift(state, detectors)
        fisher, before = Fisher(likelihood, self.state), likelihood.effects.probabilities(state)
        varied = [likelihood.under(each) for part in varied_detectors(detectors) for each in part]
        changes = [fisher.shots * (before - each.effects.probabilities(state)) for each in varied]
        return list(fisher.solve(fisher.score(np.array(changes)))) if changes else []

    @cached_property
    def _kept_shifts(self) -> list[ComplexArray]:
        return list(self._shifts(self.most_likely))

    @cached_property
    def _residuals(self) -> FloatArray:
        return self.residuals(np.array([fisher.probabilities for fisher in self.fishers]))

    @cached_property
    def _expected(self) -> FloatArray:
        """The counts that each pilot expects in its fold."""
        return np.array([fisher.shots * fisher.probabilities for fisher in self.fishers]) / FOLDS


def unmeasured_part(crossfit: CrossFit, operator: ComplexArray) -> ComplexArray:
    """The part of a Hermitian matrix that is orthogonal to all that the settings measure."""
    likelihood = crossfit.likelihood
    if not likelihood.undetermined:
        return np.zeros_like(operator)
    fisher = Fisher(likelihood, crossfit.state, np.sign(likelihood.shots), uniform=True)

    def apply(point: FloatArray) -> FloatArray:
        return to_coordinates(fisher.apply(fisher.constraint(to_matrices(point))))

    # From zero, conjugate gradients never leave the measured directions.
    wanted = to_coordinates(fisher.constraint(operator))
    normal, size = LinearOperator((len(wanted),) * 2, apply, dtype=float), np.linalg.norm(wanted)
    measured, _ = cg(normal, apply(wanted), rtol=1e-11, atol=1e-13 * size)
    rest = wanted - measured
    return to_matrices(rest * (np.linalg.norm(rest) > 1e-6 * size))


def _hedged_fit(likelihood: Likelihood, start: ComplexArray | None) -> ComplexArray:
    if not likelihood.total:
        return np.eye(likelihood.dim).astype(np.complex128) / likelihood.dim
    return maximum_likelihood(likelihood, hedge=HEDGE, tolerance=0.01 * likelihood.dim, start=start)
