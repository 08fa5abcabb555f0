"""What users ask of an estimated state, checked and passed to its source of intervals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.checks import (
    TOLERANCE,
    real_array,
    require_function,
    whole_number,
)
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import targets, witnesses
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.intervals.source import IntervalSource, negated
from qdecide.estimators.reconstruction.point_fits import one_thread
from qdecide.estimators.reconstruction.quantities import target_root
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.statistics.interval import LEVEL, Element, Interval, Kind, checked_level


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StateQuantities(ABC):
    """The quantities of a `StateEstimate`.

    Every `level` is the probability with which an interval holds its value.
    """

    state: ComplexArray
    crossfit: CrossFit
    part: Subsystem = field(default_factory=Subsystem)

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
        matrix = self._ordered("observable", observable, matrix, qubit0)
        # A power of two scales exactly, and keeps the cubes of the weights from overflowing.
        scale = 2.0 ** int(np.frexp(np.abs(matrix).max())[1])
        found = self._source.linear(matrix / scale, level)
        mean, low, high, std = (scale * each for each in (*found, found.std))
        return Interval(mean, low, high, std, found.kind)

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

    @property
    @abstractmethod
    def _source(self) -> IntervalSource: ...

    def _default_target(self) -> Any:
        raise InputError("the fidelity needs a target: a vector, a matrix, a circuit or a state")

    def _target_matrix(self, target: Any, qubit0: Side | None) -> ComplexArray:
        given = self._default_target() if target is None else target
        matrix = targets.target_matrix(given, len(self.state))
        return self._ordered("target", given, matrix, qubit0)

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
