"""`jobs.json`: which shots went into which job on a service, and what became of it.

The shots of a finished job wait in `jobs/` until all its blocks are whole and stored.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record
from qdecide.experiments.backends.packing import PackedJob, Piece
from qdecide.experiments.backends.runner import Work
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.io.records import (
    Arrays,
    read_arrays,
    read_record,
    write_arrays,
    write_record,
)

# The states of a job that the service is not known to have.
UNSENT = ("planned", "sending")


class Job(Record):
    """A job that was, or will be, sent to a service.

    Attributes:
        number: Its place among the jobs of its run.
        blocks: The numbers of the blocks that it holds shots of.
        attempt: How many times it has been sent, counting this one.
        state: How far it is. `sending` is written before the request, so that a crash leaves a
            trace to look for.
        id: The service's name for it.
        reason: Why it failed.
        duplicates: The ids of further jobs that the service has for the same shots.
        salt: A random ending of its tag, so that copies of a folder never take each other's jobs.
        packed: The rows and shots that it holds.
    """

    model_config = ConfigDict(frozen=False)

    number: int = Field(default=0, exclude=True)
    blocks: list[NonNegativeInt]
    attempt: PositiveInt = 1
    state: Literal["planned", "sending", "sent", "done", "failed"] = "planned"
    id: str | None = None
    reason: str = ""
    duplicates: tuple[str, ...] = ()
    salt: str = ""
    packed: PackedJob = Field(default=PackedJob(0, []), repr=False)

    @property
    def tag(self) -> str:
        """The tag that, beside its run's, finds this attempt on the service."""
        return f"job-{self.number}-try-{self.attempt}{self.salt}"


class JobRecord(Record):
    """All jobs of a run, and the id of any batch that has been opened and not yet closed."""

    jobs: list[Job]
    open_batch: str | None = None


def read_jobs(folder: Path) -> JobRecord:
    """Read the jobs of the run in a folder. A run on a simulator has none."""
    file = folder / "jobs.json"
    record = read_record(file, JobRecord) if file.exists() else JobRecord(jobs=[])
    for number, job in enumerate(record.jobs):
        job.number = number
    return record


class Ledger:
    """The jobs that hold the shots of some work: those on record, and new ones for the rest.

    Making it writes nothing. After that, every change is on the disk before its method returns.

    Attributes:
        work: The blocks to measure.
        record: All jobs of the run.
    """

    def __init__(
        self,
        work: Work,
        circuits: Mapping[str, QuantumCircuit],
        pack: Callable[[Iterable[tuple[int, Block]]], list[PackedJob]],
    ) -> None:
        if work.folder is None or work.store is None:
            raise InputError("a run whose shots cost money needs a folder")
        self.work, self.record = work, read_jobs(work.folder)
        self._folder, self._store, self._circuits = work.folder, work.store, circuits
        self._block, self._missing = lru_cache(maxsize=8)(work.block), dict.fromkeys(work.indices)
        self._jobs = list(filter(self._is_needed, self.record.jobs))
        for job in list(self._jobs):
            if job.state == "done" and not self._shots_file(job).exists():
                job.state = "sent"
            if not job.packed.pieces:
                # A job of format 1 held whole blocks. One that was never sent may be too long.
                tasks = list(self._tasks(job.blocks).values())
                as_sent = [PackedJob(min(task.shots for task in tasks), tasks)]
                blocks = ((index, self._block(index)) for index in job.blocks)
                first, *more = pack(blocks) if job.state == "planned" else as_sent
                self._fill(job, first)
                self._add(more)
        taken = {index for job in self._jobs for index in job.blocks}
        self._check_pieces(taken & self._missing.keys())
        self._add(pack((i, self._block(i)) for i in self._missing if i not in taken))

    def jobs(self, *states: str) -> list[Job]:
        """The jobs in any of these states, of those whose blocks are not yet all delivered."""
        return [job for job in self._jobs if job.state in states]

    def save(self) -> None:
        """Write the jobs as they now are."""
        write_record(self._folder / "jobs.json", self.record)

    def update(self, job: Job, **changes: Any) -> None:
        """Change some fields of a job."""
        if any(getattr(job, name) != value for name, value in changes.items()):
            vars(job).update(changes)
            self.save()

    def set_open_batch(self, batch: str | None) -> None:
        """Note the batch that must be closed, or that there is none."""
        self.record = self.record.model_copy(update={"open_batch": batch})
        self.save()

    def values(self, piece: Piece) -> FloatArray:
        """The rows of a piece, with a column for each of its circuit's parameters, in order."""
        task = self._block(piece.block).tasks[piece.task]
        columns = [task.parameters[each.name] for each in self._circuits[piece.circuit].parameters]
        return np.reshape(columns, (len(columns), task.rows)).T[piece.first_row :][: piece.rows]

    def keep(self, job: Job, results: Sequence[BitArray]) -> None:
        """Store a job's shots, given in the order of its rows, and deliver what they complete."""
        octets = np.concatenate([bits.array.ravel() for bits in results])
        ends = np.cumsum(list(self._sizes(job).values()))
        arrays = dict(zip(self._sizes(job), np.split(octets, ends[:-1]), strict=True))
        write_arrays(self._shots_file(job), arrays)
        self.update(job, state="done", reason="")
        self.deliver()

    def deliver(self) -> None:
        """Store and score, once each, the blocks all of whose jobs are done."""
        waiting = {index for job in self._jobs if job.state != "done" for index in job.blocks}
        if not (whole := [index for index in self._missing if index not in waiting]):
            return
        places, read = defaultdict(list), lru_cache(maxsize=4)(self._read_shots)
        for job in self.jobs("done"):
            for name, piece in zip(self._sizes(job), job.packed.pieces, strict=True):
                places[piece.block].append((job.number, name, piece))
        for index in whole:
            block = self._block(index)
            shots = [self._empty(task.circuit, task.rows, task.shots) for task in block.tasks]
            for number, name, piece in places[index]:
                corner = shots[piece.task].array[piece.first_row :, piece.first_shot :]
                part = read(number)[name].reshape(piece.rows, piece.shots, -1)
                corner[: piece.rows, : piece.shots] = part
            # Storing comes first, so that a failed analysis cannot lose what was paid for.
            self._store(index, block, shots)
            self.work.scored(index, self.work.score(block, shots))
            del self._missing[index]
        for job in self.jobs("done"):
            if not self._is_needed(job):
                self._shots_file(job).unlink(missing_ok=True)
        self._jobs = list(filter(self._is_needed, self._jobs))

    def _is_needed(self, job: Job) -> bool:
        return any(index in self._missing for index in job.blocks)

    def _add(self, packed: Iterable[PackedJob]) -> None:
        for each in packed:
            job = Job(number=len(self.record.jobs), blocks=[], salt=f"-{secrets.token_hex(3)}")
            self._fill(job, each)
            self._jobs.append(job)
            self.record.jobs.append(job)

    def _fill(self, job: Job, packed: PackedJob) -> None:
        order = {name: place for place, name in enumerate(self._circuits)}
        job.packed = PackedJob(packed.shots, sorted(packed.pieces, key=lambda p: order[p.circuit]))
        job.blocks = sorted({piece.block for piece in packed.pieces})

    def _tasks(self, indices: Iterable[int]) -> dict[tuple[int, int, str], Piece]:
        """Each task of some blocks as one piece, under the first three fields of its pieces."""
        return {
            (index, n, task.circuit): Piece(index, n, task.circuit, 0, task.rows, 0, task.shots)
            for index in indices
            for n, task in enumerate(self._block(index).tasks)
        }

    def _check_pieces(self, indices: set[int]) -> None:
        """Refuse a record whose pieces do not make up these blocks, before anything is sent."""
        tasks = self._tasks(sorted(indices))
        lacking = Counter({key: task.rows * task.shots for key, task in tasks.items()})
        for shots, pieces in (job.packed for job in self._jobs):
            for piece in pieces:
                if (
                    (task := tasks.get(piece[:3]))
                    and 0 <= piece.first_row < piece.first_row + piece.rows <= task.rows
                    and 0 <= piece.first_shot < piece.first_shot + piece.shots <= task.shots
                    and shots > 0
                    and piece.shots % shots == 0
                ):
                    lacking[piece[:3]] -= piece.rows * piece.shots
        if any(lacking.values()):
            file = self._folder / "jobs.json"
            raise InputError(f"{file} is damaged: its jobs do not fit the run's blocks")

    def _shots_file(self, job: Job) -> Path:
        return self._folder / "jobs" / f"{job.number:06}.npz"

    def _sizes(self, job: Job) -> dict[str, int]:
        """The bytes of each of a job's pieces, under the name of its array."""
        return {
            f"arr_{place}": piece.rows * piece.shots * self._octets(piece.circuit)
            for place, piece in enumerate(job.packed.pieces)
        }

    def _read_shots(self, number: int) -> Arrays:
        job = self.record.jobs[number]
        try:
            shapes = {name: (size,) for name, size in self._sizes(job).items()}
            return read_arrays(self._shots_file(job), shapes)
        except InputError as error:
            raise InputError(f"{error}; delete it, and resume") from None

    def _octets(self, circuit: str) -> int:
        return int(self._circuits[circuit].num_clbits + 7) // 8

    def _empty(self, circuit: str, rows: int, shots: int) -> BitArray:
        array = np.zeros((rows, shots, self._octets(circuit)), dtype=np.uint8)
        return BitArray(array, self._circuits[circuit].num_clbits)
