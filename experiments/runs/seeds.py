"""From a run's one seed to the independent random streams of its blocks."""

from typing import Literal

import numpy as np

from qdecide.estimators.arrays import Seed, generator, whole_number


def recorded_seed(seed: Seed) -> int:
    """The integer that decides a run: the one given, or else one that is drawn."""
    if seed is None or isinstance(seed, np.random.Generator):
        # JSON readers keep 53 bits.
        return int(generator(seed).integers(2**53))
    return whole_number("seed", seed, least=0)


def block_stream(seed: int, index: int, purpose: Literal["draw", "sample"]) -> np.random.Generator:
    """The stream that draws a block's unknowns, or its shots."""
    key = (index, int(purpose == "sample"))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
