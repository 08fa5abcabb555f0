"""Sampling blocks on a simulator, in this process or on the workers of an executor."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import cached_property, partial
from pathlib import Path

from qdecide.estimators.errors import QdecideError
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.device_time import DeviceTime
from qdecide.experiments.backends.packing import pack, whole_tasks
from qdecide.experiments.backends.runner import Cost, Finished, Program, Runner, Work
from qdecide.experiments.backends.samplers import Sampler
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.backends.tasks import Block

# Blocks handed to an executor ahead of time: enough for a cluster, few enough to stop at once.
_IN_FLIGHT = max(256, 4 * (os.cpu_count() or 1))


class SimulatorRunner(Runner):
    """Runs a program on a simulator. Each block has its own stream, so workers change nothing."""

    def __init__(self, device: Device, program: Program) -> None:
        self._device, self._program = device, program
        self._time = DeviceTime(device.backend if device.is_calibrated else None, program)

    def cost(self, blocks: Iterable[Block]) -> Cost:
        return self._time.cost(pack(whole_tasks(enumerate(blocks)), self._time.capacities))

    def check(self, cost: Cost | None = None) -> None:
        _ = self._samplers

    def run(
        self,
        work: Work[Finished],
        indices: Sequence[int],
        *,
        run_id: str,
        folder: Path | None,
        executor: Executor | None = None,
        retry: bool = False,
    ) -> Generator[tuple[int, Finished], None, None]:
        sample = partial(_sample_block, work, self._samplers, int(executor is not None))
        if executor is None:
            yield from map(sample, indices)
            return
        try:
            yield from _in_order(executor, sample, indices)
        except Exception as error:
            # Dask is optional, so its error is known by name.
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            kept = f"; the finished blocks are kept in {folder}, which resumes" if folder else ""
            raise QdecideError(f"a worker was killed, perhaps for lack of memory{kept}") from None

    @cached_property
    def _samplers(self) -> dict[str, Sampler]:
        method = self._program.simulation_method
        return {
            name: local_sampler(self._device, circuit, method=method)
            for name, circuit in self._program.circuits.items()
        }


def _sample_block(
    work: Work[Finished], samplers: Mapping[str, Sampler], threads: int, index: int
) -> tuple[int, Finished]:
    block, rng = work.block(index), work.stream(index)
    # A sampler takes all of a circuit's tasks at once, as they can share work.
    drawn = {
        name: iter(sampler.sample(tasks, rng, threads=threads))
        for name, sampler in samplers.items()
        if (tasks := [task for task in block.tasks if task.circuit == name])
    }
    return index, work.finish(index, block, [next(drawn[task.circuit]) for task in block.tasks])


def _in_order(
    executor: Executor, function: Callable[[int], Finished], indices: Sequence[int]
) -> Generator[Finished, None, None]:
    """`executor.map` with a bounded queue, which is cancelled when the caller stops."""
    waiting: deque[Future[Finished]] = deque()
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
