"""An estimated state, with the intervals and the warnings that go with it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from html import escape
from typing import Any, Self

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.checks import (
    TOLERANCE,
    flag,
    real_array,
    require_function,
    whole_number,
)
from qdecide.estimators.data.calibration import Detector, is_uncertain
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import targets, witnesses
from qdecide.estimators.reconstruction.goodness import Goodness, goodness_of_fit
from qdecide.estimators.reconstruction.intervals.confidence import Confidence
from qdecide.estimators.reconstruction.intervals.credible import Credible
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.intervals.ranges import Ranges
from qdecide.estimators.reconstruction.intervals.region import unmeasured_parameters
from qdecide.estimators.reconstruction.intervals.source import IntervalSource, negated
from qdecide.estimators.reconstruction.point_fits import nearest_state, one_thread
from qdecide.estimators.reconstruction.posterior.sampler import Convergence
from qdecide.estimators.reconstruction.quantities import target_root
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.statistics.interval import LEVEL, Element, Interval, Kind, checked_level

__all__ = ["LEVEL", "METHODS", "Element", "Interval", "StateEstimate"]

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
    from the counts when they are asked for, and depend on neither the method nor the seed. So an
    interval's `mean` is free of the bias of `state`. Only a prior of your own, or `credible`,
    gives credible intervals.

    Every `level` is the probability with which an interval holds its value.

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
    """

    state: ComplexArray
    method: str
    crossfit: CrossFit
    prior: str | None = None
    draws: ComplexArray | None = None
    convergence: Convergence | None = None
    seed: int | None = None
    remarks: tuple[str, ...] = ()
    part: Subsystem = field(default_factory=Subsystem)
    is_credible: bool = False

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
        level, matrix = checked_level(level), self._target_matrix(target, qubit0)
        if (root := target_root(matrix)).shape[1] == 1:
            return self._source.linear(matrix, level)
        return negated(
            self._source.convex(partial(witnesses.negative_fidelity, root), -1, 0, level)
        )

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
        level, matrix = checked_level(level), targets.observable_matrix(observable, len(self.state))
        return self._source.linear(self._ordered("observable", observable, matrix, qubit0), level)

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
        level, last, unit = checked_level(level), len(self.state) - 1, np.zeros_like(self.state)
        unit[whole_number("row", row, 0, last), whole_number("column", column, 0, last)] = 0.5
        return Element(*(self._source.linear(z + dagger(z), level) for z in (unit, 1j * unit)))

    @one_thread()
    def purity(self, *, level: float = LEVEL) -> Interval:
        """Estimate Tr ρ².

        Args:
            level: The level of the interval.

        Returns:
            The purity and its interval.
        """
        return self._source.purity(checked_level(level))

    @one_thread()
    def entropy(self, *, level: float = LEVEL) -> Interval:
        """Estimate the von Neumann entropy.

        Args:
            level: The level of the interval.

        Returns:
            The entropy in nats, and its interval.
        """
        return self._source.entropy(checked_level(level))

    @one_thread()
    def largest_eigenvalue(self, *, level: float = LEVEL) -> Interval:
        """Estimate the largest eigenvalue, which is the fidelity with the nearest pure state.

        Args:
            level: The level of the interval.

        Returns:
            The eigenvalue and its interval.
        """
        return self._source.largest_eigenvalue(checked_level(level))

    @one_thread()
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
        level, side = checked_level(level), self._subsystem(qubits)
        if not (smaller := min(len(side.qubits), side.width - len(side.qubits))):
            raise InputError("the negativity needs qubits on both sides, so leave some out")
        witness = partial(witnesses.negativity, side.transpose)
        return self._source.convex(witness, 0, (2**smaller - 1) / 2, level)

    @one_thread()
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
        return self._source.convex(witnesses.concurrence, 0, 1, checked_level(level))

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
            found = np.array([function(state) for state in states])
            if found.shape != (len(states),):
                raise InputError("the function must return one number for a state")
            return found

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
    def likelihood(self) -> Likelihood:
        """The counts and their effects."""
        return self.crossfit.likelihood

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
        return unmeasured_parameters(self.crossfit, self.part)

    @cached_property
    def goodness(self) -> Goodness:
        """How well the best of all states explains the counts."""
        return goodness_of_fit(self.likelihood, self.crossfit.most_likely)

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
        return [*self.doubts(), *self.remarks]

    def headline(self) -> str:
        """Say what was estimated, how, and from what.

        Returns:
            One sentence.
        """
        dim, settings = len(self.state), int(np.count_nonzero(self.likelihood.shots))
        size = f"{dim.bit_length() - 1}-qubit" if dim.bit_count() == 1 else f"{dim}-level"
        prior = f" under the {self.prior} prior" if self.prior else ""
        return (
            f"{METHODS[self.method]} of a {size} state{prior}, from {self.likelihood.total:,.0f} "
            f"counts in {settings:,} setting{'s' * (settings > 1)}."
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
        return self._ordered("target", given, matrix, qubit0)

    @cached_property
    def _source(self) -> IntervalSource:
        if self.is_credible:
            return Credible(tuple(each for each in (self.draws, self.widened) if each is not None))
        if self.undetermined:
            return Ranges(self.crossfit, self.part, self.state)
        return Confidence(self.crossfit, self.part)

    @property
    def _dims(self) -> tuple[int, ...]:
        return (2,) * len(self.part.qubits) or self.likelihood.dims

    def _subsystem(self, qubits: Iterable[int]) -> Subsystem:
        if len(self._dims) > 1 and set(self._dims) != {2}:
            raise InputError(f"the systems have the dimensions {self._dims}, so are not qubits")
        return Subsystem.of(self.state, qubits)

    def _ordered(
        self, name: str, given: object, matrix: ComplexArray, qubit0: Side | None
    ) -> ComplexArray:
        """The matrix of a user's target or observable, with qubit 0 as its right factor."""
        side = targets.checked_side(qubit0)
        if targets.has_own_order(given):
            if side == "left":
                raise InputError(f"this {name} has Qiskit's order, so qubit0='left' cannot apply")
            return matrix
        if side == "right" or (side is None and self.likelihood.dataset.qubit0 == "right"):
            return matrix
        turned = targets.reversed_systems(matrix, self._dims)
        if side is None and np.abs(turned - matrix).max() > TOLERANCE * np.abs(matrix).max():
            raise InputError(
                f"the counts had qubit 0 on the left, so the {name} could mean either order: "
                "give qubit0='left' or qubit0='right' beside it, or give a Qiskit object"
            )
        return turned

    @one_thread()
    def _function(
        self, function: Callable[[ComplexArray], FloatArray], level: float
    ) -> tuple[FloatArray, Kind]:
        def checked(states: ComplexArray) -> FloatArray:
            found = np.real_if_close(np.asarray(function(states.copy())), 1e6)
            if found.shape[:1] != (len(states),):
                raise InputError("the function must return a stack, with an entry for each state")
            return real_array("the function's values", found)

        return self._source.function(checked, checked_level(level))
