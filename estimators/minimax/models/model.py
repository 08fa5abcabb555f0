"""What the solver needs of an experiment: the estimation paper's operators S_θ(x)."""

import math
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.joint import conditional_entropy, conditional_states
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.models.symmetry import Symmetry

StateFunction: TypeAlias = Callable[[ComplexArray], FloatArray]


def resolution_for(copies: int) -> float:
    """The distance between states over which a risk from so many copies can change its trend."""
    return 1 / math.sqrt(copies + 10)


class Model(Protocol):
    """An experiment, which turns a state θ into S_θ(x) = p(x|θ) σ_θ,x for each outcome x.

    Operators are in coordinates. Under a symmetry, a state stands for the even mixture of its
    images, and one outcome stands for its orbit and carries the probability of all of it.
    """

    # The dimension of the states that are predicted.
    dim: int
    # The distance between states over which a risk can change its trend.
    resolution: float

    @property
    def symmetry(self) -> Symmetry:
        """The group by which the model is reduced."""

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        """The weighted sum of S_θ(x), of shape (outcomes, coordinates)."""

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        """S_θ(x) for some outcomes, of shape (outcomes, coordinates, states)."""

    def entropies(self, states: ComplexArray) -> FloatArray:
        """The mean entropy of σ_θ,x over x, for each state."""

    def risk(self, logarithms: FloatArray) -> StateFunction:
        """The risk function of the estimator whose log ρ(x) are given."""


class JointModel:
    """One state of X ⊗ Y, and a POVM on X."""

    resolution = 0.2

    def __init__(self, povm: Povm, dim: int) -> None:
        self.povm, self.dim, self.symmetry = povm, dim, Symmetry.trivial()

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        return to_coordinates(conditional_states(np.tensordot(weights, states, 1), self.povm))

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        return np.moveaxis(
            to_coordinates(conditional_states(states, self.povm))[:, outcomes], 0, -1
        )

    def entropies(self, states: ComplexArray) -> FloatArray:
        return conditional_entropy(conditional_states(states, self.povm))

    def risk(self, logarithms: FloatArray) -> StateFunction:
        def risk(states: ComplexArray) -> FloatArray:
            operators = conditional_states(states, self.povm)
            cross = np.tensordot(to_coordinates(operators), logarithms, 2)
            return np.asarray(-cross - conditional_entropy(operators))

        return risk
