"""An estimated state, with the intervals and the doubts that go with it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import real_array, require_function, whole_number
from qdecide.estimators.data.calibration import Detector
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import entropy
from qdecide.estimators.reconstruction import quantities
from qdecide.estimators.reconstruction.goodness import Goodness, goodness_of_fit
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood, one_thread
from qdecide.estimators.reconstruction.posterior.sampler import Convergence
from qdecide.estimators.states import purity
from qdecide.estimators.text import quoted

LEVEL = 0.95
METHODS = {
    "bayes": "Bayesian mean",
    "linear": "Linear inversion",
    "ml": "Maximum likelihood",
    "hedged": "Hedged maximum likelihood",
    "minimax": "Minimax estimate",
}


class Interval(NamedTuple):
    """A posterior mean in its equal-tailed credible interval. A point fit's ends are NaN."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        width = self.high - self.low
        if math.isnan(width) or width < 1e-13:
            return f"{self.mean:z.4f}"
        digits = max(3, 1 - math.floor(math.log10(width)))
        return "{1:z.{0}f} [{2:z.{0}f}, {3:z.{0}f}]".format(digits, *self)


class Element(NamedTuple):
    """The two parts of a matrix element."""

    real: Interval
    imag: Interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StateEstimate:
    """A density matrix `state` and, from the Bayesian method, the posterior around it.

    `draws` are states from the posterior, and `state` is their mean. `widened` is the same draws
    with a calibration's shot noise added. Intervals hold the central mass of both.
    """

    state: ComplexArray
    method: str
    likelihood: Likelihood
    detectors: Sequence[Detector] = ()
    prior: str | None = None
    draws: ComplexArray | None = None
    widened: ComplexArray | None = None
    convergence: Convergence | None = None
    seed: int | None = None
    remarks: tuple[str, ...] = ()

    def fidelity(self, target: ArrayLike, *, level: float = LEVEL) -> Interval:
        """The squared fidelity with a target vector or matrix, Qiskit's included."""
        return self._interval(lambda states: quantities.fidelity(states, target), level)

    def purity(self, *, level: float = LEVEL) -> Interval:
        """Tr ρ²."""
        return self._interval(purity, level)

    def entropy(self, *, level: float = LEVEL) -> Interval:
        """The von Neumann entropy, in nats."""
        return self._interval(entropy, level)

    def expectation(self, observable: str | ArrayLike, *, level: float = LEVEL) -> Interval:
        """The mean of a Hermitian matrix, a Qiskit operator or a Pauli label such as "IY"."""
        return self._interval(lambda states: quantities.expectation(states, observable), level)

    def element(self, row: int, column: int, *, level: float = LEVEL) -> Element:
        """One entry of the density matrix."""
        last = len(self.state) - 1
        i, j = whole_number("row", row, 0, last), whole_number("column", column, 0, last)
        return Element(
            self._interval(lambda states: states[:, i, j].real, level),
            self._interval(lambda states: states[:, i, j].imag, level),
        )

    def interval(
        self, function: Callable[[ComplexArray], float], *, level: float = LEVEL
    ) -> Interval:
        """Any real function of one density matrix."""
        require_function("function", function)

        def values(states: ComplexArray) -> FloatArray:
            found = np.real_if_close(np.array([function(state) for state in states.copy()]), 1e6)
            if found.shape != (len(states),):
                raise InputError("the function must return one number for a state")
            return real_array("the function's values", found)

        return self._interval(values, level)

    def intervals(
        self, function: Callable[[ComplexArray], FloatArray], *, level: float = LEVEL
    ) -> FloatArray:
        """Many intervals at once, for a function from a stack of states to a stack of real arrays.

        The result has the mean, the low end and the high end along a new first axis.
        """
        require_function("function", function)
        if not isinstance(level, float) or not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {quoted(level)}")
        if self.draws is None:
            value = function(self.state[None])[0]
            return np.array([value, value * math.nan, value * math.nan])
        with one_thread():
            values = [function(each) for each in (self.draws, self.widened) if each is not None]
        lows, highs = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1)
        return np.array([values[0].mean(axis=0), lows.min(axis=0), highs.max(axis=0)])

    def to_matrix(self) -> ComplexArray:
        """A copy of `state`. By this method, Qiskit's `DensityMatrix` takes an estimate."""
        return self.state.copy()

    @property
    def undetermined(self) -> int:
        """How many of the state's d² - 1 parameters the settings do not measure."""
        return self.likelihood.undetermined

    @cached_property
    def goodness(self) -> Goodness:
        """How well the best of all states explains the counts."""
        best = self.state if self.method == "ml" else maximum_likelihood(self.likelihood)
        return goodness_of_fit(self.likelihood, best, self.detectors)

    def doubts(self, *, test_fit: bool = True) -> list[str]:
        """The reasons not to take the estimate at face value."""
        found = []
        if self.undetermined:
            effect = "the fit is arbitrary" if self.draws is None else "intervals rest on the prior"
            found.append(
                f"The settings do not determine a state: {self.undetermined:,} of its "
                f"{self.state.size - 1:,} parameters went unmeasured, and for these {effect}."
            )
        if test_fit and self.goodness.is_misfit:
            found.append(
                f"No state fits the counts: chi-squared is {self.goodness.chi_squared:,.0f}, where "
                f"shot noise gives about {self.goodness.expected:,.0f}. Look for drift, "
                "mislabelled settings or a wrong calibration; the error may be larger than any "
                "interval shows."
            )
        return found

    @property
    def notes(self) -> list[str]:
        """All that a reader of the estimate should be told: the doubts, then the remarks."""
        return [*self.doubts(), *self.remarks]

    def headline(self) -> str:
        """One sentence on what was estimated, how, and from what."""
        dim, settings = len(self.state), int(np.count_nonzero(self.likelihood.shots))
        size = f"{dim.bit_length() - 1}-qubit" if dim.bit_count() == 1 else f"{dim}-level"
        prior = f" under the {self.prior} prior" if self.prior else ""
        return (
            f"{METHODS[self.method]} of a {size} state{prior}, from {self.likelihood.total:,.0f} "
            f"counts in {settings:,} setting{'s' * (settings > 1)}."
        )

    def figures(self) -> dict[str, Interval]:
        """The quantities that a summary shows."""
        largest = self._interval(lambda states: np.linalg.eigvalsh(states)[:, -1], LEVEL)
        return {"purity": self.purity(), "entropy": self.entropy(), "largest eigenvalue": largest}

    def __repr__(self) -> str:
        figures = self.figures()
        width = max(map(len, figures))
        rows = [f"  {name:{width}}  {value}" for name, value in figures.items()]
        return "\n".join([self.headline(), *rows, *self._legend(), *self.notes])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{escape(name)}</th><td>{value}</td></tr>"
            for name, value in self.figures().items()
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in (*self._legend(), *self.notes))
        return f"<p><b>{escape(self.headline())}</b></p><table>{rows}</table>{notes}"

    def _legend(self) -> list[str]:
        return [] if self.draws is None else [f"Brackets hold {LEVEL:.0%} credible intervals."]

    def _interval(self, function: Callable[[ComplexArray], FloatArray], level: float) -> Interval:
        return Interval(*self.intervals(function, level=level).tolist())
