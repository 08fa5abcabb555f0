"""Packing tasks, each with its own shots, into jobs that have one number of shots for all rows.

A row that needs more shots than its job has is repeated, so no shot is added or dropped.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from qdecide.experiments.backends.tasks import Block


class Piece(NamedTuple):
    """A rectangle of a task's table of rows and shots."""

    block: int
    task: int
    circuit: str
    first_row: int
    rows: int
    first_shot: int
    shots: int


@dataclass(frozen=True)
class JobLimits:
    """What one job may hold.

    Attributes:
        shots: The most shots of a row.
        capacity: For each circuit, the most rows and the most shots that a job has room for when it
            holds nothing else.
        overhead: How many further rows are worth sending to save one job.
    """

    shots: int
    capacity: Mapping[str, tuple[int, int]]
    overhead: int


@dataclass
class PackedJob:
    """Pieces whose shots are multiples of the job's. `load` is the fraction of it that is full."""

    shots: int
    pieces: list[Piece] = field(default_factory=list)
    load: float = 0.0


def whole_tasks(blocks: Iterable[tuple[int, Block]]) -> list[Piece]:
    """One piece for each task of some numbered blocks."""
    return [
        Piece(index, number, task.circuit, 0, task.rows, 0, task.shots)
        for index, block in blocks
        for number, task in enumerate(block.tasks)
        if task.total_shots
    ]


def pack(tasks: list[Piece], limits: JobLimits) -> list[PackedJob]:
    """Spread whole tasks over few jobs, each within the limits."""
    if not tasks:
        return []
    most = min(limits.shots, *(shots for _, shots in limits.capacity.values()))
    parts = _divide_shots(tasks, most, limits.overhead)
    jobs: list[PackedJob] = []
    filling: dict[int, PackedJob] = {}
    for task in tasks:
        first_shot, (rows, shots) = 0, limits.capacity[task.circuit]
        for unit, repeats in parts[task.shots]:
            room = min(rows, shots // unit)
            part = task._replace(first_shot=first_shot, shots=unit * repeats)
            for piece in _cut(part, unit, room):
                load = piece.rows * (piece.shots // unit) / room
                if unit not in filling or filling[unit].load + load > 1 + 1e-9:
                    filling[unit] = PackedJob(unit)
                    jobs.append(filling[unit])
                filling[unit].pieces.append(piece)
                filling[unit].load += load
            first_shot += part.shots
    return jobs


def _divide_shots(tasks: list[Piece], most: int, overhead: int) -> dict[int, list[tuple[int, int]]]:
    """Write each number of shots as pairs of a job's shots and a row's repeats in that job.

    Each number becomes a multiple of one large unit and a remainder. The remainders share a second
    unit, or else have jobs of their own. Of these ways, the one with the least to send is taken.
    """
    rows: Counter[int] = Counter()
    for task in tasks:
        rows[task.shots] += task.rows
    common = math.gcd(*rows)
    fewest = math.ceil(common / most)
    units = {most, *(shots for shots, _ in rows.most_common(20))}
    units |= {common << power for power in range(most.bit_length())}
    units |= {common // parts for parts in range(fewest, fewest + 100) if common % parts == 0}

    def divided(unit: int, is_shared: bool) -> dict[int, list[tuple[int, int]]]:
        shared = math.gcd(*(shots % unit for shots in rows))
        return {
            shots: [
                (size, amount // size)
                for size, amount in (
                    (unit, shots - shots % unit),
                    (shared if is_shared else shots % unit, shots % unit),
                )
                if amount
            ]
            for shots in rows
        }

    def effort(parts: dict[int, list[tuple[int, int]]]) -> int:
        sizes = {size for pairs in parts.values() for size, _ in pairs}
        sent = sum(rows[shots] * repeats for shots in rows for _, repeats in parts[shots])
        return overhead * len(sizes) + sent

    ways = (divided(u, shared) for u in sorted(units) if u <= most for shared in (True, False))
    return min(ways, key=effort)


def _cut(piece: Piece, unit: int, room: int) -> Iterator[Piece]:
    """Cut a piece into some that each take at most `room` rows of `unit` shots."""
    for shot in range(0, piece.shots, room * unit):
        shots = min(room * unit, piece.shots - shot)
        step = room // (shots // unit)
        for row in range(0, piece.rows, step):
            yield piece._replace(
                first_row=row,
                rows=min(step, piece.rows - row),
                first_shot=piece.first_shot + shot,
                shots=shots,
            )
