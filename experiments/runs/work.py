"""The blocks of a run as a runner sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.runs.blocks import BlockStore
from qdecide.experiments.runs.experiment import Choices, Experiment, Round


@dataclass(frozen=True)
class RunWork:
    """Makes and scores any block of some rounds, in whichever process it is asked.

    With `keep`, a block and its shots come back beside its score. Blocks whose shots cost money
    are read from `sent`, and their shots are stored there before they are scored, so that neither
    another release nor a failed analysis can lose them.
    """

    experiment: Experiment[Any, Any]
    rounds: Sequence[Round]
    seed: int
    keep: bool = False
    sent: BlockStore | None = None

    def block(self, index: int) -> Block:
        """Make, or read, the block with this number."""
        if self.sent is not None:
            return self.sent.read_block(index)
        size, choices = self._located(index)
        return self.experiment.block(size, choices, self._stream(index, 0))

    def stream(self, index: int) -> np.random.Generator:
        """The random numbers from which a simulator takes that block's shots."""
        return self._stream(index, 1)

    def finish(
        self, index: int, block: Block, shots: Sequence[BitArray]
    ) -> tuple[Any, tuple[Block, Sequence[BitArray]] | None]:
        """Score a block, and return with the score what the caller has still to store."""
        if self.sent is not None:
            self.sent.write_shots(index, shots)
        kept = (block, shots) if self.keep and self.sent is None else None
        return self.experiment.score(block, shots), kept

    def _located(self, index: int) -> tuple[int, Choices]:
        for each in self.rounds:
            if index < len(each.sizes):
                return each.sizes[index], each.choices
            index -= len(each.sizes)
        raise IndexError("the run has no such block")

    def _stream(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
