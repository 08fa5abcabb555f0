"""A caller's seed as a random generator, and as the integer that a result records."""

from typing import TypeAlias

import numpy as np

from qdecide.estimators.checks import whole_number

Seed: TypeAlias = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """Return the random generator that `seed` stands for."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, least=0))


def recorded_seed(seed: Seed) -> int:
    """The integer that decides a run: the one given, or else one that is drawn."""
    if seed is None or isinstance(seed, np.random.Generator):
        # JSON readers keep 53 bits.
        return int(generator(seed).integers(2**53))
    return whole_number("seed", seed, least=0)
