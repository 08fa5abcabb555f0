"""What clustering leaves of the larger cluster's state, for qubits.

In the shape (N-k, k), 2k qubits are paired into singlets and N - 2k survive. Where the guess is
right, k is the size of the smaller cluster, and the survivors are perfect copies.
"""

from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import flag
from qdecide.estimators.clustering.distribution import ones_probabilities, shape_probabilities
from qdecide.estimators.clustering.source import checked_size, is_same_clustering, smaller_as_ones
from qdecide.estimators.clustering.success import fair_binomial
from qdecide.estimators.states import bloch_vector, projectors
from qdecide.estimators.statistics.measured import ROUNDING, Measured, Tally, pooled


@dataclass(frozen=True)
class ClusterState:
    """The state of the larger cluster, estimated by the circuit that made the guesses.

    Attributes:
        bloch: The unit Bloch vector from all the trials that left the best copies.
        trials: The number of those trials.
        fidelity: The mean fidelity of one trial's own estimate, over all trials, with the state
            that the first circuit of that cluster prepares without noise. None if that is unknown.
        exact: The exact value of `fidelity` without noise. None unless the systems are in two pure
            states, as the decision splits them.
    """

    bloch: FloatArray
    trials: int
    fidelity: Measured | None
    exact: float | None


def survivor_fidelity(systems: int, *, estimate: bool = False, when_right: bool = False) -> float:
    """Compute the mean fidelity of what clustering leaves with the larger cluster's state.

    The mean is over random qubits in unequal clusters.

    Args:
        systems: The number of qubits, at most 1,000.
        estimate: Whether to take the state that a coherent-state measurement of all the surviving
            qubits estimates, in place of one such qubit.
        when_right: Whether to count only the trials whose guess is right.

    Returns:
        The mean fidelity.

    Raises:
        InputError: If an argument is out of range.

    Examples:
        >>> round(survivor_fidelity(3), 4), round(survivor_fidelity(3, estimate=True), 4)
        (0.9583, 0.7417)
    """
    systems, estimate = checked_size(systems, 2, most=1000)[0], flag("estimate", estimate)
    sizes = np.arange((systems + 1) // 2)
    weights, copies = fair_binomial(systems)[sizes], systems - 2 * sizes
    if flag("when_right", when_right):
        weights = weights / (sizes + 1) * ((copies + 1) / (systems - sizes + 1)) ** 2
        return float(np.average((copies + estimate) / (copies + 2 * estimate), weights=weights))
    # For random qubits, each number of ones in the smaller cluster is equally likely.
    means = [_fidelities(systems, size, estimate).mean() for size in sizes.tolist()]
    return float(np.average(means, weights=weights))


def larger_states(pairs: ComplexArray, labels: IntArray) -> ComplexArray:
    """Pick from each draw's pair the state of its larger cluster, or the first if there is none."""
    return np.asarray(np.where(labels.mean(axis=1, keepdims=True) > 0.5, pairs[:, 1], pairs[:, 0]))


def survival_tallies(
    fidelities: FloatArray, guesses: IntArray, labels: IntArray
) -> list[list[Tally]]:
    """Tally the shots' fidelities where the clusters are unequal, and where the guess is right too.

    Each of the two lists holds one tally, or none if no shot counts.
    """
    unequal = np.broadcast_to(labels.mean(axis=1, keepdims=True) != 0.5, fidelities.shape)
    tallies = []
    for counted in (unequal, unequal & is_same_clustering(guesses, labels[:, None])):
        trials, sums = counted.sum(axis=1), (counted * fidelities).sum(axis=1)
        used = trials > 0
        tallies.append([Tally.of(sums[used] / trials[used], trials[used])] if used.any() else [])
    return tallies


def fidelities_with(directions: FloatArray, vectors: ComplexArray) -> FloatArray:
    """Compare unit Bloch vectors, (rows, shots, 3), with each row's state vector, (rows, 2)."""
    return np.asarray(0.5 + 0.5 * np.matvec(directions, bloch_vector(projectors(vectors))))


def direction_moments(guesses: IntArray, directions: FloatArray, counts: IntArray) -> FloatArray:
    """Sum the outer products of (1, u), for counted directions u, for each size of guess."""
    systems, points = guesses.shape[1], np.insert(directions, 0, 1, axis=1)
    is_size = smaller_as_ones(guesses).sum(axis=1) == np.arange(systems // 2 + 1)[:, None]
    return np.asarray(np.einsum("kn,ni,nj->kij", is_size * counts, points, points))


def cluster_state(
    moments: FloatArray, clustering: IntArray, states: ComplexArray | None
) -> ClusterState | None:
    """Pool the trials' estimates of the larger cluster's state.

    Args:
        moments: The sum of `direction_moments` over all trials.
        clustering: The clustering that was decided on.
        states: The systems' density matrices, if known. They serve only to score the estimate.

    Returns:
        The estimate, or None where the clusters are equal, which leaves no copy of either state.
    """
    labels = smaller_as_ones(clustering)
    size, seen = int(labels.sum()), np.flatnonzero(moments[:, 0, 0])
    if 2 * size == len(labels):
        return None
    trials, *total = moments[seen[np.abs(seen - size).argmin()], 0]
    bloch, fidelity, exact = total / np.maximum(np.linalg.norm(total), ROUNDING), None, None
    if states is not None:
        larger, smaller = states[labels.argmin()], states[labels.argmax()]
        scorer, summed = np.r_[1, bloch_vector(larger)] / 2, moments.sum(axis=0)
        count = int(summed[0, 0])
        mean = float(scorer @ summed[0]) / count
        spread = float(scorer @ summed @ scorer) - count * mean**2
        fidelity = pooled([Tally(mean, count, count, count, 0, spread)])
        named = np.array([larger, smaller])[labels]
        if np.allclose(states @ named, named, rtol=0, atol=ROUNDING):
            squared = np.clip([np.vdot(larger, smaller).real], 0, 1)
            exact = float(
                ones_probabilities(size, squared)[0] @ _fidelities(len(labels), size, True)
            )
    return ClusterState(bloch, int(trials), fidelity, exact)


def _fidelities(systems: int, size: int, estimate: bool) -> FloatArray:
    """The mean fidelity at each number of ones w. Shape k leaves N - 2k qubits, w - k of them 1."""
    means = []
    for ones in range(size + 1):
        k = np.arange(ones + 1)
        fidelities = (systems - k - ones + estimate) / (systems - 2 * k + 2 * estimate)
        means.append(shape_probabilities(systems, size, ones) @ fidelities)
    return np.array(means)
