"""Tomography in settings that are fixed beforehand: measuring, calibrating and estimating."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.circuits.reconstruction.readout import Translation
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.design.allocation import calibration_ratios
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.estimate import EstimateWarning, estimate_state
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.sampler import ConvergenceError
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction import variants
from qdecide.experiments.reconstruction.placement import is_coupled
from qdecide.experiments.reconstruction.planning import Rehearsal
from qdecide.experiments.reconstruction.request import TomographyRequest
from qdecide.experiments.reconstruction.result import TomographyResult, TomographySweep
from qdecide.experiments.reconstruction.schedule import (
    Schedule,
    Tallies,
    measured_calibration,
    probe_counts,
    tally,
)
from qdecide.experiments.runs.experiment import (
    Choices,
    Experiment,
    History,
    Round,
    equal_parts,
)

# The most bits that one block reads, which bounds its memory and its time.
BLOCK_BITS = 2**25


class TomographyStudy(TomographyRequest):
    """A request whose budget counts the shots of each setting."""

    def resolve(self, device: Device, budget: int) -> "TomographyExperiment":
        return TomographyExperiment(study=self, **self.choices_for(device, budget))

    def choices_for(self, device: Device, budget: int) -> dict[str, Any]:
        """Settle the fields of a `TomographyExperiment`, for so many shots of each setting."""
        readout, first, saved = self.readout, self.sources[0], self.calibration
        calibrate = device.is_noisy and saved is None if self.calibrate is None else self.calibrate
        if self.method == "minimax" and (calibrate or saved):
            raise InputError("the minimax estimator takes no calibration: turn it off")
        # Where a transpiler has nothing to choose, the state stays on the circuit's own qubits.
        is_fixed = first.laid_out or not is_coupled(device.target)
        pins = self.physical_qubits or (first.origin[: self.qubits] if is_fixed else None)
        if saved is not None:
            pins = pins or (saved.physical_qubits and saved.physical_qubits[: self.qubits])
            saved = variants.calibration_on(saved, device, readout, pins or ())
            pins = saved.physical_qubits or pins
            saved.detectors(self.povm, readout.systems)
        known_states, _ = CalibrationCircuits(readout).counts
        ratios = calibration_ratios(budget, self.rows // self.points, known_states, self.repeats)
        return {
            "ratios": ratios if calibrate else None,
            "is_lean": device.is_noisy,
            "pins": pins,
            "saved": saved,
        }


class TomographyExperiment(Experiment[Tallies, Any]):
    """Each point is measured in each setting, and one calibration serves them all.

    Attributes:
        ratios: The shots of each known state and of each sequence of gates, over those of a
            setting. None means that the run does not calibrate.
        is_lean: Whether each setting has a circuit with only the pulses that it needs. Without
            noise, one circuit for all is as good and simulates faster.
        pins: The physical qubits of the state, where the transpiler is not to choose them.
        saved: The user's calibration, for those qubits in their order.
    """

    kind: ClassVar[str] = "state-tomography"

    study: TomographyStudy
    ratios: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    is_lean: bool = False
    pins: tuple[NonNegativeInt, ...] | None = None
    saved: Calibration | None = None

    def check_budget(self, budget: int) -> None:
        if self.study.method == "minimax":
            from qdecide.estimators.minimax.problem import family_for

            copies = budget * len(self.study.settings)
            family_for(measurement_design(self.study.povm or "pauli", copies), None)

    def circuits(self) -> dict[str, QuantumCircuit]:
        wholes = [self.study.readout.circuit(each.preparation) for each in self.study.sources]
        return self.with_variants(wholes, QuantumCircuit.copy)

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        wholes = variants.placed_together(device, self.study.readout, self.study.sources, self.pins)
        return self.with_variants(wholes, variants.translation_for(device))

    def possible_variants(self) -> list[str]:
        """Name the variants of the readout that any round may need on a noisy device."""
        return self.study.readout.variants(self.study.settings)

    def block_sizes(self, budget: int) -> list[int]:
        probes = np.dot(self.ratios or (0, 0), CalibrationCircuits(self.study.readout).counts)
        return equal_parts(budget, self.block_shots // (self.study.rows + int(probes)) or 1)

    @property
    def block_shots(self) -> int:
        """The most shots in one block."""
        return BLOCK_BITS // max(16, self.study.readout.bits)

    def next_round(self, history: History[Tallies]) -> Round | None:
        return Round(sizes=self.block_sizes(history.remaining), choices=self.drawn(history))

    def drawn(self, history: History[Tallies]) -> dict[str, FloatArray]:
        """Draw a random subset of the settings, if one was asked for, once for the whole run."""
        if self.study.subset is None:
            return {}
        first = History[Tallies](history.budget, seed=history.seed)
        rows = first.rng.choice(len(self.study.settings), self.study.subset, replace=False)
        return {"settings": self.study.settings[np.sort(rows)]}

    def schedule(self, size: int, choices: Choices) -> Schedule:
        """Say what a block measures, given its size and the choices of its round."""
        study = self.study
        settings = choices.get("settings", study.settings)
        weights = np.ones(len(settings)) if study.weights is None else study.weights
        known, gates = (int(np.ceil(size * ratio - 1e-6)) for ratio in self.ratios or (0, 0))
        return Schedule(
            np.repeat(np.arange(study.points), len(settings)),
            np.tile(settings, (study.points, 1)),
            np.tile(np.rint(size * weights).astype(np.int64), study.points),
            known,
            gates,
        )

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        def locate(point: int, variant: str) -> tuple[str, Mapping[str, float]]:
            name = variants.circuit_name(point % len(self.study.sources), variant)
            unbound = (each.name for each in self.study.source(point).preparation.parameters)
            return name, {key: self.study.values[key][point] for key in unbound}

        return self.schedule(size, choices).block(self.study.readout, locate, is_lean=self.is_lean)

    def score(self, block: Block, shots: Sequence[BitArray]) -> Tallies:
        return tally(block, shots, self.study.readout, self.study.postselect)

    def predict(self, device: Device, circuits: Mapping[str, QuantumCircuit], budget: int) -> str:
        schedule = self.schedule(budget, self.drawn(History(budget)))
        return self.rehearsal(device, circuits).of_schedule(schedule)

    def rehearsal(self, device: Device, circuits: Mapping[str, QuantumCircuit]) -> Rehearsal:
        """Work out what the run should give."""
        return Rehearsal(self.study, device, circuits, self.saved)

    def calibration(self, scores: Sequence[Tallies], **place: Any) -> Calibration | None:
        """Return the run's own calibration so far, under any given `place`, or the saved one."""
        counts = probe_counts(scores)
        return measured_calibration(counts, **place) if counts else self.saved

    def datasets(
        self,
        scores: Sequence[Tallies],
        calibration: Calibration | None,
        physical_qubits: tuple[int, ...] | None = None,
    ) -> list[Dataset]:
        """Gather the counts of each point, with a record for each setting of each round."""
        study, merged = self.study, defaultdict(list)
        for row in (row for score in scores for row in score.rows if len(row.counts)):
            merged[row.point, row.round, row.setting.tobytes()].append(row)
        records: list[list[CountRecord]] = [[] for _ in range(study.points)]
        for (point, round_, _), rows in merged.items():
            record = CountRecord(
                study.readout.measurement(rows[0].setting),
                np.concatenate([row.outcomes for row in rows]),
                np.concatenate([row.counts for row in rows]),
                prepared=study.readout.preparation(rows[0].setting),
                round=round_,
                physical_qubits=physical_qubits,
                tags=study.values_at(point),
            )
            records[point].append(record)
        if study.postselect and not all(records):
            where = f" at point {records.index([])}" * study.is_sweep
            raise InputError(f"there is no shot{where} in which {_condition(study.postselect)}")
        return [Dataset(tuple(each), calibration) for each in records]

    def conclude(self, scores: Sequence[Tallies], provenance: Provenance) -> Any:
        study, results = self.study, []
        datasets, shots, calibration_shots = self.gathered(scores, provenance)
        for point, data in enumerate(datasets):
            if study.is_sweep:
                report_progress("Estimating the sweep", point, study.points)
            results.append(self.result(point, data, shots[point], calibration_shots, provenance))
        return TomographySweep(tuple(results)) if study.is_sweep else results[0]

    def result(
        self, point: int, data: Dataset, shots: int, calibration_shots: int, provenance: Provenance
    ) -> TomographyResult:
        """Estimate the state of one point, and say how it was measured."""
        estimate = self.estimate(data, provenance.seed)
        shared = {field.name: getattr(estimate, field.name) for field in fields(estimate)}
        remarks = (*estimate.remarks, *self.remarks(point, data, shots, estimate))
        shared |= {"seed": provenance.seed, "remarks": remarks}
        return TomographyResult(
            **shared,
            data=data,
            request=self.study,
            point=point,
            provenance=provenance,
            total_shots=shots + calibration_shots,
            calibration_shots=calibration_shots,
        )

    def gathered(
        self, scores: Sequence[Tallies], provenance: Provenance
    ) -> tuple[list[Dataset], list[int], int]:
        """Return each point's data, each point's shots, and the calibration's shots."""
        study, shots = self.study, [0] * self.study.points
        places = self.places(provenance.circuits)
        calibration = self.calibration(scores, device=provenance.backend, physical_qubits=places)
        for row in (row for score in scores for row in score.rows):
            shots[row.point] += row.shots
        calibration_shots = sum(int(table[0].sum()) for table in probe_counts(scores).values())
        return self.datasets(scores, calibration, places[: study.qubits]), shots, calibration_shots

    def places(self, circuits: Mapping[str, QuantumCircuit]) -> tuple[int, ...]:
        """Find the physical qubits of the state, followed by those of the readout's ancillas."""
        places = variants.read_qubits(circuits, self.study.readout)
        # The ideal simulator has no qubits of its own, and leaves the pins unused.
        return self.pins if self.pins and self.pins != places[: len(self.pins)] else places

    def quick_estimate(self, data: Dataset) -> StateEstimate:
        """Estimate one state between rounds, with the intervals that its result would have."""
        return estimate_state(data, method="linear")

    def estimate(self, data: Dataset, seed: int) -> StateEstimate:
        """Estimate one state by the method that was asked for."""
        study, fit = self.study, partial(estimate_state, data, seed=seed)
        try:
            return fit(
                method=study.method, prior=study.prior, effective_draws=study.effective_draws
            )
        except ConvergenceError:
            # Raising would lose counts that may have cost device time.
            remark = (
                "The sampler did not converge, so the state is a hedged maximum likelihood fit. "
                "Estimate its counts again with a larger max_steps."
            )
            warnings.warn(remark, EstimateWarning, stacklevel=2)
            return replace(fit(method="hedged"), remarks=(remark,))

    def remarks(self, point: int, data: Dataset, shots: int, estimate: StateEstimate) -> list[str]:
        """List what a reader should know of how a point was measured."""
        study, source, remarks = self.study, self.study.source(point), []
        if source.dropped:
            verb = "s were" if source.dropped > 1 else " was"
            remarks.append(
                f"{source.dropped} final measurement{verb} dropped: this is the state before."
            )
        if idle := sorted({*range(study.qubits)} - {*active_qubits(source.preparation)}):
            remarks.append(f"No gate acts on the result's qubit {' or '.join(map(str, idle))}.")
        if study.postselect:
            condition = _condition(study.postselect)
            remarks.append(
                f"Only the {data.shots:,} of {shots:,} shots in which {condition} were kept."
            )
        if self.ratios is not None:
            what = "Readout" if study.effects is None else "The whole POVM, gates included,"
            remarks.append(f"{what} was calibrated in the same run.")
        elif self.saved is not None:
            remarks.append("The measurement's errors were taken from the given calibration.")
        return remarks

    def with_variants(
        self, wholes: Sequence[QuantumCircuit], native: Translation
    ) -> dict[str, QuantumCircuit]:
        """Make all the run's circuits from each source's, as `all_variants` does."""
        names = dict.fromkeys(self.possible_variants()) if self.is_lean else [""]
        readout, calibrate = self.study.readout, self.ratios is not None
        return variants.all_variants(wholes, readout, names, native, calibrate=calibrate)


def _condition(postselect: Mapping[int, int]) -> str:
    return " and ".join(f"classical bit {bit} is {value}" for bit, value in postselect.items())
