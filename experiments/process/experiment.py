"""Process tomography as the tomography of a Choi state, with the same rounds and calibration."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, CircuitInstruction

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.process.readout import START, ProcessReadout, process_alone, start_position
from qdecide.circuits.reconstruction.readout import Translation
from qdecide.circuits.transforms.structure import indices_of, with_instructions
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.choi import trace_neutral
from qdecide.estimators.data.calibration import Detector
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.process.channels import is_unitary
from qdecide.estimators.process.estimate import estimate_choi_state
from qdecide.estimators.process.settings import ProcessQuestion
from qdecide.estimators.process.spam import rough_shifts, with_inputs
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.experiments.backends.compiling import compile_for, live_target
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.noise import with_noise
from qdecide.experiments.process.estimate import ProcessEstimate
from qdecide.experiments.process.result import ProcessResult, ProcessSweep
from qdecide.experiments.process.saved import warn_of
from qdecide.experiments.process.targets import circuit_channel, without_noise
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction.experiment import TomographyExperiment, TomographyStudy
from qdecide.experiments.reconstruction.planning import Rehearsal
from qdecide.experiments.reconstruction.request import SHOTS, circuit_name
from qdecide.experiments.reconstruction.result import TomographyResult, run_fields
from qdecide.experiments.reconstruction.schedule import Tallies

# Where no target is named, the whole channel is wanted too, and all settings alike get this share.
EVEN_SHARE = 0.5


class ProcessStudy(TomographyStudy):
    """A request for the channels of circuits. Its states and targets are their Choi states.

    A setting is a pair of an input and a basis.
    """

    @cached_property
    def readout(self) -> ProcessReadout:
        return ProcessReadout(self.qubits)

    @property
    def determines_state(self) -> bool:
        return True

    def ideal(self, point: int) -> ComplexArray | None:
        if point not in self._ideals:
            process = without_noise(self.preparation(point))
            self._ideals[point] = circuit_channel(process, self.qubits)
        return self._ideals[point]

    def question(
        self, point: int, state: ComplexArray, detectors: Sequence[Detector]
    ) -> ProcessQuestion:
        asked = super().question(point, state, detectors)
        constraint = partial(trace_neutral, input_dim=2**self.qubits)
        return ProcessQuestion(
            asked.state, asked.operators, detectors, constraint, shifts=rough_shifts
        )

    def has_question(self) -> bool:
        # Near any other target the fidelity is flat, and its slope in a first round is only noise.
        return super().has_question() and (
            self.precision is not None
            or all(is_unitary(np.asarray(self.target(point))) for point in range(self.points))
        )

    @property
    def usual_shots(self) -> int:
        """What the usual four inputs for each qubit take."""
        return int(SHOTS * 12**self.qubits)

    def resolve(self, device: Device, budget: int) -> TomographyExperiment:
        return ProcessExperiment(**dict(super().resolve(device, budget)))

    def expectation(self) -> str:
        channels = f"{self.points} channels" if self.is_sweep else "the channel"
        return f"{channels} of {self.qubits} qubit{'s' * (self.qubits > 1)}"


class ProcessRehearsal(Rehearsal):
    """The channels of a request and their calibration, as a device's properties predict them."""

    def state(self, point: int) -> ComplexArray | None:
        process = self.request.preparation(point)
        if self.has_noise(point):
            process = process_alone(with_noise(self.compiled(point), self.device.target))
        return circuit_channel(process, self.request.qubits)

    def detectors(self, known_shots: float, gate_shots: float) -> list[Detector]:
        return with_inputs(super().detectors(known_shots, gate_shots))


class ProcessExperiment(TomographyExperiment):
    """Each point gets every Pauli input in every Pauli setting, and all share a calibration."""

    kind: ClassVar[str] = "process-tomography"

    study: ProcessStudy

    def placed(self, device: Device) -> list[QuantumCircuit]:
        return [_in_place(device, each, self.study.qubits) for each in super().placed(device)]

    def with_variants(
        self, wholes: Sequence[QuantumCircuit], native: Translation
    ) -> dict[str, QuantumCircuit]:
        bare = [with_instructions(each, each.data[start_position(each) :]) for each in wholes]
        circuits = super().with_variants(bare, native)
        for variant in self.variants():
            opening = self.study.readout.opening(wholes[0], variant, native)
            for index in range(len(wholes)):
                circuit = circuits[circuit_name(index, variant)]
                circuit.compose(opening, range(opening.num_qubits), front=True, inplace=True)
        return circuits

    def rehearsal(self, device: Device, circuits: Mapping[str, QuantumCircuit]) -> Rehearsal:
        return ProcessRehearsal(self.study, device, circuits, self.saved, self.ratios is not None)

    def quick_estimate(self, data: Dataset) -> StateEstimate:
        return estimate_choi_state(data, "hedged")

    def estimate(self, data: Dataset, seed: int) -> StateEstimate:
        found = estimate_choi_state(data, self.study.method)
        warn_of(ProcessEstimate(found))
        return found

    def conclude(self, scores: Sequence[Tallies], provenance: Provenance) -> Any:
        found = super().conclude(scores, provenance)
        if not self.study.is_sweep:
            return ProcessResult(found, **run_fields(found))
        results = tuple(ProcessResult(each, **run_fields(each)) for each in found)
        return ProcessSweep(results, found, **run_fields(found))

    def remarks(self, result: TomographyResult) -> list[str]:
        remarks = []
        if self.study.source(result.point).dropped:
            remarks.append("The circuit's final measurements were dropped.")
        if self.ratios is not None:
            remarks.append("Preparation and readout were calibrated in the same run.")
        elif self.saved is not None:
            what = "readout" if self.saved.gate_errors is None else "preparation and readout"
            remarks.append(f"The errors of {what} were taken from the given calibration.")
        elif self.is_lean:
            remarks.append("Without a calibration, errors of preparation and readout count too.")
        return remarks

    def first_shots(self, budget: int) -> FloatArray:
        shots, study = super().first_shots(budget), self.study
        if not study.targets and study.precision is None:
            shots[0] = max(shots[0], EVEN_SHARE * budget // (study.rows * self.unit) * self.unit)
        return shots


def _in_place(device: Device, compiled: QuantumCircuit, qubits: int) -> QuantumCircuit:
    """Undo the net movement that routing gave a process, by swaps that become part of it.

    The calibration of a physical qubit then holds for both ends of one qubit of the process.
    """
    cut, ends = start_position(compiled), ready_qubits(compiled)[:qubits]
    starts = list(indices_of(compiled, compiled.data[cut].qubits[:qubits]))
    if starts == ends:
        return compiled
    couplers = live_target(device.target).build_coupling_map().graph.to_undirected(multigraph=False)
    swaps, moves = QuantumCircuit(compiled.num_qubits), dict(zip(ends, starts, strict=True))
    for pair in rustworkx.graph_token_swapper(couplers, moves, seed=0):
        swaps.swap(*pair)
    native = compile_for(device, swaps, layout=range(swaps.num_qubits), optimise=False)
    head = compiled.copy_empty_like().compose(native)
    barrier = CircuitInstruction(Barrier(qubits, label=START), [head.qubits[each] for each in ends])
    return with_instructions(compiled, [barrier, *head.data, *compiled.data[cut + 1 :]])
