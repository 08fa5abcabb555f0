"""Sampling a run's blocks in this process, or on the workers of an executor."""

import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from qdecide.estimators.arrays import IntArray
from qdecide.experiments.backends.samplers import Sampler
from qdecide.experiments.runs.seeds import block_stream
from qdecide.experiments.runs.study import Block, Study

# A block's index, its score, and its draws and bits if they are to be kept.
Sampled: TypeAlias = tuple[int, Any, tuple[Block, list[IntArray]] | None]

# Blocks handed to an executor ahead of time: enough for a cluster, few enough to stop at once.
_IN_FLIGHT = max(256, 4 * (os.cpu_count() or 1))


@dataclass(frozen=True)
class BlockWork:
    """Draws, samples and scores any block of a run, wherever it is called."""

    study: Study[Any, Any]
    samplers: list[Sampler]
    parameters: list[list[str]]
    seed: int
    keep: bool

    def __call__(self, index: int, size: int) -> Sampled:
        block = self.study.draw(size, block_stream(self.seed, index, "draw"))
        rng = block_stream(self.seed, index, "sample")
        bits = [
            sampler.sample(dict(zip(names, rows.T, strict=True)), (len(rows), block.shots), rng)
            if len(rows)
            else np.zeros((0, block.shots), dtype=np.int64)
            for sampler, names, rows in zip(
                self.samplers, self.parameters, block.values, strict=True
            )
        ]
        return index, self.study.score(block, bits), (block, bits) if self.keep else None


def sample_blocks(
    work: BlockWork, blocks: Iterable[tuple[int, int]], executor: Executor | None
) -> Generator[Sampled, None, None]:
    """Yield the blocks, given as (index, size), in order."""
    if executor is None:
        yield from (work(index, size) for index, size in blocks)
        return
    waiting: deque[Future[Sampled]] = deque()
    try:
        for index, size in blocks:
            waiting.append(executor.submit(work, index, size))
            if len(waiting) >= _IN_FLIGHT:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
