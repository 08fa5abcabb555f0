"""An estimated channel, with the intervals and the warnings that go with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from qiskit.quantum_info import Choi

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import TOLERANCE, whole_number
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.channels import is_unitary, reversed_qubits
from qdecide.estimators.process.estimate import (
    average_gate_fidelity,
    coherent_error,
    incoherent_error,
    transfer_element,
    transfer_intervals,
    unitarity,
)
from qdecide.estimators.reconstruction.point_fits import Goodness
from qdecide.estimators.reconstruction.result import METHODS, StateEstimate
from qdecide.estimators.statistics.interval import LEVEL, Interval, checked_level
from qdecide.estimators.text import quoted
from qdecide.estimators.transfer_matrices import pauli_labels, transfer_matrices
from qdecide.experiments.process.targets import target_state

_Found = TypeVar("_Found")


class ErrorSplit(NamedTuple):
    """The two parts of a process's infidelity with a gate.

    Attributes:
        coherent: What the best unitary correction would remove, such as an over-rotation.
        incoherent: What it would leave, such as relaxation or depolarising noise.
    """

    coherent: Interval
    incoherent: Interval


@dataclass(frozen=True, eq=False, repr=False)
class ProcessEstimate:
    """A completely positive, trace-preserving map, and confidence intervals for its quantities.

    Qiskit takes it wherever it takes a channel, as in `Kraus(estimate)` or `PTM(estimate)`. The
    intervals come from the counts when they are asked for, and do not depend on the method.

    Attributes:
        choi_state: The estimate of the Choi matrix over the dimension, as a state of twice as many
            qubits. Its `interval` takes a function of your own.
    """

    choi_state: StateEstimate

    @property
    def qubits(self) -> int:
        """The number of qubits that the process acts on."""
        return len(self.data.dims)

    @property
    def data(self) -> Dataset:
        """The counts and their calibration, which `estimate_process` takes."""
        return self.choi_state.likelihood.dataset

    @property
    def choi(self) -> ComplexArray:
        """The Choi matrix as Qiskit writes it: the input is the left factor, and the trace is d."""
        return np.asarray(2**self.qubits * self.choi_state.state)

    @property
    def transfer_matrix(self) -> FloatArray:
        """The Pauli transfer matrix of `choi`, with a row for each output, as in Qiskit's `PTM`."""
        return transfer_matrices(self.choi_state.state)

    @property
    def undetermined(self) -> int:
        """How many of the channel's d⁴ - d² parameters the inputs and settings do not measure."""
        return self.choi_state.undetermined

    @property
    def goodness(self) -> Goodness:
        """How well the best of all channels explains the counts."""
        return self.choi_state.goodness

    def to_quantumchannel(self) -> Choi:
        """Convert to Qiskit's type. By this method, Qiskit's channels take an estimate.

        Returns:
            The channel of `choi`.
        """
        return Choi(self.choi)

    def fidelity(self, target: Any = None, *, level: float = LEVEL) -> Interval:
        """Estimate the process fidelity, which is the fidelity of the two Choi states.

        Args:
            target: A circuit or its file, a gate, a Qiskit operator or channel, a unitary matrix,
                a list of Kraus operators, or a Choi matrix. The result of a run has a default.
            level: The level of the interval.

        Returns:
            The fidelity and its interval.

        Raises:
            InputError: If the target is no channel on these qubits.
        """
        return self.choi_state.fidelity(self.target_state(target), level=level, qubit0="right")

    def average_gate_fidelity(self, target: Any = None, *, level: float = LEVEL) -> Interval:
        """Estimate the fidelity of the output with a gate's, on average over all pure inputs.

        Args:
            target: The gate, in any form that `fidelity` takes.
            level: The level of the interval.

        Returns:
            The fidelity and its interval.

        Raises:
            InputError: If the target is no unitary on these qubits.
        """
        found = self.choi_state.fidelity(self.gate_state(target), level=level, qubit0="right")
        return average_gate_fidelity(found, 2**self.qubits)

    def unitarity(self, *, level: float = LEVEL) -> Interval:
        """Estimate the unitarity, which is 1 for any gate and 0 if all inputs give one output.

        Args:
            level: The level of the interval.

        Returns:
            The unitarity and its interval.

        Raises:
            InputError: If the level is not between 0 and 1.
        """
        return self._once(unitarity, checked_level(level))

    def error_split(self, target: Any = None, *, level: float = LEVEL) -> ErrorSplit:
        """Estimate how much of the infidelity with a gate a unitary correction could remove.

        Args:
            target: The gate, in any form that `fidelity` takes.
            level: The level of the intervals.

        Returns:
            The intervals `coherent` and `incoherent`, whose true values add up to 1 - fidelity.

        Raises:
            InputError: If the target is no unitary on these qubits.
        """
        gate, level = self.gate_state(target), checked_level(level)
        return ErrorSplit(
            self._once(coherent_error, gate, level),
            self._once(incoherent_error, level),
        )

    def transfer_element(
        self, row: str | int, column: str | int, *, level: float = LEVEL
    ) -> Interval:
        """Estimate one element of the Pauli transfer matrix.

        Args:
            row: The Pauli of the output, as a label such as "IX" with qubit 0 rightmost, or as its
                index in `transfer_matrix`.
            column: The Pauli of the input.
            level: The level of the interval.

        Returns:
            The element and its interval.

        Raises:
            InputError: If there is no such element.
        """
        place = self._index("row", row), self._index("column", column)
        return transfer_element(self.choi_state, *place, checked_level(level))

    def transfer_intervals(self, *, level: float = LEVEL) -> FloatArray:
        """Estimate all elements of the Pauli transfer matrix at once.

        Args:
            level: The level of each interval.

        Returns:
            The estimates, the low ends and the high ends, as three matrices. An element that went
            unmeasured has the ends -1 and 1, which `transfer_element` can narrow.

        Raises:
            InputError: If the level is not between 0 and 1.
        """
        return self._once(transfer_intervals, checked_level(level)).copy()

    def target_state(self, target: Any = None) -> ComplexArray:
        """Write a target as `choi_state` is written.

        Args:
            target: As in `fidelity`.

        Returns:
            Its Choi matrix over the dimension.

        Raises:
            InputError: If it is no channel on these qubits, or its order of qubits is ambiguous.
        """
        if target is None:
            return self._default_target()
        state = target_state(target, self.qubits)
        is_plain = self.data.qubit0 == "left" and isinstance(target, np.ndarray | list | tuple)
        if is_plain and np.abs(reversed_qubits(state) - state).max() > TOLERANCE:
            raise InputError(
                "the counts had qubit 0 on the left, so a plain matrix could mean either order: "
                "give the target as a circuit, or as one of Qiskit's operators"
            )
        return state

    def gate_state(self, target: Any = None) -> ComplexArray:
        """Do as `target_state` does, for a target that must be unitary.

        Args:
            target: As in `fidelity`.

        Returns:
            Its Choi matrix over the dimension.

        Raises:
            InputError: If it is no unitary on these qubits.
        """
        if not is_unitary(state := self.target_state(target)):
            raise InputError("the target is not unitary, so only the process fidelity applies")
        return state

    def figures(self, target: Any = None) -> dict[str, Interval]:
        """Estimate the quantities that a summary shows.

        Args:
            target: As in `fidelity`. Without any, only the unitarity is shown.

        Returns:
            Their intervals, by name.

        Raises:
            InputError: If the target is no channel on these qubits.
        """
        found = {}
        if target is not None or self.has_target:
            found["process fidelity"] = fidelity = self.fidelity(target)
            if is_unitary(self.target_state(target)):
                average = average_gate_fidelity(fidelity, 2**self.qubits)
                coherent, incoherent = self.error_split(target)
                found["average gate fidelity"] = average
                found |= {"coherent error": coherent, "incoherent error": incoherent}
        return found | {"unitarity": self.unitarity()}

    @property
    def has_target(self) -> bool:
        """Whether the methods that take a target have a default."""
        return False

    @property
    def warnings(self) -> list[str]:
        """The reasons not to take the estimate at face value."""
        found, size = [], len(self.choi_state.state)
        if self.undetermined:
            found.append(
                f"The inputs and settings do not determine a channel: {self.undetermined:,} of its "
                f"{size**2 - size:,} parameters went unmeasured. The matrix is one of many that "
                "fit, and the intervals span all that the data allow."
            )
        if self.goodness.is_misfit:
            found.append(
                f"No channel fits the counts: chi-squared is {self.goodness.chi_squared:,.0f}, "
                f"where shot noise gives about {self.goodness.expected:,.0f}. Look for drift, "
                "mislabelled inputs or a wrong calibration; the error may be larger than any "
                "interval shows."
            )
        return found

    @property
    def notes(self) -> list[str]:
        """All that a reader of the estimate should be told: the warnings, then the remarks."""
        return [*self.warnings, *self.choi_state.remarks]

    @property
    def headline(self) -> str:
        """One sentence on what was estimated, how, and from what."""
        pairs = len((likelihood := self.choi_state.likelihood).shots)
        return (
            f"{METHODS[self.choi_state.method]} of a {self.qubits}-qubit process, from "
            f"{likelihood.total:,.0f} counts in {pairs:,} pair{'s' * (pairs > 1)} of an input and "
            "a setting."
        )

    def __repr__(self) -> str:
        rows = [f"  {name:21}  {value}" for name, value in self.figures().items()]
        legend = f"Brackets hold {self.choi_state.legend}s."
        return "\n".join([self.headline, *rows, legend, *self.notes])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _default_target(self) -> ComplexArray:
        raise InputError("a target is needed: a circuit, a gate, a unitary matrix or a channel")

    def _once(self, quantity: Callable[..., _Found], *arguments: Any) -> _Found:
        """A summary, a report and their figures all ask for the same quantities."""
        key = quantity, *(np.asarray(each).tobytes() for each in arguments)
        if key not in self._known:
            self._known[key] = quantity(self.choi_state, *arguments)
        return cast(_Found, self._known[key])

    @cached_property
    def _known(self) -> dict[object, object]:
        return {}

    def _index(self, name: str, pauli: str | int) -> int:
        labels = pauli_labels(self.qubits)
        if not isinstance(pauli, str):
            return whole_number(name, pauli, 0, len(labels) - 1)
        if (label := pauli.strip().upper()) not in labels:
            raise InputError(
                f"the {name} {quoted(pauli)} needs one of I, X, Y, Z for each qubit, "
                f"{self.qubits} in all"
            )
        if self.data.qubit0 == "left" and label != label[::-1]:
            raise InputError(
                f"the counts had qubit 0 on the left, so {quoted(pauli)} could mean either order: "
                "give its index in transfer_matrix, which has Qiskit's order"
            )
        return labels.index(label)
