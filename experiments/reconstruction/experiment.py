"""Tomography on a device: its circuits, and the estimates from their shots."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt, model_validator
from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.primitives import BitArray
from qiskit.transpiler.passes import BasisTranslator

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.reconstruction.calibration import CalibrationCircuits, followed_by
from qdecide.circuits.reconstruction.readout import Translation
from qdecide.circuits.transforms.simplifying import light_cone
from qdecide.circuits.transforms.structure import active_qubits, ready_position, with_instructions
from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.design.allocation import QUANTILE, calibration_ratios
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction import (
    ConvergenceError,
    EstimateWarning,
    StateEstimate,
    estimate_state,
)
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction.placement import calibration_on, is_coupled, placed_together
from qdecide.experiments.reconstruction.planning import Prospect, Rehearsal
from qdecide.experiments.reconstruction.request import TomographyRequest, circuit_name
from qdecide.experiments.reconstruction.result import (
    Marginals,
    TomographyResult,
    TomographyRun,
    TomographySweep,
    run_fields,
)
from qdecide.experiments.reconstruction.rounds import TomographyRounds
from qdecide.experiments.reconstruction.schedule import Tallies, added, datasets, rows_of, tally
from qdecide.experiments.runs.experiment import Choices

# Tasks whose shots are multiples of this go to a device in one job.
_UNIT = 10


class TomographyStudy(TomographyRequest):
    """A request that a device can resolve."""

    def resolve(self, device: Device, budget: int) -> "TomographyExperiment":
        readout, first, saved = self.readout, self.sources[0], self.calibration
        calibrate = device.is_noisy and saved is None if self.calibrate is None else self.calibrate
        if self.method == "minimax" and (calibrate or saved):
            raise InputError("the minimax estimator takes no calibration: turn it off")
        adapts = self.is_total and self.has_question()
        if self.precision is not None and not adapts:
            raise InputError(
                "a precision needs all the settings that determine a state, and a target or "
                "observables unless the circuit's ideal state can be computed"
            )
        # Where a transpiler has nothing to choose, the state stays on the circuit's own qubits.
        is_fixed = first.laid_out or not is_coupled(device.target)
        pins = self.physical_qubits or (first.origin[: self.qubits] if is_fixed else None)
        if saved is not None:
            pins = pins or (saved.physical_qubits and saved.physical_qubits[: self.qubits])
            saved = calibration_on(saved, device, readout, pins or ())
            pins = saved.physical_qubits or pins
            saved.detectors(self.povm, readout.systems)
        shots = max(1, budget // self.rows) if self.is_total else budget
        known_states, _ = CalibrationCircuits(readout).counts
        ratios = calibration_ratios(shots, self.rows // self.points, known_states, self.repeats)
        return TomographyExperiment(
            study=self,
            ratios=ratios if calibrate else None,
            saved=saved,
            adapts=adapts,
            unit=_UNIT if self.is_total and shots >= 200 else 1,
            is_lean=device.is_noisy,
            pins=pins,
            noise_digest=device.noise_digest if calibrate else None,
        )

    def part(self, qubits: Sequence[int]) -> "TomographyStudy":
        """Describe the same request as the tomography of some of its measured qubits."""
        circuit = self.sources[0].preparation
        # A measurement that the cut left last would be taken for a final one.
        circuit = circuit if circuit.num_clbits else light_cone(circuit, qubits)
        state = user_state(circuit, qubits, keep_clbits=self.postselect)
        source = self.sources[0].model_copy(update={"preparation": state.circuit})
        same = {name: getattr(self, name) for name in TomographyStudy.model_fields}
        own = {"sources": [source], "qubits": len(qubits), "labels": None, "groups": []}
        return TomographyStudy.model_validate(same | own)


class TomographyExperiment(TomographyRounds):
    """Each point is measured in its settings, and one calibration serves them all.

    Attributes:
        is_lean: Whether each setting has a circuit with only the pulses that it needs. Without
            noise, one circuit for all is as good and simulates faster.
        pins: The physical qubits of the state, where the transpiler is not to choose them.
        noise_digest: That of the simulator which the run calibrates.
    """

    kind: ClassVar[str] = "state-tomography"

    study: TomographyStudy
    is_lean: bool = False
    pins: tuple[NonNegativeInt, ...] | None = None
    noise_digest: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_unit(cls, stored: Any) -> Any:
        """The first folders of format 2 told a total by the experiment's `adapts` alone."""
        if isinstance(stored, dict) and "adapts" in stored and type(stored.get("study")) is dict:
            return stored | {"study": {"is_total": True} | stored["study"]}
        return stored

    def check_budget(self, budget: int) -> None:
        super().check_budget(budget)
        if self.study.method == "minimax":
            from qdecide.estimators.minimax.estimator import family_for

            copies = budget * len(self.study.settings)
            family_for(measurement_design(self.study.povm or "pauli", copies), None)

    def circuits(self) -> dict[str, QuantumCircuit]:
        wholes = [self.study.readout.circuit(each.preparation) for each in self.study.sources]
        return self.with_variants(wholes, QuantumCircuit.copy)

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        # This rewrites single-qubit gates in the device's own, and merges none of them.
        native = BasisTranslator(SessionEquivalenceLibrary, None, device.target)
        has_gates = bool(device.target.operation_names)
        return self.with_variants(self.placed(device), native if has_gates else QuantumCircuit.copy)

    def placed(self, device: Device) -> list[QuantumCircuit]:
        """Compile the readout's circuit of each source."""
        return placed_together(device, self.study.readout, self.study.sources, self.pins)

    def variants(self) -> list[str]:
        """Name the variants of the readout that any round may need."""
        lean = self.study.readout.variants(self.study.settings) if self.is_lean else [""]
        return list(dict.fromkeys(lean + [""] * self.adapts))

    def with_variants(
        self, wholes: Sequence[QuantumCircuit], native: Translation
    ) -> dict[str, QuantumCircuit]:
        """Give each source's circuit every ending that it needs, and add the calibration's."""
        readout, circuits = self.study.readout, {}
        endings = {name: readout.ending(wholes[0], name, native) for name in self.variants()}
        for source, whole in enumerate(wholes):
            head = with_instructions(whole, whole.data[: ready_position(whole) + 1])
            for variant, ending in endings.items():
                circuits[circuit_name(source, variant)] = followed_by(head, ending)
        if self.ratios is not None:
            circuits |= CalibrationCircuits(readout).circuits(wholes[0], native)
        return circuits

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        return self.schedule(size, choices).block(self.study, is_lean=self.is_lean)

    def score(self, block: Block, shots: Sequence[BitArray]) -> Tallies:
        return tally(block, (row for each in shots for row in rows_of(each)), self.study)

    def predict(self, device: Device, circuits: Mapping[str, QuantumCircuit], budget: int) -> str:
        return self.prospect(device, circuits, budget).phrase

    def prospect(
        self, device: Device, circuits: Mapping[str, QuantumCircuit], budget: int
    ) -> Prospect:
        """Work out what the run should give."""
        rehearsal = self.rehearsal(device, circuits)
        if not rehearsal.is_possible:
            return Prospect(self.expectation())
        if self.adapts:
            return rehearsal.of_rounds(self.first_shots(budget), budget)
        return rehearsal.of_schedule(self.schedule(budget, self.forecast(budget)[0].choices))

    def rehearsal(self, device: Device, circuits: Mapping[str, QuantumCircuit]) -> Rehearsal:
        """Model the run by the device's properties."""
        return Rehearsal(self.study, device, circuits, self.saved, self.ratios is not None)

    def conclude(self, scores: Sequence[Tallies], provenance: Provenance) -> Any:
        study, counts, places = self.study, added(scores), self.places(provenance.circuits)
        where = {"device": provenance.backend, "noise_digest": self.noise_digest}
        calibration = self.calibration(counts, physical_qubits=places, **where)
        data = datasets(counts, study, calibration, places[: study.qubits])
        shots = np.bincount([row.point for row in counts.rows], [row.shots for row in counts.rows])
        calibration_shots = sum(int(table[0].sum()) for table in counts.probes.values())
        run = TomographyRun(
            request=study,
            provenance=provenance,
            physical_qubits=places[: study.qubits],
            calibration=calibration,
            total_shots=int(shots.sum()) + calibration_shots,
            calibration_shots=calibration_shots,
        )
        if study.groups:
            return Marginals(data[0], partial(self._marginal, run, data[0]), **run_fields(run))
        results = []
        for point, own in enumerate(data):
            if study.is_sweep:
                report_progress("Estimating the sweep", point, study.points)
            spent = int(shots[point]) + calibration_shots
            results.append(self._result(replace(run, total_shots=spent), own, point))
        return TomographySweep(tuple(results), **run_fields(run)) if study.is_sweep else results[0]

    def places(self, circuits: Mapping[str, QuantumCircuit]) -> tuple[int, ...]:
        """Find the physical qubits of the state, followed by those of the readout's ancillas."""
        places = tuple(ready_qubits(next(iter(circuits.values())))[: self.study.readout.bits])
        # The ideal simulator has no qubits of its own, and leaves the pins unused.
        return self.pins if self.pins and self.pins != places[: len(self.pins)] else places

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

    def remarks(self, result: TomographyResult) -> list[str]:
        """List what a reader should know of how a state was measured."""
        study, source, remarks = result.request, result.request.source(result.point), []
        if source.dropped:
            verb = "s were" if source.dropped > 1 else " was"
            remarks.append(
                f"{source.dropped} final measurement{verb} dropped: this is the state before."
            )
        if idle := sorted({*range(study.qubits)} - {*active_qubits(source.preparation)}):
            remarks.append(f"No gate acts on the result's qubit {' or '.join(map(str, idle))}.")
        if study.postselect:
            kept, shots = result.data.shots, result.total_shots - result.calibration_shots
            remarks.append(
                f"Only the {kept:,} of {shots:,} shots in which {study.condition} were kept."
            )
        if self.ratios is not None:
            what = "Readout" if study.effects is None else "The whole POVM, gates included,"
            remarks.append(f"{what} was calibrated in the same run.")
        elif self.saved is not None:
            remarks.append("The measurement's errors were taken from the given calibration.")
        if self.adapts and study.povm is None:
            remarks.append(
                "The settings were chosen for what was asked, so other quantities are less precise "
                "than under equal shots."
            )
        return remarks

    def _result(self, run: TomographyRun, data: Dataset, point: int) -> TomographyResult:
        """Estimate one state, and say how it was measured."""
        estimate = self.estimate(data, seed := run.provenance.seed)
        shared = {field.name: getattr(estimate, field.name) for field in fields(estimate)}
        shared |= run_fields(run) | {"seed": seed}
        result = TomographyResult(**shared, data=data, point=point)
        remarks = (*result.remarks, *self.remarks(result), *self._shortfall(result))
        return replace(result, remarks=remarks)

    def _marginal(self, run: TomographyRun, wide: Dataset, qubits: list[int]) -> TomographyResult:
        data = wide.marginal(qubits)
        own: dict[str, Any] = {"calibration": data.calibration, "request": self.study.part(qubits)}
        return self._result(
            replace(run, physical_qubits=data.physical_qubits or (), **own), data, 0
        )

    def _shortfall(self, result: TomographyResult) -> list[str]:
        """A remark on a precision that was not reached, with its cause."""
        study, point, precision = self.study, result.point, self.study.precision
        if precision is None or (margin := study.margin(point, result)) <= precision:
            return []
        question = study.question(point, result.crossfit.state, result.detectors)
        # More shots improve a calibration only if it is the run's own.
        lasting = question.calibration_variances()[2 if self.ratios else 0 :].sum(axis=0).max()
        cause = "a larger cap on the shots would narrow it"
        if (floor := QUANTILE * lasting**0.5) > 0.8 * precision:
            cause = f"{study.lasting_errors} leave ± {floor:.2g} whatever the shots"
        return [
            f"The precision of {precision:g} was not reached: the margin is ± {margin:.2g}, "
            f"and {cause}."
        ]
