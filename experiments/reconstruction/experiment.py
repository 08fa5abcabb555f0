"""The study that measures a user's state, calibrates the measurement and estimates."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import product
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.povm.naimark import povm_circuit
from qdecide.circuits.reconstruction.readout import Readout, known_state_circuit
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.labels import CountTable, LabelledCounts
from qdecide.estimators.data.limits import MAX_QUBITS
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.reconstruction.estimate import EstimateWarning, estimate_state
from qdecide.estimators.reconstruction.posterior.chains import ConvergenceError
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.schema import ComplexField
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction.placement import as_written, calibration_for, layout_for
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.runs.experiment import (
    MAX_SHOTS,
    Choices,
    Experiment,
    Study,
    equal_parts,
    vector_parameters,
)

MAX_REPEATS = 1000
_BLOCK_EXECUTIONS = 2_000_000


class Tallies(NamedTuple):
    """Counts by setting and outcome; and by system, known state and outcome."""

    counts: IntArray
    calibration: IntArray


class TomographyStudy(Study[TomographyResult]):
    """Measure the first `qubits` qubits of `preparation`, by `effects` or else by Pauli settings.

    `origin`, `laid_out` and `dropped` are those of `UserState`. `calibrate` is None where the
    device is to decide it. Each known state is measured `repeats` times as often as each setting.
    """

    unit: ClassVar[str] = "shots"

    preparation: CircuitField
    qubits: Annotated[int, Field(gt=0, le=MAX_QUBITS)]
    origin: tuple[NonNegativeInt, ...]
    laid_out: bool
    dropped: NonNegativeInt
    effects: ComplexField | None
    calibrate: bool | None
    repeats: Annotated[int, Field(gt=0, le=MAX_REPEATS)]
    calibration: Calibration | None
    method: str
    prior: str
    effective_draws: PositiveInt | None = None

    @cached_property
    def povm(self) -> Povm | None:
        """The POVM on each system."""
        return None if self.effects is None else Povm(self.effects)

    @cached_property
    def readout(self) -> Readout:
        """The measurement as a circuit."""
        return Readout(self.qubits, None if self.povm is None else povm_circuit(self.povm))

    def resolve(self, device: Device, budget: int) -> "TomographyExperiment":
        calibrate = self.calibrate
        if calibrate is None:
            calibrate = device.is_noisy and self.calibration is None
        if self.method == "minimax" and (calibrate or self.calibration):
            raise InputError("the minimax estimator takes no calibration: turn it off")
        return TomographyExperiment(study=self, calibrate=calibrate)

    def expectation(self) -> str:
        return f"the state of {self.qubits} qubit{'s' * (self.qubits > 1)}"


class TomographyExperiment(Experiment[Tallies, TomographyResult]):
    """Every setting gets the same shots, and known states calibrate them if `calibrate` is set."""

    kind: ClassVar[str] = "tomography"

    study: TomographyStudy
    calibrate: bool

    def check_budget(self, budget: int) -> None:
        if self.study.method == "minimax":
            from qdecide.estimators.minimax.problem import family_for

            copies = budget * len(self.study.readout.settings())
            family_for(measurement_design(self.study.povm or "pauli", copies), None)

    def circuits(self) -> dict[str, QuantumCircuit]:
        sources = {"state": self.study.preparation}
        if self.calibrate:
            sources["calibration"] = known_state_circuit(self.study.qubits)
        return {name: self.study.readout.circuit(source) for name, source in sources.items()}

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        study = self.study
        layout = layout_for(device, study.readout, study.origin, laid_out=study.laid_out)
        compiled = {"state": as_written(device, study.readout, study.preparation, layout)}
        if self.calibrate:
            compiled["calibration"] = calibration_for(device, compiled["state"], study.qubits)
        return compiled

    def block_sizes(self, budget: int) -> list[int]:
        rows = sum(task.rows for task in self._tasks(1))
        return equal_parts(budget, min(MAX_SHOTS, max(1, _BLOCK_EXECUTIONS // rows)))

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        return Block(self._tasks(size))

    def score(self, block: Block, shots: Sequence[BitArray]) -> Tallies:
        bits = [to_integers(each) for each in shots]
        readout = self.study.readout
        shape = (readout.outcomes,) * readout.systems
        joint = np.ravel_multi_index(tuple(readout.decode(bits[0])[::-1]), shape)
        counts = _histograms(joint, readout.outcomes**readout.systems)
        if not self.calibrate:
            return Tallies(counts, np.zeros(0, dtype=np.int64))
        known = bits[1].reshape(len(readout.known_states()), -1)
        tables = [_histograms(each, readout.outcomes) for each in readout.decode(known)]
        return Tallies(counts, np.array(tables))

    def conclude(self, scores: Sequence[Tallies], provenance: Provenance) -> TomographyResult:
        table, known = (np.sum(parts, axis=0) for parts in zip(*scores, strict=True))
        calibration = Calibration(counts=list(known)) if self.calibrate else self.study.calibration
        counts = self._labelled(table) or table[0]
        measurement = None if isinstance(counts, dict) else self.study.povm
        estimate = self._estimate(
            partial(estimate_state, counts, measurement=measurement, calibration=calibration),
            provenance.seed,
        )
        shared = {field.name: getattr(estimate, field.name) for field in fields(estimate)}
        shared |= {"seed": provenance.seed, "remarks": (*estimate.remarks, *self._remarks())}
        return TomographyResult(
            **shared,
            counts=counts,
            measurement=measurement,
            calibration=calibration,
            preparation=self.study.preparation,
            provenance=provenance,
            dropped=self.study.dropped,
        )

    def _estimate(self, fit: Callable[..., StateEstimate], seed: int) -> StateEstimate:
        try:
            draws = self.study.effective_draws
            return fit(
                method=self.study.method, prior=self.study.prior, effective_draws=draws, seed=seed
            )
        except ConvergenceError:
            # Raising would lose counts that may have cost device time.
            remark = (
                "The sampler did not converge, so this is a point fit without intervals. "
                "Estimate its counts again with a larger max_steps."
            )
            warnings.warn(remark, EstimateWarning, stacklevel=2)
            return replace(fit(method="hedged"), remarks=(remark,))

    def _labelled(self, table: IntArray) -> LabelledCounts | None:
        """The counts under their settings' labels, if the measurement has any."""
        if self.study.effects is None:
            settings = ["".join(letters) for letters in product("XYZ", repeat=self.study.qubits)]
        elif np.array_equal(self.study.effects, sic_povm(2).effects):
            settings = ["S" * self.study.qubits]
        else:
            return None
        labelled = CountTable()
        for setting, row in zip(settings, table.tolist(), strict=True):
            labelled.add(setting, enumerate(row))
        return labelled.labelled()

    def _remarks(self) -> list[str]:
        remarks = []
        if self.study.dropped:
            verb = "s were" if self.study.dropped > 1 else " was"
            remarks.append(
                f"{self.study.dropped} final measurement{verb} dropped: this is the state before."
            )
        if idle := sorted({*range(self.study.qubits)} - {*active_qubits(self.study.preparation)}):
            remarks.append(f"No gate acts on the result's qubit {' or '.join(map(str, idle))}.")
        if self.calibrate:
            what = "Readout" if self.study.effects is None else "The whole POVM, gates included,"
            remarks.append(f"{what} was calibrated in the same run.")
        elif self.study.calibration is not None:
            remarks.append("The measurement's errors were taken from the given calibration.")
        return remarks

    def _tasks(self, shots: int) -> list[Task]:
        readout = self.study.readout
        tasks = [Task("state", shots, vector_parameters(basis=readout.settings()))]
        if self.calibrate:
            known = np.repeat(readout.known_states(), self.study.repeats, axis=0)
            basis, prepare = np.hsplit(known, [readout.settings().shape[1]])
            tasks.append(
                Task("calibration", shots, vector_parameters(basis=basis, prepare=prepare))
            )
        return tasks


def _histograms(outcomes: IntArray, size: int) -> IntArray:
    return np.array([np.bincount(row, minlength=size) for row in outcomes])
