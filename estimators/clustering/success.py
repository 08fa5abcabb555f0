"""The exact chance of a wholly right clustering under each protocol, and its limit for large N."""

import math
from collections.abc import Callable

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import flag, number_between, one_of
from qdecide.estimators.clustering.classical import unknown_distribution_success
from qdecide.estimators.clustering.source import checked_size


def clustering_success(systems: int, dim: int = 2, protocol: str = "quantum") -> float:
    """The mean success over two uniformly random states, and a fair coin for each system.

    Protocols: `"quantum"`, the optimum for unknown states, Eq. (27); `"classical"`, a fixed local
    measurement and Appendix F; `"known_quantum"`, Helstrom measurements, Eq. (45);
    `"known_classical"`, Appendix G; `"unambiguous"`, Eq. (46).
    """
    return _EXACT[checked_protocol(protocol)](*checked_size(systems, dim))


def success_asymptote(systems: int, dim: int = 2, protocol: str = "quantum") -> float:
    """The paper's limit for large N: Eqs. (1), (6), (8) and (9), and the end of Eq. (46).

    Eq. (1) holds however d grows with N, and so covers the three regimes of Appendix C.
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
    """Eq. (45), for two known states with |<φ0|φ1>| = `overlap`.

    With `labelled`, exchanging the two clusters counts as an error: Eq. (32).
    """
    labelled = flag("labelled", labelled)
    systems, _ = checked_size(systems, 2)
    distance = math.sqrt(1 - number_between("overlap", overlap, 0, 1) ** 2)
    return ((1 + distance) / 2) ** systems + (0 if labelled else ((1 - distance) / 2) ** systems)


def checked_protocol(protocol: str) -> str:
    """The name of a protocol, if it is one."""
    return one_of("protocol", protocol, PROTOCOLS)


def fair_binomial(trials: int) -> FloatArray:
    """C(N, i)/2^N for each i, built outward from the middle so that nothing overflows."""
    steps = np.arange(trials // 2, 0, -1)
    half = np.cumprod(np.concatenate([[1.0], steps / (trials - steps + 1)]))
    whole = np.concatenate([half[::-1], half[1 - trials % 2 :]])
    return np.asarray(whole / whole.sum())


def _quantum(systems: int, dim: int) -> float:
    size = np.arange(systems // 2 + 1)
    terms = (dim - 1) / (dim + size - 1) * ((systems - 2 * size + 1) / (systems - size + 1)) ** 2
    return float(2 * fair_binomial(systems)[size] @ terms)


def _local(systems: int, first: int, second: int) -> float:
    """The mean of ((1+T)/2)^N + ((1-T)/2)^N, for a distance T ~ Beta(first, second)."""
    powers = np.arange(systems)
    moments = np.cumprod(np.concatenate([[1.0], (first + powers) / (first + second + powers)]))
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
