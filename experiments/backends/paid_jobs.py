"""The jobs that some blocks need: planning them, and making their shots into blocks again."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.ledger import Ledger, LedgerJob
from qdecide.experiments.backends.packing import Capacity, PackedJob, Piece, pack, whole_tasks
from qdecide.experiments.backends.runner import Program, Work
from qdecide.experiments.backends.tasks import Block, Task

# The states of a job that the service is not known to have.
UNSENT = ("planned", "sending")


class PaidJobs:
    """The recorded jobs that hold shots of the blocks `indices`. Making it writes nothing.

    Attributes:
        ledger: All jobs of the run.
        work: The run's blocks.
    """

    def __init__(
        self, program: Program, work: Work[Any], indices: Sequence[int], folder: Path
    ) -> None:
        self.ledger, self.work = Ledger(folder), work
        self._circuits, self._block = program.circuits, lru_cache(maxsize=8)(work.block)
        self._missing = dict.fromkeys(indices)
        self._numbers = [
            number
            for number, job in enumerate(self.ledger.jobs)
            if any(index in self._missing for index in job.blocks)
        ]

    def numbers(self, *states: str) -> list[int]:
        """The numbers of the jobs that are in one of these states."""
        return [number for number in self._numbers if self.ledger.jobs[number].state in states]

    def packed(self, *states: str) -> list[PackedJob]:
        """The content of the jobs that are in one of these states."""
        return [self.ledger.jobs[number].packed for number in self.numbers(*states)]

    def report_sent(self, device: str) -> None:
        """Report how many of the jobs have been sent."""
        total = len(self._numbers)
        report_progress(f"Sending jobs to {device}", total - len(self.numbers(*UNSENT)), total)

    def plan(self, capacities: Mapping[str, Capacity], *, retry: bool) -> None:
        """Plan jobs for the blocks that have none, and with `retry` plan the failed jobs again."""
        jobs = self.ledger.jobs
        for number in list(self._numbers):
            job = jobs[number]
            if retry and job.state == "failed":
                job = LedgerJob(blocks=job.blocks, attempt=job.attempt + 1, packed=job.packed)
            elif job.state == "done" and not self.ledger.shots_file(number).exists():
                job = job.model_copy(update={"state": "sent"})
            if not job.packed.pieces and (tasks := self._whole(job.blocks)):
                # A job of format 1 keeps its layout if it may have been sent. It may be too long.
                as_sent = PackedJob(min(task.shots for task in tasks), tasks)
                first, *more = pack(tasks, capacities) if job.state == "planned" else [as_sent]
                job = job.model_copy(update=self._content(first))
                self._add(more)
            jobs[number] = job
        taken = {index for job in jobs for index in job.blocks}
        self._check_pieces()
        self._add(pack(self._whole([i for i in self._missing if i not in taken]), capacities))

    def tasks(self, number: int) -> list[Task]:
        """What a job sends: a task for each circuit, or for each row of one without parameters."""
        shots, pieces = self.ledger.jobs[number].packed
        tasks = []
        for name, group in groupby(pieces, key=lambda piece: piece.circuit):
            columns = defaultdict(list)
            for piece in group:
                values, repeats = self._task(piece).parameters, piece.shots // shots
                rows = slice(piece.first_row, piece.first_row + piece.rows)
                for parameter in self._circuits[name].parameters:
                    columns[parameter.name].append(np.repeat(values[parameter.name][rows], repeats))
                if not columns:
                    tasks += [Task(name, shots)] * (piece.rows * repeats)
            if columns:
                tasks.append(Task(name, shots, {p: np.concatenate(c) for p, c in columns.items()}))
        return tasks

    def keep(self, number: int, results: Sequence[BitArray]) -> None:
        """Store a job's shots, given as an array for each of its `tasks`."""
        octets = np.concatenate([bits.array.ravel() for bits in results])
        pieces = self.ledger.jobs[number].packed.pieces
        ends = np.cumsum([p.rows * p.shots * self._octets(p.circuit) for p in pieces])
        self.ledger.write_shots(number, np.split(octets, ends[:-1]))

    def whole_blocks(self) -> Iterator[tuple[int, Block, list[BitArray]]]:
        """Yield, once each, the blocks all of whose jobs are done, with their tasks' shots."""
        jobs, done = self.ledger.jobs, self.numbers("done")
        waiting = {i for n in self._numbers if jobs[n].state != "done" for i in jobs[n].blocks}
        places = defaultdict(list)
        for number in done:
            for position, piece in enumerate(jobs[number].packed.pieces):
                places[piece.block].append((number, position, piece))
        for index in [index for index in self._missing if index not in waiting]:
            block = self._block(index)
            shots = [self._empty(task) for task in block.tasks]
            for number, position, piece in places[index]:
                corner = shots[piece.task].array[piece.first_row :, piece.first_shot :]
                self.ledger.read_shots(number, position, corner[: piece.rows, : piece.shots])
            yield index, block, shots
            del self._missing[index]
        for number in done:
            if not any(index in self._missing for index in jobs[number].blocks):
                self.ledger.shots_file(number).unlink(missing_ok=True)

    def _add(self, packed: Sequence[PackedJob]) -> None:
        for each in packed:
            self._numbers.append(len(self.ledger.jobs))
            self.ledger.jobs.append(LedgerJob(**self._content(each)))

    def _content(self, packed: PackedJob) -> dict[str, Any]:
        order = {name: place for place, name in enumerate(self._circuits)}
        pieces = sorted(packed.pieces, key=lambda piece: order[piece.circuit])
        blocks = sorted({piece.block for piece in pieces})
        return {"blocks": blocks, "packed": PackedJob(packed.shots, pieces)}

    def _check_pieces(self) -> None:
        """Refuse a record whose pieces do not make up their blocks, before anything is sent."""
        jobs = [self.ledger.jobs[number] for number in self._numbers]
        blocks = {index for job in jobs for index in job.blocks if index in self._missing}
        tasks = {task[:3]: task for task in self._whole(sorted(blocks))}
        lacking = Counter({key: task.rows * task.shots for key, task in tasks.items()})
        for job in jobs:
            for piece in job.packed.pieces:
                task = tasks.get(piece[:3])
                if (
                    task is not None
                    and 0 <= piece.first_row < piece.first_row + piece.rows <= task.rows
                    and 0 <= piece.first_shot < piece.first_shot + piece.shots <= task.shots
                    and job.packed.shots > 0
                    and piece.shots % job.packed.shots == 0
                ):
                    lacking[piece[:3]] -= piece.rows * piece.shots
        if any(lacking.values()):
            raise InputError(f"{self.ledger.file} is damaged: its jobs do not fit the run's blocks")

    def _whole(self, indices: Sequence[int]) -> list[Piece]:
        return whole_tasks((index, self._block(index)) for index in indices)

    def _task(self, piece: Piece) -> Task:
        return self._block(piece.block).tasks[piece.task]

    def _octets(self, circuit: str) -> int:
        return int(self._circuits[circuit].num_clbits + 7) // 8

    def _empty(self, task: Task) -> BitArray:
        array = np.zeros((task.rows, task.shots, self._octets(task.circuit)), dtype=np.uint8)
        return BitArray(array, self._circuits[task.circuit].num_clbits)
