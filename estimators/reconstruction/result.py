"""An estimated state, with the intervals and the warnings that go with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from html import escape
from typing import Self

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import (
    flag,
)
from qdecide.estimators.data.calibration import Detector, is_uncertain
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.goodness import Goodness, goodness_of_fit
from qdecide.estimators.reconstruction.intervals.around_fit import AroundFit
from qdecide.estimators.reconstruction.intervals.confidence import Confidence
from qdecide.estimators.reconstruction.intervals.credible import Credible
from qdecide.estimators.reconstruction.intervals.ranges import Ranges
from qdecide.estimators.reconstruction.intervals.region import unmeasured_parameters
from qdecide.estimators.reconstruction.intervals.source import IntervalSource
from qdecide.estimators.reconstruction.point_fits import nearest_state
from qdecide.estimators.reconstruction.posterior.sampler import Convergence
from qdecide.estimators.reconstruction.state_quantities import StateQuantities
from qdecide.estimators.statistics.interval import LEVEL, Element, Interval

__all__ = ["LEVEL", "METHODS", "Element", "Interval", "StateEstimate"]

METHODS = {
    "bayes": "Bayesian mean",
    "linear": "Linear inversion",
    "ml": "Maximum likelihood",
    "hedged": "Hedged maximum likelihood",
    "minimax": "Minimax estimate",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StateEstimate(StateQuantities):
    """A density matrix, and intervals for its quantities.

    The intervals are confidence intervals, which hold whatever the state is. They are computed
    from the counts when they are asked for, and their ends depend on neither the method nor the
    seed. Only a prior of your own, or `credible`, gives credible intervals.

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

    method: str
    prior: str | None = None
    draws: ComplexArray | None = None
    convergence: Convergence | None = None
    seed: int | None = None
    remarks: tuple[str, ...] = ()
    is_credible: bool = False
    reports_fit: bool = False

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
        return unmeasured_parameters(self.crossfit, self.part)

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
        return [*self.doubts(), *self.remarks]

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

    @cached_property
    def _source(self) -> IntervalSource:
        if self.is_credible:
            return Credible(tuple(each for each in (self.draws, self.widened) if each is not None))
        source: IntervalSource = Confidence(self.crossfit, self.part)
        if self.undetermined:
            source = Ranges(self.crossfit, self.part, self.state)
        if self.reports_fit or self.goodness.is_misfit:
            return AroundFit(source, self.state, self.goodness.is_misfit)
        return source
