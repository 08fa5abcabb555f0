"""From a run's one seed to the independent random streams of its blocks."""

from typing import Literal

import numpy as np


def block_stream(seed: int, index: int, purpose: Literal["draw", "sample"]) -> np.random.Generator:
    """The stream that draws a block's unknowns, or its shots."""
    key = (index, int(purpose == "sample"))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
