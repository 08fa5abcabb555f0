"""The exact probability of a wholly right clustering, and its limit for many systems."""

import math
from collections.abc import Callable

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import flag, number_between, one_of
from qdecide.estimators.clustering.classical import unknown_distribution_success
from qdecide.estimators.clustering.kinds import (
    checked_kinds,
    classical_kinds_success,
    quantum_kinds_success,
)
from qdecide.estimators.clustering.source import checked_size
from qdecide.estimators.errors import InputError


def clustering_success(
    systems: int, dim: int = 2, protocol: str = "quantum", *, kinds: int = 2, radius: float = 1
) -> float:
    """Compute the probability that a protocol's guess is wholly right.

    The unknown states are uniformly random, and each system takes one of them at random.

    Args:
        systems: The number of systems, N.
        dim: The dimension of each, d.
        protocol: One of these, with its place in the clustering paper. `"quantum"` is the optimum
            for unknown states, Eq. (27). `"classical"` measures each system in one fixed basis and
            guesses optimally, Appendix F. `"known_classical"` also knows the two distributions,
            Appendix G. `"known_quantum"` knows the states and makes Helstrom's measurement,
            Eq. (45). `"unambiguous"` knows them too, and never errs but may give up, Eq. (46).
        kinds: The number of unknown states, for the quantum and the classical protocol.
        radius: The Bloch radius of two mixed states of a qubit, for the same two protocols. The
            measurement for pure states stays optimal at every radius.

    Returns:
        The exact probability.

    Raises:
        InputError: If an argument is out of range, if `kinds` or `radius` does not go with the
            others, or if the exact sum is too long.

    Examples:
        >>> round(clustering_success(3), 4), round(clustering_success(3, protocol="classical"), 4)
        (0.4167, 0.375)
        >>> round(clustering_success(4, dim=4, kinds=3), 4)
        0.2125
        >>> round(clustering_success(3, radius=0.9), 4)
        0.385
    """
    (systems, dim), protocol = checked_size(systems, dim), checked_protocol(protocol)
    kinds, radius = checked_source(dim, kinds, radius)
    if (kinds, radius) == (2, 1):
        return _EXACT[protocol](systems, dim)
    if protocol not in ("quantum", "classical"):
        raise InputError(f"kinds and radius go with quantum or classical, not with {protocol}")
    if kinds > 2:
        exact = quantum_kinds_success if protocol == "quantum" else classical_kinds_success
        return exact(systems, dim, kinds)
    return _quantum(systems, 2, radius) if protocol == "quantum" else _local(systems, 1, 2, radius)


def success_asymptote(systems: int, dim: int = 2, protocol: str = "quantum") -> float:
    """Compute the limit of `clustering_success` for many systems.

    These are Eqs. (1), (6), (8) and (9) of the clustering paper, and the end of its Eq. (46).
    Eq. (1) holds however d grows with N, and so covers the three regimes of Appendix C.

    Args:
        systems: The number of systems, N.
        dim: The dimension of each, d.
        protocol: A protocol of `clustering_success`.

    Returns:
        The value of the limiting formula, which can exceed 1 where N is small.

    Raises:
        InputError: If an argument is out of range.

    Examples:
        >>> success_asymptote(96)
        0.0008333333333333334
    """
    systems, dim = checked_size(systems, dim)
    match checked_protocol(protocol):
        case "quantum":
            return 8 * (dim - 1) / ((2 * dim + systems) * systems)
        case "known_quantum":
            return 4 * (dim - 1) / systems
        case "unambiguous":
            return 2 * (dim - 1) / systems**2
    exponent = dim * math.log(2 / systems) + math.lgamma(2 * dim - 1) - math.lgamma(dim - 1)
    return math.exp(exponent) if exponent < 700 else math.inf


def helstrom_success(systems: int, overlap: float, *, labelled: bool = False) -> float:
    """Compute the success of clustering two known states, Eq. (45) of the clustering paper.

    Args:
        systems: The number of systems.
        overlap: The size of the inner product of the two states, not squared.
        labelled: Whether exchanging the two clusters counts as an error, as in its Eq. (32).

    Returns:
        The probability that Helstrom's measurement on each system gives a wholly right guess.

    Raises:
        InputError: If an argument is out of range.

    Examples:
        >>> round(helstrom_success(3, 0.6, labelled=True), 3)
        0.729
    """
    labelled = flag("labelled", labelled)
    systems, _ = checked_size(systems, 2)
    distance = math.sqrt(1 - number_between("overlap", overlap, 0, 1) ** 2)
    return ((1 + distance) / 2) ** systems + (0 if labelled else ((1 - distance) / 2) ** systems)


def checked_protocol(protocol: str) -> str:
    """Return the name of a protocol, or refuse it."""
    return one_of("protocol", protocol, PROTOCOLS)


def checked_source(dim: int, kinds: int, radius: float) -> tuple[int, float]:
    """Return the number of kinds and the Bloch radius, or refuse a source that has no theory."""
    kinds, radius = checked_kinds(kinds), number_between("radius", radius, 0, 1)
    if radius < 1 and (dim, kinds) != (2, 2):
        raise InputError(
            f"a radius below 1 is for two kinds of qubit, not for {kinds} of dimension {dim}"
        )
    return kinds, radius


def fair_binomial(trials: int) -> FloatArray:
    """Compute C(N, i)/2^N for each i, outward from the middle so that nothing overflows."""
    steps = np.arange(trials // 2, 0, -1)
    half = np.cumprod(np.concatenate([[1.0], steps / (trials - steps + 1)]))
    whole = np.concatenate([half[::-1], half[1 - trials % 2 :]])
    return np.asarray(whole / whole.sum())


def _quantum(systems: int, dim: int, radius: float = 1) -> float:
    size = np.arange(systems // 2 + 1)
    terms = (dim - 1) / (dim + size - 1) * ((systems - 2 * size + 1) / (systems - size + 1)) ** 2
    if radius < 1:
        terms *= _symmetric_probability(size, radius) * _symmetric_probability(
            systems - size, radius
        )
    return float(2 * fair_binomial(systems)[size] @ terms)


def _symmetric_probability(copies: IntArray, radius: float) -> FloatArray:
    """The probability that so many copies of a mixed qubit lie in their symmetric subspace."""
    ratios = ((1 - radius) / (1 + radius)) ** np.arange(copies.max() + 1)
    return np.asarray(((1 + radius) / 2) ** copies * np.cumsum(ratios)[copies])


def _local(systems: int, first: int, second: int, radius: float = 1) -> float:
    """The mean of ((1+T)/2)^N + ((1-T)/2)^N, for a distance T ~ radius × Beta(first, second)."""
    powers = np.arange(systems)
    ratios = radius * (first + powers) / (first + second + powers)
    moments = np.cumprod(np.concatenate([[1.0], ratios]))
    return float(2 * fair_binomial(systems)[::2] @ moments[::2])


def _unambiguous(systems: int, dim: int) -> float:
    """2(d-1) Σ_r C(d-2, r) B(r+2, N+d-1), from the ratios of its terms."""
    r, rest = np.arange(dim - 2, dtype=float), systems + dim - 1
    terms = np.cumprod((dim - 2 - r) / (r + 1) * (r + 2) / (rest + r + 2))
    return float(2 * (dim - 1) / (rest * (rest + 1)) * (1 + terms.sum()))


def _classical(systems: int, dim: int) -> float:
    # For two symbols, knowing the distributions changes no guess.
    return _local(systems, 1, 2) if dim == 2 else unknown_distribution_success(systems, dim)


_EXACT: dict[str, Callable[[int, int], float]] = {
    "quantum": _quantum,
    "classical": _classical,
    "known_quantum": lambda systems, dim: _local(systems, 2 * dim - 2, 1),
    "known_classical": lambda systems, dim: _local(systems, dim - 1, dim),
    "unambiguous": _unambiguous,
}
PROTOCOLS = tuple(_EXACT)
