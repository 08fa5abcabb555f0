"""Sampling blocks on a simulator, in this process or on the workers of an executor."""

import os
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qdecide.estimators.errors import QdecideError
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.noise import Memo
from qdecide.experiments.backends.runner import Cost, Program, Runner, Work
from qdecide.experiments.backends.samplers import Sampler
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.backends.tasks import Block

# Blocks handed to an executor ahead of time: enough for a cluster, few enough to stop at once.
_IN_FLIGHT = max(256, 4 * (os.cpu_count() or 1))


class SimulatorRunner(Runner):
    """Runs a program on a simulator. Each block has its own stream, so workers change nothing."""

    def __init__(self, device: Device, program: Program) -> None:
        super().__init__(program, device.backend if device.is_calibrated else None)
        self._device = device

    def check(self, cost: Cost | None = None) -> None:
        _ = self._samplers

    def run(self, work: Work) -> None:
        settings = work.seed, int(work.executor is not None), work.store is not None
        sample = partial(_sample_block, work.block, work.score, self._samplers, *settings)
        try:
            with closing(_in_order(work.executor, sample, work.indices)) as sampled:
                for index, (score, block, shots) in zip(work.indices, sampled, strict=True):
                    if work.store is not None:
                        work.store(index, block, shots)
                    work.scored(index, score)
        except Exception as error:
            # Dask is optional, so its error is known by name.
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            kept = work.folder and f"; the finished blocks are kept in {work.folder}, which resumes"
            raise QdecideError(
                f"a worker was killed, perhaps for lack of memory{kept or ''}"
            ) from None

    @cached_property
    def _samplers(self) -> dict[str, Sampler]:
        method, memo = self._program.simulation_method, Memo()
        return {
            name: local_sampler(self._device, circuit, method=method, memo=memo)
            for name, circuit in self._program.circuits.items()
        }


def _sample_block(
    make: Callable[[int], Block],
    score: Callable[[Block, Sequence[BitArray]], Any],
    samplers: Mapping[str, Sampler],
    seed: int,
    threads: int,
    keep: bool,
    index: int,
) -> tuple[Any, Block, list[BitArray]]:
    """A block's score. The block and its shots leave a worker only if they are to be kept."""
    block = make(index)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index, 1)))
    # A sampler takes all of a circuit's tasks at once, as they can share work.
    drawn = {
        name: iter(sampler.sample(tasks, rng, threads=threads))
        for name, sampler in samplers.items()
        if (tasks := [task for task in block.tasks if task.circuit == name])
    }
    shots = [next(drawn[task.circuit]) for task in block.tasks]
    return (score(block, shots), block, shots) if keep else (score(block, shots), Block([]), [])


def _in_order(
    executor: Executor | None, function: Callable[[int], Any], indices: Sequence[int]
) -> Generator[Any, None, None]:
    """`executor.map` with a bounded queue, which is cancelled when the caller stops."""
    if executor is None:
        yield from map(function, indices)
        return
    waiting: deque[Future[Any]] = deque()
    try:
        for index in indices:
            waiting.append(executor.submit(function, index))
            if len(waiting) >= _IN_FLIGHT:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
