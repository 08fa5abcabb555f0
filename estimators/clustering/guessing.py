"""The optimal measurement for any covariant cost: Eqs. (22) and (24), and Appendix D.

The cost operator of a guess commutes with the permutations inside its two clusters. Under those a
two-row irrep splits, without multiplicity, into sectors (a, b): the shapes of the two clusters.
So each sector is an eigenspace, and its eigenvalue is a sum of squared Clebsch-Gordan
coefficients. The paper's seed Ω is the sector (0, 0).
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.clustering.costs import CostFunction, checked_cost, cost_table
from qdecide.estimators.clustering.source import checked_size
from qdecide.estimators.clustering.success import fair_binomial
from qdecide.estimators.errors import InputError
from qdecide.estimators.symmetric_group.irreps import clebsch_gordan_squares, shape_weight

MAX_GUESSING_SYSTEMS = 64
_TIE = 1e-11


@dataclass(frozen=True)
class Guessing:
    """The optimal rule under a cost. The shapes (N-k, k) are numbered by k, from 0.

    Attributes:
        sizes: For each shape, the size of the smaller cluster to guess.
        expected_cost: The least expected cost of any quantum protocol.
        ties: For each shape, all the sizes that are equally good. `sizes` holds the least.
        sectors: For each shape, the sector of the POVM's seed. It is (0, 0) for the seed of the
            clustering paper.
        condition_failures: Each (size, k) at which that paper's sufficient condition (D5) fails.
    """

    sizes: tuple[int, ...]
    expected_cost: float
    ties: tuple[tuple[int, ...], ...]
    sectors: tuple[tuple[int, int], ...]
    condition_failures: tuple[tuple[int, int], ...]

    @property
    def paper_povm_is_optimal(self) -> bool:
        """Whether the seed Ω of some size is optimal in every shape."""
        return all(
            sector == (0, 0) or size == 0
            for size, sector in zip(self.sizes, self.sectors, strict=True)
        )


def optimal_guessing(systems: int, dim: int = 2, cost: CostFunction = "hamming") -> Guessing:
    """Find the quantum protocol with the least expected cost: Table I of the clustering paper.

    Args:
        systems: The number of systems, at most 64.
        dim: The dimension of each.
        cost: `"error"`, `"hamming"`, `"trace"`, `"infidelity"`, or a function of the guess and the
            truth, each a tuple of labels. No reordering of the systems, and no exchange of the
            labels, may change the function's value.

    Returns:
        The size to guess in each shape, and the expected cost.

    Raises:
        InputError: If an argument is out of range, or the function is not covariant.

    Examples:
        >>> optimal_guessing(8, cost="trace").sizes
        (1, 2, 3, 3, 4)
    """
    systems, dim = checked_size(systems, dim, MAX_GUESSING_SYSTEMS)
    table = cost_table(systems, dim, cost)
    # Costs close to their ceiling differ by as little as 2^-N, so work with the gain below it.
    ceiling = table.max()
    sizes, ties, sectors, gain = [], [], [], 0.0
    failures: set[tuple[int, int]] = set()
    for shape, gains in enumerate(_sector_gains(systems, dim, ceiling - table)):
        best = max(gains.values())
        optimal = [key for key, value in gains.items() if value >= best * (1 - _TIE)]
        size = min(key[0] for key in optimal)
        sizes.append(size)
        sectors.append(min(key[1:] for key in optimal if key[0] == size))
        ties.append(tuple(sorted({key[0] for key in optimal})))
        failures |= {
            (guess, shape)
            for (guess, *_), value in gains.items()
            if guess >= shape and gains[guess, 0, 0] < value * (1 - _TIE)
        }
        gain += best
    return Guessing(
        tuple(sizes), float(ceiling - gain), tuple(ties), tuple(sectors), tuple(sorted(failures))
    )


def guess_sizes(systems: int, dim: int, cost: CostFunction) -> tuple[int, ...]:
    """Give the size to guess in each shape, or refuse a cost that needs another kind of POVM."""
    if checked_cost(cost) == "error":
        return tuple(range(systems // 2 + 1))
    guessing = optimal_guessing(systems, dim, cost)
    if not guessing.paper_povm_is_optimal:
        raise InputError(
            "under this cost the optimal measurement is not of the paper's kind, so it cannot "
            f"be sampled here: optimal_guessing gives its seeds, in the sectors {guessing.sectors}"
        )
    return guessing.sizes


def _sector_gains(
    systems: int, dim: int, gain: FloatArray
) -> list[dict[tuple[int, int, int], float]]:
    """For each shape: its share of the expected gain, if it guesses by (size, a, b)."""
    shapes = range(systems // 2 + 1)
    weights = fair_binomial(systems)[:, None] * np.array(
        [
            [shape_weight(systems, true, shape, dim) for shape in shapes]
            for true in range(systems + 1)
        ]
    )
    squares = cache(clebsch_gordan_squares)
    gains: list[dict[tuple[int, int, int], float]] = [{} for _ in shapes]
    for size in shapes:
        inside, outside = np.ogrid[: size + 1, : systems - size + 1]
        true = inside + outside
        flipped = 2 * true > systems
        by_truth = gain[
            size, np.where(flipped, systems - true, true), np.where(flipped, size - inside, inside)
        ]
        terms = by_truth[:, :, None] * weights[true]
        for a, b in product(range(size // 2 + 1), range((systems - size) // 2 + 1)):
            probabilities = squares(size - 2 * a, systems - size - 2 * b)
            rows, columns, count = probabilities.shape
            reached = terms[a : a + rows, b : b + columns, a + b : a + b + count]
            for extra, value in enumerate(np.einsum("ijk,ijk->k", probabilities, reached).tolist()):
                gains[a + b + extra][size, a, b] = value
    return gains
