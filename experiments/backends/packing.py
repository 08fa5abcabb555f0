"""Packing tasks, each with its own shots, into jobs that have one number of shots for all rows.

A row that needs more shots than its job has is repeated, so no shot is added or dropped.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

# For each number of shots, its parts: the shots of their job, where they begin, and their length.
_Parts: TypeAlias = dict[int, list[tuple[int, int, int]]]


class Piece(NamedTuple):
    """A rectangle of a task's table of rows and shots.

    Attributes:
        block: The number of the task's block in its run.
        task: The number of the task in its block.
        circuit: The name of the task's circuit.
        first_row: Where its rows begin.
        rows: How many rows it has.
        first_shot: Where its shots begin in each of those rows.
        shots: How many shots of each row it has.
        delay: The seconds that delays whose length is a parameter add to each shot.
    """

    block: int
    task: int
    circuit: str
    first_row: int
    rows: int
    first_shot: int
    shots: int
    delay: float = 0.0


class PackedJob(NamedTuple):
    """The shots of each row of a job, and its pieces, whose shots are multiples of those."""

    shots: int
    pieces: list[Piece]

    @property
    def total_shots(self) -> int:
        """The shots of all its rows together."""
        return sum(piece.rows * piece.shots for piece in self.pieces)

    @property
    def rows(self) -> int:
        """The number of rows that are sent, with every repeat."""
        return self.total_shots // self.shots


class Capacity(NamedTuple):
    """What a job has room for when it holds only one circuit.

    Attributes:
        rows: The most rows.
        shots: The most shots of one row.
        total_shots: The most shots of all rows together.
        row_cost: The trouble of sending one more row, as a fraction of that of one more job.
    """

    rows: int
    shots: int
    total_shots: int
    row_cost: float


def pack(tasks: list[Piece], capacity_of: Callable[[str, float], Capacity]) -> list[PackedJob]:
    """Spread whole tasks over few jobs.

    Args:
        tasks: Pieces that hold all the shots of their rows.
        capacity_of: Gives what a job has room for, from a piece's `circuit` and `delay`.

    Returns:
        Jobs that hold each shot of each task exactly once.

    Examples:
        >>> tasks = [Piece(0, 0, "a", 0, 9, 0, 100), Piece(0, 1, "a", 0, 2, 0, 250)]
        >>> jobs = pack(tasks, lambda circuit, delay: Capacity(99, 999, 9999, 0.01))
        >>> [(job.shots, job.rows) for job in jobs]
        [(50, 28)]
    """
    if not tasks:
        return []
    capacities = [capacity_of(task.circuit, task.delay) for task in tasks]
    parts = _divide_shots(tasks, capacities)
    jobs: list[PackedJob] = []
    # For each number of shots, the job that is being filled and the fraction of it that is free.
    filling: dict[int, PackedJob] = {}
    free: defaultdict[int, float] = defaultdict(float)
    for task, capacity in zip(tasks, capacities, strict=True):
        for unit, first_shot, shots in parts[task.shots]:
            room = min(capacity.rows, capacity.total_shots // unit)
            rest = [
                task if shots == task.shots else task._replace(first_shot=first_shot, shots=shots)
            ]
            while rest:
                if (fits := int(free[unit] * room + 1e-6)) == 0:
                    filling[unit], free[unit], fits = PackedJob(unit, []), 1.0, room
                    jobs.append(filling[unit])
                piece, *left = _cut(rest.pop(), fits * unit)
                rest += left
                filling[unit].pieces.append(piece)
                free[unit] -= piece.rows * piece.shots / (unit * room)
    return jobs


def _divide_shots(tasks: list[Piece], capacities: list[Capacity]) -> _Parts:
    """Cut each number of shots into parts, which go to jobs with different numbers of shots.

    Each number becomes a multiple of one large unit and a remainder. The remainders share a second
    unit, or else have jobs of their own. Of these ways, the one with the least to send is taken.
    """
    most = min(min(each.shots, each.total_shots) for each in set(capacities))
    weights: defaultdict[int, float] = defaultdict(float)
    for task, capacity in zip(tasks, capacities, strict=True):
        weights[task.shots] += task.rows * capacity.row_cost
    common = math.gcd(*weights)
    fewest = math.ceil(common / most)
    units = {most, *sorted(weights, key=weights.__getitem__)[-20:]}
    units |= {common << power for power in range(most.bit_length())}
    units |= {common // parts for parts in range(fewest, fewest + 100) if common % parts == 0}

    def divided(unit: int, is_shared: bool) -> _Parts:
        shared, parts = math.gcd(*(shots % unit for shots in weights)), {}
        for shots in weights:
            rest = shots % unit
            both = (unit, 0, shots - rest), (shared if is_shared else rest, shots - rest, rest)
            parts[shots] = [part for part in both if part[2]]
        return parts

    def effort(parts: _Parts) -> float:
        sizes = {size for each in parts.values() for size, _, _ in each}
        sent = (weights[n] * (shots // size) for n in weights for size, _, shots in parts[n])
        return len(sizes) + sum(sent)

    ways = (divided(u, shared) for u in sorted(units) if u <= most for shared in (True, False))
    return min(ways, key=effort)


def _cut(piece: Piece, shots: int) -> list[Piece]:
    """A first part of a piece that has at most this many shots in all, and then what is left."""
    if piece.rows * piece.shots <= shots:
        return [piece]
    rows = min(piece.rows, max(1, shots // piece.shots))
    head = piece._replace(rows=rows, shots=min(shots, piece.shots))
    below = piece._replace(first_row=piece.first_row + rows, rows=piece.rows - rows)
    beside = head._replace(first_shot=head.first_shot + head.shots, shots=piece.shots - head.shots)
    return [part for part in (head, below, beside) if part.rows and part.shots]
