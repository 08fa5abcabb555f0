"""An estimated state, with the intervals and the warnings that go with it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from html import escape
from typing import Any, Self

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.checks import flag, real_array, require_function, whole_number
from qdecide.estimators.data.calibration import Detector, is_uncertain
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import quantities, targets
from qdecide.estimators.reconstruction.confidence import Confidence
from qdecide.estimators.reconstruction.crossfit import CrossFit
from qdecide.estimators.reconstruction.point_fits import (
    Goodness,
    goodness_of_fit,
    nearest_state,
    one_thread,
)
from qdecide.estimators.reconstruction.quantities import (
    Quantity,
    StackFunction,
    Subsystem,
    rescaled,
)
from qdecide.estimators.reconstruction.ranges import Ranges, unmeasured_parameters
from qdecide.estimators.reconstruction.sampler import Convergence
from qdecide.estimators.statistics.interval import LEVEL, Element, Interval, Kind, checked_level

__all__ = ["METHODS", "Interval", "StateEstimate"]

METHODS = {
    "bayes": "Bayesian mean",
    "linear": "Linear inversion",
    "ml": "Maximum likelihood",
    "hedged": "Hedged maximum likelihood",
    "minimax": "Minimax estimate",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StateEstimate:
    """A density matrix, and intervals for its quantities.

    The intervals are confidence intervals, which hold whatever the state is. They are computed
    from the counts when they are asked for, and their ends depend on neither the method nor the
    seed. Only a prior of your own, or `credible`, gives credible intervals. Every `level` is
    the probability with which an interval holds its value.

    Attributes:
        state: The density matrix, in Qiskit's order of qubits.
        method: The name of the method that gave it.
        prior: The name of the Bayesian method's prior.
        draws: States from the posterior, whose mean is `state`.
        convergence: How well the sampler's chains mixed.
        seed: The seed of the draws.
        remarks: What else a reader should know.
        crossfit: The counts, and the fits that the intervals share.
        part: The measured qubits that the state is of.
        is_credible: Whether the intervals are the posterior's.
        reports_fit: Whether an interval's `mean` is the value at `state` unless the ends rule that
            out, as for a point fit. Otherwise it is the estimate without bias.
    """

    state: ComplexArray
    method: str
    crossfit: CrossFit
    part: Subsystem = field(default_factory=Subsystem)
    prior: str | None = None
    draws: ComplexArray | None = None
    convergence: Convergence | None = None
    seed: int | None = None
    remarks: tuple[str, ...] = ()
    is_credible: bool = False
    reports_fit: bool = False

    @one_thread()
    def fidelity(
        self, target: Any = None, *, level: float = LEVEL, qubit0: Side | None = None
    ) -> Interval:
        """Estimate the fidelity with a target, of the squared kind.

        Args:
            target: A vector, a density matrix, a circuit or any of Qiskit's states. The result of
                a run has its ideal state as the default.
            level: The level of the interval.
            qubit0: Whether qubit 0 is the `"left"` or the `"right"` factor of a plain array. It
                is on the right unless you say so, and you must if the counts had it on the left.

        Returns:
            The fidelity and its interval.

        Raises:
            InputError: If the target is no state of this size, or its order is ambiguous.
        """
        matrix = self._target_matrix(target, qubit0)
        if (root := targets.target_root(matrix)).shape[1] == 1:
            return self._interval(Quantity.linear(matrix), level)
        negative = Quantity(partial(quantities.negative_fidelity, root), -1, 0, has_cusps=True)
        return rescaled(self._interval(negative, level), -1)

    @one_thread()
    def expectation(
        self, observable: Any, *, level: float = LEVEL, qubit0: Side | None = None
    ) -> Interval:
        """Estimate the mean of an observable.

        Args:
            observable: A Hermitian matrix, a Qiskit operator or a Pauli label such as "IY".
            level: The level of the interval.
            qubit0: The side of a label or a plain matrix on which qubit 0 stands, as in `fidelity`.

        Returns:
            The mean and its interval.

        Raises:
            InputError: If the observable does not fit the state, or its order is ambiguous.
        """
        matrix = targets.observable_matrix(observable, len(self.state))
        matrix = targets.ordered("observable", observable, matrix, qubit0, self._side, self._dims)
        # A power of two scales exactly, and keeps the cubes of the weights from overflowing.
        scale = 2.0 ** int(np.frexp(np.abs(matrix).max())[1])
        return rescaled(self._interval(Quantity.linear(matrix / scale), level), scale)

    @one_thread()
    def element(self, row: int, column: int, *, level: float = LEVEL) -> Element:
        """Estimate one element of the density matrix.

        Args:
            row: Its row in `state`.
            column: Its column.
            level: The level of the intervals.

        Returns:
            The intervals `real` and `imag` of its two parts.

        Raises:
            InputError: If the matrix has no such element.
        """
        last, unit = len(self.state) - 1, np.zeros_like(self.state)
        unit[whole_number("row", row, 0, last), whole_number("column", column, 0, last)] = 0.5
        parts = (Quantity.linear(each + dagger(each)) for each in (unit, 1j * unit))
        return Element(*(self._interval(part, level) for part in parts))

    def purity(self, *, level: float = LEVEL) -> Interval:
        """Estimate Tr ρ².

        Args:
            level: The level of the interval.

        Returns:
            The purity and its interval.
        """
        return self._interval(Quantity(quantities.squared_norm, 1 / len(self.state), 1), level)

    def entropy(self, *, level: float = LEVEL) -> Interval:
        """Estimate the von Neumann entropy.

        Args:
            level: The level of the interval.

        Returns:
            The entropy in nats, and its interval.
        """
        negative = Quantity(quantities.negative_entropy, -math.log(len(self.state)), 0)
        return rescaled(self._interval(negative, level), -1)

    def largest_eigenvalue(self, *, level: float = LEVEL) -> Interval:
        """Estimate the largest eigenvalue, which is the fidelity with the nearest pure state.

        Args:
            level: The level of the interval.

        Returns:
            The eigenvalue and its interval.
        """
        largest = Quantity(quantities.largest_eigenvalue, 1 / len(self.state), 1)
        return self._interval(largest, level)

    def negativity(self, qubits: Iterable[int] = (0,), *, level: float = LEVEL) -> Interval:
        """Estimate the entanglement between some qubits and the rest.

        Args:
            qubits: The qubits on one side.
            level: The level of the interval.

        Returns:
            The sum of the sizes of the partial transpose's negative eigenvalues, which is 1/2 for
            a Bell state, and its interval. A low end above 0 shows entanglement.

        Raises:
            InputError: If the qubits are not some, but not all, of the state's.
        """
        side = self._subsystem(qubits)
        if not (smaller := min(len(side.qubits), side.width - len(side.qubits))):
            raise InputError("the negativity needs qubits on both sides, so leave some out")
        witness = partial(quantities.negativity, side.transpose)
        return self._interval(Quantity(witness, 0, (2**smaller - 1) / 2), level)

    def concurrence(self, *, level: float = LEVEL) -> Interval:
        """Estimate Wootters' concurrence of two qubits.

        Args:
            level: The level of the interval.

        Returns:
            The concurrence, which is 1 for a Bell state, and its interval.

        Raises:
            InputError: If the state is not of two qubits.
        """
        if len(self.state) != 4:
            raise InputError("the concurrence is of two qubits: choose them with reduced([i, j])")
        return self._interval(Quantity(quantities.concurrence, 0, 1), level)

    def interval(
        self, function: Callable[[ComplexArray], float], *, level: float = LEVEL
    ) -> Interval:
        """Estimate any real function of the state.

        Args:
            function: Maps one density matrix to a number. It is called on about 2000 states.
            level: The level of the interval.

        Returns:
            The value and its interval, whose `kind` says how far it can be trusted. The bias that
            noise gives a curved function is taken out. Nothing is known of the function's range,
            so the ends may lie beyond it.

        Raises:
            InputError: If the function does not return one finite real number.
        """
        require_function("function", function)

        def values(states: ComplexArray) -> FloatArray:
            found = [function(state) for state in states]
            if any(np.iterable(each) for each in found):
                raise InputError("the function must return one number for a state")
            return np.array(found)

        (mean, low, high, std), kind = self._function(values, level)
        return Interval(mean, low, high, std, kind)

    def intervals(
        self, function: Callable[[ComplexArray], FloatArray], *, level: float = LEVEL
    ) -> FloatArray:
        """Estimate many functions at once, as `interval` does one.

        Args:
            function: Maps a stack of states to a stack of real arrays.
            level: The level of the intervals.

        Returns:
            The estimates, the low ends and the high ends, along a new first axis.

        Raises:
            InputError: If the function does not return finite real numbers for each state.
        """
        require_function("function", function)
        return self._function(function, level)[0][:3]

    @property
    def likelihood(self) -> Likelihood:
        """The counts and their effects."""
        return self.crossfit.likelihood

    def reduced(self, qubits: Iterable[int]) -> "StateEstimate":
        """Keep some qubits, and trace out the others.

        Args:
            qubits: The qubits to keep. The first becomes qubit 0.

        Returns:
            The estimate of those qubits. Its intervals still use all the counts.

        Raises:
            InputError: If the state has no such qubits.
        """
        part = self._subsystem(qubits)
        kept = {each.name: getattr(self, each.name) for each in fields(StateEstimate)}
        kept["draws"] = None if self.draws is None else part.reduce(self.draws)
        kept |= {"state": part.reduce(self.state), "part": part.within(self.part)}
        return StateEstimate(**kept)

    def credible(self) -> Self:
        """Switch to the posterior's own intervals.

        Returns:
            The same estimate, whose intervals are equal-tailed credible ones. They hold only as
            far as the prior suits the state.

        Raises:
            InputError: If the method has no posterior.
        """
        if self.draws is None:
            raise InputError(f"the method {self.method!r} has no posterior: use 'bayes'")
        return replace(self, is_credible=True)

    def to_matrix(self) -> ComplexArray:
        """Copy `state`. By this method, Qiskit's `DensityMatrix` takes an estimate.

        Returns:
            The density matrix.
        """
        return self.state.copy()

    @property
    def detectors(self) -> Sequence[Detector]:
        """The calibrated measurement of each system, if there was a calibration."""
        return self.likelihood.detectors

    @cached_property
    def widened(self) -> ComplexArray | None:
        """The draws with a calibration's own errors added, if it has any."""
        if self.draws is None or not is_uncertain(self.detectors):
            return None
        shifts = np.array([self.part.reduce(shift) for shift in self.crossfit.shifts()])
        sizes = np.random.default_rng(self.seed).normal(size=(len(self.draws), len(shifts)))
        return nearest_state(self.draws + np.tensordot(sizes, shifts, 1))

    @cached_property
    def undetermined(self) -> int:
        """How many of the state's d² - 1 parameters the settings do not measure."""
        whole = self.likelihood.undetermined
        return (
            unmeasured_parameters(self.crossfit, self.part) if whole and self.part.qubits else whole
        )

    @cached_property
    def goodness(self) -> Goodness:
        """How well the best of all states explains the counts."""
        return goodness_of_fit(self.likelihood, self.crossfit.most_likely, self.crossfit.shifts())

    def doubts(self, *, test_fit: bool = True) -> list[str]:
        """List the reasons not to take the estimate at face value.

        Args:
            test_fit: Whether to test that some state fits the counts, which takes a fit.

        Returns:
            A warning for each reason.
        """
        found = []
        if self.undetermined:
            effect = "rest on the prior" if self.is_credible else "span all that the data allow"
            found.append(
                f"The settings do not determine a state: {self.undetermined:,} of its "
                f"{self.state.size - 1:,} parameters went unmeasured. The matrix is one of many "
                f"that fit, and the intervals {effect}."
            )
        if flag("test_fit", test_fit) and self.goodness.is_misfit:
            found.append(
                f"No state fits the counts: chi-squared is {self.goodness.chi_squared:,.0f}, where "
                f"shot noise gives about {self.goodness.expected:,.0f}. Look for drift, "
                "mislabelled settings or a wrong calibration; the error may be larger than any "
                "interval shows."
            )
        return found

    @property
    def notes(self) -> list[str]:
        """All that a reader of the estimate should be told: the warnings, then the remarks."""
        sampling = self.convergence.notes if self.convergence and self.is_credible else []
        return [*self.doubts(), *sampling, *self.remarks]

    def headline(self) -> str:
        """Say what was estimated, how, and from what.

        Returns:
            One sentence.
        """
        dim, settings = len(self.state), int(np.count_nonzero(self.likelihood.shots))
        size = f"{dim.bit_length() - 1}-qubit" if dim.bit_count() == 1 else f"{dim}-level"
        prior = f" under the {self.prior} prior" if self.prior else ""
        source = f"in {settings:,} setting{'s' * (settings > 1)}"
        if settings == 1 and self.likelihood.cells.is_listed:
            source = f"of {len(self.likelihood.counts):,} listed outcomes"
        return (
            f"{METHODS[self.method]} of a {size} state{prior}, from {self.likelihood.total:,.0f} "
            f"counts {source}."
        )

    def figures(self) -> dict[str, Interval]:
        """Estimate the quantities that a summary shows.

        Returns:
            Their intervals, by name.
        """
        largest = self.largest_eigenvalue()
        return {"purity": self.purity(), "entropy": self.entropy(), "largest eigenvalue": largest}

    @property
    def legend(self) -> str:
        """What the brackets of a summary hold."""
        return f"{LEVEL:.0%} {'credible' if self.is_credible else 'confidence'} interval"

    def __repr__(self) -> str:
        figures = self.figures()
        width = max(map(len, figures))
        rows = [f"  {name:{width}}  {value}" for name, value in figures.items()]
        return "\n".join([self.headline(), *rows, *self._footer()])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{escape(name)}</th><td>{value}</td></tr>"
            for name, value in self.figures().items()
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._footer())
        return f"<p><b>{escape(self.headline())}</b></p><table>{rows}</table>{notes}"

    def _footer(self) -> list[str]:
        return [f"Brackets hold {self.legend}s. The entropy is in nats.", *self.notes]

    def _default_target(self) -> Any:
        raise InputError("the fidelity needs a target: a vector, a matrix, a circuit or a state")

    def _target_matrix(self, target: Any, qubit0: Side | None) -> ComplexArray:
        given = self._default_target() if target is None else target
        matrix = targets.target_matrix(given, len(self.state))
        return targets.ordered("target", given, matrix, qubit0, self._side, self._dims)

    @property
    def _side(self) -> Side:
        return self.likelihood.dataset.qubit0

    @property
    def _dims(self) -> tuple[int, ...]:
        return (2,) * len(self.part.qubits) or self.likelihood.dims

    def _subsystem(self, qubits: Iterable[int]) -> Subsystem:
        if len(self._dims) > 1 and set(self._dims) != {2}:
            raise InputError(f"the systems have the dimensions {self._dims}, so are not qubits")
        return Subsystem.of(self.state, qubits)

    @one_thread()
    def _interval(self, quantity: Quantity, level: float) -> Interval:
        level = checked_level(level)
        if self.is_credible:
            mean, low, high, std = self._credible_ends(quantity, level)
            return Interval(mean, low, high, std, "credible")
        found = self._source.interval(quantity, level)
        *ends, std = self._around_fit(np.array([*found, found.std]), quantity)
        mean, low, high = np.clip(ends, quantity.least, quantity.most)
        return Interval(mean, low, high, std, found.kind)

    @one_thread()
    def _function(self, function: StackFunction, level: float) -> tuple[FloatArray, Kind]:
        def checked(states: ComplexArray) -> FloatArray:
            found = np.real_if_close(np.asarray(function(states.copy())), 1e6)
            if found.shape[:1] != (len(states),) or not found.size:
                raise InputError("the function must return a stack, with an entry for each state")
            return real_array("the function's values", found)

        level = checked_level(level)
        if self.is_credible:
            return self._credible_ends(checked, level), "credible"
        ends = self._around_fit(self._source.function_ends(checked, level), checked)
        return ends, "explored" if self.undetermined else "linearised"

    @cached_property
    def _source(self) -> Confidence | Ranges:
        if self.undetermined:
            return Ranges(self.crossfit, self.part, self.state)
        return Confidence(self.crossfit, self.part)

    def _credible_ends(self, function: StackFunction, level: float) -> FloatArray:
        """The ends hold the central mass both with and without a calibration's errors."""
        values = np.array(
            [function(each) for each in (self.draws, self.widened) if each is not None]
        )
        lows, highs = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1)
        return np.array([values[0].mean(0), lows.min(0), highs.max(0), values[-1].std(0)])

    def _around_fit(self, ends: FloatArray, function: StackFunction) -> FloatArray:
        """Report a point fit's own value as the estimate, unless the ends rule that out.

        If no state fits the counts, the unbiased estimate is of a matrix that is no state, and
        rules nothing out. The interval then reaches as far around the fit's value as its own.
        """
        if not self.reports_fit and not self.goodness.is_misfit:
            return ends
        (mean, low, high, std), own = ends, function(self.state[None])[0]
        if not self.goodness.is_misfit:
            return np.array([np.where((low <= own) & (own <= high), own, mean), low, high, std])
        gap = own - mean
        return np.array([own, low + gap.clip(max=0), high + gap.clip(0), np.hypot(std, gap / 2)])
