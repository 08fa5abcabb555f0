"""The one interface through which every kind of backend costs, submits and collects tasks."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypeVar

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.estimators.schema import Record
from qdecide.experiments.backends.tasks import Block

Finished = TypeVar("Finished", covariant=True)


@dataclass(frozen=True)
class Cost:
    """What a run takes.

    Attributes:
        jobs: The number of jobs that are submitted.
        shots: Every shot that is submitted.
        two_qubit_gates: The two-qubit gates of each compiled circuit.
        device_seconds: An estimate of the device time, or None where there is no device.
        circuits: The number of circuits that are submitted, where each row is a circuit of its own.
        remaining_seconds: The device time that the account has left, where that is known.
    """

    jobs: int
    shots: int
    two_qubit_gates: tuple[int, ...]
    device_seconds: float | None
    circuits: int | None = None
    remaining_seconds: float | None = None


@dataclass(frozen=True)
class Program:
    """An experiment's circuits, compiled for one device, and how they may be run.

    Attributes:
        circuits: The compiled circuits, by name.
        twirl: Whether a device may twirl and decouple them. That rewrites gates and makes the shots
            of one row depend on each other, so it suits only circuits that are not the user's, in
            experiments that take their errors across rows.
        simulation_method: The Aer method that suits the circuits when there is no noise.
    """

    circuits: Mapping[str, QuantumCircuit]
    twirl: bool = False
    simulation_method: str = "statevector"


class Work(Protocol[Finished]):
    """The numbered blocks of a run. It can be pickled, to go to a worker."""

    def block(self, index: int) -> Block:
        """The block with this number, which is the same on every call."""

    def stream(self, index: int) -> np.random.Generator:
        """The random numbers from which a simulator takes this block's shots."""

    def finish(self, index: int, block: Block, shots: Sequence[BitArray]) -> Finished:
        """Reduce a block's shots, one array for each task, in the process where they arrive."""


class Job(Record):
    """A job that was, or will be, sent to a service.

    Attributes:
        blocks: The numbers of the blocks that it holds shots of.
        attempt: How many times it has been sent, counting this one.
        state: How far it is. `sending` is written before the request, so that a crash leaves a
            trace to look for.
        id: The service's name for it.
        reason: Why it failed.
        duplicates: The ids of further jobs that the client made by repeating its request.
    """

    blocks: list[NonNegativeInt]
    attempt: PositiveInt = 1
    state: Literal["planned", "sending", "sent", "done", "failed"] = "planned"
    id: str | None = None
    reason: str = ""
    duplicates: tuple[str, ...] = ()


class Runner(ABC):
    """Runs one program on one device. `make_runner` chooses the kind."""

    # Whether shots cost money. Such a run always has a folder, and its plan is shown first.
    is_paid: bool = False

    @abstractmethod
    def cost(self, blocks: Iterable[Block]) -> Cost:
        """Count exactly what `run` submits for some blocks. It sends nothing.

        Args:
            blocks: The blocks of one round, in their order.

        Returns:
            Their jobs, shots and time.
        """

    def remaining_cost(
        self, work: Work[object], indices: Sequence[int], *, folder: Path, retry: bool = False
    ) -> Cost:
        """Count what `run` submits with these arguments, leaving out the jobs already sent.

        Args:
            work: The run's blocks.
            indices: The numbers of the blocks that have no shots yet.
            folder: The run's folder.
            retry: Whether failed jobs are to be sent again.

        Returns:
            The jobs, shots and time that are still to be paid for.
        """
        return self.cost(map(work.block, indices))

    @abstractmethod
    def check(self, cost: Cost | None = None) -> None:
        """Refuse what the device cannot run, or the account cannot pay for.

        A paid runner checks only a cost that has jobs, so that results can always be collected. Its
        `run` checks again before it sends.

        Args:
            cost: What is about to be sent. A simulator needs none.

        Raises:
            InputError: The work is too large or invalid for the device, or for the account's time.
        """

    @abstractmethod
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
        """Submit the blocks with these numbers, and yield each one's `work.finish` as it arrives.

        The caller stores a block before it asks for the next. Jobs that an earlier call recorded in
        `folder` are collected and not sent again, so no shot is paid for twice.

        Args:
            work: The run's blocks.
            indices: The numbers of all blocks that have no shots yet.
            run_id: The run's id, by which its jobs are found on a service.
            folder: The run's folder, which a paid runner needs.
            executor: The workers on which a simulator samples.
            retry: Whether to send failed jobs again.

        Yields:
            Each block's number and what `work.finish` made of it, in any order.

        Raises:
            QdecideError: A job, a worker or the service failed. The run can be resumed.
        """
