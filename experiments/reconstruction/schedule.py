"""The shots of one block, as tasks for a backend, and their counts when they come back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit.primitives import BitArray

from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.calibration.gates import SEQUENCES, fit_gate_errors
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.products import distinct_rows
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.reconstruction.request import TomographyRequest, circuit_name
from qdecide.experiments.runs.experiment import MAX_SHOTS, equal_parts

# The classical bits that one circuit read, from bit 0 on, and how often it read each string.
Row: TypeAlias = tuple[NDArray[np.bool_], FloatArray]


@dataclass(frozen=True)
class Schedule:
    """What one block measures. The arrays have an entry for each setting of each point.

    Attributes:
        points: Which state is measured, such as the step of a sweep.
        settings: The setting of the readout.
        shots: The shots that it gets.
        known_shots: The shots of each of the calibration's known states.
        gate_shots: The shots of each of the calibration's sequences of repeated gates.
        round: The number of the round.
    """

    points: IntArray
    settings: FloatArray
    shots: IntArray
    known_shots: int = 0
    gate_shots: int = 0
    round: int = 0

    def block(self, request: TomographyRequest, *, is_lean: bool) -> Block:
        """Make the tasks, with one for all the rows that share a circuit and a number of shots.

        The block's metadata describe its rows in order, the calibration's last.
        """
        readout, groups, tasks = request.readout, defaultdict(list), []
        variants = readout.variants(self.settings) if is_lean else [""] * len(self.settings)
        for row, source in enumerate((self.points % len(request.sources)).tolist()):
            for shots in equal_parts(int(self.shots[row]), MAX_SHOTS):
                groups[source, variants[row], shots].append(row)
        for (source, variant, shots), rows in groups.items():
            swept = (each.name for each in request.sources[source].preparation.parameters)
            columns = {name: request.values[name][self.points[rows]] for name in swept}
            columns |= readout.parameters(self.settings[rows], variant)
            tasks += [Task(circuit_name(source, variant), shots, columns)] * (
                1 if columns else len(rows)
            )
        probes = []
        for index, probe in enumerate(CalibrationCircuits(readout).probes):
            columns = {key: np.array([value]) for key, value in probe.parameters.items()}
            wanted = self.known_shots if probe.is_known_state else self.gate_shots
            for shots in equal_parts(wanted, MAX_SHOTS):
                tasks.append(Task(probe.circuit, shots, columns))
                probes.append(index)
        order = [row for rows in groups.values() for row in rows]
        metadata = {"points": self.points[order], "settings": self.settings[order]}
        return Block(tasks, metadata | {"probes": np.array(probes), "round": np.array(self.round)})


class SettingCounts(NamedTuple):
    """The outcomes of one row of a block, with a column for each system, and their counts."""

    point: int
    round: int
    setting: FloatArray
    shots: int
    outcomes: NDArray[np.integer[Any]]
    counts: IntArray


class Tallies(NamedTuple):
    """The counts of one or more blocks.

    Attributes:
        rows: The counts of each setting.
        probes: Under the number of each calibration probe, its counts by system and outcome.
    """

    rows: list[SettingCounts]
    probes: dict[int, IntArray]


def tally(block: Block, rows: Iterable[Row], request: TomographyRequest) -> Tallies:
    """Count the shots of each row of a block that a `Schedule` made."""
    described, readout, found = block.metadata, request.readout, Tallies([], {})
    heralds, rows = [readout.bits + clbit for clbit in request.postselect], iter(rows)
    for point, setting in zip(described["points"].tolist(), described["settings"], strict=True):
        bits, times = next(rows)
        shots = int(times.sum())
        if heralds:
            is_kept = (bits[:, heralds] == list(request.postselect.values())).all(axis=1)
            bits, times = bits[is_kept], times[is_kept]
        outcomes, places = distinct_rows(readout.decode(bits))
        counts = np.bincount(places, times).astype(np.int64)
        found.rows.append(
            SettingCounts(int(point), int(described["round"]), setting, shots, outcomes, counts)
        )
    for probe, (bits, times) in zip(map(int, described["probes"]), rows, strict=True):
        if probe < len(SEQUENCES):
            outcomes, size = bits[:, : readout.qubits], 2
        else:
            outcomes, size = readout.decode(bits), readout.outcomes
        table = np.array([np.bincount(column, times, size) for column in outcomes.T], np.int64)
        found.probes[probe] = found.probes.get(probe, 0) + table
    return found


def rows_of(shots: BitArray) -> Iterator[Row]:
    """Unpack each row of a task's shots."""
    for bits in shots.to_bool_array(order="little").reshape(-1, shots.num_shots, shots.num_bits):
        yield bits, np.ones(len(bits))


def added(scores: Sequence[Tallies]) -> Tallies:
    """Join the counts of some blocks, with the probes in their order."""
    probes: dict[int, Any] = defaultdict(int)
    for score in scores:
        for probe, table in score.probes.items():
            probes[probe] += table
    return Tallies([row for score in scores for row in score.rows], dict(sorted(probes.items())))


def measured_calibration(counts: Tallies, **place: Any) -> Calibration:
    """Turn the counts of all probes into a calibration, which records any given `place`."""
    sequences = [table for probe, table in counts.probes.items() if probe < len(SEQUENCES)]
    known = list(counts.probes.values())[len(sequences) :] or sequences[:2]
    if len(sequences) == len(SEQUENCES):
        place["gate_errors"] = [fit_gate_errors(each) for each in np.stack(sequences, axis=1)]
    return Calibration(counts=list(np.stack(known, axis=1)), **place)


def datasets(
    counts: Tallies,
    request: TomographyRequest,
    calibration: Calibration | None,
    physical_qubits: tuple[int, ...] | None = None,
) -> list[Dataset]:
    """Gather the counts of each point, with a record for each setting of each round."""
    merged = defaultdict(list)
    for row in counts.rows:
        if len(row.counts):
            merged[row.point, row.round, row.setting.tobytes()].append(row)
    records: list[list[CountRecord]] = [[] for _ in range(request.points)]
    for (point, round_, _), rows in merged.items():
        record = CountRecord(
            request.readout.measurement(rows[0].setting),
            np.concatenate([row.outcomes for row in rows]),
            np.concatenate([row.counts for row in rows]),
            prepared=request.readout.preparation(rows[0].setting),
            round=round_,
            physical_qubits=physical_qubits,
            tags=request.values_at(point),
        )
        records[point].append(record)
    if request.postselect and not all(records):
        where = f" at point {records.index([])}" * request.is_sweep
        raise InputError(f"there is no shot{where} in which {request.condition}")
    return [Dataset(tuple(each), calibration) for each in records]
