"""Slow, obvious twins of what the solver computes."""

import math
from functools import reduce
from itertools import product

import numpy as np
from scipy.linalg import logm

from qdecide.estimators import Povm
from qdecide.estimators.states import nearest_isometry, projectors

BITS = Povm([np.diag([1, 0]), np.diag([0, 1])])


def random_povm(outcomes, dim, rng):
    return Povm(
        projectors(nearest_isometry(rng.standard_normal((outcomes, 2 * dim)).view(complex)))
    )


def from_factors(factors):
    states = factors @ factors.conj().swapaxes(-1, -2)
    return states / np.einsum("...ii", states)[..., None, None]


def random_states(count, dim, rng, rank=None):
    return from_factors(rng.standard_normal((count, dim, 2 * (rank or dim))).view(complex))


def sequence_povm(design):
    """One effect for each sequence of outcomes, on all copies together."""
    each_copy = [setting.effects for setting in design.settings for _ in range(design.shots)]
    return Povm([reduce(np.kron, effects) for effects in product(*each_copy)])


def left_on_y(state, effect):
    dim = len(state) // len(effect)
    whole = (np.kron(effect, np.eye(dim)) @ state).reshape(len(effect), dim, len(effect), dim)
    return np.trace(whole, axis1=0, axis2=2)


def holevo(prior, povm):
    """The last line of Eq. (11), term by term."""
    total = 0
    for effect in povm.effects:
        parts = [left_on_y(state, effect) for state in prior.states]
        mean = np.tensordot(prior.weights, parts, 1)
        for weight, part in zip(prior.weights, parts, strict=True):
            difference = logm(part / np.trace(part)) - logm(mean / np.trace(mean))
            total += weight * np.trace(part @ difference).real
    return total


def highest(risk, starts, rng, climbers=40, rounds=150):
    """The top of a function of parameters, by random hill climbing from the best starts."""
    values = risk(starts)
    best = np.argsort(-values)[:climbers]
    points, values, sizes = starts[best], values[best], np.full(len(best), 0.1)
    for _ in range(rounds):
        tries = points + (rng.standard_normal(points.shape).T * sizes).T
        heights = risk(tries)
        rose = heights > values
        points[rose], values[rose] = tries[rose], heights[rose]
        sizes *= np.where(rose, 1.3, 0.88)
    return values.max()


def highest_over_states(risk, dim, rng, **budget):
    """`highest` over the states of each rank."""
    return max(
        highest(
            lambda factors: risk(from_factors(factors.view(complex))),
            rng.standard_normal((1500, dim, 2 * rank)),
            rng,
            **budget,
        )
        for rank in range(1, dim + 1)
    )


def total_spin(copies):
    """The three components of J, as dense matrices."""
    halves = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]) / 2
    return sum(
        np.array([np.kron(np.kron(np.eye(2**k), p), np.eye(2 ** (copies - k - 1))) for p in halves])
        for k in range(copies)
    )


def coherent_povm(copies):
    """Each (spin, direction, effect), from the spin operators and a quadrature on the sphere."""
    spin = total_spin(copies)
    square, turns = sum(each @ each for each in spin), copies + 2
    for height, weight in zip(*np.polynomial.legendre.leggauss(turns), strict=True):
        for angle in 2 * np.pi * np.arange(turns) / turns:
            ring = math.sqrt(1 - height**2)
            direction = np.array([ring * math.cos(angle), ring * math.sin(angle), height])
            values, vectors = np.linalg.eigh(square + np.tensordot(direction, spin, 1) / np.pi)
            for j in np.arange(copies / 2, -0.1, -1):
                top = vectors[:, np.isclose(values, j * (j + 1) + j / np.pi)]
                yield j, direction, (2 * j + 1) * weight / (2 * turns) * top @ top.conj().T
