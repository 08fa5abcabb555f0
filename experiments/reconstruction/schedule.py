"""The shots of one block, as tasks for a backend, and their counts when they come back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit.primitives import BitArray

from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.circuits.reconstruction.readout import Readout
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.calibration.gates import SEQUENCES, fit_gate_errors
from qdecide.estimators.measurements.products import distinct_rows
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.runs.experiment import MAX_SHOTS, equal_parts

# For a point and a variant of the readout: the circuit's name, and the point's own parameters.
Locator: TypeAlias = Callable[[int, str], tuple[str, Mapping[str, float]]]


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

    def block(self, readout: Readout, locate: Locator, *, is_lean: bool) -> Block:
        """Make the tasks, with one for all the rows that share a circuit and a number of shots.

        Args:
            readout: The readout that the settings are of.
            locate: Finds the circuit of a point.
            is_lean: Whether each setting runs as the variant with the fewest gates.

        Returns:
            The block. Its metadata describe its rows in order, the calibration's last.
        """
        variants = readout.variants(self.settings) if is_lean else [""] * len(self.settings)
        groups = defaultdict(list)
        for row, (point, variant) in enumerate(zip(self.points.tolist(), variants, strict=True)):
            for shots in equal_parts(int(self.shots[row]), MAX_SHOTS):
                groups[locate(point, variant)[0], variant, shots].append(row)
        tasks = []
        for (name, variant, shots), rows in groups.items():
            values = [locate(point, variant)[1] for point in self.points[rows].tolist()]
            columns = {key: np.array([each[key] for each in values]) for key in values[0]}
            columns |= readout.parameters(self.settings[rows], variant)
            tasks += [Task(name, shots, columns)] * (1 if columns else len(rows))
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
    """The counts of one block.

    Attributes:
        rows: The counts of each setting.
        probes: Under the number of each calibration probe, its counts by system and outcome.
    """

    rows: list[SettingCounts]
    probes: dict[int, IntArray]


def tally(
    block: Block, shots: Sequence[BitArray], readout: Readout, postselect: Mapping[int, int]
) -> Tallies:
    """Count the shots of a block that a `Schedule` made.

    Args:
        block: The block.
        shots: The shots of each of its tasks.
        readout: The readout that decodes them.
        postselect: The value that some of the preparation's classical bits must have.

    Returns:
        The counts of the settings and of the calibration.
    """
    described, rows, found = block.metadata, _rows(shots), Tallies([], {})
    heralds = [readout.bits + clbit for clbit in postselect]
    for point, setting, bits in zip(described["points"], described["settings"], rows, strict=False):
        kept = (
            bits[(bits[:, heralds] == list(postselect.values())).all(axis=1)] if heralds else bits
        )
        outcomes, places = distinct_rows(readout.decode(kept))
        counts = np.bincount(places)
        found.rows.append(
            SettingCounts(int(point), int(described["round"]), setting, len(bits), outcomes, counts)
        )
    for probe, bits in zip(map(int, described["probes"]), rows, strict=True):
        if probe < len(SEQUENCES):
            outcomes, size = bits[:, : readout.qubits], 2
        else:
            outcomes, size = readout.decode(bits), readout.outcomes
        table = np.array([np.bincount(column, minlength=size) for column in outcomes.T])
        found.probes[probe] = found.probes.get(probe, 0) + table
    return found


def _rows(shots: Iterable[BitArray]) -> Iterator[NDArray[np.bool_]]:
    for each in shots:
        yield from each.to_bool_array(order="little").reshape(-1, each.num_shots, each.num_bits)


def probe_counts(scores: Iterable[Tallies]) -> dict[int, IntArray]:
    """Add up the counts of each calibration probe over some blocks, in the probes' order."""
    totals: dict[int, Any] = defaultdict(int)
    for score in scores:
        for probe, table in score.probes.items():
            totals[probe] += table
    return dict(sorted(totals.items()))


def measured_calibration(counts: Mapping[int, IntArray], **place: Any) -> Calibration:
    """Turn the counts of all probes into a calibration.

    Args:
        counts: What `probe_counts` gives.
        **place: The `device` and the `physical_qubits` to record.

    Returns:
        The calibration, with the errors of the gates if their sequences were measured.
    """
    sequences = [table for probe, table in counts.items() if probe < len(SEQUENCES)]
    known = [table for probe, table in counts.items() if probe >= len(SEQUENCES)] or sequences[:2]
    if len(sequences) == len(SEQUENCES):
        place["gate_errors"] = [fit_gate_errors(each) for each in np.stack(sequences, axis=1)]
    return Calibration(counts=list(np.stack(known, axis=1)), **place)
