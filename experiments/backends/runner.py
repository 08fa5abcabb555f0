"""The one interface through which every kind of backend costs, submits and collects tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2

from qdecide.circuits.transforms.structure import two_qubit_gates, with_values
from qdecide.estimators.errors import QdecideError
from qdecide.experiments.backends.packing import Capacity, PackedJob, Piece, pack
from qdecide.experiments.backends.scheduling import duration, timing_parameters
from qdecide.experiments.backends.tasks import Block

# IBM's limit for a job, and the shots of a row that every IBM device accepts.
MAX_JOB_SHOTS, MAX_ROW_SHOTS = 10_000_000, 100_000
# Bounds the size of a request, whose parameter values travel with it.
MAX_JOB_VALUES = 500_000
# The life of a batch on the Open plan. Jobs get half of it, since their time is only estimated.
BATCH_SECONDS = 600
MAX_JOB_SECONDS = BATCH_SECONDS / 2
# IBM's rule of thumb for its usage is about 2 s a job, and a wait between shots.
_JOB_SECONDS, _DEFAULT_REP_DELAY = 2.0, 250e-6
# The trouble of one more row of parameters, and of one more circuit, beside that of one more job,
# which waits for the rate limit and in the queue. They only decide how rows are packed.
_ROW_COST, _CIRCUIT_COST = 1 / 10_000, 1 / 200


class ServiceError(QdecideError):
    """A service could not be reached, or refused a request.

    Attributes:
        status: The HTTP status of the answer, -1 where none came, and None for any other failure.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether the service was only busy or out of reach, so that waiting may help."""
        return self.status in (-1, 429) or (self.status or 0) >= 500


@dataclass(frozen=True)
class Cost:
    """What a run takes. Costs on one device add up with `+`.

    Attributes:
        jobs: The number of jobs that are submitted.
        shots: Every shot that is submitted.
        two_qubit_gates: The two-qubit gates of each compiled circuit.
        device_seconds: An estimate of the device time, or None where there is no device.
        circuits: The number of circuits that are submitted, where each row is a circuit of its own.
        remaining_seconds: The device time that the account has left, where that is known.
        is_forecast: Whether it counts rounds that the data have yet to decide. Then `shots` is the
            most that is submitted, and `jobs` and `circuits` are estimates.
    """

    jobs: int
    shots: int
    two_qubit_gates: tuple[int, ...]
    device_seconds: float | None
    circuits: int | None = None
    remaining_seconds: float | None = None
    is_forecast: bool = False

    def __add__(self, other: "Cost") -> "Cost":
        totals = {
            name: getattr(self, name) + getattr(other, name)
            for name in ("jobs", "shots", "device_seconds", "circuits")
            if getattr(self, name) is not None
        }
        return replace(self, **totals, is_forecast=self.is_forecast or other.is_forecast)


@dataclass(frozen=True)
class Program:
    """An experiment's circuits, compiled for one device, and how they may be run.

    Attributes:
        circuits: The compiled circuits, by name.
        twirl: Whether a device may twirl and decouple them.
        simulation_method: The Aer method that suits the circuits when there is no noise.
    """

    circuits: Mapping[str, QuantumCircuit]
    twirl: bool = False
    simulation_method: str = "statevector"


@dataclass(frozen=True)
class Work:
    """The blocks of a run that have no shots yet, and where their shots go.

    Attributes:
        indices: The numbers of the blocks.
        block: Gives the block with a number, the same on every call. It can go to a worker.
        score: Reduces a block and its shots to something small. It can go to a worker.
        scored: Takes each block's number and score, in any order.
        store: Takes each block's number, the block and its shots, if the run has a folder.
        folder: The run's folder, which a run whose shots cost money always has.
        run_id: The run's id, by which its jobs are found on a service.
        seed: The run's seed.
        executor: The workers on which a simulator samples.
        retry: Whether to send failed jobs again.
    """

    indices: Sequence[int]
    block: Callable[[int], Block]
    score: Callable[[Block, Sequence[BitArray]], Any]
    scored: Callable[[int, Any], None]
    store: Callable[[int, Block, Sequence[BitArray]], None] | None
    folder: Path | None
    run_id: str
    seed: int
    executor: Executor | None
    retry: bool


class Runner(ABC):
    """Runs one program on one device. `make_runner` chooses the kind.

    Jobs are sized and timed as on IBM's service, so a fake device's plan is that of the real one.
    Without a backend to take durations from, no time is given.
    """

    def __init__(self, program: Program, timed: BackendV2 | None) -> None:
        self._program, self._timed = program, timed
        self._timing = cache(lambda name: timing_parameters(program.circuits[name]))
        self._shot_seconds = cache(self._shot_seconds_at)

    @abstractmethod
    def check(self, cost: Cost | None = None) -> None:
        """Raise `InputError` for what the device cannot run, or the account cannot pay for.

        A paid runner checks only a cost that has jobs, so that results can always be collected.
        """

    @abstractmethod
    def run(self, work: Work) -> None:
        """Measure, store and score the blocks.

        Jobs that the run's folder records are collected and not sent again, so no shot is paid for
        twice. After a `QdecideError`, from a job, a worker or the service, the run can be resumed.
        """

    def cost(self, blocks: Iterable[Block]) -> Cost:
        """Count exactly what `run` submits for the blocks of one round. It sends nothing."""
        return self._cost(self._pack(enumerate(blocks)))

    def remaining_cost(self, work: Work) -> Cost:
        """Count what `run` submits for this work, leaving out the jobs already sent."""
        return self.cost(map(work.block, work.indices))

    def _cost(self, jobs: Sequence[PackedJob]) -> Cost:
        return Cost(
            jobs=len(jobs),
            shots=sum(job.total_shots for job in jobs),
            two_qubit_gates=tuple(map(two_qubit_gates, self._program.circuits.values())),
            device_seconds=sum(map(self._seconds, jobs)) if self._timed else None,
        )

    def _pack(self, blocks: Iterable[tuple[int, Block]]) -> list[PackedJob]:
        """Spread some numbered blocks over jobs. Rows that differ in duration stay apart."""
        pieces = []
        for index, block in blocks:
            for number, task in enumerate(block.tasks):
                name = task.circuit
                whole = Piece(index, number, name, 0, task.rows, 0, task.shots)
                if not (self._timed and self._timing(name)):
                    pieces.append(whole)
                    continue
                lengths = np.transpose([task.parameters[each] for each in self._timing(name)])
                for row, values in enumerate(lengths.tolist()):
                    delay = self._shot_seconds(name, *values) - self._shot_seconds(name)
                    pieces.append(whole._replace(first_row=row, rows=1, delay=delay))
        return pack([piece for piece in pieces if piece.rows * piece.shots], cache(self._capacity))

    def _capacity(self, name: str, delay: float) -> Capacity:
        """What one job may hold of a circuit, whose parameters add this delay to each shot."""
        circuit = self._program.circuits[name]
        is_whole = self._travels_whole(name)
        values = circuit.size() if is_whole else circuit.num_parameters
        in_time = int((MAX_JOB_SECONDS - _JOB_SECONDS) / (self._shot_seconds(name) + delay))
        return Capacity(
            rows=max(1, MAX_JOB_VALUES // max(1, values)),
            shots=getattr(self._timed, "max_shots", None) or MAX_ROW_SHOTS,
            total_shots=min(MAX_JOB_SHOTS, max(1, in_time)),
            row_cost=_CIRCUIT_COST if is_whole else _ROW_COST,
        )

    def _travels_whole(self, name: str) -> bool:
        """Whether each row is sent as a circuit of its own. No service binds a delay's length."""
        return bool(self._timing(name)) or not self._program.circuits[name].num_parameters

    def _seconds(self, job: PackedJob) -> float:
        """Estimate the device time of a job."""
        each = (p.rows * p.shots * (self._shot_seconds(p.circuit) + p.delay) for p in job.pieces)
        return _JOB_SECONDS + sum(each)

    def _shot_seconds_at(self, name: str, *lengths: float) -> float:
        """The time of a shot at these values of its timing parameters, or without such delays."""
        wait = getattr(self._timed, "default_rep_delay", None) or _DEFAULT_REP_DELAY
        if self._timed is None:
            return wait
        circuit = self._program.circuits[name]
        if lengths:
            circuit = with_values(circuit, dict(zip(self._timing(name), lengths, strict=True)))
        return wait + duration(circuit, self._timed.target)
